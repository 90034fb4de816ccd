//! The triangles of a landscape's tile, from its heights, and the poses that the runtime gives any landscape.

use anyhow::{Result, ensure};
use glam::{Mat3, Vec3};
use godot::classes::mesh::ArrayType;
use godot::prelude::*;
use serde::Deserialize;
use wpd_streaming::{Terrain, TerrainPose, TileSide};

use crate::files;
use crate::model::SurfaceArrays;
use crate::variants::{affine, or_cause, vectors};

/// These fields are the same in the manifest's landscapes and in a collision's heightfields.
#[derive(Deserialize)]
pub(crate) struct HeightGrid {
    pub(crate) samples: [u32; 2],
    pub(crate) spacing: f32,
    pub(crate) heights: String,
    pub(crate) holes: Option<String>,
}

#[derive(Deserialize)]
struct Tile {
    #[serde(flatten)]
    grid: HeightGrid,
    matrix: [f64; 16],
    next_heights: Option<String>,
    neighbours: [bool; 4],
    skirt: Option<f32>,
}

impl HeightGrid {
    /// The file has `border` more samples on every side. `path` is that of the file that names it.
    pub(crate) fn read_heights(&self, path: &str, border: usize) -> Result<Vec<f32>> {
        ensure!(self.samples.iter().all(|&side| side > 1), "a heightfield has no quad");
        let [across, down] = self.samples.map(|side| side as usize + 2 * border);
        files::read_values(&files::beside(path, &self.heights), across.saturating_mul(down))
    }

    pub(crate) fn sample_positions(&self, height: impl Fn(usize, usize) -> f32) -> Vec<Vec3> {
        let position = |(x, y)| Vec3::new(x as f32 * self.spacing, height(x, y), y as f32 * self.spacing);
        self.sample_numbers().map(position).collect()
    }

    fn sample_numbers(&self) -> impl Iterator<Item = (usize, usize)> {
        let [across, down] = self.samples.map(|side| side as usize);
        (0..down).flat_map(move |y| (0..across).map(move |x| (x, y)))
    }

    /// Gives the first sample of each quad that is no hole.
    pub(crate) fn solid_quads(&self, path: &str) -> Result<Vec<u32>> {
        let [across, down] = self.samples;
        let count = (across - 1) as usize * (down - 1) as usize;
        let read = |holes: &String| files::read_values::<u8>(&files::beside(path, holes), count);
        let holes = self.holes.as_ref().map_or(Ok(vec![0; count]), read)?;
        let quads = (0..down - 1).flat_map(|y| (0..across - 1).map(move |x| y * across + x));
        Ok(quads.zip(holes).filter(|(_, hole)| *hole == 0).map(|(quad, _)| quad).collect())
    }

    /// A quad is split as a `HeightMapShape3D` splits it, so that what is drawn is what collides.
    pub(crate) fn triangles(&self, quads: &[u32]) -> Vec<u32> {
        let across = self.samples[0];
        quads.iter().flat_map(|&at| [at, at + across, at + 1, at + 1, at + across, at + across + 1]).collect()
    }
}

/// A tile in full detail, in its own space.
struct TileMesh {
    positions: Vec<Vec3>,
    normals: Vec<Vec3>,
    indices: Vec<u32>,
    /// Metres from each sample up to its HLOD.
    rises: Vec<f32>,
    sides: Vec<TileSide>,
}

impl TileMesh {
    fn read(path: &str, tile: &Tile) -> Result<Self> {
        let grid = &tile.grid;
        let heights = grid.read_heights(path, 1)?;
        let bordered = |x: usize, y: usize| heights[y * (grid.samples[0] as usize + 2) + x];
        let positions = grid.sample_positions(|x, y| bordered(x + 1, y + 1));
        let normal = |(x, y)| {
            let fall_in_x = bordered(x, y + 1) - bordered(x + 2, y + 1);
            let fall_in_z = bordered(x + 1, y) - bordered(x + 1, y + 2);
            Vec3::new(fall_in_x, 2.0 * grid.spacing, fall_in_z).normalize_or(Vec3::Y)
        };
        let read_next = |uri: &String| files::read_values::<f32>(&files::beside(path, uri), positions.len());
        let next = tile.next_heights.as_ref().map(read_next).transpose()?.unwrap_or_default();
        let quads = grid.solid_quads(path)?;
        let rises = next.iter().zip(&positions).map(|(next, position)| next - position.y).collect();
        let normals = grid.sample_numbers().map(normal).collect();
        let mut mesh = Self { positions, normals, indices: grid.triangles(&quads), rises, sides: Vec::new() };
        mesh.add_sides(tile, &quads);
        Ok(mesh)
    }

