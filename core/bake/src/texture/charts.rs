//! Cuts an LOD into charts: connected triangles that face nearly one way, and do not overlap when seen from there.
//!
//! A chart's UVs are that flat view, so baking it is drawing the source from the same side. No rays are needed.

use glam::{Mat3, Vec2, Vec3, Vec3Swizzles};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wpd_base::{Digest, Weigh};

use crate::context::Memo;
use crate::shape::{Lod, LodKind, area_vector, longest_edge};

/// Bounds the overlap test, which is quadratic.
const MAX_TRIANGLES: usize = 512;
/// The cosine up to which a triangle may turn from its chart. Its texels are stretched by the inverse.
const MIN_FACING: f32 = 0.65;
/// A sliver that faces farther away than this would show the wrong side of a thin wall.
const MIN_SLIVER_FACING: f32 = -0.3;
/// The tangent of the angle from which a wall is baked.
const VIEW_RISE: f32 = 0.2;
/// A chart with more of its area in the open is not sheltered.
const MAX_SHELTERED_OPEN_SHARE: f32 = 0.2;

#[derive(Serialize, Deserialize)]
pub(super) struct Chart {
    pub(super) triangles: Vec<u32>,
    /// It leads from the model to the view: x right, y down, z towards the viewer.
    pub(super) view: Mat3,
    pub(super) min: Vec2,
    pub(super) size: Vec2,
    /// Whether nearly all of it is only glimpsed.
    pub(super) is_sheltered: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Charts(pub(super) Vec<Chart>);

impl Weigh for Charts {
    fn weight(&self) -> usize {
        self.0.iter().map(|chart| size_of::<Chart>() + chart.triangles.len() * 4).sum()
    }
}

impl Memo for Charts {}

impl Chart {
    pub(super) fn right(&self) -> Vec3 {
        self.view.row(0)
    }

    pub(super) fn facing(&self) -> Vec3 {
        self.view.row(2)
    }
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Charting {
    /// A triangle narrower than this joins its neighbour's chart whichever way it faces, and borrows its texels.
    pub(crate) sliver_width: f32,
    /// Whether walls are baked as they look from a little above, with the tops of their sills and ledges.
    pub(crate) seen_from_above: bool,
}

/// Says of each triangle of an LOD whether it is only glimpsed.
pub(crate) struct Shelter {
    /// It may be empty if none is.
    is_sheltered: Vec<bool>,
    pub(super) digest: Option<Digest>,
}

impl Shelter {
    pub(crate) const NONE: &Self = &Self { is_sheltered: Vec::new(), digest: None };

