//! Finds a proxy's charts again, and joins those that are too narrow to see into regions.
//!
//! A triangle that spanned two charts would show whatever lies between them in the atlas. So edges collapse only within
//! a region or along its border, and each new triangle takes all its texels from one chart.

use std::sync::OnceLock;

use glam::{Mat3, Vec2, Vec3};
use rustc_hash::FxHashMap;

use super::Triangle;
use super::round::Vertex;
use crate::shape::{DisjointSets, Lists};

/// An open surface of more triangles is no card.
const MAX_CARD_TRIANGLES: usize = 32;

#[derive(Clone, Copy)]
struct ChartBounds {
    area: f32,
    min: Vec3,
    max: Vec3,
}

impl ChartBounds {
    fn with(self, other: Self) -> Self {
        Self { area: self.area + other.area, min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    fn is_narrower_than(&self, width: f32) -> bool {
        self.area < width * self.min.distance(self.max)
    }
}

pub(super) struct Chart {
    pub(super) area: f32,
    pub(super) normal: Vec3,
    /// It is the first point of the card that it belongs to.
    pub(super) card: Option<u32>,
    /// Most charts never need it.
    projection: OnceLock<Box<Projection>>,
}

/// It leads from a place to a chart's texels.
struct Projection {
    /// It is the mean of the chart's vertices.
    middle: Vertex,
    /// These lead from a position's offset to that of its UV.
    gradients: [Vec3; 2],
    uv_box: [Vec2; 2],
}

impl Projection {
    /// It is fitted by least squares.
    fn of(vertices: &[&Vertex]) -> Self {
        let count = vertices.len() as f32;
        let position = vertices.iter().map(|it| it.position).sum::<Vec3>() / count;
        let uv = vertices.iter().map(|it| it.uv).sum::<Vec2>() / count;
        let mut spread = Mat3::ZERO;
        let mut moments = [Vec3::ZERO; 2];
        let mut uv_box = [Vec2::MAX, Vec2::MIN];
        for vertex in vertices {
            let offset = vertex.position - position;
            spread += Mat3::from_cols(offset * offset.x, offset * offset.y, offset * offset.z);
            moments = [0, 1].map(|axis| moments[axis] + offset * (vertex.uv - uv)[axis]);
            uv_box = [uv_box[0].min(vertex.uv), uv_box[1].max(vertex.uv)];
        }
        // A flat chart says nothing of what lies off its plane.
        let scale = 1.0 / (spread.x_axis.x + spread.y_axis.y + spread.z_axis.z).max(1e-12);
        let inverse = (spread.as_dmat3() * f64::from(scale) + glam::DMat3::IDENTITY * 1e-5).inverse().as_mat3();
        let normal = vertices.iter().map(|it| it.normal).sum::<Vec3>().normalize_or(vertices[0].normal);
        let [x, y, z, sign] = vertices[0].tangent;
        let tangent = crate::texture::tangent(normal.into(), [x, y, z].into()).extend(sign).to_array();
        let middle = Vertex { position, uv, normal, tangent, ..*vertices[0] };
        Self { middle, gradients: moments.map(|moment| inverse * (moment * scale)), uv_box }
    }
}

pub(super) struct Charts {
    charts: Vec<Chart>,
    /// These are the proxy's own vertices in each chart.
    members: Lists<u32>,
    /// These pairs share a border. Those that are best joined come first.
    neighbours: Vec<[u32; 2]>,
    regions: DisjointSets,
    /// Each chart has the number of the first chart of its region.
    roots: Vec<u32>,
    /// A region's is that of its first chart.
    extents: Vec<ChartBounds>,
}

impl Charts {
    /// It also gives each vertex its chart. A chart is what hangs together by its vertices.
    pub(super) fn of(vertices: &mut [Vertex], triangles: &[Triangle], may_have_cards: bool) -> Self {
        let sets = DisjointSets::of_triangles(vertices.len(), triangles.iter().copied());
        let mut extents = Vec::new();
        for number in 0..vertices.len() {
            let root = sets.root(number as u32) as usize;
            let position = vertices[number].position;
            let own = ChartBounds { area: 0.0, min: position, max: position };
            vertices[number].chart = if root == number { extents.len() as u32 } else { vertices[root].chart };
            match extents.get_mut(vertices[number].chart as usize) {
                Some(extent) => *extent = own.with(*extent),
                None => extents.push(own),
            }
        }
        let mut normals = vec![Vec3::ZERO; extents.len()];
        let mut cards = vec![None; extents.len()];
        let of_points = may_have_cards.then(|| cards_of_points(vertices, triangles));
        for triangle in triangles {
            let [a, b, c] = triangle.map(|vertex| &vertices[vertex as usize]);
            let cross = (b.position - a.position).cross(c.position - a.position);
            normals[a.chart as usize] += cross;
            extents[a.chart as usize].area += cross.length() / 2.0;
            cards[a.chart as usize] = of_points.as_ref().and_then(|cards| cards[a.point as usize]);
        }
        let chart = |((extent, normal), card): ((&ChartBounds, Vec3), _)| Chart {
            area: extent.area,
            normal: normal.normalize_or_zero(),
            card,
            projection: OnceLock::new(),
        };
        let charts: Vec<Chart> = extents.iter().zip(normals).zip(cards).map(chart).collect();
        let mut members = Lists::new(charts.len());
        (0..).zip(&*vertices).for_each(|(number, vertex)| members.push(vertex.chart, number));
        let neighbours = neighbours(vertices, triangles, &charts);
        let roots = (0..charts.len() as u32).collect();
        Self { regions: DisjointSets::new(charts.len()), roots, charts, members, neighbours, extents }
    }

    pub(super) fn get(&self, chart: u32) -> &Chart {
        &self.charts[chart as usize]
    }

    pub(super) fn a_vertex_of(&self, chart: u32) -> u32 {
        self.members.of(chart).next().expect("each chart has a vertex")
    }

    fn vertices_of<'a>(&self, chart: u32, all: &'a [Vertex]) -> Vec<&'a Vertex> {
        self.members.of(chart).map(|number| &all[number as usize]).collect()
    }

