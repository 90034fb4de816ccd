//! Where an actor went, and why.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wpd_partition::Rule;
use wpd_world::ACTORS_FOLDER;

use super::{ActorEntry, State};
use crate::db::{HlodId, Member, settings};
use crate::problems::Owner;
use crate::sources::is_within;
use crate::{Engine, Problem};

const MAX_NAMED: usize = 5;

#[derive(Debug, Serialize, Deserialize)]
pub struct ActorExplanation {
    #[serde(flatten)]
    pub actor: ActorEntry,
    /// Sentences on its cell and its layer.
    pub why: Vec<String>,
    /// The GUIDs of all that stream with it, its own too.
    pub cluster: Vec<String>,
    /// Its own HLOD, then the ancestors.
    pub hlods: Vec<Link>,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Link {
    pub name: String,
    pub label: String,
    pub state: State,
}

impl Engine {
    pub(super) fn explain_actor(&self, member: &Arc<Member>) -> ActorExplanation {
        let link = |id: HlodId| {
            let hlod = self.hlods.get(id);
            hlod.setup.as_ref().map(|setup| Link {
                name: setup.name.to_string(),
                label: setup.label.clone(),
                state: hlod.state,
            })
        };
        let (guid, cluster) = (member.actor.guid, self.cluster_of(member));
        let own = [Owner::Path(member.path.clone()), Owner::Expansion(guid), Owner::Actor(guid), Owner::Cluster(guid)];
        let of_assets = member.assets.iter().flat_map(|&asset| self.assets.problems(asset, &self.problems));
        ActorExplanation {
            actor: self.actor_entry(member),
            why: [self.relations(member, &cluster), self.why_this_cell(member, &cluster), why_this_layer(member)]
                .concat(),
            cluster: cluster.iter().map(|member| member.actor.guid.to_string()).collect(),
            hlods: self.chain_of(member).into_iter().filter_map(link).collect(),
            problems: own.iter().flat_map(|owner| self.problems.of(owner)).chain(of_assets).cloned().collect(),
        }
    }

    fn relations(&self, member: &Member, cluster: &[Arc<Member>]) -> Vec<String> {
        let mut why = Vec::new();
        why.extend((!is_within(&member.path, ACTORS_FOLDER)).then(|| "It comes from a level instance.".into()));
        why.extend(member.actor.levels.iter().map(|instance| format!("It instances the level {}.", instance.level)));
        let parent = member.actor.streaming().parent.and_then(|parent| self.cells.actor(parent));
        why.extend(parent.map(|parent| format!("It is attached to {}, and follows it.", parent.label())));
        if cluster.len() > 1 {
            let others =
                cluster.iter().filter(|other| other.actor.guid != member.actor.guid).map(|other| other.label());
            let more = (cluster.len() - 1).checked_sub(MAX_NAMED + 1).map(|more| format!(" and {} more", more + 1));
            let names = others.take(MAX_NAMED).collect::<Vec<_>>().join(", ") + &more.unwrap_or_default();
            why.push(format!("It streams as one cluster with {names}, and is placed by their joint bounds."));
        }
        why
    }

    fn why_this_cell(&self, member: &Member, cluster: &[Arc<Member>]) -> Vec<String> {
        let (settings, cluster) = (settings(&self.db), self.as_one(cluster));
        let Some(key) = self.cells.cell_of(member.actor.guid).map(|cell| cell.input.key(&self.db)) else {
            return Vec::new();
        };
        let (name, size) = (&key.main_grid, key.grid(settings).map_or(0.0, |grid| grid.cell_size));
        let (longest, centre) = (cluster.bounds.size().max_element(), cluster.bounds.centre());
        let level = key.square.map_or(0, |square| square.level);
        let reached = if level == 0 { "level 0".into() } else { format!("promoted to level {level}") };
        let mut why = vec![match cluster.placement(settings).rule {
            Rule::NotSpatial => "It is always loaded, since `spatially_loaded` is false.".into(),
            Rule::NoFit => {
                format!("It is always loaded, since it lies across a border that every level of {name} has.")
            }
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
        why.extend(key.square.map(|square| {
            let side = size * f64::from(level).exp2();
            format!(
                "Its centre (x {:.1}, z {:.1}) lies in the {side} m square X{} Y{}.",
                centre.x, centre.z, square.x, square.y
            )
        }));
        why.extend(key.data_layers.iter().map(|layer| format!("The runtime data layer {layer} has cells of its own.")));
        why.extend(
            key.content_bundle.iter().map(|bundle| format!("The content bundle {bundle} has cells of its own.")),
        );
        why
    }
}

fn why_this_layer(member: &Member) -> Vec<String> {
    let layer =
        member.layer.as_deref().map(|layer| match member.actor.streaming().hlod_layer.as_deref() == Some(layer) {
            true => format!("It names the HLOD layer {layer}."),
            false => format!("It takes the world's default HLOD layer, {layer}."),
        });
    layer.into_iter().chain([member.reason.sentence().into()]).collect()
}
