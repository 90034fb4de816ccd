//! Takes changed actors to their cells: file → attachments → level instances → bounds → cluster → cell.
//!
//! Each step reaches only what the change touches, through reverse indexes.

mod clusters;
mod expansion;
mod kept_bounds;

use std::collections::HashSet;
use std::sync::Arc;

use wpd_partition::{Assignment, Node, Representation, represent};
use wpd_world::{Actor, Guid};

use crate::db::{AssetInput, Member, settings};
use crate::problems::Owner;
use crate::sources::Assets;
use crate::{Engine, Problem, Result, Severity};
pub(crate) use clusters::Links;
pub(crate) use expansion::Instances;
pub(crate) use kept_bounds::KeptBounds;

impl Engine {
    /// Places `unchanged` anew, and with them the actors whose files, parents, levels or assets have changed.
    pub(crate) fn place(&mut self, mut unchanged: Vec<Guid>) -> Result<()> {
        let (mut changed, displaced) = self.actor_files.take_changed();
        unchanged.extend(self.refresh_scenes(&mut changed)?);
        let mut nodes = self.expand(changed)?;
        let components = nodes.iter().flat_map(|(_, node)| node).flat_map(|node| &node.actor.components);
        for asset in components.flat_map(|component| component.assets()) {
            self.assets.input_for(asset, &self.db);
        }
        let span = tracing::info_span!("load assets").entered();
        unchanged.extend(self.assets.refresh(
            &self.tree,
            &self.library,
            &self.index,
            &mut self.db,
            &mut self.problems,
        )?);
        drop(span);
        nodes.extend(unchanged.into_iter().filter_map(|guid| Some((guid, Some(self.cells.actor(guid)?.node.clone())))));
        // Stable, so that of two for one actor the new one stays.
        nodes.sort_by_key(|(guid, _)| *guid);
        nodes.dedup_by_key(|(guid, _)| *guid);

        let _span = tracing::info_span!("place").entered();
        let (mut maybe_unused, mut to_cluster) = (HashSet::<AssetInput>::new(), Vec::with_capacity(nodes.len()));
        self.cells.reserve(nodes.len());
        for (guid, node) in nodes {
            let new = node.map(|node| self.measure(node, displaced.get(&guid))).transpose()?.map(Arc::new);
            if new.is_none() {
                self.kept_bounds.release(guid, &self.index)?;
                [Owner::Actor(guid), Owner::Cluster(guid)]
                    .into_iter()
                    .for_each(|owner| self.problems.set(owner, Vec::new()));
            }
            let old = self.cells.set_actor(guid, new.clone());
            let [old_assets, new_assets] =
                [&old, &new].map(|member| member.as_ref().map_or(&[][..], |member| &member.assets));
            self.assets.change_user(guid, old_assets, new_assets);
            maybe_unused.extend(old_assets);
            self.links.change(guid, old.as_deref(), new.as_deref(), &mut to_cluster);
        }
        self.assets.release(maybe_unused, &mut self.problems);
        self.cluster(to_cluster);
        Ok(())
    }

    /// `displaced` is what its file said before this change.
    fn measure(&mut self, node: Node, displaced: Option<&Arc<Actor>>) -> Result<Member> {
        let guid = node.actor.guid;
        let assets = node.actor.components.iter().flat_map(|component| component.assets());
        let assets = assets.map(|asset| self.assets.input_for(asset, &self.db)).collect();
        let mut member =
            Member { node, assets, bounds: None, layer: None, reason: wpd_partition::Reason::DrawsNothing };
        let own_bounds = member.components().map(|(_, assets)| self.assets.bounds(assets[0]));
        let (drawn, stated) = (member.actor.bounds(&own_bounds.collect::<Vec<_>>()), member.actor.stated_bounds());
        member.bounds = stated.or(drawn);

        let lacks_level = member.bounds.is_none() && member.broken_by.is_some() && !member.actor.levels.is_empty();
        let is_unknown = lacks_level || member.assets.iter().any(|asset| asset.content(&self.db).is_none());
        if is_unknown && stated.is_none() {
            let from_file = |actor: &Arc<Actor>| {
                let stored =
                    actor.components.iter().map(|component| Assets::stored_bounds(&component.asset, &self.index));
                actor.bounds(&stored.collect::<Vec<_>>()).filter(|_| actor.streaming().parent.is_none())
            };
            let earlier = || self.cells.actor(guid).map_or_else(|| from_file(displaced?), |old| old.bounds);
            member.bounds = self.kept_bounds.keep(guid, earlier, &self.index)?.or(member.bounds);
        } else {
            self.kept_bounds.release(guid, &self.index)?;
        }

        let mut warnings = Vec::new();
        let layer = Assignment::of(&member.node.actor, settings(&self.db), &mut warnings).hlod_layer;
        if let Some(written) = (!warnings.is_empty()).then(|| self.levels.as_written(&member.path)).flatten() {
            // The instance's own mistakes are not its level's.
            warnings.clear();
            Assignment::of(&written.actor, settings(&self.db), &mut warnings);
        }
        // What cannot be read may have something to draw, so it must be able to block its HLOD.
        let may_draw = stated.map_or(member.bounds, |_| drawn).is_some()
            || member.assets.iter().any(|asset| asset.broken_by(&self.db).is_some());
        member.reason = represent(&member.node.actor, layer, may_draw);
        let has_hlod = matches!(member.reason.representation(), Representation::Batch | Representation::Proxy);
        member.layer = layer.filter(|_| has_hlod).map(|layer| layer.name().clone());
        let warnings = warnings.into_iter().map(|warning| Problem::new(Severity::Warning, &member.path, warning));
        self.problems.set(Owner::Actor(guid), warnings.collect());
        Ok(member)
    }
}
