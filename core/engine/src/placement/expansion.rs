//! Leads from the actors whose files changed to every descriptor that follows from them, in world space.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use wpd_partition::{Attachments, Expansion, Node};
use wpd_world::Guid;

use super::member::FindActor;
use crate::error::Result;
use crate::journal::Journal;
use crate::problems::{Owner, Problem};
use crate::sources::{Sources, duplicate};

const MAX_LIST: usize = 256;

/// What each actor of the world that has level instances last expanded to.
///
/// It is copied only if it changes while a snapshot holds it.
#[derive(Clone, Default)]
pub(crate) struct Instances(Arc<FxHashMap<Guid, Arc<ExpandedLevel>>>);

#[derive(Clone, Default)]
struct ExpandedLevel {
    inner: Vec<Guid>,
    levels: BTreeSet<String>,
}

pub(crate) struct ChangedNodes {
    /// Actors of the world that have no parent and no level instances. As a world opens they are nearly all, so they
    /// come in short lists, whose memory serves their members as they are placed.
    pub(super) plain: Vec<Vec<Node>>,
    pub(super) others: Vec<ChangedNode>,
}

pub(super) struct ChangedNode {
    pub(super) guid: Guid,
    /// The actor of the world that it comes from, which is itself unless it is inside a level instance.
    pub(super) root: Guid,
    /// None if it is gone.
    pub(super) node: Option<Node>,
}

impl ChangedNode {
    /// It is to be placed for its own sake.
    pub(super) fn of(node: Node) -> Self {
        Self { guid: node.actor.guid, root: node.actor.guid, node: Some(node) }
    }
}

impl Instances {
    /// Gives each actor inside a level instance, with the actor of the world that it comes from.
    pub(super) fn roots(&self) -> impl Iterator<Item = (Guid, Guid)> {
        self.0.iter().flat_map(|(&root, instance)| instance.inner.iter().map(move |&inner| (inner, root)))
    }

    pub(super) fn expand(
        &mut self,
        guids: Vec<Guid>,
        placed: &dyn FindActor,
        sources: &mut Sources,
        journal: &mut Journal,
    ) -> Result<ChangedNodes> {
        let mut plain: Vec<Vec<Node>> = Vec::new();
        let mut changed = Vec::new();
        let mut compound = BTreeSet::new();
        for guids in guids.chunks(MAX_LIST) {
            sources.prefetch_claims(guids);
            let plain = plain.push_mut(Vec::with_capacity(guids.len()));
            for &guid in guids {
                let mut claims = sources.claims(guid);
                let first = claims.next();
                let is_only = claims.next().is_none();
                drop(claims);
                let is_plain = |node: &Node| node.actor.levels.is_empty() && node.actor.streaming().parent.is_none();
                if is_only && first.as_ref().is_some_and(is_plain) && !self.0.contains_key(&guid) {
                    journal.problems.clear(Owner::Expansion(guid));
                    plain.extend(first);
                    continue;
                }
                if let Some(first) = first {
                    sources.levels_mut().ask_for(&first.actor);
                }
                compound.insert(guid);
            }
        }
        compound.extend(sources.levels_mut().refresh(journal)?);

        let mut level_uses = Vec::new();
        let mut attachments = Attachments::new(|guid| Some(sources.claims(guid).next()?.actor));
        for root in compound {
            let claims: Vec<Node> = sources.claims(root).collect();
            let mut problems: Vec<Problem> = claims.iter().skip(1).map(|other| duplicate(other, &claims[0])).collect();
            let mut expansion = Expansion::default();
            if let Some(node) = claims.into_iter().next() {
                let (actor, fault) = attachments.resolve(&node.actor);
                problems.extend(fault.map(|fault| Problem::from_fault(&node.path(), fault)));
                expansion = Expansion::of(Node { actor, ..node }, &|path| sources.levels().get(path));
            }
            let Expansion { nodes, faults, levels } = expansion;
            problems.extend(faults.into_iter().map(|(path, fault)| Problem::from_fault(&path, fault)));
            journal.problems.set(Owner::Expansion(root), problems);

            let old = if self.0.contains_key(&root) { Arc::make_mut(&mut self.0).remove(&root) } else { None };
            let old = Arc::unwrap_or_clone(old.unwrap_or_default());
            level_uses.push((root, old.levels, levels.clone()));
            if !levels.is_empty() {
                let inner = nodes.iter().skip(1).map(|node| node.actor.guid).collect();
                Arc::make_mut(&mut self.0).insert(root, Arc::new(ExpandedLevel { inner, levels }));
            }
            let present: FxHashSet<Guid> = nodes.iter().map(|node| node.actor.guid).collect();
            let differs = |node: &Node| placed.actor(node.actor.guid).is_none_or(|known| known.node != *node);
            let new = nodes.into_iter().filter(differs);
            changed.extend(new.map(|node| ChangedNode { guid: node.actor.guid, root, node: Some(node) }));
            let gone = old.inner.into_iter().chain([root]).filter(|guid| !present.contains(guid));
            changed.extend(gone.map(|guid| ChangedNode { guid, root, node: None }));
        }
        drop(attachments);
        for (user, old, new) in level_uses {
            sources.levels_mut().change_user(user, &old, &new);
        }
        sources.levels_mut().release(journal)?;
        Ok(ChangedNodes { plain, others: changed })
    }
}
