//! Signing in to a container registry.

use pipewright_worker::Process;

pub struct RegistryLogin<'a> {
    /// Docker Hub, if absent.
    pub host: Option<&'a str>,
    pub user: &'a str,
    pub password: &'a str,
}

impl RegistryLogin<'_> {
    /// The `docker login` process, with the folder and the environment of `base`. That environment should point
    /// `DOCKER_CONFIG` into the job's folder, since Docker stores the credentials there.
    pub fn process(&self, base: Process) -> Process {
        let words = ["docker", "login", "--username", self.user, "--password-stdin"];
        let argv = words.into_iter().chain(self.host).map(String::from).collect();
        // On stdin, the password does not show in the machine's process list.
        Process { argv, input: Some(self.password.into()), ..base }
    }
}
