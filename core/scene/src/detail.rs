//! Reads from an artifact what the runtime needs to choose its detail.

use wpd_base::Weigh;
use wpd_streaming::{ClusterHierarchy, Terrain, TerrainError};

use crate::glb::{Glb, MORPH};

pub struct ArtifactDetail {
    pub origin: [f64; 3],
    /// They are in the order of the primitives that have one.
    pub hierarchies: Vec<ClusterHierarchy>,
    pub terrain: Option<Terrain>,
    bytes: usize,
}

impl ArtifactDetail {
    pub fn of(Glb { document, binary }: &Glb) -> Result<Self, TerrainError> {
        let mut detail = Self { origin: document.origin().into(), hierarchies: Vec::new(), terrain: None, bytes: 0 };
        for primitive in document.meshes.iter().flat_map(|mesh| &mesh.primitives) {
            let Some(extras) = primitive.extras.clone().map(|extras| extras.wpd) else { continue };
            if let Some(hierarchy) = extras.clusters {
                detail.bytes += size_of_val(&hierarchy.clusters[..]) + size_of_val(&hierarchy.groups[..]);
                detail.hierarchies.push(hierarchy);
                continue;
            }
            let [positions, displacements] = ["POSITION", MORPH].map(|name| -> Vec<[f32; 3]> {
                let bytes = primitive.attributes.get(name).map(|&accessor| document.bytes_of(accessor, binary));
                bytemuck::pod_collect_to_vec(bytes.unwrap_or_default())
            });
            detail.bytes += 2 * size_of_val(&positions[..]);
            detail.terrain = Some(Terrain::new(detail.origin, positions, displacements, extras.sides)?);
        }
        Ok(detail)
    }
}

impl Weigh for ArtifactDetail {
    fn weight(&self) -> usize {
        self.bytes
    }
}
