//! The `variables` of a pipeline, stage or job, written as a mapping or as a list.

use super::{Reader, field};
use crate::{Node, Value, Variable};

impl Reader<'_> {
    pub(super) fn variables(&mut self, owner: &Node) -> Vec<Variable> {
        let Some(node) = field(owner, "variables") else { return Vec::new() };
        self.with_origin_of(node, |this| match node.items() {
            Some(items) => this.variable_list(items),
            None => this.entries(node).filter_map(|(name, value)| this.variable_value(name, value, false)).collect(),
        })
    }

    fn variable_list(&mut self, items: &[Node]) -> Vec<Variable> {
        items.iter().filter_map(|item| self.with_origin_of(item, |this| this.variable(item))).collect()
    }

    fn variable(&mut self, item: &Node) -> Option<Variable> {
        if item.get("group").is_some() {
            self.check_keys(item, "a variable group", &[&["group"]]);
            return self.text_field(item, "group").map(Variable::Group);
        }
        let Some(name) = item.get("name") else {
            // The item is of neither kind, and this call reports that.
            self.item_kind(item, "a variable in a list", &["name", "group"]);
            return None;
        };
        self.check_keys(item, "a variable", &[&["name", "value", "readonly"]]);
        let read_only = self.flag(item, "readonly").unwrap_or(false);
        self.variable_value(name, item.get("value").unwrap_or(&name.with_value(Value::Null)), read_only)
    }

    fn variable_value(&mut self, name: &Node, value: &Node, read_only: bool) -> Option<Variable> {
        // A variable whose value is unknown is still defined, as empty text.
        let value = if value.is_unknown() { self.dynamic(&value.with_value(Value::Null)) } else { self.dynamic(value) };
        Some(Variable::Value { name: self.text(name)?, value: value?, read_only })
    }
}
