//! `pipewright init`

use std::io::Write;
use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};
use pipewright_config::FILE_NAME;
use pipewright_model::{Placement, Support};
use pipewright_source::{MissingSetting, printable};

use crate::failure::{Failure, Status};
use crate::flags::Flags;
use crate::output::terminal;
use crate::preflight;
use crate::project::{Project, ProjectPipeline};

const INTRODUCTION: &str = "\
# Settings for running this project's pipelines with pipewright.
# Each commented line below supplies something that the pipeline lacks here: fill it in and take away its `#`.
";

#[derive(clap::Args)]
pub struct Arguments {
    /// The pipeline [default: the one with a usual name in the repository's root]
    file: Option<PathBuf>,
    /// Print the draft, and write no file
    #[arg(long)]
    stdout: bool,
    #[command(flatten)]
    flags: Flags,
}

/// One setting for the user to fill in.
struct Draft {
    table: Table,
    line: String,
}

/// A table of `pipewright.toml`.
#[derive(PartialEq, Eq, Hash)]
struct Table {
    name: &'static str,
    /// The comment that is written above the table.
    about: &'static str,
}

pub fn execute(arguments: Arguments) -> Result<Status, Failure> {
    let ProjectPipeline { project, file } = Project::with_pipeline(arguments.file.as_deref(), arguments.flags, |_| {})?;
    let (pipeline, mut diagnostics) = project.dialect(&file)?.prepare(project.request(&file));
    let plan = pipeline.map(|pipeline| pipeline.plan(None)).unwrap_or_default();
    let machine_warnings = project.without_silenced(preflight::warnings(&plan, &project)?);
    let missing_settings =
        diagnostics.iter().chain(machine_warnings.iter()).filter_map(|it| it.missing_setting.as_ref());
    let mut drafts: Vec<Draft> = missing_settings.map(draft).collect();
    for job in plan.jobs {
        if let (Placement::Unavailable { .. }, Some(pool)) = (&job.placement, &job.pool) {
            let table = Table { name: "machines.pools", about: "Where to run the jobs that this machine cannot." };
            drafts.push(Draft { table, line: format!("{} = {{ backend = \"ssh:HOST\" }}", key(pool)) });
        }
        // A name with `@VERSION` is an Azure task, and the diagnostics have given a draft for it already.
        let missing = job.steps.iter().filter(|step| step.support == Support::Missing && !step.uses.contains('@'));
        drafts.extend(missing.map(|step| draft(&MissingSetting::Step(step.uses.clone()))));
    }
    diagnostics.retain(|diagnostic| diagnostic.is_error() && diagnostic.missing_setting.is_none());
    if drafts.is_empty() {
        project.report(diagnostics)?;
    }

    project.show(&machine_warnings);

    let text = render(drafts, !machine_warnings.is_empty());
    if arguments.stdout {
        terminal::print(&text);
        return Ok(Status::Success);
    }
    let path = project.root().join(FILE_NAME);
    std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())).map_err(
        |error| match error.kind() {
            std::io::ErrorKind::AlreadyExists => {
                Failure::invalid(format!("{FILE_NAME} exists; --stdout shows what it lacks"))
            }
            _ => Failure::system(format!("cannot write {}: {error}", path.display())),
        },
    )?;
    terminal::print(&format!("Wrote {}\n", printable(&path.to_string_lossy())));
    Ok(Status::Success)
}

fn key(name: &str) -> String {
    let bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if bare { name.into() } else { serde_json::Value::from(name).to_string() }
}

fn draft(missing_setting: &MissingSetting) -> Draft {
    const STAND_IN: &str = "Each is \"skip\", \"record\", or a { script = \"…\" } to run in its place.";
    const CONTAINERS: &str = "An image, or \"none\" to do without.";
    let (table, about, name, value) = match missing_setting {
        MissingSetting::Parameter(name) => ("params", "Parameters that have no default.", name, "\"\""),
        MissingSetting::Secret(name) => {
            ("secrets", "Secrets, from your environment. Needs `pipewright trust`.", name, "{ env = \"NAME\" }")
        }
        MissingSetting::Group(name) => ("groups", "Variable groups.", name, "{ vars = { NAME = \"\" }, secrets = {} }"),
        MissingSetting::Repository(name) => {
            ("repos", "Local copies of repositories. Needs `pipewright trust`.", name, "\"../DIR\"")
        }
        MissingSetting::Library(name) => {
            ("libraries", "Local copies of libraries. Needs `pipewright trust`.", name, "\"../DIR\"")
        }
        MissingSetting::Container(name) => ("machines.containers", CONTAINERS, name, "\"IMAGE\""),
        MissingSetting::ContainerEngine => ("machines.containers", CONTAINERS, &"*".to_string(), "\"none\""),
        MissingSetting::Task(name) => ("tasks", STAND_IN, name, "\"record\""),
        MissingSetting::Step(name) => ("steps", STAND_IN, name, "\"record\""),
    };
    Draft { table: Table { name: table, about }, line: format!("{} = {value}", key(name)) }
}

fn render(drafts: Vec<Draft>, has_machine_warnings: bool) -> String {
    let mut tables: IndexMap<_, IndexSet<String>> = IndexMap::new();
    for Draft { table, line } in drafts {
        tables.entry(table).or_default().insert(line);
    }
    let mut text = INTRODUCTION.to_string();
    if has_machine_warnings {
        text += "# `pipewright plan` has warnings about running it on this machine, each with its fix.\n";
    } else if tables.is_empty() {
        text += "# It lacks nothing now.\n";
    }
    if tables.is_empty() {
        text += "\n[vars]\n# NAME = \"VALUE\"\n";
    }
    for (Table { name, about }, lines) in tables {
        text += &format!("\n# {about}\n[{name}]\n");
        text.extend(lines.iter().map(|line| format!("# {line}\n")));
    }
    text
}
