//! Sorts a proxy's copies into islands. Copies that have a point in common are one, so that no crack opens between them.

use glam::{DAffine3, DMat3, Vec3};
use rustc_hash::FxHashSet;
use wpd_base::Digest;
use wpd_scene::{Geometry, Primitive};

use super::levels::{BaseMesh, ClusterLods, Form, Schedule, split};
use super::{DrawnCopy, MAX_GROUP_TRIANGLES, may_have_cards};
use crate::context::key;
use crate::copies::scale_of;
use crate::shape::{DisjointSets, SizeStep, adapter, box_around, point_key};

/// These places never move.
pub(super) struct PinnedPoints(FxHashSet<[u32; 3]>);

impl PinnedPoints {
    /// Gives the numbers of those positions that are pinned.
    pub(super) fn among<'a>(&self, positions: impl Iterator<Item = &'a Vec3>) -> Vec<u32> {
        (0..).zip(positions).filter(|(_, at)| self.0.contains(&point_key(**at))).map(|(number, _)| number).collect()
    }
}

/// Its vertices are those of its copies in turn.
pub(super) struct Island<'a> {
    pub(super) copies: Vec<&'a DrawnCopy<'a>>,
    /// Where the copies share a transform that keeps shapes, the island lies in their own space. Otherwise it lies in the draw's.
    shared_transform: Option<DAffine3>,
    /// They are the least and the greatest corner, in the draw.
    pub(super) bounds: [Vec3; 2],
    /// It is the diagonal of its box, in its own space.
    size: f32,
    pinned: Vec<u32>,
    may_have_cards: bool,
}

impl<'a> Island<'a> {
    fn of(
        copies: Vec<&'a DrawnCopy>,
        draw: &Primitive,
        pinned: Option<&PinnedPoints>,
        meets_by_rounding: bool,
    ) -> Self {
        let positions = || {
            let of_copy = |it: &&DrawnCopy| &draw.geometry.positions[it.first_vertex..][..it.geometry.positions.len()];
            copies.iter().flat_map(of_copy)
        };
        let transform = copies[0].transform;
        let is_shared =
            !meets_by_rounding && keeps_shapes(&transform) && copies.iter().all(|copy| copy.transform == transform);
        let bounds = box_around(positions().copied());
        let unplaced = copies.iter().flat_map(|copy| &copy.geometry.positions);
        let (min, max) = if is_shared { box_around(unplaced.copied()) } else { bounds };
        Self {
            shared_transform: is_shared.then_some(transform),
            bounds: bounds.into(),
            size: min.distance(max),
            pinned: pinned.map(|pinned| pinned.among(positions())).unwrap_or_default(),
            may_have_cards: may_have_cards(draw),
            copies,
        }
    }

    pub(super) fn draw(&self) -> usize {
        self.copies[0].draw
    }

    pub(super) fn triangles(&self) -> usize {
        self.copies.iter().map(|copy| copy.geometry.triangles().len()).sum()
    }

    /// It leads from the island's space to the draw's.
    pub(super) fn transform(&self) -> DAffine3 {
        self.shared_transform.unwrap_or_default()
    }

    fn transform_of(&self, copy: &DrawnCopy) -> Option<DAffine3> {
        self.shared_transform.is_none().then_some(copy.transform)
    }

    /// The scale is rounded, so that copies of about one size share their levels. The rounds end at the island's own
    /// size, so that a small one's key stays as the draw grows.
    fn own_schedule(&self, of_draw: Schedule) -> Schedule {
        let first_error = of_draw.first_error / SizeStep::nearest(scale_of(&self.transform())).length();
        Schedule { first_error, ..of_draw }.until_past(self.size)
    }

    pub(super) fn key(&self, schedule: Schedule) -> Digest {
        let copies = self.copies.iter().map(|it| (it.mesh.look_digest, it.side, &it.is_shown, self.transform_of(it)));
        key("island", &(Vec::from_iter(copies), &self.pinned, self.may_have_cards, self.own_schedule(schedule)))
    }

    pub(super) fn simplify(&self, schedule: Schedule) -> ClusterLods {
        let _span = tracing::info_span!("simplify island").entered();
        let mut geometry = Geometry::default();
        self.copies
            .iter()
            .for_each(|copy| geometry.append(&copy.geometry, &self.transform_of(copy).unwrap_or_default()));
        let form = if self.triangles() <= MAX_GROUP_TRIANGLES { Form::Chain } else { Form::Clusters };
        let clusters = split(geometry.triangles().to_vec(), form, |vertex| geometry.positions[vertex as usize]);
        let mesh = BaseMesh { geometry: &geometry, pinned: &self.pinned, may_have_cards: self.may_have_cards };
        ClusterLods::of(&mesh, clusters, form, self.own_schedule(schedule))
    }
}

/// Whether it stretches all directions alike, so that an error scales by one factor.
fn keeps_shapes(transform: &DAffine3) -> bool {
    let squared = transform.matrix3.transpose() * transform.matrix3;
    squared.x_axis.x > 0.0 && (squared / squared.x_axis.x).abs_diff_eq(DMat3::IDENTITY, 1e-3)
}

/// The pinned points are those of the seams, and those that two draws share.
pub(super) fn find<'a>(
    draws: &[Primitive],
    copies: &'a [DrawnCopy],
    seams: &[Vec3],
) -> (Vec<Island<'a>>, PinnedPoints) {
    let _span = tracing::info_span!("find islands").entered();
    let mut positions = seams.to_vec();
    let mut own_positions = seams.to_vec();
    let mut starts = Vec::with_capacity(copies.len());
    for copy in copies {
        starts.push(positions.len());
        own_positions.extend(&copy.geometry.positions);
        positions.extend(&draws[copy.draw].geometry.positions[copy.first_vertex..][..copy.geometry.positions.len()]);
    }
    let firsts = meshopt::generate_position_remap(&adapter(&positions));
    let sets = DisjointSets::new(copies.len());
    let mut pinned = PinnedPoints(seams.iter().copied().map(point_key).collect());
    let mut has_pins = vec![false; copies.len()];
    // Points that differ until they are placed would be two borders in their own space, and could drift apart.
    let mut meets_by_rounding = vec![false; copies.len()];
    for (number, (copy, &start)) in copies.iter().zip(&starts).enumerate() {
        let own = firsts[start..][..copy.geometry.positions.len()].iter().map(|&first| first as usize);
        meets_by_rounding[number] =
            own.clone().zip(&copy.geometry.positions).any(|(first, at)| own_positions[first] != *at);
        for first in own.filter(|&first| first < start) {
            let owner = starts.partition_point(|&start| start <= first).checked_sub(1);
            if let Some(owner) = owner.filter(|&owner| copies[owner].draw == copy.draw) {
                sets.join(owner as u32, number as u32);
                continue;
            }
            pinned.0.insert(point_key(positions[first]));
            owner.into_iter().chain([number]).for_each(|copy| has_pins[copy] = true);
        }
    }
    let mut by_root: Vec<(u32, usize)> = (0..copies.len()).map(|number| (sets.root(number as u32), number)).collect();
    by_root.sort_unstable();
    let island = |members: &[(u32, usize)]| {
        let own: Vec<&DrawnCopy> = members.iter().map(|&(_, number)| &copies[number]).collect();
        let draw = &draws[own[0].draw];
        let holds_for_any = |flags: &[bool]| members.iter().any(|&(_, number)| flags[number]);
        Island::of(own, draw, holds_for_any(&has_pins).then_some(&pinned), holds_for_any(&meets_by_rounding))
    };
    (by_root.chunk_by(|a, b| a.0 == b.0).map(island).collect(), pinned)
}
