//! Collapses the edges of a group's surfaces, and measures how far that moved them.

use glam::Vec3;
use meshopt::{SimplifyOptions, SimplifyVertex};
use rustc_hash::FxHashMap;

use super::Triangle;
use super::distance::TriangleSet;
use super::round::{Round, Simplified};
use crate::shape::{DisjointSets, Lists, Renumbering, adapter};

/// A group with one vertex, a *wedge*, for each point and region. So its only seams are the borders of regions.
struct WedgeMesh {
    triangles: Vec<Triangle>,
    positions: Vec<Vec3>,
    flags: Vec<SimplifyVertex>,
    /// Each has the first wedge at its point.
    twins: Vec<u32>,
    /// These are the vertices that each wedge stands for.
    vertices: Lists<u32>,
    /// Each has the first wedge of its connected surface.
    components: Vec<u32>,
}

impl WedgeMesh {
    fn of(triangles: &[Triangle], round: &Round) -> Self {
        let capacity = 3 * triangles.len();
        let mut positions = Vec::with_capacity(capacity);
        let mut flags = Vec::with_capacity(capacity);
        let mut twins = Vec::with_capacity(capacity);
        let mut vertices = Lists::new(capacity);
        // Each wedge has its region, and the next wedge at its point.
        let mut links: Vec<(u32, Option<u32>)> = Vec::with_capacity(capacity);
        let mut firsts = Renumbering::new(round.vertices.len());
        let mut find_wedge = |number: u32| {
            let vertex = round.vertex(number);
            let region = round.charts.region_of(vertex.chart);
            let new = positions.len() as u32;
            let first = firsts.get_or_insert_with(vertex.point, || new);
            let mut wedge = first;
            while wedge != new && links[wedge as usize].0 != region {
                wedge = *links[wedge as usize].1.get_or_insert(new);
            }
            if wedge == new {
                let is_locked = round.is_locked[vertex.point as usize];
                positions.push(vertex.position);
                flags.push(if is_locked { SimplifyVertex::Lock } else { SimplifyVertex::None });
                twins.push(first);
                links.push((region, None));
                if first != wedge {
                    [first, wedge].into_iter().for_each(|it| flags[it as usize] |= SimplifyVertex::Protect);
                }
            }
            vertices.push(wedge, number);
            wedge
        };
        let mut known = Renumbering::new(round.vertices.len());
        let mut wedge_of = |number: u32| known.get_or_insert_with(number, || find_wedge(number));
        let triangles: Vec<Triangle> =
            triangles.iter().map(|&[a, b, c]| [wedge_of(a), wedge_of(b), wedge_of(c)]).collect();
        let points = triangles.iter().map(|triangle| triangle.map(|wedge| twins[wedge as usize]));
        let sets = DisjointSets::of_triangles(twins.len(), points);
        let components = twins.iter().map(|&twin| sets.root(twin)).collect();
        Self { triangles, positions, flags, twins, vertices, components }
    }

    fn corners(&self, triangle: &Triangle) -> [Vec3; 3] {
        let [a, b, c] = *triangle;
        [self.positions[a as usize], self.positions[b as usize], self.positions[c as usize]]
    }

    fn points(&self, triangle: &Triangle) -> Triangle {
        triangle.map(|wedge| self.twins[wedge as usize])
    }

    /// Says of each coarse triangle which of these it is, if it is unchanged.
    fn originals(&self, coarse: &[Triangle]) -> Vec<Option<usize>> {
        // The simplifier keeps the order of a triangle's corners.
        let mut starting = Lists::new(self.positions.len());
        (0..).zip(&self.triangles).for_each(|(number, triangle)| starting.push(triangle[0], number));
        let original = |triangle: &Triangle| {
            starting.of(triangle[0]).map(|number| number as usize).find(|&number| self.triangles[number] == *triangle)
        };
        coarse.iter().map(original).collect()
    }

