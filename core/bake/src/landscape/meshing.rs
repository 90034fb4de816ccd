//! Meshes an HLOD's tiles to one error on screen, and finds where each vertex lies on the next level's mesh.

use std::sync::Arc;

use glam::{DAffine3, UVec2};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use wpd_base::{Blob, Digest, Weigh};
use wpd_scene::{Geometry, Library};
use wpd_streaming::TileSide;

use super::holes::{self, Holes};
use super::refine::{self, Heights, Triangulation};
use super::{LandscapeTile, Terrain, TerrainDetail, surface};
use crate::LandscapeOptions;
use crate::context::{BakeContext, Memo, Result, key};
use crate::shape::SizeStep;

/// Whatever is asked for, so that a huge tile cannot exhaust memory.
pub(super) const MAX_TILE_TRIANGLES: usize = 1 << 20;

/// A mesh of so many vertices is made about as soon as it could be read from a file.
const MAX_CHEAP_VERTICES: usize = 1000;

/// How many triangles leave how much error, with the error falling.
#[derive(Serialize, Deserialize)]
struct ErrorCurve(Vec<(usize, f32)>);

#[derive(Serialize, Deserialize)]
pub(super) struct TileMesh {
    /// The skirts come after the first `surface_indices`.
    pub(super) geometry: Geometry,
    pub(super) surface_indices: usize,
    pub(super) sides: Vec<TileSide>,
    pub(super) is_clamped: bool,
    /// It is in metres.
    pub(super) error: f32,
    /// Its points are the first vertices. It still covers the holes.
    triangulation: Triangulation,
}

/// Metres from each vertex of a tile's surface up to the next level's mesh.
#[derive(Serialize, Deserialize)]
pub(super) struct Rises(pub(super) Vec<f32>);

impl Weigh for ErrorCurve {
    fn weight(&self) -> usize {
        self.0.len() * 16
    }
}

impl Weigh for TileMesh {
    fn weight(&self) -> usize {
        self.geometry.byte_size() + 16 * self.triangulation.triangles.len()
    }
}

