//! Takes what has changed in the sources, and gives the edits of the cells.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::{FxBuildHasher, FxHashSet};
use wpd_base::Bounds;
use wpd_cache::Index;
use wpd_partition::{Assignment, Node, Representation, Splitting, represent};
use wpd_world::{Actor, Grid, Guid, Role, Settings};

use super::clusters::{Clusters, Links};
use super::division::{Divisions, Surroundings};
use super::expansion::{ChangedNode, ChangedNodes, Instances};
use super::kept_bounds::KeptBounds;
use super::member::{CellEdits, Destination, FindActor, Member, Treatment, with_assets};
use super::placed_actors::{PlacedActor, PlacedActors};
use crate::error::Result;
use crate::guid_table::HasGuid;
use crate::journal::{Journal, Query};
use crate::problems::{Owner, Problem, Problems, Severity};
use crate::sources::{Assets, LoadedAsset, Sources};

/// So many actors are looked up ahead.
const PREFETCHED: usize = 64;

#[derive(Default)]
pub(crate) struct Placer {
    settings: Arc<Settings>,
    actors: PlacedActors,
    links: Links,
    instances: Instances,
    kept_bounds: KeptBounds,
    divisions: Divisions,
    /// These actors of the world stay as they were until their assets have been loaded.
    awaiting_assets: Vec<Guid>,
    to_expand: Vec<Guid>,
    /// These name grids or layers that broken settings may well have, so they get no warning until those are mended.
    awaiting_settings: Vec<Guid>,
    edits: CellEdits,
}

/// The settings that can move any actor. A layer's own are not among them.
fn global_rules(settings: &Settings) -> impl PartialEq {
    let grids: Vec<Grid> = settings.grids.iter().map(|grid| Grid { loading_range: 0.0, ..grid.clone() }).collect();
    let layers: Vec<_> = settings.layers.iter().map(|layer| layer.name()).collect();
    let Settings { runtime_hash, default_hlod_layer, data_layers, warn_above_level, split_large_actors, .. } = settings;
    (grids, layers, runtime_hash, default_hlod_layer, data_layers, warn_above_level, split_large_actors)
}

impl Placer {
    pub(crate) fn open(index: &Index) -> Result<Self> {
        Ok(Self { kept_bounds: KeptBounds::open(index)?, ..Self::default() })
    }

    pub(crate) fn actors(&self) -> &dyn FindActor {
        &self.actors
    }

    pub(crate) fn instances(&self) -> &Instances {
        &self.instances
    }

    pub(crate) fn take_edits(&mut self) -> CellEdits {
        std::mem::take(&mut self.edits)
    }

    /// Call it when assets have been loaded.
    pub(crate) fn resume(&mut self) {
        self.to_expand.append(&mut self.awaiting_assets);
    }

    /// Finds the descriptors that have changed, and asks for their assets. The caller may load those before it places them.
    pub(crate) fn expand(&mut self, sources: &mut Sources, journal: &mut Journal) -> Result<ChangedNodes> {
        let _span = tracing::info_span!("expand").entered();
        let mut changed = sources.take_changed_actors();
        changed.append(&mut self.to_expand);
        self.add_attached(&mut changed);
        let nodes = self.instances.expand(changed, &self.actors, sources, journal)?;
        sources.add_layers_of_levels(journal)?;
        // Most actors share their components with others.
        let mut seen = FxHashSet::default();
        for node in nodes.plain.iter().flatten().chain(nodes.others.iter().flat_map(|changed| &changed.node)) {
            if seen.insert(node.actor.components.as_ptr()) {
                assets_of(node, sources.assets_mut());
            }
        }
        Ok(nodes)
    }

    /// Adds the actors that are attached to any of `guids`, at any depth, and leaves each there once.
    fn add_attached(&self, guids: &mut Vec<Guid>) {
        let mut added = FxHashSet::default();
        let mut next = 0;
        while let Some(&parent) = guids.get(next) {
            for source in self.links.to(parent).filter_map(|guid| self.actors.actor(guid)) {
                if source.actor.streaming().parent == Some(parent) && added.insert(source.actor.guid) {
                    guids.push(source.actor.guid);
                }
            }
            next += 1;
        }
        keep_first_of_each(guids);
    }

