//! Word of a branch that has broken or been mended, for those whom the project names.

use pipewright_model::{ChatMessage, Mail, Notification, RunId, RunResult};
use rusqlite::params;

use super::{chat, mail};
use crate::Result;
use crate::branch_state::Counting;
use crate::projects::Project;
use crate::run_state::RunState;
use crate::runs::RunRecord;
use crate::server::Server;

/// The recipients that are not addresses: the project's chat webhook, and the author of the commit.
const CHAT: &str = "chat";
const AUTHOR: &str = "author";

pub fn check_recipient(recipient: &str) -> Result<()> {
    if [CHAT, AUTHOR].contains(&recipient) { Ok(()) } else { mail::mailbox(recipient).map(drop) }
}

impl Server {
    /// Each message is tried once, and one that fails holds up no other.
    pub fn tell_if_branch_has_turned(&self, id: RunId) -> Result<()> {
        let run = self.run(id)?;
        let project = self.database.read(|tables| tables.project(run.project_id))?;
        let Some(turn) = self.turn_of(&project, &run)? else { return Ok(()) };
        let revision = &run.request.revision;
        let subject = format!("{} is {turn} on {}", run.pipeline, revision.branch().unwrap_or_default());
        let body = format!("{:.10} {}, by {}\n{}", revision.commit, revision.message, revision.author, self.url_of(id));
        for recipient in &project.definition.notify {
            let notification = if recipient == CHAT {
                Notification::Chat(ChatMessage {
                    text: chat::escaped(&format!("{subject}\n{body}")),
                    ..ChatMessage::default()
                })
            } else {
                let address = if recipient == AUTHOR { &revision.email } else { recipient };
                Notification::Mail(Mail {
                    to: vec![address.clone()],
                    subject: subject.clone(),
                    body: body.clone(),
                    ..Mail::default()
                })
            };
            if let Err(error) = self.send_for(&run, notification) {
                error.log(&format!("telling {recipient}"));
            }
        }
        Ok(())
    }

    /// Only the run that speaks for its branch counts, so that running an old commit again tells nobody anything.
    fn turn_of(&self, project: &Project, run: &RunRecord) -> Result<Option<&'static str>> {
        let revision = &run.request.revision;
        if project.definition.notify.is_empty() || revision.branch().is_none() {
            return Ok(None);
        }
        let reference = &revision.reference;
        let Some(pipeline) = project.pipelines.iter().find(|pipeline| pipeline.id == run.pipeline_id) else {
            return Ok(None);
        };
        let is_good = match run.result() {
            Some(RunResult::Succeeded) => true,
            Some(RunResult::Failed | RunResult::Partial) => false,
            _ => return Ok(None),
        };
        if self.run_for_branch(project, pipeline, reference, Counting::OnlyResults)?.is_none_or(|it| it.id != run.id) {
            return Ok(None);
        }
        let state: RunState = if is_good { RunResult::Succeeded } else { RunResult::Failed }.into();
        // What was last told is kept with the branch, since the run before this one may have been of an older commit.
        let update = "UPDATE branches SET told = ?1 WHERE pipeline = ?2 AND reference = ?3 AND told != ?1";
        let has_turned = self.database.execute(update, params![state, pipeline.id, reference])? > 0;
        Ok(has_turned.then_some(if is_good { "mended" } else { "broken" }))
    }
}
