//! Collapses the edges of a group's surfaces, and measures how far that moved them.

use glam::Vec3;
use meshopt::{SimplifyOptions, SimplifyVertex};
use rustc_hash::FxHashMap;

use super::distance::TriangleSet;
use super::{ERROR_ALLOWANCE, Round, Simplified, Triangle};
use crate::shape::{DisjointSets, Renumbering, adapter};

/// A group with one vertex, a *wedge*, for each point and region. So its only seams are the borders of regions.
struct WedgeMesh {
    triangles: Vec<Triangle>,
    positions: Vec<Vec3>,
    flags: Vec<SimplifyVertex>,
    /// Each has the first wedge at its point.
    twins: Vec<u32>,
    /// These are the vertices that each wedge stands for.
    vertices: Lists,
}

/// A short list of numbers for each wedge, without an allocation for each.
struct Lists {
    lasts: Vec<Option<u32>>,
    /// Each has the entry before it in its list.
    entries: Vec<(u32, Option<u32>)>,
}

impl Lists {
    fn new(wedges: usize) -> Self {
        Self { lasts: vec![None; wedges], entries: Vec::with_capacity(wedges) }
    }

    fn push(&mut self, wedge: u32, number: u32) {
        let before = self.lasts[wedge as usize].replace(self.entries.len() as u32);
        self.entries.push((number, before));
    }

    /// The latest comes first.
    fn of(&self, wedge: u32) -> impl Iterator<Item = u32> {
        let entries = std::iter::successors(self.lasts[wedge as usize], |&entry| self.entries[entry as usize].1);
        entries.map(|entry| self.entries[entry as usize].0)
    }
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
        let triangles = triangles.iter().map(|&[a, b, c]| [wedge_of(a), wedge_of(b), wedge_of(c)]).collect();
        Self { triangles, positions, flags, twins, vertices }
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

    fn collapsed(&self, error: f32) -> Vec<Triangle> {
        let options = SimplifyOptions::ErrorAbsolute | SimplifyOptions::Permissive | SimplifyOptions::PreserveFolds;
        let positions = adapter(&self.positions);
        let indices = meshopt::simplify_with_locks(
            self.triangles.as_flattened(),
            &positions,
            &self.flags,
            0,
            error,
            options,
            None,
        );
        indices.as_chunks().0.to_vec()
    }

    /// Gives each point the radius of its connected surface if nothing is left of that, and otherwise infinity.
    fn vanished_radii(&self, coarse: &[Triangle]) -> Vec<f32> {
        let count = self.positions.len();
        let mut sets = DisjointSets::of_triangles(count, self.triangles.iter().map(|triangle| self.points(triangle)));
        let roots: Vec<usize> = self.twins.iter().map(|&twin| sets.root(twin) as usize).collect();
        let mut boxes = vec![[Vec3::MAX, Vec3::MIN]; count];
        for (&root, &position) in roots.iter().zip(&self.positions) {
            boxes[root] = [boxes[root][0].min(position), boxes[root][1].max(position)];
        }
        coarse.iter().for_each(|triangle| boxes[roots[triangle[0] as usize]][1] = Vec3::INFINITY);
        roots.into_iter().map(|root| boxes[root][0].distance(boxes[root][1]) / 2.0).collect()
    }

    fn lock(&mut self, points: &[u32]) {
        points.iter().for_each(|&point| self.flags[point as usize] |= SimplifyVertex::Lock);
        for (wedge, &twin) in self.twins.iter().enumerate() {
            let lock = self.flags[twin as usize] & SimplifyVertex::Lock;
            self.flags[wedge] |= lock;
        }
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

/// A collapsed mesh, with what it takes to measure it against the fine one.
struct Attempt {
    triangles: Vec<Triangle>,
    /// Each triangle has the number of the fine one that it is, if it is unchanged.
    originals: Vec<Option<usize>>,
    /// The fine triangles that are gone.
    removed: Vec<Triangle>,
    vanished_radii: Vec<f32>,
    surface: TriangleSet,
    /// How far the farthest point that is gone lies from the surface, though at least half the round's error.
    point_error: f32,
    /// These points lie further than is allowed.
    strays: Vec<u32>,
}

impl Attempt {
    /// None if more than `limit` triangles remain.
    fn of(mesh: &WedgeMesh, error: f32, limit: usize) -> Option<Self> {
        let triangles = Some(mesh.collapsed(error)).filter(|coarse| coarse.len() <= limit)?;
        let originals = mesh.originals(&triangles);
        let mut is_kept = vec![false; mesh.triangles.len()];
        originals.iter().flatten().for_each(|&number| is_kept[number] = true);
        let removed = mesh.triangles.iter().zip(is_kept).filter(|(_, is_kept)| !is_kept);
        let mut attempt = Self {
            removed: removed.map(|(triangle, _)| *triangle).collect(),
            vanished_radii: mesh.vanished_radii(&triangles),
            surface: TriangleSet::of(triangles.iter().map(|triangle| mesh.corners(triangle))),
            triangles,
            originals,
            point_error: 0.5 * error,
            strays: Vec::new(),
        };
        attempt.measure_points(mesh, ERROR_ALLOWANCE * error);
        Some(attempt)
    }

    /// `at` lies on the fine surface that `wedge` belongs to. A result below `enough` is only a bound.
    fn distance(&mut self, at: Vec3, wedge: u32, enough: f32) -> f32 {
        let radius = self.vanished_radii[wedge as usize];
        if radius <= enough { radius } else { self.surface.distance(at, enough).min(radius) }
    }

    fn measure_points(&mut self, mesh: &WedgeMesh, allowance: f32) {
        let mut is_known = vec![false; mesh.positions.len()];
        self.triangles.iter().flat_map(|it| mesh.points(it)).for_each(|point| is_known[point as usize] = true);
        for number in 0..self.removed.len() {
            for point in mesh.points(&self.removed[number]) {
                if !std::mem::replace(&mut is_known[point as usize], true) {
                    let own = self.distance(mesh.positions[point as usize], point, self.point_error.min(allowance));
                    self.point_error = self.point_error.max(own);
                    self.strays.extend((own > allowance).then_some(point));
                }
            }
        }
    }

    /// How far the two surfaces lie apart, at their vertices and in their triangles.
    fn deviation(&mut self, mesh: &WedgeMesh) -> f32 {
        let mut worst = self.point_error;
        for triangle in std::mem::take(&mut self.removed) {
            worst = worst.max(self.distance(centre(mesh.corners(&triangle)), triangle[0], worst));
        }
        let mut to_fine = TriangleSet::of(mesh.triangles.iter().map(|triangle| mesh.corners(triangle)));
        for (triangle, _) in self.triangles.iter().zip(&self.originals).filter(|(_, original)| original.is_none()) {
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
    let mut attempt = Attempt::of(&mesh, round.error, limit)?;
    // To a quadric, the tip of a pole is worth no more than the pole is thick.
    if !attempt.strays.is_empty() {
        mesh.lock(&attempt.strays);
        attempt = Attempt::of(&mesh, round.error, limit)?;
    }
    simplified.error = simplified.error.max(attempt.deviation(&mesh));

    let Attempt { triangles: coarse, originals, .. } = attempt;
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
                let add = || simplified.add_vertex(round.charts.get(chart).vertex_at(other), round);
                *made.entry((other.point, chart)).or_insert_with(add)
            })
        });
        simplified.triangles.push(corners);
    }
    Some(())
}
