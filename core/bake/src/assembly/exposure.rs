//! Tells the surfaces that lie in the open from those that are only glimpsed, as a room is through its window.
//!
//! Air is open where a straight line from the sky reaches it, in one of nine directions. Such lines pass a window only
//! as thin shafts, so they leave nearly all of the room sheltered.

use glam::Vec3A;
use wpd_base::{Digest, vectorised};

use super::bits::Bits;
use super::crossings::VoxelBox;
use crate::shape::{Lod, area_of, area_vector};

/// A surface looks into the air so many voxels in front of it.
const PROBE_VOXELS: f32 = 1.5;
/// A surface with less than this share in the open has that exposure. There are few, so that an edit nearby seldom changes one.
const EXPOSURES: [(f32, f32); 2] = [(0.2, 1.0 / 32.0), (0.6, 0.5)];

#[derive(Clone, Copy)]
enum Step {
    East,
    West,
    North,
    South,
}

/// A line takes these steps for each layer that it falls. It takes them one by one, so it never slips through a wall.
///
/// The first falls straight into yards, and the flattest look into halls as a viewer on the ground does.
const LINES: [&[Step]; 9] = {
    use Step::*;
    [
        &[],
        &[East, North],
        &[North, West],
        &[West, South],
        &[South, East],
        &[East; 6],
        &[North; 6],
        &[West; 6],
        &[South; 6],
    ]
};

pub(super) struct OpenAir {
    open: Bits,
    /// It is in metres.
    voxel: f32,
}

impl Step {
    /// The lines enter from beyond the grid. `width` is that of a row, in words. `before` is only room to work in.
    #[inline(always)]
    fn advance(self, lines: &mut [u64], width: usize, before: &mut [u64]) {
        let last_row = lines.len() - width;
        match self {
            Self::East => {
                before.copy_from_slice(lines);
                lines[0] <<= 1;
                lines[1..].iter_mut().zip(&*before).for_each(|(word, west)| *word = *word << 1 | west >> 63);
                lines.iter_mut().step_by(width).for_each(|first| *first |= 1);
            }
            Self::West => {
                before.copy_from_slice(lines);
                lines[before.len() - 1] >>= 1;
                lines.iter_mut().zip(&before[1..]).for_each(|(word, east)| *word = *word >> 1 | east << 63);
                lines[width - 1..].iter_mut().step_by(width).for_each(|last| *last |= 1 << 63);
            }
            Self::North => {
                lines.copy_within(width.., 0);
                lines[last_row..].fill(u64::MAX);
            }
            Self::South => {
                lines.copy_within(..last_row, width);
                lines[..width].fill(u64::MAX);
            }
        }
    }
}

impl OpenAir {
    pub(super) fn of(free: &Bits, voxel: f32) -> Self {
        let _span = tracing::info_span!("open air").entered();
        let mut open = Bits::empty(free.size);
        let width = free.size.x as usize;
        let layer = width * free.size.z as usize;
        let mut before = vec![0; layer];
        for steps in LINES {
            let mut lines = vec![u64::MAX; layer];
            for (open, free) in open.words.chunks_mut(layer).zip(free.words.chunks(layer)).rev() {
                vectorised(
                    #[inline(always)]
                    || {
                        for step in std::iter::once(None).chain(steps.iter().map(Some)) {
                            if let Some(step) = step {
                                step.advance(&mut lines, width, &mut before);
                            }
                            for ((line, open), free) in lines.iter_mut().zip(&mut *open).zip(free) {
                                *line &= free;
                                *open |= *line;
                            }
                        }
                    },
                );
            }
        }
        Self { open, voxel }
    }

    /// Whether the triangle's middle faces it. The LOD is in metres from the grid's corner.
    pub(super) fn reaches(&self, lod: &Lod, triangle: usize) -> bool {
        let corners @ [a, b, c] = lod.corners(triangle);
        let middle = (a + b + c) / (3.0 * self.voxel);
        let normal = area_vector(corners).normalize_or_zero();
        let is_open = |voxels: f32| self.open.get(Vec3A::from(middle + normal * voxels)).unwrap_or(true);
        is_open(PROBE_VOXELS) || is_open(Self::farthest_probe(lod, self.voxel))
    }

