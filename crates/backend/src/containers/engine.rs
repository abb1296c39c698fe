//! A job's containers and their network, with Docker or Podman.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use pipewright_model::{Backend, ContainerEngine, ContainerSpec};
use pipewright_worker::{Cancel, Exit, Process, Stream, Worker, WorkerError};

use super::client::Client;
use super::exec::Entrance;
use super::inspect::{self, Inspection};
use super::options::Options;
use super::{Container, ContainerId, Containers, Purpose, ledger};
use crate::environment::DOCKER_SOCKET;
use crate::machine::Place;
use crate::{Common, MachineError};

/// The most containers that one job may start, one after another or at once.
const MAX_CONTAINERS: usize = 1000;

/// Where Azure's agent mounts its work folder, which scripts sometimes name.
const AZURE_WORK_FOLDER: &str = "/__w";

/// Waits on a terminal at which nobody types. The shell stays as the first process, to reap orphans.
const IDLE: [&str; 3] = ["/bin/sh", "-c", "cat; :"];

struct Started {
    container: Container,
    entrance: Entrance,
    stopped: AtomicBool,
}

pub struct EngineContainers {
    common: Arc<Common>,
    wanted: Option<ContainerEngine>,
    /// The job's worker, if that is on another machine. The engine is then that machine's.
    distant: Option<Arc<Worker>>,
    /// A job with no container pays for none of this.
    engine: OnceLock<Engine>,
    connecting: Mutex<()>,
    network: Option<String>,
    started: boxcar::Vec<Started>,
    root: String,
    tools: String,
    added_env: Vec<(String, String)>,
}

struct Engine {
    client: Client,
    entry: ledger::Entry,
}

impl EngineContainers {
    pub fn new(
        common: &Arc<Common>,
        backend: &Backend,
        place: &Place,
        worker: &Arc<Worker>,
        added_env: &[(String, String)],
    ) -> Self {
        let of_the_back_end = if let Backend::Container(engine, _) = backend { Some(*engine) } else { None };
        Self {
            common: Arc::clone(common),
            wanted: of_the_back_end.or(common.settings.machines.engine),
            distant: backend.is_remote().then(|| Arc::clone(worker)),
            engine: OnceLock::new(),
            connecting: Mutex::default(),
            network: None,
            started: boxcar::Vec::new(),
            root: place.root().into(),
            tools: place.tools().into(),
            added_env: added_env.to_vec(),
        }
    }

    fn engine(&self, cancel: &Cancel) -> Result<&Engine, MachineError> {
        let _one_at_a_time = self.connecting.lock();
        if let Some(engine) = self.engine.get() {
            return Ok(engine);
        }
        let client = match &self.distant {
            Some(worker) => Client::connect_through(self.wanted, worker, cancel)?,
            None => Client::connect(self.wanted, &self.common.site.program, cancel)?,
        };
        let entry = ledger::Entry::create(&self.common.site, &self.root, &client)?;
        Ok(self.engine.get_or_init(|| Engine { client, entry }))
    }

