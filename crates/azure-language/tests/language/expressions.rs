use crate::{errors, scripts};

fn pipeline(expression: &str) -> String {
    let people =
        "parameters:\n- name: people\n  type: object\n  default: [{id: 1, tags: [a, b]}, {id: 2, tags: [c]}, {}]\n";
    format!("{people}steps:\n- bash: |-\n    <${{{{ {expression} }}}}>\n")
}

#[test]
fn functions_and_conversions_give_what_azure_gives() {
    for (expression, expected) in [
        ("and(1, 'false', parameters.people)", "True"),
        ("or(0, '', variables.unset)", "False"),
        ("or(true, lt(1, 'never evaluated'))", "True"),
        ("eq('ÉCOLE', 'école')", "True"),
        ("eq(2500, ' 2,500.0 ')", "True"),
        ("eq(0, '')", "True"),
        ("eq(variables.unset, 0)", "False"),
        ("eq(parameters.people, parameters.people)", "True"),
        ("ge(2.0.10, '2.0.9')", "True"),
        ("le('10', 9)", "True"),
        ("in(3, 'x', '3.0')", "True"),
        ("notIn('a', 'b', 'A')", "False"),
        ("endsWith('Release', 'EASE')", "True"),
        ("containsValue(parameters.people.*.id, '2')", "True"),
        ("join('+', parameters.people[*].tags.*)", "a+b+c"),
        ("join(',', parameters.people)", ",,"),
        ("length(parameters.people[0])", "2"),
        ("parameters.people[9].id", ""),
        ("parameters.people[0].ID", ""),
        ("format('{0}{{}}{0}', -0.50)", "-0.5{}-0.5"),
        ("format('{0:yy.M.dd HH\\h}', '2031-04-05T06:07:08Z')", "31.4.05 06h"),
        ("replace('abc', '', 'x')", "abc"),
        ("length(split('abc', ''))", "1"),
        ("'}} it''s'", "}} it's"),
    ] {
        assert_eq!(scripts(&[("p.yml", &pipeline(expression))]), [format!("<{expected}>")], "{expression}");
    }
}

#[test]
fn a_faulty_expression_is_explained() {
    for (expression, expected) in [
        ("1 && 2", "and(a, b)"),
        ("eq(1)", "takes 2 arguments, not 1"),
        ("eq(\"a\", 1)", "single quotes"),
        ("1e3", "not a number"),
        ("(true)", "parentheses"),
        ("null", "not known"),
        ("succeeded()", "until the pipeline runs"),
        ("format('{1}', 0)", "not given"),
        ("gt(1, 'many')", "cannot be compared"),
        ("contains(parameters.people, 'a')", "a list cannot be converted"),
        ("parameters.people", "convertToJson"),
    ] {
        let found = errors(&[("p.yml", &pipeline(expression))]);
        let [error] = &found[..] else { panic!("{expression}: {found:?}") };
        assert!(format!("{} {:?}", error.message, error.help).contains(expected), "{expression}: {error:?}");
    }
}
