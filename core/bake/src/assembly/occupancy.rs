//! Marks the voxels of one brick that solid surfaces pass through, so that no path of air crosses any of them.

use std::sync::{Arc, Mutex};

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};
use glam::{Affine3A, IVec3, Vec3, Vec3A};
use serde::{Deserialize, Serialize};
use wpd_base::{Digest, Weigh, bounded, lane_numbers, lesser, locked, parallel, vectorised, with_simd};
use wpd_scene::Orientation;

use super::bits::{BRICK, SparseBrick};
use super::crossings::{Crossings, GridTriangle, VoxelBox, for_each_axis};
use super::small_triangles::{self, SmallTriangles};
use crate::context::{Memo, key};
use crate::shape::{Hull, HullMesh, PlacedPart, set_bits};

/// Surfaces grow by this many voxels, which closes any gap of a pixel between them.
const GAP_CLOSING: f32 = 0.25;
/// So many of the nine lines through a voxel and its neighbours must hit thin parts for these to be a surface.
const MIN_DENSE_HITS: u32 = 7;
/// Thin parts grow by this share of their width, which closes the joints between tiles but not a railing.
const JOINT_SHARE: f32 = 0.15;
/// Lines along an axis pass by a triangle whose normal has less along it.
pub(super) const MIN_CROSSED_NORMAL: f32 = 1e-3;
const WORDS: usize = (BRICK * BRICK) as usize;
/// A voxel's number in its brick has six bits for each axis, from these on.
pub(super) const VOXEL_SHIFTS: [u32; 3] = [0, 12, 6];
/// A save often reaches one brick alone, so its solids are shared among the threads.
const SOLIDS_A_BATCH: usize = 64;

pub(super) type BrickWords = [u64; WORDS];

/// A hull, placed in the grid's voxels.
pub(super) struct Solid {
    pub(super) placed: PlacedPart,
    pub(super) hull: Arc<Hull>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Occupancy {
    pub(super) bulk: SparseBrick,
    /// It marks where thin parts lie so close that they are one surface, as tiles and planks do.
    pub(super) dense: SparseBrick,
}

impl Weigh for Occupancy {
    fn weight(&self) -> usize {
        self.bulk.weight() + self.dense.weight()
    }
}

impl Memo for Occupancy {}

impl Solid {
    /// Visits those of the mesh's triangles that lie within the window's margin.
    #[inline(always)]
    pub(super) fn triangles(&self, mesh: &HullMesh, window: VoxelBox, mut visit: impl FnMut(&GridTriangle)) {
        let flip = Orientation::of(&self.placed.transform).flip;
        self.corners(
            mesh,
            window,
            #[inline(always)]
            |corners, _| {
                if let Some(triangle) = GridTriangle::near(corners, flip, window) {
                    visit(&triangle);
                }
            },
        );
    }

    /// It leaves out only some of the triangles that lie beyond the window. Each comes with its first vertex.
    #[inline(always)]
    pub(super) fn corners(&self, mesh: &HullMesh, window: VoxelBox, mut visit: impl FnMut([Vec3A; 3], u32)) {
        let transform: &Affine3A = &self.placed.transform;
        let HullMesh { lod, run_boxes } = mesh;
        // Of a large mesh, most vertices are never needed.
        let placed = lod.positions.iter().take_while(|_| run_boxes.is_empty());
        let placed: Vec<Vec3A> = placed.map(|&at| transform.transform_point3a(at.into())).collect();
        let position = |vertex: u32| match placed.get(vertex as usize) {
            Some(&position) => position,
            None => transform.transform_point3a(lod.positions[vertex as usize].into()),
        };
        // The further voxel allows for rounding.
        let low = window.first.as_vec3() - (window.margin + 1.0);
        let high = window.last.as_vec3() + (window.margin + 2.0);
        let is_far = |(min, max): (Vec3, Vec3)| max.cmplt(low).any() || min.cmpgt(high).any();
        for (number, run) in lod.triangles.chunks(HullMesh::RUN).enumerate() {
            if run_boxes.get(number).is_some_and(|&own| is_far(self.placed.place_box(own))) {
                continue;
            }
            for &[a, b, c] in run {
                visit([position(a), position(b), position(c)], a);
            }
        }
    }
}

pub(super) fn identity(solids: &[&Solid]) -> Digest {
    PlacedPart::digest_of_shapes(solids.iter().map(|solid| &solid.placed))
}

impl Occupancy {
    pub(super) fn key(brick: IVec3, solids: Digest, are_joined: bool) -> Digest {
        key("occupancy", &(brick, solids, are_joined))
    }

