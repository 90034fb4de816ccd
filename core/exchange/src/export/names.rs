//! Gives a model's nodes, meshes and materials the artists' names, which no artifact holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use wpd_base::{Blob, Digest};
use wpd_scene::glb::{self, Document, Extras, NodeExtras};
use wpd_scene::{Material, Model, TextureSlot};

/// The actors that one file stands for, by their GUIDs.
pub type NamesByGuid = BTreeMap<String, ActorNames>;

#[derive(Default, Serialize)]
pub struct ActorNames {
    pub label: String,
    pub meshes: Vec<Arc<MeshNames>>,
}

#[derive(Serialize)]
pub struct MeshNames {
    pub name: String,
    /// Each of the model's primitives has one.
    pub materials: Vec<String>,
    /// It is the model's.
    pub record: Blob,
    #[serde(skip)]
    pub model: Arc<Model>,
}

/// A material is known again by these: its main factors, and its base colour's image.
fn look_of(material: &Material) -> Digest {
    let image = material.texture(TextureSlot::BaseColor).map(|texture| texture.image.blob);
    Digest::of(&(material.base_color, material.metallic, material.roughness, image))
}

fn look_in(document: &Document, primitive: &glb::Primitive) -> Digest {
    let pbr = &document.materials[primitive.material].pbr_metallic_roughness;
    let image = pbr.base_color_texture.as_ref().map(|info| &document.images[document.textures[info.index].source]);
    let image = image.and_then(|image| Blob::from_name(&image.uri));
    Digest::of(&(pbr.base_color_factor, pbr.metallic_factor, pbr.roughness_factor, image))
}

/// Which of the actor's meshes a batch draws. Several may have the same vertices, and differ in their materials.
fn source_of<'a>(document: &Document, mesh: &glb::Mesh, actor: &'a ActorNames) -> Option<&'a MeshNames> {
    let view = &document.buffer_views[document.accessors[mesh.primitives.first()?.indices].buffer_view];
    let buffer = Blob::from_name(document.buffers[view.buffer].uri.as_ref()?)?;
    let differences = |source: &&MeshNames| {
        let pairs = source.model.primitives.iter().zip(&mesh.primitives);
        pairs.filter(|(own, drawn)| look_of(&own.material) != look_in(document, drawn)).count()
    };
    actor.meshes.iter().map(|source| &**source).filter(|source| source.model.buffer == buffer).min_by_key(differences)
}

/// What wpd has baked is named after the file. The document's URIs must still be the cache's.
pub(super) fn apply(document: &mut Document, file_name: &str, names: &NamesByGuid) {
    let meshes: BTreeMap<Blob, &MeshNames> =
        names.values().flat_map(|actor| &actor.meshes).rev().map(|mesh| (mesh.record, &**mesh)).collect();
    let named = meshes.values().flat_map(|mesh| mesh.model.primitives.iter().zip(&mesh.materials));
    let by_look: FxHashMap<Digest, &String> = named.map(|(it, name)| (look_of(&it.material), name)).collect();
    let mut material_names = FxHashMap::default();
    for index in 0..document.nodes.len() {
        let node = &document.nodes[index];
        let Some(mesh) = node.mesh else {
            document.nodes[index].name = file_name.into();
            continue;
        };
        let runs = match &node.extras {
            Some(Extras { wpd: NodeExtras::Batch(batch) }) => &batch.actors[..],
            _ => &[],
        };
        let actor = runs.first().and_then(|(guid, ..)| names.get(guid.as_ref()?));
        let source = actor.and_then(|actor| source_of(document, &document.meshes[mesh], actor));
        for (number, primitive) in document.meshes[mesh].primitives.iter().enumerate() {
            let own = source.and_then(|source| source.materials.get(number));
            let name = own.or_else(|| by_look.get(&look_in(document, primitive)).copied());
            material_names.insert((mesh, number), name.map_or(file_name, String::as_str));
        }
        // A lower LOD is none of the actor's meshes, but stands for one.
        let named_after = source.or(actor.and_then(|actor| actor.meshes.first()).map(|first| &**first));
        let mesh_name = named_after.map_or(file_name, |source| &source.name);
        let only_actor = actor.filter(|_| runs.iter().all(|run| run.0 == runs[0].0));
        document.nodes[index].name = only_actor.map_or(mesh_name, |actor| &actor.label).into();
        document.meshes[mesh].name = mesh_name.into();
    }
    document.name_materials(|mesh, primitive| material_names[&(mesh, primitive)].into());
}
