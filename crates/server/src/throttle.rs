//! The limit on guessing passwords.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::vault::digest;
use crate::{Error, Result};

const WINDOW: Duration = Duration::from_secs(15 * 60);
const ATTEMPTS_FOR_A_NAME: u32 = 10;
const ATTEMPTS_FROM_AN_ADDRESS: u32 = 50;

/// The attempts that have failed or are under way, with the time of the first.
#[derive(Default)]
pub struct Throttle(Mutex<HashMap<String, (Instant, u32)>>);

impl Throttle {
    /// An attempt counts before it is made, so that many at once cannot slip past the limit.
    pub fn attempt(&self, name: &str, address: IpAddr, try_it: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let limits =
            [(digest(name.to_lowercase()), ATTEMPTS_FOR_A_NAME), (address.to_string(), ATTEMPTS_FROM_AN_ADDRESS)];
        let mut counts = self.0.lock();
        counts.retain(|_, (since, _)| since.elapsed() < WINDOW);
        if limits.iter().any(|(key, limit)| counts.get(key).is_some_and(|(_, count)| count >= limit)) {
            return Err(Error::TooMany(format!("too many wrong passwords; wait {} minutes", WINDOW.as_secs() / 60)));
        }
        limits.iter().for_each(|(key, _)| counts.entry(key.clone()).or_insert((Instant::now(), 0)).1 += 1);
        drop(counts);
        let right = try_it()?;
        for (key, _) in limits.into_iter().filter(|_| right) {
            self.0.lock().entry(key).and_modify(|(_, count)| *count = count.saturating_sub(1));
        }
        Ok(right)
    }
}
