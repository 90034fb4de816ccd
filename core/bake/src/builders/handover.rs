//! Makes the stand-in that a simplified HLOD hands to its parent.

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::DAffine3;

use super::allocation::Allocation;
use super::cell::Treatment;
use super::pieces::PieceCopies;
use super::proxy::ProxyInputs;
use crate::assembly::Assembly;
use crate::shape::{BakedMesh, SizeStep};
use crate::stand_in::{Composition, KeptSource, StandIn};
use crate::texture::Atlas;
use crate::{BakeSource, SourceKind};

/// A parent takes this many pieces as they are, and so does not depend on how the child baked them.
const MAX_PLAIN_COPIES: usize = 512;
/// A copy that got no triangles and is smaller than this is not handed on, since a parent sees even less of it.
const MIN_HANDED_ON_PIXELS: f32 = 3.0;

/// What has become of a cell.
pub(super) struct BakedCell<'a> {
    pub(super) groups: &'a [PieceCopies],
    pub(super) allocation: &'a Allocation<'a>,
    pub(super) baked_atlas: &'a Atlas,
    pub(super) assembly: &'a Assembly,
}

/// None where the sources serve as well, or where a parent needs them: for a farther LOD, or for what is lost here.
///
/// There is a composition for each chosen block.
pub(super) fn stand_in(inputs: ProxyInputs, baked: BakedCell, compositions: &[Composition]) -> Option<StandIn> {
    let ProxyInputs { content, placements, plan, .. } = inputs;
    let BakedCell { groups, allocation, baked_atlas, assembly } = baked;
    if assembly.blocks.is_empty() && placements.len() <= MAX_PLAIN_COPIES {
        return None;
    }
    let channels = plan.textures.channels;
    let has_all_maps = channels.base_color && channels.normal && channels.packed && channels.emissive;
    if content.has_farther_lods || !has_all_maps {
        return None;
    }
    let (piece_meshes, block_meshes) = baked_atlas.meshes.split_at(allocation.pieces.len());
    let mut proxies: Vec<Vec<usize>> = vec![Vec::new(); placements.len()];
    for (mesh, (group, _)) in allocation.pieces.iter().enumerate() {
        group.copies.iter().for_each(|(number, _)| proxies[*number].push(mesh));
    }
    let mut is_visible: Vec<bool> = placements.iter().map(|it| it.role == Treatment::Decal).collect();
    groups.iter().flat_map(|group| &group.copies).for_each(|(number, _)| is_visible[*number] = true);

    let mut kinds: BTreeMap<_, BakeSource> = BTreeMap::new();
    for ((placement, proxy), is_visible) in placements.iter().zip(proxies).zip(is_visible) {
        if is_visible && (!proxy.is_empty() || placement.size >= MIN_HANDED_ON_PIXELS * plan.pixel) {
            let mesh = &content.mesh_uses[placement.origin.mesh_use];
            let source = || BakeSource::anonymous(SourceKind::Mesh(mesh.clone()), Vec::new());
            let in_world =
                DAffine3 { translation: placement.transform.translation + content.origin, ..placement.transform };
            kinds.entry((placement.origin.mesh_use, proxy)).or_insert_with(source).transforms.push(in_world);
        }
    }
    let pieces = kinds.into_iter().map(|((_, meshes), source)| {
        let proxy: Vec<Arc<BakedMesh>> = meshes.into_iter().flat_map(|mesh| piece_meshes[mesh].clone()).collect();
        KeptSource { source, first: 0, proxy }
    });
    let has_maps = baked_atlas.material.all_textures().next().is_some() && !block_meshes.is_empty();
    let texel = if has_maps { SizeStep::nearest(plan.texel()).plus(baked_atlas.shift).length() } else { 0.0 };
    let blocks = block_meshes.iter().zip(compositions);
    let joined = blocks.flat_map(|(meshes, composition)| meshes.iter().map(|it| (it.clone(), composition.clone())));
    Some(StandIn {
        joined: joined.collect(),
        corner: assembly.grid.corner,
        error: allocation.skin_error.max(texel),
        has_ground: assembly.has_ground,
        culls_hidden: plan.culls_hidden(),
        kept: content.never_baked.iter().cloned().chain(pieces).collect(),
        tally: content.tally.clone(),
    })
}
