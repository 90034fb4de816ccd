//! Morphs landscape toward its next level, and stitches each tile's sides to those of its neighbours.
//!
//! A side has all the vertices that a coarser neighbour's has. So the finer of the two can lay its other vertices on
//! the coarser one's line, whatever their levels and however far each has morphed.

use serde::{Deserialize, Serialize};

use crate::{Source, Streamer, Target};

/// A cell starts to morph at this share of its loading range, and has finished at the whole.
const MORPH_START: f64 = 0.6;
/// Two sides meet if their ends are within this share of the distance between samples.
const MEETING_SAMPLES: f64 = 0.25;
/// A stitched skirt keeps this share of its side's length, for the pinholes that rounding leaves along a shared line.
const SKIRT_SHARE: f64 = 1.0 / 2048.0;

/// One side of a tile, as a glTF primitive's `extras.wpd.sides` has it. Each list goes along the side.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TileSide {
    /// The samples that have a vertex, rising from 0.
    pub samples: Vec<u32>,
    /// The numbers of those vertices.
    pub vertices: Vec<u32>,
    /// The number of the skirt's vertex below each. It is empty where there is no skirt.
    pub skirt: Vec<u32>,
}

impl TileSide {
    /// An engine that makes its own mesh of a tile describes the sides with it.
    pub fn new(samples: Vec<u32>, vertices: Vec<u32>, skirt: Vec<u32>) -> Self {
        Self { samples, vertices, skirt }
    }
}

/// The landscape of one model.
#[derive(Clone, Debug)]
pub struct Terrain {
    origin: [f64; 3],
    positions: Vec<[f32; 3]>,
    displacements: Vec<[f32; 3]>,
    sides: Vec<TileSide>,
}

/// The parts of a [`Terrain`] do not fit each other.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[error("a landscape's sides or its morph do not fit its vertices")]
pub struct TerrainError;

/// Where the vertices of a [`Terrain`] are to be drawn.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TerrainPose {
    /// Each vertex moves by this share of its `_MORPH`.
    pub morph: f32,
    /// But these go to the given positions.
    pub stitched: Vec<(u32, [f32; 3])>,
}

impl Terrain {
    /// `origin` is the translation of the model's root node. `displacements` is its `_MORPH`, or empty if it has none.
    pub fn new(
        origin: [f64; 3],
        positions: Vec<[f32; 3]>,
        mut displacements: Vec<[f32; 3]>,
        sides: Vec<TileSide>,
    ) -> Result<Self, TerrainError> {
        if displacements.is_empty() {
            displacements.resize(positions.len(), [0.0; 3]);
        }
        let is_sound = |side: &TileSide| {
            side.samples.len() >= 2
                && side.samples[0] == 0
                && side.samples.is_sorted_by(|a, b| a < b)
                && side.vertices.len() == side.samples.len()
                && [0, side.samples.len()].contains(&side.skirt.len())
                && side.vertices.iter().chain(&side.skirt).all(|&vertex| (vertex as usize) < positions.len())
        };
        if displacements.len() != positions.len() || !sides.iter().all(is_sound) {
            return Err(TerrainError);
        }
        Ok(Self { origin, positions, displacements, sides })
    }

    /// Gives every vertex, for an engine that moves them on the CPU. The pose must be one that [`stitch`] gave for it.
    pub fn positions(&self, pose: &TerrainPose) -> Vec<[f32; 3]> {
        let mut positions: Vec<_> = (0..self.positions.len()).map(|vertex| self.morphed(vertex, pose.morph)).collect();
        for &(vertex, position) in &pose.stitched {
            positions[vertex as usize] = position;
        }
        positions
    }

    fn morphed(&self, vertex: usize, morph: f32) -> [f32; 3] {
        std::array::from_fn(|axis| self.positions[vertex][axis] + morph * self.displacements[vertex][axis])
    }
}

type Point = [f64; 3];

fn distance(from: Point, to: Point) -> f64 {
    (0..3).map(|axis| (to[axis] - from[axis]).powi(2)).sum::<f64>().sqrt()
}

fn between(from: Point, to: Point, share: f64) -> Point {
    std::array::from_fn(|axis| from[axis] + (to[axis] - from[axis]) * share)
}

struct ShownSide<'a> {
    /// It is the terrain's place among those that show.
    owner: usize,
    terrain: &'a Terrain,
    morph: f32,
    side: &'a TileSide,
}

