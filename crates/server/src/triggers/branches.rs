//! Comparing a repository's refs with those last seen, and the rules that hold on each.

use std::collections::{HashMap, HashSet};

use pipewright_model::{Occasion, Rules};
use rusqlite::params;

use super::repository::{Repository, TriggerOutcome, request_for};
use crate::Result;
use crate::database::{Json, Tables};
use crate::projects::Pipeline;

/// `announced` has the refs and commits that webhooks have dealt with, knowing better what each push changed.
pub fn catch_up(repository: &Repository<'_>, pipeline: &Pipeline, announced: &HashSet<(String, String)>) -> Result<()> {
    let database = &repository.server.database;
    let (known, discovered) = database.read(|tables| {
        let query = "SELECT reference, commit_id FROM branches WHERE pipeline = ? AND reference NOT LIKE 'refs/pull/%'";
        let known: HashMap<String, String> = tables.tuples(query, [pipeline.id])?.into_iter().collect();
        Ok((known, tables.exists("SELECT 1 FROM pipelines WHERE id = ? AND discovered", [pipeline.id])?))
    })?;
    for (reference, commit) in
        repository.heads.iter().filter(|(reference, commit)| known.get(*reference) != Some(commit))
    {
        // A repository may come with thousands of old tags, none of which is built.
        let matters = discovered || reference.starts_with("refs/heads/");
        let ruling = if matters { repository.judge(pipeline, reference, commit, Occasion::Discovery)? } else { None };
        let verdict = match &ruling {
            _ if announced.contains(&(reference.clone(), commit.clone())) => None,
            Some(_) if discovered => Some(repository.on_push(
                pipeline,
                reference,
                known.get(reference).map(String::as_str).filter(|it| !it.is_empty()),
                commit,
            )?),
            Some(ruling) if ruling.starts => Some(TriggerOutcome::Start(
                request_for(&repository.mirror, reference, commit, "IndividualCI")?.into(),
                None,
            )),
            _ => None,
        };
        let rules = ruling.map_or_else(|| Some(Rules::default()), |ruling| ruling.rules);
        database.change(|tables| {
            let upsert = "INSERT INTO branches (pipeline, reference, commit_id) VALUES (?1, ?2, ?3)
                ON CONFLICT DO UPDATE SET commit_id = ?3";
            tables.execute(upsert, params![pipeline.id, reference, commit])?;
            rules.iter().try_for_each(|rules| tables.set_rules(pipeline.id, reference, rules))?;
            verdict.iter().try_for_each(|verdict| verdict.carry_out(tables, pipeline).map(drop))
        })?;
        repository.server.queue_bell.ring();
    }
    database.change(|tables| {
        let mut gone = known.keys().filter(|reference| !repository.heads.contains_key(*reference));
        gone.try_for_each(|reference| tables.forget_branch(pipeline.id, reference))?;
        tables.execute("UPDATE pipelines SET discovered = TRUE WHERE id = ?", [pipeline.id]).map(drop)
    })
}

impl Tables<'_> {
    pub fn rules(&self, pipeline: i64, reference: &str) -> Result<Rules> {
        let query = "SELECT rules FROM branches WHERE pipeline = ? AND reference = ?";
        Ok(self.value(query, params![pipeline, reference])?.map(|Json(rules)| rules).unwrap_or_default())
    }

    pub fn set_rules(&self, pipeline: i64, reference: &str, rules: &Rules) -> Result<()> {
        let upsert =
            "INSERT INTO branches VALUES (?1, ?2, '', ?3, ?4) ON CONFLICT DO UPDATE SET rules = ?3, has_upstreams = ?4";
        self.execute(upsert, params![pipeline, reference, Json(rules), !rules.upstreams.is_empty()])?;
        self.set_schedules(
            pipeline,
            reference,
            if reference.starts_with("refs/heads/") { &rules.schedules } else { &[] },
        )
    }

    pub(super) fn forget_branch(&self, pipeline: i64, reference: &str) -> Result<()> {
        self.execute("DELETE FROM branches WHERE pipeline = ? AND reference = ?", params![pipeline, reference])
            .map(drop)
    }
}
