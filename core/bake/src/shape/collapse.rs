//! Simplifies bare triangles by collapsing edges, around locked vertices, and a large mesh in chunks.

use glam::Vec3;
use rustc_hash::{FxHashMap, FxHashSet};
use wpd_base::{CompactSort, parallel};

use super::collapser::collapse_edges;
use super::threads::{on_own_threads, tabulate};
use super::{Lod, bits, halve_until};
use crate::distinct::distinct;

/// A mesh of several such chunks is first simplified chunk by chunk. That uses all cores, and stays in their caches.
const CHUNK_TRIANGLES: usize = 1 << 15;
pub(super) const MIN_CHUNKED_TRIANGLES: usize = 4 * CHUNK_TRIANGLES;
/// Errors add as squares, so each of the two passes may have this share.
const PASS_ERROR_SHARE: f32 = std::f32::consts::FRAC_1_SQRT_2;

/// Where open borders must stay, so that kit parts and tiles which meet there do not crack apart.
#[derive(Default)]
pub(crate) struct LockedVertices(FxHashSet<[u32; 3]>);

#[derive(Clone, Copy)]
struct Limits {
    triangles: usize,
    max_error: f32,
}

impl LockedVertices {
    /// The corners of the open borders that run along the upright sides of the mesh's box.
    pub(super) fn of(lod: &Lod) -> Self {
        let (min, max) = lod.bounds();
        let slack = Vec3::splat(min.distance(max) * 1e-4);
        // A flat mesh lies wholly on two sides, which says nothing about where it meets its neighbours.
        let thick = (max - min).cmpgt(slack).bitmask() & 0b101;
        let sides = |vertex: u32| {
            let position = lod.positions[vertex as usize];
            ((position - min).cmplt(slack).bitmask() & thick) | ((max - position).cmplt(slack).bitmask() & thick) << 3
        };
        let edges = lod.triangles.iter().flat_map(|&[a, b, c]| [(a, b), (b, c), (c, a)]);
        let along_sides: FxHashSet<(u32, u32)> = edges.filter(|&(a, b)| sides(a) & sides(b) != 0).collect();
        let mut directions: FxHashMap<u32, (u32, Vec3)> = FxHashMap::default();
        for &(a, b) in along_sides.iter().filter(|&&(a, b)| !along_sides.contains(&(b, a))) {
            let direction = (lod.positions[b as usize] - lod.positions[a as usize]).normalize_or_zero();
            for (vertex, outward) in [(a, direction), (b, -direction)] {
                let (count, sum) = directions.entry(vertex).or_default();
                *count += 1;
                *sum += outward;
            }
        }
        let corners = directions.into_iter().filter(|(_, (count, sum))| *count != 2 || sum.length() > 1e-3);
        Self(corners.map(|(vertex, _)| bits(lod.positions[vertex as usize])).collect())
    }

    /// Those of the mesh's vertices that are locked. They keep their exact positions.
    pub(crate) fn of_seams(lod: &Lod, is_locked: &[bool]) -> Self {
        let locked = lod.positions.iter().zip(is_locked).filter(|(_, is_locked)| **is_locked);
        Self(locked.map(|(&position, _)| bits(position)).collect())
    }

