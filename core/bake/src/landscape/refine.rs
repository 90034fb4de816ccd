//! Triangulates a grid of heights by greedy insertion (Garland and Heckbert 1995): the sample that is farthest from the
//! mesh goes in next, and edges flip to stay Delaunay. Errors are exact, since every sample is compared.

use std::collections::{BinaryHeap, VecDeque};

use glam::{I64Vec2, UVec2};
use serde::{Deserialize, Serialize};

const NONE: u32 = u32::MAX;

/// Triangles wind so that they face up, with x to the right and y towards the viewer.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Triangulation {
    pub(super) points: Vec<UVec2>,
    pub(super) triangles: Vec<[u32; 3]>,
}

/// The heights of all of a tile's samples, row by row.
pub(super) struct Heights {
    pub(super) quads: UVec2,
    pub(super) values: Vec<f32>,
}

impl Heights {
    #[inline]
    fn index(&self, sample: UVec2) -> usize {
        sample.y as usize * (self.quads.x as usize + 1) + sample.x as usize
    }

    #[inline]
    pub(super) fn at(&self, sample: UVec2) -> f32 {
        self.values[self.index(sample)]
    }
}

struct Refiner<'a> {
    heights: &'a Heights,
    triangulation: Triangulation,
    /// Edge 3t + i runs from corner i of triangle t. Its twin is the same edge in the triangle beyond it.
    twins: Vec<u32>,
    /// Each triangle has its worst sample and that error's bits, which order as the errors do.
    worst: Vec<(u32, UVec2)>,
    /// May hold outdated entries.
    queue: BinaryHeap<(u32, u32)>,
    changed: Vec<u32>,
}

/// Gives the samples on a tile's sides that keep each within `tolerance` (Douglas and Peucker 1973).
///
/// They depend on that side's heights alone, so a neighbour finds the same ones, and a finer level all of these and more.
pub(super) fn side_samples(heights: &Heights, tolerance: f32) -> Vec<UVec2> {
    let quads = heights.quads;
    let height = |sample: UVec2| heights.at(sample);
    let corners = [quads.with_y(0), quads.with_x(0)];
    let mut pending: VecDeque<[UVec2; 2]> =
        corners.into_iter().flat_map(|it| [[UVec2::ZERO, it], [it, quads]]).collect();
    let mut samples = Vec::new();
    while let Some([first, last]) = pending.pop_front() {
        let length = first.manhattan_distance(last);
        let [from, to] = [first, last].map(height);
        let stray = |step: u32| {
            let sample = first + (last - first) / length * step;
            ((height(sample) - (from + (to - from) * step as f32 / length as f32)).abs(), sample)
        };
        let worst = (1..length).map(stray).max_by(|a, b| a.0.total_cmp(&b.0));
        if let Some((_, sample)) = worst.filter(|(error, _)| *error > tolerance) {
            samples.push(sample);
            pending.extend([[first, sample], [sample, last]]);
        }
    }
    samples
}

/// Starts from the corners and `on_sides`. Stops within `tolerance`, or before it would exceed `max_triangles`. `note`
/// hears of each count and its error.
pub(super) fn refine(
    heights: &Heights,
    on_sides: &[UVec2],
    tolerance: f32,
    max_triangles: usize,
    mut note: impl FnMut(usize, f32),
) -> Triangulation {
    let _span = tracing::info_span!("refine terrain").entered();
    let quads = heights.quads;
    let points = vec![UVec2::ZERO, quads.with_x(0), quads, quads.with_y(0)];
    let mut refiner = Refiner {
        heights,
        triangulation: Triangulation { points, triangles: Vec::new() },
        twins: Vec::new(),
        worst: Vec::new(),
        queue: BinaryHeap::new(),
        changed: Vec::new(),
    };
    refiner.put(0, [0, 1, 2], [NONE; 3]);
    refiner.put(1, [2, 3, 0], [NONE, NONE, 2]);
    for &sample in on_sides.iter().take(max_triangles.saturating_sub(2)) {
        refiner.insert(refiner.triangle_beside(sample), sample);
    }
    loop {
        let (triangle, error, sample) = refiner.find_worst();
        note(refiner.triangulation.triangles.len(), error);
        if error <= tolerance || refiner.triangulation.triangles.len() + 2 > max_triangles {
            return refiner.triangulation;
        }
        refiner.insert(triangle, sample);
    }
}

