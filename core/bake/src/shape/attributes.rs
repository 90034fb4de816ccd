//! Simplifies a primitive that keeps its own material, so its UVs, normals and colours must survive.

use meshopt::{SimplifyOptions, SimplifyVertex};
use rustc_hash::FxHashMap;
use wpd_scene::Geometry;

use super::seams::{MAX_SEAMED_ERROR_SHARE, Seams};
use super::{adapter, bits};

/// Normal, two UV sets, the tangent's sign and colour.
const WIDTH: usize = 12;

/// `error` is in the geometry's units. Without seams, the result is empty once the error exceeds the geometry's size.
pub(crate) fn collapse_with_attributes(geometry: &Geometry, error: f32, seams: Option<&Seams>) -> Geometry {
    let _span = tracing::info_span!("collapse").entered();
    let size = meshopt::simplify_scale(&adapter(&geometry.positions));
    if error > 2.0 * size && seams.is_none() {
        return Geometry::default();
    }
    let error = if seams.is_some() { error.min(MAX_SEAMED_ERROR_SHARE * size) } else { error };
    let mut known = FxHashMap::default();
    let mut weld = |index: u32| {
        let position = bits(geometry.positions[index as usize]);
        *known.entry((position, attributes(geometry, index as usize).map(f32::to_bits))).or_insert(index)
    };
    let mut welded = geometry.subset(&geometry.indices.iter().map(|&index| weld(index)).collect::<Vec<_>>());
    let is_locked = seams.map_or_else(Vec::new, |seams| seams.straighten(&mut welded.positions));

    let values: Vec<[f32; WIDTH]> = (0..welded.positions.len()).map(|index| attributes(&welded, index)).collect();
    // Hard edges may soften, but a UV seam that moved would smear another part of the texture across the mesh.
    // Where a texture is mirrored, the UVs run on and only the sign tells of the seam.
    let twins = meshopt::generate_position_remap(&adapter(&welded.positions));
    let on_seam = |(index, &twin): (usize, &u32)| values[index][3..8] != values[twin as usize][3..8];
    let flag = |vertex: (usize, &u32)| match is_locked.get(vertex.0) {
        Some(true) => SimplifyVertex::Lock,
        _ if on_seam(vertex) => SimplifyVertex::Protect,
        _ => SimplifyVertex::None,
    };
    let pruning = if seams.is_some() { SimplifyOptions::None } else { SimplifyOptions::Prune };
    let flags: Vec<SimplifyVertex> = twins.iter().enumerate().map(flag).collect();
    // Weights count against the mesh's size: a whole unit of an attribute weighs as a few errors of distance.
    let weights = [1.0, 1.0, 1.0, 4.0, 4.0, 4.0, 4.0, 16.0, 3.0, 3.0, 3.0, 3.0].map(|errors| errors * error / size);
    let indices = meshopt::simplify_with_attributes_and_locks(
        &welded.indices,
        &adapter(&welded.positions),
        values.as_flattened(),
        &weights,
        WIDTH * 4,
        &flags,
        0,
        error,
        SimplifyOptions::ErrorAbsolute | SimplifyOptions::Permissive | pruning,
        None,
    );
    welded.subset(&indices)
}

fn attributes(geometry: &Geometry, index: usize) -> [f32; WIDTH] {
    let normal = geometry.normals.get(index).copied().unwrap_or_default();
    let [first, second] = [0, 1].map(|set| geometry.uvs[set].get(index).copied().unwrap_or_default());
    let [r, g, b, a] = geometry.colors.get(index).copied().unwrap_or_default();
    let [.., sign] = geometry.tangents.get(index).copied().unwrap_or_default();
    [normal.x, normal.y, normal.z, first.x, first.y, second.x, second.y, sign, r, g, b, a]
}