impl ShownSide<'_> {
    /// It is in the world.
    fn point(&self, vertex: u32, morph: f32) -> Point {
        let local = self.terrain.morphed(vertex as usize, morph);
        std::array::from_fn(|axis| self.terrain.origin[axis] + f64::from(local[axis]))
    }

    fn ends(&self) -> [Point; 2] {
        [0, self.side.vertices.len() - 1].map(|end| self.point(self.side.vertices[end], 0.0))
    }

    fn quads(&self) -> u32 {
        self.side.samples[self.side.samples.len() - 1]
    }

    fn length(&self) -> f64 {
        let [first, last] = self.ends();
        distance(first, last)
    }

    /// It is the middle's place along a slanted axis, so that a row of tiles has no two alike.
    fn sort_key(&self) -> f64 {
        let [first, last] = self.ends();
        let [x, _, z] = between(first, last, 0.5);
        0.8 * x + 0.5437 * z
    }

    /// Gives its samples as `other` counts them, or None if they do not lie along one line.
    fn samples_along(&self, other: &Self, tolerance: f64) -> Option<Vec<u32>> {
        let [first, last] = self.ends();
        let meets = |ends: [Point; 2]| ends.into_iter().zip(other.ends()).all(|(a, b)| distance(a, b) <= tolerance);
        if self.quads() != other.quads() {
            None
        } else if meets([first, last]) {
            Some(self.side.samples.clone())
        } else {
            meets([last, first]).then(|| self.side.samples.iter().map(|sample| self.quads() - sample).collect())
        }
    }

    /// `line` has rising samples, each with its point.
    fn lay_on(&self, samples: &[u32], line: &[(u32, Point)], pose: &mut TerrainPose) {
        let local = |point: Point| std::array::from_fn(|axis| (point[axis] - self.terrain.origin[axis]) as f32);
        for (place, &sample) in samples.iter().enumerate() {
            let next = line.partition_point(|(known, _)| *known < sample).max(1);
            let (from_sample, from) = line[next - 1];
            let (to_sample, to) = line[next];
            let top = between(from, to, f64::from(sample - from_sample) / f64::from(to_sample - from_sample));
            let vertex = self.side.vertices[place];
            pose.stitched.push((vertex, local(top)));
            if let Some(&below) = self.side.skirt.get(place) {
                let [hung, foot] = [vertex, below].map(|it| self.point(it, 0.0));
                let share = (SKIRT_SHARE * self.length() / distance(hung, foot)).min(1.0);
                let folded = std::array::from_fn(|axis| top[axis] + (foot[axis] - hung[axis]) * share);
                pose.stitched.push((below, local(folded)));
            }
        }
    }
}

/// Does nothing unless they meet, and `fine` has every vertex that `coarse` has.
fn join(coarse: &ShownSide, fine: &ShownSide, tolerance: f64, poses: &mut [TerrainPose]) -> Option<()> {
    let samples = coarse.samples_along(fine, tolerance)?;
    let mut line = Vec::with_capacity(samples.len());
    for (&sample, &vertex) in samples.iter().zip(&coarse.side.vertices) {
        let twin = fine.side.vertices[fine.side.samples.binary_search(&sample).ok()?];
        let [(own, own_move), (other, other_move)] = [(coarse, vertex), (fine, twin)].map(|(side, vertex)| {
            let point = side.point(vertex, side.morph);
            (point, distance(point, side.point(vertex, 0.0)))
        });
        // Following whichever has moved further keeps the line steady when either side is swapped.
        line.push((sample, if own_move >= other_move { own } else { other }));
    }
    line.sort_by_key(|(sample, _)| *sample);
    coarse.lay_on(&samples, &line, &mut poses[coarse.owner]);
    fine.lay_on(&fine.side.samples, &line, &mut poses[fine.owner]);
    Some(())
}

/// Takes all the landscape that shows, each with its [morph](Streamer::morph), and gives a pose for each.
///
/// A side that meets another has its skirt folded away. Any other keeps it. Call it again when any of them changes.
pub fn stitch(shown: &[(&Terrain, f32)]) -> Vec<TerrainPose> {
    let mut poses: Vec<_> = shown.iter().map(|&(_, morph)| TerrainPose { morph, stitched: Vec::new() }).collect();
    let sides = shown.iter().enumerate().flat_map(|(owner, &(terrain, morph))| {
        terrain.sides.iter().map(move |side| ShownSide { owner, terrain, morph, side })
    });
    let mut sides: Vec<(f64, ShownSide)> = sides.map(|side| (side.sort_key(), side)).collect();
    sides.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (place, (key, side)) in sides.iter().enumerate() {
        let tolerance = MEETING_SAMPLES * side.length() / f64::from(side.quads());
        for (_, other) in sides[place + 1..].iter().take_while(|(other, _)| other - key <= tolerance) {
            let is_coarser = side.side.samples.len() <= other.side.samples.len();
            let [coarse, fine] = if is_coarser { [side, other] } else { [other, side] };
            join(coarse, fine, tolerance, &mut poses);
        }
    }
    poses
}

impl Streamer {
    /// How far the landscape in a cell's files should have turned into its next level's: from 0, to 1 before it is hidden.
    pub fn morph(&self, cell: &str, sources: &[Source]) -> f32 {
        let manifest = self.manifest();
        let cell = self.current.by_name.get(cell).map(|&index| &manifest.cells[index]);
        let Some(cell) = cell.filter(|cell| cell.square.is_some()) else { return 0.0 };
        let range = self.settings.range_of(&manifest.grids[cell.grid]);
        let shares = sources.iter().filter(|source| source.target == Target::Activated).flat_map(|source| {
            let distance = cell.bounds.distance_to(source.position);
            source.shapes.iter().map(move |shape| distance / (range * shape.range_scale))
        });
        let share = shares.fold(1.0, f64::min);
        ((share - MORPH_START) / (1.0 - MORPH_START)).max(0.0) as f32
    }
}
