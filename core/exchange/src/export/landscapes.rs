//! The part of the manifest from which an engine draws landscape up close: heights, weights and tiling materials.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use glam::{DAffine3, DMat4, IVec2, UVec2, Vec2};
use schemars::JsonSchema;
use serde::Serialize;
use wpd_bake::{OpenWindow, Terrain, TerrainLayer};
use wpd_base::{Blob, Digest};
use wpd_scene::{Image, Library, TextureSlot, to_byte};

use super::folder::SharedFiles;
use super::ktx::{self, TexelRole};

/// The tiles' files lie there.
pub(super) const FOLDER: &str = "landscape";

/// One placed tile, which is yet to be written.
pub struct PendingTile {
    pub actor: String,
    pub cell: String,
    pub hlod: Option<String>,
    pub transform: DAffine3,
    pub record: Blob,
    /// These two decide the mesh of its HLOD, if it has one.
    pub detail: f32,
    pub next_error: Option<f32>,
    pub layer_names: Vec<Option<String>>,
}

/// A tile of landscape in full detail. The content of its cell also has it baked, as node 0, for plain viewers.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Landscape")]
pub(crate) struct WrittenTile {
    /// Its actor's GUID.
    actor: String,
    /// The name of the cell that it streams in.
    cell: String,
    /// It is that of the cell's `content` that has it.
    hlod: Option<String>,
    /// It leads to world space, column by column. Sample (x, y) lies at (x × spacing, height, y × spacing).
    matrix: [f64; 16],
    /// Each layer has one.
    layer_names: Vec<Option<String>>,
    /// So many lie across and down. Neighbours share their edge samples.
    samples: [u32; 2],
    /// Metres between samples.
    spacing: f32,
    /// A file of little-endian 32-bit floats, row by row. It has one more sample on every side, for the normals.
    heights: String,
    /// A file of such floats without the border: the heights of its HLOD, to morph toward. It is null if it has none.
    next_heights: Option<String>,
    /// A file with a byte for each quad, row by row, which is 1 where there is no ground.
    holes: Option<String>,
    /// Whether it may have one at -z, +x, +z and -x. Such an edge needs a skirt down to its own lowest sample.
    neighbours: [bool; 4],
    /// If it is given, all edges hang down so many metres instead.
    skirt: Option<f32>,
    /// Metres from the whole map's first sample to this tile's. A layer's UVs are (x, z) plus this, over its tile size.
    uv_origin: [f64; 2],
    /// PNG files, each with four layers' weights in its channels. They sum to 1, and their corner pixels lie on the
    /// tile's corners. A tile with one layer has none.
    weights: Vec<String>,
    layers: Vec<TileMaterial>,
}

/// A material that repeats. Factors are linear and multiply the textures, whose channels are as in glTF.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Layer")]
struct TileMaterial {
    /// Metres that the textures cover before they repeat.
    tile_size: f32,
    base_color: [f32; 4],
    metallic: f32,
    roughness: f32,
    emissive: [f32; 3],
    base_color_texture: Option<String>,
    normal_texture: Option<String>,
    metallic_roughness_texture: Option<String>,
    /// In an export with KTX2 files, each texture has one, by its field's name.
    ktx2: BTreeMap<&'static str, String>,
}

fn samples(size: UVec2) -> impl Iterator<Item = UVec2> {
    (0..size.y).flat_map(move |y| (0..size.x).map(move |x| UVec2::new(x, y)))
}

/// Writes those of the tiles' files that are not there yet.
pub(super) fn write(tiles: &[PendingTile], shared: &mut SharedFiles) -> Result<Vec<WrittenTile>> {
    let write = |tile: &PendingTile| {
        write_tile(tile, shared).with_context(|| format!("cannot export the landscape of {}", tile.cell))
    };
    tiles.iter().map(write).collect()
}

