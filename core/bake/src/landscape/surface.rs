//! Turns a tile's net into geometry, with skirts that close the gap to a neighbour at any other detail.

use glam::{UVec2, Vec2, Vec3};
use wpd_base::CompactSort;
use wpd_scene::Geometry;
use wpd_streaming::TileSide;

use super::Terrain;
use super::holes::Holes;
use super::refine::Triangulation;
use super::terrain::OpenWindow;
use crate::texture::tangent;

/// A normal on a tile's side is that of the ground within so many samples.
const SIDE_NORMAL_REACH: f32 = 2.0;

/// `metres` is the size of a quad in x and z, and of a unit of height in y. UVs run from 0 to 1.
pub(super) fn geometry(triangulation: &Triangulation, quads: UVec2, metres: Vec3, heights: &OpenWindow) -> Geometry {
    let positions: Vec<Vec3> =
        triangulation.points.iter().map(|&at| Vec3::new(at.x as f32, heights.at(at), at.y as f32) * metres).collect();
    let mut normals = vec![Vec3::ZERO; positions.len()];
    for triangle in &triangulation.triangles {
        let [a, b, c] = triangle.map(|corner| positions[corner as usize]);
        triangle.iter().for_each(|&corner| normals[corner as usize] += (b - a).cross(c - a));
    }
    for (normal, &at) in normals.iter_mut().zip(&triangulation.points) {
        // A neighbour has other triangles there, but the same heights.
        let is_on_side = at.cmpeq(UVec2::ZERO).any() || at.cmpeq(quads).any();
        let of_heights = || heights.normal(at.as_vec2(), Vec2::splat(SIDE_NORMAL_REACH), metres);
        *normal = if is_on_side { of_heights() } else { normal.normalize_or(Vec3::Y) };
    }
    let tangents =
        normals.iter().map(|&normal| tangent(normal.into(), Vec3::X.into()).extend(1.0).to_array()).collect();
    let uvs = [triangulation.points.iter().map(|at| at.as_vec2() / quads.as_vec2()).collect(), Vec::new()];
    let indices = triangulation.triangles.as_flattened().to_vec();
    Geometry { positions, normals, tangents, uvs, indices, colors: Vec::new() }
}

/// A skirt shades as the edge above it does, so that what shows of it passes for ground. Returns the sides that may
/// have a neighbour.
pub(super) fn add_skirts(
    geometry: &mut Geometry,
    triangulation: &Triangulation,
    terrain: &Terrain,
    holes: &Holes,
    metres: Vec3,
    height: &impl Fn(UVec2) -> f32,
) -> Vec<TileSide> {
    let quads = terrain.quads;
    let points = &triangulation.points;
    // Clockwise from above, so that each side runs from one to the next.
    let corners = [UVec2::ZERO, quads.with_y(0), quads, quads.with_x(0), UVec2::ZERO];
    let mut described = Vec::new();
    for (&[first, last], has_neighbour) in corners.array_windows().zip(terrain.neighbours) {
        let min = first.min(last);
        let max = first.max(last);
        let mut edge: Vec<usize> = (0..points.len()).filter(|&at| points[at].clamp(min, max) == points[at]).collect();
        let sample_of = |&at: &usize| points[at].manhattan_distance(first);
        edge.compact_sort_by_key(sample_of);
        let has_skirt = terrain.skirt.map_or(has_neighbour, |depth| depth > 0.0);
        if has_neighbour {
            let skirt = (geometry.positions.len() as u32..).take(if has_skirt { edge.len() } else { 0 });
            let vertices = edge.iter().map(|&at| at as u32).collect();
            described.push(TileSide::new(edge.iter().map(sample_of).collect(), vertices, skirt.collect()));
        }
        if !has_skirt {
            continue;
        }
        let samples = (min.y..=max.y).flat_map(|y| (min.x..=max.x).map(move |x| UVec2::new(x, y)));
        // A little more, for the pinholes that rounding leaves where edges only coincide.
        let floor = samples.map(height).fold(f32::MAX, f32::min) * metres.y - 0.25 * metres.x.min(metres.z);
        let below = geometry.positions.len() as u32;
        for &at in &edge {
            let top = geometry.positions[at];
            geometry.positions.push(top.with_y(terrain.skirt.map_or(floor, |depth| top.y - depth)));
            geometry.normals.push(geometry.normals[at]);
            geometry.tangents.push(geometry.tangents[at]);
            let uv = geometry.uvs[0][at];
            geometry.uvs[0].push(uv);
        }
        for (pair, below) in edge.windows(2).zip(below..) {
            let [from, to] = [pair[0], pair[1]].map(|at| points[at]);
            if !(holes.touch(from) && holes.touch(to) && holes.contain((from + to).as_vec2() / 2.0)) {
                geometry.indices.extend([pair[0] as u32, pair[1] as u32, below, pair[1] as u32, below + 1, below]);
            }
        }
    }
    described
}
