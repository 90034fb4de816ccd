//! One tile of landscape as it is stored: only the samples that it needs, so that an edit elsewhere leaves it alone.

use std::sync::Arc;

use glam::{DVec2, DVec3, IVec2, UVec2, Vec2, Vec3};
use serde::{Deserialize, Serialize};
use wpd_base::{Blob, Bounds, StoreError};
use wpd_scene::{Field, Library, Material};

/// Sample (x, y) lies at (x, height, y) × `spacing` in the tile's own space.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terrain {
    pub quads: UVec2,
    pub spacing: f32,
    /// They are in metres.
    pub heights: Window,
    pub lowest: f32,
    pub highest: f32,
    pub detail: TerrainDetail,
    /// Metres below the edge. By default, down to the edge's lowest point, which no neighbour's edge can be under.
    pub skirt: Option<f32>,
    /// Whether it may have a neighbour at -z, +x, +z and -x.
    pub neighbours: [bool; 4],
    /// Metres from the whole map's first sample, so that textures run on from tile to tile.
    pub place_in_map: DVec2,
    pub layers: Vec<TerrainLayer>,
    /// A [`Field`] with a sample for each quad, which is not 0 where there is no ground.
    #[serde(deserialize_with = "wpd_base::appended")]
    pub holes: Option<Blob>,
}

/// A stored [`Field`], and how to read it at a sample of the tile.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub field: Blob,
    /// Where the tile's first sample lies in it, and how far the next one is.
    pub first: Vec2,
    pub step: Vec2,
    pub scale: f32,
    pub offset: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum TerrainDetail {
    Automatic,
    /// A regular grid of every so many samples.
    Stride(u32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TerrainLayer {
    /// Without them, it takes what the other layers leave.
    pub weights: Option<Window>,
    pub tile_size: f32,
    pub material: Material,
}

impl Terrain {
    /// Heights are kept this many samples beyond the tile, so that its normals agree with its neighbours'.
    pub const APRON: i32 = 8;

    pub fn bounds(&self) -> Bounds {
        let far = self.quads.as_dvec2() * f64::from(self.spacing);
        Bounds { min: DVec3::new(0.0, self.lowest.into(), 0.0), max: DVec3::new(far.x, self.highest.into(), far.y) }
    }

    /// So many along a quad's side lose nothing of any layer's weights.
    pub fn weight_samples_a_quad(&self) -> u32 {
        let steps = self.layers.iter().filter_map(|layer| layer.weights).map(|weights| weights.step.max_element());
        // A map of 1,024 pixels over 1,025 samples, or the reverse, counts as one a quad.
        steps.map(|step| (step - 0.01).ceil() as u32).fold(1, u32::max)
    }

    /// It has a byte for each quad, row by row, which is 1 in a hole. None if there are no holes.
    pub fn hole_bytes(&self, library: &Library) -> Result<Option<Vec<u8>>, StoreError> {
        let Some(mask) = self.holes.map(|mask| library.field(mask)).transpose()? else { return Ok(None) };
        let quads = (0..mask.size.y).flat_map(|y| (0..mask.size.x).map(move |x| (x, y)));
        Ok(Some(quads.map(|(x, y)| u8::from(mask.at(x, y) > 0.0)).collect()))
    }

    pub(super) fn is_untextured(&self) -> bool {
        self.layers.iter().all(|layer| layer.material.all_textures().next().is_none())
    }

    /// They are in metres, row by row.
    pub(crate) fn all_heights(&self, library: &Library) -> Result<Vec<f32>, StoreError> {
        let heights = self.heights.open(library)?;
        let Window { first, scale, offset, .. } = self.heights;
        let width = self.quads.x as usize + 1;
        let mut all = Vec::with_capacity(width * (self.quads.y as usize + 1));
        for y in 0..=self.quads.y {
            let mut row = vec![0.0; heights.field.size.x as usize];
            heights.field.add_row(first.y as u32 + y, 1.0, &mut row);
            all.extend(row[first.x as usize..][..width].iter().map(|value| value * scale + offset));
        }
        Ok(all)
    }

    pub fn blobs(&self) -> impl Iterator<Item = Blob> {
        let weights = self.layers.iter().filter_map(|layer| Some(layer.weights?.field));
        let images =
            self.layers.iter().flat_map(|layer| layer.material.all_textures()).map(|texture| texture.image.blob);
        weights.chain(images).chain(self.holes).chain([self.heights.field])
    }
}

pub struct OpenWindow {
    pub(super) window: Window,
    pub(super) field: Arc<Field>,
}

impl Window {
    pub fn open(self, library: &Library) -> Result<OpenWindow, StoreError> {
        Ok(OpenWindow { window: self, field: library.field(self.field)? })
    }
}

impl OpenWindow {
    /// It is only for heights, whose samples are the tile's own.
    #[inline]
    pub(super) fn at(&self, sample: UVec2) -> f32 {
        let at = sample + self.window.first.as_uvec2();
        self.field.at(at.x, at.y) * self.window.scale + self.window.offset
    }

    #[inline]
    pub fn sample(&self, at: Vec2) -> f32 {
        self.field.sample(self.window.first + at * self.window.step) * self.window.scale + self.window.offset
    }

    /// The least and the greatest height between two samples.
    pub fn range(&self, first: UVec2, last: UVec2) -> (f32, f32) {
        let heights = (first.y..=last.y).flat_map(|y| (first.x..=last.x).map(move |x| self.at(UVec2::new(x, y))));
        heights.fold((f32::MAX, f32::MIN), |(min, max), height| (min.min(height), max.max(height)))
    }

    /// Stores what a smaller tile needs, which has `quads` from the sample `first`.
    pub fn around(&self, first: UVec2, quads: UVec2, library: &Library) -> Result<Window, StoreError> {
        let in_field = |sample: IVec2| self.window.first + sample.as_vec2() * self.window.step;
        let first = first.as_ivec2();
        let low = in_field(first - Terrain::APRON).floor().as_ivec2();
        let high = in_field(first + quads.as_ivec2() + Terrain::APRON).ceil().as_ivec2();
        let (field, corner) = self.field.window(low, high);
        Ok(Window { field: library.add_record(&field)?, first: in_field(first) - corner.as_vec2(), ..self.window })
    }

    /// `metres` has the size of a quad in x and z, and of a unit of height in y.
    #[inline]
    pub(super) fn normal(&self, at: Vec2, reach: Vec2, metres: Vec3) -> Vec3 {
        let slope = self.slope(at, reach) * metres.y / Vec2::new(metres.x, metres.z);
        Vec3::new(-slope.x, 1.0, -slope.y).normalize()
    }

    /// The change for each sample, measured over `reach` samples to either side, or as far as there are any.
    #[inline]
    fn slope(&self, at: Vec2, reach: Vec2) -> Vec2 {
        let low = (at - reach).max(-self.window.first);
        let high = (at + reach).min((self.field.size - 1).as_vec2() - self.window.first);
        let across = self.sample(at.with_x(high.x)) - self.sample(at.with_x(low.x));
        Vec2::new(across, self.sample(at.with_y(high.y)) - self.sample(at.with_y(low.y))) / (high - low)
    }
}