    /// It also places the actors whose assets or settings have changed.
    pub(crate) fn place(
        &mut self,
        ChangedNodes { plain, others }: ChangedNodes,
        sources: &mut Sources,
        journal: &mut Journal,
    ) -> Result<()> {
        let mut affected = self.change_settings(&sources.settings().settings);
        let users = sources.assets_mut().take_changed_users();
        affected.extend(users.into_iter().map(|user| self.actors.guid_of(user)));
        if sources.settings().broken_by.is_none() {
            affected.append(&mut self.awaiting_settings);
        }
        let count = plain.iter().map(Vec::len).sum::<usize>() + others.len();
        let _span = (count > 0 || !affected.is_empty()).then(|| tracing::info_span!("place").entered());
        let mut to_cluster = Vec::with_capacity(count);
        self.actors.make_room_for(count);
        affected.sort_unstable();
        affected.dedup();
        let as_it_is = |guid| Some(self.actors.actor(guid)?.node.clone());
        let unchanged: Vec<Node> = affected.into_iter().filter_map(as_it_is).collect();
        let mut treatments = FxHashSet::default();
        let lists =
            [unchanged].into_iter().chain(plain).map(|nodes| Vec::from_iter(nodes.into_iter().map(ChangedNode::of)));
        for list in lists.chain([others]) {
            self.actors.prefetch(&Vec::from_iter(list.iter().map(|changed| changed.guid)));
            for changed in list {
                self.place_node(changed, &mut treatments, &mut to_cluster, sources, journal)?;
            }
        }
        to_cluster.extend(self.divisions.ground_map.take_affected());
        self.cluster(to_cluster, sources.assets_mut(), &mut journal.problems);
        if self.awaiting_assets.is_empty() {
            sources.assets_mut().release_unused(&mut journal.problems);
        }
        Ok(())
    }

    /// One whose assets have yet to be loaded waits for them.
    fn place_node(
        &mut self,
        ChangedNode { guid, root, node }: ChangedNode,
        treatments: &mut FxHashSet<Arc<Treatment>>,
        to_cluster: &mut Vec<Guid>,
        sources: &mut Sources,
        journal: &mut Journal,
    ) -> Result<()> {
        let member = match node.map(|node| (assets_of(&node, sources.assets_mut()), node)) {
            Some((Some(assets), node)) => Some(self.member_of(node, assets, treatments, sources, journal)?),
            Some((None, _)) => {
                self.awaiting_assets.push(root);
                return Ok(());
            }
            None => {
                self.kept_bounds.release(guid, &journal.index)?;
                journal.problems.clear(Owner::Actor(guid));
                journal.problems.clear(Owner::Cluster(guid));
                self.divisions.remove(guid, sources.assets_mut(), &mut self.edits, &mut journal.problems);
                None
            }
        };
        self.replace(guid, member, sources.assets_mut(), to_cluster);
        Ok(())
    }

    /// Returns the actors that the new settings may place or represent otherwise.
    fn change_settings(&mut self, new: &Arc<Settings>) -> Vec<Guid> {
        let old = std::mem::replace(&mut self.settings, new.clone());
        if Arc::ptr_eq(&old, new) {
            return Vec::new();
        }
        if global_rules(&old) != global_rules(new) {
            return self.actors.values().iter().map(HasGuid::guid).collect();
        }
        let retyped =
            old.layers.iter().zip(&new.layers).filter(|(old, new)| old.kind.instances() != new.kind.instances());
        let members = self.actors.values().iter().map(|placed| &*placed.member);
        let members_of = |name| members.clone().filter(move |member| member.layer() == Some(name));
        retyped.flat_map(|(layer, _)| members_of(layer.name())).map(|member| member.actor.guid).collect()
    }

