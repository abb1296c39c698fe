//! Starting a worker on this machine, with as much isolation as the back end asks for and the machine allows.

use pipewright_config::MachineSettings;
use pipewright_model::Backend;
use pipewright_worker::Cancel;

use crate::sandbox::{self, ConfinedWorker, Isolation, SandboxRequest, Sandboxes};
use crate::{MachineError, Progress};

/// Under `docker:IMAGE` the worker only serves checkouts and files, and is placed as under `auto`.
pub fn start_worker(
    backend: &Backend,
    sandboxes: &Sandboxes,
    request: SandboxRequest<'_>,
    cancel: &Cancel,
    progress: &mut dyn FnMut(Progress<'_>),
) -> Result<ConfinedWorker, MachineError> {
    let context = request.context;
    let settings = &context.settings.site.machines;
    let mut has_landlock = false;
    if *backend != Backend::Host {
        // Only a machine with no sandbox falls back to less. A sandbox that fails to start is an error.
        let why = match sandbox::launcher() {
            Ok(launcher) => {
                tell_of_hidden_registries(request, progress);
                return sandboxes.start(request, &launcher, cancel, progress);
            }
            Err(why) => why,
        };
        if *backend == Backend::Sandbox || settings.confinement.is_some() {
            return Err(MachineError::Unavailable(format!("there is no sandbox here: {why}")));
        }
        has_landlock = sandbox::has_landlock();
        if *backend == Backend::Auto {
            progress(Progress::Notice(&if has_landlock { why.landlock_notice() } else { why.host_notice() }));
        }
    }
    check_settings_without_sandbox(backend, settings, progress)?;
    if has_landlock {
        tell_of_hidden_registries(request, progress);
        return sandbox::start_under_landlock(request, cancel);
    }
    let worker = context.host_workers.take(&context.run_paths.program, cancel)?;
    Ok(ConfinedWorker { worker, isolation: Isolation::None, harvest: Default::default() })
}

fn check_settings_without_sandbox(
    backend: &Backend,
    settings: &MachineSettings,
    progress: &mut dyn FnMut(Progress<'_>),
) -> Result<(), MachineError> {
    let subject = match backend {
        Backend::Host => "the back end `host`",
        Backend::Auto => "with no sandbox, the back end `auto`",
        _ => {
            if settings.offline {
                progress(Progress::Notice("with no sandbox, --offline holds only for steps that run in the container"));
            }
            return Ok(());
        }
    };
    if settings.offline {
        let why = format!("{subject} cannot honour --offline; use the sandbox or --backend docker:IMAGE");
        return Err(MachineError::Failed(why));
    }
    if !settings.shares_docker_socket() {
        progress(Progress::Notice(&format!("{subject} cannot keep the Docker socket from steps")));
    }
    Ok(())
}

fn tell_of_hidden_registries(request: SandboxRequest<'_>, progress: &mut dyn FnMut(Progress<'_>)) {
    for file in request.context.registry_files() {
        if let Some(problem) = &file.problem {
            let path = file.path.display();
            let notice =
                format!("steps see {path} as empty, since its credentials could not be told from the rest: {problem}");
            progress(Progress::Notice(&notice));
        }
    }
}
