//! Charges the triangles and texels of a joined surface to the meshes that it stands for.

use std::collections::BTreeMap;

use glam::{Vec3, Vec3A};
use wpd_base::{Blob, Bounds};

use super::allocation::Allocation;
use super::proxy::ProxyInputs;
use crate::assembly::Assembly;
use crate::context::Result;
use crate::copies::BakedCopy;
use crate::shape::{BoxTree, Fill, Lod};
use crate::stand_in::Composition;

/// Triangles that are looked at in each block.
const PROBES: usize = 48;

/// A joined copy or a child's surface, in metres from the grid's corner.
struct Contributor<'a> {
    min: Vec3A,
    max: Vec3A,
    /// Where only surfaces of one fill can have come from it.
    fill: Option<Fill>,
    composition: &'a [(Blob, f32)],
}

/// Gives one for each chosen block. Each probed triangle goes to the contributor with the nearest box, and then the smallest.
pub(super) fn compositions(
    inputs: ProxyInputs,
    allocation: &Allocation,
    assembly: &Assembly,
) -> Result<Vec<Composition>> {
    let ProxyInputs { content, placements, context, .. } = inputs;
    let _span = tracing::info_span!("breakdown").entered();
    let contributor = |bounds: Bounds, fill: Option<Fill>, composition| {
        let [min, max] = [bounds.min, bounds.max].map(|corner| (corner - assembly.grid.local_corner).as_vec3a());
        Contributor { min, max, fill, composition }
    };
    let of_meshes = Vec::from_iter(content.mesh_uses.iter().map(|mesh| [(mesh.model, 1.0)]));
    let joined = placements.iter().filter(|it| it.is_joined());
    let own = joined.map(|it| contributor(it.bounds, None, &of_meshes[it.origin.mesh_use][..]));
    let inherited = content.baked.iter().map(|BakedCopy { part, transform, composition, .. }| {
        contributor(part.bounds.placed(transform), Some(part.fill), composition)
    });
    let contributors: Vec<Contributor> = own.chain(inherited).collect();
    let tree = BoxTree::new(&Vec::from_iter(contributors.iter().map(|it| [it.min, it.max])));
    let reach = assembly.reach();
    context.map(&allocation.blocks, |(block, lod)| {
        let lod = &block.lod_chain.lods[*lod];
        let (min, max) = lod.bounds();
        let near = tree.near([min - reach, max + reach].map(Vec3A::from));
        Ok(composition(lod, block.fill, near.into_iter().map(|number| &contributors[number]).collect(), reach))
    })
}

fn composition(lod: &Lod, fill: Fill, mut near: Vec<&Contributor>, reach: f32) -> Composition {
    let is_alike = |it: &&Contributor| it.fill.is_none_or(|its| its == fill);
    if near.iter().any(is_alike) {
        near.retain(is_alike);
    }
    // Neither a size nor a distance is negative, so their bits order as they do.
    near.sort_by_cached_key(|it| (it.max - it.min).length_squared().to_bits());
    let least_gap = (0.25 * reach).powi(2).to_bits();
    let probes = (0..lod.triangles.len()).step_by(lod.triangles.len().div_ceil(PROBES).max(1));
    let weight = 1.0 / probes.len() as f32;
    let mut shares: BTreeMap<Blob, f32> = BTreeMap::new();
    for triangle in probes {
        let centre = Vec3A::from(lod.corners(triangle).iter().sum::<Vec3>() / 3.0);
        let gap = |it: &&&Contributor| centre.distance_squared(centre.clamp(it.min, it.max)).to_bits().max(least_gap);
        let nearest = near.iter().find(|it| gap(it) == least_gap).or_else(|| near.iter().min_by_key(gap));
        for (source, share) in nearest.into_iter().flat_map(|it| it.composition) {
            *shares.entry(*source).or_default() += share * weight;
        }
    }
    shares.into_iter().collect()
}
