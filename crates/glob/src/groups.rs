//! Matches a name against a pattern that has groups such as `+(a|b)`.
//!
//! Backtracking could take exponential time on these. So the matcher tracks the set of all positions in the name that
//! the tokens so far can reach, and the name matches if its end is in the last set.

use crate::name::{GroupKind, Token};

/// A set of positions in a name, with one flag for each from before its first character to after its last.
type Positions = Vec<bool>;

fn no_positions(name: &[char]) -> Positions {
    vec![false; name.len() + 1]
}

fn only(position: usize, name: &[char]) -> Positions {
    let mut positions = no_positions(name);
    positions[position] = true;
    positions
}

fn add_all(positions: &mut Positions, more: &Positions) {
    for (position, is_in_more) in positions.iter_mut().zip(more) {
        *position |= is_in_more;
    }
}

pub(crate) fn matches(tokens: &[Token], name: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    let mut reached = [only(0, &name)];
    advance(tokens, &name, &mut reached);
    reached[0][name.len()]
}

/// Replaces each of `sets` with the positions that can be reached from it by matching `tokens`.
///
/// All sets are moved together so that each token is visited once, however deeply groups nest.
fn advance(tokens: &[Token], name: &[char], sets: &mut [Positions]) {
    for token in tokens {
        match token {
            Token::Star => {
                for positions in sets.iter_mut() {
                    advance_over_star(positions);
                }
            }
            Token::Group(kind, alternatives) => {
                let ends_by_start = group_ends(*kind, alternatives, name);
                for positions in sets.iter_mut() {
                    advance_over_group(&ends_by_start, name, positions);
                }
            }
            _ => {
                for positions in sets.iter_mut() {
                    advance_over_character(token, name, positions);
                }
            }
        }
    }
}

fn advance_over_star(positions: &mut Positions) {
    if let Some(first) = positions.iter().position(|is_reached| *is_reached) {
        positions[first..].fill(true);
    }
}

fn advance_over_group(ends_by_start: &[Positions], name: &[char], positions: &mut Positions) {
    let mut reached = no_positions(name);
    for (start, ends) in ends_by_start.iter().enumerate() {
        if positions[start] {
            add_all(&mut reached, ends);
        }
    }
    *positions = reached;
}

fn advance_over_character(token: &Token, name: &[char], positions: &mut Positions) {
    // Going backwards reads each flag before it is overwritten.
    for (index, c) in name.iter().enumerate().rev() {
        positions[index + 1] = positions[index] && token.accepts(*c);
    }
    positions[0] = false;
}

/// Returns, for each position at which a group could start, the positions at which it can end.
fn group_ends(kind: GroupKind, alternatives: &[Vec<Token>], name: &[char]) -> Vec<Positions> {
    let mut ends_by_start = vec![no_positions(name); name.len() + 1];
    for alternative in alternatives {
        let mut reached: Vec<Positions> = (0..=name.len()).map(|start| only(start, name)).collect();
        advance(alternative, name, &mut reached);
        for (ends, more) in ends_by_start.iter_mut().zip(&reached) {
            add_all(ends, more);
        }
    }
    // So far, the sets are those of matching exactly one alternative. They are adjusted for the group's kind from the
    // last start to the first, so that a repetition can build on the finished sets of later starts.
    for start in (0..=name.len()).rev() {
        let (up_to_start, later) = ends_by_start.split_at_mut(start + 1);
        let ends = &mut up_to_start[start];
        match kind {
            GroupKind::AnythingBut => {
                for is_end in &mut ends[start..] {
                    *is_end = !*is_end;
                }
            }
            GroupKind::ZeroOrMore | GroupKind::OneOrMore => {
                for (end, ends_of_repetition) in (start + 1..).zip(later) {
                    if ends[end] {
                        add_all(ends, ends_of_repetition);
                    }
                }
            }
            GroupKind::ZeroOrOne | GroupKind::ExactlyOne => {}
        }
        if matches!(kind, GroupKind::ZeroOrMore | GroupKind::ZeroOrOne) {
            ends[start] = true;
        }
    }
    ends_by_start
}
