//! Simplifies a mesh round after round.
//!
//! Each round groups the coarsest clusters so far, simplifies every group to a larger error than the last round's with its
//! border locked, and cuts the result into new clusters. A group's error is measured, and added to that of its clusters.

use std::ops::Range;

use glam::Vec3;
use serde::{Deserialize, Serialize};
use wpd_base::{Weigh, parallel};
use wpd_scene::Geometry;

use super::charts::Charts;
use super::round::{Round, Simplified, Vertex};
use super::{CLUSTERS_A_GROUP, MAX_CLUSTER_TRIANGLES, MAX_KEPT_SHARE, Triangle};
use crate::context::Memo;
use crate::shape::{adapter, box_around, halve_until};

/// A chain's level is stored only where its neighbours' levels make that worth while, so it may save little by itself.
const MAX_KEPT_SHARE_IN_CHAIN: f32 = 0.95;
/// A chart keeps its corners while it is larger than a square of so many errors a side. The simplifier takes no account of
/// area, and would let a lawn sink into its paving as readily as a doorstep.
const MIN_HELD_CHART_ERRORS: f32 = 3.0;
/// A chart that is narrower than this share of the error may lose its texels. With more, windows vanish while they still show.
const MIN_CHART_WIDTH_ERRORS: f32 = 0.25;
/// Fewer would vanish from some sides. A chain may end in one card, since it shares its clusters with its neighbours.
const MIN_GROUP_CARDS: usize = 24;

/// The rounds, of which each aims at twice the error of the one before.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Schedule {
    pub(super) first_error: f32,
    pub(super) rounds: u32,
}

impl Schedule {
    /// It ends at a quarter of the size of the points' box.
    pub(super) fn for_mesh(first_error: f32, points: impl Iterator<Item = Vec3>) -> Self {
        let (min, max) = box_around(points);
        let mut schedule = Self { first_error, rounds: 0 };
        while schedule.error(schedule.rounds) < 0.25 * (max - min).max(Vec3::ZERO).length() {
            schedule.rounds += 1;
        }
        schedule
    }

    /// It ends with the first round whose error is larger than `size`.
    pub(super) fn until_past(self, size: f32) -> Self {
        let last = (0..self.rounds).find(|&round| self.error(round) > size);
        Self { rounds: last.map_or(self.rounds, |round| round + 1), ..self }
    }

