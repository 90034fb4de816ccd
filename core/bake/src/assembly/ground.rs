//! The height of the ground in each column of voxels. Nothing beneath it can be seen.
//!
//! A landscape is ground. So are level meshes that form one wide, smooth surface, unless more things hold it up than
//! stand on it, as is so for the roof of a hall.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, mask32x8};
use glam::{Affine3A, IVec3, UVec3, Vec2, Vec3, Vec3A, Vec3Swizzles};
use wpd_base::{Digest, LANES, Vec3Lanes, Weigh, parallel, set_lanes, with_simd};

use super::bits::{BRICK, Bits};
use super::crossings::{Crossings, GridTriangle, VoxelBox, VoxelLanes, voxel_of};
use super::occupancy::{self, Solid};
use crate::context::{BakeContext, key};
use crate::shape::{DisjointSets, box_around};

/// Anything narrower may be a bridge or a platform.
const MIN_METRES_ACROSS: f32 = 30.0;
/// Neighbouring columns of one surface differ by no more voxels.
const MAX_STEP: f32 = 2.5;
/// A mesh has no skirt, so where no neighbour continues it a viewer above can see this far under its edge.
const OPEN_RIM_PIXELS: f32 = 72.0;
/// So many rows of columns are drawn by one thread.
const BAND_ROWS: usize = 64;
const NONE: f32 = f32::INFINITY;

pub(super) struct GroundLevel {
    /// They are in voxels, row by row along z.
    heights: Vec<f32>,
    size: UVec3,
    /// The least and the greatest x and z between which it hides all that is under it.
    hiding: [Vec2; 2],
}

/// Some rows of the heights, with the window of their columns.
struct Band<'a> {
    heights: &'a mut [f32],
    window: VoxelBox,
}

/// What the level solids give one band. It is kept in memory only.
struct DrawnBand(Vec<f32>);

impl Weigh for DrawnBand {
    fn weight(&self) -> usize {
        size_of_val(&*self.0)
    }
}

#[derive(Clone, Copy)]
struct Region {
    min: IVec3,
    max: IVec3,
    columns: usize,
    /// The solids that stand on it, less those that hold it up.
    load: i32,
}

fn is_continuous(height: &f32, neighbour: &f32) -> bool {
    (height - neighbour).abs() <= MAX_STEP
}

impl Band<'_> {
    fn width(&self) -> i32 {
        self.window.last.x + 1
    }

    /// Whether every column of the box already has a height well below it.
    fn lies_under(&self, min: Vec3, max: Vec3) -> bool {
        let [first, last] = [min, max].map(|corner| corner.as_ivec3().clamp(self.window.first, self.window.last));
        let row = |z: i32| &self.heights[((z - self.window.first.z) * self.width()) as usize..];
        let mut heights = (first.z..=last.z).flat_map(|z| &row(z)[first.x as usize..=last.x as usize]);
        heights.all(|&height| height < min.y - 1.0)
    }

    fn lower(&mut self, triangle: &GridTriangle) {
        let width = self.width();
        let first_row = self.window.first.z;
        if triangle.normal.y > 0.05 {
            with_simd!(simd => triangle.crossings(
                simd,
                1,
                self.window,
                #[inline(always)]
                |Crossings { first_u, v, is_crossed, depths, .. }| {
                    for lane in set_lanes(is_crossed) {
                        let height = &mut self.heights[((first_u - first_row + lane as i32) * width + v) as usize];
                        *height = height.min(depths[lane]);
                    }
                },
            ));
        }
    }
}

impl GroundLevel {
    /// `size` is that of the grid's [`Bits`].
    pub(super) fn none(size: UVec3) -> Self {
        Self { heights: vec![NONE; (size.x * BRICK as u32 * size.z) as usize], size, hiding: [Vec2::MIN, Vec2::MAX] }
    }

    fn width(&self) -> i32 {
        self.size.x as i32 * BRICK
    }

    fn window(&self) -> VoxelBox {
        let last = IVec3::new(self.width() - 1, 1 << 20, self.size.z as i32 - 1);
        VoxelBox { first: IVec3::ZERO, last, margin: 0.0 }
    }

