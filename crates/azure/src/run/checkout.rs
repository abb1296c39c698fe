//! `checkout`: which repository, into which folder, and which variables then follow it.

use indexmap::IndexMap;
use pipewright_azure_language::{Pipeline, RepositoryResource};
use pipewright_azure_tasks::Ended;
use pipewright_engine::{Checkout, Submodules};
use pipewright_model::Outcome;
use pipewright_source::{Repository, RepositoryKind, normalize_path};

use super::step::{ended, input};
use super::task::StepRun;
use super::workspace::workspace;

/// The repository that a step names by its alias or as `github://owner/name@ref`, and its name. Nothing for `self`.
pub fn repository(alias: &str, pipeline: &Pipeline) -> Option<(Repository, String)> {
    let declared = pipeline.resources.repositories.iter().find(|known| known.alias.eq_ignore_ascii_case(alias));
    let (alias, kind, name, reference) = match declared {
        Some(it) => (&*it.alias, it.kind.as_str(), it.name.as_str(), it.reference.as_deref()),
        None => {
            let (kind, rest) = alias.split_once("://")?;
            let (name, reference) =
                rest.split_once('@').map_or((rest, None), |(name, reference)| (name, Some(reference)));
            (folder_name(name), kind, name, reference)
        }
    };
    let (url, reference) = (RepositoryResource::url(kind, name), reference.map(Into::into));
    Some((Repository { kind: RepositoryKind::Resource, alias: alias.into(), url, reference }, name.into()))
}

fn folder_name(repository: &str) -> &str {
    let last = repository.rsplit('/').next().unwrap_or(repository);
    last.strip_suffix(".git").unwrap_or(last)
}

pub fn run(inputs: &IndexMap<String, String>, is_one_of_several: bool, run: &mut StepRun<'_>) -> Ended {
    match check_out(inputs, is_one_of_several, run) {
        Ok(()) => ended(Outcome::Succeeded, ""),
        Err(_) if run.cancel.is_canceled() => ended(Outcome::Canceled, ""),
        Err(fault) => ended(Outcome::Failed, fault),
    }
}

fn check_out(inputs: &IndexMap<String, String>, is_one_of_several: bool, run: &mut StepRun<'_>) -> Result<(), String> {
    let lease = run.lease.ok_or("a job with `pool: server` has nowhere to check out to")?;
    let (text, prepared) = (|name| input(inputs, name), run.dispatcher.prepared);
    let flag = |name| matches!(text(name).to_lowercase().as_str(), "true" | "1" | "$true");
    let other = repository(text("repository"), &prepared.pipeline).map(|(mut repository, name)| {
        repository.reference = repository.reference.map(|reference| run.state.variables.expanded().public(&reference));
        (repository, name)
    });
    let place = match (text("path"), is_one_of_several) {
        ("", false) => "s".into(),
        ("", true) => {
            format!("s/{}", folder_name(other.as_ref().map_or(&prepared.request.revision.repository, |(_, name)| name)))
        }
        (path, _) => path.strip_prefix(&format!("{}/", workspace(lease))).unwrap_or(path).into(),
    };
    let outside = || format!("the path `{place}` lies outside the pipeline's workspace");
    let inside = normalize_path(&place).filter(|_| !place.starts_with('/')).ok_or_else(outside)?;
    let folder = format!("{}/{inside}", workspace(lease)).trim_end_matches('/').to_string();
    let words = |name| shlex::split(text(name)).ok_or_else(|| format!("`{name}` has an unclosed quote"));
    let checkout = Checkout {
        repository: other.as_ref().map(|(repository, _)| repository),
        folder: folder.clone(),
        depth: text("fetchDepth").parse().unwrap_or(0),
        without_tags: !text("fetchTags").is_empty() && !flag("fetchTags"),
        lfs: flag("lfs"),
        submodules: match text("submodules") {
            word if word.eq_ignore_ascii_case("recursive") => Submodules::Recursive,
            _ if flag("submodules") => Submodules::TopLevel,
            _ => Submodules::None,
        },
        clean: flag("clean"),
        sparse_folders: words("sparseCheckoutDirectories")?,
        sparse_patterns: words("sparseCheckoutPatterns")?,
        local_branch: None,
    };
    lease.checkout(&checkout, run.node, run.cancel).map_err(|error| error.to_string())?;
    let followers = [
        ("Build.SourcesDirectory", !is_one_of_several),
        ("System.DefaultWorkingDirectory", !is_one_of_several || flag("workspaceRepo")),
        ("Build.Repository.LocalPath", !is_one_of_several || other.is_none() && !text("path").is_empty()),
    ];
    followers
        .iter()
        .filter(|(_, follows)| *follows)
        .for_each(|(name, _)| run.state.variables.predefine(name, folder.as_str()));
    Ok(())
}
