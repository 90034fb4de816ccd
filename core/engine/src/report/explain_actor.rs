//! Says where an actor went, and why.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wpd_base::Bounds;
use wpd_partition::{CellKey, Rule, Splitting, Square};
use wpd_world::{Guid, LayerType};

use super::listings::{ActorEntry, actor_entry};
use crate::graph::{Hlod, State};
use crate::placement::{Clusters, FindActor, Links, Member};
use crate::problems::{Owner, Problem};
use crate::snapshot::Snapshot;
use crate::world::is_within;

const MAX_NAMED: usize = 5;

#[derive(Debug, Serialize, Deserialize)]
pub struct ActorExplanation {
    #[serde(flatten)]
    pub actor: ActorEntry,
    /// Where its origin is in the world.
    pub position: [f64; 3],
    /// Sentences on its cell and its layer.
    pub why: Vec<String>,
    /// The GUIDs of the first hundred that stream with it, its own too.
    pub cluster: Vec<String>,
    pub cluster_size: usize,
    /// Its own HLOD, then the ancestors.
    pub hlods: Vec<HlodRef>,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HlodRef {
    pub name: String,
    pub label: String,
    pub state: State,
}

impl HlodRef {
    pub(super) fn of(hlod: &Hlod) -> Self {
        Self { name: hlod.name.to_string(), label: hlod.label.clone(), state: hlod.state }
    }
}

/// All its actors' explanations share it.
struct PlacedCluster<'a> {
    members: Vec<&'a Arc<Member>>,
    bounds: Bounds,
    rule: Rule,
}

pub(super) fn explain_actors(snapshot: &Snapshot, members: &[&Arc<Member>]) -> Vec<ActorExplanation> {
    let mut links = Links::default();
    snapshot.hierarchy.members().take_while(|_| !members.is_empty()).for_each(|(member, _)| links.add(member));
    let clusters = Clusters { actors: snapshot, links: &links, settings: snapshot.settings() };
    let mut known: FxHashMap<Guid, Rc<PlacedCluster>> = FxHashMap::default();
    let mut explanations = Vec::new();
    for member in members {
        if !known.contains_key(&member.actor.guid) {
            let members = clusters.around(member);
            let joined = clusters.join(&members);
            let rule = joined.placement(snapshot.settings()).rule;
            let cluster = Rc::new(PlacedCluster { bounds: joined.bounds, rule, members });
            known.extend(cluster.members.iter().map(|member| (member.actor.guid, cluster.clone())));
        }
        explanations.push(explain_actor(snapshot, member, &known[&member.actor.guid]));
    }
    explanations
}

fn explain_actor(snapshot: &Snapshot, member: &Member, cluster: &PlacedCluster) -> ActorExplanation {
    let guid = member.actor.guid;
    let of_actor = [Owner::Expansion, Owner::Actor, Owner::Cluster, Owner::Division].map(|owner| owner(guid));
    let of_assets = member.assets().iter().map(|asset| Owner::Asset(asset.id.0));
    let owners = [Owner::Path(member.path().into())].into_iter().chain(of_actor).chain(of_assets);
    let mut why = relations(snapshot, member, &cluster.members);
    why.extend(why_this_cell(snapshot, member, cluster));
    why.extend(why_this_layer(snapshot, member));
    ActorExplanation {
        actor: actor_entry(snapshot, member, snapshot.cell_id_of(guid)),
        position: member.actor.transform.translation.into(),
        why,
        cluster: cluster.members.iter().take(100).map(|member| member.actor.guid.to_string()).collect(),
        cluster_size: cluster.members.len(),
        hlods: snapshot.chain_of(member).map(HlodRef::of).collect(),
        problems: owners.flat_map(|owner| snapshot.problems.of(&owner)).cloned().collect(),
    }
}

