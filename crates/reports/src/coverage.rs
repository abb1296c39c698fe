//! Cobertura, JaCoCo and lcov.

use std::collections::HashMap;

use pipewright_model::Coverage;

use crate::xml::{self, Element};
use crate::{ReportError, decode_xml};

/// Several reports together. A line that more than one of them names counts once.
#[derive(Default)]
pub struct CoverageSet {
    files: HashMap<String, HashMap<u64, Line>>,
}

#[derive(Clone, Copy, Default)]
struct Line {
    hit: bool,
    branches_taken: u32,
    branches: u32,
}

impl CoverageSet {
    /// A broken report adds nothing.
    pub fn add(&mut self, bytes: &[u8]) -> Result<(), ReportError> {
        let text = decode_xml(bytes)?;
        let mut new = Self::default();
        if text.split(['\n', '\r']).any(|line| line.starts_with("SF:")) {
            new.read_lcov(&text);
        } else if !matches!(
            xml::walk(&text, |element, around| new.read_element(element, around))?.as_str(),
            "coverage" | "report"
        ) {
            return Err(ReportError::Unknown("Cobertura, JaCoCo or lcov"));
        }
        for (file, lines) in new.files {
            let known = self.files.entry(file).or_default();
            lines.into_iter().for_each(|(number, line)| known.entry(number).or_default().merge(line));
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

    fn line(&mut self, file: String, number: u64) -> &mut Line {
        self.files.entry(file).or_default().entry(number).or_default()
    }

    fn read_element(&mut self, element: &Element<'_>, around: &[Element<'_>]) {
        if element.name() != "line" {
            return;
        }
        let of = |tag: &str, name: &str| around.iter().rfind(|it| it.name() == tag).map(|it| it.attribute(name));
        let count = |name: &str| u32::try_from(element.number(name)).unwrap_or(u32::MAX);
        if let Some(file) = of("sourcefile", "name") {
            let line = Line {
                hit: count("ci") > 0,
                branches_taken: count("cb"),
                branches: count("cb").saturating_add(count("mb")),
            };
            self.line(format!("{}/{file}", of("package", "name").unwrap_or_default()), element.number("nr"))
                .merge(line);
        } else if let Some(file) = of("class", "filename") {
            // Written as `50% (1/2)`.
            let conditions = element.attribute("condition-coverage");
            let mut numbers = conditions.split(['(', '/', ')']).skip(1).map(|number| number.parse().unwrap_or(0));
            let (branches_taken, branches) = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
            self.line(file, element.number("number")).merge(Line { hit: count("hits") > 0, branches_taken, branches });
        }
    }

    fn read_lcov(&mut self, text: &str) {
        let (mut file, mut lines) = ("", HashMap::<u64, Line>::new());
        for (kind, value) in text.split(['\n', '\r']).filter_map(|line| line.trim().split_once(':')).chain([("SF", "")])
        {
            let number = value.split(',').next().and_then(|number| number.parse().ok());
            let counted = |count: Option<&str>| count.is_some_and(|count| !matches!(count, "0" | "-"));
            match (kind, number) {
                ("SF", _) => {
                    lines.drain().for_each(|(number, line)| self.line(file.into(), number).merge(line));
                    file = value;
                }
                ("DA", Some(number)) => lines.entry(number).or_default().hit |= counted(value.split(',').nth(1)),
                ("BRDA", Some(number)) => {
                    let line = lines.entry(number).or_default();
                    line.branches += 1;
                    line.branches_taken += u32::from(counted(value.rsplit(',').next()));
                }
                _ => {}
            }
        }
    }
}

impl Line {
    /// Reports do not say which branches were taken, so the better count stands.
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
            (0..2).for_each(|_| set.add(text.as_bytes()).unwrap());
            assert_eq!(
                set.total(),
                Coverage { lines_covered: 1, lines: 2, branches_covered: 1, branches: 2 },
                "{text}"
            );
        }
    }
}
