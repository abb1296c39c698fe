//! Mail and chat: what a pipeline's steps send, and word of a branch that has broken or been mended.

mod branches;
mod chat;
mod mail;

use pipewright_model::{Medium, Notification};

use crate::error::invalid;
use crate::projects::Project;
use crate::runs::RunRecord;
use crate::secrets::CHAT_WEBHOOK;
use crate::server::Server;
use crate::{Error, Result};
pub use branches::check_recipient;
pub use mail::MailConfig;

const MAX_BYTES: usize = 1 << 20;

impl Server {
    /// What a run's steps may send. A fork's pull request may send nothing.
    pub fn media_for(&self, project: &Project, run: &RunRecord) -> Result<Vec<Medium>> {
        let mut media = Vec::new();
        if run.request.is_from_fork() {
            return Ok(media);
        }
        if self.config.mail.is_some() {
            media.push(Medium::Mail);
        }
        if self.secret_names(project)?.iter().any(|name| name == CHAT_WEBHOOK) {
            media.push(Medium::Chat);
        }
        Ok(media)
    }

    pub fn send_for(&self, run: &RunRecord, mut notification: Notification) -> Result<()> {
        let project = self.database.read(|tables| tables.project(run.project_id))?;
        if notification.texts_mut().iter().map(|text| text.len()).sum::<usize>() > MAX_BYTES {
            return invalid(format!("a message may have up to {} MiB", MAX_BYTES >> 20));
        }
        let is_allowed = self.media_for(&project, run)?.contains(&notification.medium());
        match (notification, &self.config.mail, self.secret(&project, CHAT_WEBHOOK)?) {
            (Notification::Mail(mail), Some(config), _) if is_allowed => config.send(mail),
            (Notification::Chat(message), _, Some(webhook)) if is_allowed => {
                chat::send(&self.client, &webhook, message)
            }
            _ => Err(Error::Forbidden("this needs `[mail]` in server.toml, or a chat webhook for the project".into())),
        }
    }
}
