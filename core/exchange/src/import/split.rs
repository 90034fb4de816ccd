//! Splits a scene's tree of nodes into actors, and meshes that each occur once. Pure.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};
use glam::{DAffine3, DVec3};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use serde_json::{Map, Value, json};
use wpd_base::{Bounds, Digest};
use wpd_scene::{Outline, OutlineMesh, OutlineNode, largest_scale};
use wpd_world::{Actor, Guid, SceneFile, read_actor};

use super::extras::Overrides;
use super::identity::{self, Identity};
use crate::names::file_name;
use crate::transforms::written;

pub struct Split {
    pub actors: Vec<SplitActor>,
    /// They are by the path that the actors name.
    pub meshes: BTreeMap<String, OutlineMesh>,
    pub warnings: Vec<String>,
}

pub struct SplitActor {
    pub actor: Actor,
    pub bounds: Option<Bounds>,
    pub(super) json: Value,
    pub(super) identity: Identity,
}

/// A mesh as actors know it.
#[derive(Clone)]
struct SharedMesh {
    path: String,
    content: String,
    bounds: Option<Bounds>,
}

/// An actor that has no GUID yet.
struct PendingActor {
    name: String,
    transform: DAffine3,
    fields: Map<String, Value>,
    components: Vec<(Value, SharedMesh)>,
}

fn short(value: &impl Serialize) -> String {
    format!("{:016x}", Digest::of(value).short())
}

/// The same scene always gives the same GUIDs.
pub fn split_scene(outline: Outline, scene: &SceneFile) -> Result<Split> {
    Split::of(outline, scene, "Meshes", &[])
}

impl Split {
    pub(super) fn of(
        mut outline: Outline,
        scene: &SceneFile,
        meshes_folder: &str,
        earlier: &[Identity],
    ) -> Result<Self> {
        let mut is_used = vec![false; outline.meshes.len()];
        for node in &outline.nodes {
            let lods = node.lods.iter().map(|(_, mesh)| mesh);
            node.draws.iter().flat_map(|(own, _)| lods.clone().chain([own])).for_each(|&mesh| is_used[mesh] = true);
        }
        // One that nothing draws must not take a name from one that is written.
        let unused = outline.meshes.iter_mut().zip(&is_used).filter(|(_, is_used)| !**is_used);
        unused.for_each(|(mesh, _)| *mesh = OutlineMesh::default());
        let shared = share(&outline.meshes, meshes_folder);
        let mut warnings = Vec::from_iter(outline.warnings.iter().cloned());
        let mut drafts = draft(&outline, &shared, scene, &mut warnings);
        let mut given = FxHashSet::default();
        let mut identify = |draft: &mut PendingActor| {
            // Duplicating a node in an editor copies its GUID too.
            let written = draft.fields.remove("guid").and_then(|guid| guid.as_str()?.parse::<Guid>().ok());
            let guid = written.filter(|guid| !given.contains(guid));
            given.extend(guid);
            let meshes = short(&draft.components.iter().map(|(_, mesh)| &mesh.content).collect::<Vec<_>>());
            let guid = guid.map(|guid| guid.to_string()).unwrap_or_default();
            Identity { guid, name: draft.name.clone(), meshes, place: short(&draft.transform), fields: String::new() }
        };
        let mut identities: Vec<Identity> = drafts.iter_mut().map(&mut identify).collect();
        identity::assign(&scene.path, &mut identities, earlier);
        let by_name: BTreeMap<String, String> =
            identities.iter().rev().map(|it| (it.name.clone(), it.guid.clone())).collect();
        let finish = |(draft, identity): (PendingActor, Identity)| draft.finish(identity, &by_name, &mut warnings);
        let actors = drafts.into_iter().zip(identities).map(finish).collect::<Result<_, _>>()?;
        let meshes = shared.into_iter().map(|shared| shared.path).zip(outline.meshes).zip(is_used).rev();
        Ok(Self { actors, meshes: meshes.filter_map(|(mesh, is_used)| is_used.then_some(mesh)).collect(), warnings })
    }
}

