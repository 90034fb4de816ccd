//! Collapses a mesh's edges one at a time, the cheapest first.
//!
//! meshoptimizer ranks every edge again in each of many passes. That costs most where an LOD removes few triangles.

use glam::{Vec3, Vec3A};

use super::box_around;
use super::bucket_queue::BucketQueue;
use super::fans::{Fans, RingEdge};
use super::planes::{add_edge_planes, face_planes};
use super::quadric::Quadric;

/// The test for flips takes lengths to the eighth power, so a mesh is first scaled to about this size, whatever its units.
const WORKING_SIZE: f32 = 1024.0;
/// A triangle that would turn further has flipped.
const MIN_TURN_COSINE: f32 = 0.25;
/// A flat region has no error to go by, so a squared length costs this much. The region then coarsens evenly.
const LENGTH_COST: f32 = 1e-6;
/// A vertex tries so many of its edges, the cheapest first.
const MAX_ATTEMPTS: usize = 4;
/// A vertex with a larger ring is not tried again each time that this changes, which would take quadratic time.
const MAX_RETRIED_RING: usize = 64;

#[derive(Clone, Copy, Default)]
struct Vertex {
    /// The sum of the squared lengths of the edges that have collapsed into it.
    lengths: f32,
    is_locked: bool,
    is_on_border: bool,
    /// Its cheapest collapse was not allowed, and may be once a neighbour has gone.
    is_blocked: bool,
}

struct Collapser<'a> {
    positions: Vec<Vec3A>,
    vertices: Vec<Vertex>,
    quadrics: Vec<Quadric>,
    fans: Fans<'a>,
    queue: BucketQueue,
    /// It is that of the vertex at hand.
    ring: Vec<RingEdge>,
    max_length_cost: f32,
    /// It is the largest of any collapse so far.
    squared_error: f32,
}

#[derive(Clone, Copy)]
struct Collapse {
    target: u32,
    offset: Vec3A,
    cost: f32,
}

/// Stops at `count` triangles or at `max_error`, whichever comes first, or where no more collapses are allowed.
///
/// Vertices and triangles keep their numbers, and locked vertices their exact positions. A triangle that has gone has one
/// vertex three times. It returns the error that it has reached.
pub(super) fn collapse_edges(
    positions: &mut [Vec3],
    triangles: &mut [[u32; 3]],
    is_locked: &[bool],
    count: usize,
    max_error: f32,
) -> f32 {
    let (min, max) = box_around(positions.iter().copied());
    // A power of two rounds nothing.
    let scale = f32::from_bits((WORKING_SIZE / (max - min).max_element().max(1e-20)).to_bits() & !0x7F_FFFF);
    let scaled = positions.iter().map(|&position| Vec3A::from(position) * scale).collect();
    let max_error = max_error * scale;
    let mut collapser = Collapser::new(scaled, triangles, is_locked, max_error * max_error);
    while collapser.fans.triangle_count() > count
        && let Some(vertex) = collapser.queue.take()
    {
        collapser.try_to_remove(vertex);
    }
    for (vertex, position) in (0..).zip(positions) {
        let Vertex { lengths, is_locked, is_on_border, .. } = collapser.vertices[vertex as usize];
        if (lengths > 0.0) & !is_locked & !is_on_border {
            *position = (collapser.settle(vertex) / scale).into();
        }
    }
    collapser.squared_error.sqrt() / scale
}

/// Whether a triangle would flip or lose its area, if the ring's vertex moved by this offset to `target`.
#[inline]
fn flips(ring: &[RingEdge], offset: Vec3A, target: u32) -> bool {
    let flips = |&RingEdge { ends, offsets: [next, last], .. }: &RingEdge| {
        let before = next.cross(last);
        let after = (next - offset).cross(last - offset);
        let along = before.dot(after);
        let least = MIN_TURN_COSINE * MIN_TURN_COSINE * before.length_squared() * after.length_squared();
        (along * along.abs() <= least) & (ends[0] != target) & (ends[1] != target)
    };
    ring.iter().fold(false, |any, edge| any | flips(edge))
}

