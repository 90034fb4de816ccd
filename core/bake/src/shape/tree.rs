//! A bounding-volume hierarchy that finds the triangles in a slanted box. Ray-tracing crates offer no such query.

use fearless_simd::prelude::*;
use glam::{Affine3A, Vec3};
use wpd_base::{LANES, Vec3Lanes, set_lanes, with_simd};
use wpd_render::TrianglePack;

use super::box_around;
use super::threads::{CHUNK, join, map_chunks, tabulate};

/// A leaf has eight triangles that follow each other in `order`, and node n has the children from 8n on. So no links are
/// stored, and each node's boxes are tested at once.
pub(crate) struct Bvh {
    /// Triangles with one box stay in the order in which they were given.
    order: Vec<u32>,
    /// Each list has the leaves of one chunk of `order`.
    leaves: Vec<Vec<TrianglePack>>,
    /// The last has only the root.
    levels: Vec<Vec<ChildBoxes>>,
}

/// A lane without a child is NaN.
struct ChildBoxes {
    centres: [[f32; LANES]; 3],
    half_sizes: [[f32; LANES]; 3],
}

impl ChildBoxes {
    fn of(boxes: &[(Vec3, Vec3)]) -> Self {
        let mut node = Self { centres: [[f32::NAN; LANES]; 3], half_sizes: [[f32::NAN; LANES]; 3] };
        for (lane, (min, max)) in boxes.iter().enumerate() {
            for axis in 0..3 {
                node.centres[axis][lane] = (min[axis] + max[axis]) * 0.5;
                node.half_sizes[axis][lane] = (max[axis] - min[axis]) * 0.5;
            }
        }
        node
    }
}

impl Bvh {
    /// It takes so many bytes for each triangle.
    pub(super) const TRIANGLE_BYTES: usize = 44;

    /// `corners` gives those of each triangle below `count`.
    pub(crate) fn new(count: usize, corners: &(dyn Fn(usize) -> [Vec3; 3] + Sync)) -> Self {
        let place = |number: usize| {
            let (min, max) = box_around(corners(number));
            (min + max, number as u32)
        };
        let mut items: Vec<(Vec3, u32)> = tabulate(count, place);
        sort_into_halves(&mut items);
        let order: Vec<u32> = items.into_iter().map(|(_, number)| number).collect();
        let leaf = |numbers: &[u32]| {
            let own: [_; LANES] = std::array::from_fn(|lane| corners(numbers[lane.min(numbers.len() - 1)] as usize));
            (TrianglePack::of(own.into_iter().take(numbers.len())), box_around(own.as_flattened().iter().copied()))
        };
        let chunks = map_chunks(&order, |chunk| chunk.chunks(LANES).map(leaf).unzip::<_, _, Vec<_>, Vec<_>>());
        let (leaves, boxes): (Vec<_>, Vec<_>) = chunks.into_iter().unzip();
        let mut boxes = boxes.concat();
        let mut levels = Vec::new();
        while boxes.len() > 1 {
            levels.push(boxes.chunks(LANES).map(ChildBoxes::of).collect());
            boxes = boxes.chunks(LANES).map(|own| box_around(own.iter().flat_map(|&(min, max)| [min, max]))).collect();
        }
        Self { order, leaves, levels }
    }

    /// Gives in order the triangles whose boxes touch the box from `min` to `max` once they are transformed.
    pub(crate) fn near(&self, transform: &Affine3A, min: Vec3, max: Vec3) -> Vec<u32> {
        let mut found = Vec::new();
        with_simd!(simd => {
            for &leaf in self.leaves_near(simd, transform, min, max, &mut Vec::new()) {
                let (pack, triangles) = self.leaf(leaf);
                let touches = pack.load(simd).transformed(transform).touch(min, max);
                found.extend(set_lanes(touches).map(|lane| triangles[lane]));
            }
        });
        found.sort_unstable();
        found
    }

