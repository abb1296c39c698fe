//! What a job that is written for a hosted Ubuntu image takes for granted, as far as this machine can supply it.

mod installed;

use std::collections::BTreeMap;

use pipewright_model::MachinePath;
use pipewright_worker::{Worker, WorkerError};

use crate::environment::insert_before_system;
use crate::machine::JobLocation;
use crate::sandbox::{Isolation, OverlayScope, is_root};
pub use installed::{InstalledTools, is_tool_variable};

/// The folder, inside the job's own, for stand-in programs and for what the job installs globally.
const FOLDER: &str = "_image";

/// The system's folders of programs for administrators.
pub const ADMIN_PROGRAMS: [&str; 3] = ["/usr/local/sbin", "/usr/sbin", "/sbin"];

/// The programs that get a stand-in, unless the user has their own.
pub const PYTHON_PROGRAMS: [&str; 4] = ["python", "python3", "pip", "pip3"];

const PYTHON_STAND_IN: &str = include_str!("python.sh");
const APT_SETTINGS: &str = "APT::Get::Assume-Yes \"true\";\n";

/// Sets one job up, and collects the variables that it needs.
pub struct ImageSetup<'a> {
    tools: &'a InstalledTools,
    worker: &'a Worker,
    isolation: Isolation,
    folder: MachinePath,
    path: String,
    variables: Vec<(String, String)>,
}

impl<'a> ImageSetup<'a> {
    /// Returns the variables to add to the job's environment.
    pub fn apply(
        tools: &'a InstalledTools,
        worker: &'a Worker,
        isolation: Isolation,
        location: &JobLocation,
    ) -> Result<Vec<(String, String)>, WorkerError> {
        let path = worker.machine_info().env.get("PATH").cloned().unwrap_or_default();
        let folder = location.root().join(FOLDER);
        // A pool may keep the job's folder, but on a hosted image every run starts with nothing installed.
        if location.is_reused() {
            worker.remove(vec![folder.to_string()])?;
        }
        let mut setup = Self { tools, worker, isolation, folder, path, variables: tools.variables.clone() };
        setup.add_python_stand_ins()?;
        setup.let_pip_install();
        setup.let_npm_install()?;
        setup.let_apt_install()?;
        // Debian leaves these off an ordinary user's PATH.
        for folder in ADMIN_PROGRAMS {
            if !setup.is_on_path(folder) {
                setup.path += &format!(":{folder}");
            }
        }
        setup.variables.push(("PATH".into(), setup.path));
        Ok(setup.variables)
    }

    fn inherited(&self) -> &'a BTreeMap<String, String> {
        &self.worker.machine_info().env
    }

    fn set(&mut self, name: &str, value: &str) {
        self.variables.push((name.into(), value.into()));
    }

    fn is_on_path(&self, folder: &str) -> bool {
        self.path.split(':').any(|known| known == folder)
    }

    fn add_to_path(&mut self, folder: &str) {
        if !self.is_on_path(folder) {
            self.path = insert_before_system(&self.path, folder);
        }
    }

    /// Whether the job has a home that it can write in, and whose changes are thrown away.
    fn has_disposable_home(&self) -> bool {
        self.isolation != Isolation::None && self.isolation.overlay_scope() != Some(OverlayScope::Nothing)
    }

    fn add_python_stand_ins(&mut self) -> Result<(), WorkerError> {
        let Some(python) = &self.tools.python else { return Ok(()) };
        if self.tools.python_stand_ins.is_empty() {
            return Ok(());
        }
        let programs = self.folder.join("bin");
        let script = PYTHON_STAND_IN.replace("/usr/bin/python3", &crate::quoted(&python.to_string_lossy()));
        for name in &self.tools.python_stand_ins {
            self.worker.write_file(&programs.join(name), script.as_bytes(), Some(0o755))?;
        }
        self.add_to_path(&programs);
        Ok(())
    }

    /// Where pip cannot write in Python's own folders, it installs for the user instead.
    fn let_pip_install(&mut self) {
        let user_base = match self.inherited().get("HOME") {
            Some(home) if self.has_disposable_home() => MachinePath::new(home).join(".local"),
            _ => {
                let in_job = self.folder.join("python");
                self.set("PYTHONUSERBASE", &in_job);
                in_job
            }
        };
        self.add_to_path(&user_base.join("bin"));
        // Debian's pip refuses to install without this. On the host, that rightly keeps root from changing the system.
        if self.isolation != Isolation::None || !is_root() {
            self.set("PIP_BREAK_SYSTEM_PACKAGES", "1");
        }
    }

    fn let_npm_install(&mut self) -> Result<(), WorkerError> {
        let Some(npm) = &self.tools.npm else { return Ok(()) };
        // nvm refuses to work once a prefix is set, so none is set where npm can write beside itself.
        let is_in_home = self.inherited().get("HOME").is_some_and(|home| npm.starts_with(home));
        if is_in_home && self.has_disposable_home() {
            return Ok(());
        }
        let prefix = self.folder.join("npm");
        self.worker.create_folders(vec![prefix.join("lib").into()])?;
        self.set("NPM_CONFIG_PREFIX", &prefix);
        self.add_to_path(&prefix.join("bin"));
        Ok(())
    }

    /// On the images apt asks no questions. That is copied only where what it installs is thrown away.
    fn let_apt_install(&mut self) -> Result<(), WorkerError> {
        if !self.tools.has_apt || self.isolation.overlay_scope() != Some(OverlayScope::System) {
            return Ok(());
        }
        self.set("DEBIAN_FRONTEND", "noninteractive");
        if !self.inherited().contains_key("APT_CONFIG") {
            let file = self.folder.join("apt.conf");
            self.worker.write_file(&file, APT_SETTINGS.as_bytes(), None)?;
            self.set("APT_CONFIG", &file);
        }
        Ok(())
    }
}
