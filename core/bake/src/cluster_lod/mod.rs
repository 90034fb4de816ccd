//! Builds a hierarchy of clusters over a baked proxy, which shares its atlas (Karis and others 2021).
//!
//! Each round groups the coarsest clusters so far, simplifies every group to a larger error than the last round's with its
//! border locked, and cuts the result into new clusters. A group's error is measured, and added to that of its clusters.

mod cards;
mod charts;
mod distance;
mod solids;

use glam::{Vec2, Vec3, Vec3A};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use wpd_scene::{AlphaMode, Detail, Geometry, Primitive};
use wpd_streaming::{Cluster, ClusterGroup, ClusterHierarchy, Sphere};

use crate::ClusterCounts;
use crate::shape::{adapter, box_around, halve_until, point_key};
use charts::Charts;

const MAX_CLUSTER_TRIANGLES: usize = 128;
const CLUSTERS_A_GROUP: usize = 12;
/// The first round's error, from where the HLOD takes over. A proxy was reduced for that very distance, so less would find little.
const FIRST_ERROR_PIXELS: f32 = 4.0;
/// Each round aims at so many times the error of the one before.
const ERROR_RATIO: f32 = 2.0;
/// A group that keeps more of its triangles is not worth storing, and its clusters wait for a later round.
const MAX_KEPT_SHARE: f32 = 0.8;
/// What is measured may be so many times the error that a round aims for.
const ERROR_ALLOWANCE: f32 = 2.0;
/// A chart keeps its corners while it is larger than a square of so many errors a side. The simplifier takes no account of
/// area, and would let a lawn sink into its paving as readily as a doorstep.
const MIN_HELD_CHART_ERRORS: f32 = 3.0;

/// A sphere is a trifle larger than it must be, so that rounding never lets anything stick out.
const SPHERE_SLACK: f32 = 1.0001;

type Triangle = [u32; 3];

#[derive(Clone, Copy)]
struct Vertex {
    position: Vec3,
    normal: Vec3,
    tangent: [f32; 4],
    uv: Vec2,
    /// The number of the first vertex at its position.
    point: u32,
    chart: u32,
}

/// What all groups of one round read.
struct Round<'a> {
    vertices: &'a [Vertex],
    charts: &'a Charts,
    /// It goes by the point.
    is_locked: &'a [bool],
    /// It is in metres.
    error: f32,
}

impl Round<'_> {
    fn vertex(&self, number: u32) -> &Vertex {
        &self.vertices[number as usize]
    }

    fn card_of(&self, triangle: &Triangle) -> Option<u32> {
        self.charts.get(self.vertex(triangle[0]).chart).card
    }
}

/// What a group became.
#[derive(Default)]
struct Simplified {
    triangles: Vec<Triangle>,
    /// They are numbered on from the round's own.
    new_vertices: Vec<Vertex>,
    /// Metres from the group's own triangles.
    error: f32,
}

impl Simplified {
    fn next_number(&self, round: &Round) -> u32 {
        (round.vertices.len() + self.new_vertices.len()) as u32
    }

    fn add_vertex(&mut self, vertex: Vertex, round: &Round) -> u32 {
        self.new_vertices.push(vertex);
        self.next_number(round) - 1
    }

    fn position(&self, number: u32, round: &Round) -> Vec3 {
        let new = || &self.new_vertices[number as usize - round.vertices.len()];
        round.vertices.get(number as usize).unwrap_or_else(new).position
    }
}

