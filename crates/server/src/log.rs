//! The server's log, on stderr. A line has a time, a level, and the project and run that it is about.

use pipewright_model::RunId;
use tracing::Span;
use tracing::level_filters::LevelFilter;

use crate::Result;
use crate::error::invalid;

/// The variable that names the least level to log.
pub const LEVEL_VARIABLE: &str = "PIPEWRIGHT_LOG";

pub fn start() -> Result<()> {
    let level = match std::env::var(LEVEL_VARIABLE) {
        Ok(word) if !word.is_empty() => word.parse::<LevelFilter>(),
        _ => Ok(LevelFilter::INFO),
    };
    let Ok(level) = level else {
        return invalid(format!("{LEVEL_VARIABLE} must be one of off, error, warn, info and debug"));
    };
    let subscriber = tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(std::io::stderr);
    // A log that cannot be written, as on a full disk, would otherwise be reported with a macro that panics.
    let subscriber = subscriber.log_internal_errors(false);
    // This fails only if the log has been started already.
    let _ = subscriber.try_init();
    Ok(())
}

// The spans have the highest level, so that they show whichever level is chosen.

pub fn project_span(project: &str) -> Span {
    tracing::error_span!("sync", project = %project)
}

pub fn run_span(project: &str, run: RunId) -> Span {
    tracing::error_span!("run", project = %project, run)
}
