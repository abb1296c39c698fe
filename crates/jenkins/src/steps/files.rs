//! Steps on the workspace's files.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use encoding_rs::{Encoding, UTF_8};
use pipewright_archive::{Format, NewArchive};
use pipewright_engine::{EntryKind, WalkOptions};
use pipewright_glob::AntSet;
use pipewright_groovy::{Result, Value};

use super::call::member;
use super::{StepCall, publishing, shell};
use crate::globals::Record;
use crate::results::{Status, abort};

pub fn pwd(call: &mut StepCall) -> Result {
    call.scope.agent()?;
    Ok(format!("{}{}", call.scope.folder, if call.flag("tmp", false) { "@tmp" } else { "" }).into())
}

pub fn is_base64(call: &mut StepCall) -> Result<bool> {
    Ok(call.text_or_empty("encoding")?.eq_ignore_ascii_case("base64"))
}

fn encoding(call: &mut StepCall) -> Result<&'static Encoding> {
    match call.text_or_empty("encoding")?.as_str() {
        "" => Ok(UTF_8),
        name => Encoding::for_label_no_replacement(name.as_bytes())
            .ok_or_else(|| abort(format!("the encoding `{name}` is not supported"))),
    }
}

pub fn read(call: &mut StepCall) -> Result {
    let bytes = call.path("file").and_then(|path| call.read(&path))?;
    if is_base64(call)? {
        return Ok(BASE64_STANDARD.encode(bytes).into());
    }
    Ok(encoding(call)?.decode(&bytes).0.as_ref().into())
}

pub fn write(call: &mut StepCall) -> Result {
    let path = call.path("file")?;
    let text = call.required("text")?;
    if is_base64(call)? {
        return call.write(&path, &BASE64_STANDARD.decode(text.trim()).map_err(abort)?, None);
    }
    let wanted = encoding(call)?;
    match wanted.encode(&text) {
        (bytes, used, false) if used == wanted => call.write(&path, &bytes, None),
        _ => Err(abort(format!("`writeFile` cannot write this text as {}", wanted.name()))),
    }
}

fn is_there(call: &mut StepCall, path: &str) -> Result<bool> {
    call.on_machine(|lease, _, _| lease.worker().stat(path, true)).map(|entry| entry.is_some())
}

pub fn exists(call: &mut StepCall) -> Result {
    call.path("file").and_then(|path| is_there(call, &path)).map(Value::from)
}

/// Fails if `path` exists, unless the step has `overwrite: true`.
pub fn refuse_to_overwrite(call: &mut StepCall, path: &str) -> Result<()> {
    if !call.flag("overwrite", false) && is_there(call, path)? {
        Err(abort(format!("{path} exists; add `overwrite: true`")))
    } else {
        Ok(())
    }
}

pub fn touch(call: &mut StepCall) -> Result {
    let path = call.path("file")?;
    let time = call.number("timestamp").ok().map(|millis| format!("--date=@{}", millis / 1000.0));
    if !is_there(call, &path)? {
        call.write(&path, b"", None)?;
    }
    let process = shell::process(&call.scope, ["touch".to_string()].into_iter().chain(time).chain([path]));
    match shell::execute(call, process, false)?.code {
        0 => Ok(Value::Null),
        code => Err(abort(format!("touch returned exit code {code}"))),
    }
}

pub fn find(call: &mut StepCall) -> Result {
    let folder = call.scope.folder.clone();
    let glob = call.text_or_empty("glob")?;
    let excludes = call.text_or_empty("excludes")?;
    let entries = match glob.as_str() {
        "" => call.walk(&folder, WalkOptions { max_depth: Some(1), ..WalkOptions::default() })?,
        _ => call.matching(&folder, &glob, &excludes)?,
    };
    let files = entries.into_iter().map(|entry| {
        let is_folder = entry.kind == EntryKind::Folder;
        Record::value(
            "org.jenkinsci.plugins.pipeline.utility.steps.fs.FileWrapper",
            [
                ("path", format!("{}{}", entry.path, if is_folder { "/" } else { "" }).into()),
                ("name", entry.path.rsplit('/').next().into()),
                ("directory", is_folder.into()),
                ("length", (entry.size as i64).into()),
                ("lastModified", entry.modified.into()),
            ],
        )
    });
    Ok(Value::array("FileWrapper", files))
}

