//! Shares an actor's copies, and what is derived from them, out among the cells.

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::{DAffine3, DVec3, Vec3Swizzles};
use wpd_base::Bounds;
use wpd_partition::{Lattice, Node, Square, is_large};
use wpd_shaping::{Fragment, MAX_SEGMENT_COPIES};
use wpd_world::{Component, Role, SplineUse};

use super::derivation::{Deriver, PlacedCopy};
use super::ground_map::CopyId;
use super::member::{ActorPart, Member, PartOrigin, Treatment};
use crate::sources::LoadedAsset;

/// A mesh with more copies is worth more as instances than as the clipped parts of each.
const MAX_CLIPPED_COPIES: usize = 4;
/// A spline's copies are numbered from here by segment, so that an edit to one segment renumbers no other's.
const FIRST_SPLINE_NUMBER: usize = 1 << 24;

/// Each part is by its square. None stands for the cell that the whole actor would go to.
pub(super) type Drafts = BTreeMap<Option<Square>, PartDraft>;

#[derive(Default)]
pub(super) struct PartDraft {
    components: Vec<Component>,
    assets: Vec<Arc<LoadedAsset>>,
    origins: Vec<PartOrigin>,
    pub(super) bounds: Option<Bounds>,
}

struct Drafter<'a, 'b> {
    member: &'a Member,
    /// Without one, the actor stays whole.
    lattice: Option<Lattice>,
    deriver: &'a mut Deriver<'b>,
    drafts: Drafts,
    next_number: usize,
    /// So many segments of splines have been numbered.
    segments: usize,
}

/// The result lacks what the deriver has yet to get.
pub(super) fn draft(member: &Member, lattice: Option<Lattice>, deriver: &mut Deriver) -> Drafts {
    let mut drafter = Drafter { member, lattice, deriver, drafts: Drafts::new(), next_number: 0, segments: 0 };
    for (index, (component, assets)) in member.components().enumerate() {
        drafter.add_component(index, component, assets);
    }
    drafter.drafts
}

impl Drafter<'_, '_> {
    fn add_component(&mut self, index: usize, component: &Component, assets: &[Arc<LoadedAsset>]) {
        let member = self.member;
        let own = assets.first().and_then(|asset| asset.bounds);
        let options = component.options();
        // An artist's LODs could not be made to meet along the cuts.
        let may_clip = component.transforms.len() <= MAX_CLIPPED_COPIES
            && !options.force_instancing
            && options.lods.is_empty()
            && assets.iter().all(|asset| asset.companions.lods.is_empty());
        let grid = self.lattice.map(|lattice| lattice.cell_grid());
        let first = self.next_number;
        let mut unchanged = Vec::new();
        for (copy, transform) in member.actor.placements(component).enumerate() {
            let id = CopyId { actor: member.actor.guid, component: index, copy };
            let placed = PlacedCopy { id, member, component, assets, transform };
            let clipping =
                || grid.filter(|grid| may_clip && own.is_some_and(|it| is_large(&it.placed(&transform), grid)));
            let fragments = if component.asset.spline().is_some() {
                self.add_spline(&placed);
                continue;
            } else if component.asset.is_landscape() && own.is_some() {
                self.deriver.landscape(&placed, None)
            } else if let Some(grid) = clipping() {
                self.deriver.clipped(&placed, grid)
            } else {
                unchanged.push(copy);
                continue;
            };
            fragments.iter().flatten().for_each(|fragment| self.add_fragment(&placed, fragment, first + copy));
        }
        let transforms = unchanged.into_iter().map(|copy| (copy, member.actor.placement(component, copy)));
        for (square, (copies, bounds)) in self.by_square(transforms, own, None) {
            let numbers = copies.iter().map(|copy| (first + copy) as u32).collect();
            let origin = PartOrigin { component: index, numbers, clipped_copy: None };
            self.drafts.entry(square).or_default().add(component.with_copies(&copies), assets, origin, bounds);
        }
        if component.role == Role::Content && component.asset.spline().is_none() {
            self.next_number += component.transforms.len();
        }
    }

