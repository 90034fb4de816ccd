//! Shares a mesh out among the cells of a grid.
//!
//! A small connected component goes whole to the cell of its centre, so the houses of a merged level are not cut. The
//! rest is clipped. Each cell gets a model for either kind, since only what was clipped has seams to keep.

use std::collections::BTreeMap;

use glam::{DAffine3, DVec3};
use rustc_hash::{FxHashMap, FxHashSet};
use wpd_bake::{DisjointSets, point_key};
use wpd_base::{Bounds, parallel};
use wpd_scene::{Geometry, Library, Material, Primitive};
use wpd_world::{CellGrid, PlacedRecord};

use crate::clip::{CellIndex, PointKey, clip};
use crate::{Result, Shaped, seams};

/// A component that is no wider than this share of a cell stays whole.
const MAX_WHOLE_SHARE: f64 = 0.5;
/// A sea or a sky has few triangles and covers very many cells, so it is cut at a higher level.
const CELLS: (f64, f64) = (256.0, 65_536.0);
const TRIANGLES_A_CELL: f64 = 8.0;

/// A mesh in the space that `transform` leads from.
pub(crate) struct PlacedMesh<'a> {
    pub(crate) primitives: Vec<(&'a Geometry, &'a Material)>,
    pub(crate) transform: DAffine3,
    /// The vertices at which it meets another mesh.
    pub(crate) joints: FxHashSet<PointKey>,
}

/// Each has a geometry for each primitive.
type Cells = BTreeMap<CellIndex, Vec<Geometry>>;

pub(crate) fn clipped_mesh(placed: &PlacedRecord, grid: &CellGrid, library: &Library) -> Result<Shaped> {
    let model = library.model(placed.record)?;
    let mesh = library.mesh(&model)?;
    let primitives = mesh.0.iter().zip(model.primitives.iter().map(|primitive| &primitive.material)).collect();
    let level = model.bounds().map_or(0, |it| level_for(&it.placed(&placed.transform), model.triangles(), grid));
    PlacedMesh { primitives, transform: placed.transform, joints: FxHashSet::default() }
        .share(Some((grid, level)), library)
}

pub(crate) fn level_for(bounds: &Bounds, triangles: usize, grid: &CellGrid) -> u32 {
    let most = (triangles as f64 / TRIANGLES_A_CELL).clamp(CELLS.0, CELLS.1);
    let count = |level: u32| grid.to_cells(level).transform_vector3(bounds.size()).max(DVec3::ONE).element_product();
    (0..64).find(|&level| count(level) <= most).unwrap_or(64)
}