    fn run_command(
        &self,
        spec: &ContainerSpec,
        options: Options,
        purpose: Purpose<'_>,
        Engine { client, entry }: &Engine,
    ) -> Result<Process, MachineError> {
        let settings = &self.common.settings.machines;
        let mut run = client.command(&["run", "--detach", "--stop-timeout=0", "--label", &entry.label()]);
        match &self.network {
            _ if options.has(&["--network", "--net"]) => {}
            Some(network) => {
                run.argv.push(format!("--network={network}"));
                let is_host_name = spec.alias.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
                run.argv.extend(is_host_name.then(|| format!("--network-alias={}", spec.alias)));
            }
            None => run.argv.extend(settings.offline.then(|| "--network=none".into())),
        }
        let mut volumes = Vec::new();
        if let Purpose::Steps = purpose {
            run.argv.extend(["--tty".into(), format!("--workdir={}", self.root)]);
            // With `z`, SELinux lets the container use them.
            volumes.extend([&self.root, &self.tools].map(|folder| (folder.clone(), folder.clone(), "z")));
            volumes.push((self.root.clone(), AZURE_WORK_FOLDER.into(), "z"));
            let shared = self.common.site.shared.iter().filter(|folder| self.distant.is_none() && folder.exists());
            volumes.extend(shared.filter_map(|folder| folder.to_str()).map(|at| (at.into(), at.into(), "ro")));
        }
        if spec.map_docker_socket
            && settings.shares_docker_socket()
            && let Some((socket, group)) = client.socket()
        {
            run.argv.extend((group != 0).then(|| format!("--group-add={group}")));
            volumes.push((socket, DOCKER_SOCKET.into(), "rw"));
        }
        volumes.sort();
        volumes.dedup();
        for (from, to, mode) in volumes.into_iter().filter(|(_, to, _)| !options.mounts_at(to)) {
            if from.contains(':') {
                return Err(MachineError::Failed(format!("a container cannot mount {from}, which holds a colon")));
            }
            run.argv.push(format!("--volume={from}:{to}:{mode}"));
        }
        options.add_to(&mut run)?;
        run.argv.push(spec.image.clone());
        match purpose {
            Purpose::Steps => run.argv.extend(IDLE.map(String::from)),
            Purpose::Command(command) => run.argv.extend_from_slice(command),
        }
        Ok(run)
    }

    fn running(&self, id: ContainerId) -> Result<(&Started, &Client), WorkerError> {
        let found = self.started.get(id.0).filter(|found| !found.stopped.load(Relaxed));
        let client = self.engine.get().map(|engine| &engine.client);
        found.zip(client).ok_or_else(|| WorkerError::Refused("the container has been stopped".into()))
    }
}

impl Containers for EngineContainers {
    fn network(&self) -> Option<&str> {
        self.network.as_deref()
    }

    fn get(&self, id: ContainerId) -> Option<&Container> {
        self.started.get(id.0).map(|found| &found.container)
    }

    fn find(&self, alias: &str) -> Option<ContainerId> {
        let named = |found: &Started| found.container.alias.eq_ignore_ascii_case(alias) && !found.stopped.load(Relaxed);
        self.started.iter().find(|(_, found)| named(found)).map(|(index, _)| ContainerId(index))
    }

    fn start_services(
        &mut self,
        services: &[ContainerSpec],
        cancel: &Cancel,
        output: &mut dyn FnMut(&[u8]),
    ) -> Result<(), MachineError> {
        if services.is_empty() {
            return Ok(());
        }
        let Engine { client, entry } = self.engine(cancel)?;
        let mut create = client.command(&["network", "create", "--label", &entry.label(), &entry.owner]);
        create.argv.extend(self.common.settings.machines.offline.then(|| "--internal".into()));
        client.finish(create, &Cancel::default())?;
        self.network = Some(entry.owner.clone());

        let start = |spec| self.start(spec, Purpose::Command(&[]), cancel, output);
        let ids = services.iter().map(start).collect::<Result<Vec<_>, _>>()?;
        let client = &self.engine(cancel)?.client;
        for service in ids.into_iter().filter_map(|id| self.get(id)) {
            output(format!("Waiting for the service {}\n", service.alias).as_bytes());
            inspect::await_health(&service.id, client, cancel).map_err(|error| {
                show_log(&service.id, client, cancel, output);
                error.reworded(|why| format!("the service `{}` did not come up: {why}", service.alias))
            })?;
        }
        Ok(())
    }

