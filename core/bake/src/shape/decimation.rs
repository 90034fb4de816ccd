//! Merges the vertices of a dense model that lie within one small cube, so that no later step visits triangles far below a texel.
//!
//! It is vertex clustering (Rossignac and Borrel 1993), but only along edges. So separate shells, the two sides of a
//! plate and the two sides of a seam in the UVs stay apart. Open borders and large triangles stay as they are.

use std::ops::{Add, Mul, Sub};
use std::sync::Arc;

use glam::{IVec3, Vec2, Vec3, Vec4};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wpd_base::{Digest, Store, Weigh};
use wpd_scene::{Geometry, Library, Material, Mesh, Model, Primitive, StoredPrimitive};

use super::classification::solid_components;
use super::threads::tabulate;
use super::welding::{Welding, geometry_key};
use super::{DisjointSets, Renumbering, SizeStep, may_have_holes};
use crate::context::{Memo, Result, key};

/// A lighter model is quick to bake as it is.
const MIN_TRIANGLES: usize = 1 << 15;
/// To keep more of the triangles would not pay for a second model.
const MAX_KEPT_SHARE: f32 = 0.5;
/// A narrow component gets smaller cubes, since the mean of points on a curved surface lies inside it.
const MIN_CUBES_ACROSS: f32 = 8.0;
/// A triangle with a longer edge would spread a merged normal over what shows.
const MAX_EDGE_CUBES: f32 = 2.0;
const SAMPLED_TRIANGLES: usize = 1024;

/// It has no materials, so that a new colour or texture finds it. None where too little would be merged.
#[derive(Serialize, Deserialize)]
pub(crate) struct Decimated(Option<Model>);

impl Weigh for Decimated {
    fn weight(&self) -> usize {
        self.0.as_ref().map_or(0, Weigh::weight)
    }
}

impl Memo for Decimated {
    fn is_whole(&self, store: &dyn Store) -> bool {
        self.0.as_ref().is_none_or(|model| store.contains(model.buffer))
    }
}

impl Decimated {
    /// Leaves are sorted by their own triangles' alpha, and seams must keep their bits.
    pub(crate) fn may_suit(model: &Model) -> bool {
        model.triangles() >= MIN_TRIANGLES && model.seams.is_empty() && !model.primitives.iter().any(may_have_holes)
    }

    pub(crate) fn key(model: &Model, cube: f32) -> Digest {
        key("decimated", &(geometry_key(model), cube))
    }

    /// `cube` is the side of the cubes, in the model's units.
    pub(crate) fn of(model: &Model, cube: f32, library: &Library) -> Result<Self> {
        let _span = tracing::info_span!("decimate").entered();
        let mesh = library.mesh(model)?;
        if share_within(&mesh, cube) < 1.0 - MAX_KEPT_SHARE {
            return Ok(Self(None));
        }
        let welding = Welding::of(model, &mesh, library)?;
        let components = solid_components(model, &mesh, library)?;
        let cube_for = |width: f32| cube.min(SizeStep::below(width / MIN_CUBES_ACROSS).octave().length());
        let cubes = Vec::from_iter(components.all.iter().map(|shell| cube_for(shell.width())));
        let geometries = decimate(&mesh, &welding, components.of_triangle.iter().map(|&it| cubes[it as usize]));
        let kept: usize = geometries.iter().map(|geometry| geometry.triangles().len()).sum();
        if kept as f32 > MAX_KEPT_SHARE * model.triangles() as f32 {
            return Ok(Self(None));
        }
        let bare = Vec::from_iter(
            geometries.into_iter().map(|geometry| Primitive { geometry, material: Material::default() }),
        );
        Ok(Self(Some(Model::clone(&*library.model(library.add_model(&bare)?)?))))
    }

    /// What stands for the source, which it was made from.
    pub(crate) fn model(&self, source: &Arc<Model>) -> Arc<Model> {
        let Some(bare) = &self.0 else { return source.clone() };
        let with_material = |(bare, source): (&StoredPrimitive, &StoredPrimitive)| StoredPrimitive {
            layout: bare.layout.clone(),
            material: source.material.clone(),
        };
        let primitives = bare.primitives.iter().zip(&source.primitives).map(with_material).collect();
        Arc::new(Model { primitives, seams: Vec::new(), ..*bare })
    }
}