    /// Gives in order the leaves that may hold such triangles. `nodes` is only room to work in.
    #[inline(always)]
    pub(crate) fn leaves_near<'a, S: Simd>(
        &self,
        simd: S,
        transform: &Affine3A,
        min: Vec3,
        max: Vec3,
        nodes: &'a mut Vec<u32>,
    ) -> &'a [u32] {
        let middle = Vec3Lanes::splat(simd, (min + max) * 0.5);
        let reach = Vec3Lanes::splat(simd, (max - min) * 0.5);
        let spread = transform.matrix3.abs();
        nodes.clear();
        nodes.reserve(4 * LANES);
        nodes.extend((!self.leaves.is_empty()).then_some(0));
        let mut first = 0;
        for level in self.levels.iter().rev() {
            for index in std::mem::replace(&mut first, nodes.len())..first {
                let node = nodes[index];
                let ChildBoxes { centres, half_sizes } = &level[node as usize];
                let apart = (Vec3Lanes::load(simd, centres).transformed(transform) - middle).abs();
                for lane in set_lanes(apart.is_at_most(Vec3Lanes::load(simd, half_sizes).times(&spread) + reach)) {
                    nodes.push(node * LANES as u32 + lane as u32);
                }
            }
        }
        &nodes[first..]
    }

    /// Its triangles, and their numbers.
    #[inline(always)]
    pub(crate) fn leaf(&self, number: u32) -> (&TrianglePack, &[u32]) {
        let first = number as usize * LANES;
        (&self.leaves[first / CHUNK][first % CHUNK / LANES], &self.order[first..self.order.len().min(first + LANES)])
    }
}

fn sort_into_halves(items: &mut [(Vec3, u32)]) {
    if items.len() <= LANES {
        return items.sort_unstable_by_key(|(_, number)| *number);
    }
    // A sample tells the longest side well enough.
    let (min, max) = box_around(items.iter().step_by(items.len().div_ceil(64)).map(|(place, _)| *place));
    let axis = (max - min).max_position();
    // Each half has whole children of the node that they are in.
    let child = LANES.pow((items.len() - 1).ilog(LANES));
    let middle = items.len().div_ceil(child) / 2 * child;
    items.select_nth_unstable_by_key(middle, |(place, number)| (ordered_bits(place[axis]), *number));
    let count = items.len();
    let (low, high) = items.split_at_mut(middle);
    join(count, || sort_into_halves(low), || sort_into_halves(high));
}

/// They order as the floats do.
#[inline(always)]
fn ordered_bits(value: f32) -> i32 {
    let bits = value.to_bits() as i32;
    bits ^ (bits >> 31 & i32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_of_any_size_finds_each_triangle_once_and_keeps_equal_ones_in_order() {
        for count in [0, 1, 8, 9, 64, 65, 700] {
            let tree = Bvh::new(count, &|number| [Vec3::X * (number * 7 % 5) as f32; 3]);
            assert_eq!(tree.near(&Affine3A::IDENTITY, -Vec3::ONE, Vec3::splat(9.0)), Vec::from_iter(0..count as u32));
            assert!((0..5).all(|place| tree.order.iter().filter(|&number| number % 5 == place).is_sorted()));
        }
    }

    #[test]
    fn a_tree_that_threads_have_built_finds_all_that_touches_a_box_and_little_else() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut place = || Vec3::new(rng.f32(), rng.f32(), rng.f32()) * 200.0 - 100.0;
        let triangles: Vec<[Vec3; 3]> =
            (0..200_000).map(|_| place()).map(|at| [at, at + Vec3::X, at + Vec3::Y]).collect();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        let tree = pool.install(|| Bvh::new(triangles.len(), &|number| triangles[number]));
        for min in [(); 8].map(|()| place()) {
            let max = min + 20.0;
            let found = tree.near(&Affine3A::IDENTITY, min, max);
            let is_inside = |at: &Vec3| at.cmpge(min).all() && at.cmple(max).all();
            let mut touching = (0..).zip(&triangles).filter(|(_, corners)| corners.iter().any(is_inside));
            assert!(touching.all(|(number, _)| found.contains(&number)) && found.len() < 1000);
        }
    }
}
