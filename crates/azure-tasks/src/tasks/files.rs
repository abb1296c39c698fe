//! Copying and deleting.

use pipewright_engine::{CopyOptions, EntryKind};
use pipewright_glob::Syntax;
use pipewright_model::MachinePath;

use crate::Task;
use crate::error::{TaskError, TaskResult};
use crate::inputs::Input;
use crate::step::Step;
use pipewright_engine::Search;

pub const TASKS: &[Task] = &[
    Task::new("CopyFiles", &[1, 2], copy)
        .described("Copies the files that match, following links.")
        .taking(&[COPY_FILES_INPUTS]),
    Task::new("DeleteFiles", &[1], delete)
        .described("Removes the files and folders that match.")
        .taking(&[DELETE_FILES_INPUTS]),
];

const COPY_FILES_INPUTS: &[Input] = &[
    Input::new("SourceFolder"),
    Input::new("Contents").default("**"),
    Input::new("TargetFolder"),
    Input::new("CleanTargetFolder"),
    Input::new("OverWrite"),
    Input::new("flattenFolders"),
    Input::new("preserveTimestamp"),
    Input::new("retryCount"),
    Input::new("delayBetweenRetries"),
    Input::new("ignoreMakeDirErrors"),
];

const DELETE_FILES_INPUTS: &[Input] = &[
    Input::new("SourceFolder"),
    Input::new("Contents").default("myFileShare"),
    Input::new("RemoveSourceFolder"),
    Input::new("RemoveDotFiles"),
];

fn copy(step: &mut Step<'_>) -> TaskResult {
    let source = step.path("SourceFolder");
    let target = step.required_path("TargetFolder")?;
    if step.kind_of(&source)? != Some(EntryKind::Folder) {
        return Err(TaskError::failed(format!("the source folder {source} does not exist")));
    }
    let destination = |file: &MachinePath| {
        let inside = source.relative(file)?;
        Some(target.join(if step.inputs.flag("flattenFolders") { file.name() } else { inside }))
    };
    let files = step.find_files(&source, step.inputs.required("Contents")?)?;
    let pairs: Vec<_> =
        files.into_iter().filter_map(|file| destination(&file).map(|to| (file.into(), to.into()))).collect();
    let found = pairs.len() as u64;
    if found > 0 && step.inputs.flag("CleanTargetFolder") {
        step.empty(&target)?;
    }
    let options =
        CopyOptions { overwrite: step.inputs.flag("OverWrite"), keep_times: step.inputs.flag("preserveTimestamp") };
    let copied = step.worker()?.copy(pairs, options)?;
    let kept =
        if copied < found { format!("; {} were there already, and were kept", found - copied) } else { String::new() };
    step.say(&format!("Copied {copied} files to {target}{kept}"));
    Ok(())
}

fn delete(step: &mut Step<'_>) -> TaskResult {
    let source = step.path("SourceFolder");
    let syntax = Syntax { dot_names: step.inputs.flag("RemoveDotFiles"), ..Syntax::AZURE };
    let found = step.search(Search {
        root: &source,
        patterns: step.inputs.required("Contents")?,
        syntax,
        follow_links: false,
    })?;
    let inside = found.into_iter().map(|entry| entry.path).filter(|path| source.relative(path).is_some());
    // What a folder holds comes before the folder.
    let to_remove: Vec<String> = inside.rev().collect();
    step.say(&format!("Removing {} files and folders from {source}", to_remove.len()));
    let worker = step.worker()?;
    worker.remove(to_remove)?;
    if step.inputs.flag("RemoveSourceFolder")
        && worker.walk(&source, Default::default()).is_ok_and(|left| left.is_empty())
    {
        worker.remove(vec![source.into()])?;
    }
    Ok(())
}