impl PlacedMesh<'_> {
    /// Without a grid and a level, all of it goes to one cell.
    pub(crate) fn share(&self, grid: Option<(&CellGrid, u32)>, library: &Library) -> Result<Shaped> {
        let to_cells = grid.map_or(DAffine3::ZERO, |(grid, level)| grid.to_cells(level) * self.transform);
        let (whole, clipped) = self.cells(&to_cells);
        let parts: Vec<Vec<&Geometry>> = clipped.values().map(|geometries| geometries.iter().collect()).collect();
        let seams = seams::find(&parts, &self.joints);
        let parts: Vec<_> = clipped.iter().zip(seams).chain(whole.iter().map(|part| (part, Vec::new()))).collect();
        let records = parallel::map(parts, 1, |((index, geometries), seams)| {
            let drawn = geometries.iter().zip(&self.primitives).filter(|(geometry, _)| !geometry.indices.is_empty());
            let primitive = |geometry, material: &Material| Primitive { geometry, material: material.clone() };
            let drawn = drawn.map(|(geometry, (_, material))| primitive(in_canonical_order(geometry), material));
            let omitted = (0..geometries.len()).filter(|&number| geometries[number].indices.is_empty()).collect();
            Ok((index, omitted, library.add_model_with_seams(&drawn.collect::<Vec<_>>(), seams)?))
        });
        let mut shaped = Shaped::default();
        for (index, omitted, record) in records.into_iter().collect::<Result<Vec<_>>>()? {
            let middle = DVec3::from(index.map(|index| index as f64 + 0.5));
            let cell = grid.map(|(grid, level)| (level, grid.origin + (middle - grid.shift) * grid.side(level)));
            shaped.add_model(record, vec![DAffine3::IDENTITY], cell, omitted, library)?;
        }
        Ok(shaped)
    }

    /// Gives the components that stay whole, and what was clipped.
    fn cells(&self, to_cells: &DAffine3) -> (Cells, Cells) {
        let homes = self.homes(to_cells);
        let mut whole = Cells::new();
        let mut clipped = Cells::new();
        let empty = || vec![Geometry::default(); self.primitives.len()];
        for (number, ((geometry, _), homes)) in self.primitives.iter().zip(homes).enumerate() {
            let mut by_home: BTreeMap<Option<CellIndex>, Vec<[u32; 3]>> = BTreeMap::new();
            for triangle in geometry.triangles() {
                by_home.entry(homes[triangle[0] as usize]).or_default().push(*triangle);
            }
            for (home, triangles) in by_home {
                if let Some(home) = home {
                    whole.entry(home).or_insert_with(empty)[number] = geometry.subset(triangles.as_flattened());
                } else {
                    for (cell, part) in clip(geometry, &triangles, to_cells) {
                        clipped.entry(cell).or_insert_with(empty)[number] = part;
                    }
                }
            }
        }
        (whole, clipped)
    }

    /// Gives each vertex of each primitive the cell of its component, if that stays whole.
    fn homes(&self, to_cells: &DAffine3) -> Vec<Vec<Option<CellIndex>>> {
        let mut known: FxHashMap<PointKey, u32> = FxHashMap::default();
        let mut weld = |geometry: &Geometry| -> Vec<u32> {
            let number_of = |&position| {
                let next = known.len() as u32;
                *known.entry(point_key(position)).or_insert(next)
            };
            geometry.positions.iter().map(number_of).collect()
        };
        let welded: Vec<Vec<u32>> = self.primitives.iter().map(|(geometry, _)| weld(geometry)).collect();
        let triangles = self.primitives.iter().zip(&welded).flat_map(|((geometry, _), welded)| {
            geometry.triangles().iter().map(|triangle| triangle.map(|index| welded[index as usize]))
        });
        let sets = DisjointSets::of_triangles(known.len(), triangles);
        let mut boxes: FxHashMap<u32, Bounds> = FxHashMap::default();
        for ((geometry, _), welded) in self.primitives.iter().zip(&welded) {
            for (position, &vertex) in geometry.positions.iter().zip(welded) {
                let point = to_cells.transform_point3(position.as_dvec3());
                let bounds = boxes.entry(sets.root(vertex)).or_insert(Bounds::point(point));
                *bounds = Bounds { min: bounds.min.min(point), max: bounds.max.max(point) };
            }
        }
        boxes.retain(|_, bounds| bounds.size().max_element() <= MAX_WHOLE_SHARE);
        for vertex in self.joints.iter().filter_map(|joint| known.get(joint)) {
            boxes.remove(&sets.root(*vertex));
        }
        let mut home = |vertex: u32| Some(boxes.get(&sets.root(vertex))?.centre().floor().as_i64vec3().to_array());
        welded.into_iter().map(|welded| welded.into_iter().map(&mut home).collect()).collect()
    }
}

/// An exporter may write the same triangles in another order after an edit elsewhere.
fn in_canonical_order(geometry: &Geometry) -> Geometry {
    let keys = |triangle: &[u32; 3]| triangle.map(|index| point_key(geometry.positions[index as usize]));
    let mut triangles = geometry.triangles().to_vec();
    for triangle in &mut triangles {
        let keys = keys(triangle);
        triangle.rotate_left((0..3).min_by_key(|&corner| keys[corner]).unwrap_or(0));
    }
    triangles.sort_by_cached_key(keys);
    geometry.subset(triangles.as_flattened()).optimised()
}
