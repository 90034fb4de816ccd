//! Notices edits that leave an actor in its cell, from what the engine's HLOD records of its sources.

use glam::DVec3;
use rustc_hash::FxHashMap;
use wpd_base::{Bounds, CompactSort};
use wpd_unreal::BuiltHlod;
use wpd_world::Asset;

use crate::placement::Member;

/// It is in metres, and covers the rounding of single-precision instances far from the origin.
const TOLERANCE: f64 = 0.02;

/// Gives None if nothing shows an edit, and else those of `sources` that are to blame, which may be none.
///
/// `sources` are all of the HLOD's. Only under a hash set does it record their bounds.
pub(super) fn find<'a>(
    hlod: &BuiltHlod,
    sources: &[&'a Member],
    records_bounds: bool,
    has_gaps: impl Fn(&Member) -> bool,
) -> Option<Vec<&'a Member>> {
    let has_stand_in =
        |member: &Member| member.actor.components.iter().any(|it| matches!(it.asset, Asset::Mesh { .. }));
    let are_all_known = sources.iter().all(|member| !has_gaps(member) && !has_stand_in(member));
    let moved = are_all_known.then(|| moved_instances(hlod, sources)).flatten();
    moved.or_else(|| other_bounds(hlod.bounds.filter(|_| records_bounds)?, sources))
}

fn other_bounds<'a>(built: Bounds, sources: &[&'a Member]) -> Option<Vec<&'a Member>> {
    let stated: Vec<Bounds> = sources.iter().map(|member| member.actor.stated_bounds()).collect::<Option<_>>()?;
    let now = Bounds::around(stated.iter().copied())?;
    let sticks_out = |it: &Bounds| (built.min - it.min).max(it.max - built.max).max_element() > TOLERANCE;
    let culprits = sources.iter().zip(&stated).filter(|(_, bounds)| sticks_out(bounds)).map(|(member, _)| *member);
    let is_same = now.min.abs_diff_eq(built.min, TOLERANCE) && now.max.abs_diff_eq(built.max, TOLERANCE);
    (!is_same).then(|| culprits.collect())
}

/// The builder may leave small things out, so only a copy that no source has any more shows an edit.
fn moved_instances<'a>(hlod: &BuiltHlod, sources: &[&'a Member]) -> Option<Vec<&'a Member>> {
    let now = Places::of(sources.iter().flat_map(|member| places(member)));
    let built = Places::of(hlod.instances.iter().map(|(mesh, place)| (mesh.as_str(), *place)));
    // A mesh that no source names may come from a component that is not read.
    let is_stale = |(mesh, place): &(String, DVec3)| now.0.contains_key(mesh.as_str()) && !now.has(mesh, *place);
    let is_culprit =
        |member: &&Member| places(member).any(|(mesh, place)| built.0.contains_key(mesh) && !built.has(mesh, place));
    hlod.instances.iter().any(is_stale).then(|| sources.iter().copied().filter(is_culprit).collect())
}

fn places(member: &Member) -> impl Iterator<Item = (&str, DVec3)> {
    let meshes = member.actor.components.iter().filter(|it| matches!(it.asset, Asset::Unreal { .. }));
    meshes.flat_map(|mesh| member.actor.placements(mesh).map(|at| (mesh.asset.path(), at.translation)))
}

/// Each mesh's places are sorted by x.
struct Places<'a>(FxHashMap<&'a str, Vec<DVec3>>);

impl<'a> Places<'a> {
    fn of(places: impl Iterator<Item = (&'a str, DVec3)>) -> Self {
        let mut by_mesh = FxHashMap::<_, Vec<DVec3>>::default();
        places.for_each(|(mesh, place)| by_mesh.entry(mesh).or_default().push(place));
        by_mesh.values_mut().for_each(|places| places.compact_sort_by(|a, b| a.x.total_cmp(&b.x)));
        Self(by_mesh)
    }

    fn has(&self, mesh: &str, place: DVec3) -> bool {
        let places = self.0.get(mesh).map_or(&[][..], Vec::as_slice);
        let near = &places[places.partition_point(|it| it.x < place.x - TOLERANCE)..];
        near.iter().take_while(|it| it.x <= place.x + TOLERANCE).any(|it| it.abs_diff_eq(place, TOLERANCE))
    }
}