    #[inline(always)]
    fn column(&self, point: Vec3A) -> Option<usize> {
        let voxel = voxel_of(point);
        let is_within = (0..self.width()).contains(&voxel.x) && (0..self.size.z as i32).contains(&voxel.z);
        is_within.then(|| (voxel.z * self.width() + voxel.x) as usize)
    }

    /// It finds the ground among meshes. The voxel and the pixel are in metres.
    pub(super) fn of_solids(
        size: UVec3,
        [level, others]: [&[&Solid]; 2],
        voxel: f32,
        pixel: f32,
        context: &BakeContext,
    ) -> Self {
        let _span = tracing::info_span!("ground").entered();
        let mut ground = Self::none(size);
        if level.is_empty() {
            return ground;
        }
        ground.draw(level, context);
        let width = ground.width() as usize;
        let runs = ground.runs();
        let sets = ground.connect(&runs);
        let mut regions: Vec<Region> = Vec::new();
        let mut region_of = Vec::with_capacity(runs.len());
        for (number, run) in runs.iter().enumerate() {
            let root = sets.root(number as u32) as usize;
            let [min, max] = [run.start, run.end - 1].map(|it| IVec3::new((it % width) as i32, 0, (it / width) as i32));
            region_of.push(if root == number { regions.len() } else { region_of[root] });
            if root == number {
                regions.push(Region { min, max, columns: 0, load: 0 });
            }
            let region = &mut regions[region_of[number]];
            let columns = region.columns + run.len();
            *region = Region { min: region.min.min(min), max: region.max.max(max), columns, load: 0 };
        }
        for (min, max) in others.iter().map(|solid| solid.placed.bounds()) {
            let Some(column) = ground.column(min.midpoint(max).into()).filter(|&it| ground.heights[it] != NONE) else {
                continue;
            };
            let height = ground.heights[column];
            let holds_up = (max.y - height).abs() <= MAX_STEP && min.y < height - 2.0 * MAX_STEP;
            let run = runs.partition_point(|run| run.end <= column);
            regions[region_of[run]].load += if holds_up { -1 } else { i32::from(max.y > height) };
        }
        let is_ground = |region: &Region| {
            let extent = (region.max - region.min + 1).as_vec3();
            let across = region.columns as f32 / extent.max_element();
            region.load >= 0 && across * voxel >= MIN_METRES_ACROSS
        };
        let corners = regions.iter().filter(|region| is_ground(region)).flat_map(|region| [region.min, region.max + 1]);
        let (min, max) = box_around(corners.map(|corner| corner.as_vec3()));
        let rim = OPEN_RIM_PIXELS * pixel / voxel;
        ground.hiding = [min.xz() + rim, max.xz() - rim];
        for (run, _) in runs.into_iter().zip(region_of).filter(|&(_, region)| !is_ground(&regions[region])) {
            ground.heights[run].fill(NONE);
        }
        ground
    }

    /// Gives each column the height of the lowest surface that faces up.
    fn draw(&mut self, solids: &[&Solid], context: &BakeContext) {
        // Going upwards, the floors of a building's upper storeys need not be drawn.
        let mut solids: Vec<_> = solids.iter().map(|it| (it, it.placed.place_box(it.hull.bounds))).collect();
        solids.sort_by(|(_, (one, _)), (_, (other, _))| one.y.total_cmp(&other.y));
        let whole = self.window();
        let width = self.width() as usize;
        parallel::map(self.heights.chunks_mut(BAND_ROWS * width).enumerate(), 1, |(number, heights)| {
            let first = whole.first.with_z((number * BAND_ROWS) as i32);
            let last = whole.last.with_z(first.z + (heights.len() / width) as i32 - 1);
            let window = VoxelBox { first, last, ..whole };
            let near = || solids.iter().filter(|(_, (min, max))| !window.is_far_from((*min).into(), (*max).into()));
            let key = key("ground", &(first, last, occupancy::identity(&Vec::from_iter(near().map(|it| *it.0)))));
            if let Some(known) = context.recall::<DrawnBand>(key) {
                return heights.copy_from_slice(&known.0);
            }
            let mut band = Band { heights, window };
            for &(solid, (min, max)) in near() {
                if !band.lies_under(min, max) {
                    solid.triangles(&solid.hull.bulk, window, |triangle| band.lower(triangle));
                }
            }
            context.remember(key, DrawnBand(band.heights.to_vec()));
        });
    }

