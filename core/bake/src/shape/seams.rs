//! Keeps a part of a larger mesh from cracking away from its neighbours.
//!
//! A seam to a part in another HLOD keeps every vertex, so it meets that part at any level. A seam between two parts
//! of one HLOD is thinned (Douglas and Peucker 1973), alike for both.

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::{DAffine3, Vec3};
use rustc_hash::FxHashMap;
use wpd_base::Digest;
use wpd_scene::Model;

use super::{SizeStep, point_key};
use crate::copies::scale_of;

/// A part strays by at most this share of its size. A greater error would fold it between its seams.
pub(super) const MAX_SEAMED_ERROR_SHARE: f32 = 0.02;

/// What becomes of the seams of one copy.
#[derive(Clone)]
pub(crate) struct Seams {
    model: Arc<Model>,
    /// Each has one if it may be thinned, in the model's units.
    tolerances: Vec<Option<SizeStep>>,
    pub(crate) key: Digest,
}

/// One copy of a model.
pub(crate) struct SeamedCopy<'a> {
    pub(crate) model: &'a Arc<Model>,
    pub(crate) transform: &'a DAffine3,
    pub(crate) detail: f32,
}

impl Seams {
    /// It gives None for each copy that has none. They are all that one HLOD draws, and `error` is in metres.
    pub(crate) fn of_all(copies: &[SeamedCopy], error: f32) -> Vec<Option<Self>> {
        let digests: Vec<Vec<Digest>> =
            copies.iter().map(|it| it.model.seams.iter().map(Digest::of).collect()).collect();
        let mut sharers: BTreeMap<Digest, Vec<&SeamedCopy>> = BTreeMap::new();
        for (copy, digests) in copies.iter().zip(&digests) {
            digests.iter().for_each(|&digest| sharers.entry(digest).or_default().push(copy));
        }
        let of_copy = |(copy, digests): (&SeamedCopy, &Vec<Digest>)| {
            if digests.is_empty() {
                return None;
            }
            let meets = |other: &&&SeamedCopy| {
                other.detail == copy.detail
                    && other.transform.matrix3 == copy.transform.matrix3
                    && other.transform.translation.abs_diff_eq(copy.transform.translation, 1e-6)
            };
            let is_inner =
                |digest: &Digest| sharers[digest].iter().filter(meets).any(|other| other.model != copy.model);
            let tolerance = SizeStep::below(error / (scale_of(copy.transform) * copy.detail));
            let tolerances: Vec<_> = digests.iter().map(|digest| is_inner(digest).then_some(tolerance)).collect();
            let key = Digest::of(&(digests, &tolerances));
            Some(Self { model: copy.model.clone(), tolerances, key })
        };
        copies.iter().zip(&digests).map(of_copy).collect()
    }

    /// Moves each vertex that is thinned out onto the line that remains, where it collapses at no cost. Says of each
    /// vertex whether it must stay.
    pub(crate) fn straighten(&self, positions: &mut [Vec3]) -> Vec<bool> {
        let mut moves: FxHashMap<[u32; 3], Option<Vec3>> = FxHashMap::default();
        for (points, tolerance) in self.model.seams.iter().zip(&self.tolerances) {
            let mut targets = vec![None; points.len()];
            if let Some(tolerance) = tolerance {
                // A loop keeps three points, so that a pipe stays one.
                let stretches = if points.first() == points.last() { 3 } else { 1 };
                for stretch in 0..stretches {
                    let [first, last] = [stretch, stretch + 1].map(|end| end * (points.len() - 1) / stretches);
                    thin(&points[first..=last], tolerance.length(), &mut targets[first..=last]);
                }
            }
            for (&point, target) in points.iter().zip(targets) {
                moves.entry(point_key(point)).and_modify(|known| *known = None).or_insert(target);
            }
        }
        let is_locked = |position: &mut Vec3| {
            let found = moves.get(&point_key(*position)).copied();
            *position = found.flatten().unwrap_or(*position);
            found == Some(None)
        };
        positions.iter_mut().map(is_locked).collect()
    }
}

/// Gives each point that can go its place on the line between those that stay.
fn thin(points: &[Vec3], tolerance: f32, targets: &mut [Option<Vec3>]) {
    let mut pending = vec![(0, points.len() - 1)];
    while let Some((first, last)) = pending.pop() {
        let mut lengths = vec![0.0];
        points[first..=last]
            .windows(2)
            .for_each(|pair| lengths.push(lengths[lengths.len() - 1] + pair[0].distance(pair[1])));
        // They keep their order, however the line bends back.
        let target = |index: usize| points[first].lerp(points[last], lengths[index - first] / lengths[last - first]);
        let stray = |index: usize| target(index).distance(points[index]);
        match (first + 1..last).max_by(|&a, &b| stray(a).total_cmp(&stray(b))) {
            Some(worst) if stray(worst) > tolerance => pending.extend([(first, worst), (worst, last)]),
            _ => (first + 1..last).for_each(|index| targets[index] = Some(target(index))),
        }
    }
}
