//! Restores the parts of a combined actor. They follow it if it has been moved or streams otherwise by now.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use glam::DAffine3;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use wpd_partition::Node;
use wpd_world::{ACTORS_FOLDER, Actor, Guid, is_actor_path, read_actor};

use super::flatten::{GroupMember, flatten, shared_fields};
use super::world_files::{ActorText, REFERENCE_FIELDS, WorldFiles, distinct, is_in_world, named, redirected};
use super::{ActorName, Combined, FrozenPart, Referrer, Regrouped};
use crate::names::{file_name, stays_inside};
use crate::transaction::Transaction;
use crate::transforms::written;

pub struct Separating {
    pub selector: String,
    /// The parts come back as they were even if the actor's own components have been edited.
    pub overwrite: bool,
    pub dry_run: bool,
}

pub fn split(world: &Path, separating: &Separating) -> Result<Regrouped> {
    let files = WorldFiles::read(world)?;
    let group = match files.select(std::slice::from_ref(&separating.selector))?[..] {
        [group] => group,
        ref all => bail!("`{}` matches {} actors, such as {}; name one", separating.selector, all.len(), named(all[0])),
    };
    let document = files.document(group)?;
    if document.json["combined"].is_null() {
        bail!("{} was not made by `wpd combine`", named(group));
    }
    let damaged = || format!("the `combined` field of {} is damaged", named(group));
    let snapshot: Combined = serde_json::from_value(document.json["combined"].clone()).with_context(damaged)?;
    let mut parts: Vec<GroupMember> = snapshot.parts.iter().map(thawed).collect::<Result<_>>().with_context(damaged)?;
    check_order(&files, group, &snapshot)?;
    let (original, original_json) = combined_actor(&parts).with_context(damaged)?;
    let is_edited = (&original.components, &original.levels) != (&group.actor.components, &group.actor.levels)
        || group.actor.game_data().is_some()
        || component_extras(&original_json) != component_extras(&document.json);
    if is_edited && !separating.overwrite {
        bail!("{} has components, extras or a light that its parts lack; pass --overwrite to lose those", named(group));
    }
    follow(&mut parts, &original, &group.actor, &document)?;
    if group.actor.combined_from().is_empty() {
        rename(&mut parts, group)?;
    }

    let mut transaction = Transaction::default();
    let mut warnings = Vec::new();
    let present: FxHashMap<Guid, &Node> = files.own().map(|node| (node.actor.guid, node)).collect();
    for GroupMember { node, document } in &mut parts {
        if let Some(&twin) = present.get(&node.actor.guid) {
            warnings.push(format!("{} is in the world already, and stays as it is", named(twin)));
            node.path = twin.path.clone();
            continue;
        }
        if world.join(&*node.path()).exists() {
            document.set("label", json!(node.label()))?;
            let taken = node.path();
            node.path = format!("{}_{}.json", &taken[..taken.len() - ".json".len()], node.actor.guid).into();
        }
        transaction.write(world.join(&*node.path()), document.text.clone().into_bytes());
    }
    let guids: Vec<Guid> = parts.iter().map(|part| part.node.actor.guid).collect();
    let mut referrers = files.referrers(&[group.actor.guid].into())?;
    for (node, document) in &mut referrers {
        let earlier = snapshot.lists_of(node.actor.guid).collect();
        restore_references(document, earlier, &guids, group.actor.guid)?;
        transaction.write(world.join(&*node.path()), document.text.clone().into_bytes());
    }
    transaction.remove(world.join(&*group.path()));
    if !separating.dry_run {
        transaction.commit_durably()?;
    }
    let parts = parts.iter().map(|part| ActorName::of(&part.node)).collect();
    let referrers = referrers.iter().map(|(node, _)| node.path().to_string()).collect();
    Ok(Regrouped { dry_run: separating.dry_run, actor: ActorName::of(group), parts, referrers, warnings })
}

fn read(text: &str) -> Result<Actor> {
    Ok(read_actor(text.as_bytes()).map_err(|error| anyhow!(error.message))?.0)
}

fn thawed(FrozenPart { path, lines, .. }: &FrozenPart) -> Result<GroupMember> {
    if !(stays_inside(path) && is_in_world(path) && is_actor_path(path)) {
        bail!("{path} is no actor's file under {ACTORS_FOLDER}");
    }
    let text = lines.join("\n");
    let node = Node { actor: read(&text).context(path.clone())?.into(), path: path.as_str().into() };
    Ok(GroupMember { node, document: ActorText::of(text)? })
}

/// It is as `combine` made it.
fn combined_actor(parts: &[GroupMember]) -> Result<(Actor, Value)> {
    let first = parts.first().context("it has no parts")?;
    let group = flatten(parts, first.node.actor.guid)?;
    Ok((read(&group.to_string())?, group))
}

/// An [`Actor`] has neither these, nor the components of a game's own types.
fn component_extras(actor: &Value) -> Vec<&Value> {
    actor["components"].as_array().into_iter().flatten().map(|component| &component["extras"]).collect()
}

