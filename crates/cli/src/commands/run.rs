//! `pipewright run`

use std::path::PathBuf;

use pipewright_engine::Cancel;
use pipewright_store::Store;

use crate::failure::{Failure, Status};
use crate::flags::Flags;
use crate::invocation::Invocation;
use crate::project::Project;
use crate::session::{Options, Session};
use crate::watch;

#[derive(clap::Args)]
pub struct Arguments {
    /// The pipeline [default: the one with a usual name in the repository's root]
    file: Option<PathBuf>,
    /// Run again whenever a file is saved
    #[arg(long, conflicts_with_all = ["debug", "breaks", "commit"])]
    watch: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    flags: Flags,
}

pub fn execute(arguments: Arguments) -> Result<Status, Failure> {
    let Arguments { file, watch, options, flags } = arguments;
    let open = |file: Option<&std::path::Path>| {
        Project::with_pipeline(file, flags.clone(), |settings| {
            settings.fetch = true;
            settings.artifacts = options.artifacts.clone().or(settings.artifacts.take());
        })
    };
    let run = |project: Project, file: &str, cancel: Option<&Cancel>| {
        let (store, invocation) = (Store::open(&project.home)?, Invocation::default());
        let invocation = invocation.and(flags.clone(), options.artifacts.clone());
        Session { project, file, store, invocation, earlier: None, from: None, options: &options }.run(cancel)
    };
    let (project, file) = open(file.as_deref())?;
    if !watch {
        return run(project, &file, None);
    }
    let path = project.root().join(&file);
    watch::repeat(&project, |cancel| run(open(Some(&path))?.0, &file, Some(cancel)))
}
