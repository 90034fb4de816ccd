//! Says which source meshes a proxy's triangles, texels and lost parts belong to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wpd_bake::Analysis;
use wpd_base::{Blob, CompactSort};

use crate::graph::{Hierarchy, Hlod};

/// What one mesh or landscape tile takes of a proxy. For what is joined into one surface it is an estimate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MeshStats {
    /// None for a child's proxy, and for a mesh that the world has no more.
    pub path: Option<String>,
    /// The label of one actor that draws it.
    pub actor: Option<String>,
    pub triangles: u64,
    pub texels: u64,
    /// Copies that show in the source and not in the proxy.
    pub lost_parts: u64,
}

/// Those with the most triangles come first.
pub(super) fn mesh_stats(hlod: &Hlod, hierarchy: &Hierarchy, analysis: &Analysis) -> Vec<MeshStats> {
    let mut meshes: BTreeMap<Blob, MeshStats> = BTreeMap::new();
    for share in &analysis.meshes {
        let mesh = meshes.entry(share.source).or_default();
        mesh.triangles = share.triangles.round() as u64;
        mesh.texels = share.texels.round() as u64;
    }
    for &(source, count) in hlod.measurement().into_iter().flat_map(|it| &it.lost_parts) {
        meshes.entry(source).or_default().lost_parts = count;
    }
    for (record, path, member) in hierarchy.users(hlod) {
        if let Some(mesh) = meshes.get_mut(&record).filter(|mesh| mesh.path.is_none()) {
            mesh.path = Some(path.into());
            mesh.actor = Some(member.label().into());
        }
    }
    let mut meshes: Vec<MeshStats> = meshes.into_values().collect();
    meshes.compact_sort_by_key(|mesh| std::cmp::Reverse(mesh.triangles));
    meshes
}
