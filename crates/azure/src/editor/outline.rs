//! The keys of a YAML file, nested by indentation alone, so that a half-typed file still has a structure.

use std::ops::Range;

/// One line, together with the lines that continue its value.
pub struct Entry<'a> {
    /// The column at which the key starts, after any `- `.
    column: usize,
    /// Whether the line starts a list item.
    starts_item: bool,
    /// This is empty if the line has no key.
    pub key: &'a str,
    pub value: &'a str,
    /// Where the key is, or where it would be typed.
    pub key_range: Range<usize>,
    line: Range<usize>,
    pub parent: Option<usize>,
}

impl Entry<'_> {
    /// Whether a following line that starts at `column` is more of this entry's value.
    fn is_continued_at(&self, column: usize) -> bool {
        !self.key.is_empty() && !self.value.is_empty() && column > self.column
    }
}

/// A parameter that a file declares.
pub struct Parameter<'a> {
    pub name: &'a str,
    pub key_range: Range<usize>,
    /// Its type and its default.
    pub description: String,
}

pub struct Outline<'a> {
    pub entries: Vec<Entry<'a>>,
}

/// Splits a line into its key and its value, without quotes or a comment. Either may be empty.
fn split_key(content: &str) -> (&str, &str) {
    let Some((key, value)) = content.split_once(": ") else {
        return content.strip_suffix(':').map_or(("", unquoted(content)), |key| (key, ""));
    };
    let value = value.split(" #").next().unwrap_or(value).trim();
    (key, if value.starts_with('#') { "" } else { unquoted(value) })
}

fn unquoted(text: &str) -> &str {
    text.trim_matches(['"', '\''])
}

impl<'a> Outline<'a> {
    /// The line that holds `cursor` gets an entry even if it is blank.
    pub fn read(text: &'a str, cursor: Option<usize>) -> Self {
        let mut entries = Vec::<Entry<'a>>::new();
        let mut open_entries = Vec::<usize>::new();
        let mut next_line_start = 0;
        for line_text in text.split('\n') {
            let line = next_line_start..next_line_start + line_text.len();
            next_line_start = line.end + 1;

            let has_cursor = cursor.is_some_and(|offset| (line.start..=line.end).contains(&offset));
            let unindented = line_text.trim_start_matches([' ', '-']);
            let column = line_text.len() - unindented.len();
            let content = unindented.trim_end();
            if content.starts_with('#') || (content.is_empty() && !has_cursor) {
                continue;
            }
            if let Some(previous) = entries.last_mut()
                && previous.is_continued_at(column)
            {
                previous.line.end = line.end;
                continue;
            }

            open_entries.retain(|open| entries[*open].column < column);
            let (key, value) = split_key(content);
            let key_start = line.start + column;
            entries.push(Entry {
                column,
                starts_item: line_text[..column].contains('-'),
                key: unquoted(key),
                value,
                key_range: key_start..key_start + key.len(),
                line,
                parent: open_entries.last().copied(),
            });
            open_entries.push(entries.len() - 1);
        }
        Self { entries }
    }

    /// Returns the index of the entry that contains `offset`.
    pub fn entry_at(&self, offset: usize) -> Option<usize> {
        self.entries.iter().position(|entry| (entry.line.start..=entry.line.end).contains(&offset))
    }

    /// Returns the entries that enclose one, innermost first, without directives such as `${{ if }}`.
    pub fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        let parents = std::iter::successors(self.entries[index].parent, |parent| self.entries[*parent].parent);
        parents.filter(|parent| !self.entries[*parent].key.starts_with("${{"))
    }

    /// Returns the entries of the mapping that an entry belongs to.
    pub fn mapping(&self, index: usize) -> Vec<&Entry<'a>> {
        let is_sibling = |other: &usize| self.entries[*other].parent == self.entries[index].parent;
        let starts_item = |other: &usize| self.entries[*other].starts_item;
        let first = (0..=index).rev().filter(is_sibling).find(starts_item).unwrap_or(0);
        let siblings = (first..self.entries.len()).filter(is_sibling);
        let in_same_item = siblings.take_while(|other| *other == first || !starts_item(other));
        in_same_item.map(|other| &self.entries[other]).collect()
    }

    /// Returns the value of `key` in the mapping that an entry belongs to.
    pub fn sibling_value(&self, index: usize, key: &str) -> Option<&'a str> {
        self.mapping(index).iter().find(|entry| entry.key == key).map(|entry| entry.value)
    }

    /// Returns the entries directly under the top-level key `section`.
    fn children_of(&self, section: &str) -> impl Iterator<Item = usize> {
        let parent = self.entries.iter().position(|entry| entry.parent.is_none() && entry.key == section);
        (0..self.entries.len()).filter(move |index| parent.is_some() && self.entries[*index].parent == parent)
    }

    pub fn parameters(&self) -> Vec<Parameter<'a>> {
        let is_list = self.children_of("parameters").any(|index| self.entries[index].starts_item);
        let mut parameters = Vec::new();
        for index in self.children_of("parameters") {
            let entry = &self.entries[index];
            let key_range = entry.key_range.clone();
            if !is_list {
                let description = describe("parameter", Some(entry.value));
                parameters.push(Parameter { name: entry.key, key_range, description });
            } else if entry.key == "name" {
                let kind = self.sibling_value(index, "type").unwrap_or("string");
                let description = describe(kind, self.sibling_value(index, "default"));
                parameters.push(Parameter { name: entry.value, key_range, description });
            }
        }
        parameters
    }
}

fn describe(kind: &str, default: Option<&str>) -> String {
    match default {
        None => format!("{kind}, required"),
        Some("") => format!("{kind}, default: …"),
        Some(default) => format!("{kind}, default: {default}"),
    }
}

#[cfg(test)]
mod tests {
    use super::Outline;

    #[test]
    fn a_blank_line_takes_its_place_from_its_indentation() {
        let text = "steps:\r\n- ${{ if x }}:\r\n  - bash: |\r\n      a: b\r\n  - task: T@1\r\n    inputs:\r\n      \r\n  - bash: [";
        let offset = text.rfind("\r\n  - bash").unwrap();
        let outline = Outline::read(text, Some(offset));
        let ancestors: Vec<usize> = outline.ancestors(outline.entry_at(offset).unwrap()).collect();
        assert_eq!(ancestors.iter().map(|index| outline.entries[*index].key).collect::<Vec<_>>(), ["inputs", "steps"]);
        assert_eq!(outline.sibling_value(ancestors[0], "task"), Some("T@1"));
    }
}