    /// It shares one of `treatments`, or adds to them.
    fn member_of(
        &mut self,
        node: Node,
        assets: Box<[Arc<LoadedAsset>]>,
        treatments: &mut FxHashSet<Arc<Treatment>>,
        sources: &Sources,
        journal: &mut Journal,
    ) -> Result<Member> {
        journal.queries.note(|| Query::PlaceActor(node.path().into()));
        let actor = &*node.actor;
        let guid = actor.guid;
        let own_bounds = with_assets(actor, &assets).map(|(_, assets)| assets.first()?.bounds);
        let drawn = actor.bounds(&own_bounds.collect::<Vec<_>>());
        let stated = actor.stated_bounds();
        let mut bounds = stated.or(drawn);

        let lacks_level = bounds.is_none() && node.path.broken_by().is_some() && !actor.levels.is_empty();
        let is_unknown = lacks_level || assets.iter().any(|asset| asset.content.is_none());
        if is_unknown && stated.is_none() {
            let before = self.actors.actor(guid).and_then(|known| known.bounds());
            bounds = self.kept_bounds.keep(guid, before, &journal.index)?.or(bounds);
        } else {
            self.kept_bounds.release(guid, &journal.index)?;
        }

        let mut warnings = Vec::new();
        let assignment = Assignment::of(actor, &self.settings, &mut warnings);
        let layer = assignment.hlod_layer;
        let grid = assignment.lattice(&self.settings).cell_grid();
        let splitting = Splitting::of(actor, with_colliders(bounds, actor, &assets), &grid, &self.settings);
        if !warnings.is_empty()
            && let Some(written) = sources.levels().as_written(&node.path())
        {
            // The instance's own mistakes are not its level's.
            warnings.clear();
            Assignment::of(&written, &self.settings, &mut warnings);
        }
        if !warnings.is_empty() && sources.settings().broken_by.is_some() {
            warnings.clear();
            self.awaiting_settings.push(guid);
        }
        let warnings = warnings.into_iter().map(|warning| Problem::new(Severity::Warning, &node.path(), warning));
        journal.problems.set(Owner::Actor(guid), warnings.collect());

        // What cannot be read may have something to draw, so it must be able to block its HLOD.
        let may_draw = stated.map_or(bounds, |_| drawn).is_some() || assets.iter().any(|it| it.broken_by.is_some());
        let reason = represent(actor, layer, may_draw);
        let has_hlod = matches!(reason.representation(), Representation::Batch | Representation::Proxy);
        let layer = layer.filter(|_| has_hlod).map(|layer| layer.name().clone());
        let treatment = Treatment { assets, layer, reason, splitting };
        let treatment = treatments.get(&treatment).cloned().unwrap_or_else(|| {
            let new = Arc::new(treatment);
            treatments.insert(new.clone());
            new
        });
        Ok(Member::new(node, treatment, bounds, None))
    }

    /// Adds to `to_cluster` an actor of each cluster that this may change.
    fn replace(&mut self, guid: Guid, new: Option<Member>, assets: &mut Assets, to_cluster: &mut Vec<Guid>) {
        to_cluster.extend(self.links.to(guid).chain([guid]));
        if self.actors.actor(guid).zip(new.as_ref()).is_some_and(|(old, new)| old.has_same_content(new)) {
            return;
        }
        if let Some(PlacedActor { member: old, destination }) = self.actors.take(guid, assets) {
            self.links.remove(&old);
            to_cluster.extend(old.actor.links());
            self.divisions.ground_map.remove(&old);
            let may_be_divided = |new: &Member| {
                new.splitting() == Splitting::Split || new.actor.has_spline() || new.actor.is_partition_actor()
            };
            match destination {
                Some(destination) if new.as_ref().is_some_and(may_be_divided) => self.divisions.hold(destination, old),
                Some(destination) => self.edits.entry(destination).or_default().push((guid, None)),
                None => {}
            }
        }
        if let Some(new) = new {
            self.links.add(&new);
            self.divisions.ground_map.add(&new);
            self.actors.add(new, assets);
        }
    }

