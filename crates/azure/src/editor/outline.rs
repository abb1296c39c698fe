//! A file's keys, told from indentation alone, so that a file that is no YAML just now still has a shape.

use std::ops::Range;

pub struct Entry<'a> {
    /// Of the key, after any `- `.
    column: usize,
    /// Whether a `- ` stands before it.
    starts_item: bool,
    /// Empty on a line that has none.
    pub key: &'a str,
    pub value: &'a str,
    /// Where the key is, or would be.
    pub at: Range<usize>,
    line: Range<usize>,
    pub parent: Option<usize>,
}

pub struct Outline<'a> {
    pub entries: Vec<Entry<'a>>,
}

impl<'a> Outline<'a> {
    /// The line that holds `cursor` gets an entry even if it is blank.
    pub fn read(text: &'a str, cursor: Option<usize>) -> Self {
        let mut entries = Vec::<Entry<'a>>::new();
        let mut open = Vec::<usize>::new();
        let mut start = 0;
        for whole in text.split('\n') {
            let line = start..start + whole.len();
            start = line.end + 1;
            let is_cursor = cursor.is_some_and(|at| (line.start..=line.end).contains(&at));
            let rest = whole.trim_start_matches([' ', '-']).trim_end();
            if rest.starts_with('#') || rest.is_empty() && !is_cursor {
                continue;
            }
            let column = whole.len() - whole.trim_start_matches([' ', '-']).len();
            // Deeper than a key that has a value, a line is more of that value.
            if let Some(last) =
                entries.last_mut().filter(|last| !last.value.is_empty() && !last.key.is_empty() && column > last.column)
            {
                last.line.end = line.end;
                continue;
            }
            let (key, value) = match rest.split_once(": ").or_else(|| Some((rest.strip_suffix(':')?, ""))) {
                Some((key, value)) => (key, value.split(" #").next().unwrap_or(value).trim()),
                None => ("", rest),
            };
            while open.pop_if(|around| entries[*around].column >= column).is_some() {}
            let at = line.start + column..line.start + column + key.len();
            let starts_item = whole[..column].contains('-');
            let unquoted = |text: &'a str| text.trim_matches(['"', '\'']);
            let value = if value.starts_with('#') { "" } else { unquoted(value) };
            entries.push(Entry {
                column,
                starts_item,
                key: unquoted(key),
                value,
                at,
                line,
                parent: open.last().copied(),
            });
            open.push(entries.len() - 1);
        }
        Self { entries }
    }

    pub fn at(&self, offset: usize) -> Option<usize> {
        self.entries.iter().position(|entry| (entry.line.start..=entry.line.end).contains(&offset))
    }

    /// The entries around one, innermost first, without `${{ if }}` and its kin.
    pub fn around(&self, index: usize) -> impl Iterator<Item = usize> {
        let parents = std::iter::successors(self.entries[index].parent, |at| self.entries[*at].parent);
        parents.filter(|at| !self.entries[*at].key.starts_with("${{"))
    }

    /// The entries of the mapping that one belongs to.
    pub fn mapping(&self, index: usize) -> Vec<&Entry<'a>> {
        let beside = |at: &usize| self.entries[*at].parent == self.entries[index].parent;
        let starts = |at: &usize| self.entries[*at].starts_item;
        let first = (0..=index).rev().filter(beside).find(starts).unwrap_or(0);
        let own = (first..self.entries.len()).filter(beside).take_while(|at| *at == first || !starts(at));
        own.map(|at| &self.entries[at]).collect()
    }

    /// The value of `key` in the mapping that an entry belongs to.
    pub fn beside(&self, index: usize, key: &str) -> Option<&'a str> {
        self.mapping(index).iter().find(|entry| entry.key == key).map(|entry| entry.value)
    }

    /// The entries directly under the key `section` at the top.
    pub fn under(&self, section: &str) -> impl Iterator<Item = usize> {
        let parent = self.entries.iter().position(|entry| entry.parent.is_none() && entry.key == section);
        (0..self.entries.len()).filter(move |at| parent.is_some() && self.entries[*at].parent == parent)
    }

    /// Each declared parameter's name and place, with its type and default.
    pub fn parameters(&self) -> Vec<(&'a str, Range<usize>, String)> {
        let is_list = self.under("parameters").any(|at| self.entries[at].starts_item);
        let describe = |at: usize| {
            let entry = &self.entries[at];
            let (name, kind, default) = match is_list {
                true if entry.key == "name" => {
                    (entry.value, self.beside(at, "type").unwrap_or("string"), self.beside(at, "default"))
                }
                true => return None,
                false => (entry.key, "parameter", Some(entry.value)),
            };
            let default =
                default.map_or("required".into(), |it| format!("default: {}", if it.is_empty() { "…" } else { it }));
            Some((name, entry.at.clone(), format!("{kind}, {default}")))
        };
        self.under("parameters").filter_map(describe).collect()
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
        let around: Vec<usize> = outline.around(outline.at(offset).unwrap()).collect();
        assert_eq!(around.iter().map(|at| outline.entries[*at].key).collect::<Vec<_>>(), ["inputs", "steps"]);
        assert_eq!(outline.beside(around[0], "task"), Some("T@1"));
    }
}