fn longest_edge([a, b, c]: [Vec3; 3]) -> f32 {
    a.distance_squared(b).max(b.distance_squared(c)).max(c.distance_squared(a)).sqrt()
}

/// The share of a sample of the triangles that have no edge longer than this.
fn share_within(mesh: &Mesh, length: f32) -> f32 {
    let step = mesh.triangles().div_ceil(SAMPLED_TRIANGLES);
    let sampled = mesh.0.iter().flat_map(|geometry| {
        let corners = |indices: &[u32; 3]| indices.map(|index| geometry.positions[index as usize]);
        geometry.triangles().iter().step_by(step).map(corners)
    });
    sampled.clone().filter(|&corners| longest_edge(corners) <= length).count() as f32 / sampled.count() as f32
}

/// Gives a geometry for each of the mesh's. `cubes` has the side of the cubes for each triangle.
fn decimate(mesh: &Mesh, welding: &Welding, cubes: impl Iterator<Item = f32>) -> Vec<Geometry> {
    let mut positions = vec![Vec3::ZERO; welding.point_count];
    for (geometry, points) in mesh.0.iter().zip(&welding.points) {
        points.iter().zip(&geometry.positions).for_each(|(&point, &position)| positions[point as usize] = position);
    }
    let triangles = mesh.0.iter().zip(&welding.points).flat_map(|(geometry, points)| {
        geometry.triangles().iter().map(|indices| indices.map(|index| points[index as usize]))
    });
    let places = places_of(&positions, triangles.clone().zip(cubes));
    let are_merged =
        |[from, to]: [u32; 2]| places[from as usize].is_some() && places[from as usize] == places[to as usize];
    let clusters = Clusters::along_edges(positions.len(), triangles, are_merged);
    let positions = clusters.means(&positions);
    let of_primitive = |(geometry, points): (&Geometry, &Vec<u32>)| {
        let point_of = |vertex: u32| points[vertex as usize];
        let triangles = geometry.triangles().iter().copied();
        let vertices = Clusters::along_edges(points.len(), triangles, |edge| are_merged(edge.map(point_of)));
        let kept = surviving(geometry.triangles(), |vertex| clusters.numbers[point_of(vertex) as usize]);
        if kept.is_empty() {
            return geometry.clone();
        }
        let position_of = |&first: &u32| positions[clusters.numbers[point_of(first) as usize] as usize];
        let merged =
            Geometry { positions: vertices.firsts.iter().map(position_of).collect(), ..vertices.attributes(geometry) };
        merged.subset(&Vec::from_iter(kept.as_flattened().iter().map(|&vertex| vertices.numbers[vertex as usize])))
    };
    mesh.0.iter().zip(&welding.points).map(of_primitive).collect()
}

/// Gives each point its cube and the side of that, or None where it must stay as it is.
fn places_of(positions: &[Vec3], triangles: impl Iterator<Item = ([u32; 3], f32)>) -> Vec<Option<(IVec3, f32)>> {
    let mut cubes = vec![f32::MAX; positions.len()];
    // Around an inner point each neighbour comes once before it and once after it, so these sums are zero.
    let mut borders = vec![0u32; positions.len()];
    triangles.for_each(|(triangle @ [a, b, c], cube)| {
        let is_large = longest_edge(triangle.map(|point| positions[point as usize])) > MAX_EDGE_CUBES * cube;
        for (point, after, before) in [(a, b, c), (b, c, a), (c, a, b)] {
            let point = point as usize;
            cubes[point] = if is_large { 0.0 } else { cubes[point].min(cube) };
            borders[point] = borders[point].wrapping_add(after).wrapping_sub(before);
        }
    });
    let (min, _) = super::box_around(positions.iter().copied());
    tabulate(positions.len(), |point| {
        let cube = cubes[point];
        (cube > 0.0 && borders[point] == 0).then(|| (((positions[point] - min) / cube).as_ivec3(), cube))
    })
}

