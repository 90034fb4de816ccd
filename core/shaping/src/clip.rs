//! Cuts triangles along the planes of a lattice (Sutherland and Hodgman 1974).
//!
//! A new vertex depends only on the two ends of its edge, in whichever order they come. So the triangles on both
//! sides of an edge or of a plane get the very same one, and no crack opens.

use std::collections::BTreeMap;

use glam::{DAffine3, DVec3, Vec2, Vec3, Vec4};
use wpd_scene::Geometry;

/// A vertex within this share of a cell of a plane lies on it, so that rounding cuts off no slivers.
const SNAP: f64 = 2e-5;

/// The bits of a position, which compare exactly and sort.
pub(crate) type PointKey = [u32; 3];
pub(crate) type CellIndex = [i64; 3];

#[derive(Clone, Copy)]
struct ClipVertex {
    in_cells: DVec3,
    position: Vec3,
    normal: Vec3,
    tangent: Vec4,
    uvs: [Vec2; 2],
    color: Vec4,
}

fn snapped(in_cells: DVec3) -> DVec3 {
    DVec3::select((in_cells - in_cells.round()).abs().cmple(DVec3::splat(SNAP)), in_cells.round(), in_cells)
}

impl ClipVertex {
    fn of(geometry: &Geometry, index: u32, to_cells: &DAffine3) -> Self {
        let index = index as usize;
        let position = geometry.positions[index];
        Self {
            in_cells: snapped(to_cells.transform_point3(position.as_dvec3())),
            position,
            normal: geometry.normals.get(index).copied().unwrap_or_default(),
            tangent: geometry.tangents.get(index).copied().unwrap_or_default().into(),
            uvs: geometry.uvs.each_ref().map(|uvs| uvs.get(index).copied().unwrap_or_default()),
            color: geometry.colors.get(index).copied().unwrap_or_default().into(),
        }
    }

    /// The two lie on different sides of the plane.
    fn on_plane(first: &Self, second: &Self, axis: usize, plane: f64) -> Self {
        let [from, to] = if first.in_cells[axis] < plane { [first, second] } else { [second, first] };
        let share = (plane - from.in_cells[axis]) / (to.in_cells[axis] - from.in_cells[axis]);
        let between = |from: DVec3, to: DVec3| from + (to - from) * share;
        let mut in_cells = snapped(between(from.in_cells, to.in_cells));
        in_cells[axis] = plane;
        let tangent = from.tangent.lerp(to.tangent, share as f32).truncate().normalize_or(Vec3::X);
        Self {
            in_cells,
            position: between(from.position.as_dvec3(), to.position.as_dvec3()).as_vec3(),
            normal: from.normal.lerp(to.normal, share as f32).normalize_or(from.normal),
            tangent: tangent.extend(from.tangent.w),
            uvs: [0, 1].map(|set| from.uvs[set].lerp(to.uvs[set], share as f32)),
            color: from.color.lerp(to.color, share as f32).clamp(from.color.min(to.color), from.color.max(to.color)),
        }
    }
}

/// Gives what lies below the plane, and what lies above it.
fn halves(polygon: &[ClipVertex], axis: usize, plane: f64) -> [Vec<ClipVertex>; 2] {
    let mut below = Vec::new();
    let mut above = Vec::new();
    for (corner, next) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
        let [here, there] = [corner, next].map(|it| it.in_cells[axis] - plane);
        below.extend((here <= 0.0).then_some(*corner));
        above.extend((here >= 0.0).then_some(*corner));
        if here * there < 0.0 {
            let crossing = ClipVertex::on_plane(corner, next, axis, plane);
            below.push(crossing);
            above.push(crossing);
        }
    }
    [below, above]
}

/// Cuts along `axis` and those after it.
fn cut(polygon: &[ClipVertex], axis: usize, mut cell: CellIndex, emit: &mut impl FnMut(CellIndex, &[ClipVertex])) {
    if axis == 3 {
        return emit(cell, polygon);
    }
    let along = || polygon.iter().map(|corner| corner.in_cells[axis]);
    let first = along().fold(f64::MAX, f64::min).floor() as i64;
    let last = (along().fold(f64::MIN, f64::max).ceil() as i64 - 1).max(first);
    let mut rest: Option<Vec<ClipVertex>> = None;
    for index in first..last {
        let [below, above] = halves(rest.as_deref().unwrap_or(polygon), axis, (index + 1) as f64);
        cell[axis] = index;
        cut(&below, axis + 1, cell, emit);
        rest = Some(above);
    }
    cell[axis] = last;
    cut(rest.as_deref().unwrap_or(polygon), axis + 1, cell, emit);
}

/// `like` says which attributes it has.
fn add_polygon(geometry: &mut Geometry, polygon: &[ClipVertex], like: &Geometry) {
    let first = geometry.positions.len() as u32;
    let [has_normals, has_tangents, has_first_uvs, has_second_uvs, has_colors] = like.attributes();
    for corner in polygon {
        geometry.positions.push(corner.position);
        geometry.normals.extend(has_normals.then_some(corner.normal));
        geometry.tangents.extend(has_tangents.then_some(corner.tangent.to_array()));
        geometry.uvs[0].extend(has_first_uvs.then_some(corner.uvs[0]));
        geometry.uvs[1].extend(has_second_uvs.then_some(corner.uvs[1]));
        geometry.colors.extend(has_colors.then_some(corner.color.to_array()));
    }
    for third in 2..polygon.len() {
        let [a, b, c] = [0, third - 1, third].map(|corner| polygon[corner].position);
        if a != b && b != c && c != a {
            geometry.indices.extend([0, third - 1, third].map(|corner| first + corner as u32));
        }
    }
}

/// Gives what lies of these triangles in each cell. Its vertices are not welded yet.
pub(crate) fn clip(geometry: &Geometry, triangles: &[[u32; 3]], to_cells: &DAffine3) -> BTreeMap<CellIndex, Geometry> {
    let mut cells: BTreeMap<CellIndex, Geometry> = BTreeMap::new();
    for triangle in triangles {
        let corners = triangle.map(|index| ClipVertex::of(geometry, index, to_cells));
        cut(&corners, 0, [0; 3], &mut |cell, polygon| add_polygon(cells.entry(cell).or_default(), polygon, geometry));
    }
    cells.retain(|_, geometry| !geometry.indices.is_empty());
    cells
}
