//! Why an HLOD is dirty: the fields behind its last recipe, compared with today's.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use wpd_base::Digest;
use wpd_world::{Guid, SETTINGS_FILE};

use crate::builder::heeded_settings;
use crate::cells::Cells;
use crate::db::{Database, HlodInput, Member, Needs, settings};
use crate::queries::{Outcome, RecipeState, Setup, baked, recipe, setup};
use crate::sources::Assets;

/// A cell may hold thousands of actors, and a branch switch may move them all.
const MAX_CHANGES: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Change {
    /// `new`, `forced`, `added`, `removed`, `transform`, `components`, `content`, `child`, `artifact`, or a setting.
    pub field: String,
    /// An actor's or a child's label, a file's path, or a setting's old and new value.
    pub subject: String,
    /// The file that it came from, and the label of the actor that it came through.
    pub path: Option<String>,
    pub actor: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Fields {
    settings: BTreeMap<String, String>,
    actors: BTreeMap<Guid, ActorFields>,
    /// By label.
    children: BTreeMap<String, Option<u64>>,
    /// Of the content of every file that the actors' assets were made from.
    files: BTreeSet<u64>,
}

#[derive(Serialize, Deserialize)]
struct ActorFields {
    label: String,
    transform: u64,
    components: u64,
    /// Of each of its assets.
    contents: Vec<u64>,
}

/// What the index keeps for each HLOD.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reasons {
    pub(crate) fields: Fields,
    pub(crate) changes: Vec<Change>,
}

impl Change {
    pub(crate) fn new(field: &str, subject: impl Into<String>) -> Self {
        Self { field: field.into(), subject: subject.into(), path: None, actor: None }
    }

    fn of_actor(field: &str, member: &Member) -> Self {
        Self {
            path: Some(member.path.to_string()),
            actor: Some(member.label().into()),
            ..Self::new(field, member.label())
        }
    }

    pub fn describe(&self) -> String {
        let Self { field, subject, .. } = self;
        match field.as_str() {
            "new" => "it is new".into(),
            "forced" => "a rebuild was forced".into(),
            "artifact" => "its artifact was lost, or made by another version of wpd".into(),
            "removed" if self.path.is_some() => format!("{subject} no longer belongs to it"),
            "added" | "removed" => format!("{subject} was {field}"),
            "transform" | "components" => format!("the {field} of {subject} changed"),
            "content" | "child" => format!("{subject} changed"),
            "more" => format!("{subject} more changes"),
            _ => format!("{field} went from {subject}"),
        }
    }

    pub(crate) fn summary(changes: &[Self]) -> String {
        let mut sentences: Vec<String> = changes.iter().map(Self::describe).collect();
        sentences.dedup();
        sentences[..sentences.len().min(3)].join("; ") + if sentences.len() > 3 { "; and more" } else { "" }
    }
}

fn short(value: &impl Serialize) -> u64 {
    Digest::of(value).short()
}

impl Fields {
    pub(crate) fn of(db: &Database, input: HlodInput, hlod: &Setup, assets: &Assets) -> Self {
        let needs = if let RecipeState::Ready(order) = recipe(db, input) { order.needs } else { Needs::default() };
        let heeded =
            settings(db).layer(&hlod.layer).map(|layer| heeded_settings(layer, needs)).unwrap_or_default().into_iter();
        let heeded = heeded.chain([("min_visible_distance", hlod.min_visible_distance.to_string())]);
        let actors = hlod.members.iter().map(|member| {
            let fields = ActorFields {
                label: member.label().into(),
                transform: short(&member.actor.transform),
                components: short(&member.actor.components),
                contents: member
                    .assets
                    .iter()
                    .map(|asset| asset.content(db).map_or(0, |blob| blob.digest.short()))
                    .collect(),
            };
            (member.actor.guid, fields)
        });
        let child = |&child: &HlodInput| {
            let result = match baked(db, child) {
                Outcome::Fresh(product) | Outcome::Kept(Some(product)) => {
                    Some(short(&(product.sources, product.artifact)))
                }
                Outcome::Pending | Outcome::Kept(None) => None,
            };
            Some((setup(db, child).as_ref()?.label.clone(), result))
        };
        let files = hlod.members.iter().flat_map(|member| &member.assets).flat_map(|&asset| assets.files(asset));
        Self {
            settings: heeded.map(|(name, value)| (name.into(), value)).collect(),
            actors: actors.collect(),
            children: hlod.children.iter().filter_map(child).collect(),
            files: files.filter_map(|(_, digest)| Some(digest?.short())).collect(),
        }
    }

    /// Never empty. `self` must be the fields of `hlod`.
    pub(crate) fn changes_since(
        &self,
        old: Option<&Self>,
        hlod: &Setup,
        assets: &Assets,
        cells: &Cells,
    ) -> Vec<Change> {
        let Some(old) = old else { return vec![Change::new("new", "")] };
        let mut changes = BTreeSet::new();
        for (name, value) in &self.settings {
            let differing = old.settings.get(name).filter(|old| *old != value);
            changes.extend(differing.map(|old| Change {
                path: Some(SETTINGS_FILE.into()),
                ..Change::new(name, format!("{old} to {value}"))
            }));
        }
        for member in &hlod.members {
            let new = &self.actors[&member.actor.guid];
            let Some(was) = old.actors.get(&member.actor.guid) else {
                changes.insert(Change::of_actor("added", member));
                continue;
            };
            changes.extend((was.transform != new.transform).then(|| Change::of_actor("transform", member)));
            if was.components != new.components {
                changes.insert(Change::of_actor("components", member));
                continue;
            }
            let own = member.actor.components.iter().flat_map(|component| component.assets()).zip(&member.assets);
            for ((asset, &input), _) in
                own.zip(was.contents.iter().zip(&new.contents)).filter(|(_, (old, new))| old != new)
            {
                let edited = assets
                    .files(input)
                    .find(|(_, digest)| digest.is_none_or(|digest| !old.files.contains(&digest.short())));
                let path = edited.map_or(asset.path(), |(path, _)| path);
                changes.insert(Change {
                    subject: path.into(),
                    path: Some(path.into()),
                    ..Change::of_actor("content", member)
                });
            }
        }
        for (label, result) in &self.children {
            let field = old.children.get(label).map_or(Some("added"), |old| (old != result).then_some("child"));
            changes.extend(field.map(|field| Change::new(field, label)));
        }
        for (&guid, was) in old.actors.iter().filter(|(guid, _)| !self.actors.contains_key(guid)) {
            changes.insert(
                cells
                    .actor(guid)
                    .map_or_else(|| Change::new("removed", &was.label), |member| Change::of_actor("removed", member)),
            );
        }
        let gone_children = old.children.keys().filter(|label| !self.children.contains_key(*label));
        changes.extend(gone_children.map(|label| Change::new("removed", label)));

        let rest = match changes.len() {
            0 => Some(Change::new("artifact", "")),
            count => (count > MAX_CHANGES).then(|| Change::new("more", (count - MAX_CHANGES).to_string())),
        };
        changes.into_iter().take(MAX_CHANGES).chain(rest).collect()
    }
}
