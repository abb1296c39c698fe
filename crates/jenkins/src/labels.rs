//! Label expressions, such as `linux && !arm`.

use pipewright_model::{Demand, Needs, Os};

const OPERATORS: [&str; 7] = ["<->", "->", "||", "&&", "!", "(", ")"];
const MAX_TOKENS: usize = 500;

/// Text that does not parse is one label, as it is in Jenkins.
pub fn needs(expression: &str) -> Needs {
    let tokens = tokenize(expression);
    let demand = parse(&tokens).unwrap_or_else(|| Demand::Has(expression.into()));
    let mut pools = vec![expression.to_string()];
    wanted_labels(&demand, &mut pools);
    pools.dedup();
    Needs { pools, os: system(&demand), demands: vec![demand], ..Needs::default() }
}

fn parse(mut tokens: &[&str]) -> Option<Demand> {
    if tokens.len() > MAX_TOKENS {
        return None;
    }
    let demand = binary(&mut tokens, 0)?;
    tokens.is_empty().then_some(demand)
}

fn tokenize(mut text: &str) -> Vec<&str> {
    let mut tokens = vec![];
    let operator = |text: &str| OPERATORS.into_iter().find(|operator| text.starts_with(operator));
    loop {
        text = text.trim_start();
        let word = || {
            text.char_indices()
                .find(|(at, c)| c.is_whitespace() || operator(&text[*at..]).is_some())
                .map_or(text.len(), |(at, _)| at)
        };
        let quoted = || Some(text.strip_prefix('"')?.find('"')? + 2);
        let (token, rest) = text.split_at(operator(text).map(str::len).or_else(quoted).unwrap_or_else(word));
        if token.is_empty() {
            return tokens;
        }
        tokens.push(token);
        text = rest;
    }
}

/// Consumes the next token if it is `wanted`, and says whether it was.
fn eat(tokens: &mut &[&str], wanted: &str) -> bool {
    let is_next = tokens.first() == Some(&wanted);
    if is_next {
        *tokens = &tokens[1..];
    }
    is_next
}

/// `level` indexes the operators, loosest first.
fn binary(tokens: &mut &[&str], level: usize) -> Option<Demand> {
    let not = |demand: &Demand| Demand::Not(demand.clone().into());
    if level == 4 {
        return match *tokens.split_off_first()? {
            "!" => Some(not(&binary(tokens, level)?)),
            "(" => {
                let inner = binary(tokens, 0)?;
                let is_closed = eat(tokens, ")");
                is_closed.then_some(inner)
            }
            label => (!OPERATORS.contains(&label)).then(|| Demand::Has(label.trim_matches('"').into())),
        };
    }
    let mut parts = vec![binary(tokens, level + 1)?];
    while eat(tokens, OPERATORS[level]) {
        parts.push(binary(tokens, level + 1)?);
    }
    match (OPERATORS[level], parts.as_slice()) {
        (_, [_]) => parts.pop(),
        ("&&", _) => Some(Demand::All(parts)),
        ("||", _) => Some(Demand::Any(parts)),
        ("->", [a, b]) => Some(Demand::Any(vec![not(a), b.clone()])),
        // Expanding `<->` doubles its operands, so only plain labels are allowed there.
        (_, [a @ Demand::Has(_), b @ Demand::Has(_)]) => {
            Some(Demand::Any(vec![Demand::All(vec![not(a), not(b)]), Demand::All(parts.clone())]))
        }
        _ => None,
    }
}

fn wanted_labels(demand: &Demand, into: &mut Vec<String>) {
    match demand {
        Demand::Has(label) => into.push(label.clone()),
        Demand::All(parts) | Demand::Any(parts) => {
            for part in parts {
                wanted_labels(part, into);
            }
        }
        _ => {}
    }
}

/// The system that every machine which fits must have.
fn system(demand: &Demand) -> Option<Os> {
    match demand {
        Demand::Has(label) => Os::named_by(label),
        Demand::All(parts) => parts.iter().find_map(system),
        Demand::Any(parts) => {
            let first = system(parts.first()?)?;
            parts[1..].iter().all(|part| system(part) == Some(first)).then_some(first)
        }
        _ => None,
    }
}