    /// It is in voxels. A coarse LOD may have sunk into its solid, by up to twice its error.
    pub(super) fn farthest_probe(lod: &Lod, voxel: f32) -> f32 {
        PROBE_VOXELS + 2.0 * lod.error / voxel
    }

    pub(super) fn digest(&self, window: VoxelBox) -> Digest {
        self.open.digest_of_unset(window)
    }

    /// How much of the LOD is seen, beside one that lies in the open.
    pub(super) fn exposure(&self, lod: &Lod) -> f32 {
        let mut area = 0.0;
        let mut open_area = 0.0;
        for triangle in 0..lod.triangles.len() {
            let own = area_of(lod.corners(triangle));
            area += own;
            open_area += if self.reaches(lod, triangle) { own } else { 0.0 };
        }
        EXPOSURES.into_iter().find(|(share, _)| open_area < share * area).map_or(1.0, |(_, exposure)| exposure)
    }
}

#[cfg(test)]
mod tests {
    use glam::{IVec3, UVec3, Vec3};

    use super::*;

    #[test]
    fn a_triangle_that_has_sunk_into_the_ground_by_its_error_is_still_in_the_open() {
        let mut free = Bits::empty(UVec3::new(1, 16, 8));
        let surface = free.index(0, 10, 0);
        free.words[surface..].fill(u64::MAX);
        let air = OpenAir::of(&free, 0.5);
        let positions = vec![Vec3::new(1.0, 3.0, 1.0), Vec3::new(1.0, 3.0, 3.0), Vec3::new(3.0, 3.0, 1.0)];
        let sunk = |error| Lod { positions: positions.clone(), triangles: vec![[0, 1, 2]], error, ..Lod::default() };
        assert_eq!([0.0, 1.0].map(|error| air.reaches(&sunk(error), 0)), [false, true]);
    }

    #[test]
    fn a_room_with_a_window_is_sheltered_on_any_side_but_a_yard_and_a_hall_without_a_front_are_open() {
        let voxels = |min: IVec3, max: IVec3| {
            let rows = (min.y..=max.y).flat_map(move |y| (min.z..=max.z).map(move |z| (y, z)));
            rows.flat_map(move |(y, z)| (min.x..=max.x).map(move |x| IVec3::new(x, y, z)))
        };
        let [min, max] = [IVec3::new(50, 1, 10), IVec3::new(80, 11, 40)];
        let open_share = |opening: &dyn Fn(IVec3) -> bool| {
            let mut free = Bits::empty(UVec3::new(2, 16, 50));
            free.words.fill(u64::MAX);
            for at in voxels(min, max).filter(|&at| (at.cmpeq(min) | at.cmpeq(max)).any() && !opening(at)) {
                let index = free.index(at.x as u32 / 64, at.y as u32, at.z as u32);
                free.words[index] &= !(1 << (at.x % 64));
            }
            let air = OpenAir::of(&free, 1.0);
            let inside = || voxels(min + 1, max - 1);
            inside().filter(|at| air.open.get(at.as_vec3a() + 0.5).unwrap()).count() as f32 / inside().count() as f32
        };
        assert_eq!(open_share(&|_| false), 0.0);
        assert_eq!(open_share(&|at| at.y == max.y), 1.0);
        assert!(open_share(&|at| at.x == min.x) > 0.6 && open_share(&|at| at.z == max.z) > 0.6);
        for middle in [(50, 25), (80, 25), (65, 10), (65, 40)].map(|(x, z)| IVec3::new(x, 7, z)) {
            let share = open_share(&|at| (at - middle).abs().max_element() <= 2);
            assert!((0.01..0.15).contains(&share), "{share} at {middle}");
        }
    }
}