/// Reorders each draw's triangles, and adds the vertices of its coarser clusters. `pixel` is in metres.
///
/// Vertices on a seam to another HLOD never move, and nor do those that two draws share.
pub(crate) fn build(draws: &mut [Primitive], seams: &[Vec3], pixel: f32) -> (Vec<Detail>, ClusterCounts) {
    let _span = tracing::info_span!("cluster hierarchy").entered();
    let mut pinned: FxHashSet<[u32; 3]> = seams.iter().copied().map(point_key).collect();
    let mut by_size: Vec<&[Vec3]> = draws.iter().map(|draw| &draw.geometry.positions[..]).collect();
    by_size.sort_by_key(|positions| positions.len());
    let mut of_smaller = FxHashSet::default();
    for (number, positions) in by_size.iter().enumerate() {
        let points = positions.iter().copied().map(point_key);
        pinned.extend(points.clone().filter(|point| of_smaller.contains(point)));
        if number + 1 < by_size.len() {
            of_smaller.extend(points);
        }
    }
    let builders: Vec<Builder> = draws.par_iter().map(|draw| Builder::run(draw, &pinned, pixel)).collect();
    let mut counts = ClusterCounts::default();
    let mut details = Vec::new();
    for (Primitive { geometry, .. }, builder) in draws.iter_mut().zip(builders) {
        let Builder { vertices, triangles, hierarchy, .. } = builder;
        let (full, coarse) = triangles.as_flattened().split_at(geometry.indices.len());
        counts.clusters += hierarchy.clusters.len() as u64;
        counts.coarse_triangles += coarse.len() as u64 / 3;
        counts.coarse_vertices += (vertices.len() - geometry.positions.len()) as u64;
        append_vertices(geometry, &vertices);
        geometry.indices = full.to_vec();
        details.push(Detail::Clusters { hierarchy, coarse_indices: coarse.to_vec() });
    }
    (details, counts)
}

fn append_vertices(geometry: &mut Geometry, vertices: &[Vertex]) {
    fn extend<T>(attribute: &mut Vec<T>, vertices: &[Vertex], value: impl Fn(&Vertex) -> T) {
        if !attribute.is_empty() {
            attribute.extend(vertices[attribute.len()..].iter().map(value));
        }
    }
    extend(&mut geometry.positions, vertices, |vertex| vertex.position);
    extend(&mut geometry.normals, vertices, |vertex| vertex.normal);
    extend(&mut geometry.tangents, vertices, |vertex| vertex.tangent);
    extend(&mut geometry.uvs[0], vertices, |vertex| vertex.uv);
}

#[derive(Default)]
struct Builder {
    vertices: Vec<Vertex>,
    /// They are in the order of the clusters.
    triangles: Vec<Triangle>,
    hierarchy: ClusterHierarchy,
}

impl Builder {
    fn run(draw: &Primitive, pinned: &FxHashSet<[u32; 3]>, pixel: f32) -> Self {
        let geometry = &draw.geometry;
        if geometry.indices.is_empty() {
            return Self::default();
        }
        let may_have_cards = draw.material.two_sided || draw.material.alpha != AlphaMode::Opaque;
        let find_charts = || {
            let mut vertices = vertices_of(geometry);
            (Charts::of(&mut vertices, geometry.triangles(), may_have_cards), vertices)
        };
        let cut = || {
            let is_pinned: Vec<bool> = geometry.positions.iter().map(|&at| pinned.contains(&point_key(at))).collect();
            (split(geometry.triangles(), |vertex| geometry.positions[vertex as usize]), is_pinned)
        };
        let ((mut charts, vertices), (clusters, is_pinned)) = rayon::join(find_charts, cut);
        let mut builder = Self { vertices, triangles: Vec::with_capacity(geometry.indices.len()), ..Self::default() };
        builder.add_clusters(clusters, None);
        let (min, max) = box_around(geometry.positions.iter().copied());
        let mut error = FIRST_ERROR_PIXELS * pixel;
        while error < 0.25 * min.distance(max) {
            charts.merge_regions_narrower_than(ERROR_ALLOWANCE * error);
            builder.run_round(&charts, &is_pinned, error);
            error *= ERROR_RATIO;
        }
        builder
    }

    fn triangles_of(&self, cluster: usize) -> &[Triangle] {
        let Cluster { first, count, .. } = self.hierarchy.clusters[cluster];
        &self.triangles[first as usize..][..count as usize]
    }

    fn points_of(&self, cluster: usize) -> impl Iterator<Item = u32> {
        self.triangles_of(cluster).as_flattened().iter().map(|&vertex| self.vertices[vertex as usize].point)
    }

