//! Colours, marks and times.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use pipewright_model::{Node, Outcome, RunResult};
pub use pipewright_views::duration;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const BLUE: Style = AnsiColor::Blue.on_default();
pub const MAGENTA: Style = AnsiColor::Magenta.on_default();

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// How an outcome is shown.
pub struct Badge {
    pub mark: &'static str,
    pub color: Style,
}

pub fn of_outcome(outcome: Outcome) -> Badge {
    match outcome {
        Outcome::Succeeded => Badge { mark: "✓", color: GREEN },
        Outcome::Partial => Badge { mark: "!", color: YELLOW },
        Outcome::Failed => Badge { mark: "✗", color: RED },
        Outcome::Canceled => Badge { mark: "✗", color: YELLOW },
        Outcome::Skipped | Outcome::Omitted => Badge { mark: "-", color: DIM },
        Outcome::Recorded => Badge { mark: "○", color: CYAN },
        Outcome::Unavailable => Badge { mark: "?", color: MAGENTA },
    }
}

/// The suffix for a result that a resumed run took from an earlier run. It is empty for any other result.
pub fn carried(node: &Node) -> String {
    node.info.carried_from.map(|run| format!(", carried over from run {run}")).unwrap_or_default()
}

pub fn of_result(result: RunResult) -> Style {
    match result {
        RunResult::Succeeded => GREEN,
        RunResult::Failed => RED,
        RunResult::Incomplete => MAGENTA,
        RunResult::Partial | RunResult::Canceled => YELLOW,
    }
}

pub fn age(millis: i64) -> String {
    let units = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000)];
    let (unit, length) = units.into_iter().find(|(_, length)| millis >= *length).unwrap_or(("s", 1000));
    format!("{}{unit} ago", millis.max(0) / length)
}