    pub(super) fn extend(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// It says of each of the mesh's vertices whether it is one of them.
    fn flags(&self, lod: &Lod) -> Vec<bool> {
        tabulate(lod.positions.len(), |vertex| self.0.contains(&bits(lod.positions[vertex])))
    }
}

/// Stops at `triangles` or at `max_error`, whichever comes first, or where the topology allows no more.
pub(crate) fn collapse(lod: &Lod, locked: &LockedVertices, triangles: usize, max_error: f32) -> Lod {
    simplify(lod, &locked.flags(lod), Limits { triangles, max_error })
}

/// It is the part of a collapse that all cores share. It leaves the chunks' borders for a later one.
pub(super) fn collapse_within_chunks(lod: &Lod, locked: &LockedVertices, max_error: f32) -> Lod {
    let is_locked = locked.flags(lod);
    on_own_threads(|| simplify_chunks(lod, &is_locked, Limits { triangles: 0, max_error }).0)
}

/// The vertices that are locked keep their exact positions.
pub(crate) fn collapse_locked(lod: &Lod, is_locked: &[bool], max_error: f32) -> Lod {
    simplify(lod, is_locked, Limits { triangles: 0, max_error })
}

fn simplify(lod: &Lod, is_locked: &[bool], limits: Limits) -> Lod {
    if limits.triangles > 0 || lod.triangles.len() < MIN_CHUNKED_TRIANGLES {
        return simplify_whole(lod, is_locked, limits);
    }
    let limits = Limits { max_error: PASS_ERROR_SHARE * limits.max_error, ..limits };
    let (reduced, is_locked) = simplify_chunks(lod, is_locked, limits);
    simplify_whole(&reduced, &is_locked, limits)
}

/// The chunks' borders stay as they are. It also gives the result's own locks.
fn simplify_chunks(lod: &Lod, is_locked: &[bool], limits: Limits) -> (Lod, Vec<bool>) {
    const RUN: usize = 16;
    let lock_of = |vertex: u32| is_locked[vertex as usize];
    // Triangles that follow each other mostly lie together. Any that do not only lock more vertices.
    let mut runs: Vec<(Vec3, u32)> =
        (0..lod.triangles.len()).step_by(RUN).map(|first| (lod.corners(first)[0], first as u32)).collect();
    let extract = |runs: &mut [(Vec3, u32)]| {
        runs.compact_sort_by_key(|(_, first)| *first);
        lod.extract(&Vec::from_iter(runs.iter().flat_map(|&(_, first)| (first..lod.triangles.len() as u32).take(RUN))))
    };
    let chunks = parallel::map(halve_until(&mut runs, CHUNK_TRIANGLES / RUN), 1, extract);
    let mut users = vec![0u8; lod.positions.len()];
    for &vertex in chunks.iter().flat_map(|(_, origins)| origins) {
        users[vertex as usize] = users[vertex as usize].saturating_add(1);
    }
    // The last pass joins the two kinds. Until then their common border must stay as it is.
    let twins = first_twins(lod).into_iter().flatten().enumerate();
    for (vertex, first) in twins.filter(|&(vertex, first)| vertex != first as usize) {
        users[vertex] = u8::MAX;
        users[first as usize] = u8::MAX;
    }
    let reduce = |(mut chunk, origins): (Lod, Vec<u32>)| {
        let locks: Vec<bool> = origins.iter().map(|&vertex| users[vertex as usize] > 1 || lock_of(vertex)).collect();
        chunk.error = collapse_in_place(&mut chunk, &locks, limits);
        chunk.triangles.retain(|[a, b, _]| a != b);
        (chunk, origins)
    };
    let mut whole = Lod { positions: lod.positions.clone(), two_sided: lod.two_sided.clone(), ..Lod::default() };
    for (chunk, origins) in parallel::map(chunks, 1, reduce) {
        origins.iter().zip(chunk.positions).for_each(|(&vertex, moved)| whole.positions[vertex as usize] = moved);
        whole.triangles.extend(chunk.triangles.iter().map(|triangle| triangle.map(|own| origins[own as usize])));
        whole.error = whole.error.max(chunk.error);
    }
    let (reduced, origins) = whole.extract(&Vec::from_iter(0..whole.triangles.len() as u32));
    let error = (lod.error * lod.error + whole.error * whole.error).sqrt();
    (Lod { error, visual_error: lod.visual_error, ..reduced }, origins.into_iter().map(lock_of).collect())
}

fn simplify_whole(lod: &Lod, is_locked: &[bool], limits: Limits) -> Lod {
    if lod.is_empty() {
        return lod.clone();
    }
    let mut copy = lod.clone();
    let twins = first_twins(lod);
    if let Some(twins) = &twins {
        copy.triangles.as_flattened_mut().iter_mut().for_each(|vertex| *vertex = twins[*vertex as usize]);
    }
    let error = collapse_in_place(&mut copy, is_locked, limits);
    if twins.is_some() {
        let triangles = (0..lod.triangles.len()).map(|it| (copy.corners(it), lod.is_two_sided(it)));
        copy = Lod::welded(triangles, 1e-9);
    }
    Lod { error: (lod.error * lod.error + error * error).sqrt(), visual_error: lod.visual_error, ..copy.compacted() }
}

/// One-sided and two-sided triangles have vertices of their own. Apart, their common border would crack.
///
/// Where the mesh has both kinds, it gives each vertex the first one at its position.
fn first_twins(lod: &Lod) -> Option<Vec<u32>> {
    lod.two_sided.contains(&!lod.two_sided[0]).then(|| {
        let (firsts, numbers) = distinct(lod.positions.iter().map(|&position| bits(position)).zip(0..));
        numbers.into_iter().map(|number| firsts[number]).collect()
    })
}

/// It is as [`collapse_edges`].
fn collapse_in_place(lod: &mut Lod, is_locked: &[bool], limits: Limits) -> f32 {
    let _span = tracing::info_span!("collapse").entered();
    collapse_edges(&mut lod.positions, &mut lod.triangles, is_locked, limits.triangles, limits.max_error)
}

#[cfg(test)]
mod tests {
    use super::super::half_edges::HalfEdge;
    use super::*;