impl<'a> Collapser<'a> {
    fn new(positions: Vec<Vec3A>, triangles: &'a mut [[u32; 3]], is_locked: &[bool], max_cost: f32) -> Self {
        let fans = Fans::new(triangles, positions.len());
        let (quadrics, is_sharp) = face_planes(&positions, fans.triangles());
        let mut collapser = Self {
            vertices: is_locked.iter().map(|&is_locked| Vertex { is_locked, ..Vertex::default() }).collect(),
            quadrics,
            fans,
            queue: BucketQueue::new(positions.len(), max_cost),
            ring: Vec::new(),
            max_length_cost: 0.25 * max_cost,
            squared_error: 0.0,
            positions,
        };
        for (vertex, mut cost) in (0..).zip(collapser.first_costs()).filter(|(it, _)| !is_locked[*it as usize]) {
            if is_sharp[vertex as usize] {
                collapser.load_ring(vertex);
                let is_on_border = add_edge_planes(&mut collapser.quadrics[vertex as usize], &collapser.ring);
                collapser.vertices[vertex as usize].is_on_border = is_on_border;
                cost = collapser.cheapest(vertex, &[]).map_or(cost, |cheapest| cheapest.cost);
            }
            collapser.queue.offer(vertex, cost);
        }
        collapser
    }

    /// What [`Self::cheapest`] would find for each vertex. One pass over the triangles is quicker than loading each ring.
    fn first_costs(&self) -> Vec<f32> {
        let scales: Vec<f32> = self.quadrics.iter().map(Quadric::per_weight).collect();
        let mut costs = vec![f32::INFINITY; self.positions.len()];
        for &[a, b, c] in self.fans.triangles() {
            for [vertex, next] in [[a, b], [b, c], [c, a]].map(|edge| edge.map(|end| end as usize)) {
                let offset = self.positions[next] - self.positions[vertex];
                let cost = self.cost(self.quadrics[vertex].at(offset) * scales[vertex], offset.length_squared());
                costs[vertex] = if cost < costs[vertex] { cost } else { costs[vertex] };
            }
        }
        costs
    }

    #[inline]
    fn cost(&self, squared_error: f32, lengths: f32) -> f32 {
        let of_length = LENGTH_COST * lengths;
        squared_error.abs() + if of_length < self.max_length_cost { of_length } else { self.max_length_cost }
    }

    #[inline]
    fn load_ring(&mut self, vertex: u32) {
        self.fans.load_ring(vertex, &self.positions, &mut self.ring);
    }

    #[inline]
    fn cheapest(&self, vertex: u32, refused: &[u32]) -> Option<Collapse> {
        let own = &self.vertices[vertex as usize];
        let quadric = &self.quadrics[vertex as usize];
        let scale = quadric.per_weight();
        // The cost is in the high bits, so that the least is found without a branch.
        let mut least = u64::MAX;
        for side in 0..1 + usize::from(own.is_on_border) {
            for (number, edge) in self.ring.iter().enumerate().filter(|(_, edge)| !refused.contains(&edge.ends[side])) {
                let offset = edge.offsets[side];
                let cost = self.cost(quadric.at(offset) * scale, own.lengths + offset.length_squared());
                least = least.min(u64::from(cost.to_bits()) << 32 | (2 * number + side) as u64);
            }
        }
        let edge = self.ring.get(least as u32 as usize / 2)?;
        let side = least as usize % 2;
        Some(Collapse {
            target: edge.ends[side],
            offset: edge.offsets[side],
            cost: f32::from_bits((least >> 32) as u32),
        })
    }

    /// The queue is not told when a cost rises, so the vertex may only go back into it.
    #[inline]
    fn try_to_remove(&mut self, vertex: u32) {
        self.load_ring(vertex);
        self.vertices[vertex as usize].is_blocked = false;
        let mut refused = [0; MAX_ATTEMPTS];
        for attempt in 0..MAX_ATTEMPTS {
            let Some(collapse) = self.cheapest(vertex, &refused[..attempt]) else { return };
            if !self.queue.is_due(collapse.cost) {
                return self.queue.offer(vertex, collapse.cost);
            }
            if self.allows(vertex, collapse) {
                return self.remove(vertex, collapse);
            }
            refused[attempt] = collapse.target;
            self.vertices[vertex as usize].is_blocked = self.ring.len() <= MAX_RETRIED_RING;
        }
    }

    #[inline]
    fn allows(&self, vertex: u32, Collapse { target, offset, .. }: Collapse) -> bool {
        if self.vertices[vertex as usize].is_on_border {
            let count = |side: usize| self.ring.iter().filter(|edge| edge.ends[side] == target).count();
            let is_along_border = count(0) != count(1);
            return is_along_border && !flips(&self.ring, offset, target);
        }
        // The tip of a tetrahedron only leaves its base. If that counted as a flip, no small part could ever vanish.
        self.ring.len() == 3 || !flips(&self.ring, offset, target)
    }

