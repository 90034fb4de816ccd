//! Cuts a large landscape into tiles. Each keeps only its own samples, so an edit elsewhere leaves it alone.

use glam::{DAffine3, DVec3, IVec2, UVec2, Vec3Swizzles};
use wpd_bake::Terrain;
use wpd_base::parallel;
use wpd_scene::Library;
use wpd_world::{CellGrid, PlacedRecord};

use crate::{Result, Shaped};

/// Smaller tiles would be mostly skirt, so a coarse landscape is cut at a higher level.
const MIN_QUADS: f64 = 16.0;

pub(crate) fn cut(placed: &PlacedRecord, grid: &CellGrid, library: &Library) -> Result<Shaped> {
    let terrain: Terrain = library.record(placed.record)?;
    let spacing = f64::from(terrain.spacing);
    let steps = [DVec3::X, DVec3::Z].map(|axis| placed.transform.transform_vector3(axis * spacing).xz().length());
    let level = (0..64).find(|&level| grid.side(level) >= MIN_QUADS * steps[0].max(steps[1])).unwrap_or(64);
    let to_cells = grid.to_cells(level) * placed.transform;
    let columns = borders(terrain.quads.x, DVec3::X * spacing, &to_cells);
    let rows = borders(terrain.quads.y, DVec3::Z * spacing, &to_cells);
    let in_row = |row: &[u32]| -> Vec<[UVec2; 2]> {
        columns.windows(2).map(|column| [0, 1].map(|end| UVec2::new(column[end], row[end]))).collect()
    };
    let regions: Vec<[UVec2; 2]> = rows.windows(2).flat_map(in_row).collect();
    let tiles = parallel::map(&regions, 1, |&[first, last]| tile(&terrain, first, last, library));
    let mut shaped = Shaped::default();
    for (tile, [first, _]) in tiles.into_iter().collect::<Result<Vec<_>>>()?.iter().zip(regions) {
        let transform = DAffine3::from_translation(DVec3::new(first.x.into(), 0.0, first.y.into()) * spacing);
        let centre = (placed.transform * transform).transform_point3(tile.bounds().centre());
        shaped.add_terrain(tile, transform, Some((level, centre)), library)?;
    }
    Ok(shaped)
}

/// The samples along one side at which tiles start and end. Unless the map is turned, they lie on the cells' borders.
fn borders(quads: u32, step: DVec3, to_cells: &DAffine3) -> Vec<u32> {
    let step = to_cells.transform_vector3(step).xz();
    let axis = step.abs().max_position();
    let first = to_cells.translation.xz()[axis] * step[axis].signum();
    let cell_of = |quad: u32| (first + (f64::from(quad) + 0.5) * step.length()).floor();
    (0..=quads).filter(|&sample| sample == 0 || sample == quads || cell_of(sample - 1) != cell_of(sample)).collect()
}

fn tile(whole: &Terrain, first: UVec2, last: UVec2, library: &Library) -> Result<Terrain> {
    let quads = last - first;
    let mut layers = whole.layers.clone();
    for weights in layers.iter_mut().flat_map(|layer| &mut layer.weights) {
        *weights = weights.open(library)?.around(first, quads, library)?;
    }
    let heights = whole.heights.open(library)?;
    let (lowest, highest) = heights.range(first, last);
    let holes = whole.holes.map(|mask| library.field(mask)).transpose()?;
    let holes = holes.map(|mask| mask.window(first.as_ivec2(), last.as_ivec2() - IVec2::ONE).0);
    let is_inner = [first.y > 0, last.x < whole.quads.x, last.y < whole.quads.y, first.x > 0];
    Ok(Terrain {
        quads,
        heights: heights.around(first, quads, library)?,
        lowest,
        highest,
        neighbours: std::array::from_fn(|side| is_inner[side] || whole.neighbours[side]),
        place_in_map: whole.place_in_map + first.as_dvec2() * f64::from(whole.spacing),
        layers,
        holes: holes.filter(|mask| !mask.is_zero()).map(|mask| library.add_record(&mask)).transpose()?,
        ..*whole
    })
}
