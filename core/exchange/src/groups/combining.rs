//! Turns chosen actors into one.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use serde_json::json;
use wpd_partition::Node;
use wpd_world::{ACTORS_FOLDER, Guid, read_actor};

use super::flatten::{GroupMember, flatten};
use super::world_files::{REFERENCE_FIELDS, WorldFiles, named, redirected};
use super::{ActorName, Combined, FrozenPart, Referrer, Regrouped};
use crate::names::file_name;
use crate::transaction::Transaction;

/// The records by which an import, and the Blender add-on, know their own actors.
const LEDGERS: [&str; 2] = ["import.json", "blender.json"];

pub struct Combining {
    pub selectors: Vec<String>,
    pub label: Option<String>,
    pub dry_run: bool,
}

pub fn combine(world: &Path, combining: &Combining) -> Result<Regrouped> {
    let files = WorldFiles::read(world)?;
    let nodes = files.select(&combining.selectors)?;
    let guids: BTreeSet<Guid> = nodes.iter().map(|node| node.actor.guid).collect();
    if let Some(group) = files.own().find(|node| node.actor.combined_from().iter().any(|part| guids.contains(part))) {
        bail!("{} was combined from some of these already; undo that with `wpd split` first", named(group));
    }
    if nodes.len() < 2 {
        bail!("it takes at least two actors to combine, and only {} was named", named(nodes[0]));
    }
    let parts = nodes.iter().map(|&node| Ok(GroupMember { node: node.clone(), document: files.document(node)? }));
    let parts: Vec<GroupMember> = parts.collect::<Result<_>>()?;
    let guid = Guid::of_group(guids.iter().copied());
    let mut group = flatten(&parts, guid)?;

    let mut snapshot = Combined { parts: parts.iter().map(frozen).collect(), referrers: Vec::new() };
    let mut referrers = files.referrers(&guids)?;
    for (node, document) in &mut referrers {
        for field in REFERENCE_FIELDS {
            if document.guids(field).iter().any(|target| guids.contains(target)) {
                let targets = document.strings(field);
                document.set(field, json!(redirected(&targets, &guids, guid)))?;
                snapshot.referrers.push(Referrer { guid: node.actor.guid.to_string(), field: field.into(), targets });
            }
        }
    }

    let label = combining.label.clone().unwrap_or_else(|| format!("Group_{:.8}", guid.to_string()));
    let path = format!("{ACTORS_FOLDER}/{}_{:.8}.json", file_name(&label), guid.to_string());
    if world.join(&path).exists() {
        bail!("{path} is in the way; give another --label");
    }
    group["label"] = json!(label);
    group["combined"] = json!(snapshot);
    let text = format!("{group:#}\n");
    let (actor, _) =
        read_actor(text.as_bytes()).map_err(|error| anyhow!("these make no valid actor: {}", error.message))?;

    let mut transaction = Transaction::default();
    transaction.write(world.join(&path), text.into_bytes());
    referrers
        .iter()
        .for_each(|(node, document)| transaction.write(world.join(&*node.path()), document.text.clone().into()));
    nodes.iter().for_each(|node| transaction.remove(world.join(&*node.path())));
    if !combining.dry_run {
        transaction.commit_durably()?;
    }
    let actor = ActorName::of(&Node { actor: actor.into(), path: path.into() });
    let parts = nodes.iter().map(|node| ActorName::of(node)).collect();
    let referrers = referrers.iter().map(|(node, _)| node.path().to_string()).collect();
    Ok(Regrouped { dry_run: combining.dry_run, actor, parts, referrers, warnings: warnings(world, &nodes) })
}

fn frozen(GroupMember { node, document }: &GroupMember) -> FrozenPart {
    let lines = document.text.split('\n').map(String::from).collect();
    FrozenPart { guid: node.actor.guid.to_string(), path: node.path().to_string(), lines }
}

fn warnings(world: &Path, parts: &[&Node]) -> Vec<String> {
    let placed = parts.iter().filter(|part| part.actor.game_data().is_some() || part.actor.components.is_empty());
    let placed = placed.map(|part| format!("{} is not among an export's placements while it is combined", named(part)));
    let paths: Vec<_> = parts.iter().map(|part| part.path()).collect();
    let folders: BTreeSet<&str> = paths.iter().filter_map(|path| path.split('/').nth(1)).collect();
    let has_ledger = |folder: &&str| LEDGERS.iter().any(|name| world.join("Meshes").join(folder).join(name).exists());
    let written = folders.into_iter().filter(has_ledger).map(|folder| {
        format!(
            "{ACTORS_FOLDER}/{folder} is written from a scene, which brings its parts back unless they leave it too"
        )
    });
    placed.chain(written).collect()
}
