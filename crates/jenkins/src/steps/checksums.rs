//! The steps `md5`, `sha1` and `sha256`, and those that verify such a checksum. The sum is computed on the step's
//! machine, so a file of any size will do.

use pipewright_groovy::{Result, Value};

use super::call::file_not_found;
use super::{StepCall, files, shell};
use crate::results::abort;

/// Returns null for a missing file, as Jenkins does.
pub fn compute(call: &mut StepCall) -> Result {
    let path = call.path("file")?;
    if !files::is_there(call, &path)? {
        return Ok(Value::Null);
    }
    let program = format!("{}sum", call.name.trim_start_matches("verify").to_lowercase());
    // With the file on standard input, the output does not hold its name, which the program would escape.
    let process = shell::process(&call.scope, ["sh", "-c", r#""$1" < "$2""#, "sh", &program, &path]);
    let finished = shell::execute(call, process, true)?;
    match finished.stdout.split_whitespace().next() {
        Some(sum) if finished.code == 0 => Ok(sum.into()),
        _ => Err(abort(format!("{program} returned exit code {}", finished.code))),
    }
}

pub fn verify(call: &mut StepCall) -> Result {
    let file = call.required("file")?;
    let expected = call.required("hash")?;
    match compute(call)?.as_str() {
        None => Err(file_not_found(&file)),
        Some(actual) if actual.eq_ignore_ascii_case(&expected) => Ok(Value::Null),
        Some(actual) => Err(abort(format!("the checksum of {file} is {actual}, not {expected}"))),
    }
}