    /// The stretches of a row that are of one surface, in order.
    fn runs(&self) -> Vec<Range<usize>> {
        let mut runs = Vec::new();
        let mut start = 0;
        for row in self.heights.chunks(self.width() as usize) {
            for run in row.chunk_by(|one, next| one == next || is_continuous(one, next)) {
                runs.extend((run[0] != NONE).then_some(start..start + run.len()));
                start += run.len();
            }
        }
        runs
    }

    /// Joins each run with those of the row before that continue it.
    fn connect(&self, runs: &[Range<usize>]) -> DisjointSets {
        let width = self.width() as usize;
        let sets = DisjointSets::new(runs.len());
        let mut first_before = 0;
        for (number, run) in (0..).zip(runs) {
            first_before += runs[first_before..].iter().take_while(|other| other.end + width <= run.start).count();
            let before = (first_before as u32..).zip(&runs[first_before..]);
            for (other_number, other) in before.take_while(|(_, other)| other.start + width < run.end) {
                let mut common = run.start.max(other.start + width)..run.end.min(other.end + width);
                if common.any(|column| is_continuous(&self.heights[column], &self.heights[column - width])) {
                    sets.join(number, other_number);
                }
            }
        }
        sets
    }

    /// The triangles are in voxels.
    pub(super) fn add_landscape(&mut self, triangles: impl Iterator<Item = [Vec3; 3]>) {
        let window = VoxelBox { first: IVec3::new(0, -1 << 20, 0), ..self.window() };
        self.hiding = [Vec2::MIN, Vec2::MAX];
        let mut band = Band { heights: &mut self.heights, window };
        triangles
            .filter_map(|corners| GridTriangle::near(corners.map(Vec3A::from), 1.0, window))
            .for_each(|it| band.lower(&it));
    }

    /// It covers all that decides what it buries and hides of the points in the window.
    pub(super) fn digest(&self, window: VoxelBox) -> Digest {
        let first = window.first.max(IVec3::ZERO);
        let end = (window.last + 1).min(self.window().last + 1).max(first);
        let row = |z: i32| &self.heights[(z * self.width()) as usize..][first.x as usize..end.x as usize];
        let heights = Vec::from_iter((first.z..end.z).filter(|_| first.x < end.x).map(row)).concat();
        let hiding = self.hiding.map(|corner| corner.clamp(first.xz().as_vec2() - 1.0, end.xz().as_vec2() + 1.0));
        Digest::of(&(first, end.x, hiding, Digest::quick(bytemuck::cast_slice(&heights))))
    }

    pub(super) fn exists(&self) -> bool {
        self.heights.iter().any(|&height| height != NONE)
    }

    /// Whether the point lies more than half a voxel under it.
    #[inline]
    fn buries(&self, point: Vec3A) -> bool {
        self.column(point).is_some_and(|column| self.heights[column] != NONE && point.y < self.heights[column] - 0.5)
    }

    /// It is as [`Self::buries`], for the points at these heights in these voxels.
    #[inline(always)]
    pub(super) fn buries_lanes<S: Simd>(&self, voxels: VoxelLanes<S>, heights: f32x8<S>) -> mask32x8<S> {
        let is_within = voxels.are_in_columns(self.size);
        let columns = (voxels.z * self.width() + voxels.x) & is_within.to_vector();
        let mut own = [0.0; LANES];
        for (own, column) in own.iter_mut().zip(columns.to_array()) {
            *own = self.heights[column as u32 as usize];
        }
        let own = f32x8::load_array(heights.simd, own);
        is_within & own.simd_lt(NONE) & heights.simd_lt(own - 0.5)
    }

    pub(super) fn buries_all(&self, points: &[Vec3], to_voxels: &Affine3A) -> bool {
        points.iter().all(|&point| self.buries(to_voxels.transform_point3a(point.into())))
    }

