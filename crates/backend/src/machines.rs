//! From what a job needs to a machine that is ready for its first step.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use pipewright_config::{Pool, Settings};
use pipewright_model::{Backend, ContainerSpec, Needs, Placement};
use pipewright_remote::Pod;
use pipewright_worker::{Cancel, Worker};

use crate::containers::{self, Containers, EngineContainers, PodContainers, Purpose};
use crate::folders::Folders;
use crate::machine::Place;
use crate::remote::{self, Elsewhere};
use crate::sandbox::{self, Advice, Sandboxes};
use crate::slots::{MAX_SLOTS, Slots};
use crate::{Common, JobRequest, Machine, MachineError, Progress, Site};

pub struct Machines {
    common: Arc<Common>,
    slots: Slots,
    sandboxes: Sandboxes,
    started: AtomicU32,
    /// What went wrong in clearing up after killed runs, until it has been told.
    unswept: Mutex<Vec<MachineError>>,
}

/// A worker that has just started.
struct Started {
    worker: Worker,
    place: Place,
    advice: Option<Advice>,
    pod: Option<Pod>,
}

impl Machines {
    /// This also removes the containers that killed runs have left.
    pub fn new(settings: &Settings, site: Site) -> Self {
        let (hosts, clearing) = Default::default();
        Self {
            slots: Slots::new(settings.machines.parallel(), &site.home),
            unswept: containers::sweep(&site).into(),
            common: Arc::new(Common { settings: settings.clone(), site, hosts, clearing }),
            sandboxes: Sandboxes::default(),
            started: 0.into(),
        }
    }

    /// Ends what has outlived the jobs. An error is about a folder that could not be removed.
    pub fn finish(&self) -> Result<(), MachineError> {
        self.common.hosts.dismiss();
        self.common.clearing.finish()
    }