    fn add_clusters(&mut self, clusters: Vec<Vec<Triangle>>, source: Option<u32>) {
        for triangles in clusters {
            let corners = triangles.as_flattened().iter().map(|&it| Vec3A::from(self.vertices[it as usize].position));
            let (min, max) =
                corners.clone().fold((Vec3A::MAX, Vec3A::MIN), |(min, max), at| (min.min(at), max.max(at)));
            let center = min.midpoint(max);
            let radius = corners.map(|corner| corner.distance_squared(center)).fold(0.0, f32::max).sqrt();
            let bounds = Sphere { center: center.into(), radius: radius * SPHERE_SLACK };
            let first = self.triangles.len() as u32;
            self.hierarchy.clusters.push(Cluster::new(first, triangles.len() as u32, bounds, source));
            self.triangles.extend(triangles);
        }
    }

    /// Sorts the clusters that have no parent yet into groups of neighbours.
    fn groups(&self) -> Vec<Vec<usize>> {
        let clusters = &self.hierarchy.clusters;
        let roots: Vec<usize> = (0..clusters.len()).filter(|&number| clusters[number].parent.is_none()).collect();
        if roots.len() <= CLUSTERS_A_GROUP {
            return vec![roots];
        }
        let points: Vec<u32> = roots.iter().flat_map(|&root| self.points_of(root)).collect();
        let counts: Vec<u32> = roots.iter().map(|&root| 3 * clusters[root].count).collect();
        let positions: Vec<Vec3> = self.vertices.iter().map(|vertex| vertex.position).collect();
        let mut group_of = vec![0; roots.len()];
        let positions = adapter(&positions);
        let count =
            meshopt::partition_clusters_with_positions(&mut group_of, &points, &counts, &positions, CLUSTERS_A_GROUP);
        let mut groups = vec![Vec::new(); count];
        roots.into_iter().zip(group_of).for_each(|(root, group)| groups[group as usize].push(root));
        groups
    }

    fn locks(&self, groups: &[Vec<usize>], is_pinned: &[bool]) -> Vec<bool> {
        let mut is_locked = is_pinned.to_vec();
        is_locked.resize(self.vertices.len(), false);
        let mut owners = vec![None; self.vertices.len()];
        for (number, group) in (0u32..).zip(groups) {
            for point in group.iter().flat_map(|&cluster| self.points_of(cluster)) {
                is_locked[point as usize] |= *owners[point as usize].get_or_insert(number) != number;
            }
        }
        is_locked
    }

    fn run_round(&mut self, charts: &Charts, is_pinned: &[bool], error: f32) {
        let groups = self.groups();
        let mut is_locked = self.locks(&groups, is_pinned);
        for point in charts.corners_of_larger(MIN_HELD_CHART_ERRORS * error, &self.vertices) {
            is_locked[point as usize] = true;
        }
        let round = Round { vertices: &self.vertices, charts, is_locked: &is_locked, error };
        let simplify = |group: &Vec<usize>| {
            let triangles = group.iter().flat_map(|&cluster| self.triangles_of(cluster)).copied();
            let mut simplified = simplify(triangles, &round)?;
            let triangles = std::mem::take(&mut simplified.triangles);
            let clusters = split(&triangles, |vertex| simplified.position(vertex, &round));
            Some((simplified, clusters))
        };
        let results: Vec<_> = groups.par_iter().with_max_len(1).map(simplify).collect();
        let first_new = self.vertices.len() as u32;
        for (group, (simplified, mut clusters)) in
            groups.iter().zip(results).filter_map(|(group, it)| Some((group, it?)))
        {
            let shift = self.vertices.len() as u32 - first_new;
            let renumbered = |vertex: u32| if vertex < first_new { vertex } else { vertex + shift };
            clusters.iter_mut().flatten().for_each(|triangle| *triangle = triangle.map(renumbered));
            self.vertices
                .extend(simplified.new_vertices.iter().map(|it| Vertex { point: renumbered(it.point), ..*it }));
            self.add_group(group, clusters, simplified.error, error);
        }
    }

