//! `name:`, the format of `Build.BuildNumber`.

use jiff::Timestamp;
use pipewright_azure_language::expression::format_date;
use pipewright_engine::Masker;

use crate::macros;
use crate::variables::Expanded;

pub const DEFAULT_FORMAT: &str = "$(Date:yyyyMMdd).$(Rev:r)";
const MAX_CHARACTERS: usize = 255;

/// Expands `format` into a build number. `revision` gives the value of `$(Rev:r)`: it is called with the rest of the
/// number expanded, and counts the runs that have had that same text.
pub fn build_number<E>(
    format: &str,
    variables: &Expanded<'_>,
    now: Timestamp,
    masker: &Masker,
    revision: impl FnOnce(&str) -> Result<i64, E>,
) -> Result<String, E> {
    let replace =
        |text: String, lookup: &dyn Fn(&str) -> Option<String>| macros::substitute(&text, lookup).unwrap_or(text);
    let mut number = replace(variables.public(format), &|name| token(name, variables, now));
    if macros::find(&number).any(|(_, name)| argument(name, "Rev").is_some()) {
        let count = revision(&number)?;
        number = replace(number, &|name| {
            let style = argument(name, "Rev")?;
            let before = style.trim_end_matches(['r', 'R']);
            Some(format!("{before}{count:0width$}", width = (style.len() - before.len()).min(MAX_CHARACTERS)))
        });
    }
    if number.trim().chars().count() > MAX_CHARACTERS {
        // The part of a secret that the cut would leave could no longer be masked.
        number = masker.mask_name(&number).into();
    }
    Ok(number.trim().chars().take(MAX_CHARACTERS).collect())
}

fn argument<'a>(name: &'a str, token: &str) -> Option<&'a str> {
    name.split_once(':').filter(|(word, _)| word.eq_ignore_ascii_case(token)).map(|(_, argument)| argument)
}

fn token(name: &str, variables: &Expanded<'_>, now: Timestamp) -> Option<String> {
    if let Some(style) = argument(name, "Date").or_else(|| argument(name, "Year")) {
        return Some(format_date(now, style));
    }
    let variable = |name| variables.text(name).map(|text| text.to_string());
    match name.to_lowercase().as_str() {
        "month" => Some(format_date(now, "M")),
        "dayofmonth" => Some(format_date(now, "d")),
        "dayofyear" => Some(now.strftime("%-j").to_string()),
        "hours" => Some(format_date(now, "HH")),
        "minutes" => Some(format_date(now, "mm")),
        "seconds" => Some(format_date(now, "ss")),
        "buildid" => variable("Build.BuildId"),
        "sourcebranchname" => variable("Build.SourceBranchName"),
        "teamproject" => variable("System.TeamProject"),
        "builddefinitionname" => variable("Build.DefinitionName"),
        _ => None,
    }
}