/// A regular grid, whose last row and column may be narrower.
pub(super) fn grid(quads: UVec2, stride: u32) -> Triangulation {
    let lines = |side: u32| (0..side).step_by(stride as usize).chain([side]).collect::<Vec<_>>();
    let columns = lines(quads.x);
    let rows = lines(quads.y);
    let width = columns.len() as u32;
    let corners = (0..rows.len() as u32 - 1).flat_map(|y| (0..width - 1).map(move |x| y * width + x));
    Triangulation {
        points: rows.iter().flat_map(|&y| columns.iter().map(move |&x| UVec2::new(x, y))).collect(),
        triangles: corners.flat_map(|at| [[at, at + width, at + width + 1], [at + width + 1, at + 1, at]]).collect(),
    }
}

/// Twice the area; positive for a triangle that faces up.
fn area(a: I64Vec2, b: I64Vec2, c: I64Vec2) -> i64 {
    (c - a).perp_dot(b - a)
}

impl Refiner<'_> {
    fn point(&self, index: u32) -> I64Vec2 {
        self.triangulation.points[index as usize].as_i64vec2()
    }

    /// Gives the corners from `edge` on round its triangle, and the twins of the edges that start at them.
    fn around(&self, edge: u32) -> ([u32; 3], [u32; 3]) {
        let triangle = edge as usize / 3;
        let order = [0, 1, 2].map(|step| (edge as usize + step) % 3);
        (order.map(|i| self.triangulation.triangles[triangle][i]), order.map(|i| self.twins[3 * triangle + i]))
    }

    /// The sample must lie on a side, and be no vertex yet.
    fn triangle_beside(&self, sample: UVec2) -> u32 {
        let has_it = |&edge: &u32| {
            let [from, to, _] = self.around(edge).0.map(|corner| self.triangulation.points[corner as usize]);
            sample.clamp(from.min(to), from.max(to)) == sample
        };
        let mut outer = (0..self.twins.len() as u32).filter(|&edge| self.twins[edge as usize] == NONE);
        outer.find(has_it).expect("the outer edges cover the sides") / 3
    }

    /// Writes a triangle, new or over an old one, and links its twins back to it.
    fn put(&mut self, triangle: u32, corners: [u32; 3], twins: [u32; 3]) {
        let count = self.triangulation.triangles.len().max(triangle as usize + 1);
        self.triangulation.triangles.resize(count, corners);
        self.twins.resize(3 * count, NONE);
        self.worst.resize(count, Default::default());
        self.triangulation.triangles[triangle as usize] = corners;
        for (edge, twin) in (3 * triangle..).zip(twins) {
            self.twins[edge as usize] = twin;
            if twin != NONE {
                self.twins[twin as usize] = edge;
            }
        }
        self.changed.push(triangle);
    }

    fn insert(&mut self, triangle: u32, sample: UVec2) {
        let new = self.triangulation.points.len() as u32;
        self.triangulation.points.push(sample);
        let is_under = |&edge: &u32| {
            let [from, to, _] = self.around(edge).0;
            area(self.point(from), self.point(to), self.point(new)) == 0
        };
        let split = (3 * triangle..3 * triangle + 3).find(is_under);
        // The edges around the new point, in order, as (from, to, twin); and the triangles that they were part of.
        let ([a, b, c], [ab, bc, ca]) = self.around(split.unwrap_or(3 * triangle));
        let mut rim = vec![(b, c, bc), (c, a, ca)];
        let mut slots = vec![triangle];
        match split {
            None => rim.push((a, b, ab)),
            Some(_) if ab == NONE => {}
            Some(_) => {
                let ([_, _, d], [_, ad, db]) = self.around(ab);
                rim.extend([(a, d, ad), (d, b, db)]);
                slots.push(ab / 3);
            }
        }
        slots.extend((self.triangulation.triangles.len() as u32..).take(rim.len() - slots.len()));
        let is_closed = rim[0].0 == rim[rim.len() - 1].1;
        for (number, (&(from, to, twin), &slot)) in rim.iter().zip(&slots).enumerate() {
            let next = if is_closed && number + 1 == rim.len() { 3 * slots[0] + 2 } else { NONE };
            let previous = number.checked_sub(1).map_or(NONE, |previous| 3 * slots[previous] + 1);
            self.put(slot, [from, to, new], [twin, next, previous]);
        }
        while let Some(slot) = slots.pop() {
            slots.extend(self.flip_if_better(slot).into_iter().flatten());
        }
    }

    /// Looks at the edge opposite the new point, which is a triangle's last corner and stays so.
    fn flip_if_better(&mut self, triangle: u32) -> Option<[u32; 2]> {
        let ([a, b, new], [ab, b_new, new_a]) = self.around(3 * triangle);
        let ([_, _, far], [_, a_far, far_b]) = (ab != NONE).then(|| self.around(ab))?;
        let [p, q, r] = [a, b, new].map(|corner| self.point(corner) - self.point(far));
        let lifted = |own: I64Vec2, next: I64Vec2, last: I64Vec2| {
            i128::from(own.length_squared()) * i128::from(last.perp_dot(next))
        };
        let is_in_circle = lifted(p, q, r) + lifted(q, r, p) + lifted(r, p, q) > 0;
        is_in_circle.then(|| {
            self.put(triangle, [a, far, new], [a_far, NONE, new_a]);
            self.put(ab / 3, [far, b, new], [far_b, b_new, 3 * triangle + 1]);
            [triangle, ab / 3]
        })
    }

    fn find_worst(&mut self) -> (u32, f32, UVec2) {
        self.changed.sort_unstable();
        self.changed.dedup();
        while let Some(triangle) = self.changed.pop() {
            self.worst[triangle as usize] = self.scan(triangle);
            self.queue.push((self.worst[triangle as usize].0, triangle));
        }
        loop {
            let (error, triangle) = self.queue.pop().expect("every triangle has a current entry");
            if self.worst[triangle as usize].0 == error {
                return (triangle, f32::from_bits(error), self.worst[triangle as usize].1);
            }
        }
    }

    fn scan(&self, triangle: u32) -> (u32, UVec2) {
        let corners = self.triangulation.triangles[triangle as usize].map(|it| self.triangulation.points[it as usize]);
        // The error's bits come before the sample's, so that the greatest is found without a branch.
        let mut worst = 0u64;
        for_each_row(corners, &|sample| self.heights.at(sample), |Scanline { first, length, start, rise }| {
            let heights = &self.heights.values[self.heights.index(first)..][..length as usize];
            let mut on_mesh = start;
            for (place, &height) in (u64::from(first.y << 16 | first.x)..).zip(heights) {
                worst = worst.max(u64::from((height - on_mesh as f32).abs().to_bits()) << 32 | place);
                on_mesh += rise;
            }
        });
        let sample = UVec2::new(worst as u32 & 0xFFFF, worst as u32 >> 16);
        // Rounding may give a corner an error, and it must never go in twice.
        (if corners.contains(&sample) { 0 } else { (worst >> 32) as u32 }, sample)
    }
}

