//! Writes a few cuts of each hierarchy of clusters as LODs, for engines that take only those.
//!
//! They are nodes that `MSFT_lod` lists, and share the vertices of the full detail.

use wpd_scene::glb::{Document, Extras, Mesh, Node, NodeExtras, NodeLods, Primitive};
use wpd_streaming::ClusterHierarchy;

const EXTENSION: &str = "MSFT_lod";
const MAX_LODS: usize = 5;
/// An LOD has at most this share of the triangles of the one before.
const TRIANGLE_RATIO: f32 = 0.55;

struct ClusteredPrimitive {
    primitive: Primitive,
    hierarchy: ClusterHierarchy,
    /// The coarse ones follow those of the full detail.
    indices: Vec<u32>,
}

impl ClusteredPrimitive {
    fn cut_within(&self, error: f32) -> impl Iterator<Item = &[u32]> {
        self.hierarchy.cut_within(error).into_iter().map(|number| {
            let cluster = &self.hierarchy.clusters[number];
            &self.indices[3 * cluster.first as usize..][..3 * cluster.count as usize]
        })
    }
}

/// Gives the least error at which each LOD has few enough triangles.
fn errors_of_lods(primitives: &[ClusteredPrimitive]) -> Vec<f32> {
    let size =
        |error: f32| primitives.iter().flat_map(|it| it.cut_within(error)).map(<[u32]>::len).sum::<usize>() as f32;
    let mut candidates: Vec<f32> = primitives.iter().flat_map(|it| &it.hierarchy.groups).map(|it| it.error).collect();
    candidates.sort_by(f32::total_cmp);
    let next = |&last: &f32| {
        let limit = TRIANGLE_RATIO * size(last);
        candidates.get(candidates.partition_point(|&error| size(error) > limit)).copied()
    };
    std::iter::successors(Some(0.0), next).skip(1).take(MAX_LODS).take_while(|&error| size(error) > 0.0).collect()
}

fn take_hierarchies(document: &mut Document, mesh: usize, binary: &[u8]) -> Vec<ClusteredPrimitive> {
    let mut found = Vec::new();
    for number in 0..document.meshes[mesh].primitives.len() {
        let primitive = &mut document.meshes[mesh].primitives[number];
        let Some(Extras { wpd: extras }) = primitive.extras.take_if(|it| it.wpd.clusters.is_some()) else { continue };
        let primitive = primitive.clone();
        let accessors = [primitive.indices].into_iter().chain(extras.coarse_indices);
        let indices = accessors.flat_map(|accessor| document.indices(accessor, binary)).collect();
        found.push(ClusteredPrimitive { primitive, hierarchy: extras.clusters.unwrap_or_default(), indices });
    }
    found
}

pub(super) fn replace_clusters(document: &mut Document, binary: &mut Vec<u8>) {
    for node in 0..document.nodes.len() {
        let Some(mesh) = document.nodes[node].mesh else { continue };
        let clustered = take_hierarchies(document, mesh, binary);
        let mut ids = Vec::new();
        for (number, error) in (1..).zip(errors_of_lods(&clustered)) {
            let name = format!("{}_LOD{number}", document.meshes[mesh].name);
            let mut primitives = Vec::new();
            for full in &clustered {
                let indices: Vec<u32> = full.cut_within(error).flatten().copied().collect();
                let vertex_count = document.accessors[full.primitive.attributes["POSITION"]].count;
                if !indices.is_empty() {
                    let indices = document.add_indices(&indices, vertex_count, binary);
                    primitives.push(Primitive { indices, ..full.primitive.clone() });
                }
            }
            let extras = Some(Extras { wpd: NodeExtras::Lod { error } });
            let lod = Node { name: name.clone(), extras, ..Node::default() };
            ids.push(document.add_mesh_node(Mesh { name, primitives }, lod));
        }
        if !ids.is_empty() {
            document.nodes[node].extensions.lods = Some(NodeLods { ids });
            wpd_scene::glb::index_of(&mut document.extensions_used, EXTENSION.into());
        }
    }
}
