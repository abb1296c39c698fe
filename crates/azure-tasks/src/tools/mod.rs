//! Finding a version of a tool on the job's machine, or installing one. A version is always what the program itself
//! says it is, never what a folder is called.

pub mod kinds;
mod range;

use pipewright_engine::Exit;
use semver::Version;

use crate::arguments::argv;
use crate::error::{TaskError, TaskResult};
use crate::paths;
use crate::step::Step;
use kinds::Kind;
pub use range::Range;

/// A program that does not describe itself within this time is passed over.
const PROBE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(60);
const MAX_PROBE_BYTES: usize = 1 << 20;

/// A program up to this size may be a version manager's shim.
const MAX_SHIM_BYTES: u64 = 4096;

#[derive(Clone, Debug)]
pub struct Installed {
    pub version: Version,
    /// The program or its root folder; each [`Kind`] documents which.
    pub path: String,
}

pub struct Wanted<'a> {
    pub kind: &'a Kind,
    pub range: Range,
    /// Returns the reason if an installation of a matching version cannot be used.
    pub unfit: fn(&Step<'_>, &Installed) -> Option<&'static str>,
}

impl<'a> Wanted<'a> {
    pub fn new(kind: &'a Kind, range: &str) -> TaskResult<Self> {
        Ok(Self { kind, range: Range::parse(range)?, unfit: |_, _| None })
    }

    /// Returns the highest match from the first place that has one: the tool cache, the PATH, or the installations of
    /// version managers. If none has a match, the tool is installed.
    pub fn provide(&self, step: &mut Step<'_>) -> TaskResult<Installed> {
        let mut seen = Vec::new();
        for places in [Self::in_cache, Self::on_path, Self::with_managers] {
            if let Some(found) = self.best(step, &places(self, step)?, &mut seen)? {
                return Ok(found);
            }
        }
        let root = self.install(step, &seen)?;
        let folders = self.program_folders(step, &[root.clone(), format!("{root}/*")])?;
        let Some(found) = self.best(step, &folders, &mut Vec::new())? else {
            step.worker()?.remove(vec![paths::parent(&root)])?;
            return Err(TaskError::failed(format!(
                "what was installed is no {} {}",
                self.kind.name, self.range.written
            )));
        };
        step.worker()?.write_file(&format!("{root}.complete"), b"", None)?;
        Ok(found)
    }

    fn cache(&self, step: &Step<'_>) -> TaskResult<String> {
        Ok(format!("{}/{}", step.lease()?.tools(), self.kind.name))
    }

    fn in_cache(&self, step: &Step<'_>) -> TaskResult<Vec<String>> {
        let markers = step.find_files(&self.cache(step)?, "*/*.complete")?;
        let roots = markers.iter().map(|marker| marker.trim_end_matches(".complete"));
        // uv makes a folder of its own inside the one that it is given.
        self.program_folders(
            step,
            &roots.flat_map(|root| [root.into(), format!("{root}/cpython-*")]).collect::<Vec<_>>(),
        )
    }

    fn on_path(&self, step: &Step<'_>) -> TaskResult<Vec<String>> {
        let path = step.env("PATH").unwrap_or_default();
        Ok(path.split(':').filter(|folder| paths::is_absolute(folder)).map(Into::into).collect())
    }

    fn with_managers(&self, step: &Step<'_>) -> TaskResult<Vec<String>> {
        let mise = format!(".local/share/mise/installs/{}/*", self.kind.mise_name);
        let conda = ["miniconda3", "miniforge3", "anaconda3", "micromamba", ".conda", ".local/share/mamba"];
        let roots = argv![..self.kind.roots, mise, ..conda.map(|root| format!("{root}/envs/*"))];
        self.program_folders(step, &roots)
    }

    fn program_folders(&self, step: &Step<'_>, roots: &[String]) -> TaskResult<Vec<String>> {
        let roots = step.find_folders(&step.env("HOME").unwrap_or_default(), &roots.join("\n"))?;
        Ok(roots.iter().flat_map(|root| self.kind.program_folders.iter().map(|it| paths::resolve(root, it))).collect())
    }

