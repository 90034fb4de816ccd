//! Finds the decals, signs and roads that lie on another surface, so that they are baked into it.
//!
//! Two surfaces a pixel apart cross once either is simplified. So the host shows whatever lies on it even in part, and
//! what lies on hosts wholly gets no triangles of its own.

use std::collections::BTreeSet;

use glam::{DAffine3, Vec3};

use super::cell::{PlacedCopy, Treatment};
use super::decal_fit::{DecalFit, Host};
use super::neighbours::{Neighbours, grown, overlap};
use crate::context::{BakeContext, Result};
use crate::copies::{BakedCopy, scale_of};
use crate::landscape::{LandscapeTile, OVERLAY_REACH_PIXELS, Relief};
use crate::shape::{BoxTree, Fill, Part, PlacedPart, area_of, area_vector};

/// It is measured as `Profile::flatness` gives it.
const MIN_FLATNESS: f32 = 0.55;
const COPIES_A_TASK: usize = 64;

/// The hosts that one copy lies on.
#[derive(Default)]
struct Support {
    tiles: BTreeSet<usize>,
    pieces: BTreeSet<usize>,
    is_on_joined: bool,
    is_on_inherited: bool,
    is_flush: bool,
}

struct Search<'a> {
    placements: &'a [PlacedCopy<'a>],
    mesh_hosts: Option<Neighbours>,
    baked: &'a [BakedCopy],
    baked_boxes: BoxTree,
    reliefs: &'a [Relief],
    pixel: f32,
    context: &'a BakeContext<'a>,
}

/// A road that crosses a cell is as long as the ground there, once both have been cut at the cell's borders.
fn is_larger(host: &PlacedCopy, guest: &PlacedCopy) -> bool {
    let area = |it: &PlacedCopy| it.variant.profile.whole_area() * scale_of(&it.transform).powi(2);
    if guest.has_seams() { area(host) > 1.5 * area(guest) } else { host.size > 1.05 * guest.size }
}

impl Search<'_> {
    fn hosts_near(&self, guest: &PlacedCopy) -> Vec<Host<'_>> {
        let reach = OVERLAY_REACH_PIXELS * self.pixel;
        let tiles = self.reliefs.iter().enumerate().filter(|(_, relief)| overlap(&relief.bounds, &guest.bounds, reach));
        let mut hosts: Vec<Host> = tiles.map(|(number, relief)| Host::LandscapeTile(number, relief)).collect();
        for number in self.mesh_hosts.iter().flat_map(|hosts| hosts.near(&guest.bounds, reach)) {
            let host = &self.placements[number];
            // What is joined itself ends up on the skin anyway.
            let may_host = if host.is_joined() { !guest.is_joined() } else { is_larger(host, guest) };
            // A floor is no decal of the walls that stand on it or around it.
            let rises_above = host.bounds.max.y > guest.bounds.max.y + f64::from(reach);
            let is_wall = guest.is_level && host.is_joined() && rises_above && !host.is_level;
            if let Some(part) = host.solid_part().filter(|_| may_host && !is_wall) {
                let placed = PlacedPart { part: part.clone(), transform: host.transform.as_affine3a() };
                hosts.push(Host::Mesh(Some(number), placed));
            }
        }
        let baked = if guest.is_joined() { Vec::new() } else { self.baked_boxes.near(grown(&guest.bounds, reach)) };
        for BakedCopy { part, transform, .. } in baked.into_iter().map(|number| &self.baked[number]) {
            if part.fill == Fill::Solid {
                let placed = PlacedPart { part: part.clone(), transform: transform.as_affine3a() };
                hosts.push(Host::Mesh(None, placed));
            }
        }
        hosts
    }

    fn support(&self, guest: &PlacedCopy) -> Result<Option<Support>> {
        let hosts = self.hosts_near(guest);
        if hosts.is_empty() {
            return Ok(None);
        }
        let fit = DecalFit::of(guest, &hosts, self.pixel, self.context)?;
        if fit.hosts.is_empty() {
            return Ok(None);
        }
        let mut support = Support { is_flush: fit.is_flush, ..Support::default() };
        for host in fit.hosts.iter().map(|&index| &hosts[index]) {
            match *host {
                Host::Mesh(Some(number), ..) if self.placements[number].is_joined() => support.is_on_joined = true,
                Host::Mesh(Some(number), ..) => _ = support.pieces.insert(number),
                Host::Mesh(None, ..) => support.is_on_inherited = true,
                Host::LandscapeTile(..) => {}
            }
        }
        // The probes may all miss a tile or a level host that only a corner of the copy reaches.
        for host in &hosts {
            match *host {
                Host::LandscapeTile(number, _) => _ = support.tiles.insert(number),
                Host::Mesh(Some(number), ..) if self.placements[number].is_level => {
                    support.pieces.extend((!self.placements[number].is_joined()).then_some(number));
                }
                Host::Mesh(..) => {}
            }
        }
        Ok(Some(support))
    }
}

