//! What root may do in a sandbox, whether it is the real root or `sudo`'s.

use rustix::io::Errno;
use rustix::thread::{self, CapabilitySet};

use super::Result;
use crate::ROOT_CAPABILITIES;
use crate::error::Context;

/// Limits the capabilities of every program that this process goes on to run. A user other than root gets none.
pub fn restrict() -> Result {
    drop_others().context(|| "drop capabilities")
}

fn drop_others() -> rustix::io::Result<()> {
    let kept: CapabilitySet = ROOT_CAPABILITIES.into_iter().filter_map(CapabilitySet::from_name).collect();
    // Counting the bits also covers capabilities that are newer than this code.
    for bit in 0..u64::BITS {
        let capability = CapabilitySet::from_bits_retain(1 << bit);
        if kept.contains(capability) {
            continue;
        }
        match thread::remove_capability_from_bounding_set(capability) {
            // The kernel knows no capability from this one on.
            Err(Errno::INVAL) => break,
            removed => removed?,
        }
    }
    let mut sets = thread::capabilities(None)?;
    sets.inheritable = CapabilitySet::empty();
    thread::set_capabilities(None, sets)?;
    thread::set_no_new_privs(true)
}
