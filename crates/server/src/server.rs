//! Starting the server, and what its threads share.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::net::{SocketAddr, TcpListener};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use pipewright_model::{Backend, RunId};

use crate::branch_state::BuiltCommits;
use crate::clock::ClockWatch;
use crate::config::Config;
use crate::disk::{Disk, DiskWatch};
use crate::health::Health;
use crate::queue::RunProcess;
use crate::throttle::Throttle;
use crate::{DialectOf, Error, Result, Role, State, forges, log, queue, triggers, web};

/// How soon a thread notices what it is not woken for: the clock, and changes made from the command line.
const TICK: Duration = Duration::from_millis(250);

/// How long a loop pauses after an error.
const ERROR_PAUSE: Duration = Duration::from_secs(1);

const FIRST_USER: &str = "admin";

pub struct Options {
    pub listen: SocketAddr,
    /// The default back end, in place of that in `server.toml`.
    pub backend: Option<Backend>,
    /// The `pipewright` binary.
    pub program: PathBuf,
    pub dialect_of: DialectOf,
}

pub(crate) struct Server {
    state: State,
    pub options: Options,
    /// The server's public address, without a slash at its end.
    pub url: String,
    pub live: Mutex<HashMap<RunId, Arc<RunProcess>>>,
    /// The projects whose changes are being looked at, each with the time at which that began.
    pub syncing: Mutex<HashMap<i64, Instant>>,
    /// For each project, the lock that a fetch holds.
    pub fetching: Mutex<HashMap<i64, Arc<Mutex<()>>>>,
    pub queue_wakeup: Wakeup,
    pub trigger_wakeup: Wakeup,
    pub throttle: Throttle,
    pub disk: Disk,
    pub health: Health,
    pub built_commits: BuiltCommits,
    pub client: ureq::Agent,
    pub installation_tokens: forges::InstallationTokens,
    pub locks: queue::Locks,
    pub submissions: web::Submissions,
    /// By a metric's name and the value of its one label.
    pub counters: Mutex<BTreeMap<(&'static str, String), u64>>,
    _lock: File,
}

impl std::ops::Deref for Server {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl Server {
    pub fn count(&self, metric: &'static str, label: &str) {
        *self.counters.lock().entry((metric, label.into())).or_default() += 1;
    }

    pub fn url_of(&self, run: RunId) -> String {
        format!("{}/runs/{run}", self.url)
    }
}

/// Wakes a thread early.
#[derive(Default)]
pub(crate) struct Wakeup {
    is_notified: Mutex<bool>,
    waiter: Condvar,
}

impl Wakeup {
    pub fn notify(&self) {
        *self.is_notified.lock() = true;
        self.waiter.notify_one();
    }

    fn wait(&self) {
        let mut is_notified = self.is_notified.lock();
        self.waiter.wait_while_for(&mut is_notified, |is_notified| !*is_notified, TICK);
        *is_notified = false;
    }
}

/// A server that has its folder and its port, and does nothing yet.
pub struct Listening {
    server: Arc<Server>,
    listener: TcpListener,
    /// The administrator that this start has created, if there was none.
    pub first_user: Option<FirstUser>,
}

pub struct FirstUser {
    pub name: &'static str,
    pub password: String,
}

impl Listening {
    pub fn open(state_folder: &Path, options: Options) -> Result<Self> {
        log::start()?;
        let home = State::home_in(state_folder)?;
        let lock_file = home.path().join("server.lock");
        let lock = File::create(&lock_file).map_err(pipewright_store::StoreError::folder(&lock_file))?;
        lock.try_lock().map_err(|_| Error::Setup(format!("another server is using {}", home.path().display())))?;
        let config = Config::load(home.path())?;
        let disk = Disk::new(home, &config);
        // On a full disk, the databases would not open.
        disk.make_room();
        let state = State::open(state_folder)?;
        let listener = TcpListener::bind(options.listen)
            .map_err(|error| Error::Setup(format!("cannot listen on {}: {error}", options.listen)))?;
        let local = format!("http://{}", listener.local_addr()?);
        let url = state.config.url.as_ref().map_or(local, |url| url.trim_end_matches('/').into());
        let has_admin = state.users()?.iter().any(|user| user.role == Role::Admin);
        let first_user = if has_admin {
            None
        } else {
            Some(FirstUser {
                name: FIRST_USER,
                password: state.add_user(FIRST_USER, Role::Admin, crate::COMMAND_LINE)?,
            })
        };
        let server = Server {
            state,
            options,
            url,
            live: Mutex::default(),
            syncing: Mutex::default(),
            fetching: Mutex::default(),
            queue_wakeup: Wakeup::default(),
            trigger_wakeup: Wakeup::default(),
            throttle: Throttle::default(),
            disk,
            health: Health::default(),
            built_commits: BuiltCommits::default(),
            client: crate::http_client(),
            installation_tokens: forges::InstallationTokens::default(),
            locks: queue::Locks::default(),
            submissions: web::Submissions::default(),
            counters: Mutex::default(),
            _lock: lock,
        };
        Ok(Self { server: server.into(), listener, first_user })
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.listener.local_addr()?)
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Returns only if serving fails. Any signal may end the process: all that matters is in the database.
    pub fn serve(self) -> Result<()> {
        let Self { server, listener, .. } = self;
        tracing::info!("pipewright {} is serving {}", env!("CARGO_PKG_VERSION"), server.url);

        let mut clock = ClockWatch::default();
        repeat(&server, "trigger", Watched::Yes, move |server| {
            clock.check(server)?;
            triggers::tick(server)?;
            server.trigger_wakeup.wait();
            Ok(())
        })?;

        let mut disk = DiskWatch::default();
        repeat(&server, "queue", Watched::Yes, move |server| {
            let has_room = disk.has_room(server);
            queue::tick(server, has_room)?;
            server.queue_wakeup.wait();
            Ok(())
        })?;

        // A slow forge holds this loop up, and that is no fault of the server's.
        repeat(&server, "commit status", Watched::No, |server| {
            forges::send_statuses(server)?;
            std::thread::sleep(TICK);
            Ok(())
        })?;

        web::serve(server, listener)
    }
}

/// Whether `/healthz` fails when a loop stalls.
#[derive(Clone, Copy, PartialEq)]
enum Watched {
    Yes,
    No,
}

/// Starts a thread that does `round` for ever. Neither an error nor a panic ends it.
fn repeat(
    server: &Arc<Server>,
    name: &'static str,
    watched: Watched,
    mut round: impl FnMut(&Arc<Server>) -> Result<()> + Send + 'static,
) -> Result<()> {
    let server = Arc::clone(server);
    let mut last_round_succeeded = true;
    std::thread::Builder::new().name(name.into()).spawn(move || {
        loop {
            if !last_round_succeeded {
                std::thread::sleep(ERROR_PAUSE);
            } else if watched == Watched::Yes {
                server.health.note_round(name);
            }
            let outcome = catch_unwind(AssertUnwindSafe(|| round(&server)));
            match &outcome {
                Ok(Ok(())) => {}
                Ok(Err(error)) => error.log(&format!("in the {name} loop")),
                Err(_) => tracing::error!("the {name} loop has panicked; this is a bug in pipewright"),
            }
            last_round_succeeded = matches!(outcome, Ok(Ok(())));
        }
    })?;
    Ok(())
}
