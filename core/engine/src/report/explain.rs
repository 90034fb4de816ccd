//! Why an HLOD was or will be rebuilt, and where an actor went and why.

use serde::{Deserialize, Serialize};
use wpd_cache::Table;
use wpd_world::did_you_mean;

use super::{ActorEntry, HlodEntry, State};
use crate::builder::type_name;
use crate::db::{HlodId, Member, settings};
use crate::problems::Owner;
use crate::reasons::Reasons;
use crate::{Change, Engine, EngineError, Problem, Result};

/// Everything that the subject names; several actors may share a label.
#[derive(Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub hlods: Vec<HlodExplanation>,
    pub actors: Vec<ActorExplanation>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HlodExplanation {
    #[serde(flatten)]
    pub hlod: HlodEntry,
    pub builder: String,
    /// Why it was last made.
    pub last_changes: Vec<Change>,
    /// Why it will be made again.
    pub pending_changes: Vec<Change>,
    pub source_labels: Vec<String>,
    pub parent_label: Option<String>,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ActorExplanation {
    #[serde(flatten)]
    pub actor: ActorEntry,
    /// Sentences on its cell and its layer.
    pub why: Vec<String>,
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
    pub fn explain(&self, subject: &str) -> Result<Explanation> {
        let hlods = self.hlods_matching(subject).into_iter().filter_map(|id| self.explain_hlod(id).transpose());
        let hlods: Vec<_> = hlods.collect::<Result<_>>()?;
        let actors: Vec<_> =
            self.actors_matching(subject).into_iter().map(|member| self.explain_actor(member)).collect();
        if hlods.is_empty() && actors.is_empty() {
            let labels = self.hlods.live().map(|(_, _, setup)| setup.label.as_str());
            let hint = match self.problems.all().into_iter().find(|problem| problem.path == subject) {
                Some(problem) => format!("; that file has a problem: {}", problem.message),
                None => did_you_mean(subject, labels.chain(self.cells.actors().map(|(member, _)| member.label()))),
            };
            return Err(EngineError::Refused(format!("no HLOD or actor matches `{subject}`{hint}")));
        }
        Ok(Explanation { hlods, actors })
    }

    fn explain_hlod(&self, id: HlodId) -> Result<Option<HlodExplanation>> {
        let hlod = self.hlods.get(id);
        let Some(setup) = &hlod.setup else { return Ok(None) };
        let label_of = |id: HlodId| self.hlods.get(id).setup.as_ref().map(|setup| setup.label.clone());
        let children = setup.children.iter().filter_map(|child| label_of(child.id(&self.db)));
        let entry = self.hlod_entry(id, setup);
        let blockers = self.problems.all().into_iter().filter(|problem| entry.blocked_by.contains(&problem.path));
        Ok(Some(HlodExplanation {
            builder: settings(&self.db).layer(&setup.layer).map_or("", |layer| type_name(layer.kind)).into(),
            last_changes: self
                .index
                .get::<Reasons>(Table::Reasons, &setup.name)?
                .map(|last| last.changes)
                .unwrap_or_default(),
            pending_changes: match hlod.state {
                State::Fresh | State::Blocked => Vec::new(),
                _ => self.reasons(id, setup)?.changes,
            },
            source_labels: setup.members.iter().map(|member| member.label().to_owned()).chain(children).collect(),
            parent_label: self.parent_of(setup).and_then(label_of),
            problems: blockers.chain(self.problems.of(&Owner::Hlod(id)).iter().cloned()).collect(),
            hlod: entry,
        }))
    }

    fn explain_actor(&self, member: &Member) -> ActorExplanation {
        let link = |id: HlodId| {
            let hlod = self.hlods.get(id);
            hlod.setup.as_ref().map(|setup| Link {
                name: setup.name.to_string(),
                label: setup.label.clone(),
                state: hlod.state,
            })
        };
        let own = [Owner::Path(member.path.clone()), Owner::Actor(member.actor.guid)];
        let of_assets = member.assets.iter().flat_map(|&asset| self.assets.problems(asset, &self.problems));
        ActorExplanation {
            actor: self.actor_entry(member),
            why: self.why_this_cell(member).into_iter().chain([why_this_layer(member)]).collect(),
            hlods: self.chain_of(member).into_iter().filter_map(link).collect(),
            problems: own.iter().flat_map(|owner| self.problems.of(owner)).chain(of_assets).cloned().collect(),
        }
    }

    fn why_this_cell(&self, member: &Member) -> Vec<String> {
        let Some(&(_, cell)) = self.cells.actor(member.actor.guid) else { return Vec::new() };
        let key = self.cells.get(cell).input.key(&self.db);
        let (Some(square), Some(grid)) = (key.square, key.grid(settings(&self.db))) else {
            return vec!["It is always loaded, since `spatially_loaded` is false.".into()];
        };
        let (bounds, size) = (member.placement_bounds(), grid.cell_size);
        let (longest, centre) = (bounds.size().max_element(), bounds.centre());
        let side = size * f64::from(square.level).exp2();
        let mut why = vec![
            match square.level {
                _ if member.bounds.is_none() => {
                    "It has no bounds, so it stays at level 0 and is placed by its position.".into()
                }
                0 => format!("Its longest side, {longest:.1} m, fits the {size} m cells of {}: level 0.", grid.name),
                level => format!(
                    "Its longest side, {longest:.1} m, exceeds the {size} m cells of {}: promoted to level {level}.",
                    grid.name
                ),
            },
            format!(
                "Its centre (x {:.1}, z {:.1}) lies in the {side} m square X{} Y{}.",
                centre.x, centre.z, square.x, square.y
            ),
        ];
        why.extend(key.data_layers.iter().map(|layer| format!("The runtime data layer {layer} has cells of its own.")));
        why.extend(
            key.content_bundle.iter().map(|bundle| format!("The content bundle {bundle} has cells of its own.")),
        );
        why
    }
}

fn why_this_layer(member: &Member) -> String {
    let wishes = member.actor.streaming();
    match &member.layer {
        Some(layer) if wishes.hlod_layer.as_deref() == Some(layer) => format!("It names the HLOD layer {layer}."),
        Some(layer) => format!("It takes the world's default HLOD layer, {layer}."),
        None if !wishes.spatially_loaded => "It has no HLOD, since it never unloads.".into(),
        None if !wishes.hlod_relevant => "It has no HLOD, since `hlod_relevant` is false.".into(),
        None if member.bounds.is_none() => "It has no HLOD, since it draws nothing.".into(),
        None => "It has no HLOD, since it names no known layer and the world has no default.".into(),
    }
}
