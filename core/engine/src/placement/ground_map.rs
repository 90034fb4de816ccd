//! Knows which splines lie over which ground, so that a change to either reaches only the other's near it.

use std::collections::BTreeSet;

use glam::{DAffine3, Vec3Swizzles};
use itertools::Itertools;
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree, RTreeObject};
use wpd_bake::Terrain;
use wpd_base::Bounds;
use wpd_world::{Collision, Component, CurveSegment, Guid, Role, Spline, SplineUse};

use super::member::Member;

/// A narrower or a taller mesh is a thing that stands on the ground.
const MIN_GROUND_METRES: f64 = 30.0;
const MAX_GROUND_HEIGHT_SHARE: f64 = 0.5;

/// One copy of one of an actor's components.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct CopyId {
    pub(super) actor: Guid,
    pub(super) component: usize,
    pub(super) copy: usize,
}

/// A copy, and the number of a segment of its curve.
type SegmentBox = GeomWithData<Rectangle<[f64; 2]>, (CopyId, usize)>;

#[derive(Clone, Copy, PartialEq)]
enum GroundRole {
    Ground,
    /// A spline changes the landscape.
    Stroke,
    /// A spline's mesh lies on the ground.
    Drape,
}

#[derive(Default)]
pub(super) struct GroundMap {
    /// There is one for each [`GroundRole`].
    trees: [RTree<SegmentBox>; 3],
    /// These have come or gone since [`Self::take_affected`].
    changed: Vec<(GroundRole, AABB<[f64; 2]>)>,
}

fn plan_of(bounds: &Bounds) -> AABB<[f64; 2]> {
    AABB::from_corners(bounds.min.xz().into(), bounds.max.xz().into())
}

/// A spline changes a tile from as far away as its apron reaches. `own` are the tile's bounds.
pub(super) fn with_apron(component: &Component, own: Bounds, transform: &DAffine3) -> Bounds {
    let spacing = component.asset.landscape().map_or(0.0, |(landscape, _)| landscape.spacing);
    let apron = spacing * f64::from(Terrain::APRON + 1);
    Bounds { min: own.min - apron, max: own.max + apron }.placed(transform)
}

fn is_ground(bounds: &Bounds) -> bool {
    let across = bounds.size().xz().min_element();
    across >= MIN_GROUND_METRES && bounds.size().y <= MAX_GROUND_HEIGHT_SHARE * across
}

/// `mesh` are the bounds of the spline's mesh.
fn area_of(spline: &Spline, segment: &CurveSegment, mesh: Option<Bounds>, transform: &DAffine3) -> Bounds {
    let scaled = segment.bounds(spline.reach(mesh)).placed(transform);
    let SplineUse::Landscape(edit) = &spline.along else { return scaled };
    // No scale shrinks the falloff.
    let level = segment.bounds(edit.width).placed(transform);
    Bounds { min: scaled.min.min(level.min - edit.falloff), max: scaled.max.max(level.max + edit.falloff) }
}

fn entries_of(member: &Member) -> Vec<(GroundRole, SegmentBox)> {
    let declared = member.actor.streaming().declared;
    let mut entries = Vec::new();
    let components = member.components().enumerate().take_while(|_| !declared.editor_only);
    for (index, (component, assets)) in components.filter(|(_, it)| it.0.role == Role::Content) {
        // Nothing could drive on what does not collide, such as the sea.
        let is_solid = component.options().collision != Collision::None;
        let own = assets.first().and_then(|asset| asset.bounds);
        for (copy, local) in component.transforms.iter().enumerate() {
            let transform = member.actor.transform * *local;
            let id = CopyId { actor: member.actor.guid, component: index, copy };
            let entry = |bounds: Bounds, segment: usize| SegmentBox::new(plan_of(&bounds).into(), (id, segment));
            if let Some(spline) = component.asset.spline() {
                let is_stroke = matches!(spline.along, SplineUse::Landscape(_));
                let kind = if is_stroke { GroundRole::Stroke } else { GroundRole::Drape };
                let segments = spline.curve.segments().take_while(|it| is_stroke || it.is_on_ground);
                let areas = segments.map(|segment| area_of(spline, &segment, own, &transform));
                entries.extend(areas.enumerate().map(|(segment, bounds)| (kind, entry(bounds, segment))));
            } else if let Some(own) = own.filter(|_| !declared.movable)
                && (component.asset.is_landscape() || is_solid && is_ground(&own.placed(&transform)))
            {
                entries.push((GroundRole::Ground, entry(with_apron(component, own, &transform), 0)));
            }
        }
    }
    entries
}

