//! What only the root file has: queue-time parameters, repositories and `extends`.

use std::rc::Rc;

use pipewright_source::{Diagnostic, Diagnostics, Repository, RepositoryKind};

use super::scope::{Address, Frame, Scope};
use super::{Expanded, Expander, File, Place};
use crate::{Input, Node, Purpose, RepositoryResource, Value};

pub(crate) fn expand(input: &Input<'_>, diagnostics: &mut Diagnostics) -> Option<Expanded> {
    let address = Address { repository: None, path: input.file.into() };
    let frame = Frame::new(address.clone(), None, 0);
    let mut expander = Expander {
        input,
        diagnostics,
        scope: Scope { frame, variables: vec![Default::default()], open_ended: false, spent: 0.into() },
        files: Default::default(),
        addresses: Default::default(),
        repositories: Vec::new(),
        stopped: false,
        guessed: false,
    };
    for (name, value) in &input.variables {
        expander.scope.define(&Node::unplaced(name.as_str().into()), &Node::unplaced(value.as_str().into()));
    }
    let file =
        expander.load(&address, None).map_err(|error| expander.report(Diagnostic::error(error.to_string()))).ok()??;
    let open_ended = input.purpose == Purpose::Check && may_be_template(&file);
    expander.scope.open_ended = open_ended;
    // A template's defaults need not make sense together.
    expander.guessed = open_ended && !matches!(file.parameters, super::Parameters::Open(None));
    let arguments = expander.queue_time_arguments(&file);
    expander.bind(&file, arguments);
    let document = expander.pipeline(&file);
    (!expander.stopped).then_some(Expanded { document, open_ended, guessed: expander.guessed })
}

fn may_be_template(file: &File) -> bool {
    let name = file.address.path.rsplit('/').next().unwrap_or_default();
    let keys: Vec<_> = file.body.iter().filter_map(|(key, _)| key.literal()).collect();
    let has_parameters = !matches!(file.parameters, super::Parameters::Open(None));
    let is_entry = ["trigger", "pr", "schedules", "name"].iter().any(|key| keys.contains(key));
    !crate::recognition::USUAL_NAMES.contains(&name)
        && !is_entry
        && (keys.len() <= 1 || has_parameters && !keys.contains(&"pool"))
}

impl Expander<'_> {
    fn pipeline(&mut self, file: &File) -> Node {
        let mut entries = Vec::new();
        self.resources_first(file);
        self.entries(&file.body, Place::Root, &mut entries);
        let document = self.mapping(entries, &file.span);
        if let Some(resources) = document.get("resources") {
            self.add_repositories(resources);
        }
        let document = self.include_all(&document, Place::Root);
        let Some(reference) = document.get("extends") else { return document };
        let mut entries: Vec<_> =
            document.entries().into_iter().flatten().filter(|it| it.0.key() != "extends").cloned().collect();
        if reference.get("template").is_none() && !reference.is_unknown() {
            self.report(Diagnostic::error("`extends` needs a `template`").at(&reference.span));
        }
        let base = self.enter(reference, |this, base| (this.pipeline(base), this.scope.frame.call.clone()));
        let Some((base, call)) = base else {
            entries.push((reference.with("stages".into()), reference.with(Value::Unknown)));
            return document.with(Value::object(entries));
        };
        for (key, value) in base.entries().into_iter().flatten() {
            let value = Node { call: value.call.clone().or_else(|| call.clone()), ..value.clone() };
            match entries.iter_mut().find(|(known, _)| known.key() == key.key()) {
                None => entries.push((key.clone(), value)),
                Some((_, own)) if key.key() == "resources" => *own = merge_resources(own, &value),
                Some((known, _)) => {
                    let error =
                        Diagnostic::error(format!("`{}` is set both here and in the extended template", key.key()));
                    self.report(error.at(&known.span).related(&key.span, "the template sets it here").help("keep one"));
                }
            }
        }
        document.with(Value::object(entries))
    }

    /// Reads `resources` ahead of `variables`, whose templates may come from one of its repositories.
    fn resources_first(&mut self, file: &File) {
        if let Some((_, resources)) = file.body.iter().find(|(key, _)| key.literal() == Some("resources")) {
            let resources = self.evaluate(resources, Place::Other);
            self.add_repositories(&resources);
        }
    }

    /// A later reading of an alias replaces an earlier one.
    fn add_repositories(&mut self, resources: &Node) {
        for resource in resources.get("repositories").and_then(|list| list.items()).unwrap_or_default() {
            let field = |key| resource.get(key).and_then(|value| value.text()).filter(|text| !text.is_empty());
            let Some(alias) = field("repository") else { continue };
            let url = RepositoryResource::url(&field("type").unwrap_or_default(), &field("name").unwrap_or_default());
            let reference = field("ref").map(Into::into);
            self.repositories.retain(|known| !known.alias.eq_ignore_ascii_case(&alias));
            self.repositories.push(Rc::new(Repository {
                kind: RepositoryKind::Resource,
                alias: alias.into(),
                url,
                reference,
            }));
        }
    }

    pub(super) fn repository(&mut self, alias: &str, reference: &Node) -> Option<Rc<Repository>> {
        let found = self.repositories.iter().find(|known| known.alias.eq_ignore_ascii_case(alias)).cloned();
        if found.is_none() && !self.scope.open_ended {
            let error = Diagnostic::error(format!("there is no repository `{alias}`")).at(&reference.span);
            let error = error.help("declare it under `resources.repositories`");
            let error =
                error.suggest(alias, self.repositories.iter().map(|known| known.alias.as_str()).chain(["self"]));
            self.report(error);
        }
        found
    }
}

/// Joins the lists of each kind of resource.
fn merge_resources(own: &Node, base: &Node) -> Node {
    let mut kinds = own.entries().unwrap_or_default().to_vec();
    for (kind, list) in base.entries().into_iter().flatten() {
        match kinds.iter_mut().find(|(known, _)| known.key() == kind.key()) {
            Some((_, known)) => {
                *known =
                    known.with(Value::array([known.items(), list.items()].map(Option::unwrap_or_default).concat()));
            }
            None => kinds.push((kind.clone(), list.clone())),
        }
    }
    own.with(Value::object(kinds))
}