    fn collapsed(&self, triangles: &[Triangle], error: f32) -> Vec<Triangle> {
        let mut options = SimplifyOptions::ErrorAbsolute | SimplifyOptions::Permissive | SimplifyOptions::PreserveFolds;
        options.set(SimplifyOptions::Sparse, triangles.len() < self.triangles.len());
        let positions = adapter(&self.positions);
        let indices =
            meshopt::simplify_with_locks(triangles.as_flattened(), &positions, &self.flags, 0, error, options, None);
        indices.as_chunks().0.to_vec()
    }

    /// Collapses the surfaces that these points belong to once more, with the points locked.
    fn collapse_again(&mut self, coarse: &mut Vec<Triangle>, points: &[u32], error: f32) {
        let mut is_redone = vec![false; self.positions.len()];
        for &point in points {
            self.flags[point as usize] |= SimplifyVertex::Lock;
            is_redone[self.components[point as usize] as usize] = true;
        }
        for (wedge, &twin) in self.twins.iter().enumerate() {
            let lock = self.flags[twin as usize] & SimplifyVertex::Lock;
            self.flags[wedge] |= lock;
        }
        let is_redone = |triangle: &Triangle| is_redone[self.components[triangle[0] as usize] as usize];
        let fine: Vec<Triangle> = self.triangles.iter().copied().filter(is_redone).collect();
        coarse.retain(|triangle| !is_redone(triangle));
        coarse.extend(self.collapsed(&fine, error));
    }

    /// Gives each point the size of its connected surface if nothing is left of that, and otherwise infinity.
    fn vanished_sizes(&self, coarse: &[Triangle]) -> Vec<f32> {
        let mut boxes = vec![[Vec3::MAX, Vec3::MIN]; self.positions.len()];
        for (&component, &position) in self.components.iter().zip(&self.positions) {
            let [min, max] = &mut boxes[component as usize];
            *min = min.min(position);
            *max = max.max(position);
        }
        coarse.iter().for_each(|it| boxes[self.components[it[0] as usize] as usize][1] = Vec3::INFINITY);
        self.components.iter().map(|&it| boxes[it as usize]).map(|[min, max]| min.distance(max)).collect()
    }

    /// Of the charts at a new triangle's corners, it takes one that is large and faces as the triangle does.
    fn best_chart(&self, triangle: &Triangle, round: &Round, scores: &mut Vec<(u32, f32)>) -> u32 {
        let [a, b, c] = self.corners(triangle);
        let (normal, twice_area) = (b - a).cross(c - a).normalize_and_length();
        scores.clear();
        for vertex in triangle.iter().flat_map(|&wedge| self.vertices.of(wedge)) {
            let number = round.vertex(vertex).chart;
            let chart = round.charts.get(number);
            let score = chart.area.min(twice_area) * chart.normal.dot(normal).max(0.05).powi(2);
            match scores.iter_mut().find(|(known, _)| *known == number) {
                Some((_, sum)) => *sum += score,
                None => scores.push((number, score)),
            }
        }
        scores.iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("each wedge has a vertex").0
    }
}

/// A collapsed mesh, to measure the fine one against.
struct CoarseSurface<'a> {
    mesh: &'a WedgeMesh,
    triangles: &'a [Triangle],
    vanished_sizes: Vec<f32>,
    set: TriangleSet,
}

impl<'a> CoarseSurface<'a> {
    fn of(mesh: &'a WedgeMesh, triangles: &'a [Triangle]) -> Self {
        let set = TriangleSet::of(triangles.iter().map(|triangle| mesh.corners(triangle)));
        Self { mesh, triangles, vanished_sizes: mesh.vanished_sizes(triangles), set }
    }

    /// `at` lies on the fine surface that `wedge` belongs to. A result below `enough` is only a bound.
    fn distance(&mut self, at: Vec3, wedge: u32, enough: f32) -> f32 {
        let size = self.vanished_sizes[wedge as usize];
        if size <= enough { size } else { self.set.distance(at, enough).min(size) }
    }