    /// Whether it buries the point, and not just under its rim.
    #[inline]
    pub(super) fn hides(&self, point: Vec3A) -> bool {
        self.is_within_rim(point.xz()) && self.buries(point)
    }

    #[inline]
    fn is_within_rim(&self, point: Vec2) -> bool {
        point.cmpge(self.hiding[0]).all() && point.cmple(self.hiding[1]).all()
    }

    #[inline(always)]
    pub(super) fn are_within_rim<S: Simd>(&self, Vec3Lanes { x, z, .. }: Vec3Lanes<S>) -> mask32x8<S> {
        let [min, max] = self.hiding;
        x.simd_ge(min.x) & z.simd_ge(min.y) & x.simd_le(max.x) & z.simd_le(max.y)
    }

    /// The voxels that it hides wholly.
    pub(super) fn beneath(&self) -> Bits {
        let mut bits = Bits::empty(self.size);
        for (z, row) in (0..).zip(self.heights.chunks(self.width() as usize)) {
            for (x, &height) in (0u32..).zip(row).filter(|(_, height)| (1.0..NONE).contains(*height)) {
                let top = bits.index(x / BRICK as u32, (height as u32 - 1).min(self.size.y - 1), z);
                bits.words[top] |= u64::from(self.is_within_rim(Vec2::new(x as f32, z as f32))) << (x % BRICK as u32);
            }
        }
        let layer = (self.size.x * self.size.z) as usize;
        for index in (layer..bits.words.len()).rev() {
            bits.words[index - layer] |= bits.words[index];
        }
        bits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eight_points_are_hidden_by_it_and_by_unset_voxels_exactly_as_each_is_alone() {
        let mut rng = fastrand::Rng::with_seed(1);
        let size = UVec3::new(2, 6, 9);
        let mut ground = GroundLevel { hiding: [Vec2::new(3.0, 1.5), Vec2::new(90.0, 7.0)], ..GroundLevel::none(size) };
        ground.heights.fill_with(|| [0.0, 2.5, 4.0, NONE][rng.usize(..4)]);
        let mut bits = Bits::empty(size);
        bits.words.fill_with(|| rng.u64(..));
        for _ in 0..1000 {
            // Half of the coordinates lie on the voxels' walls.
            let axes = [262, 18, 24].map(|halves| [(); LANES].map(|()| rng.i32(-3..halves) as f32 * 0.5));
            with_simd!(simd => {
                let points = Vec3Lanes::load(simd, &axes);
                let voxels = VoxelLanes::of(points);
                let hidden = (ground.are_within_rim(points) & ground.buries_lanes(voxels, points.y)).to_bitmask();
                let unset = bits.are_unset(voxels).to_bitmask();
                for (lane, point) in (0..LANES).map(|lane| (lane, points.lane(lane).into())) {
                    assert_eq!(hidden >> lane & 1 == 1, ground.hides(point), "{point}");
                    assert_eq!(unset >> lane & 1 == 1, bits.get(point) == Some(false), "{point}");
                }
            });
        }
    }

    #[test]
    fn runs_connect_the_columns_that_steps_between_neighbours_do() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let mut ground = GroundLevel::none(UVec3::new(1, 1, 9));
            ground.heights.fill_with(|| [0.0, 0.0, 2.0, 4.0, 9.0, NONE][rng.usize(..6)]);
            let heights = &ground.heights;
            let of_columns = DisjointSets::new(heights.len());
            for column in 0..heights.len() {
                let neighbours = [(column % 64 > 0).then(|| column - 1), column.checked_sub(64)].into_iter().flatten();
                let continuing = neighbours.filter(|&other| is_continuous(&heights[column], &heights[other]));
                continuing.for_each(|other| of_columns.join(column as u32, other as u32));
            }
            let runs = ground.runs();
            let of_runs = ground.connect(&runs);
            assert_eq!(runs.iter().map(Range::len).sum::<usize>(), heights.iter().filter(|it| **it != NONE).count());
            for (number, run) in (0..).zip(&runs) {
                let first = runs[of_runs.root(number) as usize].start as u32;
                assert!(run.clone().all(|column| of_columns.root(column as u32) == first));
            }
        }
    }
}
