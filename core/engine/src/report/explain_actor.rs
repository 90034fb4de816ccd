//! Where an actor went, and why.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wpd_base::Bounds;
use wpd_partition::Rule;
use wpd_world::{Guid, LayerType};

use super::{ActorEntry, State};
use crate::db::{HlodId, Member, settings};
use crate::problems::Owner;
use crate::{Engine, Problem};

const MAX_NAMED: usize = 5;

#[derive(Debug, Serialize, Deserialize)]
pub struct ActorExplanation {
    #[serde(flatten)]
    pub actor: ActorEntry,
    /// Sentences on its cell and its layer.
    pub why: Vec<String>,
    /// The GUIDs of the first hundred that stream with it, its own too.
    pub cluster: Vec<String>,
    pub cluster_size: usize,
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

/// A cluster, as all its actors' explanations need it.
struct Group {
    members: Vec<Arc<Member>>,
    bounds: Bounds,
    rule: Rule,
}

impl Engine {
    pub(super) fn explain_actors(&self, members: &[&Arc<Member>]) -> Vec<ActorExplanation> {
        let mut groups: FxHashMap<Guid, Rc<Group>> = FxHashMap::default();
        let explain = |member: &&Arc<Member>| {
            if !groups.contains_key(&member.actor.guid) {
                let members = self.cluster_of(member);
                let cluster = self.as_one(&members);
                let group = Rc::new(Group {
                    bounds: cluster.bounds,
                    rule: cluster.placement(settings(&self.db)).rule,
                    members,
                });
                groups.extend(group.members.iter().map(|member| (member.actor.guid, group.clone())));
            }
            self.explain_actor(member, &groups[&member.actor.guid])
        };
        members.iter().map(explain).collect()
    }

    fn explain_actor(&self, member: &Member, group: &Group) -> ActorExplanation {
        let link = |id: HlodId| {
            let hlod = self.hlods.get(id);
            hlod.setup.as_ref().map(|setup| Link {
                name: setup.name.to_string(),
                label: setup.label.clone(),
                state: hlod.state,
            })
        };
        let (guid, cluster) = (member.actor.guid, &group.members);
        let own = [Owner::Path(member.path.clone()), Owner::Expansion(guid), Owner::Actor(guid), Owner::Cluster(guid)];
        let of_assets = member.assets.iter().flat_map(|&asset| self.assets.problems(asset, &self.problems));
        ActorExplanation {
            actor: self.actor_entry(member),
            why: [self.relations(member, cluster), self.why_this_cell(member, group), self.why_this_layer(member)]
                .concat(),
            cluster: cluster.iter().take(100).map(|member| member.actor.guid.to_string()).collect(),
            cluster_size: cluster.len(),
            hlods: self.chain_of(member).into_iter().filter_map(link).collect(),
            problems: own.iter().flat_map(|owner| self.problems.of(owner)).chain(of_assets).cloned().collect(),
        }
    }

    fn relations(&self, member: &Member, cluster: &[Arc<Member>]) -> Vec<String> {
        let mut why = Vec::new();
        why.extend(self.levels.as_written(&member.path).map(|_| "It comes from a level instance.".into()));
        why.extend(member.actor.levels.iter().map(|instance| format!("It instances the level {}.", instance.level)));
        let parent = member.actor.streaming().parent.and_then(|parent| self.cells.actor(parent));
        // A problem says what became of an attachment that did not simply hold.
        let parent = parent.filter(|_| self.problems.of(&Owner::Expansion(member.actor.guid)).is_empty());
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

    fn why_this_cell(&self, member: &Member, cluster: &Group) -> Vec<String> {
        let settings = settings(&self.db);
        let Some(key) = self.cells.cell_of(member.actor.guid).map(|cell| cell.input.key(&self.db)) else {
            return Vec::new();
        };
        let (name, size) = (&key.main_grid, key.grid(settings).map_or(0.0, |grid| grid.cell_size));
        let (longest, centre) = (cluster.bounds.size().max_element(), cluster.bounds.centre());
        let level = key.square.map_or(0, |square| square.level);
        let reached = if level == 0 { "level 0".into() } else { format!("promoted to level {level}") };
        let mut why = vec![match cluster.rule {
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

    fn why_this_layer(&self, member: &Member) -> Vec<String> {
        let layer =
            member.layer.as_deref().map(|layer| match member.actor.streaming().hlod_layer.as_deref() == Some(layer) {
                true => format!("It names the HLOD layer {layer}."),
                false => format!("It takes the world's default HLOD layer, {layer}."),
            });
        let is_custom = member
            .layer
            .as_ref()
            .and_then(|name| settings(&self.db).layer(name))
            .is_some_and(|layer| layer.kind == LayerType::Custom);
        let neighbours = self
            .chain_of(member)
            .into_iter()
            .take(1)
            .flat_map(|id| &self.hlods.get(id).setup)
            .flat_map(|setup| &setup.members);
        let proxy = neighbours
            .filter(|_| is_custom && !member.actor.has_custom_hlod())
            .find(|other| other.actor.has_custom_hlod());
        let last = proxy.map_or(member.reason.sentence().into(), |proxy| {
            format!("The artist's own proxy in {} stands for it.", proxy.label())
        });
        layer.into_iter().chain([last]).collect()
    }
}