    /// Gives the chart a vertex at the place of another chart's. The UV stays among its own texels.
    pub(super) fn vertex_at(&self, chart: u32, other: &Vertex, all: &[Vertex]) -> Vertex {
        let fit = || Box::new(Projection::of(&self.vertices_of(chart, all)));
        let Projection { middle, gradients, uv_box } = **self.get(chart).projection.get_or_init(fit);
        let offset = Vec2::from(gradients.map(|gradient| gradient.dot(other.position - middle.position)));
        let uv = (middle.uv + offset).max(uv_box[0]).min(uv_box[1]);
        Vertex { position: other.position, point: other.point, uv, ..middle }
    }

    /// Gives four points that span each solid chart that is larger than a square of this side.
    pub(super) fn corners_of_larger(&self, side: f32, all: &[Vertex]) -> impl Iterator<Item = u32> {
        let large = (0..).zip(&self.charts).filter(move |(_, chart)| chart.card.is_none() && chart.area > side * side);
        large.flat_map(|(number, chart)| corners(&self.vertices_of(number, all), chart.normal))
    }

    pub(super) fn region_of(&self, chart: u32) -> u32 {
        self.roots[chart as usize]
    }

    pub(super) fn merge_regions_narrower_than(&mut self, width: f32) {
        self.neighbours.retain(|pair| {
            let [first, second] = pair.map(|chart| self.regions.root(chart));
            let extents = [first, second].map(|region| self.extents[region as usize]);
            let is_narrow = extents.iter().any(|extent| extent.is_narrower_than(width));
            if is_narrow && first != second {
                self.regions.join(first, second);
                self.extents[first.min(second) as usize] = extents[0].with(extents[1]);
            }
            !is_narrow && first != second
        });
        (0..).zip(&mut self.roots).for_each(|(number, root)| *root = self.regions.root(number));
    }
}

/// Gives each point that belongs to a small open surface the first point of that.
fn cards_of_points(vertices: &[Vertex], triangles: &[Triangle]) -> Vec<Option<u32>> {
    let points = |triangle: &Triangle| triangle.map(|vertex| vertices[vertex as usize].point);
    let sets = DisjointSets::of_triangles(vertices.len(), triangles.iter().map(points));
    let mut triangle_counts = vec![0; vertices.len()];
    let mut point_counts = vec![0; vertices.len()];
    triangles.iter().for_each(|triangle| triangle_counts[sets.root(points(triangle)[0]) as usize] += 1);
    let roots: Vec<usize> = (0..vertices.len() as u32).map(|point| sets.root(point) as usize).collect();
    roots.iter().for_each(|&root| point_counts[root] += 1);
    // By Euler's formula, a closed surface has at least 2V - 4 triangles.
    let is_card =
        |root: usize| triangle_counts[root] <= MAX_CARD_TRIANGLES && triangle_counts[root] + 4 < 2 * point_counts[root];
    roots.into_iter().map(|root| is_card(root).then_some(root as u32)).collect()
}

/// They are the ends of a long diagonal, and the farthest point on each side of that.
fn corners(vertices: &[&Vertex], normal: Vec3) -> [u32; 4] {
    let farthest = |reach: &dyn Fn(Vec3) -> f32| {
        let reaches = vertices.iter().map(|vertex| (reach(vertex.position), vertex));
        *reaches.max_by(|a, b| a.0.total_cmp(&b.0)).expect("each chart has a vertex").1
    };
    let middle = vertices.iter().map(|it| it.position).sum::<Vec3>() / vertices.len() as f32;
    let start = farthest(&|at| at.distance_squared(middle));
    let end = farthest(&|at| at.distance_squared(start.position));
    let across = (end.position - start.position).cross(normal);
    [start, end, farthest(&|at| at.dot(across)), farthest(&|at| -at.dot(across))].map(|vertex| vertex.point)
}

/// Long borders between charts that face alike come first.
fn neighbours(vertices: &[Vertex], triangles: &[Triangle], charts: &[Chart]) -> Vec<[u32; 2]> {
    // Each point has its edges to later points, each with a chart. That is several times quicker than a hash map of edges.
    let mut edges: Lists<(u32, u32)> = Lists::new(vertices.len());
    let mut lengths: FxHashMap<[u32; 2], f32> = FxHashMap::default();
    // Cards are merged whole, and need no regions.
    let of_solids = triangles.iter().filter(|it| charts[vertices[it[0] as usize].chart as usize].card.is_none());
    for ends in of_solids.flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]) {
        let [start, end] = ends.map(|vertex| &vertices[vertex as usize]);
        let from = start.point.min(end.point);
        let to = start.point.max(end.point);
        let known = edges.of(from).find(|edge| edge.0 == to);
        match known {
            Some((_, other)) if other == start.chart => {}
            Some((_, other)) => {
                let pair = [other.min(start.chart), other.max(start.chart)];
                *lengths.entry(pair).or_default() += start.position.distance(end.position);
            }
            None => edges.push(from, (to, start.chart)),
        }
    }
    let affinity = |(pair, length): ([u32; 2], f32)| {
        (length * (1.25 + charts[pair[0] as usize].normal.dot(charts[pair[1] as usize].normal)), pair)
    };
    let mut pairs: Vec<(f32, [u32; 2])> = lengths.into_iter().map(affinity).collect();
    pairs.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    pairs.into_iter().map(|(_, pair)| pair).collect()
}
