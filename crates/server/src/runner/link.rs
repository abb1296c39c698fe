//! The server, as a run's process sees it.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crossbeam_channel::{Sender, bounded};
use parking_lot::Mutex;
use pipewright_engine::{Cancel, Coordinator};
use pipewright_model::{Answer, Approval, BuildRequest, Rules, TriggeredBuild};
use wildmatch::WildMatch;

use super::protocol::{self, Order, Reply, Report};

#[derive(Default)]
pub struct Link {
    pub approvals: Vec<String>,
    pub cancel: Cancel,
    pub waiting: Mutex<HashMap<u32, Sender<Reply>>>,
    pub asked: AtomicU32,
}

/// If the server has gone, [`Link::obey`] is about to end the process.
pub fn report(report: &Report) {
    let _ = protocol::send(io::stdout().lock(), report);
}

impl Link {
    /// Ends the process when the server ends, however it does. Each worker then ends its job.
    pub fn obey(&self) -> ! {
        let mut stops = 0;
        for order in io::stdin().lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
            stops += u32::from(matches!(order, Order::Stop));
            match (order, stops) {
                (Order::Reply(id, reply), _) => drop(self.waiting.lock().remove(&id).map(|asker| asker.send(reply))),
                (Order::Stop, 1) => self.cancel.cancel(),
                (Order::Stop, 2) => self.cancel.force_cancel(),
                (Order::Stop, _) => break,
            }
        }
        std::process::exit(1)
    }

    fn ask(&self, question: impl FnOnce(u32) -> Report, cancel: &Cancel) -> Option<Reply> {
        let (id, (sender, replies)) = (self.asked.fetch_add(1, Relaxed), bounded(1));
        self.waiting.lock().insert(id, sender);
        report(&question(id));
        let reply = cancel.recv(&replies, None).ok().flatten();
        if reply.is_none() {
            self.waiting.lock().remove(&id);
            report(&Report::Withdraw(id));
        }
        reply
    }
}

impl Coordinator for Link {
    fn approve(&self, approval: Approval, cancel: &Cancel) -> Option<Answer> {
        match self.ask(|id| Report::Approve(id, approval), cancel)? {
            Reply::Answer(answer) => Some(answer),
            Reply::Built(_) => None,
        }
    }

    fn approval_for(&self, environment: &str) -> Option<Approval> {
        let mut rules = self.approvals.iter().map(|rule| rule.split_once('=').unwrap_or((rule, "")));
        let (_, users) =
            rules.find(|(pattern, _)| WildMatch::new_case_insensitive(pattern.trim()).matches(environment))?;
        let approvers = users.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect();
        Some(Approval { text: format!("Deploy to `{environment}`?"), approvers, ..Approval::default() })
    }

    fn declare(&self, rules: Rules) {
        report(&Report::Declare(rules));
    }

    fn build(&self, request: BuildRequest, cancel: &Cancel) -> Option<Result<TriggeredBuild, String>> {
        match self.ask(|id| Report::Build(id, request), cancel)? {
            Reply::Built(built) => Some(built),
            Reply::Answer(_) => None,
        }
    }
}
