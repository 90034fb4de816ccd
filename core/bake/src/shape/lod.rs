//! One level of detail of a piece or a brick: bare triangles, before they have UVs.

use glam::Vec3;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wpd_base::{Digest, Weigh};

use super::threads::map_chunks;
use super::welding::cube_of;
use super::{DisjointSets, Renumbering, area_of, box_around};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Lod {
    #[serde(with = "wpd_base::as_bytes")]
    pub(crate) positions: Vec<Vec3>,
    /// There is one for each position. A triangle's corners agree.
    pub(crate) two_sided: Vec<bool>,
    pub(crate) triangles: Vec<[u32; 3]>,
    pub(crate) kind: LodKind,
    /// Roughly the farthest that it strays from the source, in the model's units.
    pub(crate) error: f32,
    /// The area that looks wrong, in the model's units, as a mean over the directions of view.
    pub(crate) visual_error: f32,
}

/// How the source's triangles relate to the LOD's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) enum LodKind {
    /// They are the same, one for one.
    Exact,
    /// They lie within the LOD's error of each other.
    #[default]
    Near,
    /// Each triangle is a card; this gives each card's source triangles.
    Cards(Vec<Vec<u32>>),
    /// Triangles 2k and 2k + 1 are card k, which shows segments of any number of copies.
    Clusters(Vec<CardCluster>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CardCluster {
    /// Its cards are those from this one up to the next cluster's.
    pub(crate) first_card: usize,
    /// The number of a copy, and of a segment of its part.
    pub(crate) segments: Vec<(u32, u32)>,
    /// Scales the coverage, since crossed cards each show all of their cluster.
    pub(crate) gain: f32,
}

impl CardCluster {
    pub(crate) fn with_card(clusters: &[Self], card: usize) -> &Self {
        &clusters[clusters.partition_point(|cluster| cluster.first_card <= card) - 1]
    }
}

impl Lod {
    /// Joins corners that fall in the same cube of side `grain`. Keeps every triangle, in order.
    pub(super) fn welded(triangles: impl Iterator<Item = ([Vec3; 3], bool)>, grain: f32) -> Self {
        let mut lod = Self::default();
        let mut known = FxHashMap::with_capacity_and_hasher(triangles.size_hint().0, Default::default());
        for (corners, two_sided) in triangles {
            let triangle = corners.map(|corner| {
                *known.entry((cube_of(corner, grain), two_sided)).or_insert_with(|| lod.add_vertex(corner, two_sided))
            });
            lod.triangles.push(triangle);
        }
        lod
    }

    /// Returns its number.
    #[inline]
    pub(crate) fn add_vertex(&mut self, position: Vec3, two_sided: bool) -> u32 {
        self.positions.push(position);
        self.two_sided.push(two_sided);
        self.positions.len() as u32 - 1
    }

    /// The least and the greatest corner.
    pub(crate) fn bounds(&self) -> (Vec3, Vec3) {
        box_around(self.positions.iter().copied())
    }

    /// It covers the triangles alone.
    pub(crate) fn digest(&self) -> Digest {
        let positions = Digest::quick(bytemuck::cast_slice(&self.positions));
        Digest::of(&(positions, Digest::quick(bytemuck::cast_slice(&self.triangles))))
    }

    pub(crate) fn area(&self) -> f32 {
        let area = |triangle: &[u32; 3]| area_of(triangle.map(|vertex| self.positions[vertex as usize]));
        map_chunks(&self.triangles, |chunk| chunk.iter().map(area).sum::<f32>()).into_iter().sum()
    }

    /// The error that a collapse may add and keep within the tolerance. Errors add as squares.
    pub(super) fn error_left(&self, tolerance: f32) -> f32 {
        if self.error == 0.0 { tolerance } else { (tolerance * tolerance - self.error * self.error).max(0.0).sqrt() }
    }

    /// Their vertices stay apart.
    pub(super) fn append(&mut self, other: &Self) {
        let first = self.positions.len() as u32;
        self.triangles.extend(other.triangles.iter().map(|triangle| triangle.map(|vertex| first + vertex)));
        self.positions.extend(&other.positions);
        self.two_sided.extend(&other.two_sided);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.triangles.is_empty()
    }

    #[inline]
    pub(crate) fn corners(&self, triangle: usize) -> [Vec3; 3] {
        let [a, b, c] = self.triangles[triangle];
        [self.positions[a as usize], self.positions[b as usize], self.positions[c as usize]]
    }

    pub(crate) fn is_two_sided(&self, triangle: usize) -> bool {
        self.two_sided[self.triangles[triangle][0] as usize]
    }

    /// The same without what has collapsed or is unused.
    pub(super) fn compacted(&self) -> Self {
        self.filtered(|_| true)
    }

    /// Those of its triangles that are wanted, by their numbers, without what has collapsed or is unused.
    pub(crate) fn filtered(&self, is_wanted: impl Fn(usize) -> bool) -> Self {
        let mut kept = vec![0; self.triangles.len()];
        let mut count = 0;
        // It has no branch, which could not be predicted.
        for (number, [a, b, c]) in (0..).zip(&self.triangles) {
            kept[count] = number;
            count += usize::from((a != b) & (b != c) & (c != a) & is_wanted(number as usize));
        }
        let (lod, _) = self.extract(&kept[..count]);
        Self { error: self.error, visual_error: self.visual_error, ..lod }
    }

    /// Those of its triangles as a mesh of their own, and the number here of each vertex of that.
    pub(crate) fn extract(&self, triangles: &[u32]) -> (Self, Vec<u32>) {
        let mut numbers = Renumbering::new(self.positions.len());
        let renumbered = |&triangle: &u32| {
            let [a, b, c] = self.triangles[triangle as usize];
            [numbers.number_of(a), numbers.number_of(b), numbers.number_of(c)]
        };
        let triangles = triangles.iter().map(renumbered).collect();
        let origins = numbers.origins().to_vec();
        let positions = origins.iter().map(|&old| self.positions[old as usize]).collect();
        let two_sided = origins.iter().map(|&old| self.two_sided[old as usize]).collect();
        (Self { positions, two_sided, triangles, ..Self::default() }, origins)
    }

    /// Gives each triangle the lowest-numbered vertex that it is connected to.
    pub(crate) fn components(&self) -> Vec<u32> {
        let sets = DisjointSets::of_triangles(self.positions.len(), self.triangles.iter().copied());
        self.triangles.iter().map(|triangle| sets.root(triangle[0])).collect()
    }
}

impl Weigh for Lod {
    fn weight(&self) -> usize {
        let assigned = match &self.kind {
            LodKind::Exact | LodKind::Near => 0,
            LodKind::Cards(cards) => cards.iter().map(|members| size_of_val(&members[..])).sum(),
            LodKind::Clusters(clusters) => clusters.iter().map(|it| size_of_val(&it.segments[..])).sum(),
        };
        (self.positions.len() + self.triangles.len()) * 16 + assigned
    }
}
