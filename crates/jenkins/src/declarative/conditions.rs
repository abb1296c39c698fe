//! The conditions of `when` and `post`.

use pipewright_glob::AntSet;
use pipewright_groovy::{Result, Value, Vm, compile_pattern};

use super::execute::Executor;
use super::model::Directive;
use crate::build::Build;
use crate::mode::Mode;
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

/// How a condition compares its pattern with a branch, a tag or a path.
#[derive(Clone, Copy)]
enum Comparator {
    Equals,
    Glob { is_case_sensitive: bool },
    Regexp,
}

const GLOB: Comparator = Comparator::Glob { is_case_sensitive: false };

impl Comparator {
    /// As in Jenkins, a name that is no comparator means the default.
    fn of(condition: &Value, default: Self) -> Self {
        let is_case_sensitive = matches!(member(condition, "caseSensitive"), Value::Bool(true));
        match (member(condition, "comparator").as_str().map(str::to_uppercase).as_deref(), default) {
            (Some("EQUALS"), _) => Self::Equals,
            (Some("REGEXP"), _) => Self::Regexp,
            (Some("GLOB"), _) | (_, Self::Glob { .. }) => Self::Glob { is_case_sensitive },
            _ => default,
        }
    }

    fn matches_any(self, pattern: &str, candidates: impl IntoIterator<Item = impl AsRef<str>>) -> Result<bool> {
        let mut candidates = candidates.into_iter();
        match self {
            Self::Equals => Ok(candidates.any(|it| it.as_ref() == pattern)),
            Self::Glob { is_case_sensitive } => {
                let glob = AntSet::of_one_pattern(pattern, !is_case_sensitive).map_err(abort)?;
                Ok(candidates.any(|it| glob.matches(it.as_ref())))
            }
            Self::Regexp => {
                let regex = compile_pattern(pattern, true)?;
                candidates.try_fold(false, |found, it| Ok(found || regex.is_match(it.as_ref()).map_err(abort)?))
            }
        }
    }
}

/// The paths that the build has changed. It is `None` for a plan that has not been told them.
fn changed_paths(scope: &Scope) -> Result<Option<Vec<String>>> {
    Ok(match (scope.build.mode.changed_paths(), &scope.build.mode) {
        (Some(paths), _) => Some(paths.to_vec()),
        (None, Mode::Plan(_)) => None,
        (None, _) => Some(scope.commits()?.iter().flat_map(|it| &it.files).map(|(_, path)| path.clone()).collect()),
    })
}

/// The messages of the build's commits. A dry run knows only that of the last.
fn commit_messages(scope: &Scope) -> Result<Vec<&str>> {
    if scope.build.mode.seen_run().is_none() {
        return Ok(vec![&scope.build.revision.message]);
    }
    Ok(scope.commits()?.iter().map(|commit| commit.message.as_str()).collect())
}

fn is_triggered_by(build: &Build, cause: &str, detail: Option<String>) -> bool {
    let class = globals::build_cause(build).class.rsplit(['.', '$']).next().unwrap_or_default();
    if class == "UserIdCause" && cause == class {
        return detail.is_none_or(|user| user == build.revision.author);
    }
    class.to_lowercase().starts_with(&cause.to_lowercase())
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
        let compare = |default, pattern: &str, variable| {
            Comparator::of(&named, default).matches_any(pattern, scope.variable(variable))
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
            "branch" => !main.is_empty() && compare(GLOB, &main, "BRANCH_NAME")?,
            "tag" | "buildingTag" if main.is_empty() => scope.variable("TAG_NAME").is_some(),
            "tag" => compare(GLOB, &main, "TAG_NAME")?,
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
                let matches = filters
                    .iter()
                    .filter_map(|(key, variable)| Some(compare(Comparator::Equals, &given(key)?, variable)));
                scope.variable("CHANGE_ID").is_some()
                    && matches.collect::<Result<Vec<_>>>()?.into_iter().all(|fits| fits)
            }
            "triggeredBy" => is_triggered_by(&scope.build, &given("cause").unwrap_or(main), given("detail")),
            "changelog" => {
                let in_any_line = format!("(?sm)^[^\\r\\n]*?{main}[^\\r\\n]*?$");
                let messages = commit_messages(&scope)?;
                Comparator::Regexp.matches_any(&main, messages.iter().filter_map(|it| it.lines().next()))?
                    || Comparator::Regexp.matches_any(&in_any_line, messages)?
            }
            "changeset" => match changed_paths(&scope)? {
                Some(paths) => Comparator::of(&named, GLOB).matches_any(&main, paths)?,
                None => return Ok(None),
            },
            _ => false,
        }))
    }
}
