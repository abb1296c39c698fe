//! `pipewright check`

use std::path::PathBuf;

use indexmap::IndexMap;
use pipewright_git::WorkTree;
use pipewright_source::{Diagnostic, Diagnostics};

use crate::discover;
use crate::failure::{Failure, Status};
use crate::flags::Flags;
use crate::output::{counted, findings, terminal};
use crate::project::{Project, locate};

#[derive(clap::Args)]
pub struct Arguments {
    /// Pipelines, templates or folders of them [default: those with a usual name, else the whole repository]
    paths: Vec<PathBuf>,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

pub fn execute(arguments: Arguments) -> Result<Status, Failure> {
    let (mut found, mut files, mut last) = (Diagnostics::default(), 0, None);
    for (root, chosen) in files_by_project(&arguments.paths)? {
        let project = Project::open(WorkTree::at(&root), arguments.flags.clone(), |_| {})?;
        for file in &chosen {
            found.extend(project.sift(project.dialect(file)?.check(project.request(file))));
        }
        files += chosen.len();
        last = Some(project);
    }
    let project = last.ok_or_else(|| Diagnostic::error("found no pipeline to check").help("name its file"))?;
    let errors = found.iter().filter(|diagnostic| diagnostic.is_error()).count();
    let warnings = found.len() - errors;
    let print = |mut document| {
        project.mask_json(&mut document);
        terminal::print(&format!("{document:#}\n"));
    };
    match if arguments.json { Format::Json } else { arguments.format } {
        Format::Json => print(findings::json(&found)),
        Format::Sarif => print(findings::sarif(&found)),
        Format::Text => {
            let _ = project.report(found);
            let (files, errors, warnings) =
                (counted(files, "file"), counted(errors, "error"), counted(warnings, "warning"));
            terminal::print(&format!("Checked {files}: {errors}, {warnings}\n"));
        }
    }
    Ok(match (errors, warnings) {
        (1.., _) => Status::Invalid,
        (_, 1..) if project.settings.strict => Status::Failed,
        _ => Status::Success,
    })
}

fn files_by_project(paths: &[PathBuf]) -> Result<IndexMap<PathBuf, Vec<String>>, Failure> {
    let mut projects: IndexMap<PathBuf, Vec<String>> = IndexMap::new();
    for path in paths.iter().map(|path| Some(path.as_path())).chain(paths.is_empty().then_some(None)) {
        let (tree, inside) = locate(path)?;
        let files = match inside {
            Some(folder) if tree.root().join(&folder).is_dir() => discover::pipeline_files(&tree, &folder),
            Some(file) => vec![file],
            None => Some(discover::usual_pipelines(&tree))
                .filter(|usual| !usual.is_empty())
                .unwrap_or_else(|| discover::pipeline_files(&tree, "")),
        };
        if !files.is_empty() {
            projects.entry(tree.root().into()).or_default().extend(files);
        }
    }
    Ok(projects)
}
