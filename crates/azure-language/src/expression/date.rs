//! .NET's custom date formats, in UTC and in English.

use jiff::Timestamp;

pub fn format_date(time: Timestamp, pattern: &str) -> String {
    let (mut out, mut rest) = (String::new(), pattern);
    while let Some(letter) = rest.chars().next() {
        let after = &rest[letter.len_utf8()..];
        if matches!(letter, '\'' | '"' | '\\') {
            let one_character = || after.split_at(after.chars().next().map_or(0, char::len_utf8));
            let (literal, after) =
                if letter == '\\' { one_character() } else { after.split_once(letter).unwrap_or((after, "")) };
            out.push_str(literal);
            rest = after;
            continue;
        }
        let (run, after) = rest.split_at(rest.len() - after.trim_start_matches(letter).len());
        match (specifier(letter, run.len()), letter) {
            (Some(specifier), _) => out.push_str(&time.strftime(specifier).to_string()),
            (None, 'f' | 'F') => out.extend(format!("{:09}", time.subsec_nanosecond()).chars().take(run.len())),
            (None, _) => out.push_str(run),
        }
        rest = after;
    }
    out
}

fn specifier(letter: char, count: usize) -> Option<&'static str> {
    let by_count: &[&str] = match letter {
        'y' => &["%-y", "%y", "%Y"],
        'M' => &["%-m", "%m", "%b", "%B"],
        'd' => &["%-d", "%d", "%a", "%A"],
        'H' => &["%-H", "%H"],
        'h' => &["%-I", "%I"],
        'm' => &["%-M", "%M"],
        's' => &["%-S", "%S"],
        't' => &["%p"],
        'K' => &["Z"],
        'z' => &["+0", "+00", "+00:00"],
        _ => return None,
    };
    by_count.get(count - 1).or(by_count.last()).copied()
}
