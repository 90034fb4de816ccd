//! Puts the levels of a draw's islands together into one hierarchy.
//!
//! A large island has clusters of its own. Small neighbours share theirs, and take their next levels together.

use std::slice::Chunks;

use glam::{DAffine3, Vec3};
use wpd_scene::{Detail, Geometry, Primitive};

use super::clusters::DrawClusters;
use super::islands::{Island, PinnedPoints};
use super::levels::{BaseMesh, ClusterLods, Form, Schedule};
use super::{MAX_CLUSTER_TRIANGLES, MAX_GROUP_TRIANGLES, MAX_KEPT_SHARE, Triangle, may_have_cards};
use crate::ClusterCounts;
use crate::copies::scale_of;
use crate::shape::halve_until;

/// Levels, with the way from their mesh to the draw.
struct PlacedLevels<'a> {
    levels: &'a ClusterLods,
    /// These are the draw's numbers for the mesh's vertices, and for the new ones.
    vertices: Vec<u32>,
    is_mirrored: bool,
    scale: f32,
}

impl<'a> PlacedLevels<'a> {
    /// It appends the new vertices to the draw.
    fn new(levels: &'a ClusterLods, mut vertices: Vec<u32>, transform: &DAffine3, draw: &mut Geometry) -> Self {
        let first = draw.positions.len() as u32;
        draw.append(&levels.new_vertices, transform);
        vertices.extend(first..draw.positions.len() as u32);
        Self { levels, vertices, is_mirrored: transform.matrix3.determinant() < 0.0, scale: scale_of(transform) }
    }

    fn of_island(island: &Island, levels: &'a ClusterLods, draw: &mut Geometry) -> Self {
        let mut vertices = Vec::new();
        let mut ends = Vec::with_capacity(island.copies.len());
        for copy in &island.copies {
            vertices.extend(copy.first_vertex as u32..(copy.first_vertex + copy.geometry.positions.len()) as u32);
            ends.push(vertices.len() as u32);
        }
        let first_uv = draw.uvs[0].len();
        let placed = Self::new(levels, vertices, &island.transform(), draw);
        for (uv, &vertex) in draw.uvs[0][first_uv..].iter_mut().zip(&levels.chart_vertices) {
            *uv = island.copies[ends.partition_point(|&end| end <= vertex)].mesh.uv_in_atlas(*uv);
        }
        placed
    }

    fn place(&self, triangles: &[Triangle]) -> impl Iterator<Item = Triangle> {
        let number = |vertex: u32| self.vertices[vertex as usize];
        let wound = |&[a, b, c]: &Triangle| if self.is_mirrored { [a, c, b] } else { [a, b, c] };
        triangles.iter().map(wound).map(move |[a, b, c]| [number(a), number(b), number(c)])
    }

    fn place_each(&self, clusters: &[Vec<Triangle>]) -> impl Iterator<Item = Vec<Triangle>> {
        clusters.iter().map(|triangles| self.place(triangles).collect())
    }

    /// `numbers` are the draw's for its finest clusters.
    fn add_groups(&self, mut numbers: Vec<usize>, clusters: &mut DrawClusters) {
        let inherited = clusters.error_of(&numbers);
        for group in &self.levels.groups {
            let members: Vec<usize> = group.members.iter().map(|&member| numbers[member]).collect();
            let made = self.place_each(&self.levels.clusters[group.made.clone()]);
            numbers.extend(clusters.add_group(&members, made, inherited + group.error * self.scale));
        }
    }

    /// A chain's triangles after so many rounds, and their error in metres.
    fn after(&self, rounds: u32) -> (&[Triangle], f32) {
        let ClusterLods { clusters, groups, .. } = self.levels;
        let Some(group) = groups.iter().rfind(|group| group.round < rounds) else { return (&clusters[0], 0.0) };
        (clusters[group.made.clone()].first().map_or(&[], Vec::as_slice), group.error * self.scale)
    }

    fn is_coarsest_after(&self, rounds: u32) -> bool {
        self.levels.groups.last().is_none_or(|group| group.round < rounds)
    }
}