    pub(super) fn error(self, round: u32) -> f32 {
        libm::ldexpf(self.first_error, round as i32)
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Form {
    /// Each level is one uncut cluster, and each group leads from one to the next.
    Chain,
    Clusters,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Group {
    pub(super) members: Vec<usize>,
    pub(super) made: Range<usize>,
    /// It is from the full detail, in the mesh's units.
    pub(super) error: f32,
    pub(super) round: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ClusterLods {
    pub(super) form: Form,
    /// Those in full detail come first, and then those of each group in turn.
    pub(super) clusters: Vec<Vec<Triangle>>,
    pub(super) groups: Vec<Group>,
    /// They are numbered on from the mesh's own.
    pub(super) new_vertices: Geometry,
    /// Each new vertex has one of the mesh's own in its chart.
    pub(super) chart_vertices: Vec<u32>,
}

impl Weigh for ClusterLods {
    fn weight(&self) -> usize {
        let triangles: usize = self.clusters.iter().map(Vec::len).sum();
        size_of::<Self>() + triangles * size_of::<Triangle>() + self.new_vertices.byte_size()
    }
}

impl Memo for ClusterLods {}

/// What is to be simplified.
pub(super) struct BaseMesh<'a> {
    pub(super) geometry: &'a Geometry,
    /// These vertices never move.
    pub(super) pinned: &'a [u32],
    pub(super) may_have_cards: bool,
}

impl ClusterLods {
    /// `clusters` hold the mesh's triangles.
    pub(super) fn of(mesh: &BaseMesh, clusters: Vec<Vec<Triangle>>, form: Form, schedule: Schedule) -> Self {
        let geometry = mesh.geometry;
        let mut vertices = vertices_of(geometry);
        let mut charts = Charts::of(&mut vertices, geometry.triangles(), mesh.may_have_cards);
        let roots = (0..clusters.len()).collect();
        let errors = vec![0.0; clusters.len()];
        let mut builder = LevelBuilder { form, vertices, clusters, errors, roots, groups: Vec::new() };
        let (min, max) = box_around(geometry.positions.iter().copied());
        for round in 0..schedule.until_past(min.distance(max)).rounds {
            let error = schedule.error(round);
            charts.merge_regions_narrower_than(MIN_CHART_WIDTH_ERRORS * error);
            builder.run_round(&charts, mesh.pinned, round, error);
            if builder.roots.is_empty() {
                break;
            }
        }
        let new = &builder.vertices[geometry.positions.len()..];
        Self {
            form,
            clusters: builder.clusters,
            groups: builder.groups,
            new_vertices: with_attributes_of(geometry, new),
            chart_vertices: new.iter().map(|vertex| charts.a_vertex_of(vertex.chart)).collect(),
        }
    }

    /// The clusters in full detail.
    pub(super) fn finest(&self) -> &[Vec<Triangle>] {
        &self.clusters[..self.groups.first().map_or(self.clusters.len(), |group| group.made.start)]
    }
}

struct LevelBuilder {
    form: Form,
    vertices: Vec<Vertex>,
    clusters: Vec<Vec<Triangle>>,
    /// There is one for each cluster.
    errors: Vec<f32>,
    /// These clusters have not been simplified yet.
    roots: Vec<usize>,
    groups: Vec<Group>,
}

impl LevelBuilder {
    fn points_of(&self, cluster: usize) -> impl Iterator<Item = u32> {
        self.clusters[cluster].as_flattened().iter().map(|&vertex| self.vertices[vertex as usize].point)
    }

    /// Sorts the roots into groups of neighbours.
    fn partition(&self, roots: Vec<usize>) -> Vec<Vec<usize>> {
        if roots.len() <= CLUSTERS_A_GROUP {
            return vec![roots];
        }
        let points: Vec<u32> = roots.iter().flat_map(|&root| self.points_of(root)).collect();
        let counts: Vec<u32> = roots.iter().map(|&root| 3 * self.clusters[root].len() as u32).collect();
        let positions: Vec<Vec3> = self.vertices.iter().map(|vertex| vertex.position).collect();
        let mut group_of = vec![0; roots.len()];
        let positions = adapter(&positions);
        let count =
            meshopt::partition_clusters_with_positions(&mut group_of, &points, &counts, &positions, CLUSTERS_A_GROUP);
        let mut groups = vec![Vec::new(); count];
        roots.into_iter().zip(group_of).for_each(|(root, group)| groups[group as usize].push(root));
        groups
    }

    /// Says of each point whether several groups have it.
    fn borders(&self, groups: &[Vec<usize>]) -> Vec<bool> {
        let mut is_shared = vec![false; self.vertices.len()];
        let mut owners = vec![None; self.vertices.len()];
        for (number, group) in (0u32..).zip(groups) {
            for point in group.iter().flat_map(|&cluster| self.points_of(cluster)) {
                is_shared[point as usize] |= *owners[point as usize].get_or_insert(number) != number;
            }
        }
        is_shared
    }

    fn run_round(&mut self, charts: &Charts, pinned: &[u32], number: u32, error: f32) {
        let roots = std::mem::take(&mut self.roots);
        let groups = self.partition(roots);
        let mut is_locked = self.borders(&groups);
        let corners = charts.corners_of_larger(MIN_HELD_CHART_ERRORS * error, &self.vertices);
        for point in corners.chain(pinned.iter().map(|&vertex| self.vertices[vertex as usize].point)) {
            is_locked[point as usize] = true;
        }
        let min_cards = if self.form == Form::Chain { 1 } else { MIN_GROUP_CARDS };
        let round = Round { vertices: &self.vertices, charts, is_locked: &is_locked, error, min_cards };
        let results = parallel::map(&groups, 1, |group| self.simplify(group, &round));
        let first_new = self.vertices.len() as u32;
        for (members, result) in groups.into_iter().zip(results) {
            let Some((simplified, mut made)) = result else {
                self.roots.extend(members);
                continue;
            };
            let shift = self.vertices.len() as u32 - first_new;
            let renumbered = |vertex: u32| if vertex < first_new { vertex } else { vertex + shift };
            made.iter_mut().flatten().for_each(|triangle| *triangle = triangle.map(renumbered));
            self.vertices
                .extend(simplified.new_vertices.iter().map(|it| Vertex { point: renumbered(it.point), ..*it }));
            let inherited = members.iter().map(|&member| self.errors[member]).fold(0.0, f32::max);
            // The round's error counts even where the surface has not moved, since its texels may have.
            let error = error.max(inherited + simplified.error);
            let first = self.clusters.len();
            self.clusters.extend(made);
            self.errors.resize(self.clusters.len(), error);
            self.roots.extend(first..self.clusters.len());
            self.groups.push(Group { members, made: first..self.clusters.len(), error, round: number });
        }
    }

    /// Also gives the clusters that the group became.
    fn simplify(&self, group: &[usize], round: &Round) -> Option<(Simplified, Vec<Vec<Triangle>>)> {
        let share = if self.form == Form::Chain { MAX_KEPT_SHARE_IN_CHAIN } else { MAX_KEPT_SHARE };
        let mut simplified = round.simplify(group.iter().flat_map(|&it| &self.clusters[it]).copied(), share)?;
        let triangles = std::mem::take(&mut simplified.triangles);
        let clusters = split(triangles, self.form, |vertex| simplified.position(vertex, round));
        Some((simplified, clusters))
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

fn with_attributes_of(like: &Geometry, vertices: &[Vertex]) -> Geometry {
    let mut geometry = Geometry::default();
    geometry.positions.extend(vertices.iter().map(|vertex| vertex.position));
    geometry.normals.extend(vertices.iter().map(|vertex| vertex.normal));
    if !like.tangents.is_empty() {
        geometry.tangents.extend(vertices.iter().map(|vertex| vertex.tangent));
    }
    if !like.uvs[0].is_empty() {
        geometry.uvs[0].extend(vertices.iter().map(|vertex| vertex.uv));
    }
    geometry
}

/// Cuts triangles into clusters, by halving their box. On proxies meshopt's meshlets save no more, and take far longer.
pub(super) fn split(triangles: Vec<Triangle>, form: Form, position: impl Fn(u32) -> Vec3) -> Vec<Vec<Triangle>> {
    if form == Form::Chain && !triangles.is_empty() {
        return vec![triangles];
    }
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
