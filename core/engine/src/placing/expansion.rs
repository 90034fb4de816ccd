//! From the actors whose files changed to every descriptor that follows from them, in world space.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use wpd_partition::{Attachments, Expansion, Node};
use wpd_world::Guid;

use crate::problems::Owner;
use crate::sources::duplicate;
use crate::{Engine, Problem, Result};

/// What each actor of the world that has level instances last expanded to.
#[derive(Default)]
pub(crate) struct Instances(FxHashMap<Guid, Expanded>);

#[derive(Default)]
struct Expanded {
    inner: Vec<Guid>,
    levels: BTreeSet<String>,
}

impl Engine {
    /// None for an actor that is gone.
    pub(super) fn expand(&mut self, mut guids: Vec<Guid>) -> Result<Vec<(Guid, Option<Node>)>> {
        let _span = tracing::info_span!("expand").entered();
        self.add_attached(&mut guids);
        let claims_of = |guid: Guid| self.actor_files.claims(guid).chain(self.scenes.claims(guid));
        let mut files: Vec<(Guid, Vec<Node>)> = Vec::new();
        let mut nodes = Vec::with_capacity(guids.len());
        for guid in guids {
            let mut claims = claims_of(guid);
            match (claims.next(), claims.next()) {
                (Some(only), None)
                    if only.actor.levels.is_empty()
                        && only.actor.streaming().parent.is_none()
                        && !self.instances.0.contains_key(&guid) =>
                {
                    self.problems.set(Owner::Expansion(guid), Vec::new());
                    nodes.push((guid, Some(only)));
                }
                (first, second) => {
                    first.iter().for_each(|first| self.levels.ask_for(&first.actor));
                    files.push((guid, first.into_iter().chain(second).chain(claims).collect()));
                }
            }
        }
        let users = self.levels.refresh(&self.tree, &self.index, &self.db, &mut self.problems)?;
        files.extend(users.into_iter().map(|guid| (guid, claims_of(guid).collect())));
        files.sort_by_key(|(guid, _)| *guid);
        files.dedup_by_key(|(guid, _)| *guid);

        let mut attachments = Attachments::new(|guid| Some(claims_of(guid).next()?.actor));
        for (guid, claims) in files {
            let mut problems: Vec<Problem> = claims.iter().skip(1).map(|other| duplicate(other, &claims[0])).collect();
            let expansion = claims.into_iter().next().map(|node| {
                let (actor, fault) = attachments.resolve(&node.actor);
                problems.extend(fault.map(|fault| Problem::from_fault(&node.path, fault)));
                Expansion::of(Node { actor, ..node }, &|path| self.levels.get(path))
            });
            let Expansion { nodes: new, faults, levels } = expansion.unwrap_or_default();
            problems.extend(faults.into_iter().map(|(path, fault)| Problem::from_fault(&path, fault)));
            self.problems.set(Owner::Expansion(guid), problems);

            let old = self.instances.0.remove(&guid).unwrap_or_default();
            self.levels.change_user(guid, &old.levels, &levels);
            if !levels.is_empty() {
                let inner = new.iter().skip(1).map(|node| node.actor.guid).collect();
                self.instances.0.insert(guid, Expanded { inner, levels });
            }
            let present: FxHashSet<Guid> = new.iter().map(|node| node.actor.guid).collect();
            let is_news = |node: &Node| self.cells.actor(node.actor.guid).is_none_or(|known| known.node != *node);
            nodes.extend(new.into_iter().filter(is_news).map(|node| (node.actor.guid, Some(node))));
            nodes.extend(
                old.inner.into_iter().chain([guid]).filter(|guid| !present.contains(guid)).map(|guid| (guid, None)),
            );
        }
        self.levels.release(&self.index, &mut self.problems)?;
        Ok(nodes)
    }

    /// Adds the actors that are attached to any of `guids`, at any depth, and leaves each there once.
    fn add_attached(&self, guids: &mut Vec<Guid>) {
        let (mut added, mut next) = (FxHashSet::default(), 0);
        while let Some(&parent) = guids.get(next) {
            let is_child = |&guid: &Guid| {
                self.cells.actor(guid).is_some_and(|member| member.actor.streaming().parent == Some(parent))
            };
            guids.extend(self.links.to(parent).filter(is_child).filter(|&child| added.insert(child)));
            next += 1;
        }
        guids.sort_unstable();
        guids.dedup();
    }
}
