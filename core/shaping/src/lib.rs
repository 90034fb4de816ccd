//! Internal to wpd. Makes geometry from other geometry: cuts meshes and landscapes into cells, lays meshes along
//! splines, and sculpts the landscape beneath those.
//!
//! [`derive`] is a pure function. A fragment depends only on what lies in it, so an edit elsewhere leaves its record as it is.

mod cells;
mod clip;
mod curve;
mod ground;
mod sculpt;
mod seams;
mod spline_mesh;
mod tiles;

use glam::{DAffine3, DVec3};
use serde::{Deserialize, Serialize};
use wpd_bake::Terrain;
use wpd_base::{Blob, Bounds, StoreError};
use wpd_scene::Library;
use wpd_world::Derivation;

/// Raise it with any change to what is derived.
pub const VERSION: u32 = 2;
/// A segment of a spline takes fewer copies of a mesh.
pub const MAX_SEGMENT_COPIES: usize = 4096;

/// It is as in [`Fragment::cell`].
type Home = Option<(u32, DVec3)>;

/// One model or landscape tile of a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fragment {
    pub record: Blob,
    pub bounds: Bounds,
    /// Each copy has one, which leads to the space of what it was derived from.
    pub transforms: Vec<DAffine3>,
    /// The level of its cell, and a point of the world in that cell. Without one, each copy goes by where it stands.
    pub cell: Option<(u32, DVec3)>,
    /// The numbers of the original's primitives that it has nothing of.
    pub omitted: Vec<usize>,
}

#[derive(Default)]
pub struct Shaped {
    pub fragments: Vec<Fragment>,
    /// The fragments' records, and all that those name.
    pub blobs: Vec<Blob>,
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ShapingError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    Refused(String),
}

type Result<T> = std::result::Result<T, ShapingError>;

pub fn derive(derivation: &Derivation, library: &Library) -> Result<Shaped> {
    let _span = tracing::info_span!("derive").entered();
    let mut shaped = match derivation {
        Derivation::ClippedMesh(mesh, grid) => cells::clipped_mesh(mesh, grid, library),
        Derivation::LandscapeTiles(landscape, grid) => tiles::cut(landscape, grid, library),
        Derivation::SculptedLandscape(landscape, strokes) => sculpt::sculpt(landscape, strokes, library),
        Derivation::SplineSegment { mesh, segment, fitting, ground, grid } => {
            spline_mesh::along_segment(mesh, segment, fitting, ground, grid.as_ref(), library)
        }
    }?;
    shaped.blobs.sort_unstable();
    shaped.blobs.dedup();
    Ok(shaped)
}

/// About how many bytes of geometry it works through, which tells a long job from a short one.
pub fn input_bytes(derivation: &Derivation, library: &Library) -> u64 {
    let of_model = |record| library.model(record).map_or(0, |model| model.buffer_length as u64);
    let of_landscape =
        |record| library.record::<Terrain>(record).map_or(0, |it| 2 * u64::from(it.quads.x) * u64::from(it.quads.y));
    match derivation {
        Derivation::ClippedMesh(mesh, _) | Derivation::SplineSegment { mesh, .. } => of_model(mesh.record),
        Derivation::LandscapeTiles(tile, _) | Derivation::SculptedLandscape(tile, _) => of_landscape(tile.record),
    }
}

impl Shaped {
    fn add_terrain(&mut self, terrain: &Terrain, transform: DAffine3, cell: Home, library: &Library) -> Result<()> {
        let record = library.add_record(terrain)?;
        self.blobs.extend(terrain.blobs().chain([record]));
        let bounds = terrain.bounds();
        self.fragments.push(Fragment { record, bounds, transforms: vec![transform], cell, omitted: Vec::new() });
        Ok(())
    }

    /// A model without triangles is left out.
    fn add_model(
        &mut self,
        record: Blob,
        transforms: Vec<DAffine3>,
        cell: Home,
        omitted: Vec<usize>,
        library: &Library,
    ) -> Result<()> {
        let model = library.model(record)?;
        self.blobs.extend(model.blobs().chain([record]));
        self.fragments.extend(model.bounds().map(|bounds| Fragment { record, bounds, transforms, cell, omitted }));
        Ok(())
    }
}