    fn add_spline(&mut self, copy: &PlacedCopy) {
        let Some(spline) = copy.component.asset.spline() else { return };
        let SplineUse::Mesh(_, fitting) = spline.along else { return };
        let grid = self.lattice.map(|lattice| lattice.cell_grid());
        for segment in spline.curve.segments() {
            let fragments = self.deriver.spline_segment(copy, segment, fitting, grid);
            let first = FIRST_SPLINE_NUMBER + self.segments * MAX_SEGMENT_COPIES;
            fragments.iter().flatten().for_each(|fragment| self.add_fragment(copy, fragment, first));
            self.segments += 1;
        }
    }

    /// Its copies are numbered from `first`.
    fn add_fragment(&mut self, copy: &PlacedCopy, fragment: &Fragment, first: usize) {
        let source = &copy.assets[0];
        let is_as_read = source.content == Some(fragment.record) && fragment.cell.is_none();
        let asset = if is_as_read { source.clone() } else { Arc::new(source.with_fragment(fragment)) };
        let is_clipped = copy.component.asset.spline().is_none() && !copy.component.asset.is_landscape();
        let clipped_copy = is_clipped.then_some(copy.id.copy);
        let local = copy.component.transforms[copy.id.copy];
        let placed = fragment.transforms.iter().map(|transform| copy.transform * *transform).enumerate();
        for (square, (numbers, bounds)) in self.by_square(placed, Some(fragment.bounds), fragment.cell) {
            let transforms = numbers.iter().map(|&number| local * fragment.transforms[number]).collect();
            let numbers = numbers.iter().map(|number| (first + number) as u32).collect();
            let origin = PartOrigin { component: copy.id.component, numbers, clipped_copy };
            let component = copy.component.derived_from_copy(copy.id.copy, transforms);
            self.drafts.entry(square).or_default().add(component, std::slice::from_ref(&asset), origin, bounds);
        }
    }

    /// Each copy comes with its number. `own` are the bounds of their mesh, and `cell` is as a [`Fragment`] has it.
    fn by_square(
        &self,
        copies: impl Iterator<Item = (usize, DAffine3)>,
        own: Option<Bounds>,
        cell: Option<(u32, DVec3)>,
    ) -> BTreeMap<Option<Square>, (Vec<usize>, Option<Bounds>)> {
        let mut squares: BTreeMap<_, (Vec<usize>, Option<Bounds>)> = BTreeMap::new();
        for (number, transform) in copies {
            let bounds = own.map_or(Bounds::point(transform.translation), |own| own.placed(&transform));
            let square = self.lattice.and_then(|lattice| match cell {
                Some((level, point)) => Some(lattice.square(point, level)),
                None if is_large(&bounds, &lattice.cell_grid()) => lattice.place(&bounds, false).square,
                None => Some(lattice.square(where_it_stands(&bounds, transform.translation), 0)),
            });
            let (numbers, around) = squares.entry(square).or_default();
            numbers.push(number);
            *around = Bounds::around(around.iter().copied().chain([bounds]));
        }
        squares
    }
}

/// A tree stands at its origin. A tile whose origin is its corner, or a mesh that lies far from it, goes by its centre.
fn where_it_stands(bounds: &Bounds, origin: DVec3) -> DVec3 {
    let is_central = (origin - bounds.centre()).xz().abs().cmple(bounds.size().xz() / 4.0).all();
    if is_central { origin } else { bounds.centre() }
}

impl PartDraft {
    fn add(&mut self, component: Component, assets: &[Arc<LoadedAsset>], origin: PartOrigin, bounds: Option<Bounds>) {
        self.components.push(component);
        self.assets.extend_from_slice(assets);
        self.origins.push(origin);
        self.bounds = Bounds::around(self.bounds.into_iter().chain(bounds));
    }

    /// With `broken_by` it blocks its HLOD, even if it has nothing to draw.
    pub(super) fn into_member(self, whole: &Arc<Member>, is_first: bool, broken_by: Option<Arc<str>>) -> Member {
        let draws = broken_by.is_some() || self.components.iter().any(|component| component.role != Role::Collider);
        let actor = Arc::new(whole.actor.with_components(self.components));
        let node = Node { actor, path: whole.path.or_broken_by(broken_by.as_ref()) };
        let layer = whole.layer().filter(|_| draws).cloned();
        let treatment = Treatment { assets: self.assets.into(), layer, ..*whole.treatment };
        let part = ActorPart { whole: whole.clone(), is_first, origins: self.origins.into() };
        Member::new(node, Arc::new(treatment), self.bounds, Some(part))
    }
}
