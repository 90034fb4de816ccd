//! One draw's hierarchy as it grows, with the bounds of its clusters and groups.

use std::ops::Range;

use glam::Vec3;
use wpd_base::CompactSort;
use wpd_scene::{Detail, Geometry};
use wpd_streaming::{Cluster, ClusterGroup, ClusterHierarchy, Sphere};

use super::Triangle;
use crate::ClusterCounts;
use crate::shape::box_around;

/// A sphere is a trifle larger than it must be, so that rounding never lets anything stick out.
const SPHERE_SLACK: f32 = 1.0001;

pub(super) struct DrawClusters<'a> {
    /// The coarser clusters' vertices are appended to it. Its indices are replaced at the end.
    pub(super) geometry: &'a mut Geometry,
    own_vertices: usize,
    /// They are in the order of their clusters.
    finest: Vec<Triangle>,
    coarse: Vec<Triangle>,
    hierarchy: ClusterHierarchy,
}

impl<'a> DrawClusters<'a> {
    pub(super) fn new(geometry: &'a mut Geometry) -> Self {
        let count = geometry.triangles().len();
        Self {
            own_vertices: geometry.positions.len(),
            finest: Vec::with_capacity(count),
            coarse: Vec::with_capacity(count),
            hierarchy: ClusterHierarchy::default(),
            geometry,
        }
    }

    pub(super) fn triangles_of(&self, cluster: usize) -> &[Triangle] {
        let Cluster { first, count, source, .. } = self.hierarchy.clusters[cluster];
        match source {
            None => &self.finest[first as usize..][..count as usize],
            Some(_) => &self.coarse[first as usize - self.geometry.triangles().len()..][..count as usize],
        }
    }

    /// The largest error of these clusters.
    pub(super) fn error_of(&self, clusters: &[usize]) -> f32 {
        self.sources_of(clusters).map(|source| source.error).fold(0.0, f32::max)
    }

    fn sources_of(&self, clusters: &[usize]) -> impl Iterator<Item = &ClusterGroup> + Clone {
        clusters.iter().filter_map(|&it| Some(&self.hierarchy.groups[self.hierarchy.clusters[it].source? as usize]))
    }

    /// Returns their numbers. Each of the draw's triangles must be added once.
    pub(super) fn add_finest(&mut self, clusters: impl IntoIterator<Item: AsRef<[Triangle]>>) -> Range<usize> {
        self.add_clusters(clusters, None)
    }

    /// Returns the numbers of the clusters that it `made`. The error is from the full detail, in metres.
    pub(super) fn add_group(
        &mut self,
        members: &[usize],
        made: impl IntoIterator<Item: AsRef<[Triangle]>>,
        error: f32,
    ) -> Range<usize> {
        let number = self.hierarchy.groups.len() as u32;
        let made = self.add_clusters(made, Some(number));
        members.iter().for_each(|&member| self.hierarchy.clusters[member].parent = Some(number));
        let own = members.iter().copied().chain(made.clone()).map(|cluster| self.hierarchy.clusters[cluster].bounds);
        let bounds = sphere_around(own.chain(self.sources_of(members).map(|source| source.bounds)));
        let group = ClusterGroup::new(bounds, error.max(self.error_of(members)));
        self.hierarchy.groups.push(group);
        made
    }

    fn add_clusters(
        &mut self,
        clusters: impl IntoIterator<Item: AsRef<[Triangle]>>,
        source: Option<u32>,
    ) -> Range<usize> {
        let start = self.hierarchy.clusters.len();
        let before = source.map_or(0, |_| self.geometry.triangles().len());
        let list = if source.is_some() { &mut self.coarse } else { &mut self.finest };
        for triangles in clusters {
            let triangles = triangles.as_ref();
            let bounds = sphere_of(triangles, &self.geometry.positions);
            let first = (before + list.len()) as u32;
            self.hierarchy.clusters.push(Cluster::new(first, triangles.len() as u32, bounds, source));
            list.extend_from_slice(triangles);
        }
        start..self.hierarchy.clusters.len()
    }

    pub(super) fn finish(self) -> (Detail, ClusterCounts) {
        let Self { geometry, own_vertices, finest, coarse, mut hierarchy } = self;
        hierarchy.clusters.compact_sort_by_key(|cluster| cluster.first);
        let counts = ClusterCounts {
            clusters: hierarchy.clusters.len() as u64,
            coarse_triangles: coarse.len() as u64,
            coarse_vertices: (geometry.positions.len() - own_vertices) as u64,
        };
        geometry.indices = finest.into_flattened();
        (Detail::Clusters { hierarchy, coarse_indices: coarse.into_flattened() }, counts)
    }
}

fn sphere_of(triangles: &[Triangle], positions: &[Vec3]) -> Sphere {
    let corners = triangles.as_flattened().iter().map(|&vertex| positions[vertex as usize]);
    let (min, max) = box_around(corners.clone());
    let center = min.midpoint(max);
    let radius = corners.map(|corner| corner.distance_squared(center)).fold(0.0, f32::max).sqrt();
    Sphere { center: center.into(), radius: radius * SPHERE_SLACK }
}

fn sphere_around(spheres: impl Iterator<Item = Sphere> + Clone) -> Sphere {
    let extremes = spheres.clone().flat_map(|it| [-it.radius, it.radius].map(|reach| Vec3::from(it.center) + reach));
    let (min, max) = box_around(extremes);
    let center = min.midpoint(max);
    let radius = spheres.map(|it| center.distance(it.center.into()) + it.radius).fold(0.0, f32::max);
    Sphere { center: center.into(), radius: radius * SPHERE_SLACK }
}