impl Weigh for Rises {
    fn weight(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

impl Memo for ErrorCurve {}

impl Memo for TileMesh {
    fn is_worth_storing(&self) -> bool {
        self.triangulation.points.len() > MAX_CHEAP_VERTICES
    }
}

impl Memo for Rises {
    fn is_worth_storing(&self) -> bool {
        self.0.len() > MAX_CHEAP_VERTICES
    }
}

impl LandscapeTile {
    /// The result is in the tile's own heights.
    fn tolerance(&self, metres: f32) -> SizeStep {
        SizeStep::below(metres / (self.scale().y * self.detail))
    }

    /// Colours play no part in it. Nor does a limit that cannot be reached, so that a level and its parent share a mesh.
    fn mesh_key(&self, tolerance: SizeStep, limit: usize) -> Digest {
        let Terrain { quads, heights, detail, skirt, neighbours, holes, .. } = &self.terrain;
        let limit = limit.min(2 * quads.x as usize * quads.y as usize + 2);
        let automatic = (*detail == TerrainDetail::Automatic).then_some((tolerance, limit));
        key("terrain mesh", &(quads, heights, detail, skirt, neighbours, holes, self.metres(), automatic))
    }

    /// Gives the heights that the mesh is refined on.
    fn stepped_heights(&self, library: &Library) -> Result<Heights> {
        let quads = self.terrain.quads;
        let mut values = self.terrain.all_heights(library)?;
        let holes = Holes::of(&self.terrain, library)?;
        let step = holes::STEP_QUADS * self.metres().x / self.metres().y;
        let rows = values.chunks_mut(quads.x as usize + 1).take_while(|_| self.terrain.holes.is_some());
        for (y, row) in (0..).zip(rows) {
            (0..).zip(row).filter(|(x, _)| holes.touch(UVec2::new(*x, y))).for_each(|(_, height)| *height += step);
        }
        Ok(Heights { quads, values })
    }

    fn mesh(&self, tolerance: SizeStep, limit: usize, library: &Library) -> Result<TileMesh> {
        let heights = self.terrain.heights.open(library)?;
        let quads = self.terrain.quads;
        let height = |sample: UVec2| heights.at(sample);
        let mut is_clamped = false;
        let mut worst = 0.0;
        let triangulation = match self.terrain.detail {
            TerrainDetail::Automatic => {
                let stepped = self.stepped_heights(library)?;
                let on_sides = refine::side_samples(&stepped, tolerance.length());
                refine::refine(&stepped, &on_sides, tolerance.length(), limit, |triangles, error| {
                    worst = error;
                    is_clamped = triangles + 2 > MAX_TILE_TRIANGLES && error > tolerance.length();
                })
            }
            TerrainDetail::Stride(mut stride) => {
                while 2 * quads.x.div_ceil(stride) as usize * quads.y.div_ceil(stride) as usize > MAX_TILE_TRIANGLES {
                    stride *= 2;
                    is_clamped = true;
                }
                worst = refine::grid_error(&height, quads, stride);
                refine::grid(quads, stride)
            }
        };
        let holes = Holes::of(&self.terrain, library)?;
        let mut ground = triangulation.clone();
        holes.cut(&mut ground);
        let mut geometry = surface::geometry(&ground, quads, self.metres(), &heights);
        geometry.indices = meshopt::optimize_vertex_cache(&geometry.indices, geometry.positions.len());
        let surface_indices = geometry.indices.len();
        let sides = surface::add_skirts(&mut geometry, &ground, &self.terrain, &holes, self.metres(), &height);
        Ok(TileMesh { geometry, surface_indices, sides, is_clamped, error: worst * self.scale().y, triangulation })
    }

    fn curve(&self, tolerance: SizeStep, limit: usize, library: &Library) -> Result<ErrorCurve> {
        let mut curve: Vec<(usize, f32)> = Vec::new();
        let note = |triangles, error| {
            if curve.last().is_none_or(|&(_, least)| error < least) {
                curve.push((triangles, error));
            }
        };
        if self.terrain.detail == TerrainDetail::Automatic {
            refine::refine(&self.stepped_heights(library)?, &[], tolerance.length(), limit, note);
        }
        Ok(ErrorCurve(curve))
    }

    fn rises(&self, mesh: &TileMesh, next: &TileMesh, library: &Library) -> Result<Rises> {
        let heights = self.terrain.heights.open(library)?;
        let on_next = next.triangulation.heights(self.terrain.quads, &|sample| heights.at(sample));
        // Those that stay must not move by so much as a rounding.
        let staying: FxHashSet<&UVec2> = next.triangulation.points.iter().collect();
        let rise = |sample: UVec2| (on_next.at(sample) - heights.at(sample)) * self.metres().y;
        let points = mesh.triangulation.points.iter();
        Ok(Rises(points.map(|point| if staying.contains(point) { 0.0 } else { rise(*point) }).collect()))
    }
}

/// Gives the heights of a tile's first HLOD at each of its samples, row by row. `error` is that HLOD's, in metres.
pub fn next_heights(record: Blob, detail: f32, transform: DAffine3, error: f32, library: &Library) -> Result<Vec<f32>> {
    let tile = LandscapeTile { record, terrain: library.record(record)?, detail, transform, overlays: Vec::new() };
    let heights = tile.terrain.heights.open(library)?;
    let triangulation = tile.mesh(tile.tolerance(error), MAX_TILE_TRIANGLES, library)?.triangulation;
    Ok(triangulation.heights(tile.terrain.quads, &|sample| heights.at(sample)).values)
}

#[derive(Default)]
pub(super) struct TileMeshes {
    pub(super) keys: Vec<Digest>,
    pub(super) meshes: Vec<Arc<TileMesh>>,
    /// It is empty where there is no next level.
    pub(super) rises: Vec<Arc<Rises>>,
    pub(super) wanted_triangles: Option<u64>,
}

/// Gives every tile the same error on screen, and raises it until the cap is met or nothing more can go.
pub(super) fn mesh_tiles(
    tiles: &[LandscapeTile],
    options: &LandscapeOptions,
    pixel: f32,
    context: &BakeContext,
) -> Result<TileMeshes> {
    const MAX_COARSER: i32 = 40 * SizeStep::PER_OCTAVE;
    let library = context.library;
    let limit = options.max_triangles.unwrap_or(usize::MAX).min(MAX_TILE_TRIANGLES);
    let error = options.error_pixels * pixel;
    let meshes_within = |error: f32, coarser: i32| -> Result<TileMeshes> {
        let mesh_key = |tile: &LandscapeTile| tile.mesh_key(tile.tolerance(error).plus(coarser), limit);
        let mesh = |tile: &LandscapeTile| tile.mesh(tile.tolerance(error).plus(coarser), limit, library);
        let meshes = context.memos(tiles, mesh_key, mesh)?;
        Ok(TileMeshes { keys: tiles.iter().map(mesh_key).collect(), meshes, ..TileMeshes::default() })
    };
    let triangles_of = |meshes: &[Arc<TileMesh>]| meshes.iter().map(|it| it.geometry.triangles().len()).sum::<usize>();
    let finest = meshes_within(error, 0)?;
    let mut coarser = 0;
    // Most tiles are well within their cap, and need no curve.
    let chosen = if let Some(cap) = options.max_triangles.filter(|&cap| triangles_of(&finest.meshes) + 2 > cap) {
        // They may be large, and should not wait in memory beside the coarser ones.
        drop(finest);
        let curve_key = |tile: &LandscapeTile| key("terrain curve", &tile.mesh_key(tile.tolerance(error), limit));
        let curves = context.memos(tiles, curve_key, |tile| tile.curve(tile.tolerance(error), limit, library))?;
        let least_triangles = |coarser: i32| -> usize {
            let count = |(tile, curve): (&LandscapeTile, &Arc<ErrorCurve>)| {
                let tolerance = tile.tolerance(error).plus(coarser).length();
                let first_within = curve.0.get(curve.0.partition_point(|&(_, error)| error > tolerance));
                first_within.map_or(if curve.0.is_empty() { 0 } else { limit + 1 }, |&(triangles, _)| triangles)
            };
            tiles.iter().zip(&curves).map(count).sum()
        };
        coarser = (0..MAX_COARSER).find(|&coarser| least_triangles(coarser) <= cap).unwrap_or(MAX_COARSER);
        let wanted_triangles = (coarser > 0).then(|| least_triangles(0) as u64);
        let can_give = |(tile, mesh): (&LandscapeTile, &Arc<TileMesh>)| {
            tile.terrain.detail == TerrainDetail::Automatic && mesh.surface_indices > 6
        };
        // The skirts are known only once there is a mesh.
        loop {
            let tried = meshes_within(error, coarser)?;
            let fits = triangles_of(&tried.meshes) <= cap;
            if fits || coarser >= MAX_COARSER || !tiles.iter().zip(&tried.meshes).any(can_give) {
                break TileMeshes { wanted_triangles, ..tried };
            }
            coarser += 1;
        }
    } else {
        finest
    };
    let Some(next_error) = options.next_error else { return Ok(chosen) };
    // A child cannot wait for its parent's bake, so it takes the parent's cap to press as hard as its own.
    let next = meshes_within(next_error.max(error), coarser)?;
    let rises_key = |&n: &usize| key("terrain rises", &(chosen.keys[n], next.keys[n]));
    let rises = |&n: &usize| tiles[n].rises(&chosen.meshes[n], &next.meshes[n], library);
    Ok(TileMeshes { rises: context.memos(&Vec::from_iter(0..tiles.len()), rises_key, rises)?, ..chosen })
}