    fn start(
        &self,
        spec: &ContainerSpec,
        purpose: Purpose<'_>,
        cancel: &Cancel,
        output: &mut dyn FnMut(&[u8]),
    ) -> Result<ContainerId, MachineError> {
        let ContainerSpec { alias, image, .. } = spec;
        if self.started.count() >= MAX_CONTAINERS {
            return Err(MachineError::Failed(format!("a job is limited to {MAX_CONTAINERS} containers")));
        }
        let options = Options::of(spec, &self.common.settings.machines)?;
        let engine @ Engine { client, .. } = self.engine(cancel)?;
        if !client.ensure_image(image, cancel, output)? {
            let is_back_end = alias == client.engine.program();
            let other = if is_back_end { "check its name".into() } else { format!("add --container {alias}=IMAGE") };
            let fix = format!("log in to its registry, or {other}");
            return Err(MachineError::Failed(format!("cannot pull the image `{image}`; {fix}")));
        }
        output(format!("Starting the container {alias} from {image}\n").as_bytes());
        let user_chosen = options.has(&["--user", "-u"]);
        // If the client were stopped half way, the container could appear after the clean-up.
        let answer = client.finish(self.run_command(spec, options, purpose, engine)?, &Cancel::default())?;
        let id = answer.lines().last().unwrap_or_default().to_string();

        let found = Inspection::of(&id, client, cancel)?;
        let mut env = found.env();
        let mut entrance = match purpose {
            Purpose::Command(_) => Entrance::default(),
            Purpose::Steps => {
                Entrance::prepare(&id, &self.root, user_chosen, &env, client, cancel).map_err(|error| {
                    show_log(&id, client, cancel, output);
                    let needs =
                        "it needs /bin/sh, and an entry point that runs its arguments (else add --entrypoint='')";
                    error.reworded(|why| format!("steps cannot run in `{image}`: {needs}. {why}"))
                })?
            }
        };
        // The machine's PATH names nothing in an image.
        entrance.env.extend(self.added_env.iter().filter(|(name, _)| name != "PATH").cloned());
        env.extend(entrance.env.clone());
        let container = Container { alias: alias.clone(), spec: spec.clone(), id, ports: found.ports(), env };
        Ok(ContainerId(self.started.push(Started { container, entrance, stopped: false.into() })))
    }

    fn run(
        &self,
        id: ContainerId,
        process: Process,
        cancel: &Cancel,
        output: &mut dyn FnMut(Stream, &[u8]),
    ) -> Result<Exit, WorkerError> {
        let (found, client) = self.running(id)?;
        found.entrance.run(&found.container.id, process, client, cancel, output)
    }

    fn interact(
        &self,
        id: ContainerId,
        process: Process,
        files: &Worker,
        cancel: &Cancel,
        screen: &mut dyn Write,
    ) -> Result<Exit, WorkerError> {
        let (found, client) = self.running(id)?;
        let path = format!("{}/.launch-{}", self.root, found.container.id);
        let (command, launch) = found.entrance.terminal_command(&found.container.id, process, &path, client)?;
        // The container's user may not be the file's. The state folder keeps others out.
        files.write_file(&path, launch.as_bytes(), Some(0o644))?;
        let exit = client.worker.interact(command, cancel, screen);
        files.remove(vec![path]).and(exit)
    }

    fn stop(&self, id: ContainerId) -> Result<(), MachineError> {
        match self.started.get(id.0).filter(|found| !found.stopped.swap(true, Relaxed)).zip(self.engine.get()) {
            Some((found, Engine { client, .. })) => {
                found.entrance.give_back(&found.container.id, &self.root, client);
                client.ask(&["rm", "--force", "--volumes", &found.container.id], &Cancel::default()).map(drop)
            }
            None => Ok(()),
        }
    }

    fn remove_all(&mut self) -> Result<(), MachineError> {
        let Some(Engine { client, entry }) = self.engine.take() else { return Ok(()) };
        for (_, found) in self.started.iter().filter(|(_, found)| !found.stopped.load(Relaxed)) {
            found.entrance.give_back(&found.container.id, &self.root, &client);
        }
        if let Some(worker) = &self.distant {
            // On a machine that is lost, the supervisor removes them.
            return if worker.is_lost() { Ok(()) } else { entry.settle(&client) };
        }
        // The client's worker may be what has failed.
        let afresh =
            |_| entry.settle(&Client::connect(Some(client.engine), &self.common.site.program, &Cancel::default())?);
        entry.settle(&client).or_else(afresh)
    }
}

impl Drop for EngineContainers {
    fn drop(&mut self) {
        // What fails here stays in the ledger for the next run.
        let _ = self.remove_all();
    }
}

fn show_log(id: &str, client: &Client, cancel: &Cancel, output: &mut dyn FnMut(&[u8])) {
    let _ = client.worker.run(client.command(&["logs", "--tail=50", id]), cancel, &mut |_, bytes| output(bytes));
}
