//! Where each tool keeps its downloads, and which of the files there are downloads.

use std::fs;
use std::path::{Path, PathBuf};

/// A cache, as a job's environment places it.
#[derive(Clone)]
pub struct Location {
    pub name: &'static str,
    /// Without one of these programs, the cache is of no use.
    pub programs: &'static str,
    pub path: PathBuf,
    pub filter: Filter,
}

/// What in a cache may be kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Filter {
    /// All but the tool's locks and temporary files.
    Finished,
    /// Maven's repository also holds what `mvn install` adds.
    Maven,
    /// NuGet's folder also holds packages from local feeds, such as the project's own.
    NuGet,
    /// Conda's folder also holds each package unpacked, and environments share those files.
    Conda,
    /// Only Debian's packages.
    Apt,
}

pub const APT_ARCHIVES: &str = "/var/cache/apt/archives";

/// Files and folders that belong to a running process, or to work that was not finished.
const TRANSIENT: [&str; 8] = [
    "tmp",
    "partial",
    "lock",
    "locks",
    "gc.properties",
    "builds-v0",
    "environments-v2",
    "_update-notifier-last-checked",
];

/// The folder that a variable names. Tools ignore an empty or a relative one.
pub fn folder_in(variable: &dyn Fn(&str) -> Option<String>, name: &str) -> Option<PathBuf> {
    variable(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// `variable` looks a name up in the job's environment.
pub fn all(variable: &dyn Fn(&str) -> Option<String>) -> Vec<Location> {
    let Some(home) = folder_in(variable, "HOME") else { return Vec::new() };
    let moved = |name, usual: PathBuf| folder_in(variable, name).unwrap_or(usual);
    let cache = moved("XDG_CACHE_HOME", home.join(".cache"));
    let data = moved("XDG_DATA_HOME", home.join(".local/share"));
    let first_of =
        |name, separator| variable(name)?.split(separator).map(PathBuf::from).find(|path| path.is_absolute());

    let npm = moved("npm_config_cache", moved("NPM_CONFIG_CACHE", home.join(".npm")));
    let cargo = moved("CARGO_HOME", home.join(".cargo"));
    let go_path = first_of("GOPATH", ':').unwrap_or_else(|| home.join("go"));
    let gradle = moved("GRADLE_USER_HOME", home.join(".gradle"));
    let conda = first_of("CONDA_PKGS_DIRS", ',').unwrap_or_else(|| home.join(CONDA_PACKAGES));
    let all = |name, programs, path| Location { name, programs, path, filter: Filter::Finished };
    let only = |filter, location| Location { filter, ..location };
    let mut locations = vec![
        all("npm", "node", npm.join("_cacache")),
        all("yarn", "node", moved("YARN_CACHE_FOLDER", cache.join("yarn"))),
        all("yarn-berry", "node", home.join(".yarn/berry/cache")),
        all("pnpm", "node", moved("PNPM_HOME", data.join("pnpm")).join("store")),
        all("pnpm-metadata", "node", cache.join("pnpm")),
        all("pip", "python3", moved("PIP_CACHE_DIR", cache.join("pip"))),
        all("uv", "python3 uv", moved("UV_CACHE_DIR", cache.join("uv"))),
        only(Filter::Conda, all("conda", "conda mamba micromamba", conda)),
        all("cargo-archives", "cargo", cargo.join("registry/cache")),
        all("cargo-index", "cargo", cargo.join("registry/index")),
        all("cargo-git", "cargo", cargo.join("git/db")),
        all("go", "go", moved("GOMODCACHE", go_path.join("pkg/mod")).join("cache/download")),
        only(Filter::Maven, all("maven", "java", home.join(".m2/repository"))),
        all("gradle", "java", gradle.join("caches/modules-2")),
        all("gradle-wrapper", "java", gradle.join("wrapper/dists")),
        only(Filter::NuGet, all("nuget", "dotnet nuget", moved("NUGET_PACKAGES", home.join(".nuget/packages")))),
        only(Filter::Apt, all("apt", "apt-get", APT_ARCHIVES.into())),
        all("ccache", "ccache", moved("CCACHE_DIR", cache.join("ccache"))),
        all("sccache", "sccache", moved("SCCACHE_DIR", cache.join("sccache"))),
    ];
    locations.retain(|location| location.path.is_absolute());
    locations
}

/// Conda's place for the packages of a user who cannot write in its own folder, below the home.
pub const CONDA_PACKAGES: &str = ".conda/pkgs";

impl Filter {
    /// Whether a file may be kept, or a folder be looked into. It lies `depth` levels below the cache's top.
    pub fn allows(self, path: &Path, is_folder: bool, depth: usize) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        // Deeper down, these may be the names of a package's own files.
        let is_transient =
            depth <= 2 && (TRANSIENT.contains(&&*name) || name.starts_with(".tmp") || name.ends_with(".lock"));
        match self {
            Self::Finished => !is_transient,
            Self::Conda if is_folder => path.join("info").symlink_metadata().is_err(),
            // These are the packages' archives and the channels' indexes.
            Self::Conda => ["conda", "bz2", "json", "solv"].contains(&&*extension),
            Self::Apt => !is_folder && extension == "deb",
            Self::Maven if is_folder => !name.ends_with("-SNAPSHOT"),
            Self::Maven => extension != "lastUpdated" && path.parent().is_some_and(came_from_maven_repository),
            Self::NuGet => depth != 2 || came_from_nuget_server(path),
        }
    }
}

/// Maven notes each artifact's origin as `FILE>REPOSITORY=`, with no repository for one that was installed.
fn came_from_maven_repository(folder: &Path) -> bool {
    let origins = read_marker(&folder.join("_remote.repositories"));
    origins.contains('>') && !origins.contains(">=")
}

fn came_from_nuget_server(package: &Path) -> bool {
    let metadata: serde_json::Value =
        serde_json::from_str(&read_marker(&package.join(".nupkg.metadata"))).unwrap_or_default();
    metadata["source"].as_str().is_some_and(|source| source.starts_with("http"))
}

/// A job has made the file, so it may be a link, a pipe or of any size.
fn read_marker(path: &Path) -> String {
    const MAX_BYTES: u64 = 1 << 20;
    let is_plain = path.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_BYTES);
    if is_plain { fs::read_to_string(path).unwrap_or_default() } else { String::new() }
}
