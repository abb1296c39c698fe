//! The step `readManifest`, which reads a JAR's manifest.

use std::collections::HashSet;

use pipewright_groovy::{Result, Value};

use super::StepCall;
use super::data::{decode, from_text_or_file, refuse_text_and_file};
use crate::globals::Record;
use crate::results::abort;

pub fn read(call: &mut StepCall) -> Result {
    refuse_text_and_file(call)?;
    from_text_or_file(call, parse, &read_file)
}

fn read_file(call: &mut StepCall) -> Result {
    let mut path = call.path("file")?;
    let is_archive = [".jar", ".war", ".ear"].iter().any(|extension| path.to_lowercase().ends_with(extension));
    if is_archive && super::files::is_there(call, &path)? {
        let folder = call.scope.scratch()?;
        call.on_machine(|lease, _, cancel| {
            pipewright_archive::extract(lease.worker(), &path, &folder, &HashSet::new(), cancel)
        })?;
        path = folder.join("META-INF/MANIFEST.MF");
    }
    let text = decode(&path, &call.read_existing(&path)?)?;
    parse(call, &text)
}

/// Blank lines separate the sections, and a line that starts with a space continues the one above. The JAR
/// specification lets a line end with CR LF, LF or CR.
fn parse(_: &mut StepCall, text: &str) -> Result {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let unfolded = text.replace("\n ", "");
    let mut sections = unfolded.trim_start_matches('\n').split("\n\n").map(attributes);
    let main = sections.next().transpose()?.unwrap_or_default();
    let mut entries = vec![];
    for section in sections {
        if let Some(((_, name), rest)) = section?.split_first() {
            entries.push((*name, Value::map(rest.to_vec())));
        }
    }
    let fields = [("main", Value::map(main)), ("entries", Value::map(entries))];
    Ok(Record::value("org.jenkinsci.plugins.pipeline.utility.steps.conf.mf.SimpleManifest", fields))
}

fn attributes(section: &str) -> Result<Vec<(&str, &str)>> {
    let lines = section.lines().filter(|line| !line.is_empty());
    lines
        .map(|line| line.split_once(": ").ok_or_else(|| abort(format!("`{line}` is not a line of a manifest"))))
        .collect()
}
