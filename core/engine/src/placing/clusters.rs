//! Actors that are linked, through any chain or cycle, stream in one cell. A change finds only its own clusters again.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use wpd_base::Bounds;
use wpd_partition::{Assignment, Barrier, Cluster, Placement, Rule};
use wpd_world::Guid;

use crate::db::{Member, settings};
use crate::problems::Owner;
use crate::{Engine, Problem, Severity};

/// Who links to each actor, whether or not that actor is there: pairs of target and source.
#[derive(Default)]
pub(crate) struct Links(BTreeSet<(Guid, Option<Guid>)>);

impl Links {
    pub(super) fn to(&self, target: Guid) -> impl Iterator<Item = Guid> {
        let sources = self.0.range((target, None)..).take_while(move |(to, _)| *to == target);
        sources.filter_map(|(_, source)| *source)
    }

    /// Adds to `touched` an actor of each cluster that this may change.
    pub(super) fn change(&mut self, guid: Guid, old: Option<&Member>, new: Option<&Member>, touched: &mut Vec<Guid>) {
        for target in old.iter().flat_map(|member| member.actor.links()) {
            self.0.remove(&(target, Some(guid)));
            touched.push(target);
        }
        self.0.extend(new.iter().flat_map(|member| member.actor.links()).map(|target| (target, Some(guid))));
        touched.extend(self.to(guid).chain([guid]));
    }
}

impl Engine {
    pub(super) fn cluster(&mut self, mut touched: Vec<Guid>) {
        touched.sort_unstable();
        touched.dedup();
        let mut done = FxHashSet::default();
        for guid in touched {
            let Some(member) = self.cells.actor(guid).filter(|_| !done.contains(&guid)) else { continue };
            let members = self.cluster_of(member);
            done.extend(members.iter().map(|member| member.actor.guid).filter(|_| members.len() > 1));
            let cluster = self.as_one(&members);
            let placement = cluster.placement(settings(&self.db));
            let mut promotion = self.promotion_warning(&members, &cluster.bounds, placement);
            let key = cluster.cell(placement);
            for member in &members {
                let warnings = self.link_warnings(member).into_iter().chain(promotion.take().filter(|_| key.is_some()));
                let warnings = warnings.map(|warning| Problem::new(Severity::Warning, &member.path, warning));
                self.problems.set(Owner::Cluster(member.actor.guid), warnings.collect());
                self.cells.place_actor(member.actor.guid, key.as_ref(), &self.db);
            }
        }
    }

    /// By GUID.
    pub(crate) fn cluster_of(&self, member: &Arc<Member>) -> Vec<Arc<Member>> {
        let (mut members, mut seen, mut next) = (vec![member.clone()], FxHashSet::default(), 0);
        while let Some(from) = members.get(next).cloned() {
            let targets = from.actor.links().filter_map(|guid| self.cells.actor(guid));
            let sources = self.links.to(from.actor.guid).filter_map(|guid| self.cells.actor(guid));
            let joined = (targets.filter(|target| self.barrier(&from, target).is_none()))
                .chain(sources.filter(|source| self.barrier(source, &from).is_none()));
            members.extend(
                joined.filter(|other| other.actor.guid != member.actor.guid && seen.insert(other.actor.guid)).cloned(),
            );
            next += 1;
        }
        members.sort_by_key(|member| member.actor.guid);
        members
    }

    /// `members` is never empty. One with nothing to draw, such as a group, has a say in the place only if all are so.
    pub(crate) fn as_one<'a>(&'a self, members: &'a [Arc<Member>]) -> Cluster<'a> {
        Cluster {
            assignment: self.assignment(&members[0]),
            bounds: Bounds::around(members.iter().filter_map(|member| member.bounds))
                .or_else(|| Bounds::around(members.iter().map(|member| member.placement_bounds())))
                .expect("a cluster has an actor"),
            is_partition_actor: members.iter().all(|member| member.actor.is_partition_actor()),
        }
    }

    fn assignment<'a>(&'a self, member: &'a Member) -> Assignment<'a> {
        Assignment::of(&member.actor, settings(&self.db), &mut Vec::new())
    }

    fn barrier(&self, source: &Member, target: &Member) -> Option<Barrier> {
        self.assignment(source).barrier(&self.assignment(target))
    }

    fn link_warnings(&self, member: &Member) -> Vec<String> {
        let warning = |&guid: &Guid| {
            let Some(target) = self.cells.actor(guid) else {
                return Some(format!("it refers to {guid}, which no actor is"));
            };
            let cause = match self.barrier(member, target)? {
                Barrier::Harmless => return None,
                Barrier::ToEditorOnly => "which only the editor has",
                Barrier::FromAlwaysLoaded => "which can unload while this actor cannot",
                Barrier::Grids => "which is in another grid",
                Barrier::DataLayers => "which has other runtime data layers",
                Barrier::ContentBundles => "which is in another content bundle",
            };
            Some(format!(
                "it refers to {} ({}), {cause}, so the two do not stream together",
                target.label(),
                target.path
            ))
        };
        member.actor.streaming().references.iter().filter_map(warning).collect()
    }

    fn promotion_warning(&self, members: &[Arc<Member>], bounds: &Bounds, placement: Placement) -> Option<String> {
        let outcome = match (placement.square, placement.rule) {
            (Some(square), _) if square.level > settings(&self.db).warn_above_level => {
                format!(
                    "is promoted to level {}, whose cells are {} times as wide and seldom unload",
                    square.level,
                    1u128 << square.level
                )
            }
            (None, Rule::NoFit) => {
                "lies across an axis of the grid, so it fits no cell: it never unloads and has no HLOD".into()
            }
            _ => return None,
        };
        let subject = if members.len() == 1 { "it".into() } else { format!("its cluster of {} actors", members.len()) };
        Some(format!("{subject} spans {:.0} m and {outcome}", bounds.size().max_element()))
    }
}
