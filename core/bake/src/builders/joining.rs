//! Decides which copies are baked together as an assembly, and which stay pieces.
//!
//! A piece shares its texels with its like and keeps its exact shape, so whatever stands alone stays one.

use std::collections::BTreeMap;

use glam::{Mat3, Vec3};
use wpd_base::{CompactSort, parallel};

use super::cell::{PlacedCopy, Treatment};
use super::neighbours::Neighbours;
use crate::assembly::NOMINAL_CAP;
use crate::shape::DisjointSets;

/// A larger part earns the triangles that a mesh of its own takes.
const MAX_PART_PIXELS: f32 = 128.0;
/// Rocks, and tiles that touch only tiles, measure better as pieces down to these sizes. They do not crack apart, and
/// they have so much area that sharing texels leaves more for the rest.
const MAX_ROCK_PIXELS: f32 = 10.0;
const MAX_TILE_PIXELS: f32 = 24.0;
/// A model of this many components is a scene in itself, such as a plot with its trees. Where the cap has nearly room
/// for all of the cell, a large one is lighter and truer as a piece than as a skin.
const MIN_SCENE_COMPONENTS: usize = 8;
const MAX_SCENE_PIXELS: f32 = 48.0;
/// A model of this many components was put together from a kit, as a building of panels is. Collapsing it far would only
/// delete those, so it is joined as they would have been.
const MIN_MERGED_KIT_COMPONENTS: usize = 400;
const MIN_MERGED_KIT_FACETING: f32 = 0.7;
/// A lighter model, such as a house with much trim, need not be collapsed far, and as a piece it is baked only once.
const MIN_MERGED_KIT_SHARE_OF_CAP: f32 = 0.5;
/// The parts of a kit are of about one size. A prop beside a house is not part of it.
const MAX_SIZE_RATIO: f32 = 2.5;
const MIN_PARTS: usize = 6;
/// What a copy needs to be recognisable.
const MIN_TRIANGLES: usize = 10;
const MIN_FOLIAGE_TRIANGLES: usize = 3;
/// Pieces may need this share of the cap at the least.
const MAX_PIECE_SHARE: f32 = 0.8;
/// Fewer copies are no crowd, however harsh the cap.
const MIN_CROWD: usize = 16;
const COPIES_A_TASK: usize = 128;

/// A placed box, whose sides need not be square to each other.
struct OrientedBox {
    centre: Vec3,
    half_sides: Mat3,
    normals: [Vec3; 3],
    is_level: bool,
}

impl OrientedBox {
    fn of(placement: &PlacedCopy) -> Self {
        let own = placement.variant.parts[0].bounds;
        let for_normals = placement.for_normals();
        let centre = placement.transform.transform_point3(own.centre()).as_vec3();
        let half_sides = placement.transform.matrix3.as_mat3() * Mat3::from_diagonal(own.size().as_vec3() * 0.5);
        let normals = Vec3::AXES.map(|axis| (for_normals * axis).normalize_or_zero());
        Self { centre, half_sides, normals, is_level: placement.is_level }
    }

    fn reach(&self, direction: Vec3) -> f32 {
        (self.half_sides.transpose() * direction).abs().element_sum()
    }

    fn touches(&self, other: &Self, gap: f32) -> bool {
        let overlaps = |&normal: &Vec3| {
            (other.centre - self.centre).dot(normal).abs() <= self.reach(normal) + other.reach(normal) + gap
        };
        self.normals.iter().chain(&other.normals).all(overlaps)
    }

    fn stands_on(&self, other: &Self) -> bool {
        other.is_level && !self.is_level && self.centre.y > other.centre.y
    }
}

