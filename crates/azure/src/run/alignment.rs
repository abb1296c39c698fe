//! Matching a job's steps with those of its earlier attempt, though the pipeline may have been edited since.

use std::collections::HashSet;

use super::record::Identity;

/// For each current step, the position of the recorded step that it is. The order of the two lists is kept.
pub fn align(recorded: &[Identity], current: &[Identity]) -> Vec<Option<usize>> {
    let unchanged: HashSet<&Identity> = current.iter().collect();
    let mut positions = Vec::new();
    let mut next = 0;
    for step in current {
        let position = find(step, &recorded[next..], &unchanged).map(|offset| next + offset);
        if let Some(position) = position {
            next = position + 1;
        }
        positions.push(position);
    }
    positions
}

fn find(step: &Identity, remaining: &[Identity], unchanged: &HashSet<&Identity>) -> Option<usize> {
    // Only a recorded step that is no longer there as it was can have been edited or removed.
    let changed = remaining.iter().take_while(|recorded| !unchanged.contains(recorded)).count();
    if remaining.get(changed) == Some(step) {
        return Some(changed);
    }
    // An edit keeps either the step's name or what it does.
    remaining[..changed].iter().position(|recorded| recorded.name == step.name || recorded.digest == step.digest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[derive(Clone, Copy, Debug)]
    enum Edit {
        Keep,
        Rename,
        ChangeInputs,
        Remove,
        InsertBefore,
    }

    const EDITS: &[Edit] = &[Edit::Keep, Edit::Rename, Edit::ChangeInputs, Edit::Remove, Edit::InsertBefore];

    fn step(name: usize, digest: usize) -> Identity {
        Identity { name: name.to_string(), digest: digest as u64 }
    }

    /// Few names and digests, so that steps often repeat.
    fn steps() -> impl Strategy<Value = Vec<Identity>> {
        prop::collection::vec((0..4_usize, 0..4_usize).prop_map(|(name, digest)| step(name, digest)), 0..12)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_job_that_was_not_edited_matches_step_for_step(steps in steps()) {
            prop_assert_eq!(align(&steps, &steps), (0..steps.len()).map(Some).collect::<Vec<_>>());
        }

        #[test]
        fn matches_keep_their_order_and_a_name_or_a_digest(recorded in steps(), current in steps()) {
            let positions = align(&recorded, &current);
            prop_assert!(positions.iter().flatten().is_sorted_by(|earlier, later| earlier < later));
            for (step, position) in current.iter().zip(positions) {
                if let Some(position) = position {
                    prop_assert!(recorded[position].name == step.name || recorded[position].digest == step.digest);
                }
            }
        }

        #[test]
        fn distinct_steps_are_found_again_after_any_edits(edits in prop::collection::vec(select(EDITS), 0..20)) {
            let recorded: Vec<_> = (0..edits.len()).map(|position| step(position, position)).collect();
            let mut expected = Vec::new();
            for (position, edit) in edits.iter().enumerate() {
                let unused = position + 100;
                match edit {
                    Edit::Keep => expected.push((step(position, position), Some(position))),
                    Edit::Rename => expected.push((step(unused, position), Some(position))),
                    Edit::ChangeInputs => expected.push((step(position, unused), Some(position))),
                    Edit::Remove => {}
                    Edit::InsertBefore => {
                        expected.push((step(unused, unused), None));
                        expected.push((step(position, position), Some(position)));
                    }
                }
            }
            let (current, positions): (Vec<_>, Vec<_>) = expected.into_iter().unzip();
            prop_assert_eq!(align(&recorded, &current), positions);
        }
    }
}