/// Those that still have three corners, less the pairs that have come to lie back to back.
fn surviving(triangles: &[[u32; 3]], cluster_of: impl Fn(u32) -> u32) -> Vec<[u32; 3]> {
    let mut kept: Vec<Option<[u32; 3]>> = Vec::new();
    let mut numbers: FxHashMap<[u32; 3], usize> = FxHashMap::default();
    for &triangle in triangles {
        let mut clusters @ [a, b, c] = triangle.map(&cluster_of);
        if a == b || b == c || c == a {
            continue;
        }
        clusters.rotate_left([a, b, c].iter().position(|&it| it == a.min(b).min(c)).unwrap_or(0));
        // A card with a back of its own has other vertices there, and is no fold.
        let shares_a_vertex = |other: &[u32; 3]| other.iter().any(|vertex| triangle.contains(vertex));
        match numbers.get(&[clusters[0], clusters[2], clusters[1]]) {
            Some(&back) if kept[back].as_ref().is_some_and(shares_a_vertex) => kept[back] = None,
            _ => {
                numbers.insert(clusters, kept.len());
                kept.push(Some(triangle));
            }
        }
    }
    kept.into_iter().flatten().collect()
}

/// Sets of points or of vertices.
struct Clusters {
    /// Each member has that of its cluster.
    numbers: Vec<u32>,
    /// Each cluster has its lowest member.
    firsts: Vec<u32>,
}

impl Clusters {
    fn along_edges(
        count: usize,
        triangles: impl Iterator<Item = [u32; 3]>,
        is_merged: impl Fn([u32; 2]) -> bool,
    ) -> Self {
        let mut sets = DisjointSets::new(count);
        let edges = triangles.flat_map(|[a, b, c]| [[a, b], [b, c], [c, a]]);
        edges.filter(|&edge| is_merged(edge)).for_each(|[from, to]| sets.join(from, to));
        let mut renumbering = Renumbering::new(count);
        let numbers = (0..count as u32).map(|member| renumbering.number_of(sets.root(member))).collect();
        Self { numbers, firsts: renumbering.origins().to_vec() }
    }

    /// There is a value for each member, or none at all. They are summed as offsets, since a model may lie far from its origin.
    fn means<T>(&self, values: &[T]) -> Vec<T>
    where
        T: Copy + Default + Add<Output = T> + Sub<Output = T> + Mul<f32, Output = T>,
    {
        let mut sums = vec![(T::default(), 0.0); if values.is_empty() { 0 } else { self.firsts.len() }];
        for (&number, &value) in self.numbers.iter().zip(values) {
            let (sum, count) = &mut sums[number as usize];
            *sum = *sum + (value - values[self.firsts[number as usize] as usize]);
            *count += 1.0;
        }
        let mean = |((sum, count), &first): ((T, f32), &u32)| values[first as usize] + sum * count.recip();
        sums.into_iter().zip(&self.firsts).map(mean).collect()
    }