    /// Returns the highest usable version in `folders`, and adds the others to `seen` for an error message.
    fn best(&self, step: &Step<'_>, folders: &[String], seen: &mut Vec<String>) -> TaskResult<Option<Installed>> {
        let mut matching = Vec::new();
        let mut probed = Vec::new();
        for program in folders.iter().flat_map(|folder| step.find_files(folder, self.kind.program).unwrap_or_default())
        {
            // One interpreter has several names. A shim is a small script that may stand for any of them.
            let file = step.worker()?.stat(&program, true)?.map(|file| (file.size, file.modified));
            if file.is_some_and(|(size, _)| size > MAX_SHIM_BYTES) && probed.contains(&file) {
                continue;
            }
            probed.push(file);
            let output = probe(step, argv![program, ..self.kind.version_arguments]).unwrap_or_default();
            for found in (self.kind.parse_output)(&output) {
                if !self.range.allows(&found.version) {
                    seen.push(found.version.to_string());
                } else if let Some(why) = (self.unfit)(step, &found) {
                    seen.push(format!("{} ({why})", found.version));
                } else {
                    matching.push(found);
                }
            }
        }
        // Reversing makes the first of several equal versions win.
        let best = matching.into_iter().rev().max_by(|a, b| a.version.cmp(&b.version));
        if let Some(found) = &best {
            step.say(&format!("Using {} {} at {}", self.kind.name, found.version, found.path));
        }
        Ok(best)
    }

    /// Installs into a folder that no other job uses, so that jobs which install at the same time need no lock.
    fn install(&self, step: &mut Step<'_>, seen: &[String]) -> TaskResult<String> {
        let Kind { name, conda_package, mise_name, .. } = self.kind;
        let prefix = self.range.prefix();
        let unique = format!("{prefix}+{}.{}", step.run().info().started, step.job.step().id());
        let root = format!("{}/{unique}/{}", self.cache(step)?, step.variable("Agent.OSArchitecture").to_lowercase());
        let tools = step.lease()?.tools().to_string();
        let argv = if *name == "Python" && step.which("uv")?.is_some() {
            argv!["uv", "python", "install", "--install-dir", root, if prefix.is_empty() { "3" } else { &prefix }]
        } else if step.which("micromamba")?.is_some() {
            let package =
                if prefix.is_empty() { conda_package.to_string() } else { format!("{conda_package}={prefix}") };
            let own =
                ["--root-prefix", &format!("{tools}/micromamba"), "--override-channels", "--channel", "conda-forge"];
            argv!["micromamba", "create", "--quiet", "--yes", "--prefix", root, ..own, package]
        } else if step.which("mise")?.is_some() {
            argv![
                "mise",
                "install-into",
                format!("{mise_name}@{}", if prefix.is_empty() { "latest" } else { &prefix }),
                root
            ]
        } else {
            let seen = seen.iter().map(String::as_str).collect::<indexmap::IndexSet<_>>();
            let others =
                if seen.is_empty() { String::new() } else { format!(", only {}", Vec::from_iter(seen).join(", ")) };
            return Err(TaskError::failed(format!(
                "there is no {name} {} here{others}; install it, or put micromamba, mise{} on the PATH to do so",
                self.range.written,
                if *name == "Python" { " or uv" } else { "" },
            )));
        };
        step.show(&argv);
        let mut process = step.process(argv, "/")?;
        // Left to itself, uv also links the interpreter into the user's own ~/.local/bin.
        process.set_env("UV_PYTHON_BIN_DIR", step.temporary("-bin"));
        if let Err(error) = step.execute(process) {
            step.worker()?.remove(vec![paths::parent(&root)])?;
            return Err(error);
        }
        Ok(root)
    }
}

/// Returns what a program prints, if it succeeds. Nothing is logged, because most candidates end up unused.
pub fn probe(step: &Step<'_>, argv: Vec<String>) -> Option<String> {
    let mut process = step.process(argv, "/").ok()?;
    let mut output = Vec::new();
    process.env.extend([("GOROOT".into(), None), ("GOTOOLCHAIN".into(), Some("local".into()))]);
    let mut keep = |_, bytes: &[u8]| output.extend(bytes.iter().take(MAX_PROBE_BYTES - output.len()));
    let lease = step.lease().ok()?;
    let cancel = step.job.cancel().child(Some(PROBE_TIMEOUT));
    let exit = lease.run(process, step.job.target(), &cancel, &mut keep);
    matches!(exit, Ok(Exit::Code(0))).then(|| String::from_utf8_lossy(&output).into_owned())
}