/// Meshes of equal content get one path. It is the mesh's name where that is unique, so that an edit keeps the path.
fn share(meshes: &[OutlineMesh], folder: &str) -> Vec<SharedMesh> {
    let content_of = |mesh: &OutlineMesh| {
        short(&mesh.primitives.iter().map(|drawn| (&drawn.geometry, &drawn.material)).collect::<Vec<_>>())
    };
    let contents: Vec<String> = meshes.iter().map(content_of).collect();
    // They are in lower case, since some file systems know no difference.
    let mut names = BTreeMap::<&str, String>::new();
    let mut counts = FxHashMap::<String, usize>::default();
    for (mesh, content) in meshes.iter().zip(&contents) {
        let name = file_name(&mesh.name.to_lowercase());
        names.entry(content).and_modify(|least| *least = name.clone().min(least.clone())).or_insert(name);
    }
    names.values().for_each(|name| *counts.entry(name.clone()).or_default() += 1);
    let shared = |(mesh, content): (&OutlineMesh, &String)| {
        let name = &names[content.as_str()];
        let path =
            if counts[name] == 1 { format!("{folder}/{name}.glb") } else { format!("{folder}/{name}.{content}.glb") };
        SharedMesh { path, content: content.clone(), bounds: mesh.bounds() }
    };
    meshes.iter().zip(&contents).map(shared).collect()
}

fn draft(outline: &Outline, shared: &[SharedMesh], scene: &SceneFile, warnings: &mut Vec<String>) -> Vec<PendingActor> {
    struct VisitedNode {
        depth: u32,
        fields: Overrides,
        /// Whether its children belong to its draft too.
        is_whole: bool,
        /// The draft that it belongs to, and its own transform within that.
        place: (usize, DAffine3),
    }
    let mut drafts = Vec::<PendingActor>::new();
    let mut seen = Vec::<VisitedNode>::new();
    let mut warned_of = BTreeSet::new();
    for node in &outline.nodes {
        let OutlineNode { name, extras, parent, local, world, draws, .. } = node;
        let above = parent.map(|parent| &seen[parent]);
        let depth = above.map_or(1, |above| above.depth + 1);
        let fields = above.map_or(&Overrides::default(), |above| &above.fields).of_child(extras, |field| {
            if warned_of.insert(field.to_owned()) {
                warnings.push(format!("the extra `{field}` of the node `{name}` is ignored, as are others like it: {} does not suit that field", extras[field]));
            }
        });
        let whole = above.filter(|above| above.is_whole).map(|above| above.place);
        let (number, at) = whole.map_or((drafts.len(), DAffine3::IDENTITY), |(draft, at)| (draft, at * *local));
        if whole.is_none() {
            let transform = DAffine3::from_scale(DVec3::splat(scene.scale)) * *world;
            let mut fields = fields.actor.clone();
            if let Some(label) = &node.label {
                fields.entry("label").or_insert(json!(label));
            }
            drafts.push(PendingActor { name: String::new(), transform, fields, components: Vec::new() });
        }
        let own_names = [name].into_iter().chain(draws.iter().map(|(mesh, _)| &outline.meshes[*mesh].name));
        if drafts[number].name.is_empty() {
            drafts[number].name = own_names.map(|name| name.trim()).find(|name| !name.is_empty()).unwrap_or("").into();
        }
        if node.helper.is_none() {
            drafts[number].components.extend(component(node, fields.component.clone(), at, shared, scene));
        }
        let is_whole = whole.is_some() || scene.depth == Some(depth);
        seen.push(VisitedNode { depth, fields, is_whole, place: (number, at) });
    }
    // An owner may come after its helper.
    for (node, visited) in outline.nodes.iter().zip(&seen) {
        let Some(helper) = node.helper else { continue };
        let is_part = node.parent.is_some_and(|parent| seen[parent].is_whole);
        let in_owner = helper.owner.filter(|_| !is_part).map(|owner| {
            let (number, at) = seen[owner].place;
            (number, at * outline.nodes[owner].world.inverse() * node.world)
        });
        let (number, at) = in_owner.filter(|(_, at)| at.is_finite()).unwrap_or(visited.place);
        let components = &mut drafts[number].components;
        for (drawn, _) in components.iter_mut().filter(|(it, _)| it["collision"].is_null()) {
            drawn["collision"] = json!("none");
        }
        let collision = json!(if helper.is_convex { "convex_hull" } else { "triangle_mesh" });
        components.extend(component(node, Map::from_iter([("collision".into(), collision)]), at, shared, scene));
    }
    drafts.retain(|draft| !draft.components.is_empty() || draft.fields.contains_key("references"));
    drafts.iter_mut().filter(|draft| draft.name.is_empty()).for_each(|draft| draft.name = "Actor".into());
    drafts
}

