//! Making and extracting archives.

use std::collections::HashSet;

use pipewright_archive::{Format, NewArchive};
use pipewright_engine::EntryKind;

use crate::Task;
use crate::error::{TaskError, TaskResult};
use crate::inputs::Input;
use crate::step::Step;

pub const TASKS: &[Task] = &[
    Task::new("ArchiveFiles", &[2], archive)
        .described("Makes a zip or tar archive; 7z and wim are refused.")
        .taking(&[ARCHIVE_FILES_INPUTS]),
    Task::new("ExtractFiles", &[1], extract)
        .described("Extracts zip and tar archives; 7z, rar and wim are refused.")
        .taking(&[EXTRACT_FILES_INPUTS]),
];

const ARCHIVE_FILES_INPUTS: &[Input] = &[
    Input::new("rootFolderOrFile").default("$(Build.BinariesDirectory)"),
    Input::new("includeRootFolder").default("true"),
    Input::new("archiveType").default("zip"),
    Input::new("sevenZipCompression"),
    Input::new("tarCompression").default("gz"),
    Input::new("archiveFile").default("$(Build.ArtifactStagingDirectory)/$(Build.BuildId).zip"),
    Input::new("replaceExistingArchive").default("true"),
    Input::new("verbose"),
    Input::new("quiet"),
];

const EXTRACT_FILES_INPUTS: &[Input] = &[
    Input::new("archiveFilePatterns").default("**/*.zip"),
    Input::new("destinationFolder"),
    Input::new("cleanDestinationFolder").default("true"),
    Input::new("overwriteExistingFiles"),
    Input::new("pathToSevenZipTool"),
];

fn archive(step: &mut Step<'_>) -> TaskResult {
    let root = step.path("rootFolderOrFile");
    let file = step.required_path("archiveFile")?;
    let format = match step.inputs.choice("archiveType", &["zip", "default", "tar", "7z", "wim"])? {
        "zip" | "default" => Format::Zip,
        "tar" => match step.inputs.choice("tarCompression", &["gz", "bz2", "xz", "none"])? {
            "gz" => Format::TarGz,
            "bz2" => Format::TarBz2,
            "xz" => Format::TarXz,
            _ => Format::Tar,
        },
        other => return Err(TaskError::failed(format!("`archiveType: {other}` is not supported; zip and tar are"))),
    };
    let kind = step.kind_of(&root)?.ok_or_else(|| TaskError::failed(format!("{root} does not exist")))?;
    let prefix = if kind == EntryKind::Folder && step.inputs.flag("includeRootFolder") { root.name() } else { "" };
    let add = !step.inputs.flag("replaceExistingArchive");
    if !add && step.kind_of(&file)? == Some(EntryKind::File) {
        step.worker()?.remove(vec![file.to_string()])?;
    }
    let archive = NewArchive { format, file: &file, root: &root, paths: None, prefix, add };
    pipewright_archive::create(step.worker()?, archive, step.job.cancel())?;
    step.say(&format!("Made {file}"));
    Ok(())
}

fn extract(step: &mut Step<'_>) -> TaskResult {
    let root = step.default_folder();
    let destination = step.path("destinationFolder");
    // Here a pattern with no folder in it matches at any depth.
    let anywhere = |(adds, pattern): (bool, &str)| {
        let negation = if adds { "" } else { "!" };
        let any_folder = if pattern.contains('/') { "" } else { "**/" };
        format!("{negation}{any_folder}{pattern}\n")
    };
    let patterns: String =
        pipewright_glob::OrderedSet::lines(step.inputs.required("archiveFilePatterns")?).map(anywhere).collect();
    let archives = step.find_files(&root, &patterns)?;
    if archives.is_empty() {
        step.warn("no archive matches `archiveFilePatterns`");
    }
    if step.inputs.flag("cleanDestinationFolder") {
        if let Some(archive) = archives.iter().find(|archive| destination.relative(archive).is_some()) {
            return Err(TaskError::failed(format!(
                "cleaning the destination would remove {archive}; set cleanDestinationFolder: false"
            )));
        }
        step.empty(&destination)?;
    }
    step.worker()?.create_folders(vec![destination.to_string()])?;
    for archive in archives {
        let mut protected = HashSet::new();
        if !step.inputs.flag("overwriteExistingFiles") {
            let present = step.worker()?.walk(&destination, Default::default())?;
            protected
                .extend(present.into_iter().filter(|entry| entry.kind != EntryKind::Folder).map(|entry| entry.path));
        }
        let extracted =
            pipewright_archive::extract(step.worker()?, &archive, &destination, &protected, step.job.cancel());
        let extracted = extracted.map_err(|error| TaskError::failed(format!("cannot extract {archive}: {error}")))?;
        step.say(&format!("Extracted {} from {archive}", pipewright_source::counted(extracted.files as usize, "file")));
    }
    Ok(())
}
