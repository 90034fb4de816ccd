//! Works out the one actor that draws, streams and collides as its parts do. Pure.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use glam::DAffine3;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use wpd_partition::{Attachments, LinkProblem, Node};
use wpd_world::{Actor, Guid, Packing, Role, Streaming, read_actor, read_transform};

use super::world_files::{ActorText, REFERENCE_FIELDS, distinct, named};
use crate::transforms::written;

pub(super) struct GroupMember {
    pub(super) node: Node,
    pub(super) document: ActorText,
}

/// One actor has one of each, so its parts must agree in them. Each is null where it has its default.
pub(super) fn shared_fields(actor: &Actor) -> [(&'static str, Value); 14] {
    let streaming = actor.streaming();
    let declared = streaming.declared;
    let flag = |value: bool, default: bool| if value == default { Value::Null } else { json!(value) };
    let data_layers = BTreeSet::from_iter(&streaming.data_layers);
    [
        ("parent", json!(streaming.parent.map(|guid| guid.to_string()))),
        ("grid", json!(streaming.grid)),
        ("hlod_layer", json!(streaming.hlod_layer)),
        ("data_layers", json!(Some(data_layers).filter(|layers| !layers.is_empty()))),
        ("content_bundle", json!(streaming.content_bundle)),
        ("split", json!(actor.split())),
        ("hlod_relevant", flag(streaming.hlod_relevant, true)),
        ("spatially_loaded", flag(streaming.spatially_loaded, true)),
        ("partition_actor", flag(streaming.partition_actor, false)),
        ("movable", flag(declared.movable, false)),
        ("scripted", flag(declared.scripted, false)),
        ("replicated", flag(declared.replicated, false)),
        ("interactive", flag(declared.interactive, false)),
        ("editor_only", flag(declared.editor_only, false)),
    ]
}

/// Gives each part with what it takes from its ancestors among the parts. Its parent is then that of the highest.
fn detached(parts: &[GroupMember]) -> Result<Vec<Arc<Actor>>> {
    let by_guid: FxHashMap<Guid, &Arc<Actor>> = parts.iter().map(|it| (it.node.actor.guid, &it.node.actor)).collect();
    let mut attachments = Attachments::new(|guid| by_guid.get(&guid).map(|&actor| actor.clone()));
    let detach = |GroupMember { node, .. }: &GroupMember| {
        let (mut actor, fault) = attachments.resolve(&node.actor);
        if let Some(LinkProblem::Error(cause)) = fault {
            bail!("{}: {cause}", named(node));
        }
        let ancestors = std::iter::successors(Some(&node.actor), |it| by_guid.get(&it.streaming().parent?).copied());
        let parent = ancestors.take(parts.len()).last().and_then(|highest| highest.streaming().parent);
        let streaming = Streaming { parent, ..actor.streaming().clone() };
        Arc::make_mut(&mut actor).set_streaming(streaming);
        Ok(actor)
    };
    parts.iter().map(detach).collect()
}

/// Gives the actor without a label. It stands where the first part does.
pub(super) fn flatten(parts: &[GroupMember], guid: Guid) -> Result<Value> {
    let actors = detached(parts)?;
    let origin = actors[0].transform.translation;
    let mut group = json!({ "guid": guid.to_string(), "transform": { "translation": origin } });
    for (part, actor) in parts.iter().zip(&actors) {
        check(part, parts)?;
        for ((field, first), (_, own)) in shared_fields(&actors[0]).into_iter().zip(shared_fields(actor)) {
            // It changes nothing for what is small, and an import gives it to its large actors alone.
            if own != first && !(field == "split" && own != false && first != false) {
                let [first, own] = [&parts[0], part].map(|part| named(&part.node));
                let remedy = "make them agree, or leave one out";
                bail!("{first} and {own} differ in `{field}`, which one actor cannot; {remedy}");
            }
            if !own.is_null() {
                group[field] = own;
            }
        }
    }
    let guids: BTreeSet<Guid> = actors.iter().map(|actor| actor.guid).collect();
    for field in REFERENCE_FIELDS {
        let outward = parts.iter().flat_map(|part| part.document.guids(field)).filter(|guid| !guids.contains(guid));
        let outward = distinct(outward.map(|guid| guid.to_string()));
        if !outward.is_empty() {
            group[field] = json!(outward);
        }
    }
    let has_proxies = actors.iter().any(|actor| actor.has_custom_hlod());
    let mut components = Vec::new();
    for (part, actor) in parts.iter().zip(&actors) {
        let place = DAffine3 { translation: actor.transform.translation - origin, ..actor.transform };
        for mut component in part.document.json["components"].as_array().cloned().unwrap_or_default() {
            let own = read_transform(&component["transform"]).with_context(|| named(&part.node))?;
            component["transform"] = written(&(place * own));
            // An actor's proxies replace all its content, so once one part has some, the others must be their own.
            if has_proxies && !actor.has_custom_hlod() && is_content(&component) {
                components.push(component.clone());
                component["type"] = json!("custom_hlod");
            }
            components.push(component);
        }
    }
    group["components"] = components.into();
    Ok(group)
}

fn is_content(component: &Value) -> bool {
    let actor = json!({ "guid": Guid::from(0).to_string(), "components": [component] }).to_string();
    read_actor(actor.as_bytes()).is_ok_and(|(it, _)| it.components.iter().any(|it| it.role == Role::Content))
}

/// Refuses a part that would not look the same in a combined actor.
fn check(GroupMember { node, .. }: &GroupMember, all: &[GroupMember]) -> Result<()> {
    let actor = &node.actor;
    if actor.game_data().is_some_and(|data| data.light.is_some()) {
        bail!("{} has a `light`, which a combined actor would lose; leave it out", named(node));
    }
    if actor.levels.iter().any(|instance| instance.packing == Packing::Loose) {
        bail!("{} instances a level, whose actors would get other GUIDs; pack it, or leave it out", named(node));
    }
    let is_no_mesh =
        actor.has_spline() || !actor.levels.is_empty() || actor.components.iter().any(|it| it.asset.is_landscape());
    let needs_proxy = is_no_mesh && !actor.has_custom_hlod();
    if let Some(other) = all.iter().find(|other| needs_proxy && other.node.actor.has_custom_hlod()) {
        bail!("the `custom_hlod` of {} would stand for {} too; leave one out", named(&other.node), named(node));
    }
    Ok(())
}
