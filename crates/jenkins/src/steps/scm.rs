//! `checkout` and `git`. The project's own repository always gives the run's snapshot.

use pipewright_engine::{Checkout, Submodules};
use pipewright_groovy::{Result, Value};
use pipewright_model::{GitAddress, Revision};
use pipewright_source::{Repository, RepositoryKind};

use super::StepCall;
use super::call::{class_of, member};
use crate::globals::PROJECT_REMOTE;
use crate::scope::Scope;

pub const CHECKOUT_VARIABLES: [&str; 3] = ["GIT_BRANCH", "GIT_COMMIT", "GIT_URL"];

pub fn variables(scope: &Scope, revision: &Revision) -> Value {
    let is_own = revision.repository == scope.build.revision.repository;
    let branch = if is_own {
        scope.build.branch_name()
    } else {
        format!("origin/{}", revision.branch().unwrap_or(&revision.reference))
    };
    let url = revision.url.as_deref().unwrap_or(PROJECT_REMOTE);
    Value::map(CHECKOUT_VARIABLES.into_iter().zip([&branch, &revision.commit, url]))
}

fn first_text(of: &Value, list: &str, name: &str) -> Option<String> {
    member(member(of, list).elements().first()?, name).as_str().map(String::from)
}

pub fn remote_of(scm: &Value) -> Option<String> {
    first_text(scm, "userRemoteConfigs", "url")
}

/// Reduces an address to the part that all addresses of one repository share.
fn identity(url: &str) -> String {
    match GitAddress::parse(url) {
        Some(address) => format!("{}/{}", address.host, address.repository()).to_lowercase(),
        None => url.trim_start_matches("file://").trim_end_matches('/').trim_end_matches(".git").to_lowercase(),
    }
}

/// Checks out `url`, or the run's snapshot if that is the project's own repository, and returns the `GIT_` variables.
fn check_out(call: &mut StepCall, url: Option<String>, branch: Option<String>, options: Checkout) -> Result {
    let own = call.scope.build.revision.url.as_deref().unwrap_or(PROJECT_REMOTE);
    let repository = url.filter(|url| identity(url) != identity(own)).map(|url| {
        let plain = |name: String| {
            ["*/", "refs/remotes/", "origin/"].iter().fold(name, |name, prefix| name.trim_start_matches(prefix).into())
        };
        let alias =
            url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next().unwrap_or_default().into();
        Repository {
            kind: RepositoryKind::Resource,
            alias,
            url: Some(url),
            reference: branch.map(plain).filter(|name| !matches!(name.as_str(), "" | "**")),
        }
    });
    let revision = call.on_machine(|lease, node, cancel| {
        lease.checkout(&Checkout { repository: repository.as_ref(), ..options }, node, cancel)
    })?;
    Ok(variables(&call.scope, &revision))
}

pub fn git(call: &mut StepCall) -> Result {
    let url = call.required("url")?;
    let branch = call.text("branch")?;
    let options = Checkout { folder: call.scope.folder.clone(), local_branch: branch.clone(), ..Checkout::default() };
    check_out(call, Some(url), branch, options)
}

pub fn checkout(call: &mut StepCall) -> Result {
    let scm = call.value("scm");
    if !matches!(class_of(&scm).as_str(), "" | "GitSCM" | "scmGit") {
        return call.vm.unsupported(&format!("checking out with {}", class_of(&scm)));
    }
    let mut options = Checkout { folder: call.scope.folder.clone(), ..Checkout::default() };
    for extension in member(&scm, "extensions").elements() {
        let is_set = |name| matches!(member(&extension, name), Value::Bool(true));
        let text = |name| [name, "value"].iter().find_map(|name| member(&extension, name).as_str().map(String::from));
        match class_of(&extension).to_lowercase().as_str() {
            "relativetargetdirectory" => {
                options.folder = call.scope.path(&text("relativeTargetDir").unwrap_or_default())
            }
            "cleancheckout" | "cleanbeforecheckout" | "cleanaftercheckout" | "wipeworkspace" => options.clean = true,
            "gitlfspull" | "lfs" => options.lfs = true,
            "localbranch" => {
                options.local_branch = Some(
                    text("localBranch")
                        .filter(|it| !matches!(it.as_str(), "" | "**"))
                        .unwrap_or_else(|| call.scope.build.branch_name()),
                )
            }
            "submoduleoption" | "submodule" if !is_set("disableSubmodules") => {
                options.submodules =
                    if is_set("recursiveSubmodules") { Submodules::Recursive } else { Submodules::TopLevel };
            }
            "cloneoption" => {
                options.without_tags = is_set("noTags");
                options.depth = if is_set("shallow") { member(&extension, "depth").to_long().max(1) as u32 } else { 0 };
            }
            "sparsecheckoutpaths" | "sparsecheckout" => {
                let paths =
                    [member(&extension, "sparseCheckoutPaths").elements(), member(&extension, "value").elements()]
                        .concat();
                options.sparse_patterns =
                    paths.iter().filter_map(|it| member(it, "path").as_str().map(String::from)).collect();
            }
            "submoduleoption" | "submodule" => {}
            _ => call.line(&format!("The extension {} has no effect here", class_of(&extension))),
        }
    }
    check_out(call, remote_of(&scm), first_text(&scm, "branches", "name"), options)
}