    /// The round's error counts even where nothing moved, since charts as narrow as that may have lost their texels.
    fn add_group(&mut self, members: &[usize], made: Vec<Vec<Triangle>>, own_error: f32, round_error: f32) {
        let number = self.hierarchy.groups.len() as u32;
        let first_made = self.hierarchy.clusters.len();
        self.add_clusters(made, Some(number));
        let ClusterHierarchy { clusters, groups, .. } = &mut self.hierarchy;
        members.iter().for_each(|&member| clusters[member].parent = Some(number));
        let sources = members.iter().filter_map(|&member| Some(groups[clusters[member].source? as usize]));
        let own = members.iter().map(|&member| &clusters[member]).chain(&clusters[first_made..]);
        let bounds = sphere_around(own.map(|it| it.bounds).chain(sources.clone().map(|it| it.bounds)));
        let error = sources.map(|source| source.error).fold(0.0, f32::max) + own_error;
        groups.push(ClusterGroup::new(bounds, error.max(round_error)));
    }
}

fn vertices_of(geometry: &Geometry) -> Vec<Vertex> {
    let points = meshopt::generate_position_remap(&adapter(&geometry.positions));
    let vertex = |(number, point): (usize, u32)| Vertex {
        position: geometry.positions[number],
        normal: geometry.normals[number],
        tangent: geometry.tangents.get(number).copied().unwrap_or_default(),
        uv: geometry.uvs[0].get(number).copied().unwrap_or_default(),
        point,
        chart: 0,
    };
    // The coarser clusters add some, and to grow would copy them all.
    let mut vertices = Vec::with_capacity(2 * points.len());
    vertices.extend(points.into_iter().enumerate().map(vertex));
    vertices
}

/// None if too little of it can go.
fn simplify(triangles: impl Iterator<Item = Triangle>, round: &Round) -> Option<Simplified> {
    let (mut of_cards, of_solids): (Vec<_>, Vec<_>) = triangles.partition(|triangle| round.card_of(triangle).is_some());
    let mut simplified = Simplified::default();
    cards::merge(&mut of_cards, round, &mut simplified);
    let limit = (MAX_KEPT_SHARE * (of_cards.len() + of_solids.len()) as f32) as usize;
    solids::collapse(&of_solids, limit.checked_sub(simplified.triangles.len())?, round, &mut simplified)?;
    Some(simplified)
}

/// Cuts triangles into clusters, by halving their box. On proxies meshopt's meshlets save no more, and take far longer.
fn split(triangles: &[Triangle], position: impl Fn(u32) -> Vec3) -> Vec<Vec<Triangle>> {
    let mut placed: Vec<(Vec3, u32)> =
        triangles.iter().zip(0..).map(|(triangle, number)| (triangle.map(&position).iter().sum(), number)).collect();
    let ranges = halve_until(&mut placed, MAX_CLUSTER_TRIANGLES);
    let mut cluster_of = vec![0u32; triangles.len()];
    for (cluster, range) in (0..).zip(&ranges) {
        range.iter().for_each(|&(_, number)| cluster_of[number as usize] = cluster);
    }
    // They keep their order, which suits the GPU's vertex cache already.
    let mut clusters: Vec<Vec<Triangle>> = ranges.iter().map(|range| Vec::with_capacity(range.len())).collect();
    triangles.iter().zip(cluster_of).for_each(|(triangle, cluster)| clusters[cluster as usize].push(*triangle));
    clusters
}

fn sphere_around(spheres: impl Iterator<Item = Sphere> + Clone) -> Sphere {
    let extremes = spheres.clone().flat_map(|it| [-it.radius, it.radius].map(|reach| Vec3::from(it.center) + reach));
    let (min, max) = box_around(extremes);
    let center = min.midpoint(max);
    let radius = spheres.map(|it| center.distance(it.center.into()) + it.radius).fold(0.0, f32::max);
    Sphere { center: center.into(), radius: radius * SPHERE_SLACK }
}
