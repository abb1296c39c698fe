//! The conditions of `when` and `post`.

use pipewright_glob::AntSet;
use pipewright_groovy::{Result, Value, Vm, compile_pattern};
use pipewright_model::NoteKind;

use super::execute::Executor;
use super::model::Directive;
use crate::results::{Status, abort};
use crate::scope::Scope;
use crate::steps::member;
use crate::{globals, steps};

/// The conditions of `post`, in the order in which their blocks run.
pub const POST: &[&str] = &[
    "always",
    "changed",
    "fixed",
    "regression",
    "aborted",
    "success",
    "unsuccessful",
    "unstable",
    "failure",
    "notBuilt",
    "cleanup",
];

pub fn post_applies(condition: &str, status: Status, previous: impl Fn() -> Option<Status>) -> bool {
    match condition {
        "changed" => previous() != Some(status),
        "fixed" => status == Status::Success && matches!(previous(), Some(Status::Failure | Status::Unstable)),
        "regression" => previous().is_some_and(|previous| status > previous),
        "aborted" => status == Status::Aborted,
        "success" => status == Status::Success,
        "unsuccessful" => status != Status::Success,
        "unstable" => status == Status::Unstable,
        "failure" => status == Status::Failure,
        "notBuilt" => status == Status::NotBuilt,
        _ => true,
    }
}

fn fits(comparator: &str, pattern: &str, actual: Option<String>) -> Result<bool> {
    let Some(actual) = actual else { return Ok(false) };
    match comparator.to_uppercase().as_str() {
        "EQUALS" => Ok(actual == pattern),
        "REGEXP" => compile_pattern(pattern, true)?.is_match(&actual).map_err(abort),
        "GLOB" => Ok(AntSet::new(pattern, "", false, true).map_err(abort)?.matches(&actual)),
        other => Err(abort(format!("`{other}` is not a comparator; use EQUALS, GLOB or REGEXP"))),
    }
}

impl Executor<'_> {
    /// Says whether all the conditions hold or, with `any`, one does. Returns `None` if a dry run cannot tell.
    pub fn hold(&self, vm: &mut Vm, conditions: &[Directive], any: bool) -> Result<Option<bool>> {
        let mut holds = Some(!any);
        for condition in conditions {
            match self.holds(vm, condition)? {
                Some(decisive) if decisive == any => return Ok(Some(any)),
                None => holds = None,
                Some(_) => {}
            }
        }
        Ok(holds)
    }

    fn holds(&self, vm: &mut Vm, condition: &Directive) -> Result<Option<bool>> {
        let value = self.eval(vm, condition.args)?;
        Scope::of(vm)?.explaining(vm, &condition.name, &value, |vm| self.decide(vm, condition, value.clone()))
    }

    fn decide(&self, vm: &mut Vm, condition: &Directive, value: Value) -> Result<Option<bool>> {
        let scope = Scope::of(vm)?;
        let name = condition.name.as_str();
        let named = steps::symbol(name, &value.elements());
        let given = |key: &str| {
            let value = member(&named, key);
            if value.is_null() { None } else { value.scalar_text().map(String::from) }
        };
        let compare = |default: &str, pattern: &str, variable| {
            fits(given("comparator").as_deref().unwrap_or(default), pattern, scope.variable(variable))
        };
        let main = given("pattern").or(given("value")).unwrap_or_default();
        let tested = given("name").and_then(|name| scope.variable(&name));
        let inputs = named.as_map().map(|it| it.entries()).unwrap_or_default().into_iter().map(|(_, value)| value);
        if inputs.chain([value.clone(), tested.clone().into()]).any(|input| vm.is_unknown(&input)) {
            return Ok(None);
        }
        Ok(Some(match name {
            "not" => return Ok(self.hold(vm, &condition.children, false)?.map(|holds| !holds)),
            "allOf" | "anyOf" => return self.hold(vm, &condition.children, name == "anyOf"),
            "expression" => vm.truth(&value)?,
            "equals" => vm.equal(&member(&named, "expected"), &member(&named, "actual"))?,
            "environment" if matches!(member(&named, "ignoreCase"), Value::Bool(true)) => {
                tested.unwrap_or_default().eq_ignore_ascii_case(&main)
            }
            "environment" => tested.unwrap_or_default() == main,
            "branch" => !main.is_empty() && compare("GLOB", &main, "BRANCH_NAME")?,
            "tag" | "buildingTag" if main.is_empty() => scope.variable("TAG_NAME").is_some(),
            "tag" => compare("GLOB", &main, "TAG_NAME")?,
            "changeRequest" => {
                let filters = [
                    ("id", "CHANGE_ID"),
                    ("target", "CHANGE_TARGET"),
                    ("branch", "CHANGE_BRANCH"),
                    ("fork", "CHANGE_FORK"),
                    ("url", "CHANGE_URL"),
                    ("title", "CHANGE_TITLE"),
                    ("author", "CHANGE_AUTHOR"),
                    ("authorDisplayName", "CHANGE_AUTHOR_DISPLAY_NAME"),
                    ("authorEmail", "CHANGE_AUTHOR_EMAIL"),
                ];
                let matches =
                    filters.iter().filter_map(|(key, variable)| Some(compare("EQUALS", &given(key)?, variable)));
                scope.variable("CHANGE_ID").is_some()
                    && matches.collect::<Result<Vec<_>>>()?.into_iter().all(|fits| fits)
            }
            "triggeredBy" => {
                let cause = given("cause").unwrap_or(main);
                globals::build_cause(&scope.build)
                    .class
                    .rsplit(['.', '$'])
                    .take(2)
                    .any(|part| part == cause || part.strip_suffix("Cause") == Some(&cause))
            }
            "changelog" => compile_pattern(&format!("(?sm){main}"), false)?
                .is_match(&scope.build.revision.message)
                .map_err(abort)?,
            "changeset" if let Some(paths) = scope.build.mode.scenario().and_then(|it| it.changed()) => {
                let comparator = given("comparator").unwrap_or_else(|| "GLOB".into());
                let matches = paths.iter().map(|path| fits(&comparator, &main, Some(path.clone())));
                matches.collect::<Result<Vec<_>>>()?.contains(&true)
            }
            "changeset" => {
                scope.build.note(NoteKind::Notice, "`when { changeset }` is false here, as in a branch's first build");
                false
            }
            _ => false,
        }))
    }
}
