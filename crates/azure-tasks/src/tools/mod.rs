//! Finding a version of a tool on the job's machine, or installing one. A version is always what the program itself
//! says it is, never what a folder is called.

pub mod kinds;
mod range;

use pipewright_engine::Exit;
use semver::Version;

use crate::error::{TaskError, TaskResult};
use crate::paths;
use crate::step::{Step, argv};
use kinds::Kind;
pub use range::Range;

/// A program that does not describe itself within this time is passed over.
const ANSWER_WAIT: std::time::Duration = std::time::Duration::from_secs(60);
const MAX_ANSWER_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Installed {
    pub version: Version,
    /// Each [`Kind`] says of what.
    pub path: String,
}

pub struct Wanted<'a> {
    pub kind: &'a Kind,
    pub range: Range,
    /// Why a matching installation is of no use, if it is not.
    pub unfit: fn(&Step<'_>, &Installed) -> Option<&'static str>,
}

impl<'a> Wanted<'a> {
    pub fn new(kind: &'a Kind, range: &str) -> TaskResult<Self> {
        Ok(Self { kind, range: Range::parse(range)?, unfit: |_, _| None })
    }

    /// The highest match in the tool cache; else on the PATH; else among other managers' installations; else a new one.
    pub fn provide(&self, step: &mut Step<'_>) -> TaskResult<Installed> {
        let mut seen = Vec::new();
        for places in [Self::in_cache, Self::on_path, Self::with_managers] {
            if let Some(found) = self.best(step, &places(self, step)?, &mut seen)? {
                return Ok(found);
            }
        }
        let root = self.install(step, &seen)?;
        let found =
            self.best(step, &self.program_folders(step, &[root.clone(), format!("{root}/*")])?, &mut Vec::new())?;
        let Some(found) = found else {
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

    fn best(&self, step: &Step<'_>, folders: &[String], seen: &mut Vec<String>) -> TaskResult<Option<Installed>> {
        let (mut matching, mut asked) = (Vec::new(), Vec::new());
        for program in folders.iter().flat_map(|folder| step.find_files(folder, self.kind.program).unwrap_or_default())
        {
            // One interpreter has several names. A shim is a small script that may stand for any of them.
            let file = step.worker()?.stat(&program, true)?.map(|file| (file.size, file.modified));
            if file.is_some_and(|(size, _)| size > 4096) && asked.contains(&file) {
                continue;
            }
            asked.push(file);
            for found in (self.kind.read_answer)(&ask(step, argv![program, ..self.kind.question]).unwrap_or_default()) {
                match self.range.allows(&found.version).then(|| (self.unfit)(step, &found)) {
                    Some(None) => matching.push(found),
                    Some(Some(why)) => seen.push(format!("{} ({why})", found.version)),
                    None => seen.push(found.version.to_string()),
                }
            }
        }
        let best = matching.into_iter().rev().max_by(|a, b| a.version.cmp(&b.version));
        Ok(best.inspect(|found| step.say(&format!("Using {} {} at {}", self.kind.name, found.version, found.path))))
    }

    /// Into a folder that no other job uses, so that jobs which install at the same time need no lock.
    fn install(&self, step: &mut Step<'_>, seen: &[String]) -> TaskResult<String> {
        let (Kind { name, conda_package, mise_name, .. }, prefix) = (self.kind, self.range.prefix());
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
        step.execute(process).or_else(|error| {
            step.worker()?.remove(vec![paths::parent(&root)])?;
            Err(error)
        })?;
        Ok(root)
    }
}

/// What a program prints, if it succeeds. Nothing is logged: most of those asked are not the one.
pub fn ask(step: &Step<'_>, argv: Vec<String>) -> Option<String> {
    let (mut process, mut answer) = (step.process(argv, "/").ok()?, Vec::new());
    process.env.extend([("GOROOT".into(), None), ("GOTOOLCHAIN".into(), Some("local".into()))]);
    let mut keep = |_, bytes: &[u8]| answer.extend(bytes.iter().take(MAX_ANSWER_BYTES - answer.len()));
    let exit =
        step.lease().ok()?.run(process, step.job.target(), &step.job.cancel().child(Some(ANSWER_WAIT)), &mut keep);
    matches!(exit, Ok(Exit::Code(0))).then(|| String::from_utf8_lossy(&answer).into_owned())
}
