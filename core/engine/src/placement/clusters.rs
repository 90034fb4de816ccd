//! Actors that are linked, through any chain or cycle, stream in one cell.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use wpd_base::Bounds;
use wpd_partition::{ActorCluster, Assignment, Barrier, Placement, Rule, Splitting};
use wpd_world::{Guid, Settings};

use super::member::{FindActor, Member};

/// Pairs of a link's target and its source, whether or not the target is there.
#[derive(Default)]
pub(crate) struct Links(BTreeSet<(Guid, Option<Guid>)>);

/// A combined actor must also learn when one of its parts is there as well.
fn targets_of(member: &Member) -> impl Iterator<Item = Guid> {
    member.actor.links().chain(member.actor.combined_from().iter().copied())
}

impl Links {
    pub(crate) fn add(&mut self, member: &Member) {
        self.0.extend(targets_of(member).map(|target| (target, Some(member.actor.guid))));
    }

    pub(super) fn remove(&mut self, member: &Member) {
        for target in targets_of(member) {
            self.0.remove(&(target, Some(member.actor.guid)));
        }
    }

    pub(super) fn to(&self, target: Guid) -> impl Iterator<Item = Guid> {
        let sources = self.0.range((target, None)..).take_while(move |(to, _)| *to == target);
        sources.filter_map(|(_, source)| *source)
    }
}

pub(crate) struct Clusters<'a> {
    pub(crate) actors: &'a dyn FindActor,
    pub(crate) links: &'a Links,
    pub(crate) settings: &'a Settings,
}

impl<'a> Clusters<'a> {
    /// The actors of its cluster, by GUID.
    pub(crate) fn around(&self, member: &'a Arc<Member>) -> Vec<&'a Arc<Member>> {
        let mut members = vec![member];
        let mut seen = FxHashSet::default();
        let mut next = 0;
        while let Some(&from) = members.get(next) {
            let targets = from.actor.links().filter_map(|guid| self.actors.actor(guid));
            let sources = self.links.to(from.actor.guid).filter_map(|guid| self.actors.actor(guid));
            let targets = targets.filter(|target| self.joins(from, target));
            for other in targets.chain(sources.filter(|source| self.joins(source, from))) {
                if other != member && seen.insert(other.actor.guid) {
                    members.push(other);
                }
            }
            next += 1;
        }
        members.sort_by_key(|member| member.actor.guid);
        members
    }

    /// `members` is never empty. One with nothing to draw, such as a group, has a say in the place only if all are so.
    pub(crate) fn join(&self, members: &[&'a Arc<Member>]) -> ActorCluster<'a> {
        let around_all = || Bounds::around(members.iter().map(|member| member.placement_bounds()));
        let around_drawn = Bounds::around(members.iter().filter_map(|member| member.bounds()));
        let bounds = around_drawn.or_else(around_all).expect("a cluster has an actor");
        let is_partition_actor = members.iter().all(|member| member.actor.is_partition_actor());
        ActorCluster { assignment: self.assignment(members[0]), bounds, is_partition_actor }
    }

    fn assignment(&self, member: &'a Member) -> Assignment<'a> {
        Assignment::of(&member.actor, self.settings, &mut Vec::new())
    }

    /// An attachment only places what never moves, and so need not keep a large actor whole.
    fn joins(&self, source: &'a Member, target: &'a Member) -> bool {
        let streaming = source.actor.streaming();
        let is_either_split = [source, target].iter().any(|member| member.splitting() == Splitting::Split);
        let is_attached = streaming.parent == Some(target.actor.guid) && !is_either_split;
        (is_attached || streaming.references.contains(&target.actor.guid)) && self.barrier(source, target).is_none()
    }

    fn barrier(&self, source: &'a Member, target: &'a Member) -> Option<Barrier> {
        self.assignment(source).barrier(&self.assignment(target))
    }

    pub(super) fn link_warnings(&self, member: &'a Member) -> Vec<String> {
        let warning = |&guid: &Guid| {
            let Some(target) = self.actors.actor(guid) else {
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
            let label = target.label();
            Some(format!("it refers to {label} ({}), {cause}, so the two do not stream together", target.path()))
        };
        let twin = member.actor.combined_from().iter().find_map(|&guid| self.actors.actor(guid)).map(|part| {
            let label = part.label();
            let path = part.path();
            format!(
                "its part {label} is in the world too ({path}), and so is drawn twice; `wpd split` undoes the combining"
            )
        });
        member.actor.streaming().references.iter().filter_map(warning).chain(twin).collect()
    }

    pub(super) fn promotion_warning(&self, actors: usize, bounds: &Bounds, placement: Placement) -> Option<String> {
        let outcome = match (placement.square.map(|square| square.level), placement.rule) {
            (Some(level), _) if level > self.settings.warn_above_level => {
                let times = 1u128 << level;
                format!("is promoted to level {level}, whose cells are {times} times as wide and seldom unload")
            }
            (None, Rule::NoFit) => {
                "lies across an axis of the grid, so it fits no cell: it never unloads and has no HLOD".into()
            }
            _ => return None,
        };
        let subject = if actors == 1 { "it".into() } else { format!("its cluster of {actors} actors") };
        Some(format!("{subject} spans {:.0} m and {outcome}", bounds.size().max_element()))
    }
}
