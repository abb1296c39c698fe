//! `pipewright doctor`

use std::path::Path;

use pipewright_backend::survey::{self, OverlayScope};
use pipewright_model::ContainerEngine;

use crate::failure::{Failure, Status};
use crate::output::style::{GREEN, RED, YELLOW, paint};
use crate::output::terminal;

/// A program that steps may need.
struct Program {
    name: &'static str,
    needed_by: &'static str,
    /// How to get it.
    fix: &'static str,
    /// Whether no pipeline can run without it.
    is_essential: bool,
}

const PROGRAMS: [Program; 5] = [
    Program { name: "git", needed_by: "checkouts", fix: "install the package git", is_essential: true },
    Program { name: "bash", needed_by: "script steps", fix: "install the package bash", is_essential: true },
    Program { name: "pwsh", needed_by: "PowerShell steps", fix: "install PowerShell 7", is_essential: false },
    Program {
        name: "node",
        needed_by: "tasks that run from their own package",
        fix: "install Node.js",
        is_essential: false,
    },
    Program {
        name: "git-lfs",
        needed_by: "checkouts with large files",
        fix: "install the package git-lfs",
        is_essential: false,
    },
];

enum Health {
    Good,
    Limited,
    Broken,
}

struct Finding {
    name: &'static str,
    health: Health,
    text: String,
}

pub fn execute() -> Result<Status, Failure> {
    let binary = std::env::current_exe().map_err(Failure::system)?;
    let mut findings = vec![sandbox()];
    findings.extend([ContainerEngine::Docker, ContainerEngine::Podman].map(|kind| engine(kind, &binary)));
    findings.extend(PROGRAMS.map(program));
    for Finding { name, health, text } in &findings {
        let mark = match health {
            Health::Good => paint(GREEN, "✓"),
            Health::Limited => paint(YELLOW, "!"),
            Health::Broken => paint(RED, "✗"),
        };
        terminal::print(&format!("{mark} {name:8} {}\n", text.replace('\n', "\n           ")));
    }
    let is_broken = findings.iter().any(|finding| matches!(finding.health, Health::Broken));
    Ok(if is_broken { Status::Failed } else { Status::Success })
}

fn sandbox() -> Finding {
    let (health, text) = match survey::widest_overlay_scope() {
        Ok(OverlayScope::System) => (Health::Good, "steps can write anywhere, and it is thrown away".into()),
        Ok(OverlayScope::Home) => (
            Health::Good,
            "steps can write in your home and /tmp, and it is thrown away\nfor sudo, use -P POOL=docker:IMAGE".into(),
        ),
        Ok(OverlayScope::Nothing) => (
            Health::Limited,
            "no overlays, so steps can write only in /tmp and their own folder\n\
             get bubblewrap 0.11 or later, not set-user-id, on Linux 5.11 or later"
                .into(),
        ),
        Err(why) => (Health::Limited, format!("{}, so `auto` runs steps unprotected\n{}", why.reason, why.fix)),
    };
    Finding { name: "sandbox", health, text }
}

fn engine(kind: ContainerEngine, binary: &Path) -> Finding {
    let name = kind.program();
    let (health, text) = match survey::find_program(name).map(|_| survey::engine(kind, binary)) {
        Some(Ok(version)) => (Health::Good, version),
        Some(Err(error)) => (Health::Limited, format!("{error}\nstart it, and see that you may use it without sudo")),
        None => {
            (Health::Limited, "not installed\ncontainers and services need Docker or Podman; either will do".into())
        }
    };
    Finding { name, health, text }
}

fn program(Program { name, needed_by, fix, is_essential }: Program) -> Finding {
    let (health, text) = match survey::find_program(name) {
        Some(path) => (Health::Good, path.display().to_string()),
        None => (
            if is_essential { Health::Broken } else { Health::Limited },
            format!("not installed, and {needed_by} need it\n{fix}"),
        ),
    };
    Finding { name, health, text }
}
