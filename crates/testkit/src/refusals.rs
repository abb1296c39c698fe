//! Making the kernel refuse what a stricter machine would. A filter on system calls needs no privilege.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// Each refuses what those before it do, too.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Refusal {
    /// pipewright cannot make a sandbox itself, but bubblewrap can.
    OwnNamespaces,
    AllNamespaces,
    NamespacesAndLandlock,
}

impl Refusal {
    /// Only a namespace for process ids is refused, so that a test can still set its mounts up. pipewright asks for one
    /// with `unshare`, and bubblewrap with `clone`.
    fn filter(self) -> BpfProgram {
        let flag = libc::CLONE_NEWPID as u64;
        let has_flag = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(flag), flag).unwrap();
        let with_flag = vec![SeccompRule::new(vec![has_flag]).unwrap()];
        let mut rules = BTreeMap::from([(libc::SYS_unshare, with_flag.clone())]);
        if self >= Self::AllNamespaces {
            rules.insert(libc::SYS_clone, with_flag);
        }
        if self >= Self::NamespacesAndLandlock {
            rules.insert(libc::SYS_landlock_create_ruleset, Vec::new());
        }
        let refuse = SeccompAction::Errno(libc::EPERM as u32);
        let architecture = std::env::consts::ARCH.try_into().unwrap();
        SeccompFilter::new(rules, SeccompAction::Allow, refuse, architecture).unwrap().try_into().unwrap()
    }

    #[allow(unsafe_code)]
    pub(crate) fn apply_to(self, command: &mut Command) {
        let filter = self.filter();
        let apply = move || seccompiler::apply_filter(&filter).map_err(|_| io::Error::last_os_error());
        // SAFETY: applying a finished filter is two system calls, which neither allocate nor take a lock.
        unsafe { command.pre_exec(apply) };
    }
}
