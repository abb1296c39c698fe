//! Sending a sandboxed job's compilers through ccache or sccache, if the machine has one.

use std::env;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use pipewright_sandbox::{Mount, MountKind};

use crate::environment::find_program;

/// ccache acts as the compiler whose name it is called by. The links with those names lie here.
const LINK_FOLDER: &str = "/run/pipewright/ccache";

const COMPILERS: [&str; 6] = ["cc", "c++", "gcc", "g++", "clang", "clang++"];

/// `/run` is the sandbox's own.
const SCCACHE_SOCKET: &str = "/run/sccache.sock";

pub struct CompilerCaches {
    ccache: Option<PathBuf>,
    sccache: Option<PathBuf>,
}

impl CompilerCaches {
    pub fn find() -> Self {
        Self { ccache: find_program("ccache"), sccache: find_program("sccache") }
    }

    /// The folder that must go on the `PATH`.
    pub fn link_folder(&self) -> Option<&'static str> {
        self.ccache.as_ref().map(|_| LINK_FOLDER)
    }

    pub fn links(&self) -> Vec<Mount> {
        let Some(ccache) = &self.ccache else { return Vec::new() };
        let link =
            |name| Mount { path: Path::new(LINK_FOLDER).join(name), kind: MountKind::Link { target: ccache.clone() } };
        COMPILERS.into_iter().filter(|name| find_program(name).is_some()).map(link).collect()
    }

    /// `changing_root` is the job's folder, if its path differs from run to run.
    pub fn variables(&self, changing_root: Option<&str>) -> Vec<(&'static str, String)> {
        let mut defaults = Vec::new();
        if let Some(root) = changing_root
            && self.ccache.is_some()
        {
            defaults.extend([("CCACHE_BASEDIR", root.to_string()), ("CCACHE_NOHASHDIR", "1".into())]);
        }
        let Some(sccache) = self.sccache.as_ref().map(|program| program.display().to_string()) else {
            return unless_set(defaults);
        };
        defaults.extend(changing_root.map(|root| ("SCCACHE_BASEDIRS", root.to_string())));
        // sccache fails every compilation that is asked to be incremental.
        if env::var_os("CARGO_INCREMENTAL").is_none_or(|value| value == "0") {
            defaults.push(("RUSTC_WRAPPER", sccache.clone()));
        }
        if self.ccache.is_none() {
            defaults.push(("CMAKE_C_COMPILER_LAUNCHER", sccache.clone()));
            defaults.push(("CMAKE_CXX_COMPILER_LAUNCHER", sccache));
        }
        // Its server does the compiling, so the job must not reach the user's or another job's. Older versions know no
        // socket, and get a port that is free.
        let mut variables = unless_set(defaults);
        variables.push(("SCCACHE_SERVER_UDS", SCCACHE_SOCKET.into()));
        let free_address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
        variables.extend(free_address.map(|address| ("SCCACHE_SERVER_PORT", address.port().to_string())));
        variables
    }
}

fn unless_set(mut variables: Vec<(&'static str, String)>) -> Vec<(&'static str, String)> {
    variables.retain(|(name, _)| env::var_os(name).is_none());
    variables
}
