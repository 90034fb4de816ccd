//! Finds the lines along which the parts of a mesh meet. The parts on both sides of one get the same points.

use std::collections::{BTreeMap, BTreeSet};

use glam::Vec3;
use rustc_hash::{FxHashMap, FxHashSet};
use wpd_bake::point_key;
use wpd_scene::Geometry;

use crate::clip::PointKey;

/// Its lesser end comes first.
type Edge = [PointKey; 2];
/// What lies beyond a joint is no part of this mesh.
const BEYOND: usize = usize::MAX;

/// Each part is some geometries. `joints` are the vertices at which the mesh meets another.
pub(crate) fn find(parts: &[Vec<&Geometry>], joints: &FxHashSet<PointKey>) -> Vec<Vec<Vec<Vec3>>> {
    let mut owners: FxHashMap<PointKey, (usize, usize)> = FxHashMap::default();
    for (number, part) in parts.iter().enumerate() {
        for key in part.iter().flat_map(|geometry| &geometry.positions).map(|&position| point_key(position)) {
            let (last, count) = owners.entry(key).or_insert((BEYOND, usize::from(joints.contains(&key))));
            *count += usize::from(*last != number);
            *last = number;
        }
    }
    let sharers = |key: &PointKey| owners[key].1;
    let mut users: BTreeMap<Edge, BTreeSet<usize>> = BTreeMap::new();
    for (number, part) in parts.iter().enumerate() {
        let edges = part.iter().flat_map(|geometry| edges(geometry));
        for edge in edges.filter(|edge| edge.iter().all(|it| sharers(it) > 1)) {
            let users = users.entry(edge).or_default();
            users.insert(number);
            users.extend(edge.iter().all(|end| joints.contains(end)).then_some(BEYOND));
        }
    }
    let mut borders: BTreeMap<BTreeSet<usize>, Vec<Edge>> = BTreeMap::new();
    for (edge, users) in users.into_iter().filter(|(_, users)| users.len() > 1) {
        borders.entry(users).or_default().push(edge);
    }
    let mut seams = vec![Vec::new(); parts.len()];
    for (users, edges) in borders {
        let lines = polylines(&edges, |key| sharers(key) > 2);
        users.into_iter().filter(|&user| user != BEYOND).for_each(|user| seams[user].extend(lines.iter().cloned()));
    }
    let points = |line: Vec<PointKey>| line.into_iter().map(|key| Vec3::from(key.map(f32::from_bits))).collect();
    let sorted = |mut lines: Vec<Vec<PointKey>>| {
        lines.sort_unstable();
        lines.into_iter().map(points).collect()
    };
    seams.into_iter().map(sorted).collect()
}

fn edges(geometry: &Geometry) -> impl Iterator<Item = Edge> {
    geometry.triangles().iter().flat_map(|triangle| {
        let [a, b, c] = triangle.map(|index| point_key(geometry.positions[index as usize]));
        [[a, b], [b, c], [c, a]].map(|[from, to]| [from.min(to), from.max(to)])
    })
}

/// Joins the edges end to end. A line stops where it branches, and at each corner. A loop ends where it starts.
fn polylines(edges: &[Edge], is_corner: impl Fn(&PointKey) -> bool) -> Vec<Vec<PointKey>> {
    let mut neighbours: BTreeMap<PointKey, BTreeSet<PointKey>> = BTreeMap::new();
    for &[from, to] in edges {
        neighbours.entry(from).or_default().insert(to);
        neighbours.entry(to).or_default().insert(from);
    }
    let ends: BTreeSet<PointKey> =
        neighbours.iter().filter(|(key, next)| next.len() != 2 || is_corner(key)).map(|(key, _)| *key).collect();
    let starts: Vec<PointKey> = ends.iter().chain(neighbours.keys()).copied().collect();
    let mut lines = Vec::new();
    for start in starts {
        while !neighbours[&start].is_empty() {
            let mut line = vec![start];
            let mut here = start;
            while let Some(next) = neighbours.get_mut(&here).and_then(BTreeSet::pop_first) {
                neighbours.entry(next).or_default().remove(&here);
                line.push(next);
                here = next;
                if ends.contains(&here) {
                    break;
                }
            }
            lines.push(line);
        }
    }
    lines
}
