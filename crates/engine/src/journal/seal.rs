//! Taking secrets out of a value, so that those which the user supplies again can be put back.

use aho_corasick::{AhoCorasick, MatchKind};
use pipewright_config::Settings;
use serde_json::Value;

use crate::Masker;

/// What stands around a secret's name. Neither an argument nor the environment can hold a NUL.
const OPENING: &str = "\0<";
const CLOSING: &str = ">\0";

pub struct Seals {
    /// Each secret's name and value.
    secrets: Vec<(String, String)>,
    finder: Option<AhoCorasick>,
}

impl Seals {
    pub fn of(settings: &Settings) -> Self {
        let own = settings.secrets.iter().map(|(name, secret)| (name.clone(), secret));
        let in_groups = settings.groups.iter().flat_map(|(group, members)| {
            members.secrets.iter().map(move |(name, secret)| (format!("{group}/{name}"), secret))
        });
        let supplied = own.chain(in_groups).filter_map(|(name, secret)| Some((name, secret.value()?.to_string())));
        let secrets: Vec<_> = supplied.filter(|(_, value)| !value.is_empty()).collect();
        let build =
            || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(secrets.iter().map(|it| &it.1));
        Self { finder: (!secrets.is_empty()).then(build).and_then(Result::ok), secrets }
    }

    /// Says whether [`Self::open`] can undo it.
    pub fn close(&self, value: &mut Value, masker: &Masker) -> bool {
        let mut whole = true;
        if masker.has_secrets() {
            change_texts(value, &mut |text| {
                let masked = masker.mask(text);
                if masked == *text {
                    return;
                }
                // Names will do only if they cover exactly what the masker does.
                if self.replace(text, |_| masker.stars().into()) == masked {
                    *text = self.replace(text, |name| format!("{OPENING}{name}{CLOSING}"));
                } else {
                    (*text, whole) = (masked, false);
                }
            });
        }
        whole
    }

    fn replace(&self, text: &str, stand_in: impl Fn(&str) -> String) -> String {
        let (mut replaced, mut done) = (String::new(), 0);
        for found in self.finder.iter().flat_map(|finder| finder.find_iter(text)) {
            replaced.extend([&text[done..found.start()], &stand_in(&self.secrets[found.pattern().as_usize()].0)]);
            done = found.end();
        }
        replaced + &text[done..]
    }

    /// Says whether every secret was at hand.
    pub fn open(&self, value: &mut Value) -> bool {
        let mut whole = true;
        change_texts(value, &mut |text| {
            let mut pieces = text.split(OPENING);
            let mut opened = pieces.next().unwrap_or_default().to_string();
            for piece in pieces {
                let Some((name, rest)) = piece.split_once(CLOSING) else {
                    opened.extend([OPENING, piece]);
                    continue;
                };
                let secret = self.secrets.iter().find(|(known, _)| known == name);
                whole &= secret.is_some();
                opened.extend([secret.map_or("***", |(_, value)| value), rest]);
            }
            *text = opened;
        });
        whole
    }
}

fn change_texts(value: &mut Value, change: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| change_texts(item, change)),
        Value::Object(fields) => {
            for (mut name, mut item) in std::mem::take(fields) {
                change(&mut name);
                change_texts(&mut item, change);
                fields.insert(name, item);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use pipewright_config::Secret;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_supplied_secret_comes_back_and_no_part_of_another_is_left() {
        let mut settings = Settings::default();
        settings.secrets.insert("key".into(), Secret::new("hunter2"));
        let (seals, masker) = (Seals::of(&settings), Masker::new("***"));
        ["hunter2", "hunter2-and-more"].iter().for_each(|secret| masker.add(secret));

        let mut value = json!({"a hunter2": ["hunter2!"]});
        assert!(seals.close(&mut value, &masker) && !value.to_string().contains("hunter"));
        assert!(!Seals::of(&Settings::default()).open(&mut value.clone()));
        assert!(seals.open(&mut value) && value == json!({"a hunter2": ["hunter2!"]}));

        let mut value = json!("hunter2-and-more");
        assert!(!seals.close(&mut value, &masker) && value == "***");
    }
}
