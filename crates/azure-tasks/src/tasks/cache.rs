//! The Cache task: restores a folder now, and saves it when the job has succeeded.

use std::io::Read;

use pipewright_engine::{CacheEntry, EntryKind, Masked};
use pipewright_model::MachinePath;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Task;
use crate::error::{TaskError, TaskResult};
use crate::inputs::Input;
use crate::post_job::PostJobAction;
use crate::step::Step;

const CACHE_INPUTS: &[Input] =
    &[Input::new("key"), Input::new("path"), Input::new("cacheHitVar"), Input::new("restoreKeys")];

pub const TASKS: &[Task] = &[
    Task::new("Cache", &[2], restore)
        .described("Keeps a folder between runs, for each pipeline and branch.")
        .taking(&[CACHE_INPUTS])
        .after_job::<SaveCache>(),
    Task::new("CacheBeta", &[0, 1], restore).described("As Cache.").taking(&[CACHE_INPUTS]).after_job::<SaveCache>(),
];

/// The scopes in which a run looks for caches, in order. It saves only to the first, which is its own ref's.
fn scopes(step: &Step<'_>) -> Vec<String> {
    let info = step.run().info();
    let of_pull_request =
        ["System.PullRequest.SourceBranch", "System.PullRequest.TargetBranch"].map(|name| step.variable(name));
    let others =
        of_pull_request.iter().map(String::as_str).chain(["main", "master"]).filter(|branch| !branch.is_empty());
    let others = others.map(|branch| format!("refs/heads/{}", branch.trim_start_matches("refs/heads/")));
    let references = [info.revision.reference.clone()].into_iter().chain(others);
    references.map(|reference| format!("{}\n{}\n{reference}", info.project, info.file)).collect()
}

/// As Azure decides it: a part with a dot or a slash in it names files, unless it is in quotes or ends in a dot.
fn names_files(part: &str) -> bool {
    let quoted = part.starts_with('"') && part.ends_with('"');
    !quoted && part.contains(['.', '/']) && !part.ends_with('.')
}

/// The key with each part that names files replaced by their digest. Every part ends in `|`, so that a restore key
/// matches whole parts only. A secret is replaced by its digest too, since the key is stored.
fn resolve(step: &Step<'_>, key: &str) -> TaskResult<Masked> {
    let mut resolved = String::new();
    for part in key.split('|').map(str::trim) {
        if part.is_empty() || part == "**" {
            continue;
        }
        if names_files(part) {
            resolved += &digest_of_files(step, part)?;
        } else {
            resolved += part;
        }
        resolved.push('|');
    }
    Ok(step.run().masker().mask_key(&resolved))
}

fn digest_of_files(step: &Step<'_>, patterns: &str) -> TaskResult<String> {
    // Here exclusions win wherever they stand.
    let mut lines: Vec<&str> = patterns.split(',').map(str::trim).collect();
    lines.sort_by_key(|line| line.starts_with('!'));
    let root = step.default_folder();
    let files = step.find_files(&root, &lines.join("\n"))?;
    if files.is_empty() {
        return Err(TaskError::failed(format!(
            "no file matches `{patterns}` in the key; if it is plain text, put it in double quotes"
        )));
    }
    let mut digest = Sha256::new();
    let mut buffer = vec![0; 64 << 10];
    for file in files {
        // The job's folder differs from run to run.
        digest.update(format!("\0{}\0", root.relative(&file).unwrap_or(file.name())));
        let mut download = step.worker()?.open_file(&file, step.job.cancel())?;
        let ended = loop {
            match download.read(&mut buffer) {
                Ok(count @ 1..) => digest.update(&buffer[..count]),
                ended => break ended,
            }
        };
        download.finish(ended)?;
    }
    Ok(hex::encode(&digest.finalize()[..16]))
}

fn restore(step: &mut Step<'_>) -> TaskResult {
    let key = resolve(step, step.inputs.required("key")?)?;
    let folder = step.required_path("path")?;
    let fallbacks = step.inputs.list("restoreKeys", &['\n']).into_iter().map(|it| resolve(step, it));
    let fallbacks: Vec<Masked> = fallbacks.collect::<TaskResult<_>>()?;
    let caches = step.run().caches();
    let scopes = scopes(step);
    let by_prefix = |prefix: &Masked| scopes.iter().find_map(|scope| caches.newest(scope, prefix));
    let entry: Option<CacheEntry> =
        scopes.iter().find_map(|scope| caches.exact(scope, &key)).or_else(|| fallbacks.iter().find_map(by_prefix));
    let hit = match &entry {
        Some(entry) if key == entry.key => "true",
        Some(_) => "inexact",
        None => "false",
    };
    match entry {
        Some(entry) => {
            step.say(&format!("Restoring the cache {}", entry.key));
            entry.restore(step.worker()?, &folder, step.job.cancel())?;
        }
        None => step.say(&format!("There is no cache {key}")),
    }
    if let Some(variable) = step.inputs.optional("cacheHitVar").map(String::from) {
        step.set_variable(&variable, hit);
    }
    if hit != "true" {
        step.after_job(SaveCache { key, folder })?;
    }
    Ok(())
}

/// Saves a folder for which no cache with exactly this key was found.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "(Masked, MachinePath)", into = "(Masked, MachinePath)")]
pub struct SaveCache {
    pub key: Masked,
    pub folder: MachinePath,
}

impl From<(Masked, MachinePath)> for SaveCache {
    fn from((key, folder): (Masked, MachinePath)) -> Self {
        Self { key, folder }
    }
}

impl From<SaveCache> for (Masked, MachinePath) {
    fn from(action: SaveCache) -> Self {
        (action.key, action.folder)
    }
}

impl PostJobAction for SaveCache {
    const ALWAYS: bool = false;

    fn run(self, step: &mut Step<'_>) -> TaskResult {
        // A later step may have made a part of the key a secret.
        let key = step.run().masker().mask_key(self.key.as_str());
        let folder = &self.folder;
        if step.kind_of(folder)? != Some(EntryKind::Folder) {
            return Err(TaskError::failed(format!("there is no folder {folder} to cache")));
        }
        let own_scope = &scopes(step)[0];
        match step.run().caches().save(own_scope, &key, step.worker()?, folder, step.job.cancel())? {
            Some(bytes) => step.say(&format!("Saved {bytes} bytes as the cache {key}")),
            None => step.warn(&format!("{folder} was not cached: it alone is larger than `azure.cache-megabytes`")),
        }
        Ok(())
    }
}
