//! A run's process, as the server sees it.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};
use std::process::{ChildStdin, ChildStdout};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use pipewright_model::{Answer, Approval, Built, NodeId, Overlap, RunId, RunResult, RunTree};
use rusqlite::params;

use super::ending::Ending;
use super::waiting::OpenNodes;
use crate::accounts::User;
use crate::runner::protocol::{self, Order, Reply, Report};
use crate::runs::Record;
use crate::server::Server;
use crate::{Error, Result, log};

pub struct Live {
    orders: Mutex<ChildStdin>,
    stops_sent: AtomicU32,
    /// Why the server has stopped it, if it has.
    abort_reason: OnceLock<String>,
    tree: Mutex<Option<RunTree>>,
    open_nodes: Mutex<OpenNodes>,
    approvals: Mutex<BTreeMap<u32, Approval>>,
    /// The runs that it has started and waits for.
    builds: Mutex<BTreeMap<u32, RunId>>,
}

/// How long the end of a run waits before it is written again, when the database could not take it.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Starts a run's process, and a thread that follows it to its end.
pub fn launch(server: &Arc<Server>, run: Record) -> Result<()> {
    run.ensure_whole()?;
    let id = run.id;
    let assignment = server.assignment(&run)?;
    let mut child = server.runner_command().spawn()?;
    let (mut orders, reports) =
        child.stdin.take().zip(child.stdout.take()).ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;
    // If this fails the process has ended, which the thread below finds out.
    let _ = protocol::send(&mut orders, &assignment);
    let revision = &run.request.revision;
    tracing::info!(pipeline = %run.pipeline, reference = revision.reference, commit = %revision.commit, "started");

    let live = Arc::new(Live {
        orders: orders.into(),
        stops_sent: AtomicU32::default(),
        abort_reason: OnceLock::new(),
        tree: Mutex::default(),
        open_nodes: Mutex::default(),
        approvals: Mutex::default(),
        builds: Mutex::default(),
    });
    server.live.lock().insert(id, Arc::clone(&live));
    let listed = Listed { server: Arc::clone(server), id };
    std::thread::Builder::new().spawn(move || {
        let _span = log::run_span(&run.project, id).entered();
        let server = &listed.server;
        let fault = live.follow(server, &run, reports);
        let fault = live.abort_reason.get().cloned().or(fault);
        let exit = child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let ending = Ending { tree: live.tree(), fault, interruption: format!("its process ended ({exit})") };
        while let Err(error) = server.settle(&run, &ending) {
            error.log("ending the run");
            if !error.is_temporary() {
                break;
            }
            std::thread::sleep(RETRY_PAUSE);
        }
        drop(listed);
    })?;
    Ok(())
}

/// Takes a run off the server's list of live ones, however its thread ends.
struct Listed {
    server: Arc<Server>,
    id: RunId,
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.server.live.lock().remove(&self.id);
        self.server.queue_bell.ring();
    }
}

impl Live {
    /// Until the process ends. Gives the fault that it reported, if any.
    fn follow(&self, server: &Server, run: &Record, reports: ChildStdout) -> Option<String> {
        let mut fault = None;
        for line in BufReader::new(reports).lines().map_while(Result::ok) {
            let taken =
                serde_json::from_str(&line).map_err(Error::from).and_then(|report| self.take(server, run, report));
            fault = taken.inspect_err(|error| error.log("following a run")).ok().flatten().or(fault);
        }
        fault
    }

    fn take(&self, server: &Server, run: &Record, report: Report) -> Result<Option<String>> {
        match report {
            Report::Fault(fault) => return Ok(Some(fault.into())),
            Report::Began(info) => *self.tree.lock() = Some(RunTree::new(info)),
            Report::Event(event) => {
                self.open_nodes.lock().apply(&event);
                if let Some(tree) = &mut *self.tree.lock() {
                    tree.apply(&event);
                }
            }
            Report::Approve(id, approval) => drop(self.approvals.lock().insert(id, approval)),
            Report::Declare(_) if run.request.is_from_fork() => {}
            Report::Declare(rules) => server.database.change(|tables| {
                let reference = &run.request.revision.reference;
                let queued = "UPDATE runs SET alone = ? WHERE finished IS NULL AND pipeline = ? AND reference = ?";
                tables.execute(queued, params![rules.overlap == Overlap::Wait, run.pipeline_id, reference])?;
                tables.set_rules(run.pipeline_id, reference, &rules)
            })?,
            Report::Build(id, request) => match (request.wait, server.build(run, request)) {
                (true, Ok(started)) => drop(self.builds.lock().insert(id, started)),
                (_, started) => {
                    let built = started.map(|run| Built { run, url: server.url_of(run), result: None });
                    self.order(&Order::Reply(id, Reply::Built(built.map_err(|error| error.to_string()))));
                }
            },
            Report::Withdraw(id) => {
                self.approvals.lock().remove(&id);
                let started = self.builds.lock().remove(&id);
                let why = format!("run {}, which started it, no longer waits for it", run.id);
                started.map(|started| server.database.change(|tables| tables.stop(started, &why))).transpose()?;
            }
        }
        Ok(None)
    }

