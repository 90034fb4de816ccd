//! Cuts one landscape tile out of its maps.

use std::sync::Arc;

use glam::{IVec2, UVec2, Vec2};
use wpd_bake::{Terrain, TerrainDetail, TerrainLayer, Window};
use wpd_base::Blob;
use wpd_scene::{ByteOrder, Field, FieldRequest, Library, Material};
use wpd_world::{Landscape, LandscapeDetail, LandscapeExtras, RawLayout};

use super::loading::{AssetContent, LoadContext, Result, fault};

/// The range of heights that game engines' landscapes have by default.
const DEFAULT_RANGE: [f64; 2] = [-256.0, 256.0];
const PLAIN_GROUND: [f32; 4] = [0.2, 0.24, 0.13, 1.0];

/// It says which samples of the heightmap the tile has.
struct SampleRegion {
    first: UVec2,
    quads: UVec2,
    map_quads: UVec2,
}

pub(super) fn load(landscape: &Landscape, extras: &LandscapeExtras, context: &mut LoadContext) -> Result<AssetContent> {
    let path = &landscape.heightmap;
    let map = field(context, landscape, path, None)?;
    let map_quads = map.size - 1;
    let [x, y, across, down] = landscape.region.unwrap_or([0, 0, map_quads.x, map_quads.y]);
    let region = SampleRegion { first: UVec2::new(x, y), quads: UVec2::new(across, down), map_quads };
    let last = region.first.saturating_add(region.quads);
    if region.quads.min_element() == 0 || last.cmpgt(map_quads).any() {
        let UVec2 { x: width, y: height } = map.size;
        let cause = format!("it has {width} × {height} samples, too few for the region [{x}, {y}, {across}, {down}]");
        return Err(fault(path, cause));
    }

    let is_tiff = [".tif", ".tiff"].iter().any(|end| path.to_lowercase().ends_with(end));
    let range = landscape.height_range.or((map.full_scale() > 1.0 && !is_tiff).then_some(DEFAULT_RANGE));
    let (scale, offset) =
        range.map_or((1.0, 0.0), |[low, high]| (((high - low) / f64::from(map.full_scale())) as f32, low as f32));
    let samples = (y..=last.y).flat_map(|y| (x..=last.x).map(move |x| (x, y)));
    let heights = samples.map(|(x, y)| map.at(x, y) * scale + offset);
    let (lowest, highest) = heights.fold((f32::MAX, f32::MIN), |(min, max), height| (min.min(height), max.max(height)));

    let mut layers = Vec::new();
    for layer in &landscape.layers {
        let mut material = Material::matte([1.0; 4]);
        context.apply(&layer.material, &mut material)?;
        let weights = layer.weights.as_ref().map(|(path, channel)| {
            let weights = field(context, landscape, path, Some(*channel))?;
            region.window(&weights, 1.0 / weights.full_scale(), 0.0, context.library)
        });
        layers.push(TerrainLayer { weights: weights.transpose()?, tile_size: layer.tile_size, material });
    }
    if layers.is_empty() {
        layers.push(TerrainLayer { weights: None, tile_size: 1.0, material: Material::matte(PLAIN_GROUND) });
    }
    let terrain = Terrain {
        quads: region.quads,
        spacing: landscape.spacing as f32,
        heights: region.window(&map, scale, offset, context.library)?,
        lowest,
        highest,
        detail: match landscape.detail {
            LandscapeDetail::Automatic => TerrainDetail::Automatic,
            LandscapeDetail::Specific(level) => TerrainDetail::Stride(1 << level.min(16)),
            LandscapeDetail::Lowest => TerrainDetail::Stride(1 << 16),
        },
        skirt: landscape.skirt,
        // A region knows where its map ends. A whole map may be one of many.
        neighbours: [y > 0, last.x < map_quads.x, last.y < map_quads.y, x > 0]
            .map(|inner| inner || landscape.region.is_none()),
        place_in_map: region.first.as_dvec2() * landscape.spacing,
        layers,
        holes: match &extras.holes {
            Some(path) => region.holes(&*field(context, landscape, path, Some(0))?, context.library)?,
            None => None,
        },
    };
    stored(&terrain, context)
}

pub(super) fn stored(terrain: &Terrain, context: &LoadContext) -> Result<AssetContent> {
    let record = context.library.add_record(terrain)?;
    Ok(AssetContent { record, bounds: Some(terrain.bounds()), parts: terrain.blobs().collect() })
}

/// Only a map of weights or of holes has a `channel`.
fn field(context: &mut LoadContext, landscape: &Landscape, path: &str, channel: Option<usize>) -> Result<Arc<Field>> {
    let request = FieldRequest {
        size: landscape.raw.size().map(UVec2::from),
        byte_order: if matches!(landscape.raw, RawLayout::BigEndian(_)) { ByteOrder::Big } else { ByteOrder::Little },
        channel: channel.unwrap_or(0),
        is_height: channel.is_none(),
    };
    let (field, warning) =
        context.reader.field(path, request, landscape.region.is_some()).map_err(|it| fault(path, it))?;
    warning.into_iter().for_each(|warning| context.warn(path, warning));
    Ok(field)
}

impl SampleRegion {
    /// None if the tile has none. Each quad takes the pixel under its middle.
    fn holes(&self, mask: &Field, library: &Library) -> Result<Option<Blob>> {
        let is_hole = |quad: UVec2| {
            let middle = ((self.first + quad).as_dvec2() + 0.5) / self.map_quads.as_dvec2();
            let pixel = (middle * mask.size.as_dvec2()).as_uvec2();
            u8::from(mask.at(pixel.x, pixel.y) >= 0.5 * mask.full_scale())
        };
        let quads = (0..self.quads.y).flat_map(|y| (0..self.quads.x).map(move |x| UVec2::new(x, y)));
        let holes = Field::of_u8(self.quads, quads.map(is_hole).collect());
        Ok((!holes.is_zero()).then(|| library.add_record(&holes)).transpose()?)
    }

    /// `map` spans the same ground as the heightmap, at any resolution.
    fn window(&self, map: &Field, scale: f32, offset: f32, library: &Library) -> Result<Window> {
        let step = (map.size - 1).as_vec2() / self.map_quads.as_vec2();
        let in_map = |sample: IVec2| sample.as_vec2() * step;
        let first = self.first.as_ivec2();
        let last = (self.first + self.quads).as_ivec2();
        let low = in_map(first - Terrain::APRON).floor().as_ivec2();
        let (field, corner) = map.window(low, in_map(last + Terrain::APRON).ceil().as_ivec2());
        let first: Vec2 = in_map(first) - corner.as_vec2();
        Ok(Window { field: library.add_record(&field)?, first, step, scale, offset })
    }
}