/// None for a node without a mesh. It stands at `at` within its actor.
fn component(
    node: &OutlineNode,
    fields: Map<String, Value>,
    at: DAffine3,
    shared: &[SharedMesh],
    scene: &SceneFile,
) -> Option<(Value, SharedMesh)> {
    let (mesh, instances) = node.draws.as_ref()?;
    let mut component = Value::Object(fields);
    if node.has_helpers && component["collision"].is_null() {
        component["collision"] = json!("none");
    }
    component["type"] = json!(if node.helper.is_some() { "collider" } else { "static_mesh" });
    component["mesh"] = json!(shared[*mesh].path);
    if at != DAffine3::IDENTITY {
        component["transform"] = written(&at);
    }
    if instances[..] != [DAffine3::IDENTITY] {
        component["instances"] = instances.iter().map(written).collect();
    }
    let mut own = shared[*mesh].clone();
    if !node.lods.is_empty() {
        let scale = scene.scale * largest_scale(node.placements());
        let lod = |&(distance, mesh): &(f64, usize)| json!({ "mesh": shared[mesh].path, "distance": (distance * scale).ceil() });
        component["lods"] = node.lods.iter().map(lod).collect();
        own.content.extend(node.lods.iter().map(|&(_, mesh)| shared[mesh].content.as_str()));
    }
    Some((component, own))
}

impl PendingActor {
    /// References may give a node's name in place of a GUID.
    fn finish(
        mut self,
        identity: Identity,
        by_name: &BTreeMap<String, String>,
        warnings: &mut Vec<String>,
    ) -> Result<SplitActor> {
        let name = &self.name;
        for (_, targets) in self.fields.iter_mut().filter(|(field, _)| field.ends_with("references")) {
            let Some(targets) = targets.as_array_mut() else { continue };
            targets.retain_mut(|target| {
                let Some(text) = target.as_str().filter(|text| text.parse::<Guid>().is_err()) else { return true };
                let Some(guid) = by_name.get(text) else {
                    warnings.push(format!("the node `{name}` refers to `{text}`, which is no actor of the scene"));
                    return false;
                };
                *target = json!(guid);
                true
            });
        }
        let (components, meshes): (Vec<Value>, Vec<SharedMesh>) = self.components.into_iter().unzip();
        let mut json = json!({ "guid": identity.guid, "label": name, "transform": written(&self.transform), "components": components });
        self.fields.into_iter().for_each(|(field, value)| json[field] = value);
        let text = json.to_string();
        let (actor, _) = read_actor(text.as_bytes())
            .map_err(|error| anyhow!("the node `{name}` makes no valid actor: {}", error.message))?;
        let bounds = actor.bounds(&meshes.iter().map(|mesh| mesh.bounds).collect::<Vec<_>>());
        Ok(SplitActor { actor, bounds, json, identity: Identity { fields: short(&text), ..identity } })
    }
}
