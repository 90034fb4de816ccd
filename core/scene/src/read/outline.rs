//! Reads the default scene as its tree of nodes, with each mesh once and in its own space.

use glam::DAffine3;
use rustc_hash::FxHashMap;
use wpd_base::Digest;

use super::document::Document;
use super::nodes::{self, Draw, Visit};
use super::source::GltfReader;
use super::{Result, Sidecars, materials, primitives};
use crate::{Library, Outline, OutlineMesh, OutlineNode, conventions};

/// The images that it uses are added to `library`.
pub fn read_outline(bytes: &[u8], files: &dyn Sidecars, library: &Library) -> Result<Outline> {
    outline_of(&Document::parse(bytes)?, files, library)
}

pub(super) fn uses_conventions(document: &Document) -> bool {
    let mut named = ["nodes", "meshes"].into_iter().filter_map(|list| document.json[list].as_array()).flatten();
    named.any(|json| {
        conventions::marks_lod_group(&json["extras"]) || json["name"].as_str().is_some_and(conventions::has_meaning)
    })
}

pub(super) fn outline_of(document: &Document, files: &dyn Sidecars, library: &Library) -> Result<Outline> {
    let source = GltfReader::load(document, files, library)?;
    let visits = nodes::walk(document)?;
    let draws = nodes::draws(&source, &visits)?;
    let materials = materials::read_used(&source, &draws)?;
    let mut draws: FxHashMap<usize, Draw> = draws.into_iter().map(|draw| (draw.node, draw)).collect();
    let mut nodes = Vec::new();
    let mut meshes = Vec::<OutlineMesh>::new();
    let mut known = FxHashMap::default();
    for Visit { node, parent, local, world, .. } in visits {
        let json = &document.json["nodes"][node];
        let mut drawn = None;
        if let Some(draw) = draws.remove(&node) {
            // A skin is posed in the scene's space, whatever its node's transform.
            let (to_own, instances) = match draw.joints.is_empty() {
                true => (DAffine3::IDENTITY, nodes::instances(&source, node)?),
                false => (world.inverse(), vec![DAffine3::IDENTITY]),
            };
            let key = Digest::of(&(draw.mesh, &draw.morph_weights, &draw.joints, to_own));
            let number = *known.entry(key).or_insert(meshes.len());
            if number == meshes.len() {
                let own = Draw { transforms: vec![to_own], ..draw };
                meshes.push(primitives::flatten(&source, &[own], &materials)?);
            }
            drawn = (!meshes[number].primitives.is_empty()).then_some((number, instances));
        }
        let name = json["name"].as_str().unwrap_or_default().into();
        let extras = json["extras"].clone();
        nodes.push(OutlineNode { name, extras, parent, local, world, draws: drawn, ..OutlineNode::default() });
    }
    Ok(Outline { nodes, meshes, warnings: source.into_warnings() })
}
