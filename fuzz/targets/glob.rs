//! File patterns of both dialects. The first line is a path, and the rest are patterns.

#![no_main]

use pipewright_glob::{AntSet, MatchOptions, OrderedSet, Pattern, Syntax};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((path, patterns)) = text.split_once('\n') else { return };
    // No file system has longer names.
    if path.split('/').any(|name| name.len() > 255) {
        return;
    }
    let ignore_case = text.len().is_multiple_of(2);
    let syntax = Syntax { extended: true, dot_names: true, ignore_case };
    let _ = OrderedSet::new(patterns, MatchOptions::LIBRARY).map(|set| (set.matches(path), set.starts().count()));
    let _ = AntSet::new(patterns, "", false, ignore_case).map(|set| set.matches(path));

    if Pattern::new(patterns, syntax).is_ok_and(|pattern| pattern.matches(path))
        && let Ok(wider) = Pattern::new(&format!("**/{patterns}"), syntax)
        && !path.split('/').all(|name| matches!(name, "" | "."))
    {
        assert!(wider.matches(&format!("x/y/{path}")), "`**/` made a pattern narrower");
    }
});
