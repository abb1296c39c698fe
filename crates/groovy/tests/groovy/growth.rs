//! Loops that build a value. The interpreter polls its host after each fixed amount of work, so polls measure it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pipewright_groovy::Limits;

use crate::{Console, run_on};

#[test]
fn building_a_value_takes_linear_work() {
    for (start, body, size) in [
        ("def v = ''", "v += 'x'", "v.size()"),
        ("v = ''", "v = 'é' + v; assert v.length() > i", "v.size()"),
        ("def v = ''", "v = \"${v}x\"", "v.size()"),
        ("def v = new StringBuilder()", "v << 'x'; assert v.length() > i", "v.size()"),
        ("def v = '', all = 'x' * n", "v += all[i]", "v.size()"),
        ("def v = []", "v << i; assert v[-1..-1] == [i]", "v.size()"),
        ("def v = []", "v += i; v += []", "v.size()"),
        ("v = []", "v = v + [i]", "v.size()"),
        ("def v = [all: []]", "v.all += i", "v.all.size()"),
        ("class A { List all = [] }; def v = new A()", "v.all += i", "v.all.size()"),
        ("def v = [] as Set", "v += [i, 'a']; v.remove('a'); assert i in v", "v.size()"),
        ("def v = [:]", "v += [(i): i]", "v.size()"),
    ] {
        let [few, many] = [4000, 16_000].map(|iterations| {
            let console = Arc::<Console>::default();
            // Only work may bring a poll about here, and not time that passes.
            let limits = Limits { poll_interval: Duration::MAX, ..Limits::default() };
            let script = format!("def n = {iterations}; {start}; n.times {{ i -> {body} }}; {size}");
            assert_eq!(run_on(&console, limits, &script).unwrap(), iterations.to_string(), "{script}");
            console.polls.load(Relaxed)
        });
        assert!(many < 5 * (few + 1), "{body}: {few} polls, and {many} for four times the iterations");
    }
}
