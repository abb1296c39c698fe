//! The steps `zip`, `tar`, `unzip` and `untar`.

use std::collections::HashSet;

use pipewright_archive::{Format, NewArchive};
use pipewright_engine::{EntryKind, WalkOptions};
use pipewright_glob::AntSet;
use pipewright_groovy::{Result, Value};
use pipewright_model::MachinePath;

use super::files::refuse_to_overwrite;
use super::{StepCall, publishing};
use crate::results::abort;

/// Returns the archive's name as written, and the folder that it is made from or goes into.
fn archive_and_folder(call: &mut StepCall) -> Result<(String, MachinePath)> {
    let name = call.text("zipFile")?.map_or_else(|| call.required("file"), Ok)?;
    Ok((name, call.text_or_empty("dir").map(|dir| call.scope.path(&dir))?))
}

/// Implements `zip` and `tar`.
pub fn pack(call: &mut StepCall) -> Result {
    let (name, root) = archive_and_folder(call)?;
    let glob = call.text_or_empty("glob")?;
    let exclude = call.text_or_empty("exclude")?;
    let file = call.scope.path(&name);
    refuse_to_overwrite(call, &file)?;
    let paths = call
        .matching(&root, &glob, &exclude)?
        .into_iter()
        .map(|entry| entry.path)
        .filter(|path| root.join(path) != file);
    let format = if call.name == "zip" {
        Format::Zip
    } else if call.flag("compress", true) {
        Format::TarGz
    } else {
        Format::Tar
    };
    let archive = NewArchive { format, file: &file, root: &root, paths: Some(paths.collect()), prefix: "", add: false };
    call.on_machine(|lease, _, cancel| pipewright_archive::create(lease.worker(), archive, cancel))?;
    match file.rsplit_once('/') {
        Some((folder, name)) if call.flag("archive", false) => {
            publishing::publish(call, publishing::ARCHIVE, folder, vec![name.into()])
        }
        _ => Ok(Value::Null),
    }
}

/// Implements `unzip` and `untar`.
pub fn unpack(call: &mut StepCall) -> Result {
    let (name, into) = archive_and_folder(call)?;
    let glob = call.text_or_empty("glob")?;
    let file = call.scope.path(&name);
    let reads = call.flag("read", false);
    let tests = call.flag("test", false);
    let staging = if glob.is_empty() && !reads && !tests { into.clone() } else { call.scope.scratch()? };
    let extracted = call.on_machine(|lease, _, cancel| {
        pipewright_archive::extract(lease.worker(), &file, &staging, &HashSet::new(), cancel)
    });
    if tests {
        return Ok(extracted.is_ok().into());
    }
    if staging == into {
        return extracted.map(|_| Value::Null);
    }
    // Unlike the steps that gather files, these have no default excludes.
    let set = AntSet::new(&glob, "", false, false).map_err(abort)?;
    let entries = extracted.and_then(|_| call.walk(&staging, WalkOptions::default()))?.into_iter();
    let paths = entries.filter(|it| it.kind != EntryKind::Folder && set.matches(&it.path)).map(|it| it.path);
    if reads {
        let texts = paths.map(|path| {
            call.read(&staging.join(&path)).map(|bytes| (path, String::from_utf8_lossy(&bytes).into_owned()))
        });
        return texts.collect::<Result<Vec<_>>>().map(Value::map);
    }
    let pairs = paths.map(|path| (staging.join(&path).into(), into.join(&path).into())).collect();
    let options = pipewright_engine::CopyOptions { overwrite: true, keep_times: true };
    call.on_machine(|lease, _, _| lease.worker().copy(pairs, options)).map(|_| Value::Null)
}
