//! What all steps of a run are given besides the pipeline: the caller's environment, the settings and this machine.

use std::collections::BTreeMap;

use pipewright_backend::survey;
use pipewright_config::{MachineSettings, Settings};
use pipewright_model::RunId;
use serde::{Deserialize, Serialize};

use crate::{Run, Topic, digest};

const TOPIC: Topic<Surroundings> = Topic::new("surroundings", 1);

/// A variable whose name starts like this tells of the user's terminal or login, and differs between two windows.
const SESSION_VARIABLES: &str = "SHLVL TERM COLOR COLUMNS LINES LS_COLORS NO_COLOR PS1 PROMPT HIST SSH_ XDG_SESSION \
    XDG_SEAT XDG_VTNR XDG_ACTIVATION DISPLAY WAYLAND DBUS_ WINDOW TMUX STY ZELLIJ VSCODE_ GNOME_ KONSOLE_ KITTY_ WEZTERM_ \
    ALACRITTY_ GHOSTTY_ ITERM_ WT_ WSL_INTEROP NVIM VIM INSIDE_EMACS GPG_TTY DESKTOP_STARTUP_ID INVOCATION_ID \
    JOURNAL_STREAM SYSTEMD_EXEC_PID STARSHIP_ ATUIN_ DIRENV_ PIPEWRIGHT_ _";

/// A digest of each part, by the words in which the user is told that it has changed.
#[derive(Serialize, Deserialize)]
struct Surroundings(BTreeMap<String, u64>);

impl Surroundings {
    fn of(settings: &Settings) -> Self {
        let mut parts = BTreeMap::new();
        for (name, value) in survey::inherited_environment() {
            let name = name.to_string_lossy();
            if !SESSION_VARIABLES.split_whitespace().any(|start| name.starts_with(start)) {
                parts.insert(format!("the environment variable {name}"), digest([&*value.to_string_lossy()]));
            }
        }
        let secrets = settings.named_secrets();
        let packages = survey::package_state();
        let machines = MachineSettings { parallel: None, ..settings.site.machines.clone() };
        let Settings { inputs, site, azure, jenkins } = settings;
        let others = format!("{:?}", (&site.steps, &site.url_rewrites, azure, jenkins));
        for (part, value) in [
            ("a secret", digest(secrets.iter().flat_map(|secret| [secret.name.as_str(), &secret.value]))),
            ("a package of this machine", digest(packages.iter().map(String::as_str))),
            ("a value of --env", digest([format!("{:?}", inputs.env).as_str()])),
            ("a setting for machines", digest([format!("{machines:?}").as_str()])),
            ("a setting", digest([others.as_str()])),
            ("the version of pipewright", digest([env!("CARGO_PKG_VERSION")])),
        ] {
            parts.insert(part.into(), value);
        }
        Self(parts)
    }

    fn digest(&self) -> u64 {
        digest([format!("{:?}", self.0).as_str()])
    }
}

impl Run {
    /// The first call writes the parts in the journal.
    pub(super) fn digest_of_surroundings(&self) -> u64 {
        *self.0.digest_of_surroundings.get_or_init(|| {
            let surroundings = Surroundings::of(self.settings());
            self.remember(&TOPIC, &surroundings);
            surroundings.digest()
        })
    }

    /// Names a part that differs from those of an earlier run, if that can be told.
    pub(super) fn changed_surroundings(&self, earlier: RunId) -> Option<String> {
        let Surroundings(before) = self.recall_from(earlier, &TOPIC)?;
        let Surroundings(now) = Surroundings::of(self.settings());
        now.keys().chain(before.keys()).find(|part| now.get(*part) != before.get(*part)).cloned()
    }
}
