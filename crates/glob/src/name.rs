//! The pattern for one name in a path.

use crate::PatternError;

/// Parsing and matching recurse once for each level.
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
        _ if tokens.iter().any(|token| matches!(token, Token::Group(..))) => matches_with_groups(tokens, name),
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

/// For each place in a name, from before its first character to after its last, whether a match can stand there.
type Places = Vec<bool>;

fn only(place: usize, name: &[char]) -> Places {
    (0..=name.len()).map(|at| at == place).collect()
}

fn unite(places: &mut Places, more: &Places) {
    places.iter_mut().zip(more).for_each(|(place, other)| *place |= other);
}

fn matches_with_groups(tokens: &[Token], name: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    advance(tokens, &name, vec![only(0, &name)])[0][name.len()]
}

/// Moves each of `rows` on over `tokens`. Taking all rows at once visits each token once, however groups nest.
fn advance(tokens: &[Token], name: &[char], mut rows: Vec<Places>) -> Vec<Places> {
    for token in tokens {
        let ends = if let Token::Group(kind, parts) = token { ends_of_group(*kind, parts, name) } else { Vec::new() };
        for row in &mut rows {
            match token {
                Token::Star => (1..row.len()).for_each(|at| row[at] |= row[at - 1]),
                Token::Group(..) => {
                    let starts = std::mem::replace(row, vec![false; name.len() + 1]);
                    ends.iter().zip(starts).filter(|(_, starts)| *starts).for_each(|(ends, _)| unite(row, ends));
                }
                _ => {
                    (0..name.len()).rev().for_each(|at| row[at + 1] = row[at] && takes(token, name[at]));
                    row[0] = false;
                }
            }
        }
    }
    rows
}

/// For each place at which a group starts, where it can end.
fn ends_of_group(kind: char, parts: &[Vec<Token>], name: &[char]) -> Vec<Places> {
    let mut ends = vec![vec![false; name.len() + 1]; name.len() + 1];
    for part in parts {
        let of_part = advance(part, name, (0..=name.len()).map(|start| only(start, name)).collect());
        ends.iter_mut().zip(&of_part).for_each(|(ends, more)| unite(ends, more));
    }
    // From the back, so that a repetition can build on the finished rows after it.
    for start in (0..=name.len()).rev() {
        let (earlier, later) = ends.split_at_mut(start + 1);
        let row = &mut earlier[start];
        match kind {
            '!' => row[start..].iter_mut().for_each(|place| *place = !*place),
            '*' | '+' => (start + 1..).zip(later).for_each(|(end, onward)| {
                if row[end] {
                    unite(row, onward);
                }
            }),
            _ => {}
        }
        row[start] |= matches!(kind, '*' | '?');
    }
    ends
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn nested_groups_do_not_multiply_the_work() {
        let matches =
            |pattern: &str| matches(&parse(&Vec::from_iter(pattern.chars()), true, 0).unwrap(), &"a".repeat(255));
        assert_eq!(["*!(*!(*!(*)))b", "*(*(*(a)|b))", "+(+(aa))", "+(aaa|b)"].map(matches), [false, true, false, true]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_quick_matcher_agrees_with_the_general_one(pattern in r"(a|é|\*|\?|\[!a\]){0,7}", name in "[aé]{0,7}") {
            let tokens = parse(&Vec::from_iter(pattern.chars()), true, 0).unwrap();
            prop_assert_eq!(matches(&tokens, &name), matches_with_groups(&tokens, &name));
        }

        #[test]
        fn a_negated_group_matches_exactly_what_the_plain_one_does_not(inner in r"[ab*?|]{0,6}", name in "[ab]{0,6}") {
            let with = |kind| matches(&parse(&Vec::from_iter(format!("{kind}({inner})").chars()), true, 0).unwrap(), &name);
            prop_assert_ne!(with('!'), with('@'));
        }
    }
}