/// Samples of a triangle that follow each other along x.
struct Scanline {
    first: UVec2,
    length: u32,
    /// The triangle's height at the first, and its change from each to the next.
    start: f64,
    rise: f64,
}

/// Visits the samples in a triangle and on its edges.
#[inline]
fn for_each_row(corners: [UVec2; 3], height: &impl Fn(UVec2) -> f32, mut visit: impl FnMut(Scanline)) {
    let [a, b, c] = corners.map(|corner| corner.as_i64vec2());
    let heights = corners.map(|corner| f64::from(height(corner)) / area(a, b, c) as f64);
    let min = a.min(b).min(c);
    let max = a.max(b).max(c);
    let edges = [(b, c), (c, a), (a, b)];
    let steps = edges.map(|(from, to)| to.y - from.y);
    let rise: f64 = (0..3).map(|i| steps[i] as f64 * heights[i]).sum();
    // These are the corners' weights at x = 0. A row is inside the triangle where none is negative.
    let mut weights = edges.map(|(from, to)| area(from, to, I64Vec2::new(0, min.y)));
    for y in min.y..max.y + 1 {
        let mut first = min.x;
        let mut last = max.x;
        for (weight, step) in weights.into_iter().zip(steps) {
            match step {
                1.. => first = first.max(-weight.div_euclid(step)),
                ..0 => last = last.min(weight.div_euclid(-step)),
                0 => {}
            }
        }
        let start: f64 = (0..3).map(|i| weights[i] as f64 * heights[i]).sum();
        if first <= last {
            let start = start + rise * first as f64;
            let length = (last - first + 1) as u32;
            visit(Scanline { first: UVec2::new(first as u32, y as u32), length, start, rise });
        }
        weights.iter_mut().zip(edges).for_each(|(weight, (from, to))| *weight += from.x - to.x);
    }
}