    #[inline]
    fn remove(&mut self, vertex: u32, Collapse { target, offset, .. }: Collapse) {
        let removed = std::mem::take(&mut self.vertices[vertex as usize]);
        let quadric = self.quadrics[vertex as usize];
        self.squared_error = self.squared_error.max(quadric.at(offset) * quadric.per_weight());
        self.quadrics[target as usize].add(&quadric.moved(offset));
        self.vertices[target as usize].lengths += removed.lengths + offset.length_squared();
        self.fans.collapse(vertex, &self.ring, target);
        for end in self.ring.iter().flat_map(|edge| edge.ends).filter(|&end| self.vertices[end as usize].is_blocked) {
            self.queue.offer(end, 0.0);
        }
    }

    /// Moves the vertex to where its planes meet, unless that is beyond its neighbours or flips a triangle.
    fn settle(&mut self, vertex: u32) -> Vec3A {
        self.load_ring(vertex);
        let offset = self.quadrics[vertex as usize].minimum();
        let is_near = self.ring.iter().any(|edge| offset.length_squared() < edge.offsets[0].length_squared());
        if is_near && !flips(&self.ring, offset, vertex) {
            self.positions[vertex as usize] += offset;
        }
        self.positions[vertex as usize]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use glam::{Affine3A, Quat};

    use super::super::Lod;
    use super::*;

    /// It is a square of side 1, with this many quads along each side.
    fn sheet(quads: u32, height: impl Fn(f32, f32) -> f32) -> Lod {
        let grid = |side: u32| (0..side).flat_map(move |z| (0..side).map(move |x| (x, z)));
        let places = grid(quads + 1).map(|(x, z)| [x, z].map(|it| it as f32 / quads as f32));
        let positions: Vec<Vec3> = places.map(|[x, z]| Vec3::new(x, height(x, z), z)).collect();
        let quad = |(x, z): (u32, u32)| {
            let [a, b, c, d] = [(0, 0), (0, 1), (1, 1), (1, 0)].map(|(u, v)| (z + v) * (quads + 1) + x + u);
            [[a, b, c], [a, c, d]]
        };
        Lod { positions, triangles: grid(quads).flat_map(quad).collect(), ..Lod::default() }
    }

    fn collapsed(mut lod: Lod, count: usize, max_error: f32) -> Lod {
        lod.two_sided = vec![false; lod.positions.len()];
        let is_locked = lod.two_sided.clone();
        lod.error = collapse_edges(&mut lod.positions, &mut lod.triangles, &is_locked, count, max_error);
        lod.compacted()
    }

    #[test]
    fn a_flat_sheet_becomes_two_triangles_with_its_outline_at_any_angle_and_far_from_the_origin() {
        for (turn, distance) in [(0.0, 0.0), (1.0, 0.0), (1.0, 5000.0)] {
            let turn = Quat::from_axis_angle(Vec3::ONE.normalize(), turn);
            let place = Affine3A::from_scale_rotation_translation(Vec3::splat(100.0), turn, Vec3::X * distance);
            let mut flat = sheet(40, |_, _| 0.0);
            flat.positions.iter_mut().for_each(|at| *at = place.transform_point3(*at));
            let lod = collapsed(flat, 0, 0.05);
            assert_eq!(lod.triangles.len(), 2);
            assert!((lod.area() - 1e4).abs() < 1.0, "{}", lod.area());
        }
    }

    #[test]
    fn a_sheet_with_a_back_keeps_its_rim() {
        let mut lod = sheet(10, |_, _| 0.0);
        let count = lod.positions.len() as u32;
        let is_on_rim = |at: Vec3| [at.x, at.z].iter().any(|it| it.fract() == 0.0);
        let behind = |vertex: u32| if is_on_rim(lod.positions[vertex as usize]) { vertex } else { vertex + count };
        let back: Vec<[u32; 3]> = lod.triangles.iter().map(|&[a, b, c]| [a, c, b].map(behind)).collect();
        lod.triangles.extend(back);
        lod.positions.extend_from_within(..);
        let lod = collapsed(lod, 0, 0.01);
        assert!(lod.triangles.len() <= 16 && (lod.area() - 2.0).abs() < 1e-3, "{} {}", lod.triangles.len(), lod.area());
    }

    #[test]
    fn small_parts_vanish_and_a_large_one_stays() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut parts = wpd_fixtures::SolidBuilder::default();
        parts.cuboid([0.0; 3], [5.0; 3]);
        for number in 0..100 {
            let corner = Vec3::new(number as f32, 9.0, 0.0);
            let size = Vec3::new(rng.f32(), rng.f32(), rng.f32()) * 0.2 + 0.01;
            if rng.bool() {
                parts.cuboid(corner, corner + size)
            } else {
                parts.blob(corner, size, 0.2, 6)
            };
        }
        let geometry = parts.take().with(wpd_scene::Material::default()).geometry;
        let lod = Lod::welded(super::super::corners_of(&geometry).map(|corners| (corners, false)), 1e-4);
        assert_eq!(collapsed(lod, 0, 0.6).triangles.len(), 12);
    }

