//! Simplifies bare triangles by collapsing edges (Garland and Heckbert 1997, as meshoptimizer does it).

use glam::Vec3;
use meshopt::{SimplifyOptions, SimplifyVertex};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Lod, box_around};

/// A mesh of several such chunks is first simplified chunk by chunk. That uses all cores, and stays in their caches.
const CHUNK_TRIANGLES: usize = 1 << 15;
const MIN_CHUNKS: usize = 4;
/// Errors add as squares, so each of the two passes may have this share.
const PASS_ERROR_SHARE: f32 = std::f32::consts::FRAC_1_SQRT_2;

/// Where open borders must stay, so that kit parts and tiles which meet there do not crack apart.
#[derive(Default)]
pub(super) struct LockedVertices(FxHashSet<[u32; 3]>);

impl LockedVertices {
    /// The corners of the open borders that run along the upright sides of the mesh's box.
    pub(super) fn of(lod: &Lod) -> Self {
        let (min, max) = lod.positions.iter().fold((Vec3::MAX, Vec3::MIN), |(min, max), &p| (min.min(p), max.max(p)));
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

    pub(super) fn at(positions: impl Iterator<Item = Vec3>) -> Self {
        Self(positions.map(bits).collect())
    }

    fn flags(&self, lod: &Lod) -> Vec<SimplifyVertex> {
        let flag = |is_locked: bool| if is_locked { SimplifyVertex::Lock } else { SimplifyVertex::None };
        lod.positions.iter().map(|&position| flag(self.0.contains(&bits(position)))).collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn bits(position: Vec3) -> [u32; 3] {
    position.to_array().map(f32::to_bits)
}

/// Stops at `triangles` or at `max_error`, whichever comes first, or where the topology allows no more.
pub(super) fn collapse(lod: &Lod, locked: &LockedVertices, triangles: usize, max_error: f32) -> Lod {
    let locks = (!locked.is_empty()).then(|| locked.flags(lod));
    simplify(lod, locks.as_deref(), triangles, max_error, SimplifyOptions::Prune)
}

/// Stops at `triangles` or at `max_error`. The locked vertices keep their exact positions, and nothing is pruned.
pub(super) fn collapse_within_seams(lod: &Lod, locked: &LockedVertices, triangles: usize, max_error: f32) -> Lod {
    simplify(lod, Some(&locked.flags(lod)), triangles, max_error, SimplifyOptions::None)
}

/// Keeps every component, however small.
pub(super) fn collapse_within(lod: &Lod, max_error: f32) -> Lod {
    simplify(lod, None, 0, max_error, SimplifyOptions::None)
}

/// The vertices that are locked keep their exact positions. Pruning would delete them, so nothing is pruned.
pub(crate) fn collapse_locked(lod: &Lod, is_locked: &[bool], max_error: f32) -> Lod {
    let flag = |&is_locked: &bool| if is_locked { SimplifyVertex::Lock } else { SimplifyVertex::None };
    simplify(lod, Some(&is_locked.iter().map(flag).collect::<Vec<_>>()), 0, max_error, SimplifyOptions::None)
}

/// Halves the box of the items' places until no range has more than `most`. Each item ends in its number.
pub(crate) fn halve_until(items: &mut [(Vec3, u32)], most: usize) -> Vec<&mut [(Vec3, u32)]> {
    let mut ranges = Vec::new();
    let mut pending = vec![items];
    while let Some(range) = pending.pop() {
        let count = range.len().div_ceil(most);
        if count > 1 {
            let (min, max) = box_around(range.iter().map(|(place, _)| *place));
            let axis = (max - min).max_position();
            let middle = range.len() * (count / 2) / count;
            range.select_nth_unstable_by(middle, |a, b| a.0[axis].total_cmp(&b.0[axis]).then(a.1.cmp(&b.1)));
            let (low, high) = range.split_at_mut(middle);
            pending.extend([high, low]);
        } else if count == 1 {
            ranges.push(range);
        }
    }
    ranges
}

fn simplify(
    lod: &Lod,
    locks: Option<&[SimplifyVertex]>,
    triangles: usize,
    max_error: f32,
    options: SimplifyOptions,
) -> Lod {
    if triangles > 0 || lod.triangles.len() < MIN_CHUNKS * CHUNK_TRIANGLES {
        return simplify_whole(lod, locks, triangles, max_error, options);
    }
    let error = PASS_ERROR_SHARE * max_error;
    let (reduced, locks) = simplify_chunks(lod, locks, error);
    simplify_whole(&reduced, Some(&locks), 0, error, options)
}

/// The chunks' borders stay as they are. It also gives the result's own locks.
fn simplify_chunks(lod: &Lod, locks: Option<&[SimplifyVertex]>, max_error: f32) -> (Lod, Vec<SimplifyVertex>) {
    const RUN: usize = 16;
    let lock_of = |vertex: u32| locks.map_or(SimplifyVertex::None, |locks| locks[vertex as usize]);
    // Triangles that follow each other mostly lie together. Any that do not only lock more vertices.
    let mut runs: Vec<(Vec3, u32)> =
        (0..lod.triangles.len()).step_by(RUN).map(|first| (lod.corners(first)[0], first as u32)).collect();
    let extract = |runs: &mut [(Vec3, u32)]| {
        runs.sort_unstable_by_key(|(_, first)| *first);
        lod.extract(runs.iter().flat_map(|&(_, first)| (first..lod.triangles.len() as u32).take(RUN)))
    };
    let chunks: Vec<_> = halve_until(&mut runs, CHUNK_TRIANGLES / RUN).into_par_iter().map(extract).collect();
    let mut users = vec![0u8; lod.positions.len()];
    for &vertex in chunks.iter().flat_map(|(_, origins)| origins) {
        users[vertex as usize] = users[vertex as usize].saturating_add(1);
    }
    let reduce = |(mut chunk, origins): (Lod, Vec<u32>)| {
        let flag = |&vertex: &u32| if users[vertex as usize] > 1 { SimplifyVertex::Lock } else { lock_of(vertex) };
        let flags: Vec<SimplifyVertex> = origins.iter().map(flag).collect();
        chunk.error = collapse_in_place(&mut chunk, Some(&flags), 0, max_error, SimplifyOptions::None);
        (chunk, origins)
    };
    let mut whole = Lod { positions: lod.positions.clone(), two_sided: lod.two_sided.clone(), ..Lod::default() };
    for (chunk, origins) in chunks.into_par_iter().with_max_len(1).map(reduce).collect::<Vec<_>>() {
        origins.iter().zip(chunk.positions).for_each(|(&vertex, moved)| whole.positions[vertex as usize] = moved);
        whole.triangles.extend(chunk.triangles.iter().map(|triangle| triangle.map(|own| origins[own as usize])));
        whole.error = whole.error.max(chunk.error);
    }
    let (reduced, origins) = whole.extract(0..whole.triangles.len() as u32);
    let error = (lod.error * lod.error + whole.error * whole.error).sqrt();
    (Lod { error, visual_error: lod.visual_error, ..reduced }, origins.into_iter().map(lock_of).collect())
}

fn simplify_whole(
    lod: &Lod,
    locks: Option<&[SimplifyVertex]>,
    triangles: usize,
    max_error: f32,
    options: SimplifyOptions,
) -> Lod {
    if lod.is_empty() {
        return lod.clone();
    }
    let mut copy = Lod { positions: lod.positions.clone(), triangles: lod.triangles.clone(), ..Lod::default() };
    let error = collapse_in_place(&mut copy, locks, triangles, max_error, options);
    let compacted = lod.compacted(&copy.positions, copy.triangles.into_iter());
    Lod { error: (lod.error * lod.error + error * error).sqrt(), ..compacted }
}

/// The vertices keep their numbers. It returns the error that it has reached.
fn collapse_in_place(
    lod: &mut Lod,
    locks: Option<&[SimplifyVertex]>,
    triangles: usize,
    max_error: f32,
    options: SimplifyOptions,
) -> f32 {
    let _span = tracing::info_span!("collapse").entered();
    let mut error = 0.0;
    // The rim of a thin sheet is a fold. Unguarded, it would shrink to nothing at no error.
    let options =
        options | SimplifyOptions::ErrorAbsolute | SimplifyOptions::Permissive | SimplifyOptions::PreserveFolds;
    let target = 3 * triangles.min(lod.triangles.len());
    let length = meshopt::simplify_with_update(
        lod.triangles.as_flattened_mut(),
        bytemuck::cast_slice_mut(&mut lod.positions),
        &mut [],
        &[],
        0,
        locks,
        target,
        max_error,
        options,
        Some(&mut error),
    );
    lod.triangles.truncate(length / 3);
    error
}

#[cfg(test)]
mod tests {
    use super::super::components::HalfEdge;
    use super::*;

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
        assert!(torus.triangles.len() >= MIN_CHUNKS * CHUNK_TRIANGLES);
        let [one, four] = [1, 4].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| collapse_locked(&torus, &is_locked, 0.02))
        });
        assert_eq!(one.digest(), four.digest());
        assert!(one.error <= 0.0201 && one.triangles.len() < torus.triangles.len() / 20, "{}", one.triangles.len());
        assert!(HalfEdge::all(&one).chunk_by(HalfEdge::is_twin_of).all(|twins| twins.len() == 2));
        let stray = |at: &Vec3| ((at.truncate().length() - 10.0).hypot(at.z) - TUBE).abs();
        assert!(one.positions.iter().all(|at| stray(at) < 0.06));
        assert!(torus.positions.iter().zip(is_locked).all(|(at, is_locked)| !is_locked || one.positions.contains(at)));
    }
}
