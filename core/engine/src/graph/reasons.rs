//! Why an HLOD is dirty: the fields behind its last recipe, compared with today's.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use wpd_base::{CompactSort, Digest};
use wpd_cache::{Index, Table};
use wpd_world::{Guid, SETTINGS_FILE};

use super::hierarchy::{Hierarchy, Hlod, State};
use crate::builder::heeded_settings;
use crate::error::Result;
use crate::event::{Change, ChangeKind};
use crate::placement::{FindActor, Member};

/// A cell may hold thousands of actors, and a branch switch may move them all.
const MAX_CHANGES: usize = 32;

/// What the index keeps for each HLOD.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reasons {
    fields: RecipeInputs,
    /// It is never empty.
    pub(crate) changes: Vec<Change>,
}

#[derive(Serialize, Deserialize)]
struct RecipeInputs {
    settings: FxHashMap<String, String>,
    actors: FxHashMap<Guid, ActorFields>,
    /// They are by label.
    children: FxHashMap<String, Option<u64>>,
    /// The digests of all files that the actors' assets were made from.
    files: FxHashSet<u64>,
}

#[derive(Serialize, Deserialize)]
struct ActorFields {
    label: String,
    transform: u64,
    components: u64,
    /// There is one for each of its assets.
    contents: Vec<u64>,
}

impl Reasons {
    /// Today's fields, and how they differ from those of the HLOD's last result.
    pub(crate) fn of(hlod: &Hlod, hierarchy: &Hierarchy, actors: &dyn FindActor, index: &Index) -> Result<Self> {
        let fields = RecipeInputs::of(hlod, hierarchy);
        let mut changes = match index.get::<Self>(Table::Reasons, &hlod.name)? {
            Some(old) => fields.changes_since(&old.fields, hlod, actors),
            None => vec![Change::new(ChangeKind::New, "")],
        };
        if hlod.is_forced {
            changes.retain(|change| change.field != ChangeKind::Artifact);
            changes.insert(0, Change::new(ChangeKind::Forced, ""));
        }
        Ok(Self { fields, changes })
    }
}

fn short(value: &impl Serialize) -> u64 {
    Digest::of(value).short()
}

fn change_of(kind: ChangeKind, member: &Member) -> Change {
    let label = member.label();
    Change { field: kind, subject: label.to_string(), path: Some(member.path().to_string()), actor: Some(label.into()) }
}

impl RecipeInputs {
    fn of(hlod: &Hlod, hierarchy: &Hierarchy) -> Self {
        let needs = hlod.ready_recipe().map(|ready| ready.needs).unwrap_or_default();
        let heeded = heeded_settings(hierarchy.layer(hlod), needs).into_iter();
        let heeded = heeded.chain([("min_visible_distance", hlod.min_visible_distance.to_string())]);
        let actors = hlod.members.iter().map(|member| {
            let fields = ActorFields {
                label: member.label().into(),
                transform: short(&member.actor.transform),
                components: short(&member.actor.components),
                contents: member.assets().iter().map(|asset| asset.content.map_or(0, |it| it.digest.short())).collect(),
            };
            (member.actor.guid, fields)
        });
        let children = hierarchy.children(hlod).map(|child| {
            let result = child.last_result().filter(|_| child.state != State::Stale);
            (child.label.clone(), result.map(|result| short(&(result.sources, result.artifact))))
        });
        let files = hlod.members.iter().flat_map(|member| member.assets()).flat_map(|asset| &asset.files);
        Self {
            settings: heeded.map(|(name, value)| (name.into(), value)).collect(),
            actors: actors.collect(),
            children: children.collect(),
            files: files.filter_map(|(_, digest)| Some(digest.as_ref()?.short())).collect(),
        }
    }

    /// `self` must be the fields of `hlod`.
    fn changes_since(&self, old: &Self, hlod: &Hlod, actors: &dyn FindActor) -> Vec<Change> {
        let mut changes = BTreeSet::new();
        for (name, value) in &self.settings {
            if let Some(before) = old.settings.get(name).filter(|before| *before != value) {
                let change = Change::new(ChangeKind::Setting(name.clone()), format!("{before} to {value}"));
                changes.insert(Change { path: Some(SETTINGS_FILE.into()), ..change });
            }
        }
        for member in hlod.members.iter() {
            let new = &self.actors[&member.actor.guid];
            let Some(was) = old.actors.get(&member.actor.guid) else {
                changes.insert(change_of(ChangeKind::Added, member));
                continue;
            };
            if was.transform != new.transform {
                changes.insert(change_of(ChangeKind::Transform, member));
            }
            if was.components != new.components {
                changes.insert(change_of(ChangeKind::Components, member));
                continue;
            }
            let contents = was.contents.iter().zip(&new.contents);
            for (asset, _) in member.assets().iter().zip(contents).filter(|(_, (old, new))| old != new) {
                let file_with = |is_meant: &dyn Fn(Option<Digest>) -> bool| {
                    asset.files.iter().find(|(_, digest)| is_meant(*digest)).map(|(path, _)| path.as_str())
                };
                let edited = file_with(&|digest| digest.is_some_and(|digest| !old.files.contains(&digest.short())));
                // A file that was only ever looked for is missing too.
                let has_lost_a_file = old.files.iter().any(|digest| !self.files.contains(digest));
                let lost = file_with(&|digest| digest.is_none() && has_lost_a_file);
                let change = change_of(ChangeKind::Content, member);
                // What is derived also changes with a spline, or with the ground under one.
                changes.insert(match edited.or(lost).or((!asset.is_derived).then_some(&asset.path)) {
                    Some(path) => Change { subject: path.into(), path: Some(path.into()), ..change },
                    None => change,
                });
            }
        }
        for (label, result) in &self.children {
            let differs = |before| (before != result).then_some(ChangeKind::Child);
            let kind = old.children.get(label).map_or(Some(ChangeKind::Added), differs);
            changes.extend(kind.map(|kind| Change::new(kind, label)));
        }
        for (&guid, was) in old.actors.iter().filter(|(guid, _)| !self.actors.contains_key(guid)) {
            let moved = actors.actor(guid).map(|member| change_of(ChangeKind::Removed, member));
            changes.insert(moved.unwrap_or_else(|| Change::new(ChangeKind::Removed, &was.label)));
        }
        let gone_children = old.children.keys().filter(|label| !self.children.contains_key(*label));
        changes.extend(gone_children.map(|label| Change::new(ChangeKind::Removed, label)));

        let rest = match changes.len() {
            0 => Some(Change::new(ChangeKind::Artifact, "")),
            count => (count > MAX_CHANGES).then(|| Change::new(ChangeKind::More, (count - MAX_CHANGES).to_string())),
        };
        let mut changes = Vec::from_iter(changes);
        changes.compact_sort_by_key(|change| change.field.to_string());
        changes.into_iter().take(MAX_CHANGES).chain(rest).collect()
    }
}