/// Gives tiles and pieces their decals. A builder that does not simplify has no `mesh_hosts`. Every copy then keeps its
/// triangles, and only landscape, which is always simplified, is a host.
pub(super) fn assign(
    placements: &mut [PlacedCopy],
    mesh_hosts: Option<Neighbours>,
    baked: &[BakedCopy],
    tiles: &mut [LandscapeTile],
    pixel: f32,
    context: &BakeContext,
) -> Result<()> {
    let _span = tracing::info_span!("overlays").entered();
    let reliefs: Vec<Relief> = tiles.iter().map(|tile| tile.relief(context.library)).collect::<Result<_>>()?;
    let simplifies = mesh_hosts.is_some();
    let baked_boxes =
        BoxTree::new(&Vec::from_iter(baked.iter().map(|it| grown(&it.part.bounds.placed(&it.transform), 0.0))));
    let search = Search { placements, mesh_hosts, baked, baked_boxes, reliefs: &reliefs, pixel, context };
    // Anything under two pixels is left to the cap, since it would dirty its host for no visible gain.
    let is_sheet =
        |it: &PlacedCopy| it.size >= 2.0 * pixel && it.variant.profile.flatness(&it.for_normals()) >= MIN_FLATNESS;
    let starts = Vec::from_iter((0..placements.len()).step_by(COPIES_A_TASK));
    let supports = context.map(&starts, |&start| {
        let copies = search.placements.iter().enumerate().skip(start).take(COPIES_A_TASK);
        let mut supports = Vec::new();
        for (number, guest) in copies.filter(|(_, it)| is_sheet(it)) {
            supports.extend(search.support(guest)?.map(|support| (number, support)));
        }
        Ok(supports)
    })?;

    for (guest, support) in supports.into_iter().flatten() {
        for &tile in &support.tiles {
            let placement = &placements[guest];
            placement.variant.parts.iter().for_each(|part| tiles[tile].add_overlay(part, &placement.transform));
        }
        support.pieces.iter().for_each(|&host| placements[host].decals.push(guest));
        placements[guest].is_on_inherited = support.is_on_inherited;
        if simplifies && (support.is_on_joined || support.is_on_inherited) {
            placements[guest].role = Treatment::Joined;
        } else if simplifies && support.is_flush {
            placements[guest].role = Treatment::Decal;
        }
    }
    for (tile, relief) in tiles.iter_mut().zip(&reliefs) {
        for copy in baked.iter().filter(|copy| copy.part.fill == Fill::Solid) {
            if overlap(&relief.bounds, &copy.part.bounds.placed(&copy.transform), pixel)
                && has_floor_near(&copy.part.load(context.library)?, &copy.transform, relief, pixel)
            {
                tile.add_overlay(&copy.part, &copy.transform);
            }
        }
    }
    Ok(())
}

/// A marking goes where its road goes.
pub(super) fn join_decals_with_their_hosts(placements: &mut [PlacedCopy]) {
    for host in 0..placements.len() {
        if placements[host].is_joined() {
            for guest in std::mem::take(&mut placements[host].decals) {
                placements[guest].role = Treatment::Joined;
            }
        }
    }
}

/// Whether a child's skin has paving or a road so near the landscape that this may rise through it.
fn has_floor_near(part: &Part, transform: &DAffine3, relief: &Relief, pixel: f32) -> bool {
    let transform = transform.as_affine3a();
    let reach = OVERLAY_REACH_PIXELS * pixel;
    let lies = |&[a, b, c]: &[Vec3; 3]| {
        let Some((height, up)) = relief.clearance((a + b + c) / 3.0, 0.0) else { return false };
        height.abs() <= reach && area_vector([a, b, c]).normalize_or_zero().dot(up) > 0.9
    };
    let triangles = part.triangles.iter().map(|triangle| triangle.corners.map(|it| transform.transform_point3(it)));
    triangles.filter(lies).map(area_of).sum::<f32>() > 64.0 * pixel * pixel
}

/// The parts of a copy's decals, in its model's space.
pub(super) fn decals_of(host: &PlacedCopy, placements: &[PlacedCopy]) -> Vec<PlacedPart> {
    let to_model = host.transform.inverse();
    let parts = |&guest: &usize| {
        let transform = (to_model * placements[guest].transform).as_affine3a();
        placements[guest].variant.parts.iter().map(move |part| PlacedPart { part: part.clone(), transform })
    };
    host.decals.iter().flat_map(parts).filter(|it| it.transform.is_finite()).collect()
}