    /// Solids that are not joined only hide things, so their gaps stay open and their thin parts count for nothing.
    pub(super) fn of(brick: IVec3, solids: &[&Solid], are_joined: bool) -> Self {
        let _span = tracing::info_span!("voxelise").entered();
        let first = brick * BRICK;
        let whole: Mutex<Option<Marks>> = Mutex::default();
        parallel::map(solids.chunks(SOLIDS_A_BATCH), 1, |solids| {
            let own = Marks::of(solids, first, are_joined);
            let mut whole = locked(&whole);
            *whole = Some(whole.take().into_iter().fold(own, Marks::with));
        });
        let Marks { bulk, thin } = locked(&whole).take().expect("a brick has a solid");
        let mut dense = vec![0; if thin.is_empty() { 0 } else { WORDS }];
        thin.iter().enumerate().for_each(|(axis, hits)| add_dense(&mut dense, hits, axis));
        dense.iter_mut().zip(&bulk[0]).for_each(|(dense, bulk)| *dense &= !bulk);
        Self { bulk: SparseBrick::of(&bulk[0]), dense: SparseBrick::of(&dense) }
    }
}

/// How far a triangle grows sideways before lines are drawn through it.
#[derive(Clone, Copy)]
pub(super) enum Growth {
    None,
    ClosingGaps,
    ClosingJoints,
}

impl Growth {
    /// They are in voxels, as the triangles' widths are. `normals` has the triangles' along the lines.
    #[inline(always)]
    pub(super) fn margins<S: Simd>(self, normals: f32x8<S>, widths: f32x8<S>) -> f32x8<S> {
        let none = f32x8::splat(normals.simd, 0.0);
        match self {
            Self::None => none,
            // A steep triangle does not grow, since its plane soon leaves it behind.
            Self::ClosingGaps => normals.abs().simd_gt(0.4).select(none + GAP_CLOSING, none),
            Self::ClosingJoints => lesser(widths * JOINT_SHARE, GAP_CLOSING),
        }
    }
}

/// The voxels of a brick that surfaces pass through.
struct Marks {
    /// The lines along all axes share one.
    bulk: Vec<BrickWords>,
    /// There is one for the lines along each axis, or none where the solids are not joined.
    thin: Vec<BrickWords>,
}

impl Marks {
    fn of(solids: &[&Solid], first: IVec3, are_joined: bool) -> Self {
        let window = VoxelBox { first, last: first + (BRICK - 1), margin: GAP_CLOSING };
        let of_bulk = if are_joined { Growth::ClosingGaps } else { Growth::None };
        let mut bulk = vec![[0; WORDS]];
        mark_meshes(&mut bulk, solids, |hull| &hull.bulk, window, of_bulk);
        let mut thin = Vec::new();
        if are_joined && solids.iter().any(|solid| !solid.hull.thin.lod.is_empty()) {
            thin.resize(3, [0; WORDS]);
            mark_meshes(&mut thin, solids, |hull| &hull.thin, window, Growth::ClosingJoints);
        }
        Self { bulk, thin }
    }

    fn with(mut self, mut other: Self) -> Self {
        if self.thin.is_empty() {
            std::mem::swap(&mut self, &mut other);
        }
        for (ours, theirs) in self.thin.iter_mut().zip(&other.thin).chain(self.bulk.iter_mut().zip(&other.bulk)) {
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours |= theirs);
        }
        self
    }
}

/// There are words for the lines along each axis, or the same for all.
fn mark_meshes(
    words: &mut [BrickWords],
    solids: &[&Solid],
    mesh_of: fn(&Hull) -> &HullMesh,
    window: VoxelBox,
    growth: Growth,
) {
    // A batch takes as long as its largest triangle does, so those within a voxel have their own.
    let mut batches: [SmallTriangles; 2] = Default::default();
    vectorised(
        #[inline(always)]
        || {
            for solid in solids {
                solid.corners(
                    mesh_of(&solid.hull),
                    window,
                    #[inline(always)]
                    |corners @ [a, b, c], _| {
                        let min = a.min(b).min(c);
                        let max = a.max(b).max(c);
                        if window.is_far_from(min, max) {
                            return;
                        }
                        let size = (max - min).max_element();
                        let small = &mut batches[usize::from(size > 1.0)];
                        if size > small_triangles::MAX_SIZE {
                            mark_alone(words, corners, window, growth);
                        } else if small.push(corners) {
                            small.mark(words, window, growth);
                        }
                    },
                );
            }
        },
    );
    batches.iter().for_each(|small| small.mark(words, window, growth));
}