    fn add_sides(&mut self, Tile { grid, neighbours, skirt, .. }: &Tile, solid_quads: &[u32]) {
        let [across, down] = grid.samples;
        let last_row = (down - 1) * across;
        // They run so that a skirt faces outwards.
        let sides: [Vec<u32>; 4] = [
            (0..across).collect(),
            (0..down).map(|y| y * across + across - 1).collect(),
            (0..across).rev().map(|x| last_row + x).collect(),
            (0..down).rev().map(|y| y * across).collect(),
        ];
        for (side, &has_neighbour) in sides.into_iter().zip(neighbours) {
            let mut below = Vec::new();
            if skirt.map_or(has_neighbour, |depth| depth > 0.0) {
                let lowest = side.iter().map(|&at| self.positions[at as usize].y).fold(f32::MAX, f32::min);
                for &at in &side {
                    let top = self.positions[at as usize];
                    below.push(self.positions.len() as u32);
                    self.positions.push(top.with_y(skirt.map_or(lowest - 0.25 * grid.spacing, |depth| top.y - depth)));
                    self.normals.push(self.normals[at as usize]);
                }
            }
            for (top, foot) in side.windows(2).zip(below.windows(2)) {
                let first = top[0].min(top[1]);
                let quad = (first / across).min(down - 2) * across + (first % across).min(across - 2);
                if solid_quads.binary_search(&quad).is_ok() {
                    self.indices.extend([top[0], top[1], foot[1], top[0], foot[1], foot[0]]);
                }
            }
            if has_neighbour {
                self.sides.push(TileSide::new((0..side.len() as u32).collect(), side, below));
            }
        }
    }
}

/// The landscape of one mesh, as the runtime morphs and stitches it.
#[derive(GodotClass)]
#[class(no_init, tool)]
pub(crate) struct WpdTerrain {
    pub(crate) terrain: Terrain,
    /// It leads from the runtime's positions to the mesh's.
    to_mesh: Mat3,
    /// The mesh has this one.
    pose: Option<TerrainPose>,
    /// A tile has its own until they are taken.
    arrays: Option<SurfaceArrays>,
}

impl WpdTerrain {
    pub(crate) fn of_baked(terrain: Terrain) -> Variant {
        Gd::from_object(Self { terrain, to_mesh: Mat3::IDENTITY, pose: None, arrays: None }).to_variant()
    }

    fn read(path: &str, tile: &str) -> Result<Variant> {
        let tile: Tile = serde_json::from_str(tile)?;
        let TileMesh { positions, normals, indices, mut rises, sides } = TileMesh::read(path, &tile)?;
        let placement = affine(&tile.matrix);
        let linear = placement.matrix3.as_mat3();
        rises.resize(positions.len(), 0.0);
        let placed = positions.iter().map(|&position| (linear * position).into()).collect();
        let displacements = rises.iter().map(|&rise| (linear.y_axis * rise).into()).collect();
        let terrain = Terrain::new(placement.translation.into(), placed, displacements, sides)?;
        let mut arrays = SurfaceArrays::new(positions, &indices);
        arrays.set(ArrayType::NORMAL, vectors(normals));
        Ok(Gd::from_object(Self { terrain, to_mesh: linear.inverse(), pose: None, arrays: Some(arrays) }).to_variant())
    }

    /// Gives the start of the mesh's vertex buffer, or None if it has this pose already.
    pub(crate) fn take_pose(&mut self, pose: TerrainPose) -> Option<PackedByteArray> {
        if self.pose.as_ref() == Some(&pose) {
            return None;
        }
        let mut positions = self.terrain.positions(self.pose.insert(pose));
        positions.iter_mut().for_each(|position| *position = (self.to_mesh * Vec3::from(*position)).into());
        Some(PackedByteArray::from(bytemuck::cast_slice::<_, u8>(&positions)))
    }
}

#[godot_api]
impl WpdTerrain {
    /// Takes an entry of the manifest's `landscapes` as JSON. Gives one of these, or the cause of its failure.
    #[func]
    fn of_tile(manifest_path: GString, tile: GString) -> Variant {
        or_cause(Self::read(&manifest_path.to_string(), &tile.to_string()))
    }

    #[func]
    fn take_surface_arrays(&mut self) -> Variant {
        self.arrays.take().map_or(Variant::nil(), SurfaceArrays::finish)
    }
}
