//! The pipeline languages.

use pipewright_engine::Dialect;

use crate::discover::Language;
use crate::failure::Failure;

const DIALECTS: &[(Language, &dyn Dialect)] =
    &[(Language::Azure, &pipewright_azure::Azure), (Language::Jenkins, &pipewright_jenkins::Jenkins)];

pub fn of(language: Language) -> Result<&'static dyn Dialect, Failure> {
    let found = DIALECTS.iter().find(|(known, _)| *known == language).map(|(_, dialect)| *dialect);
    found.ok_or_else(|| Failure::invalid(format!("{language:?} pipelines are not supported")))
}
