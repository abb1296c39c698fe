//! The second pass over a file: each `template:` gives way to what that template expands to.

use std::rc::Rc;
use std::sync::Arc;

use pipewright_source::{Diagnostic, Lack, LoadError, normalize_path};

use super::scope::{Address, Frame};
use super::{Expander, File, Place};
use crate::origin::Call;
use crate::{Node, Value, limits};

/// What including one template costs beyond what it holds.
const CALL_BYTES: usize = 1024;

impl Expander<'_> {
    pub(super) fn include_all(&mut self, node: &Node, place: Place) -> Node {
        match (place, &node.value) {
            (Place::Stages | Place::Jobs | Place::Steps, Value::Array(array)) => {
                let mut out = Vec::with_capacity(array.members.len());
                self.include_items(&array.members, place, &mut out);
                node.with(Value::array(out))
            }
            (Place::Root | Place::Stage | Place::Job | Place::Strategy, Value::Object(object)) => {
                self.scope.variables.push(Default::default());
                let variables = node.get("variables").map(|variables| self.declare(variables));
                let include = |(key, value): &(Node, Node)| match (place.under(key.key()), &variables) {
                    (Place::Variables, Some(variables)) => (key.clone(), variables.clone()),
                    (place, _) => (key.clone(), self.include_all(value, place)),
                };
                let entries = object.members.iter().map(include).collect();
                self.scope.variables.pop();
                node.with(Value::object(entries))
            }
            _ => node.clone(),
        }
    }

    fn include_items(&mut self, items: &[Node], place: Place, out: &mut Vec<Node>) {
        for item in items {
            match item.items() {
                _ if self.stopped => return,
                Some(nested) => self.include_items(nested, place, out),
                None if item.is_blank() => {}
                None if is_reference(item) => self.splice(item, place, out),
                None => out.push(self.include_all(item, place.item())),
            }
        }
    }

    /// Defines static variables, and expands the templates among them.
    pub(super) fn declare(&mut self, variables: &Node) -> Node {
        variables.entries().into_iter().flatten().for_each(|(name, value)| self.scope.define(name, value));
        let Some(items) = variables.items() else { return variables.clone() };
        let mut out = Vec::with_capacity(items.len());
        items.iter().for_each(|item| self.declare_item(item, &mut out));
        variables.with(Value::array(out))
    }

    pub(super) fn declare_item(&mut self, item: &Node, out: &mut Vec<Node>) {
        if is_reference(item) {
            return self.splice(item, Place::Variables, out);
        }
        if let Some(name) = item.get("name") {
            self.scope.define(name, item.get("value").unwrap_or(&name.with("".into())));
        }
        out.extend((!item.is_blank()).then(|| item.clone()));
    }

    fn splice(&mut self, reference: &Node, place: Place, out: &mut Vec<Node>) {
        let items = self.enter(reference, |this, file| this.template_items(file, place));
        out.extend(items.flatten().unwrap_or_else(|| vec![reference.with(Value::Unknown)]));
    }

    fn template_items(&mut self, file: &File, place: Place) -> Option<Vec<Node>> {
        let wanted: &[&str] = match place {
            Place::Stages => &["stages"],
            Place::Jobs => &["jobs", "phases"],
            Place::Steps => &["steps"],
            _ => &["variables"],
        };
        let mut entries = Vec::new();
        self.entries(&file.body, Place::Root, &mut entries);
        let body = self.mapping(entries, &file.span);
        let mut found = None;
        for (key, value) in body.entries()? {
            if wanted.contains(&key.key()) {
                found = Some(if place == Place::Variables { value.clone() } else { self.include_all(value, place) });
            } else if !key.is_unknown() {
                let (key_name, kind) = (key.key(), wanted[0]);
                let error =
                    Diagnostic::error(format!("`{key_name}` cannot stand in a template that is used under `{kind}`"));
                let error = error.at(&key.span).help(format!("such a template holds only `parameters` and `{kind}`"));
                self.report(error.suggest(key_name, [kind, "parameters"]));
                found = found.or_else(|| Some(key.with(Value::Unknown)));
            }
        }
        let Some(found) = found.filter(|found| !found.is_blank()) else { return Some(Vec::new()) };
        let mut items = match &found.value {
            Value::Array(array) => array.members.clone(),
            Value::Object(object) if place == Place::Variables => object.members.iter().map(as_list_entry).collect(),
            Value::Unknown => return None,
            other => {
                let message = format!("`{}` must be a list, not {}", wanted[0], other.describe());
                self.report(Diagnostic::error(message).at(&found.span));
                return None;
            }
        };
        items.iter_mut().filter(|item| item.call.is_none()).for_each(|item| item.call = self.scope.frame.call.clone());
        Some(items)
    }

    /// Runs `body` inside the template that `reference` names, with its parameters bound.
    pub(super) fn enter<T>(&mut self, reference: &Node, body: impl FnOnce(&mut Self, &File) -> T) -> Option<T> {
        for (key, _) in reference.entries()? {
            if !matches!(key.as_str(), Some("template" | "parameters") | None) {
                let error = Diagnostic::error(format!("`{}` cannot stand beside `template`", key.key())).at(&key.span);
                self.report(error.help("pass it under `parameters`").suggest(key.key(), ["parameters", "template"]));
            }
        }
        let path = reference.get("template").filter(|path| self.spend(CALL_BYTES, &path.span))?;
        let depth = self.scope.frame.depth + 1;
        if depth > limits::TEMPLATE_DEPTH {
            let (name, limit) = (path.describe(), limits::TEMPLATE_DEPTH);
            let error = Diagnostic::error(format!("{name} is nested deeper than the limit of {limit} templates"));
            self.stop(error.at(&path.span).help("a template that includes itself needs an `${{ if }}` that ends it"));
            return None;
        }
        let file = self.find(path)?;
        let call = Arc::new(Call { span: path.span.clone(), outer: self.scope.frame.call.clone() });
        // Azure looks for a template that is named inside an argument from the file that receives it.
        let own = std::mem::replace(&mut self.scope.frame.address, file.address.clone());
        let arguments = self.arguments(&file, reference);
        self.scope.frame.address = own;
        let frame = Frame::new(file.address.clone(), Some(call), depth);
        let caller = std::mem::replace(&mut self.scope.frame, frame);
        self.bind(&file, arguments);
        let result = body(self, &file);
        self.scope.frame = caller;
        Some(result)
    }

    fn find(&mut self, path: &Node) -> Option<Rc<File>> {
        if path.is_blank() || path.depth() > 0 {
            self.report(
                Diagnostic::error(format!("expected a template's path, not {}", path.describe())).at(&path.span),
            );
            return None;
        }
        let address = self.address(path, &self.scope.frame.address.clone())?;
        let mut loaded = self.load(&address, Some(&path.span));
        // A reference that was handed over as a parameter may be meant from the file where it is written.
        let written_in = self.addresses.get(path.span.file().name()).filter(|it| **it != self.scope.frame.address);
        if let (Err(LoadError::NotFound { .. }), Some(written_in)) = (&loaded, written_in.cloned()) {
            let address = self.address(path, &written_in)?;
            loaded = self.load(&address, Some(&path.span)).or(loaded);
        }
        loaded.unwrap_or_else(|error| {
            let diagnostic = self.explain(&error, &address).at(&path.span);
            self.report(diagnostic);
            None
        })
    }

    fn address(&mut self, reference: &Node, from: &Address) -> Option<Address> {
        let text = reference.text()?;
        let (path, alias) =
            text.trim().rsplit_once('@').map_or((text.trim(), None), |(path, alias)| (path, Some(alias)));
        let repository = match alias {
            None => from.repository.clone(),
            Some(alias) if alias.eq_ignore_ascii_case("self") => None,
            Some(alias) => Some(self.repository(alias, reference)?),
        };
        let from_root = path.starts_with(['/', '\\']) || repository != from.repository;
        let folder = from.path.rsplit_once('/').filter(|_| !from_root).map_or("", |(folder, _)| folder);
        let Some(path) = normalize_path(&format!("{folder}/{path}")) else {
            self.report(Diagnostic::error(format!("`{path}` lies outside its repository")).at(&reference.span));
            return None;
        };
        Some(Address { repository, path })
    }

    fn explain(&self, error: &LoadError, address: &Address) -> Diagnostic {
        match error {
            LoadError::NotFound { path } => {
                let repository = address.repository.as_deref();
                let (folder, name) = address.path.rsplit_once('/').unwrap_or(("", &address.path));
                let list = |folder| self.input.loader.list(repository, folder).unwrap_or_default();
                let error = Diagnostic::error(format!("the template `{path}` does not exist"));
                let error = error.suggest(&address.path, list(folder).iter().map(String::as_str));
                if error.help.is_some() {
                    return error;
                }
                match list("").iter().find(|path| path.rsplit('/').next() == Some(name)) {
                    Some(other) => {
                        error.help(format!("did you mean `/{other}`? A path starts at the file that names it"))
                    }
                    None => error.help("a path starts at the file that names it, or with `/` at the repository's root"),
                }
            }
            LoadError::NoRepository { alias, fix, .. } => {
                Diagnostic::error(error.to_string()).help(fix).lacking(Lack::Repository(alias.clone()))
            }
            _ => Diagnostic::error(error.to_string()),
        }
    }
}

fn is_reference(item: &Node) -> bool {
    item.entries().and_then(<[_]>::first).is_some_and(|(key, _)| key.key() == "template")
}

/// `name: value` in the list form of `variables`.
fn as_list_entry((name, value): &(Node, Node)) -> Node {
    name.with(Value::object(vec![(name.with("name".into()), name.clone()), (name.with("value".into()), value.clone())]))
}
