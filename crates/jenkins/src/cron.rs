//! Turns Jenkins's schedules into plain cron fields. `H` gives the same numbers as in a Jenkins job of the same name.

use md5::{Digest, Md5};
use pipewright_groovy::Random;
use pipewright_model::Timing;

const ALIASES: [(&str, &str); 7] = [
    ("@yearly", "H H H H *"),
    ("@annually", "H H H H *"),
    ("@monthly", "H H H * *"),
    ("@weekly", "H H * * H"),
    ("@daily", "H H * * *"),
    ("@midnight", "H H(0-2) * * *"),
    ("@hourly", "H * * * *"),
];

/// The values that one field of a schedule can have.
#[derive(Clone, Copy)]
struct Bounds {
    least: u32,
    greatest: u32,
    /// The greatest value that a bare `H` gives. For days it is 28, so that every month has the day.
    greatest_hashed: u32,
}

const BOUNDS: [Bounds; 5] = [
    Bounds { least: 0, greatest: 59, greatest_hashed: 59 },
    Bounds { least: 0, greatest: 23, greatest_hashed: 23 },
    Bounds { least: 1, greatest: 31, greatest_hashed: 28 },
    Bounds { least: 1, greatest: 12, greatest_hashed: 12 },
    Bounds { least: 0, greatest: 7, greatest_hashed: 6 },
];

/// Chooses the numbers that `H` stands for. Jenkins seeds a `java.util.Random` with a digest of the job's name.
struct JobHash(Random);

impl JobHash {
    fn of(job_name: &str) -> Self {
        let digest = u128::from_be_bytes(Md5::digest(job_name).into());
        let seed = (digest >> 64) as u64 ^ digest as u64;
        Self(Random::new(seed))
    }

    /// `bound` is at most the number of values that a field has.
    fn below(&self, bound: u32) -> u32 {
        self.0.below(bound.cast_signed()).cast_unsigned()
    }

    /// Expands one of a field's comma-separated terms into a list of numbers, if the term is valid.
    fn resolve(&self, term: &str, bounds: Bounds) -> Option<String> {
        let Bounds { least, greatest, greatest_hashed } = bounds;
        let (span, step): (&str, u32) = match term.split_once('/') {
            Some((span, step)) => (span, step.parse().ok()?),
            None => (term, 1),
        };
        let range = |text: &str| {
            let (from, to) = text.split_once('-').unwrap_or((text, text));
            Some((from.parse().ok()?, to.parse().ok()?))
                .filter(|(from, to)| least <= *from && from <= to && *to <= greatest)
        };
        let (from, to) = match span.strip_prefix('H') {
            None if span == "*" => (least, greatest),
            // Jenkins has no `5/15`, which other crons read as `5-59/15`.
            None if term.contains('/') && !span.contains('-') => return None,
            None => range(span)?,
            Some(limits) => {
                let written = || range(limits.strip_prefix('(')?.strip_suffix(')')?);
                let (from, to) = if limits.is_empty() { (least, greatest_hashed) } else { written()? };
                match step {
                    1 => return Some((from + self.below(to - from + 1)).to_string()),
                    2.. if step <= to - from + 1 => (from + self.below(step), to),
                    _ => return None,
                }
            }
        };
        if step == 0 {
            return None;
        }
        let values: Vec<String> = (from..=to).step_by(step as usize).map(|value| value.to_string()).collect();
        Some(values.join(","))
    }
}

/// Returns one timing for each line of `text`, or the first line that is not a valid schedule.
pub fn timings<'a>(text: &'a str, job: &str) -> Result<Vec<Timing>, &'a str> {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).peekable();
    let zone = lines.next_if(|line| line.starts_with("TZ=")).map(|line| line["TZ=".len()..].to_string());
    let hash = JobHash::of(job);
    let timing = |line: &'a str| {
        let written = ALIASES.iter().find(|(alias, _)| *alias == line).map_or(line, |(_, fields)| fields);
        let fields: [&str; 5] = written.split_whitespace().collect::<Vec<_>>().try_into().map_err(|_| line)?;
        let field = |(field, bounds): (&str, _)| match field {
            "*" => Some(field.to_string()),
            _ => Some(field.split(',').map(|term| hash.resolve(term, bounds)).collect::<Option<Vec<_>>>()?.join(",")),
        };
        let fields = fields.into_iter().zip(BOUNDS).map(field).collect::<Option<Vec<_>>>().ok_or(line)?;
        Ok(Timing::Cron { fields: fields.join(" "), zone: zone.clone(), both_days: true })
    };
    lines.map(timing).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(text: &str, job: &str) -> Option<String> {
        let Timing::Cron { fields, .. } = timings(text, job).ok()?.pop()? else { return None };
        Some(fields)
    }

    #[test]
    fn a_hash_gives_the_minutes_that_jenkinss_own_tests_expect() {
        assert_eq!(fields("H 17 * * *", "stuff").unwrap(), "56 17 * * *");
        assert_eq!(fields("TZ=Europe/Oslo\n# Often\n@hourly", "junk").unwrap(), "20 * * * *");
        assert_eq!(fields("H/15 9-13/2 * * 1-2", "stuff").unwrap(), "11,26,41,56 9,11,13 * * 1,2");
    }

    #[test]
    fn what_is_no_schedule_is_refused() {
        for text in [
            "H H",
            "60 * * * *",
            "H/0 * * * *",
            "*/0 * * * *",
            "H(5-1) * * * *",
            "H/61 * * * *",
            "0/5 * * * *",
            "@often",
        ] {
            assert_eq!(fields(text, "job"), None, "{text}");
        }
    }
}