impl Triangulation {
    /// The mesh's height at every sample of the tile, given that of its points.
    pub(super) fn heights(&self, quads: UVec2, height: &impl Fn(UVec2) -> f32) -> Heights {
        let mut on_mesh = Heights { quads, values: vec![0.0; (quads.x as usize + 1) * (quads.y as usize + 1)] };
        for triangle in &self.triangles {
            for_each_row(triangle.map(|corner| self.points[corner as usize]), height, |row| {
                let first = on_mesh.index(row.first);
                for (step, value) in (0..row.length).zip(&mut on_mesh.values[first..]) {
                    *value = (row.start + row.rise * f64::from(step)) as f32;
                }
            });
        }
        on_mesh
    }
}

/// The most that a sample lies off the surface through a [`grid`]'s corners, whichever way its quads are split.
pub(super) fn grid_error(height: &impl Fn(UVec2) -> f32, quads: UVec2, stride: u32) -> f32 {
    let off = |at: UVec2| {
        let first = (at.min(quads - 1) / stride) * stride;
        let last = (first + stride).min(quads);
        let share = (at - first).as_vec2() / (last - first).as_vec2();
        let [a, b, c, d] = [first, first.with_x(last.x), first.with_y(last.y), last].map(height);
        let top = a + (b - a) * share.x;
        let bottom = c + (d - c) * share.x;
        let twist = (a + d - b - c).abs() * share.min(1.0 - share).min_element() / 2.0;
        (top + (bottom - top) * share.y - height(at)).abs() + twist
    };
    (0..=quads.y).flat_map(|y| (0..=quads.x).map(move |x| UVec2::new(x, y))).map(off).fold(0.0, f32::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_net_covers_the_tile_once_and_keeps_every_sample_within_the_tolerance() {
        let height =
            |at: UVec2| libm::sinf(at.x as f32 * 0.3) * 4.0 + (at.x * at.y % 7) as f32 * 0.1 + at.y.abs_diff(9) as f32;
        for (quads, tolerance) in [(UVec2::new(37, 22), 0.5), (UVec2::new(1, 30), 0.0), (UVec2::splat(12), 0.0)] {
            let heights = Heights { quads, values: grid(quads, 1).points.into_iter().map(height).collect() };
            let on_sides = side_samples(&heights, tolerance);
            let triangulation = refine(&heights, &on_sides, tolerance, usize::MAX, |_, _| {});
            let corners: Vec<_> = triangulation
                .triangles
                .iter()
                .map(|corners| corners.map(|i| triangulation.points[i as usize].as_i64vec2()))
                .collect();
            assert!(corners.iter().all(|&[a, b, c]| area(a, b, c) > 0));
            assert_eq!(
                corners.iter().map(|&[a, b, c]| area(a, b, c)).sum::<i64>(),
                2 * i64::from(quads.element_product())
            );
            for sample in grid(quads, 1).points {
                let weights =
                    |&[a, b, c]: &[I64Vec2; 3]| [(b, c), (c, a), (a, b)].map(|(p, q)| area(p, q, sample.as_i64vec2()));
                let over = corners.iter().find(|corners| weights(corners).iter().all(|&weight| weight >= 0)).unwrap();
                let sum: f32 = over
                    .iter()
                    .zip(weights(over))
                    .map(|(corner, weight)| height(corner.as_uvec2()) * weight as f32)
                    .sum();
                assert!((sum / area(over[0], over[1], over[2]) as f32 - height(sample)).abs() <= tolerance + 1e-4);
            }
        }
    }
}