fn mark_alone(words: &mut [BrickWords], corners: [Vec3A; 3], window: VoxelBox, growth: Growth) {
    let Some(triangle) = GridTriangle::of(corners, 1.0) else { return };
    let width = if matches!(growth, Growth::ClosingJoints) { triangle.width() } else { 0.0 };
    with_simd!(simd => for_each_axis(
        #[inline(always)]
        |axis| {
            let margin = growth.margins(f32x8::splat(simd, triangle.normal[axis]), f32x8::splat(simd, width))[0];
            mark(simd, &mut words[axis.min(words.len() - 1)], &triangle, axis, VoxelBox { margin, ..window })
        },
    ));
}

#[inline(always)]
fn mark<S: Simd>(simd: S, words: &mut BrickWords, triangle: &GridTriangle, axis: usize, window: VoxelBox) {
    if triangle.normal[axis].abs() < MIN_CROSSED_NORMAL {
        return;
    }
    let across = (axis + 1) % 3;
    let down = (axis + 2) % 3;
    triangle.crossings(
        simd,
        axis,
        window,
        #[inline(always)]
        |Crossings { first_u, v, is_crossed, depths, .. }| {
            let voxels = bounded(depths, triangle.min[axis], triangle.max[axis]).floor() - window.first[axis] as f32;
            let is_hit = is_crossed & voxels.simd_ge(0.0) & voxels.simd_lt(BRICK as f32);
            if is_hit.all_false() {
                return;
            }
            let us = lane_numbers(simd).to_int::<i32x8<S>>() + (first_u - window.first[across]);
            let numbers = (voxels.to_int::<i32x8<S>>() << VOXEL_SHIFTS[axis])
                | (us << VOXEL_SHIFTS[across])
                | (v - window.first[down]) << VOXEL_SHIFTS[down];
            let hits = is_hit.to_bitmask();
            for (lane, number) in numbers.to_array().into_iter().enumerate() {
                words[(number >> 6) as usize % WORDS] |= (hits >> lane & 1) << (number & 63);
            }
        },
    );
}

#[inline(always)]
fn set(words: &mut [u64], voxel: IVec3) {
    words[(voxel.y * BRICK + voxel.z) as usize] |= 1 << voxel.x;
}

/// A voxel beyond the brick counts as the nearest one within it.
fn is_set(words: &[u64], voxel: IVec3) -> bool {
    let voxel = voxel.clamp(IVec3::ZERO, IVec3::splat(BRICK - 1));
    words[(voxel.y * BRICK + voxel.z) as usize] >> voxel.x & 1 == 1
}

/// Adds the voxels around which nearly every line along `axis` hits something, with the lines that slip through.
fn add_dense(dense: &mut [u64], hits: &[u64], axis: usize) {
    let along = IVec3::AXES[axis];
    let beside =
        |number: i32| IVec3::AXES[(axis + 1) % 3] * (number % 3 - 1) + IVec3::AXES[(axis + 2) % 3] * (number / 3 - 1);
    for (row, &word) in (0..).zip(hits).filter(|(_, word)| **word != 0) {
        for x in set_bits(word) {
            let voxel = IVec3::new(x, row / BRICK, row % BRICK);
            let hit_near = |line: IVec3| [line, line - along, line + along].into_iter().find(|&it| is_set(hits, it));
            let found: [Option<IVec3>; 9] = std::array::from_fn(|number| hit_near(voxel + beside(number as i32)));
            if found.iter().flatten().count() as u32 >= MIN_DENSE_HITS {
                for (number, hit) in (0..).zip(found) {
                    set(dense, hit.unwrap_or(voxel + beside(number)).clamp(IVec3::ZERO, IVec3::splat(BRICK - 1)));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_triangles_mark_together_what_they_do_alone() {
        let mut rng = fastrand::Rng::with_seed(1);
        let first = IVec3::new(64, 0, 128);
        let window = VoxelBox { first, last: first + (BRICK - 1), margin: GAP_CLOSING };
        let growths = [Growth::None, Growth::ClosingGaps, Growth::ClosingJoints];
        for (growth, grain) in growths.into_iter().flat_map(|growth| [(growth, 1e-4), (growth, 0.5)]) {
            // A coarse grain gives triangles without area, along the axes, and with edges on the lines.
            let mut within = |size: f32| (Vec3A::new(rng.f32(), rng.f32(), rng.f32()) * size / grain).round() * grain;
            let mut alone = vec![[0; WORDS]; 3];
            let mut together = alone.clone();
            let mut small = SmallTriangles::default();
            for _ in 0..5003 {
                let start = first.as_vec3a() - 6.0 + within(72.0);
                let corners = [(); 3].map(|()| start + within(small_triangles::MAX_SIZE));
                mark_alone(&mut alone, corners, window, growth);
                if small.push(corners) {
                    small.mark(&mut together, window, growth);
                }
            }
            small.mark(&mut together, window, growth);
            assert!(alone == together && alone.iter().flatten().map(|word| word.count_ones()).sum::<u32>() > 5000);
        }
    }
}
