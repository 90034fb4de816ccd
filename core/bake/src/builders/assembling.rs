//! Lays a voxel grid over the cell, and hands its copies to the assembly.

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::Vec3;
use wpd_base::Bounds;

use super::Output;
use super::cell::{self, PlacedCopy, Treatment};
use super::proxy::ProxyInputs;
use crate::assembly::{Assembly, AssemblyInputs, JoinedCopy, Membership, VoxelGrid};
use crate::context::Result;
use crate::copies::scales_of;
use crate::shape::{Fill, PartRef, SizeStep};

/// The finer voxels keep small parts in shape. The coarser ones keep a save quick where the boxes of the joined parts
/// have more than so many square pixels.
const PIXELS_A_VOXEL: [f32; 2] = [2.0, 3.0];
const MAX_FINELY_JOINED_PIXELS: f64 = 800_000.0;

/// None if the builder keeps every triangle, or there is nothing to put in a grid.
pub(super) fn assemble(inputs: ProxyInputs, output: &mut Output) -> Result<Option<Assembly>> {
    let ProxyInputs { content, placements, landscape, plan, context } = inputs;
    let Some(reduction) = plan.reduction else { return Ok(None) };
    let pixel = plan.pixel;
    let members = members(inputs)?;
    let bounds_of = |member: &JoinedCopy| member.part.bounds.placed(&member.transform);
    let boxes = placements.iter().map(|it| it.bounds).chain(members.iter().map(bounds_of));
    let Some(bounds) = Bounds::around(boxes) else { return Ok(None) };
    let joined = members.iter().filter(|it| it.membership == Membership::Joined && it.part.fill == Fill::Solid);
    let box_area = |member: &JoinedCopy| {
        let sides = member.part.bounds.size() * scales_of(&member.transform);
        2.0 * (sides.x * sides.y + sides.y * sides.z + sides.z * sides.x)
    };
    let is_large = joined.map(box_area).sum::<f64>() > MAX_FINELY_JOINED_PIXELS * f64::from(pixel * pixel);
    let voxel =
        reduction.voxel_size.map_or(PIXELS_A_VOXEL[usize::from(is_large)] * pixel, |metres| metres.max(0.5 * pixel));
    let mut grid = VoxelGrid::around(&bounds, content.origin, voxel);
    let joined = members.iter().filter(|member| member.membership != Membership::Piece);
    if grid.voxel > voxel
        && let Some(joined) = Bounds::around(joined.map(bounds_of))
    {
        grid = VoxelGrid::around(&joined, content.origin, voxel);
        if grid.voxel > voxel {
            output.warn(format!(
                "the cell is too large for voxels of {voxel:.2} m, so its parts are joined at {:.2} m; \
                 use smaller cells, or a longer loading range",
                grid.voxel
            ));
        }
    }
    let voxelises_inherited = reduction.voxel_size.is_some() || placements.iter().any(|it| it.is_on_inherited);
    let to_join = AssemblyInputs { grid, members: &members, landscape, reduction, pixel, voxelises_inherited };
    Assembly::build(&to_join, context).map(Some)
}

fn members(ProxyInputs { content, placements, plan, context, .. }: ProxyInputs) -> Result<Vec<JoinedCopy>> {
    // What is thin follows from the middle scale, since a strut is stretched along its length.
    let pixel_in = |placement: &PlacedCopy| {
        let linear = placement.transform.matrix3.as_mat3();
        let scales = Vec3::from([linear.x_axis, linear.y_axis, linear.z_axis].map(Vec3::length));
        let middle = scales.element_sum() - scales.max_element() - scales.min_element();
        SizeStep::nearest(plan.pixel / middle.max(1e-3 * scales.max_element())).plus(SizeStep::PER_OCTAVE / 2).octave()
    };
    let has_proxy = |placement: &&PlacedCopy| {
        (placement.role == Treatment::Crowded || placement.is_rounded()) && !placement.origin.proxy().is_empty()
    };
    let (with_proxy, without): (Vec<_>, Vec<_>) = placements.iter().filter(|it| it.is_joined()).partition(has_proxy);
    let wanted: Vec<_> = without.iter().map(|placement| (&placement.variant.model, pixel_in(placement))).collect();

    let mut members: Vec<JoinedCopy> = Vec::new();
    let mut add = |part: &Arc<PartRef>, placement: &PlacedCopy| {
        let membership = if placement.is_joined() { Membership::Joined } else { Membership::Piece };
        let is_level = placement.is_level;
        members.push(JoinedCopy { part: part.clone(), transform: placement.transform, membership, is_level });
    };
    for (placement, variant) in without.iter().zip(cell::variants(&wanted, 0.0, context)?) {
        variant.parts.iter().for_each(|part| add(part, placement));
    }
    let mut parts = BTreeMap::new();
    for placement in with_proxy {
        let pixel = pixel_in(placement);
        for mesh in placement.origin.proxy() {
            let make = || Arc::new(PartRef::of_baked(mesh, pixel));
            add(parts.entry((Arc::as_ptr(mesh), pixel)).or_insert_with(make), placement);
        }
    }
    for placement in placements.iter().filter(|it| it.role == Treatment::Piece && !it.is_foliage()) {
        placement.solid_part().into_iter().for_each(|part| add(part, placement));
    }
    // They are sorted by shape, so that a new colour or texture leaves every brick's key as it was.
    members.sort_by_key(|member| member.part.shape_key);
    members.extend(content.baked.iter().map(|copy| JoinedCopy {
        part: copy.part.clone(),
        transform: copy.transform,
        membership: Membership::Inherited,
        is_level: copy.has_ground,
    }));
    Ok(members)
}
