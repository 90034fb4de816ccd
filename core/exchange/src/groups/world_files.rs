//! The world's actor files: finding some by name, and changing a field of one with its comments and layout intact.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;
use wpd_base::matches;
use wpd_partition::Node;
use wpd_world::{ACTORS_FOLDER, Guid, decode_text, did_you_mean, read_json};

use crate::actor_files;

pub(super) const REFERENCE_FIELDS: [&str; 2] = ["references", "editor_references"];

pub(super) struct WorldFiles<'a> {
    pub(super) root: &'a Path,
    /// They include the actors of levels.
    pub(super) nodes: Vec<Node>,
}

/// An actor's file, as text and as a value.
pub(super) struct ActorText {
    pub(super) text: String,
    pub(super) json: Value,
}

pub(super) fn named(node: &Node) -> String {
    format!("{} ({})", node.label(), node.path())
}

pub(super) fn is_in_world(path: &str) -> bool {
    path.strip_prefix(ACTORS_FOLDER).is_some_and(|rest| rest.starts_with('/'))
}

impl<'a> WorldFiles<'a> {
    pub(super) fn read(root: &'a Path) -> Result<Self> {
        let nodes = actor_files::read_all(root).map(|(path, actor)| {
            let unknown = "so what it refers to is unknown; mend it first";
            let actor = actor.map_err(|error| anyhow!("{path} cannot be read ({}), {unknown}", error.message))?;
            Ok(Node { actor, path: path.into() })
        });
        Ok(Self { root, nodes: nodes.collect::<Result<_>>()? })
    }

    /// It leaves out the actors of levels.
    pub(super) fn own(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| is_in_world(&node.path()))
    }

    /// They are by GUID, label or path, and come in the order of their paths. A folder stands for all that is in it.
    pub(super) fn select(&self, patterns: &[String]) -> Result<Vec<&Node>> {
        let mut selected = Vec::new();
        for pattern in patterns {
            let path = pattern.replace('\\', "/");
            let path = path.trim_start_matches("./").trim_end_matches('/');
            let guid = pattern.parse::<Guid>().ok();
            let folder = format!("{path}/*");
            let is_meant = |node: &&Node| {
                Some(node.actor.guid) == guid
                    || matches(pattern, &node.label())
                    || [path, &folder].iter().any(|path| matches(path, &node.path()))
            };
            let before = selected.len();
            selected.extend(self.own().filter(is_meant));
            if selected.len() == before {
                let hint = did_you_mean(pattern, self.own().map(Node::label));
                bail!("no actor under {ACTORS_FOLDER} matches `{pattern}`{hint}");
            }
        }
        selected.sort_by_cached_key(|&node| node.path());
        selected.dedup_by(|a, b| a.path() == b.path());
        let guids: BTreeSet<Guid> = selected.iter().map(|node| node.actor.guid).collect();
        let mut seen = BTreeSet::new();
        match self.own().find(|node| guids.contains(&node.actor.guid) && !seen.insert(node.actor.guid)) {
            Some(twin) => bail!("{} has the GUID of another actor; mend that first", named(twin)),
            None => Ok(selected),
        }
    }

    pub(super) fn document(&self, node: &Node) -> Result<ActorText> {
        let bytes = fs::read(self.root.join(&*node.path())).with_context(|| format!("cannot read {}", node.path()))?;
        let text = decode_text(&bytes).map_err(|error| anyhow!("{}: {}", node.path(), error.message))?;
        ActorText::of(text.into()).with_context(|| node.path().to_string())
    }

    /// Gives the other actors that refer to any of `targets`. One that cannot follow a change of those is refused.
    pub(super) fn referrers(&self, targets: &BTreeSet<Guid>) -> Result<Vec<(&Node, ActorText)>> {
        let mut referrers = Vec::new();
        for node in self.nodes.iter().filter(|node| !targets.contains(&node.actor.guid)) {
            let name_of = |guid: Guid| self.own().find(|it| it.actor.guid == guid).map(named).unwrap_or_default();
            let parent = node.actor.streaming().parent.filter(|_| is_in_world(&node.path()));
            if let Some(parent) = parent.filter(|parent| targets.contains(parent)) {
                bail!("{} is attached to {}; detach it first, or combine it too", named(node), name_of(parent));
            }
            let document = self.document(node)?;
            let mut written = REFERENCE_FIELDS.iter().flat_map(|field| document.guids(field));
            match written.find(|guid| targets.contains(guid)) {
                Some(target) if !is_in_world(&node.path()) => {
                    bail!("{} of a level refers to {}; remove that reference first", named(node), name_of(target));
                }
                Some(_) => referrers.push((node, document)),
                None => {}
            }
        }
        Ok(referrers)
    }
}

impl ActorText {
    pub(super) fn of(text: String) -> Result<Self> {
        Ok(Self { json: read_json(text.as_bytes()).map_err(|error| anyhow!(error.message))?, text })
    }

    /// The entries of a list, as they are spelled.
    pub(super) fn strings(&self, field: &str) -> Vec<String> {
        self.json[field].as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from).collect()
    }

    pub(super) fn guids(&self, field: &str) -> Vec<Guid> {
        self.strings(field).iter().filter_map(|text| text.parse().ok()).collect()
    }

    /// Null removes the field.
    pub(super) fn set(&mut self, field: &str, value: Value) -> Result<()> {
        if self.json[field] == value {
            return Ok(());
        }
        let root = CstRootNode::parse(&self.text, &Default::default())?;
        let object = root.object_value().context("an actor is an object")?;
        match (object.get(field), &value) {
            (Some(property), Value::Null) => property.remove(),
            (Some(property), _) => property.set_value(input(&value)),
            (None, _) => drop(object.append(field, input(&value))),
        }
        self.text = root.to_string();
        self.json[field] = value;
        Ok(())
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, it)| (name.clone(), input(it))).collect())
        }
    }
}

/// Each GUID stays once, where it first stands.
pub(super) fn distinct(targets: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    targets.into_iter().filter(|target| seen.insert(target.parse::<Guid>().ok())).collect()
}

/// The list with `group` in place of each of its `parts`.
pub(super) fn redirected(targets: &[String], parts: &BTreeSet<Guid>, group: Guid) -> Vec<String> {
    let is_part = |target: &String| target.parse().is_ok_and(|guid| parts.contains(&guid));
    distinct(targets.iter().map(|target| if is_part(target) { group.to_string() } else { target.clone() }))
}
