//! The pattern for one name in a path.

use std::collections::BTreeSet;

use crate::PatternError;

/// Each level of `!(…)` multiplies the work by the length of the name.
pub(crate) const MAX_GROUP_DEPTH: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Token {
    Char(char),
    AnyChar,
    Star,
    Class {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
    /// `?(…)`, `*(…)`, `+(…)`, `@(…)` or `!(…)`.
    Group(char, Vec<Vec<Token>>),
}

/// Without `extended`, only `*` and `?` mean anything. A bracket that is never closed is itself.
pub(crate) fn parse(text: &[char], extended: bool, depth: usize) -> Result<Vec<Token>, PatternError> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    while let [first, after @ ..] = rest {
        let (token, next) = match (first, after) {
            ('?' | '*' | '+' | '@' | '!', ['(', inside @ ..]) if extended && alternatives(inside).is_some() => {
                if depth == MAX_GROUP_DEPTH {
                    return Err(PatternError::TooDeep);
                }
                let (parts, next) = alternatives(inside).unwrap_or_default();
                let parts = parts.into_iter().map(|part| parse(part, true, depth + 1));
                (Token::Group(*first, parts.collect::<Result<_, _>>()?), next)
            }
            ('[', _) if extended => class(after).unwrap_or((Token::Char('['), after)),
            ('\\', [escaped, next @ ..]) if extended => (Token::Char(*escaped), next),
            ('*', _) => (Token::Star, after),
            ('?', _) => (Token::AnyChar, after),
            _ => (Token::Char(*first), after),
        };
        tokens.push(token);
        rest = next;
    }
    Ok(tokens)
}

/// The parts between `|` up to the closing parenthesis, and what follows that.
fn alternatives(text: &[char]) -> Option<(Vec<&[char]>, &[char])> {
    let (mut parts, mut start, mut open) = (Vec::new(), 0, 0);
    for (at, c) in text.iter().enumerate() {
        match c {
            '(' => open += 1,
            ')' if open > 0 => open -= 1,
            '|' | ')' if open == 0 => {
                parts.push(&text[start..at]);
                start = at + 1;
                if *c == ')' {
                    return Some((parts, &text[start..]));
                }
            }
            _ => {}
        }
    }
    None
}

fn class(text: &[char]) -> Option<(Token, &[char])> {
    let negated = matches!(text.first()?, '!' | '^');
    let text = &text[usize::from(negated)..];
    // A `]` that comes first is a member.
    let end = 1 + text.get(1..)?.iter().position(|c| *c == ']')?;
    let (mut members, mut ranges) = (&text[..end], Vec::new());
    while let [low, rest @ ..] = members {
        let (high, rest) = if let ['-', high, rest @ ..] = rest { (high, rest) } else { (low, rest) };
        ranges.push((*low, *high));
        members = rest;
    }
    Some((Token::Class { negated, ranges }, &text[end + 1..]))
}

pub(crate) fn matches(tokens: &[Token], name: &str) -> bool {
    match tokens {
        [Token::Star] => true,
        _ if tokens.iter().any(|token| matches!(token, Token::Group(..))) => {
            let name: Vec<char> = name.chars().collect();
            ends(tokens, &name, BTreeSet::from([0])).contains(&name.len())
        }
        _ => matches_without_groups(tokens, name),
    }
}

fn takes(token: &Token, c: char) -> bool {
    match token {
        Token::Char(wanted) => *wanted == c,
        Token::Class { negated, ranges } => ranges.iter().any(|(low, high)| (*low..=*high).contains(&c)) != *negated,
        _ => true,
    }
}

/// Only the latest star ever needs to take more, so nothing else is tried again.
fn matches_without_groups(mut tokens: &[Token], name: &str) -> bool {
    let (mut rest, mut retry) = (name.chars(), None);
    loop {
        let mut after = rest.clone();
        match (tokens, after.next()) {
            ([Token::Star, others @ ..], _) => (tokens, retry) = (others, Some((others, rest.clone()))),
            ([], None) => return true,
            ([token, others @ ..], Some(c)) if takes(token, c) => (tokens, rest) = (others, after),
            _ => match &mut retry {
                Some((others, from)) if !from.as_str().is_empty() => {
                    from.next();
                    (tokens, rest) = (*others, from.clone());
                }
                _ => return false,
            },
        }
    }
}

/// Every place in `name` at which `tokens` can end, having begun at one of `starts`.
pub(crate) fn ends(tokens: &[Token], name: &[char], starts: BTreeSet<usize>) -> BTreeSet<usize> {
    tokens.iter().fold(starts, |starts, token| match token {
        Token::Star => starts.first().into_iter().flat_map(|first| *first..=name.len()).collect(),
        Token::Group(kind, parts) => {
            let once = |from: &BTreeSet<usize>| -> BTreeSet<usize> {
                parts.iter().flat_map(|part| ends(part, name, from.clone())).collect()
            };
            if *kind == '!' {
                let others = |start: &usize| &(*start..=name.len()).collect::<BTreeSet<_>>() - &once(&[*start].into());
                return starts.iter().flat_map(others).collect();
            }
            let mut reached = once(&starts);
            let mut fresh = if matches!(kind, '*' | '+') { reached.clone() } else { BTreeSet::new() };
            while !fresh.is_empty() {
                fresh = &once(&fresh) - &reached;
                reached.extend(&fresh);
            }
            if matches!(kind, '*' | '?') { &reached | &starts } else { reached }
        }
        _ => starts.iter().filter(|at| name.get(**at).is_some_and(|c| takes(token, *c))).map(|at| at + 1).collect(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_quick_matcher_agrees_with_the_general_one(pattern in r"(a|é|\*|\?|\[!a\]){0,7}", name in "[aé]{0,7}") {
            let tokens = parse(&Vec::from_iter(pattern.chars()), true, 0).unwrap();
            let chars = Vec::from_iter(name.chars());
            prop_assert_eq!(matches(&tokens, &name), ends(&tokens, &chars, [0].into()).contains(&chars.len()));
        }

        #[test]
        fn a_negated_group_matches_exactly_what_the_plain_one_does_not(inner in r"[ab*?|]{0,6}", name in "[ab]{0,6}") {
            let with = |kind| matches(&parse(&Vec::from_iter(format!("{kind}({inner})").chars()), true, 0).unwrap(), &name);
            prop_assert_ne!(with('!'), with('@'));
        }
    }
}