impl GroundMap {
    pub(super) fn add(&mut self, member: &Member) {
        for (kind, entry) in entries_of(member) {
            self.changed.push((kind, entry.envelope()));
            self.trees[kind as usize].insert(entry);
        }
    }

    pub(super) fn remove(&mut self, member: &Member) {
        for (kind, entry) in entries_of(member) {
            self.changed.push((kind, entry.envelope()));
            self.trees[kind as usize].remove(&entry);
        }
    }

    fn over(&self, kind: GroundRole, area: AABB<[f64; 2]>) -> impl Iterator<Item = &SegmentBox> {
        self.trees[kind as usize].locate_in_envelope_intersecting(area)
    }

    /// They are sorted.
    pub(super) fn grounds_under(&self, area: &Bounds) -> BTreeSet<CopyId> {
        self.over(GroundRole::Ground, plan_of(area)).map(|entry| entry.data.0).collect()
    }

    /// Gives the splines that change the landscape there, each with the number of a segment. They are sorted.
    pub(super) fn strokes_over(&self, area: &Bounds) -> BTreeSet<(CopyId, usize)> {
        self.over(GroundRole::Stroke, plan_of(area)).map(|entry| entry.data).collect()
    }

    pub(super) fn is_sculpted(&self, member: &Member) -> bool {
        let is_under_a_stroke =
            |(_, entry): &(GroundRole, SegmentBox)| self.over(GroundRole::Stroke, entry.envelope()).next().is_some();
        self.trees[GroundRole::Stroke as usize].size() > 0
            && member.actor.components.iter().any(|component| component.asset.is_landscape())
            && entries_of(member).iter().any(is_under_a_stroke)
    }

    /// The actors that this one's geometry may follow from. It goes the way of [`Self::take_affected`] backwards.
    pub(super) fn inputs_of(&self, member: &Member) -> BTreeSet<Guid> {
        let own = entries_of(member);
        let of_kind = |kind: GroundRole| own.iter().filter(move |(its, _)| *its == kind).map(|(_, entry)| entry);
        let grounds = self.distinct_over(GroundRole::Ground, of_kind(GroundRole::Drape).map(SegmentBox::envelope));
        let all_grounds = of_kind(GroundRole::Ground).chain(grounds.iter().copied());
        let strokes = self.distinct_over(GroundRole::Stroke, all_grounds.map(SegmentBox::envelope));
        let under_strokes = self.distinct_over(GroundRole::Ground, strokes.iter().map(|entry| entry.envelope()));
        [grounds, strokes, under_strokes].iter().flatten().map(|entry| entry.data.0.actor).collect()
    }

    fn distinct_over(&self, kind: GroundRole, areas: impl Iterator<Item = AABB<[f64; 2]>>) -> Vec<&SegmentBox> {
        areas.flat_map(|area| self.over(kind, area)).unique_by(|entry| entry.data).collect()
    }

    /// The actors whose geometry may follow from what has changed. Ground leads to the strokes that take their heights
    /// from it, those to the landscapes that they change, and all such ground to the meshes that lie on it.
    pub(super) fn take_affected(&mut self) -> BTreeSet<Guid> {
        let changed = std::mem::take(&mut self.changed);
        let of_kind = |kind: GroundRole| changed.iter().filter(move |(own, _)| *own == kind).map(|(_, area)| *area);
        let strokes = self.distinct_over(GroundRole::Stroke, of_kind(GroundRole::Ground));
        let all_strokes = of_kind(GroundRole::Stroke).chain(strokes.into_iter().map(SegmentBox::envelope));
        let grounds = self.distinct_over(GroundRole::Ground, all_strokes);
        let all_grounds = of_kind(GroundRole::Ground).chain(grounds.iter().map(|entry| entry.envelope()));
        let drapes = self.distinct_over(GroundRole::Drape, all_grounds);
        grounds.into_iter().chain(drapes).map(|entry| entry.data.0.actor).collect()
    }
}