    fn cluster(&mut self, mut touched: Vec<Guid>, assets: &mut Assets, problems: &mut Problems) {
        keep_first_of_each(&mut touched);
        let mut done = FxHashSet::default();
        for (number, &guid) in touched.iter().enumerate() {
            if number.is_multiple_of(PREFETCHED) {
                self.actors.prefetch(&touched[number..touched.len().min(number + PREFETCHED)]);
            }
            let Some(member) = self.actors.actor(guid).filter(|_| !done.contains(&guid)) else { continue };
            let clusters = Clusters { actors: &self.actors, links: &self.links, settings: &self.settings };
            let members = clusters.around(member);
            let cluster = clusters.join(&members);
            let placement = cluster.placement(&self.settings);
            let is_split = members.len() == 1 && member.splitting() == Splitting::Split;
            let promotion = clusters.promotion_warning(members.len(), &cluster.bounds, placement).filter(|_| !is_split);
            let key = cluster.cell(placement);
            for (number, member) in members.iter().enumerate() {
                let promotion = promotion.clone().filter(|_| number == 0 && key.is_some());
                let warnings = clusters.link_warnings(member).into_iter().chain(promotion);
                let warnings = warnings.map(|warning| Problem::new(Severity::Warning, &member.path(), warning));
                problems.set(Owner::Cluster(member.actor.guid), warnings.collect());
            }
            let guids: Vec<Guid> = members.iter().map(|member| member.actor.guid).collect();
            done.extend(guids.iter().copied().filter(|_| guids.len() > 1));
            // Actors that are placed together share one key, which keeps them small.
            let destination = self.edits.get_key_value(&key).map_or_else(|| Arc::new(key), |(known, _)| known.clone());
            guids.into_iter().for_each(|guid| self.move_to(guid, &destination, is_split, assets, problems));
        }
    }

    fn move_to(
        &mut self,
        guid: Guid,
        destination: &Destination,
        is_split: bool,
        assets: &mut Assets,
        problems: &mut Problems,
    ) {
        let Self { actors, settings, divisions, edits, .. } = self;
        let Some(PlacedActor { member, destination: known }) = actors.get_mut(guid) else { return };
        if is_split || divisions.is_derived(member) {
            let member = member.clone();
            known.take().into_iter().for_each(|known| divisions.hold(known, member.clone()));
            let around = Surroundings { actors, settings, assets, edits, problems };
            return divisions.divide(&member, (**destination).clone(), is_split, around);
        }
        divisions.remove(guid, assets, edits, problems);
        if known.as_ref() == Some(destination) {
            return;
        }
        if let Some(old) = known.replace(destination.clone()) {
            edits.entry(old).or_default().push((guid, None));
        }
        edits.entry(destination.clone()).or_default().push((guid, Some(member.clone())));
    }
}

/// It does not sort them: in the order in which they were read, actors lie side by side in memory.
fn keep_first_of_each(guids: &mut Vec<Guid>) {
    // It holds places among those that are kept, which take a quarter of the room of their GUIDs.
    let mut seen: HashTable<u32> = HashTable::with_capacity(guids.len());
    for number in 0..guids.len() {
        let guid = guids[number];
        let kept = seen.len();
        let hash_at = |&place: &u32| FxBuildHasher.hash_one(guids[place as usize]);
        if let Entry::Vacant(new) = seen.entry(FxBuildHasher.hash_one(guid), |&it| guids[it as usize] == guid, hash_at)
        {
            new.insert(kept as u32);
            guids[kept] = guid;
        }
    }
    guids.truncate(seen.len());
}

/// An actor's colliders must also be in the cells that they reach.
fn with_colliders(bounds: Option<Bounds>, actor: &Actor, assets: &[Arc<LoadedAsset>]) -> Option<Bounds> {
    let colliders = with_assets(actor, assets).filter(|(component, _)| component.role == Role::Collider);
    let placed = colliders.flat_map(|(component, assets)| {
        actor.placements(component).filter_map(|transform| Some(assets[0].bounds?.placed(&transform)))
    });
    Bounds::around(placed.chain(bounds))
}

/// None unless all have been loaded. Those that have not are asked for.
fn assets_of(node: &Node, assets: &mut Assets) -> Option<Box<[Arc<LoadedAsset>]>> {
    let wanted = node.actor.components.iter().flat_map(|component| component.assets());
    let loaded: Vec<Option<Arc<LoadedAsset>>> = wanted.map(|asset| assets.request(asset)).collect();
    loaded.into_iter().collect()
}
