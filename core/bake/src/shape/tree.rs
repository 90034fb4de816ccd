//! A bounding-volume hierarchy that finds the triangles in a slanted box. Ray-tracing crates offer no such query.

use glam::{Affine3A, Vec3, Vec3A};

use super::threads::{each_on_a_thread, threads_for};
use super::{box_around, set_bits};

const LEAF: usize = 8;

/// Each node halves its parent's range of `order`, so neither ranges nor links are stored.
pub(crate) struct Bvh {
    order: Vec<u32>,
    /// Each has its centre and its half size. The children of node n are 2n and 2n + 1.
    boxes: Vec<[Vec3A; 2]>,
}

/// It has a box's least and greatest corner.
type Corners = (Vec3A, Vec3A);

impl Bvh {
    pub(crate) fn new(triangles: impl Iterator<Item = [Vec3; 3]>) -> Self {
        let of_triangles: Vec<Corners> =
            triangles.map(|[a, b, c]| (a.min(b).min(c).into(), a.max(b).max(c).into())).collect();
        let mut items: Vec<(Vec3, u32)> =
            of_triangles.iter().map(|(min, max)| Vec3::from(min + max)).zip(0..).collect();
        sort_into_halves(&mut items, threads_for(of_triangles.len()));
        let order: Vec<u32> = items.into_iter().map(|(_, number)| number).collect();
        let mut boxes = vec![Default::default(); 2 * order.len().div_ceil(LEAF).next_power_of_two()];
        fit_boxes(1, &order, &of_triangles, &mut boxes);
        Self { order, boxes }
    }

    pub(crate) fn near(&self, transform: &Affine3A, min: Vec3, max: Vec3) -> Vec<u32> {
        let middle = Vec3A::from((min + max) * 0.5);
        let reach = Vec3A::from((max - min) * 0.5);
        let spread = transform.matrix3.abs();
        let mut found = Vec::with_capacity(8 * LEAF);
        self.descend(1, &self.order, &mut found, &|[centre, half]| {
            !(transform.transform_point3a(centre) - middle).abs().cmpgt(spread * half + reach).any()
        });
        sort_distinct(&mut found, self.order.len());
        found
    }

    fn descend(&self, node: usize, range: &[u32], found: &mut Vec<u32>, is_near: &impl Fn([Vec3A; 2]) -> bool) {
        if !is_near(self.boxes[node]) {
            return;
        }
        if range.len() <= LEAF {
            return found.extend_from_slice(range);
        }
        let (low, high) = range.split_at(range.len() / 2);
        self.descend(2 * node, low, found, is_near);
        self.descend(2 * node + 1, high, found, is_near);
    }
}

/// The numbers are below `limit`. Where they are many, a bit for each is quicker than comparing them.
fn sort_distinct(numbers: &mut Vec<u32>, limit: usize) {
    if limit > 256 * numbers.len() {
        return numbers.sort_unstable();
    }
    let mut words = vec![0u64; limit.div_ceil(64)];
    numbers.drain(..).for_each(|number| words[number as usize / 64] |= 1 << (number % 64));
    for (first, word) in (0..).step_by(64).zip(words) {
        numbers.extend(set_bits(word).map(|bit| first + bit as u32));
    }
}

fn sort_into_halves(items: &mut [(Vec3, u32)], threads: usize) {
    if items.len() <= LEAF {
        return;
    }
    // A sample tells the longest side well enough.
    let (min, max) = box_around(items.iter().step_by(items.len().div_ceil(64)).map(|(place, _)| *place));
    let axis = (max - min).max_position();
    let middle = items.len() / 2;
    items.select_nth_unstable_by_key(middle, |(place, number)| (ordered_bits(place[axis]), *number));
    let (low, high) = items.split_at_mut(middle);
    match threads {
        1 => [low, high].into_iter().for_each(|half| sort_into_halves(half, 1)),
        _ => each_on_a_thread([low, high], |half| sort_into_halves(half, threads.div_ceil(2))),
    }
}

/// They order as the floats do.
#[inline(always)]
fn ordered_bits(value: f32) -> i32 {
    let bits = value.to_bits() as i32;
    bits ^ (bits >> 31 & i32::MAX)
}

fn fit_boxes(node: usize, range: &[u32], of_triangles: &[Corners], boxes: &mut [[Vec3A; 2]]) -> Corners {
    let around = |first: Corners, second: Corners| (first.0.min(second.0), first.1.max(second.1));
    let (low, high) = range.split_at(range.len() / 2);
    let (min, max) = if range.len() <= LEAF {
        range.iter().map(|&number| of_triangles[number as usize]).fold((Vec3A::MAX, Vec3A::MIN), around)
    } else {
        around(fit_boxes(2 * node, low, of_triangles, boxes), fit_boxes(2 * node + 1, high, of_triangles, boxes))
    };
    boxes[node] = [(min + max) * 0.5, (max - min) * 0.5];
    (min, max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_numbers_and_many_come_out_in_order() {
        for (count, limit) in [(0, 0), (3, 5000), (700, 1000), (64, 64)] {
            let mut numbers = fastrand::Rng::with_seed(1).choose_multiple(0..limit, count);
            let expected = Vec::from_iter(std::collections::BTreeSet::from_iter(numbers.clone()));
            sort_distinct(&mut numbers, limit as usize);
            assert_eq!(numbers, expected);
        }
    }

    #[test]
    fn a_tree_that_threads_have_built_finds_all_that_touches_a_box_and_little_else() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut place = || Vec3::new(rng.f32(), rng.f32(), rng.f32()) * 200.0 - 100.0;
        let triangles: Vec<[Vec3; 3]> =
            (0..200_000).map(|_| place()).map(|at| [at, at + Vec3::X, at + Vec3::Y]).collect();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        let tree = pool.install(|| Bvh::new(triangles.iter().copied()));
        for min in [(); 8].map(|()| place()) {
            let max = min + 20.0;
            let found = tree.near(&Affine3A::IDENTITY, min, max);
            let is_inside = |at: &Vec3| at.cmpge(min).all() && at.cmple(max).all();
            let mut touching = (0..).zip(&triangles).filter(|(_, corners)| corners.iter().any(is_inside));
            assert!(touching.all(|(number, _)| found.contains(&number)) && found.len() < 1000);
        }
    }
}