    pub(crate) fn new(is_sheltered: Vec<bool>) -> Self {
        let digest = is_sheltered.contains(&true).then(|| Digest::quick(bytemuck::cast_slice(&is_sheltered)));
        Self { is_sheltered, digest }
    }
}

pub(super) fn cut(lod: &Lod, charting: Charting, shelter: &Shelter) -> Charts {
    let _span = tracing::info_span!("chart").entered();
    let count = lod.triangles.len() as u32;
    let areas: Vec<Vec3> = (0..count as usize).map(|triangle| area_vector(lod.corners(triangle))).collect();
    if let LodKind::Cards(_) | LodKind::Clusters(_) = lod.kind {
        let each = if let LodKind::Cards(_) = lod.kind { 1 } else { 2 };
        let card =
            |first: u32| frame(lod, (first..first + each).collect(), areas[first as usize].normalize_or(Vec3::Y));
        return Charts((0..count).step_by(each as usize).map(card).collect());
    }
    let edges = |triangle: u32| {
        let [a, b, c] = lod.triangles[triangle as usize];
        [(a, b), (b, c), (c, a)]
    };
    let owners: FxHashMap<(u32, u32), u32> = (0..count).flat_map(|t| edges(t).map(|edge| (edge, t))).collect();
    let mut seeds: Vec<u32> = (0..count).collect();
    seeds.sort_by_cached_key(|&triangle| std::cmp::Reverse(areas[triangle as usize].length_squared().to_bits()));

    let is_sliver = |triangle: u32| {
        let longest = longest_edge(lod.corners(triangle as usize));
        areas[triangle as usize].length() < charting.sliver_width * longest
    };
    let mut charts = Vec::new();
    let mut taken = vec![false; count as usize];
    for seed in seeds {
        if taken[seed as usize] {
            continue;
        }
        taken[seed as usize] = true;
        let normal = areas[seed as usize].normalize_or(Vec3::Y);
        let facing = if charting.seen_from_above { (normal + Vec3::Y * VIEW_RISE).normalize() } else { normal };
        let (right, up) = facing.any_orthonormal_pair();
        let origin = lod.corners(seed as usize)[0];
        let in_view = |point: Vec3| Vec2::new((point - origin).dot(right), (point - origin).dot(up));
        let flatten = |triangle: u32| FlatTriangle::new(lod.corners(triangle as usize).map(in_view));
        let mut members = vec![seed];
        let mut flats = vec![flatten(seed)];
        let mut next = 0;
        let mut faces_chart = vec![true];
        while next < members.len() && members.len() < MAX_TRIANGLES {
            for (a, b) in edges(members[next]) {
                let Some(&other) = owners.get(&(b, a)).filter(|&&other| !taken[other as usize]) else { continue };
                let alignment = areas[other as usize].normalize_or(facing).dot(facing);
                if alignment < MIN_FACING {
                    // It grows only from a triangle that faces the chart, or slivers would lead it around corners.
                    if faces_chart[next] && alignment > MIN_SLIVER_FACING && is_sliver(other) {
                        taken[other as usize] = true;
                        members.push(other);
                        faces_chart.push(false);
                    }
                    continue;
                }
                let flat = flatten(other);
                if !flats.iter().any(|known| known.overlaps(&flat)) {
                    taken[other as usize] = true;
                    members.push(other);
                    faces_chart.push(true);
                    flats.push(flat);
                }
            }
            next += 1;
        }
        let area = |triangle: &u32| areas[*triangle as usize].length();
        let open = members.iter().filter(|&&it| shelter.is_sheltered.get(it as usize) != Some(&true)).map(area);
        let is_sheltered = open.sum::<f32>() < MAX_SHELTERED_OPEN_SHARE * members.iter().map(area).sum::<f32>();
        charts.push(Chart { is_sheltered, ..frame(lod, members, facing) });
    }
    Charts(charts)
}

/// Turns the view so that the chart's box is small, trying the directions of its first edges.
fn frame(lod: &Lod, triangles: Vec<u32>, facing: Vec3) -> Chart {
    let corners: Vec<Vec3> = triangles.iter().flat_map(|&triangle| lod.corners(triangle as usize)).collect();
    let along = |direction: Vec3| {
        let right = (direction - facing * direction.dot(facing)).normalize_or(facing.any_orthonormal_vector());
        let view = Mat3::from_cols(right, right.cross(facing), facing).transpose();
        let flat = corners.iter().map(|&corner| (view * corner).xy());
        let (min, max) = flat.fold((Vec2::MAX, Vec2::MIN), |(min, max), point| (min.min(point), max.max(point)));
        (view, min, max - min)
    };
    let directions = corners.as_chunks().0.iter().take(4).flat_map(|&[a, b, c]| [b - a, c - b, a - c]);
    let best = directions.map(along).min_by(|a, b| a.2.element_product().total_cmp(&b.2.element_product()));
    let (view, _, size) = best.expect("a chart has a triangle");
    // Lying rather than standing, which packs better.
    let (view, min, size) = along(view.row(usize::from(size.y > size.x)));
    Chart { triangles, view, min, size, is_sheltered: false }
}

struct FlatTriangle {
    corners: [Vec2; 3],
    min: Vec2,
    max: Vec2,
}

impl FlatTriangle {
    /// Shrunk a little, so that neighbours which only touch do not count as overlapping.
    fn new([a, b, c]: [Vec2; 3]) -> Self {
        let centre = (a + b + c) / 3.0;
        let [a, b, c] = [a, b, c].map(|corner| centre + (corner - centre) * 0.98);
        Self { corners: [a, b, c], min: a.min(b).min(c), max: a.max(b).max(c) }
    }

    fn overlaps(&self, other: &Self) -> bool {
        let boxes_overlap = self.min.cmplt(other.max).all() && other.min.cmplt(self.max).all();
        boxes_overlap && !self.excludes(other) && !other.excludes(self)
    }

    /// Whether `other` lies wholly outside one of the edges.
    fn excludes(&self, other: &Self) -> bool {
        let [a, b, c] = self.corners;
        let winding = (b - a).perp_dot(c - a);
        let outside =
            |from: Vec2, to: Vec2| other.corners.iter().all(|&p| (to - from).perp_dot(p - from) * winding <= 0.0);
        outside(a, b) || outside(b, c) || outside(c, a)
    }
}
