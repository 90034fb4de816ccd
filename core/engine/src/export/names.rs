//! What the artists call the actors, meshes and materials of an exported file.

use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wpd_base::{Blob, StoreError};
use wpd_exchange::{MeshNames, NamesByGuid};
use wpd_scene::Library;
use wpd_world::{Component, Role};

use crate::placement::Member;
use crate::sources::LoadedAsset;

pub(super) fn names_of(members: &[Arc<Member>], library: &Library) -> Result<NamesByGuid, StoreError> {
    let mut names = NamesByGuid::new();
    let mut known = FxHashMap::default();
    for member in members {
        let actor = names.entry(member.actor.guid.to_string()).or_default();
        actor.label = member.label().into();
        let is_drawn_mesh = |it: &Component| it.role != Role::Collider && !it.asset.is_landscape();
        for (_, assets) in member.components().filter(|(component, _)| is_drawn_mesh(component)) {
            let asset = &assets[0];
            let Some(record) = asset.content else { continue };
            let mesh = match known.entry((asset.id, record.digest)) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(Arc::new(mesh_names(asset, record, library)?)),
            };
            actor.meshes.push(mesh.clone());
        }
    }
    Ok(names)
}

fn mesh_names(asset: &LoadedAsset, record: Blob, library: &Library) -> Result<MeshNames, StoreError> {
    let own = &asset.companions.mesh_name;
    let of_file = || Path::new(&*asset.path).file_stem().unwrap_or_default().display().to_string();
    let name = if own.is_empty() { of_file() } else { own.clone() };
    Ok(MeshNames { name, materials: asset.companions.material_names.clone(), record, model: library.model(record)? })
}