/// A later group has redirected this one's references, or frozen an actor that refers to it. Only it can undo that.
fn check_order(files: &WorldFiles, group: &Node, snapshot: &Combined) -> Result<()> {
    let lists = |snapshot: &Combined, guid: Guid| snapshot.lists_of(guid).next().is_some();
    for other in files.own().filter(|other| !other.actor.combined_from().is_empty()) {
        let its_snapshot = serde_json::from_value(files.document(other)?.json["combined"].take());
        let has_redirected = its_snapshot.is_ok_and(|it| lists(&it, group.actor.guid));
        if has_redirected || other.actor.combined_from().iter().any(|&part| lists(snapshot, part)) {
            bail!("references join {} and {}, which was combined later; split that first", named(group), named(other));
        }
    }
    Ok(())
}

/// Hands each change that was made to the combined actor on to its parts.
fn follow(parts: &mut [GroupMember], original: &Actor, group: &Actor, document: &ActorText) -> Result<()> {
    let guids: BTreeSet<Guid> = parts.iter().map(|part| part.node.actor.guid).collect();
    let outward = |field| parts.iter().flat_map(|part| part.document.guids(field)).collect::<BTreeSet<Guid>>();
    let known_targets = REFERENCE_FIELDS.map(outward);
    let shift = group.transform * DAffine3::from_translation(-original.transform.translation);
    for GroupMember { node, document: own } in parts {
        let is_root = node.actor.streaming().parent.is_none_or(|parent| !guids.contains(&parent));
        if is_root && group.transform != original.transform {
            own.set("transform", written(&(shift * node.actor.transform)))?;
        }
        for ((field, was), (_, now)) in shared_fields(original).into_iter().zip(shared_fields(group)) {
            if was != now && (is_root || field != "parent") {
                own.set(field, now)?;
            }
        }
        for (field, known) in REFERENCE_FIELDS.into_iter().zip(&known_targets) {
            let targets = document.guids(field);
            let stays = |target: &String| target.parse().is_ok_and(|it| guids.contains(&it) || targets.contains(&it));
            let added = targets.iter().filter(|target| !known.contains(target)).map(Guid::to_string);
            let list: Vec<String> = own.strings(field).into_iter().filter(stays).chain(added).collect();
            if list != own.strings(field) {
                own.set(field, json!(list))?;
            }
        }
    }
    Ok(())
}

/// The parts of a copy of a combined actor need GUIDs and files of their own.
fn rename(parts: &mut [GroupMember], group: &Node) -> Result<()> {
    let guid_of = |part: &GroupMember| (part.node.actor.guid, group.actor.guid.of_inner(0, part.node.actor.guid));
    let guids: BTreeMap<Guid, Guid> = parts.iter().map(guid_of).collect();
    let renamed = |guid: Guid| guids.get(&guid).unwrap_or(&guid).to_string();
    let folder = format!("{ACTORS_FOLDER}/{}_{:.8}", file_name(&group.label()), group.actor.guid.to_string());
    for GroupMember { node, document } in parts {
        let guid = renamed(node.actor.guid);
        document.set("guid", json!(guid))?;
        document.set("label", json!(node.label()))?;
        if let Some(parent) = node.actor.streaming().parent.filter(|parent| guids.contains_key(parent)) {
            document.set("parent", json!(renamed(parent)))?;
        }
        for field in REFERENCE_FIELDS {
            let targets: Vec<String> = document.guids(field).into_iter().map(renamed).collect();
            document.set(field, json!(Some(targets).filter(|targets| !targets.is_empty())))?;
        }
        node.path = format!("{folder}/{}_{guid:.8}.json", file_name(&node.label())).into();
        node.actor = read(&document.text)?.into();
    }
    Ok(())
}

/// An actor that referred to some parts refers to those again. One that came to refer to the whole refers to them all.
fn restore_references(document: &mut ActorText, lists: Vec<&Referrer>, parts: &[Guid], group: Guid) -> Result<()> {
    let part_set: BTreeSet<Guid> = parts.iter().copied().collect();
    for field in REFERENCE_FIELDS {
        if !document.guids(field).contains(&group) {
            continue;
        }
        let targets = document.strings(field);
        let earlier = lists.iter().find(|list| list.field == field).map_or(&[][..], |list| &list.targets);
        if redirected(earlier, &part_set, group) == targets {
            document.set(field, json!(earlier))?;
            continue;
        }
        let mut own: Vec<String> =
            earlier.iter().filter(|it| it.parse().is_ok_and(|it| part_set.contains(&it))).cloned().collect();
        if own.is_empty() {
            own = parts.iter().map(Guid::to_string).collect();
        }
        let replace = |target: String| if target.parse().ok() == Some(group) { own.clone() } else { vec![target] };
        document.set(field, json!(distinct(targets.into_iter().flat_map(replace))))?;
    }
    Ok(())
}
