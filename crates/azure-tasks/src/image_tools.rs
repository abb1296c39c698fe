//! Tools that a hosted image has from the start, and that a job finds by a variable such as `JAVA_HOME_17_X64`. If a job
//! names the variable and this machine lacks the tool, it is installed.

use pipewright_engine::tools::{kinds, micromamba_create};
use pipewright_model::MachinePath;

use crate::arguments::argv;
use crate::error::{TaskError, TaskResult};
use crate::step::Step;
use crate::{Ended, Job};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ImageTool {
    Conda,
    Java { major: u32 },
    Go { minor: u32 },
}

impl ImageTool {
    /// The tools whose variables `text` reads, as `$NAME`, `${NAME}`, `$(NAME)` or `$env:NAME`.
    pub fn read_by(text: &str) -> impl Iterator<Item = Self> {
        text.split('$').skip(1).filter_map(|rest| {
            let rest = rest.strip_prefix("env:").unwrap_or(rest).trim_start_matches(['{', '(']);
            let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
            Self::with_variable(name)
        })
    }

    fn with_variable(name: &str) -> Option<Self> {
        let number_after = |prefix| name.strip_prefix(prefix)?.strip_suffix("_X64")?.parse().ok();
        if let Some(major) = number_after("JAVA_HOME_") {
            return Some(Self::Java { major });
        }
        if let Some(minor) = number_after("GOROOT_1_") {
            return Some(Self::Go { minor });
        }
        (name == "CONDA").then_some(Self::Conda)
    }

    pub fn variable(&self) -> String {
        match self {
            Self::Conda => "CONDA".into(),
            Self::Java { major } => format!("JAVA_HOME_{major}_X64"),
            Self::Go { minor } => format!("GOROOT_1_{minor}_X64"),
        }
    }

    /// Finds or installs the tool, and sets its variable. A failure is only a warning, since the job may manage without.
    pub fn provide(&self, job: &mut dyn Job) -> Ended {
        let mut step = Step::outside_a_task(job);
        let variable = self.variable();
        match self.root(&mut step) {
            Ok(root) => step.set_variable(&variable, &root),
            Err(error) if step.job.cancel().is_canceled() => return step.end(Err(error)),
            Err(error) => step.warn(&format!("{variable} is not set, as it would be on a hosted image: {error}")),
        }
        step.end(Ok(()))
    }

    fn root(&self, step: &mut Step<'_>) -> TaskResult<MachinePath> {
        match self {
            Self::Conda => install_conda(step),
            Self::Java { major } => Ok(step.provide(&kinds::JAVA, &major.to_string())?.path),
            Self::Go { minor } => Ok(step.provide(&kinds::GO, &format!("1.{minor}"))?.path),
        }
    }
}

/// Jobs install packages into conda's own folder, so each gets one of its own. Only the downloads are shared.
fn install_conda(step: &mut Step<'_>) -> TaskResult<MachinePath> {
    let root = step.temporary_folder().join("conda");
    if step.kind_of(&root.join("bin/conda"))?.is_some() {
        return Ok(root);
    }
    if step.which("micromamba")?.is_none() {
        return Err(TaskError::NoProgram {
            program: "conda".into(),
            fix: "install it, or put micromamba on the PATH to do so",
        });
    }
    let create = micromamba_create(step.lease()?, &root);
    // With copies in place of hard links, a job that edits a file cannot change the shared downloads.
    step.tool(argv![..create, "--always-copy", "conda"], "/")?;
    Ok(root)
}