fn write_tile(tile: &PendingTile, shared: &mut SharedFiles) -> Result<WrittenTile> {
    let library = shared.library;
    let PendingTile { record, detail, transform, next_error, .. } = *tile;
    let terrain: Terrain = library.record(record)?;
    let layers = terrain.layers.iter().map(|layer| write_layer(layer, shared));
    let layers = layers.collect::<Result<_>>()?;
    let mut add = |folder: &str, key: Digest, extension: &str, make: &dyn Fn() -> Result<Vec<u8>>| -> Result<String> {
        Ok(format!("{FOLDER}/{}", shared.add(folder, key, extension, make)?))
    };
    let heights = add("heights", Digest::of(&(super::VERSION, terrain.heights, terrain.quads)), "bin", &|| {
        let heights = terrain.heights.open(library)?;
        let bordered =
            samples(terrain.quads + 3).map(|sample| heights.sample((sample.as_ivec2() - IVec2::ONE).as_vec2()));
        Ok(bordered.flat_map(f32::to_le_bytes).collect())
    })?;
    let next_heights = next_error.map(|error| {
        let key = Digest::of(&(super::VERSION, wpd_bake::VERSION, record, detail, transform.matrix3, error));
        let heights = || wpd_bake::next_heights(record, detail, transform, error, library);
        add("heights", key, "bin", &|| Ok(heights()?.into_iter().flat_map(f32::to_le_bytes).collect()))
    });
    let next_heights = next_heights.transpose()?;
    let hole_bytes = || Ok(terrain.hole_bytes(library)?.unwrap_or_default());
    let holes = terrain.holes.map(|mask| add("holes", mask.digest, "bin", &hole_bytes)).transpose()?;
    let all_weights: Vec<_> = terrain.layers.iter().map(|layer| layer.weights).collect();
    let weights = (0..terrain.layers.len()).step_by(4).filter(|_| terrain.layers.len() > 1).map(|first| {
        let key = Digest::of(&(super::VERSION, &all_weights, terrain.quads, first));
        add("weights", key, "png", &|| Ok(weights_of(&terrain, first, library)?.encode_png()))
    });
    let weights = weights.collect::<Result<_>>()?;
    Ok(WrittenTile {
        actor: tile.actor.clone(),
        cell: tile.cell.clone(),
        hlod: tile.hlod.clone(),
        matrix: DMat4::from(transform).to_cols_array(),
        layer_names: (0..terrain.layers.len()).map(|layer| tile.layer_names.get(layer).cloned().flatten()).collect(),
        samples: (terrain.quads + 1).into(),
        spacing: terrain.spacing,
        heights,
        next_heights,
        holes,
        neighbours: terrain.neighbours,
        skirt: terrain.skirt,
        uv_origin: terrain.place_in_map.into(),
        weights,
        layers,
    })
}

fn write_layer(layer: &TerrainLayer, shared: &mut SharedFiles) -> Result<TileMaterial> {
    let library = shared.library;
    let material = &layer.material;
    let mut ktx2 = BTreeMap::new();
    let mut texture = |field: &'static str, slot: TextureSlot, encoding: TexelRole| -> Result<Option<String>> {
        let Some(blob) = material.texture(slot).map(|texture| texture.image.blob) else { return Ok(None) };
        if let Some(uri) = ktx::add(blob.digest, encoding, shared, || Ok(library.image(blob)?))? {
            ktx2.insert(field, format!("{FOLDER}/{uri}"));
        }
        let uri = shared.add_blob("textures", blob, blob.kind.extension())?;
        Ok(Some(format!("{FOLDER}/{uri}")))
    };
    Ok(TileMaterial {
        tile_size: layer.tile_size,
        base_color: material.base_color,
        metallic: material.metallic,
        roughness: material.roughness,
        emissive: material.emissive,
        base_color_texture: texture("base_color_texture", TextureSlot::BaseColor, TexelRole::Color)?,
        normal_texture: texture("normal_texture", TextureSlot::Normal, TexelRole::Normal)?,
        metallic_roughness_texture: texture(
            "metallic_roughness_texture",
            TextureSlot::MetallicRoughness,
            TexelRole::Linear,
        )?,
        ktx2,
    })
}

/// It has the four layers from `first` on, blended as the baker blends them.
fn weights_of(terrain: &Terrain, first: usize, library: &Library) -> Result<Image> {
    let open = |layer: &TerrainLayer| layer.weights.map(|weights| weights.open(library)).transpose();
    let windows: Vec<Option<OpenWindow>> = terrain.layers.iter().map(open).collect::<Result<_, _>>()?;
    let rest = windows.iter().position(Option::is_none);
    let per_quad = terrain.weight_samples_a_quad();
    let size = terrain.quads * per_quad + 1;
    Ok(Image::from_fn(size.x, size.y, |x, y| {
        let at = Vec2::new(x as f32, y as f32) / per_quad as f32;
        let mut weights: Vec<f32> =
            windows.iter().map(|it| it.as_ref().map_or(0.0, |it| it.sample(at).max(0.0))).collect();
        let total: f32 = weights.iter().sum();
        if let Some(rest) = rest.or((total == 0.0).then_some(0)) {
            weights[rest] = (1.0 - total).max(0.0);
        }
        let total: f32 = weights.iter().sum();
        std::array::from_fn(|channel| weights.get(first + channel).map_or(0, |weight| to_byte(weight / total)))
    }))
}