    #[test]
    fn hills_stay_near_their_source_and_stop_at_the_count() {
        let height = |x: f32, z: f32| 0.1 * libm::sinf(9.0 * x) * libm::cosf(7.0 * z);
        let lod = collapsed(sheet(60, height), 0, 0.002);
        assert!(lod.triangles.len() < 1200 && lod.error <= 0.002, "{} at {}", lod.triangles.len(), lod.error);
        for centre in (0..lod.triangles.len()).map(|it| lod.corners(it).iter().sum::<Vec3>() / 3.0) {
            assert!((centre.y - height(centre.x, centre.z)).abs() < 0.008, "{centre}");
        }
        assert!((99..=100).contains(&collapsed(sheet(60, height), 100, f32::MAX).triangles.len()));
    }

    #[test]
    fn a_mesh_collapses_alike_in_any_units() {
        let triangles = [1.0, 1e-9, 1e9].map(|unit: f32| {
            let mut lod = sheet(30, |x, z| 0.3 * x * x * z);
            lod.positions.iter_mut().for_each(|at| *at *= unit);
            collapsed(lod, 0, 0.002 * unit).triangles.len()
        });
        assert!(triangles.iter().all(|count| (20..100).contains(count)), "{triangles:?}");
    }

    #[test]
    fn a_disc_of_one_huge_fan_keeps_its_area() {
        const SIDES: u32 = 50_000;
        let rim = (0..SIDES).map(|it| glam::Vec2::from_angle(it as f32 * std::f32::consts::TAU / SIDES as f32));
        let positions = rim.map(|at| at.extend(0.0)).chain([Vec3::ZERO]).collect();
        let triangles = (0..SIDES).map(|it| [SIDES, it, (it + 1) % SIDES]).collect();
        let lod = collapsed(Lod { positions, triangles, ..Lod::default() }, 0, 0.001);
        assert!(
            lod.triangles.len() < 200 && (lod.area() - std::f32::consts::PI).abs() < 0.02,
            "{}",
            lod.triangles.len()
        );
    }

    #[test]
    fn any_tangle_keeps_its_locked_border_and_stays_finite() {
        // Each edge has the triangles that run up it, less those that run down it.
        let border = |triangles: &[[u32; 3]]| {
            let mut edges: BTreeMap<(u32, u32), i32> = BTreeMap::new();
            for (from, to) in triangles.iter().flat_map(|&[a, b, c]| [(a, b), (b, c), (c, a)]) {
                *edges.entry((from.min(to), from.max(to))).or_default() += from.cmp(&to) as i32;
            }
            edges.retain(|_, count| *count != 0);
            edges
        };
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            // So few places give equal points, triangles without area, and edges of many triangles.
            let mut lod = sheet(6, |_, _| 0.0);
            lod.positions.iter_mut().for_each(|at| *at = (*at * 3.0).round().with_y(rng.u8(..2).into()));
            lod.triangles.extend((0..rng.usize(..12)).map(|_| [(); 3].map(|()| rng.u32(..49))));
            let source = lod.clone();
            let edges = border(&lod.triangles);
            let is_locked: Vec<bool> = (0..49).map(|it| edges.keys().any(|&(a, b)| a == it || b == it)).collect();
            let max_error = [0.0, 0.1, f32::MAX][rng.usize(..3)];
            let error = collapse_edges(&mut lod.positions, &mut lod.triangles, &is_locked, 0, max_error);
            assert_eq!(border(&lod.triangles), edges);
            assert!(error <= max_error && lod.positions.iter().all(|at| at.is_finite()));
            assert!((0..49).all(|it| !is_locked[it] || lod.positions[it] == source.positions[it]));
        }
    }
}