/// `pixel` is in metres.
pub(super) fn join_touching(placements: &mut [PlacedCopy], neighbours: &Neighbours, pixel: f32, cap: Option<usize>) {
    let _span = tracing::info_span!("contacts").entered();
    let triangles: usize = placements.iter().map(|it| it.variant.model.triangles()).sum();
    let cap = cap.unwrap_or(NOMINAL_CAP);
    let is_light = triangles <= 2 * cap;
    let may_join = |it: &PlacedCopy| {
        let most = if it.is_rounded() {
            MAX_ROCK_PIXELS
        } else if is_light && it.variant.profile.components >= MIN_SCENE_COMPONENTS {
            MAX_SCENE_PIXELS
        } else {
            MAX_PART_PIXELS
        };
        it.size <= most * pixel && it.detail <= 1.0 && !it.is_foliage() && !it.has_seams()
    };
    let extents: Vec<Option<OrientedBox>> =
        parallel::map(&*placements, COPIES_A_TASK, |it| may_join(it).then(|| OrientedBox::of(it)));

    let size = |number: usize| placements[number].size;
    let are_in_contact = |first: usize, second: usize| {
        let (Some(one), Some(other)) = (&extents[first], &extents[second]) else { return false };
        let are_large_tiles = one.is_level && other.is_level && size(first).max(size(second)) > MAX_TILE_PIXELS * pixel;
        !(are_large_tiles || one.stands_on(other) || other.stands_on(one)) && one.touches(other, pixel)
    };
    let kits = DisjointSets::new(placements.len());
    // It joins the copies of one size, and gives each small thing with a larger one that it touches.
    let fittings_from = |start: usize| {
        let mut fittings = Vec::new();
        for first in (start..placements.len().min(start + COPIES_A_TASK)).filter(|&it| extents[it].is_some()) {
            neighbours.visit_near(&placements[first].bounds, pixel, |second| {
                if second > first && are_in_contact(first, second) {
                    match size(first) / size(second) {
                        ratio if ratio > MAX_SIZE_RATIO => fittings.push((second, first)),
                        ratio if ratio < 1.0 / MAX_SIZE_RATIO => fittings.push((first, second)),
                        _ => kits.join(first as u32, second as u32),
                    }
                }
            });
        }
        fittings
    };
    let fittings = parallel::map((0..placements.len()).step_by(COPIES_A_TASK), 1, fittings_from);

    let roots: Vec<usize> = (0..placements.len() as u32).map(|number| kits.root(number) as usize).collect();
    let mut counts = vec![0; placements.len()];
    roots.iter().for_each(|&root| counts[root] += 1);
    let is_in_kit = |number: usize| counts[roots[number]] >= MIN_PARTS;
    let fitted = fittings.into_iter().flatten().filter(|&(_, larger)| is_in_kit(larger)).map(|(smaller, _)| smaller);
    for number in (0..roots.len()).filter(|&number| is_in_kit(number)).chain(fitted) {
        placements[number].role = Treatment::Joined;
    }
    let joins_alone = |it: &PlacedCopy| is_lattice(it, pixel) || (!is_light && is_merged_kit(it, pixel, cap));
    for placement in placements.iter_mut().filter(|it| it.detail <= 1.0 && !it.has_seams() && joins_alone(it)) {
        placement.role = Treatment::Joined;
    }
}

fn is_merged_kit(placement: &PlacedCopy, pixel: f32, cap: usize) -> bool {
    let profile = &placement.variant.profile;
    placement.size > MAX_SCENE_PIXELS * pixel
        && placement.variant.model.triangles() as f32 >= MIN_MERGED_KIT_SHARE_OF_CAP * cap as f32
        && profile.components >= MIN_MERGED_KIT_COMPONENTS
        && profile.faceted >= MIN_MERGED_KIT_FACETING
        && !placement.is_foliage()
}

/// A pylon or a railing in one mesh: many thin rods with little between them. A small one is left a piece, and
/// a parent inherits the cards of a large one.
fn is_lattice(placement: &PlacedCopy, pixel: f32) -> bool {
    let profile = &placement.variant.profile;
    let sides = placement.variant.parts[0].bounds.size().as_vec3();
    let box_area = 2.0 * (sides.x * sides.y + sides.y * sides.z + sides.z * sides.x);
    placement.size >= 32.0 * pixel
        && profile.thin_area > 0.8 * profile.whole_area()
        && profile.rod_length > 4.0 * sides.max_element()
        && profile.whole_area() < 0.33 * box_area
}

/// Joins the smallest kinds of piece, each with all its copies, until the cap has room for the rest.
pub(super) fn join_crowds(placements: &mut [PlacedCopy], cap: Option<usize>) {
    let least = |placement: &PlacedCopy| {
        let wanted = if placement.is_foliage() { MIN_FOLIAGE_TRIANGLES } else { MIN_TRIANGLES };
        wanted.min(placement.variant.model.triangles())
    };
    let may_crowd = |placement: &PlacedCopy| placement.role == Treatment::Piece && !placement.has_seams();
    let pieces: Vec<usize> = (0..placements.len()).filter(|&number| may_crowd(&placements[number])).collect();
    let room = (MAX_PIECE_SHARE * cap.unwrap_or(NOMINAL_CAP) as f32) as usize;
    let mut needed: usize = pieces.iter().map(|&number| least(&placements[number])).sum();
    if needed <= room || pieces.len() < MIN_CROWD {
        return;
    }
    let mut kinds: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    pieces.into_iter().for_each(|number| kinds.entry(placements[number].origin.mesh_use).or_default().push(number));
    let mean_size = |kind: &Vec<usize>| {
        kind.iter().map(|&number| placements[number].size * placements[number].detail).sum::<f32>() / kind.len() as f32
    };
    let mut kinds: Vec<(f32, Vec<usize>)> = kinds.into_values().map(|kind| (mean_size(&kind), kind)).collect();
    kinds.compact_sort_by(|a, b| a.0.total_cmp(&b.0));
    for (_, kind) in kinds {
        if needed <= room {
            break;
        }
        for number in kind {
            needed -= least(&placements[number]);
            placements[number].role = Treatment::Crowded;
        }
    }
}