    #[test]
    fn a_solid_that_is_two_sided_in_part_stays_closed_even_in_chunks() {
        for (segments, triangles, max_error, most) in [(24, 100, f32::MAX, 100), (400, 0, 0.05, CHUNK_TRIANGLES)] {
            let solid = wpd_fixtures::SolidBuilder::default().blob([0.0; 3], [5.0; 3], 0.1, segments).take();
            let geometry = solid.with(wpd_scene::Material::default()).geometry;
            let marked = super::super::corners_of(&geometry).map(|corners| (corners, corners[0].y > corners[0].x));
            let source = Lod::welded(marked, 1e-4).compacted();
            assert_eq!(source.triangles.len() >= MIN_CHUNKED_TRIANGLES, triangles == 0);
            let lod = collapse(&source, &LockedVertices::default(), triangles, max_error);
            let two_sided = |lod: &Lod| lod.filtered(|it| lod.is_two_sided(it)).area();
            assert!(lod.triangles.len() <= most, "{}", lod.triangles.len());
            assert!((two_sided(&lod) / two_sided(&source) - 1.0).abs() < 0.15);
            let whole = Lod::welded((0..lod.triangles.len()).map(|it| (lod.corners(it), false)), 1e-4);
            assert!(HalfEdge::is_closed(&whole));
        }
    }

    #[test]
    fn a_huge_mesh_stays_closed_within_its_error_and_keeps_its_locks_at_any_thread_count() {
        const SIDE: u32 = 300;
        const TUBE: f32 = 3.0;
        let grid = || (0..SIDE).flat_map(|y| (0..SIDE).map(move |x| (x, y)));
        let on_torus = |(x, y): (u32, u32)| {
            let [around, across] =
                [x, y].map(|it| glam::Vec2::from_angle(it as f32 * std::f32::consts::TAU / SIDE as f32));
            (around * (10.0 + TUBE * across.x)).extend(TUBE * across.y)
        };
        let quad = |(x, y): (u32, u32)| {
            let [a, b, c, d] = [(0, 0), (1, 0), (1, 1), (0, 1)].map(|(u, v)| (y + v) % SIDE * SIDE + (x + u) % SIDE);
            [[a, b, c], [a, c, d]]
        };
        let positions: Vec<Vec3> = grid().map(on_torus).collect();
        let is_locked: Vec<bool> = (0..positions.len()).map(|vertex| vertex % 9973 == 0).collect();
        let two_sided = vec![false; positions.len()];
        let torus = Lod { positions, two_sided, triangles: grid().flat_map(quad).collect(), ..Lod::default() };
        assert!(torus.triangles.len() >= MIN_CHUNKED_TRIANGLES);
        let [one, four] = [1, 4].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| collapse_locked(&torus, &is_locked, 0.02))
        });
        assert_eq!(one.digest(), four.digest());
        assert!(one.error <= 0.0201 && one.triangles.len() < torus.triangles.len() / 20, "{}", one.triangles.len());
        assert!(HalfEdge::is_closed(&one));
        let stray = |at: &Vec3| ((at.truncate().length() - 10.0).hypot(at.z) - TUBE).abs();
        assert!(one.positions.iter().all(|at| stray(at) < 0.06));
        assert!(torus.positions.iter().zip(is_locked).all(|(at, is_locked)| !is_locked || one.positions.contains(at)));
    }
}