    /// The means of all but the positions, for clusters of the geometry's vertices.
    fn attributes(&self, geometry: &Geometry) -> Geometry {
        let of_fours = |values: &[[f32; 4]]| self.means(&Vec::from_iter(values.iter().copied().map(Vec4::from)));
        let tangent = |mean: Vec4| mean.truncate().normalize_or(Vec3::X).extend(1f32.copysign(mean.w)).to_array();
        Geometry {
            normals: self.means(&geometry.normals).into_iter().map(|mean| mean.normalize_or(Vec3::Y)).collect(),
            tangents: of_fours(&geometry.tangents).into_iter().map(tangent).collect(),
            uvs: geometry.uvs.each_ref().map(|uvs| self.means::<Vec2>(uvs)),
            colors: of_fours(&geometry.colors).into_iter().map(Into::into).collect(),
            ..Geometry::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use wpd_base::MemoryStore;
    use wpd_fixtures::SolidBuilder;

    use super::super::components::HalfEdge;
    use super::super::{Lod, area_of, corners_of};
    use super::*;

    /// None if it is left as it is.
    fn decimated(shapes: &mut SolidBuilder, cube: f32) -> (Geometry, Option<Geometry>) {
        let library = Library::new(Arc::new(MemoryStore::default()), 1 << 28);
        let source = shapes.take().with(Material::default());
        let model = library.model(library.add_model(std::slice::from_ref(&source)).unwrap()).unwrap();
        let decimated = Decimated::of(&model, cube, &library).unwrap().0;
        (source.geometry, decimated.map(|model| library.mesh(&model).unwrap().0[0].clone()))
    }

    fn area(geometry: &Geometry, is_wanted: impl Fn(Vec3) -> bool) -> f32 {
        corners_of(geometry).filter(|corners| is_wanted(corners[0])).map(area_of).sum()
    }

    #[test]
    fn a_ball_stays_closed_and_round_and_no_triangle_spans_the_seam_of_its_uvs() {
        let ball = || SolidBuilder::default().blob([0.0; 3], [4.0; 3], 0.0, 128).take();
        assert_eq!(decimated(&mut ball(), 0.05).1, None, "its triangles are larger than the cubes");
        let (source, Some(ball)) = decimated(&mut ball(), 0.3) else { panic!() };
        assert!(ball.triangles().len() < source.triangles().len() / 6);
        for (position, normal) in ball.positions.iter().zip(&ball.normals) {
            assert!((position.length() - 4.0).abs() < 0.01 && normal.dot(position.normalize()) > 0.999);
        }
        let spread = |[a, b, c]: [Vec2; 3]| (a.max(b).max(c) - a.min(b).min(c)).max_element();
        let is_off_the_poles = |indices: &&[u32; 3]| ball.positions[indices[0] as usize].y.abs() < 3.5;
        let mut off_the_poles = ball.triangles().iter().filter(is_off_the_poles);
        assert!(off_the_poles.all(|indices| spread(indices.map(|index| ball.uvs[0][index as usize])) < 2.0));
        let welded = Lod::welded(corners_of(&ball).map(|corners| (corners, false)), 1e-6);
        let edges = HalfEdge::all(&welded);
        let sides = Vec::from_iter(edges.chunk_by(HalfEdge::is_twin_of).map(<[_]>::len));
        assert!(sides.iter().all(|count| count % 2 == 0));
        assert!(sides.iter().filter(|&&count| count > 2).count() < sides.len() / 200);
    }

    #[test]
    fn an_open_border_a_large_face_a_rod_and_a_sheet_just_above_another_all_stay() {
        let sheet =
            |height: f32| move |u: f32, v: f32| (Vec3::new(u * 8.0, height, -v * 8.0), Vec3::Y, Vec2::new(u, v));
        let mut shapes = SolidBuilder::default();
        shapes.surface([128; 2], sheet(0.0)).surface([128; 2], sheet(0.01));
        shapes.cuboid([10.0, 0.0, 0.0], [14.0; 3]).blob([-3.0, 0.0, 0.0], [0.05, 2.0, 0.05], 0.0, 24);
        let (source, Some(decimated)) = decimated(&mut shapes, 0.4) else { panic!() };
        let is_on_sheet = |at: &&Vec3| (0.0..=8.0).contains(&at.x);
        let on_sheets = || decimated.positions.iter().filter(is_on_sheet);
        assert!(on_sheets().all(|at| at.y == 0.0 || (at.y - 0.01).abs() < 1e-6));
        assert_eq!(on_sheets().filter(|at| at.x == 8.0).count(), 2 * 129);
        let of_cuboid = |geometry: &Geometry| {
            let vertices =
                geometry.indices.iter().map(|&it| (geometry.positions[it as usize], geometry.normals[it as usize]));
            Vec::from_iter(vertices.filter(|(at, _)| at.x > 9.0))
        };
        assert_eq!(of_cuboid(&decimated), of_cuboid(&source));
        assert!(area(&decimated, |at| at.x < -1.0) > 0.97 * area(&source, |at| at.x < -1.0));
    }
}