    fn removed_points(&self) -> Vec<u32> {
        let mut is_kept = vec![false; self.mesh.positions.len()];
        self.triangles.iter().flat_map(|it| self.mesh.points(it)).for_each(|point| is_kept[point as usize] = true);
        let is_removed = |&wedge: &u32| self.mesh.twins[wedge as usize] == wedge && !is_kept[wedge as usize];
        (0..is_kept.len() as u32).filter(is_removed).collect()
    }

    fn points_beyond(mut self, allowance: f32) -> Vec<u32> {
        let mut points = self.removed_points();
        points.retain(|&point| self.distance(self.mesh.positions[point as usize], point, allowance) > allowance);
        points
    }

    /// How far the two surfaces lie apart, at their vertices and in their triangles, though at least `least`.
    fn deviation(mut self, originals: &[Option<usize>], least: f32) -> f32 {
        let mesh = self.mesh;
        let mut worst = least;
        for point in self.removed_points() {
            worst = worst.max(self.distance(mesh.positions[point as usize], point, worst));
        }
        let mut is_kept = vec![false; mesh.triangles.len()];
        originals.iter().flatten().for_each(|&number| is_kept[number] = true);
        for (triangle, _) in mesh.triangles.iter().zip(is_kept).filter(|(_, is_kept)| !is_kept) {
            worst = worst.max(self.distance(centre(mesh.corners(triangle)), triangle[0], worst));
        }
        let mut to_fine = TriangleSet::of(mesh.triangles.iter().map(|triangle| mesh.corners(triangle)));
        for (triangle, _) in self.triangles.iter().zip(originals).filter(|(_, original)| original.is_none()) {
            worst = worst.max(to_fine.distance(centre(mesh.corners(triangle)), worst));
        }
        worst
    }
}

fn centre([a, b, c]: [Vec3; 3]) -> Vec3 {
    (a + b + c) / 3.0
}

/// Adds what remains of the triangles to `simplified`. None if that would be more than `limit`.
pub(super) fn collapse(triangles: &[Triangle], limit: usize, round: &Round, simplified: &mut Simplified) -> Option<()> {
    if triangles.is_empty() {
        return Some(());
    }
    let mut mesh = WedgeMesh::of(triangles, round);
    let mut coarse = mesh.collapsed(&mesh.triangles, round.error);
    if coarse.len() > limit {
        return None;
    }
    // To a quadric, the tip of a pole is worth no more than the pole is thick.
    let strays = CoarseSurface::of(&mesh, &coarse).points_beyond(round.error);
    if !strays.is_empty() {
        mesh.collapse_again(&mut coarse, &strays, round.error);
    }
    if coarse.len() > limit {
        return None;
    }
    let originals = mesh.originals(&coarse);
    let deviation = CoarseSurface::of(&mesh, &coarse).deviation(&originals, 0.5 * round.error);
    simplified.error = simplified.error.max(deviation);

    let mut made = FxHashMap::with_capacity_and_hasher(coarse.len(), Default::default());
    let mut scores = Vec::new();
    for (triangle, original) in coarse.iter().zip(originals) {
        if let Some(number) = original {
            simplified.triangles.push(triangles[number]);
            continue;
        }
        let chart = mesh.best_chart(triangle, round, &mut scores);
        let corners = triangle.map(|wedge| {
            let own = mesh.vertices.of(wedge).find(|&vertex| round.vertex(vertex).chart == chart);
            own.unwrap_or_else(|| {
                let other = round.vertex(mesh.vertices.of(wedge).next().expect("each wedge has a vertex"));
                let add = || simplified.add_vertex(round.charts.vertex_at(chart, other, round.vertices), round);
                *made.entry((other.point, chart)).or_insert_with(add)
            })
        });
        simplified.triangles.push(corners);
    }
    Some(())
}
