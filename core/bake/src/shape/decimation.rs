//! Merges the vertices of a dense model that lie within one small cube, so that no later step visits triangles far below a texel.
//!
//! It is vertex clustering (Rossignac and Borrel 1993), but only along edges. So separate shells, the two sides of a
//! plate and the two sides of a seam in the UVs stay apart. Open borders and large triangles stay as they are,
//! and so do leaves and glass, which are sorted by their own triangles' alpha.

use std::ops::{Add, Mul, Sub};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use glam::{IVec3, Vec2, Vec3, Vec4};
use serde::{Deserialize, Serialize};
use wpd_base::{Digest, Store, Weigh};
use wpd_scene::{Geometry, Library, Material, Mesh, Model, Primitive, StoredPrimitive};

use super::classification::solid_components;
use super::disjoint_sets::Partition;
use super::threads::{first_equals, join, map_chunks, map_ranges, tabulate};
use super::welding::Welding;
use super::{DisjointSets, Lod, SizeStep, longest_edge, may_have_holes};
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
    /// Seams must keep their bits.
    pub(crate) fn may_suit(model: &Model) -> bool {
        let with_holes = model.primitives.iter().filter(|primitive| may_have_holes(primitive));
        let staying: usize = with_holes.map(|primitive| primitive.layout.index_count / 3).sum();
        let triangles = model.triangles();
        triangles >= MIN_TRIANGLES && model.seams.is_empty() && (staying as f32) < MAX_KEPT_SHARE * triangles as f32
    }

    pub(crate) fn key(model: &Model, cube: f32) -> Digest {
        key("decimated", &(model.geometry_key(), Vec::from_iter(model.primitives.iter().map(may_have_holes)), cube))
    }

    /// `cube` is the side of the cubes, in the model's units.
    pub(crate) fn of(model: &Model, cube: f32, library: &Library) -> Result<Self> {
        let _span = tracing::info_span!("decimate").entered();
        let mesh = library.mesh(model)?;
        let stays = Vec::from_iter(model.primitives.iter().map(may_have_holes));
        let firsts = mesh.first_triangles();
        let most_for =
            |triangle: usize| if stays[firsts.partition_point(|&first| first <= triangle) - 1] { 0.0 } else { cube };
        if !would_merge_enough(&mesh, &most_for) {
            return Ok(Self(None));
        }
        let components = solid_components(model, &mesh, library)?;
        let cube_for = |width: f32| SizeStep::below(width / MIN_CUBES_ACROSS).octave().length();
        let cubes = Vec::from_iter(components.all.iter().map(|shell| cube_for(shell.width())));
        let cube_of = |triangle: usize| most_for(triangle).min(cubes[components.of_triangle[triangle] as usize]);
        if !would_merge_enough(&mesh, &cube_of) {
            return Ok(Self(None));
        }
        let welding = Welding::of(model, &mesh, library)?;
        let geometries = decimate(&mesh, &welding, &components.border_vertices, &cube_of);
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

/// It goes by the share of a sample of the triangles that have no edge longer than their cubes.
fn would_merge_enough(mesh: &Mesh, cube_of: CubeOf) -> bool {
    let step = mesh.triangles().div_ceil(SAMPLED_TRIANGLES);
    let sampled = mesh.0.iter().zip(mesh.first_triangles()).flat_map(|(geometry, first)| {
        let corners = |indices: &[u32; 3]| indices.map(|index| geometry.positions[index as usize]);
        let numbered = geometry.triangles().iter().enumerate().step_by(step);
        numbered.map(move |(number, indices)| longest_edge(corners(indices)) < cube_of(first + number))
    });
    sampled.clone().filter(|&is_within| !is_within).count() as f32 <= MAX_KEPT_SHARE * sampled.count() as f32
}

/// It gives the side of the cubes for the triangle of that number, or 0 if it must stay.
type CubeOf<'a> = &'a (dyn Fn(usize) -> f32 + Sync);

/// Gives a geometry for each of the mesh's. The points of the `border` stay as they are.
fn decimate(mesh: &Mesh, welding: &Welding, border: &[u32], cube_of: CubeOf) -> Vec<Geometry> {
    let whole = welding.whole(mesh);
    let places = places_of(&whole, border, cube_of);
    let are_merged =
        |[from, to]: [u32; 2]| places[from as usize].is_some() && places[from as usize] == places[to as usize];
    let clusters = Partition::along_edges(places.len(), &whole.triangles, are_merged);
    let positions = clusters.means(&whole.positions);
    let of_primitive = |(geometry, points): (&Geometry, &Vec<u32>)| {
        let point_of = |vertex: u32| points[vertex as usize];
        let cluster_of = |vertex: u32| clusters.numbers[point_of(vertex) as usize];
        let merge = || {
            let vertices =
                Partition::along_edges(points.len(), geometry.triangles(), |it| are_merged(it.map(point_of)));
            let positions = vertices.firsts.iter().map(|&first| positions[cluster_of(first) as usize]).collect();
            (Geometry { positions, ..vertices.attributes(geometry) }, vertices)
        };
        let ((merged, vertices), kept) = join(points.len(), merge, || surviving(geometry.triangles(), cluster_of));
        if kept.is_empty() {
            return geometry.clone();
        }
        merged.subset(&Vec::from_iter(kept.as_flattened().iter().map(|&vertex| vertices.numbers[vertex as usize])))
    };
    mesh.0.iter().zip(&welding.points).map(of_primitive).collect()
}

/// Gives each point its cube and the side of that, or None where it must stay as it is.
fn places_of(mesh: &Lod, border: &[u32], cube_of: CubeOf) -> Vec<Option<(IVec3, f32)>> {
    // No side is negative, so their bits order as they do.
    let cubes = Vec::from_iter(mesh.positions.iter().map(|_| AtomicU32::new(f32::MAX.to_bits())));
    border.iter().for_each(|&point| cubes[point as usize].store(0, Ordering::Relaxed));
    map_ranges(mesh.triangles.len(), |triangles| {
        for triangle in triangles {
            let cube = cube_of(triangle);
            let bits = if longest_edge(mesh.corners(triangle)) > MAX_EDGE_CUBES * cube { 0 } else { cube.to_bits() };
            for own in mesh.triangles[triangle].map(|point| &cubes[point as usize]) {
                if own.load(Ordering::Relaxed) > bits {
                    own.fetch_min(bits, Ordering::Relaxed);
                }
            }
        }
    });
    let (min, _) = mesh.bounds();
    tabulate(cubes.len(), |point| {
        let cube = f32::from_bits(cubes[point].load(Ordering::Relaxed));
        (cube > 0.0).then(|| (((mesh.positions[point] - min) / cube).as_ivec3(), cube))
    })
}

/// Those that still have three corners, less the pairs that have come to lie back to back.
fn surviving(triangles: &[[u32; 3]], cluster_of: impl Fn(u32) -> u32 + Sync) -> Vec<[u32; 3]> {
    let has_three = |triangle: &[u32; 3]| {
        let [a, b, c] = triangle.map(&cluster_of);
        a != b && b != c && c != a
    };
    let proper = map_chunks(triangles, |chunk| Vec::from_iter(chunk.iter().copied().filter(has_three))).concat();
    let sorted = tabulate(proper.len(), |number| {
        let mut clusters = proper[number].map(&cluster_of);
        clusters.sort_unstable();
        clusters
    });
    let winding = |number: usize| {
        let [a, b, c] = proper[number].map(&cluster_of);
        (a < b) ^ (b < c) ^ (c < a)
    };
    let mut is_kept = vec![true; proper.len()];
    for (number, first) in first_equals(&sorted).into_iter().map(|first| first as usize).enumerate() {
        // A card with a back of its own has other vertices there, and is no fold.
        let shares_a_vertex = || proper[first].iter().any(|vertex| proper[number].contains(vertex));
        if first != number && is_kept[first] && winding(first) != winding(number) && shares_a_vertex() {
            is_kept[first] = false;
            is_kept[number] = false;
        }
    }
    proper.into_iter().zip(is_kept).filter_map(|(triangle, is_kept)| is_kept.then_some(triangle)).collect()
}

/// Here its sets are clusters of points or of vertices.
impl Partition {
    fn along_edges(count: usize, triangles: &[[u32; 3]], is_merged: impl Fn([u32; 2]) -> bool + Sync) -> Self {
        let sets = DisjointSets::new(count);
        map_chunks(triangles, |chunk| {
            let edges = chunk.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]);
            edges.filter(|&edge| is_merged(edge)).for_each(|[from, to]| sets.join(from, to));
        });
        sets.partition()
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

    use super::super::half_edges::HalfEdge;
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
        let sides = HalfEdge::map_edges(&welded, |edges| Vec::from_iter(edges.map(<[_]>::len))).concat();
        assert!(sides.iter().all(|count| count % 2 == 0));
        assert!(sides.iter().filter(|&&count| count > 2).count() < sides.len() / 200);
    }

    #[test]
    fn a_ball_is_decimated_and_its_glass_stays_unless_that_is_most_of_the_model() {
        let library = Library::new(Arc::new(MemoryStore::default()), 1 << 28);
        let ball = |x: f32, segments| SolidBuilder::default().blob([x, 0.0, 0.0], [4.0; 3], 0.0, segments).take();
        let with_glass = |segments| {
            let glass = Material { alpha: wpd_scene::AlphaMode::Blend, ..Material::matte([1.0, 1.0, 1.0, 0.3]) };
            let primitives = [ball(9.0, segments).with(glass), ball(0.0, 128).with(Material::default())];
            library.model(library.add_model(&primitives).unwrap()).unwrap()
        };
        assert!(!Decimated::may_suit(&with_glass(130)));
        let source = with_glass(64);
        assert!(Decimated::may_suit(&source));
        let decimated = Decimated::of(&source, 0.5, &library).unwrap().model(&source);
        let [before, after] = [&source, &decimated].map(|model| library.mesh(model).unwrap());
        assert!(corners_of(&after.0[0]).eq(corners_of(&before.0[0])));
        assert!(after.0[1].triangles().len() < before.0[1].triangles().len() / 6);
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