pub(super) fn pack<'a>(
    draw: &mut Primitive,
    islands: impl Iterator<Item = (&'a Island<'a>, &'a ClusterLods)>,
    pinned: &PinnedPoints,
    schedule: Schedule,
) -> (Detail, ClusterCounts) {
    let _span = tracing::info_span!("pack clusters").entered();
    let may_have_cards = may_have_cards(draw);
    let mut clusters = DrawClusters::new(&mut draw.geometry);
    let mut chains = Vec::new();
    let mut places: Vec<(Vec3, u32)> = Vec::new();
    for (island, levels) in islands {
        let placed = PlacedLevels::of_island(island, levels, clusters.geometry);
        if levels.form == Form::Chain {
            places.push((island.bounds.iter().sum(), chains.len() as u32));
            chains.push(placed);
        } else {
            let finest = clusters.add_finest(placed.place_each(levels.finest()));
            placed.add_groups(finest.collect(), &mut clusters);
        }
    }
    halve_until(&mut places, 1);
    let chains: Vec<&PlacedLevels> = places.iter().map(|&(_, number)| &chains[number as usize]).collect();
    // Only cards can go further together than each island does alone.
    let is_stalled = |&rounds: &u32| may_have_cards && chains.len() > 1 && is_mostly_coarsest(&chains, rounds);
    let rounds = (0..schedule.rounds).find(is_stalled).unwrap_or(schedule.rounds);
    let roots = add_chains(&chains, rounds, &mut clusters);
    if rounds < schedule.rounds {
        let rest = Schedule { first_error: schedule.error(rounds), rounds: schedule.rounds - rounds };
        simplify_together(roots, pinned, rest, &mut clusters);
    }
    clusters.finish()
}

fn triangles_after(chains: &[&PlacedLevels], rounds: u32) -> usize {
    chains.iter().map(|chain| chain.after(rounds).0.len()).sum()
}

fn is_mostly_coarsest(chains: &[&PlacedLevels], rounds: u32) -> bool {
    let coarsest = chains.iter().filter(|chain| chain.is_coarsest_after(rounds));
    2 * coarsest.map(|chain| chain.after(rounds).0.len()).sum::<usize>() > triangles_after(chains, rounds)
}

/// Adds so many rounds of the chains, whose neighbours follow each other. Returns the coarsest clusters.
fn add_chains(chains: &[&PlacedLevels], rounds: u32, clusters: &mut DrawClusters) -> Vec<usize> {
    if chains.len() > 1 && triangles_after(chains, rounds.saturating_sub(1)) > MAX_GROUP_TRIANGLES {
        let (low, high) = chains.split_at(chains.len() / 2);
        return [low, high].into_iter().flat_map(|half| add_chains(half, rounds, clusters)).collect();
    }
    let placed = || {
        let mut triangles = Vec::with_capacity(MAX_GROUP_TRIANGLES);
        chains.iter().for_each(|chain| triangles.extend(chain.place(chain.after(rounds).0)));
        triangles
    };
    if rounds == 0 {
        return clusters.add_finest(even_clusters(&placed())).collect();
    }
    let members = add_chains(chains, rounds - 1, clusters);
    let before: usize = members.iter().map(|&member| clusters.triangles_of(member).len()).sum();
    if members.is_empty() || triangles_after(chains, rounds) as f32 > MAX_KEPT_SHARE * before as f32 {
        return members;
    }
    let error = chains.iter().map(|chain| chain.after(rounds).1).fold(0.0, f32::max);
    clusters.add_group(&members, even_clusters(&placed()), error).collect()
}

fn even_clusters(triangles: &[Triangle]) -> Chunks<'_, Triangle> {
    let count = triangles.len().div_ceil(MAX_CLUSTER_TRIANGLES).max(1);
    triangles.chunks(triangles.len().div_ceil(count).max(1))
}

/// Takes these clusters for one mesh, so that the cards of different islands can merge.
fn simplify_together(roots: Vec<usize>, pinned: &PinnedPoints, schedule: Schedule, clusters: &mut DrawClusters) {
    let _span = tracing::info_span!("simplify islands together").entered();
    let indices: Vec<u32> =
        roots.iter().flat_map(|&root| clusters.triangles_of(root).as_flattened()).copied().collect();
    let geometry = clusters.geometry.subset(&indices);
    let mut vertices = vec![0; geometry.positions.len()];
    geometry.indices.iter().zip(indices).for_each(|(&own, of_draw)| vertices[own as usize] = of_draw);
    let mut triangles = geometry.triangles().iter().copied();
    let finest = roots.iter().map(|&root| triangles.by_ref().take(clusters.triangles_of(root).len()).collect());
    let mesh = BaseMesh { geometry: &geometry, pinned: &pinned.among(geometry.positions.iter()), may_have_cards: true };
    let levels = ClusterLods::of(&mesh, finest.collect(), Form::Clusters, schedule);
    PlacedLevels::new(&levels, vertices, &DAffine3::IDENTITY, clusters.geometry).add_groups(roots, clusters);
}
