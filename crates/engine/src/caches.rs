//! Folders that are kept from run to run under a key. An entry is one tar file that appears whole or not at all and
//! never changes, so runs need no lock: one that is evicted in mid-read stays readable until it is closed.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use pipewright_worker::tree::Unpacked;
use pipewright_worker::{Cancel, Worker};
use sha2::{Digest, Sha256};

use crate::ArtifactError;

/// A temporary file this old belongs to a run that was killed.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);

pub struct Caches {
    folder: PathBuf,
    limit: u64,
}

pub struct CacheEntry {
    pub key: String,
    file: File,
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

impl Caches {
    /// `limit` is for the bytes of all entries of all scopes.
    pub fn new(home: &Path, limit: u64) -> Self {
        Self { folder: home.join("caches"), limit }
    }

    /// The content; beside it, under the ending `key`, is the key.
    fn path(&self, scope: &str, key: &str) -> PathBuf {
        self.folder.join(format!("{}-{}.tar", digest(scope), digest(key)))
    }

    fn files(&self) -> impl Iterator<Item = (PathBuf, SystemTime, u64)> {
        let described = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((entry.path(), metadata.modified().ok()?, metadata.len()))
        };
        fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(described)
    }

    pub fn exact(&self, scope: &str, key: &str) -> Option<CacheEntry> {
        Some(CacheEntry { key: key.into(), file: File::open(self.path(scope, key)).ok()? })
    }

    /// The entry saved last among those whose keys start with `prefix`.
    pub fn newest(&self, scope: &str, prefix: &str) -> Option<CacheEntry> {
        let start = digest(scope);
        let in_scope = |path: &Path| {
            path.file_name()
                .and_then(|name| name.to_str())
                .is_some_and(|name| name.starts_with(&start) && name.ends_with(".key"))
        };
        let mut keys: Vec<_> = self.files().filter(|(path, ..)| in_scope(path)).collect();
        keys.sort_by_key(|(_, saved, _)| std::cmp::Reverse(*saved));
        let keys = keys.into_iter().filter_map(|(path, ..)| fs::read_to_string(path).ok());
        keys.filter(|key| key.starts_with(prefix)).find_map(|key| self.exact(scope, &key))
    }

    /// Keeps what is in `folder` on the worker's machine, and gives its size. Nothing if it alone is over the limit.
    pub fn save(
        &self,
        scope: &str,
        key: &str,
        worker: &Worker,
        folder: &str,
        cancel: &Cancel,
    ) -> Result<Option<u64>, ArtifactError> {
        fs::create_dir_all(&self.folder)?;
        let (mut file, mut download) =
            (tempfile::NamedTempFile::new_in(&self.folder)?, worker.pack(folder, None, cancel)?);
        let mut limited = BufReader::with_capacity(64 << 10, (&mut download).take(self.limit.saturating_add(1)));
        let copied = io::copy(&mut limited, &mut file);
        let size = download.finish(copied)?;
        if size > self.limit {
            return Ok(None);
        }
        let path = self.path(scope, key);
        fs::write(path.with_extension("key"), key)?;
        file.persist(path).map_err(|error| error.error)?;
        self.evict();
        Ok(Some(size))
    }

    /// Removes the entries used longest ago until the rest fit.
    fn evict(&self) {
        let mut files: Vec<_> = self.files().collect();
        files.sort_by_key(|(_, used, _)| std::cmp::Reverse(*used));
        let mut kept = 0;
        for (path, used, size) in files {
            let doomed = match path.extension() {
                Some(ending) if ending == "tar" => {
                    kept += size;
                    kept > self.limit
                }
                Some(_) => false,
                None => used.elapsed().is_ok_and(|age| age > ABANDONED),
            };
            if doomed {
                // Another run may be evicting too.
                let _ = fs::remove_file(&path).and_then(|()| fs::remove_file(path.with_extension("key")));
            }
        }
    }
}

impl CacheEntry {
    pub fn restore(self, worker: &Worker, folder: &str, cancel: &Cancel) -> Result<Unpacked, ArtifactError> {
        let _ = self.file.set_modified(SystemTime::now());
        Ok(worker.send_tar(self.file, folder, cancel)?)
    }
}
