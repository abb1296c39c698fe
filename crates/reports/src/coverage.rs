//! Reads coverage reports in the formats of Cobertura, JaCoCo and lcov.

use std::collections::HashMap;

use pipewright_model::Coverage;

use crate::xml::{self, Element};
use crate::{ReportError, decode_xml};

/// The combined coverage of several reports. A line that more than one of them names counts once.
#[derive(Default)]
pub struct CoverageSet {
    /// The lines of each source file, by their numbers.
    files: HashMap<String, HashMap<u64, LineCoverage>>,
}

#[derive(Clone, Copy, Default)]
struct LineCoverage {
    hit: bool,
    branches_taken: u32,
    branches: u32,
}

impl CoverageSet {
    /// Adds a report. If it turns out to be broken, none of it is added.
    pub fn add(&mut self, bytes: &[u8]) -> Result<(), ReportError> {
        let text = decode_xml(bytes)?;
        let mut new = Self::default();
        if text.split(['\n', '\r']).any(|line| line.starts_with("SF:")) {
            new.read_lcov(&text);
        } else {
            let root = xml::walk(&text, |element, ancestors| new.read_element(element, ancestors))?;
            if !matches!(root.as_str(), "coverage" | "report") {
                return Err(ReportError::Unknown("Cobertura, JaCoCo or lcov"));
            }
        }
        for (file, lines) in new.files {
            self.merge_file(file, lines);
        }
        Ok(())
    }

    pub fn total(&self) -> Coverage {
        let mut total = Coverage::default();
        for line in self.files.values().flat_map(HashMap::values) {
            total.lines += 1;
            total.lines_covered += u64::from(line.hit);
            total.branches += u64::from(line.branches);
            total.branches_covered += u64::from(line.branches_taken);
        }
        total
    }

    fn merge_file(&mut self, file: String, lines: impl IntoIterator<Item = (u64, LineCoverage)>) {
        let known = self.files.entry(file).or_default();
        for (number, line) in lines {
            known.entry(number).or_default().merge(line);
        }
    }

    /// Reads a `<line>`, which JaCoCo puts in a `<sourcefile>` and Cobertura in a `<class>`.
    fn read_element(&mut self, element: &Element<'_>, ancestors: &[Element<'_>]) {
        if element.name() != "line" {
            return;
        }
        let ancestor = |tag: &str| ancestors.iter().rfind(|ancestor| ancestor.name() == tag);
        if let Some(source_file) = ancestor("sourcefile") {
            let package = ancestor("package").map(|package| package.attribute("name")).unwrap_or_default();
            let file = format!("{package}/{}", source_file.attribute("name"));
            self.merge_file(file, [(element.number("nr"), LineCoverage::from_jacoco(element))]);
        } else if let Some(class) = ancestor("class") {
            self.merge_file(
                class.attribute("filename"),
                [(element.number("number"), LineCoverage::from_cobertura(element))],
            );
        }
    }

    fn read_lcov(&mut self, text: &str) {
        let mut file = "";
        let mut lines: HashMap<u64, LineCoverage> = HashMap::new();
        let was_executed = |count: Option<&str>| count.is_some_and(|count| !matches!(count, "0" | "-"));
        for record in text.split(['\n', '\r']) {
            let Some((kind, value)) = record.trim().split_once(':') else { continue };
            let line_number = value.split(',').next().and_then(|number| number.parse().ok());
            match (kind, line_number) {
                // `SF:<path>` starts the records of another source file.
                ("SF", _) => {
                    self.merge_file(file.into(), lines.drain());
                    file = value;
                }
                // `DA:<line>,<count>` says how often a line was executed.
                ("DA", Some(number)) => lines.entry(number).or_default().hit |= was_executed(value.split(',').nth(1)),
                // `BRDA:<line>,<block>,<branch>,<count>` says how often one branch was taken.
                ("BRDA", Some(number)) => {
                    let line = lines.entry(number).or_default();
                    line.branches += 1;
                    line.branches_taken += u32::from(was_executed(value.rsplit(',').next()));
                }
                _ => {}
            }
        }
        self.merge_file(file.into(), lines);
    }
}

impl LineCoverage {
    /// JaCoCo counts covered instructions in `ci`, covered branches in `cb` and missed branches in `mb`.
    fn from_jacoco(element: &Element<'_>) -> Self {
        let count = |name: &str| u32::try_from(element.number(name)).unwrap_or(u32::MAX);
        Self { hit: count("ci") > 0, branches_taken: count("cb"), branches: count("cb").saturating_add(count("mb")) }
    }

    /// Cobertura writes the branches of a line as `condition-coverage="50% (1/2)"`.
    fn from_cobertura(element: &Element<'_>) -> Self {
        let conditions = element.attribute("condition-coverage");
        let mut numbers = conditions.split(['(', '/', ')']).skip(1).map(|number| number.parse().unwrap_or(0));
        let branches_taken = numbers.next().unwrap_or(0);
        let branches = numbers.next().unwrap_or(0);
        Self { hit: element.number("hits") > 0, branches_taken, branches }
    }

    /// Reports do not say which branches were taken, so their counts cannot be added up, and the higher one is kept.
    fn merge(&mut self, other: Self) {
        self.hit |= other.hit;
        self.branches = self.branches.max(other.branches);
        self.branches_taken = self.branches_taken.max(other.branches_taken).min(self.branches);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_gives_the_same_totals_however_often_it_is_added() {
        for text in [
            r#"<!DOCTYPE coverage SYSTEM "x.dtd"><coverage><class filename="a"><methods><line number="1" hits="3"/></methods>
               <line number="1" hits="3" condition-coverage="50% (1/2)"/><line number="2" hits="0"/></class></coverage>"#,
            r#"<report><package name="p"><sourcefile name="a"><line nr="1" ci="2" mb="1" cb="1"/><line nr="2" mi="2" ci="0"/>
               </sourcefile></package></report>"#,
            "\u{feff}TN:\r\nSF:a\r\nDA:1,3\r\nDA:2,0\r\nBRDA:1,0,0,3\r\nBRDA:1,0,1,-\r\nend_of_record\r\n",
        ] {
            let mut set = CoverageSet::default();
            for _ in 0..2 {
                set.add(text.as_bytes()).unwrap();
            }
            assert_eq!(
                set.total(),
                Coverage { lines_covered: 1, lines: 2, branches_covered: 1, branches: 2 },
                "{text}"
            );
        }
    }
}
