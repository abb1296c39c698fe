//! How this machine or server is set up, whatever the dialect and from one run to the next.

use indexmap::IndexMap;

use crate::{HistorySettings, MachineSettings, Replacement, SettingPath};

#[derive(Clone, Debug, Default)]
pub struct SiteSettings {
    pub machines: MachineSettings,
    /// Local working trees that stand in for other repositories, by alias.
    pub repos: IndexMap<String, SettingPath>,
    /// From the start of a git address to what replaces it.
    pub url_rewrites: IndexMap<String, String>,
    /// What takes the place of a step: in Azure by its display name or id, in Jenkins by the step's name.
    pub steps: IndexMap<String, Replacement>,
    /// The limits for this project's runs.
    pub history: HistorySettings,
    /// The limits as the user's own file, or the server's defaults, give them. Only these may cost another project a
    /// run or a workspace.
    pub shared_history: HistorySettings,
    /// The ids of warnings to silence.
    pub allow: Vec<String>,
}

impl SiteSettings {
    pub(crate) fn for_fork(self) -> Self {
        Self {
            machines: self.machines.for_fork(),
            repos: self.repos,
            steps: self.steps,
            history: self.history,
            ..Self::default()
        }
    }
}
