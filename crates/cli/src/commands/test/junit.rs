//! Test results as JUnit XML.

use super::TestOutcome;

/// XML 1.0 has no way to write most control characters.
fn escaped(text: &str) -> String {
    let writable = text.replace(
        |c: char| c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{fffe}' | '\u{ffff}'),
        "\u{fffd}",
    );
    quick_xml::escape::escape(writable).into_owned()
}

pub fn document(outcomes: &[TestOutcome]) -> String {
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n");
    for suite in outcomes.chunk_by(|a, b| a.file == b.file) {
        let file = escaped(&suite[0].file);
        let failed = suite.iter().filter(|test| !test.failures.is_empty()).count();
        xml += &format!("  <testsuite name=\"{file}\" tests=\"{}\" failures=\"{failed}\">\n", suite.len());
        for TestOutcome { name, failures, .. } in suite {
            xml += &format!("    <testcase classname=\"{file}\" name=\"{}\">", escaped(name));
            if let Some(headline) = failures.first().and_then(|failure| failure.lines().next()) {
                xml +=
                    &format!("<failure message=\"{}\">{}</failure>", escaped(headline), escaped(&failures.join("\n")));
            }
            xml += "</testcase>\n";
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
