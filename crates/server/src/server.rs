//! Starting the server, and what its threads share.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use pipewright_model::{Backend, RunId};

use crate::queue::Live;
use crate::throttle::Throttle;
use crate::{DialectOf, Error, Result, Role, State, forges, queue, triggers, web};

/// How soon a thread notices what it is not woken for: the clock, and changes made from the command line.
const TICK: Duration = Duration::from_millis(250);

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
    /// Without a slash at its end.
    pub url: String,
    pub live: Mutex<HashMap<RunId, Arc<Live>>>,
    /// The projects whose changes are being looked at.
    pub syncing: Mutex<HashSet<i64>>,
    /// For each project, whose turn it is to fetch.
    pub fetching: Mutex<HashMap<i64, Arc<Mutex<()>>>>,
    pub queue_bell: Bell,
    pub trigger_bell: Bell,
    pub throttle: Throttle,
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
pub(crate) struct Bell(Mutex<bool>, Condvar);

impl Bell {
    pub fn ring(&self) {
        *self.0.lock() = true;
        self.1.notify_one();
    }

    fn wait(&self) {
        let mut rung = self.0.lock();
        self.1.wait_while_for(&mut rung, |rung| !*rung, TICK);
        *rung = false;
    }
}

/// A server that has its folder and its port, and does nothing yet.
pub struct Listening {
    server: Arc<Server>,
    listener: TcpListener,
    /// The name and password of the first user, if this start made one.
    pub first_user: Option<(&'static str, String)>,
}

impl Listening {
    pub fn open(state_folder: &Path, options: Options) -> Result<Self> {
        let state = State::open(state_folder)?;
        let lock = File::create(state.folder().join("server.lock"))?;
        lock.try_lock().map_err(|_| Error::Setup(format!("another server is using {}", state.folder().display())))?;
        let listener = TcpListener::bind(options.listen)
            .map_err(|error| Error::Setup(format!("cannot listen on {}: {error}", options.listen)))?;
        let local = format!("http://{}", listener.local_addr()?);
        let url = state.config.url.as_ref().map_or(local, |url| url.trim_end_matches('/').into());
        let has_admin = state.users()?.iter().any(|user| user.role == Role::Admin);
        let first_user = if has_admin { None } else { Some((FIRST_USER, state.add_user(FIRST_USER, Role::Admin)?)) };
        let (live, syncing, fetching, queue_bell, trigger_bell, throttle, counters) = Default::default();
        let server = Server {
            state,
            options,
            url,
            live,
            syncing,
            fetching,
            queue_bell,
            trigger_bell,
            throttle,
            counters,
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
        server.database.execute("UPDATE projects SET poll_due = 0", [])?;
        let client = forges::http_client();
        repeat(&server, "triggers", |server| server.trigger_bell.wait(), triggers::attend)?;
        repeat(&server, "the queue", |server| server.queue_bell.wait(), queue::attend)?;
        repeat(&server, "commit statuses", |_| std::thread::sleep(TICK), move |it| forges::send_statuses(it, &client))?;
        web::serve(server, listener)
    }
}

fn repeat(
    server: &Arc<Server>,
    name: &'static str,
    wait: fn(&Server),
    work: impl Fn(&Arc<Server>) -> Result<()> + Send + 'static,
) -> Result<()> {
    let server = Arc::clone(server);
    std::thread::Builder::new().name(name.into()).spawn(move || {
        loop {
            if let Err(error) = work(&server) {
                error.log(name);
                std::thread::sleep(Duration::from_secs(1));
            }
            wait(&server);
        }
    })?;
    Ok(())
}
