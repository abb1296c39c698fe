//! Runs and polls by the clock. A schedule moves on in the transaction that fires it, so it fires once; what fell due
//! while the server was down fires once too.

use croner::parser::CronParser;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use pipewright_model::{Schedule, Scheduled, Timing, now_millis};
use rusqlite::params;

use super::repository::request_for;
use crate::database::{Json, Tables};
use crate::server::Server;
use crate::{Error, Result, log};

const REASON: &str = "Schedule";
const RETRY_MILLIS: i64 = 30_000;

/// A clock that is set back by less than this fires no schedule a second time.
const NO_REPEAT_MILLIS: i64 = 5 * 60_000;

/// Returns `None` for a time that never comes, such as the 30th of February.
fn next_after(timing: &Timing, millis: i64) -> Option<i64> {
    match timing {
        Timing::EverySeconds(seconds) => Some(millis + i64::from(*seconds).max(60) * 1000),
        Timing::Cron { fields, zone, both_days } => {
            let zone = zone.as_deref().map_or_else(|| Some(TimeZone::system()), |name| TimeZone::get(name).ok())?;
            let cron = CronParser::builder().dom_and_dow(*both_days).sloppy_ranges(true).build().parse(fields).ok()?;
            let now = Timestamp::from_second(millis / 1000).ok()?.to_zoned_datetime(zone);
            Some(cron.find_next_occurrence(&now, false).ok()?.timestamp().as_millisecond())
        }
    }
}

impl Tables<'_> {
    /// A schedule that stays the same keeps its time.
    pub(super) fn set_schedules(&self, pipeline: i64, reference: &str, schedules: &[Schedule]) -> Result<()> {
        let query = "SELECT id, schedule FROM schedules WHERE pipeline = ? AND reference = ?";
        for (id, Json(known)) in self.tuples::<(i64, Json<Schedule>)>(query, params![pipeline, reference])? {
            if !schedules.contains(&known) {
                self.execute("DELETE FROM schedules WHERE id = ?", [id])?;
            }
        }
        for schedule in schedules {
            let insert = "INSERT OR IGNORE INTO schedules (pipeline, reference, schedule, due) VALUES (?, ?, ?, ?)";
            self.execute(
                insert,
                params![pipeline, reference, Json(schedule), next_after(&schedule.timing, now_millis())],
            )?;
        }
        Ok(())
    }

    /// Gives a new time to each schedule that is due later than it could be, had the clock not been set back.
    pub fn bring_schedules_forward(&self, now: i64) -> Result<()> {
        let all: Vec<(i64, String, i64)> =
            self.tuples("SELECT id, schedule, due FROM schedules WHERE due > ?", [now])?;
        for (id, schedule, due) in all {
            // One that cannot be read is reported when it falls due.
            let Ok(Schedule { timing, .. }) = serde_json::from_str(&schedule) else { continue };
            if next_after(&timing, now + NO_REPEAT_MILLIS).is_some_and(|latest| due > latest) {
                self.execute("UPDATE schedules SET due = ? WHERE id = ?", params![next_after(&timing, now), id])?;
            }
        }
        Ok(())
    }

    pub fn coming_runs(&self, project: i64) -> Result<Vec<ComingRun>> {
        let query = "SELECT name, reference, due FROM schedules JOIN pipelines ON pipelines.id = pipeline
            WHERE project = ? AND due IS NOT NULL AND schedule ->> '$.action' != 'poll' ORDER BY due LIMIT 5";
        let rows = self.tuples(query, [project])?;
        Ok(rows.into_iter().map(|(pipeline, reference, due)| ComingRun { pipeline, reference, due }).collect())
    }

    fn needs_run(&self, due: &Due) -> Result<bool> {
        let Scheduled::RunIfChanged { alone } = due.schedule.action else {
            return Ok(due.schedule.action == Scheduled::Run);
        };
        let last =
            "SELECT commit_id FROM runs WHERE pipeline = ? AND reference = ? AND reason = ? AND state = 'succeeded'
            ORDER BY id DESC LIMIT 1";
        let last: Option<String> = self.value(last, params![due.pipeline, due.reference, REASON])?;
        let busy = alone && self.unfinished(due.pipeline, &due.reference)?.iter().any(|run| run.reason == REASON);
        Ok(last.as_ref() != Some(&due.commit) && !busy)
    }
}

/// A run that a schedule will start.
pub struct ComingRun {
    pub pipeline: String,
    pub reference: String,
    pub due: i64,
}

struct Due {
    id: i64,
    project: i64,
    pipeline: i64,
    reference: String,
    commit: String,
    schedule: Schedule,
}

pub fn fire_those_due(server: &Server) -> Result<()> {
    let query = "SELECT schedules.id, project, pipeline, reference, commit_id, schedule
        FROM schedules JOIN branches USING (pipeline, reference) JOIN pipelines ON pipelines.id = pipeline WHERE due <= ?";
    let rows: Vec<(_, _, _, _, _, String)> = server.database.read(|it| it.tuples(query, [now_millis()]))?;
    for (id, project, pipeline, reference, commit, schedule) in rows {
        let due =
            serde_json::from_str(&schedule).map(|schedule| Due { id, project, pipeline, reference, commit, schedule });
        if let Err(error) = due.map_err(Error::from).and_then(|due| fire(server, &due)) {
            let name = server.database.read(|tables| tables.project(project)).map(|it| it.name).unwrap_or_default();
            log::project_span(&name).in_scope(|| error.log("firing a schedule"));
            server.database.execute("UPDATE schedules SET due = ? WHERE id = ?", [now_millis() + RETRY_MILLIS, id])?;
        }
    }
    Ok(())
}

fn fire(server: &Server, due: &Due) -> Result<()> {
    let project = server.database.read(|tables| tables.project(due.project))?;
    let request = if server.database.read(|tables| tables.needs_run(due))? {
        Some(request_for(&server.mirror(&project), &due.reference, &due.commit, REASON)?)
    } else {
        None
    };
    server.database.change(|tables| {
        if let Some(mut request) = request {
            request.provenance.schedule = Some(due.schedule.name.clone());
            tables.enqueue(due.pipeline, &request, None)?;
        } else if due.schedule.action == Scheduled::Poll {
            tables.execute("UPDATE projects SET poll_due = 0 WHERE id = ?", [due.project])?;
        }
        tables.execute(
            "UPDATE schedules SET due = ? WHERE id = ?",
            params![next_after(&due.schedule.timing, now_millis()), due.id],
        )
    })?;
    server.queue_wakeup.notify();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(fields: &str, after: &str) -> Option<String> {
        let timing = Timing::Cron { fields: fields.into(), zone: Some("UTC".into()), both_days: true };
        let millis = next_after(&timing, after.parse::<Timestamp>().unwrap().as_millisecond())?;
        Some(Timestamp::from_millisecond(millis).unwrap().to_string())
    }

    #[test]
    fn the_next_time_is_always_later() {
        assert_eq!(next("0 3 * * *", "2030-01-01T03:00:00.2Z").unwrap(), "2030-01-02T03:00:00Z");
        assert_eq!(next("0 0 1-7 * Mon", "2030-01-08T00:00:00Z").unwrap(), "2030-02-04T00:00:00Z");
        assert_eq!(next("0 0 30 2 *", "2030-01-01T00:00:00Z"), None);
    }
}