    /// Waits for a free slot and starts a worker there, with the job's container and services.
    pub fn start(
        &self,
        job: &JobRequest<'_>,
        cancel: &Cancel,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Machine, MachineError> {
        for error in self.unswept.lock().drain(..) {
            progress(Progress::Notice(&format!("an earlier run's containers may still be there: {error}")));
        }
        let settings = &self.common.settings.machines;
        let (backend, pool) = match settings.place(job.needs) {
            Placement::Backend { backend, pool } => (backend, pool),
            Placement::Agentless => (Backend::Auto, None),
            Placement::Unavailable { reason } => return Err(MachineError::Unavailable(reason)),
        };
        let pool = pool.as_deref().and_then(|name| Some((name, settings.pools.get(name)?)));
        let mut machine = self.start_machine(backend, pool, job, cancel, progress)?;
        match self.start_containers(&mut machine, job.needs, cancel, &mut |bytes| progress(Progress::Output(bytes))) {
            Ok(()) => Ok(machine),
            Err(error) => {
                let _ = machine.release(job.workspace.is_some(), cancel);
                Err(error)
            }
        }
    }

    /// Starts a worker on this machine, wherever jobs are placed, for work that a distant one cannot do.
    pub fn start_here(
        &self,
        job: &JobRequest<'_>,
        cancel: &Cancel,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Machine, MachineError> {
        self.start_machine(Backend::Auto, None, job, cancel, progress)
    }

    fn start_machine(
        &self,
        backend: Backend,
        pool: Option<(&str, &Pool)>,
        job: &JobRequest<'_>,
        cancel: &Cancel,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Machine, MachineError> {
        let job = &JobRequest { workspace: remote::usable(job.workspace, &backend)?, ..*job };
        let earlier_host = pool.and_then(|(_, pool)| remote::earlier_host(pool, job.workspace?));
        let suitable = |pool: &Pool, count: usize| {
            (0..count.min(MAX_SLOTS)).filter(|at| earlier_host.is_none() || pool.host_of(*at) == earlier_host).collect()
        };
        let slots = pool.and_then(|(name, pool)| Some((name, suitable(pool, pool.slots()?))));
        let slot = self.slots.take(slots, job.nested, cancel, progress)?;
        let backend = match (backend, earlier_host.or_else(|| pool?.1.host_of(slot.number()))) {
            (Backend::Ssh(_), Some(host)) => Backend::Ssh(host.into()),
            (backend, _) => backend,
        };
        let keeping_pool = pool.filter(|(_, pool)| pool.keep_workspaces).map(|(name, _)| name);
        let Started { worker, place, advice, pod } = match backend.is_remote() {
            true => self.start_there(&backend, keeping_pool, job, cancel, progress)?,
            false => self.start_in_folders(&backend, keeping_pool, job, cancel, progress)?,
        };

        let of_the_pool = pool.into_iter().flat_map(|(_, pool)| pool.env_of(slot.number()));
        let of_the_user = self.common.settings.env.iter().chain(of_the_pool);
        let of_the_user: Vec<_> = of_the_user.map(|(name, value)| (name.clone(), value.to_string())).collect();
        // A pod's own container is the job's, whose variables may be secrets and so are not in the pod's spec.
        let of_the_pod = job.needs.container.iter().filter(|_| pod.is_some()).flat_map(|it| it.env.clone());
        let added_env: Vec<_> = of_the_pod.chain(of_the_user.clone()).collect();
        let env = worker.facts().env.clone().into_iter().chain(added_env.iter().cloned()).collect();

        let worker = Arc::new(worker);
        let containers: Box<dyn Containers> = match pod {
            Some(pod) => Box::new(PodContainers::new(pod, job.needs, &worker, &of_the_user)),
            None => Box::new(EngineContainers::new(&self.common, &backend, &place, &worker, &of_the_user)),
        };
        let backend = match backend {
            Backend::Auto if advice.is_some() => Backend::Sandbox,
            Backend::Auto => Backend::Host,
            chosen => chosen,
        };
        let common = Arc::clone(&self.common);
        Ok(Machine { common, backend, worker, advice, containers, job_container: None, added_env, env, place, slot })
    }

    fn next_number(&self) -> u32 {
        self.started.fetch_add(1, Relaxed) + 1
    }

    fn start_there(
        &self,
        backend: &Backend,
        keeping_pool: Option<&str>,
        job: &JobRequest<'_>,
        cancel: &Cancel,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Started, MachineError> {
        if let Some(pool) = keeping_pool {
            progress(Progress::Notice(&format!("`keep-workspaces` of the pool `{pool}` has no effect on `{backend}`")));
        }
        let (worker, there, pod) = Elsewhere::start(backend, &self.common, self.next_number(), job, cancel, progress)?;
        Ok(Started { worker, place: Place::There(there), advice: None, pod })
    }

    fn start_in_folders(
        &self,
        backend: &Backend,
        keeping_pool: Option<&str>,
        job: &JobRequest<'_>,
        cancel: &Cancel,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Started, MachineError> {
        let site = &self.common.site;
        let folders = match job.workspace {
            // After a backup has been restored at another path, the earlier folder is elsewhere, and gone.
            Some(workspace) if workspace.is_in(&site.home) || workspace.still_exists() => {
                Folders::restore(site, workspace, progress)?
            }
            _ => Folders::create(site, self.next_number(), keeping_pool.map(|pool| [pool, job.key]), progress)?,
        };
        let started = self.start_worker(backend, &folders, job.needs, cancel, progress);
        let (worker, advice) = started.inspect_err(|_| drop(folders.release(folders.restored)))?;
        Ok(Started { worker, place: Place::Here(folders), advice, pod: None })
    }

    /// Under `docker:IMAGE` the worker serves checkouts and files, and is placed as under `auto`.
    fn start_worker(
        &self,
        backend: &Backend,
        folders: &Folders,
        needs: &Needs,
        cancel: &Cancel,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<(Worker, Option<Advice>), MachineError> {
        let (settings, pool) = (&self.common.settings.machines, needs.pools.first().map(String::as_str));
        if *backend != Backend::Host {
            match self.sandboxes.start(&self.common, folders, pool, cancel, progress) {
                Ok((worker, advice)) => return Ok((worker, Some(advice))),
                // A sandbox that could work and did not is never a reason to go without.
                Err(MachineError::Unavailable(_)) if *backend != Backend::Sandbox && settings.confinement.is_none() => {
                }
                Err(error) => return Err(error),
            }
        }
        if *backend == Backend::Auto
            && let Err(why) = sandbox::available()
        {
            progress(Progress::Notice(&why.notice()));
        }
        if matches!(backend, Backend::Auto | Backend::Host) {
            if settings.offline {
                let why = "the back end `host` cannot honour --offline; use the sandbox or --backend docker:IMAGE";
                return Err(MachineError::Failed(why.into()));
            }
            if !settings.shares_docker_socket() {
                progress(Progress::Notice("the back end `host` cannot keep the Docker socket from steps"));
            }
        } else if settings.offline {
            progress(Progress::Notice("with no sandbox, --offline holds only for steps that run in the container"));
        }
        Ok((self.common.hosts.take(&self.common.site.program, cancel)?, None))
    }

    fn start_containers(
        &self,
        machine: &mut Machine,
        needs: &Needs,
        cancel: &Cancel,
        output: &mut dyn FnMut(&[u8]),
    ) -> Result<(), MachineError> {
        let is_pod = matches!(machine.backend, Backend::Kubernetes(_));
        let own = needs.container.clone().filter(|_| !is_pod).or_else(|| container_for(&machine.backend));
        if self.common.settings.machines.offline && own.is_none() && !needs.services.is_empty() {
            let why = "under --offline a service can be reached only from a container; add --backend docker:IMAGE";
            return Err(MachineError::Failed(why.into()));
        }
        let offer_none = |error| match (error, needs.container.iter().chain(&needs.services).next()) {
            (MachineError::Unavailable(why), Some(ContainerSpec { alias, .. })) => {
                MachineError::Unavailable(format!("{why}; to do without, add --container {alias}=none"))
            }
            (error, _) => error,
        };
        machine.containers.start_services(&needs.services, cancel, output).map_err(offer_none)?;
        let start = |spec| machine.start_container(&spec, Purpose::Steps, cancel, output);
        machine.job_container = own.map(start).transpose().map_err(offer_none)?;
        Ok(())
    }
}

/// The container that stands for the machine under `docker:IMAGE`.
fn container_for(backend: &Backend) -> Option<ContainerSpec> {
    let Backend::Container(engine, image) = backend else { return None };
    Some(ContainerSpec {
        alias: engine.program().into(),
        image: image.clone(),
        options: vec!["--entrypoint=".into()],
        map_docker_socket: true,
        ..ContainerSpec::default()
    })
}