    fn order(&self, order: &Order) {
        // A process that has ended needs no orders.
        let _ = protocol::send(&mut *self.orders.lock(), order);
    }

    /// Passes on requests to stop, and the results of the runs that it waits for.
    pub(super) fn attend(&self, server: &Server, stops: u32) {
        for _ in self.stops_sent.swap(stops, Relaxed)..stops {
            self.order(&Order::Stop);
        }
        let builds = self.builds.lock().clone();
        for (id, run) in builds {
            let result = match server.run(run) {
                Ok(started) if started.finished.is_none() => continue,
                Ok(started) => Ok(started.result().unwrap_or(RunResult::Canceled)),
                Err(Error::NotFound(_)) => Ok(RunResult::Canceled),
                Err(error) if error.is_temporary() => continue,
                Err(error) => Err(error.to_string()),
            };
            self.builds.lock().remove(&id);
            let built = result.map(|result| Built { run, url: server.url_of(run), result: Some(result) });
            self.order(&Order::Reply(id, Reply::Built(built)));
        }
    }

    /// Fails the run without its clean-up, and without writing to the database. A second call ends its process.
    pub fn abort(&self, reason: String) {
        self.abort_reason.get_or_init(|| reason);
        self.order(&Order::Stop);
        self.order(&Order::Stop);
    }

    pub(super) fn awaited(&self) -> Vec<RunId> {
        self.builds.lock().values().copied().collect()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.open_nodes.lock().are_all_waiting()
    }

    pub(super) fn waits(&self) -> Vec<String> {
        let mut reasons = self.open_nodes.lock().reasons();
        reasons.extend(self.awaited().into_iter().map(|run| format!("waiting for run {run}")));
        reasons
    }

    pub fn tree(&self) -> Option<RunTree> {
        self.tree.lock().clone()
    }

    /// Whether a node may still add to its log.
    pub fn is_writing(&self, node: NodeId) -> bool {
        self.tree.lock().as_ref().and_then(|tree| tree.node(node)).is_none_or(|node| node.outcome.is_none())
    }

    pub fn approvals(&self) -> Vec<(u32, Approval)> {
        self.approvals.lock().clone().into_iter().collect()
    }
}

impl Server {
    pub fn answer(
        &self,
        run: &Record,
        id: u32,
        user: &User,
        approved: bool,
        values: Vec<(String, String)>,
    ) -> Result<()> {
        let settled = || Error::Conflict(format!("run {} is not waiting for this answer", run.id));
        let live = self.live_run(run.id).ok_or_else(settled)?;
        let mut approvals = live.approvals.lock();
        let Approval { approvers, needs_another, parameters, .. } = approvals.get(&id).ok_or_else(settled)?;
        let is_user = |name: &String| name.eq_ignore_ascii_case(&user.name);
        if !approvers.is_empty() && !approvers.iter().any(is_user) {
            return Err(Error::Forbidden(format!("only these users may answer: {}", approvers.join(", "))));
        } else if approved && *needs_another && run.request.provenance.user.as_ref().is_some_and(is_user) {
            return Err(Error::Forbidden("whoever started this run may not approve it".into()));
        }
        let values = values
            .into_iter()
            .map(|(name, value)| Ok((crate::triggers::declared(parameters, &name, &value)?.name.clone(), value)));
        let answer = Answer { approved, user: user.name.clone(), values: values.collect::<Result<_>>()? };
        approvals.remove(&id);
        drop(approvals);
        live.order(&Order::Reply(id, Reply::Answer(answer)));
        Ok(())
    }
}