/// Removes the `chosen` entries. The folder itself stays, since it may be a container's working folder.
fn remove_below(
    call: &mut StepCall,
    folder: &str,
    max_depth: Option<usize>,
    chosen: impl Fn(&pipewright_engine::Entry) -> bool,
) -> Result {
    if !std::path::Path::new(folder).starts_with(call.scope.agent()?.root())
        && *call.scope.lease()?.backend() == pipewright_model::Backend::Host
    {
        return Err(abort(format!(
            "`{}` will not empty {folder}, which is on this machine and outside the job's folder",
            call.name
        )));
    }
    let entries = call.walk(folder, WalkOptions { max_depth, ..WalkOptions::default() })?;
    let paths = entries.iter().filter(|entry| chosen(entry)).map(|entry| format!("{folder}/{}", entry.path)).collect();
    call.on_machine(|lease, _, _| lease.worker().remove(paths)).map(Value::from)
}

pub fn delete_folder(call: &mut StepCall) -> Result {
    remove_below(call, &call.scope.folder.clone(), Some(1), |_| true)
}

pub fn clean_workspace(call: &mut StepCall) -> Result {
    let switch = match call.scope.build.status() {
        Status::Success => "cleanWhenSuccess",
        Status::Unstable => "cleanWhenUnstable",
        Status::Failure => "cleanWhenFailure",
        Status::NotBuilt => "cleanWhenNotBuilt",
        Status::Aborted => "cleanWhenAborted",
    };
    let patterns = call.list("patterns")?;
    let of_type = |wanted: &str| {
        let fitting = patterns.iter().filter(|it| member(it, "type").as_str() == Some(wanted));
        fitting.filter_map(|it| member(it, "pattern").as_str().map(String::from)).collect::<Vec<_>>().join(",")
    };
    let includes = of_type("INCLUDE");
    let excludes = of_type("EXCLUDE");
    let set = AntSet::new(&includes, &excludes, false, false).map_err(abort)?;
    let takes_folders = call.flag("deleteDirs", false) && excludes.is_empty();
    if !call.flag(switch, true) {
        return Ok(Value::Null);
    }
    let result = if patterns.is_empty() {
        delete_folder(call)
    } else {
        remove_below(call, &call.scope.folder.clone(), None, |entry| {
            (takes_folders || entry.kind != EntryKind::Folder) && set.matches(&entry.path)
        })
    };
    match result {
        Err(thrown) if call.flag("notFailBuild", false) => {
            call.line(&thrown.to_string());
            Ok(Value::Null)
        }
        result => result,
    }
}

/// The archive's name as written, and the folder that it is made from or goes into.
fn archive_and_folder(call: &mut StepCall) -> Result<(String, String)> {
    let name = call.text("zipFile")?.map_or_else(|| call.required("file"), Ok)?;
    Ok((name, call.text_or_empty("dir").map(|dir| call.scope.path(&dir))?))
}

/// `zip` and `tar`.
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
        .filter(|path| format!("{root}/{path}") != file);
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

/// `unzip` and `untar`.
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
            call.read(&format!("{staging}/{path}")).map(|bytes| (path, String::from_utf8_lossy(&bytes).into_owned()))
        });
        return texts.collect::<Result<Vec<_>>>().map(Value::map);
    }
    let pairs = paths.map(|path| (format!("{staging}/{path}"), format!("{into}/{path}"))).collect();
    let options = pipewright_engine::CopyOptions { overwrite: true, keep_times: true };
    call.on_machine(|lease, _, _| lease.worker().copy(pairs, options)).map(|_| Value::Null)
}
