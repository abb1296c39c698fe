//! Loops that build a value. The interpreter polls its host after each fixed amount of work, so polls measure it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pipewright_groovy::Limits;

use crate::{Console, run_on};

#[test]
fn building_a_value_takes_linear_work() {
    const TURNS: usize = 20_000;
    for (start, turn, size) in [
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
        let console = Arc::<Console>::default();
        let script = format!("def n = {TURNS}; {start}; n.times {{ i -> {turn} }}; {size}");
        assert_eq!(run_on(&console, Limits::default(), &script).unwrap(), TURNS.to_string(), "{script}");
        // Copying even one byte for each earlier turn would make it fifty.
        assert!(console.polls.load(Relaxed) < 10, "{script}");
    }
}