fn relations(snapshot: &Snapshot, member: &Member, cluster: &[&Arc<Member>]) -> Vec<String> {
    let mut why = Vec::new();
    if snapshot.levels.iter().any(|level| is_within(&member.path(), level)) {
        why.push("It comes from a level instance.".into());
    }
    why.extend(member.actor.levels.iter().map(|instance| format!("It instances the level {}.", instance.level)));
    let parts = member.actor.combined_from().len();
    why.extend((parts > 0).then(|| format!("It was combined from {parts} actors, which `wpd split` restores.")));
    let parent = member.actor.streaming().parent.and_then(|parent| snapshot.actor(parent));
    // A problem says what became of an attachment that did not simply hold.
    let parent = parent.filter(|_| snapshot.problems.of(&Owner::Expansion(member.actor.guid)).is_empty());
    why.extend(parent.map(|parent| format!("It is attached to {}, and follows it.", parent.label())));
    if cluster.len() > 1 {
        let others = cluster.iter().filter(|other| other.actor.guid != member.actor.guid).map(|other| other.label());
        let more = (cluster.len() - 1).checked_sub(MAX_NAMED + 1).map(|more| format!(" and {} more", more + 1));
        let names = others.take(MAX_NAMED).collect::<Vec<_>>().join(", ") + &more.unwrap_or_default();
        why.push(format!("It streams as one cluster with {names}, and is placed by their joint bounds."));
    }
    why
}

fn why_this_cell(snapshot: &Snapshot, member: &Member, cluster: &PlacedCluster) -> Vec<String> {
    let Some(key) = snapshot.cell_of(member.actor.guid).map(|cell| &cell.key) else { return Vec::new() };
    let name = &key.main_grid;
    let size = key.grid(snapshot.settings()).map_or(0.0, |grid| grid.cell_size);
    let is_alone = cluster.members.len() == 1;
    let mut why = if member.splitting() == Splitting::Split && is_alone {
        let cells = snapshot.cells_of(member, None).len();
        vec![format!("It is split across {cells} of the {size} m cells of {name}, each of which streams its own part.")]
    } else {
        why_this_square(key, size, cluster)
    };
    let splitting =
        if member.splitting() == Splitting::Split && !is_alone { Splitting::Refers } else { member.splitting() };
    why.extend(splitting.cause().map(|cause| format!("It is not split across cells, since {cause}.")));
    why.extend(key.data_layers.iter().map(|layer| format!("The runtime data layer {layer} has cells of its own.")));
    why.extend(key.content_bundle.iter().map(|bundle| format!("The content bundle {bundle} has cells of its own.")));
    why
}

/// `size` is that of the grid's cells.
fn why_this_square(key: &CellKey, size: f64, cluster: &PlacedCluster) -> Vec<String> {
    let name = &key.main_grid;
    let longest = cluster.bounds.size().max_element();
    let centre = cluster.bounds.centre();
    let level = key.square.map_or(0, |square| square.level);
    let reached = if level == 0 { "level 0".into() } else { format!("promoted to level {level}") };
    let mut why = vec![match cluster.rule {
        Rule::NotSpatial => "It is always loaded, since `spatially_loaded` is false.".into(),
        Rule::NoFit => format!("It is always loaded, since it lies across a border that every level of {name} has."),
        _ if longest == 0.0 => "It has no bounds, so it stays at level 0 and is placed by its position.".into(),
        Rule::LongestSide => {
            let verb = if level == 0 { "fits" } else { "exceeds" };
            format!("Its longest side, {longest:.1} m, {verb} the {size} m cells of {name}: {reached}.")
        }
        Rule::Small => format!("It covers no more ground than a {size} m cell of {name}: {reached}."),
        Rule::PartitionActor => format!("It is a partition actor, which {name} places by its centre: {reached}."),
        Rule::FirstFit => {
            format!("It goes to the lowest level of {name} at which it touches one cell only: {reached}.")
        }
    }];
    if let Some(Square { x, y, .. }) = key.square {
        let side = size * f64::from(level).exp2();
        why.push(format!("Its centre (x {:.1}, z {:.1}) lies in the {side} m square X{x} Y{y}.", centre.x, centre.z));
    }
    why
}

fn why_this_layer(snapshot: &Snapshot, member: &Member) -> Vec<String> {
    let layer = member.layer().map(|layer| match member.actor.streaming().hlod_layer.as_deref() == Some(&**layer) {
        true => format!("It names the HLOD layer {layer}."),
        false => format!("It takes the world's default HLOD layer, {layer}."),
    });
    let is_replaced =
        |hlod: &&Hlod| snapshot.hierarchy.layer(hlod).kind == LayerType::Custom && !member.actor.has_custom_hlod();
    let hlod = snapshot.chain_of(member).next().filter(is_replaced);
    let last = match hlod.and_then(|hlod| hlod.members.iter().find(|other| other.actor.has_custom_hlod())) {
        Some(proxy) => format!("The artist's own proxy in {} stands for it.", proxy.label()),
        None => member.reason().sentence().into(),
    };
    layer.into_iter().chain([last]).collect()
}
