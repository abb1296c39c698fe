//! Keeping the projects' caches of downloads and history within their limits.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use pipewright_config::{ProjectCache, Settings};
use pipewright_model::RunInfo;
use pipewright_store::Store;
use pipewright_worker::tree::{self, about};

use super::{UpkeepError, is_older_than, size_of};

/// Measuring a large cache takes seconds, so it is not done after every run.
const MEASURING_INTERVAL: Duration = Duration::from_secs(3600);

/// The cache of a project that has not run for this long is removed.
const LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);

/// A cache that is past its limit is removed whole, and fills again with what the project still needs.
pub(crate) fn limit_caches(store: &Store, latest: &RunInfo, settings: &Settings) -> Result<(), UpkeepError> {
    let home = store.home().path();
    let own = ProjectCache::of_run(settings, home, Path::new(&latest.project));
    let is_due = !own.measured().exists() || is_older_than(&own.measured(), MEASURING_INTERVAL);
    if !is_due || !own.folder().exists() {
        return Ok(());
    }
    fs::write(own.measured(), "measured").map_err(about(own.measured()))?;
    if size_of(own.folder()) > u64::from(settings.site.history.cache_mib) << 20 {
        remove_cache(store, &own)?;
    }
    for cache in ProjectCache::all(home) {
        if is_older_than(&cache.lock(), LIFETIME) {
            remove_cache(store, &cache)?;
        }
    }
    Ok(())
}

/// Removes a project's cache, and its checkpoints, whose checkouts borrow from it. Returns false, and removes nothing, if
/// a run is using the cache.
pub fn remove_cache(store: &Store, cache: &ProjectCache) -> Result<bool, UpkeepError> {
    let Ok(lock) = File::open(cache.lock()) else { return Ok(true) };
    if lock.try_lock().is_err() {
        return Ok(false);
    }
    let home = store.home();
    for run in home.runs_with_checkpoints() {
        let project = store.run(run)?.map(|row| ProjectCache::of(home.path(), Path::new(&row.info.project)));
        if project.is_some_and(|project| project.folder() == cache.folder()) {
            tree::remove_at_once(&home.checkpoints(run))?;
        }
    }
    // The lock stays, since a run that is starting may be waiting for it.
    for part in [cache.history(), cache.sandbox_downloads(), cache.container_downloads()] {
        tree::remove_at_once(&part)?;
    }
    Ok(true)
}
