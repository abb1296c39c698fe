//! The `[machines]` table: which job runs where.

use std::num::NonZeroUsize;

use indexmap::IndexMap;
use pipewright_model::{Backend, ContainerSpec, Needs, Os, Placement};
use serde::Deserialize;

use crate::{Selection, Text};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct MachineSettings {
    pub backend: Backend,
    /// By a pattern for the pipeline's pool, image or label.
    pub pools: IndexMap<String, Pool>,
    /// Images by container alias, or `none` to do without the container.
    pub containers: IndexMap<String, String>,
    pub parallel: Option<NonZeroUsize>,
    pub offline: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Pool {
    /// The default back end, if absent.
    pub backend: Option<Backend>,
    /// With these or `labels`, the pool takes only the jobs whose demands it meets.
    pub capabilities: IndexMap<String, Text>,
    pub labels: Vec<String>,
}

impl Pool {
    fn capability(&self, name: &str) -> Option<&str> {
        let valued = self.capabilities.iter().map(|(name, value)| (name, &**value));
        let mut all = valued.chain(self.labels.iter().map(|label| (label, "")));
        all.find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    fn states_capabilities(&self) -> bool {
        !self.capabilities.is_empty() || !self.labels.is_empty()
    }

    fn unmet(&self, needs: &Needs) -> Option<String> {
        let unmet = needs.demands.iter().find(|demand| !demand.is_met(&|name| self.capability(name)));
        unmet.filter(|_| self.states_capabilities()).map(ToString::to_string)
    }
}

impl MachineSettings {
    /// Where a job with these needs runs. This looks at settings alone, so that a plan can use it.
    pub fn place(&self, needs: &Needs) -> Placement {
        let by_name = |wanted: &String| self.pools.iter().find(|(pattern, _)| Selection::fits(pattern, &[wanted]));
        let able = |(_, pool): &(_, &Pool)| pool.states_capabilities() && pool.unmet(needs).is_none();
        let by_demands = || self.pools.iter().find(able).filter(|_| !needs.demands.is_empty());
        let Some((name, pool)) = needs.pools.iter().find_map(by_name).or_else(by_demands) else {
            let pool = needs.pools.first().map_or("POOL", String::as_str);
            return match needs.os.filter(|os| *os != Os::HERE) {
                Some(os) => Placement::Unavailable {
                    reason: format!("it needs {os}; to run it elsewhere, add -P '{pool}=ssh:HOST'"),
                },
                None => Placement::Backend { backend: self.backend.clone(), pool: None },
            };
        };
        match pool.unmet(needs) {
            Some(demand) => Placement::Unavailable { reason: format!("the pool `{name}` does not meet `{demand}`") },
            None => Placement::Backend {
                backend: pool.backend.clone().unwrap_or_else(|| self.backend.clone()),
                pool: Some(name.clone()),
            },
        }
    }

    /// The container after `--container`, which may name its alias or its image. Nothing if it is to be left out.
    pub fn container(&self, written: ContainerSpec) -> Option<ContainerSpec> {
        let names = [written.alias.as_str(), written.image.as_str()];
        match self.containers.iter().find(|(pattern, _)| Selection::fits(pattern, &names)) {
            Some((_, image)) if image.eq_ignore_ascii_case("none") => None,
            Some((_, image)) => Some(ContainerSpec { image: image.clone(), ..written }),
            None => Some(written),
        }
    }

    /// How many jobs run at once. Jobs often wait, so even a small machine gets several.
    pub fn parallel(&self) -> usize {
        self.parallel.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from).max(4), usize::from)
    }
}

#[cfg(test)]
mod tests {
    use pipewright_model::Demand;

    use super::*;

    fn place(settings: &str, pool: &str, demand: Option<Demand>) -> String {
        let needs = Needs {
            pools: vec![pool.into()],
            os: Os::named_by(pool),
            demands: Vec::from_iter(demand),
            ..Needs::default()
        };
        match toml::from_str::<MachineSettings>(settings).unwrap().place(&needs) {
            Placement::Backend { backend, .. } => backend.to_string(),
            _ => "unavailable".into(),
        }
    }

    #[test]
    fn another_system_is_unavailable_until_its_pool_is_mapped() {
        let other = if Os::HERE == Os::Windows { "macos-15" } else { "windows-2022" };
        assert_eq!(place("", other, None), "unavailable");
        assert_eq!(place("pools.'*-*'.backend = 'ssh:far'", other, None), "ssh:far");
    }

    #[test]
    fn demands_bind_only_where_a_pool_states_its_capabilities() {
        let gpu = || Some(Demand::Equals("GPU".into(), "yes".into()));
        assert_eq!(place("pools.lab.backend = 'host'", "lab", gpu()), "host");
        assert_eq!(place("pools.lab.labels = ['cpu']", "lab", gpu()), "unavailable");
        assert_eq!(place("pools.lab = { backend = 'slurm', capabilities.gpu = 'YES' }", "other", gpu()), "slurm");
    }
}
