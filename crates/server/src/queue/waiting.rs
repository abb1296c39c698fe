//! Telling from a run's events whether any of it is working, or all of it waits.

use std::collections::BTreeMap;

use pipewright_model::{Event, Masked, NodeId, Note, NoteKind};

/// The stages, jobs and steps of a run that have started and not finished.
#[derive(Default)]
pub struct OpenNodes(BTreeMap<NodeId, OpenNode>);

struct OpenNode {
    key: Masked,
    parent: Option<NodeId>,
    open_children: usize,
    /// What it waits for, until it gets a machine or starts something.
    waits: Option<Masked>,
}

impl OpenNodes {
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Started { node, parent, info, .. } => {
                if let Some(parent) = self.get(*parent) {
                    parent.open_children += 1;
                    parent.waits = None;
                }
                self.0
                    .insert(*node, OpenNode { key: info.key.clone(), parent: *parent, open_children: 0, waits: None });
            }
            Event::Noted { node, note: Note { kind, text } } => match (self.get(*node), kind) {
                (Some(node), NoteKind::Waiting) => node.waits = Some(text.clone()),
                (Some(node), NoteKind::Machine) => node.waits = None,
                _ => {}
            },
            Event::Finished { node, .. } => {
                let parent = self.0.remove(node).and_then(|finished| finished.parent);
                if let Some(parent) = self.get(parent) {
                    parent.open_children = parent.open_children.saturating_sub(1);
                }
            }
            _ => {}
        }
    }

    fn get(&mut self, id: Option<NodeId>) -> Option<&mut OpenNode> {
        self.0.get_mut(&id?)
    }

    /// The nodes at which the run is now. Those around them only wait for these.
    fn innermost(&self) -> impl Iterator<Item = &OpenNode> {
        self.0.values().filter(|node| node.open_children == 0)
    }

    /// Whether all of the run waits for a person, a pool, a lock or another run. It may hold a machine meanwhile.
    pub fn are_all_waiting(&self) -> bool {
        !self.0.is_empty() && self.innermost().all(|node| node.waits.is_some())
    }

    pub fn reasons(&self) -> Vec<String> {
        self.innermost().filter_map(|node| Some(format!("{} is waiting {}", node.key, node.waits.as_ref()?))).collect()
    }
}
