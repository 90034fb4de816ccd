//! `wpd import`, `tile`, `export` and `schema`: the commands that deal with other programs' files.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgAction, Args, ValueEnum};
use serde_json::json;
use wpd_daemon::Request;
use wpd_exchange::{Imported, Importing, Tiled, Tiling, import_scene, tile_heightmap};
use wpd_world::{ExportFormat, ExportOptions};

use crate::console::{self, counted, print_either, warning_lines};
use crate::global::Global;
use crate::paths::check_not_unreal;

#[derive(Args)]
pub(crate) struct ImportArgs {
    /// A glTF, GLB, FBX, OBJ or USD file
    scene: PathBuf,
    /// Multiplies every length [default: as last time, or 1]
    #[arg(long, value_name = "F", allow_negative_numbers = true)]
    scale: Option<f64>,
    /// Nodes this deep become actors, with all beneath them; 1 is the roots, and 0 makes one of each node with a mesh [default: as last time, or 0]
    #[arg(long, value_name = "N")]
    depth: Option<u32>,
    /// Of the scene's folders in the world [default: the file's]
    #[arg(long)]
    name: Option<String>,
    /// Whether names such as UCX_Hut and Rock_LOD1 mark collision helpers and LODs [default: as last time, or as world.toml says]
    #[arg(long, value_name = "BOOL")]
    conventions: Option<bool>,
    /// Replace and remove the import's own files even where someone has edited them
    #[arg(long)]
    overwrite: bool,
}

#[derive(Args)]
pub(crate) struct ExportArgs {
    /// It is created if need be; files in it that wpd did not write are left alone
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[arg(long, value_enum, default_value = "gltf")]
    format: FormatName,
    /// Use EXT_mesh_gpu_instancing, in place of a node for each instance
    #[arg(long)]
    instancing: bool,
    /// Quantize meshes, and compress them with EXT_meshopt_compression
    #[arg(long)]
    compress: bool,
    /// Also write each texture as KTX2 with mips: BC7, and BC5 for normals
    #[arg(long)]
    ktx2: bool,
    /// Also write each packed texture in Unreal's order: R metallic, G roughness, B specular
    #[arg(long)]
    unreal_mrs: bool,
    /// Write a few cuts of each hierarchy of clusters as LODs (MSFT_lod), in its place
    #[arg(long)]
    lods: bool,
    /// Write cells and collision only, for a dedicated server
    #[arg(long, conflicts_with_all = ["instancing", "compress", "ktx2", "unreal_mrs", "lods"])]
    server: bool,
    /// Replace another world's export in that folder
    #[arg(long)]
    overwrite: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Gltf,
    #[value(name = "3d-tiles")]
    Tiles,
    Unreal,
    /// For the Godot add-on: glTF with instancing and KTX2, which the editor does not import
    Godot,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum SchemaName {
    Actor,
    /// For world.toml
    World,
    /// For an export's manifest.json
    Manifest,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct TileArgs {
    /// A 16-bit PNG, r16, TIFF or EXR file; one outside the world is copied to Terrain/
    heightmap: PathBuf,
    /// Of the tiles' folder [default: the heightmap's]
    #[arg(long)]
    name: Option<String>,
    /// Metres between samples
    #[arg(long, value_name = "METRES", default_value = "1")]
    spacing: f64,
    /// Metres at the lowest and highest value [default: -256 256 for PNG and r16; otherwise the values are metres]
    #[arg(long, num_args = 2, value_names = ["LOW", "HIGH"], action = ArgAction::Set)]
    height_range: Vec<f64>,
    /// Quads along a tile's side [default: as many as fill a cell, and at least 32]
    #[arg(long, value_name = "N")]
    quads: Option<NonZeroU32>,
    /// Take only so many quads, from this sample on [default: the whole map]
    #[arg(long, num_args = 4, value_names = ["X", "Y", "ACROSS", "DOWN"], action = ArgAction::Set)]
    crop: Vec<u32>,
    /// Where the first sample that is taken goes [default: 0 0 0]
    #[arg(long, num_args = 3, value_names = ["X", "Y", "Z"], action = ArgAction::Set)]
    origin: Vec<f64>,
    /// Samples of an r16 file that is not square
    #[arg(long, num_args = 2, value_names = ["ACROSS", "DOWN"], action = ArgAction::Set)]
    size: Vec<u32>,
    /// Of an r16 file
    #[arg(long, value_enum, default_value = "little")]
    byte_order: ByteOrderName,
    /// A JSON file with the list of `layers` to paint the tiles with
    #[arg(long, value_name = "FILE")]
    layers: Option<PathBuf>,
    /// An image over the whole map that is bright where there is no ground; one outside the world is copied to Terrain/
    #[arg(long, value_name = "FILE")]
    holes: Option<PathBuf>,
    /// Replace this map's earlier tiles where they differ
    #[arg(long)]
    overwrite: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ByteOrderName {
    Little,
    Big,
}

impl From<TileArgs> for Tiling {
    fn from(tile: TileArgs) -> Self {
        Self {
            heightmap: tile.heightmap,
            name: tile.name,
            size: tile.size.try_into().ok(),
            is_big_endian: tile.byte_order == ByteOrderName::Big,
            spacing: tile.spacing,
            height_range: tile.height_range.try_into().ok(),
            quads: tile.quads.map(u32::from),
            origin: tile.origin.try_into().unwrap_or_default(),
            layers: tile.layers,
            holes: tile.holes,
            crop: tile.crop.try_into().ok(),
            overwrite: tile.overwrite,
        }
    }
}

/// Without `-C` and outside any world, it makes one here that is named after the scene.
pub(crate) fn import(global: &Global, import: ImportArgs) -> Result<ExitCode> {
    let ImportArgs { scene, scale, depth, name, conventions, overwrite } = import;
    let found =
        || global.find_world().map_or_else(|_| scene.file_stem().unwrap_or_default().into(), |world| world.root);
    let world = global.world.clone().unwrap_or_else(found);
    check_not_unreal(&world)?;
    let imported = import_scene(&world, &Importing { scene, name, scale, depth, conventions, overwrite })?;
    let Imported { name, added, changed, removed, .. } = &imported;
    let actors = counted(imported.actors, "actor");
    let meshes = counted(imported.meshes, "mesh file");
    let mut text = warning_lines(&imported.warnings);
    text += &format!("{name} is {actors} and {meshes}: {added} added, {changed} changed, {removed} removed.");
    if imported.created_world {
        text += &format!("\nCreated a world for it; `wpd -C {} watch` builds it.", world.display());
    }
    let mut answer = json!(imported);
    answer["world"] = json!(std::path::absolute(&world)?.to_string_lossy());
    print_either(global.json, &answer, &text);
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn tile(global: &Global, world: &Path, tiling: &Tiling) -> Result<ExitCode> {
    check_not_unreal(world)?;
    let tiled = tile_heightmap(world, tiling)?;
    let Tiled { folder, added, changed, removed, .. } = &tiled;
    let tiles = counted(tiled.tiles, "tile");
    let summary = format!("{tiles} in {folder}: {added} added, {changed} changed, {removed} removed.");
    print_either(global.json, &json!(tiled), &(warning_lines(&tiled.warnings) + &summary));
    Ok(ExitCode::SUCCESS)
}

impl ExportArgs {
    pub(crate) fn request(self) -> Result<Request> {
        let Self { folder, format, instancing, compress, ktx2, unreal_mrs, lods, server, overwrite } = self;
        let format = match format {
            FormatName::Gltf => ExportFormat::Gltf,
            FormatName::Tiles => ExportFormat::Tiles,
            FormatName::Unreal => ExportFormat::Unreal,
            FormatName::Godot => ExportFormat::Godot,
        };
        let options = ExportOptions { format, instancing, compress, ktx2, unreal_mrs, lods, server, overwrite };
        Ok(Request::Export(std::path::absolute(folder)?, options))
    }
}

pub(crate) fn schema(of: SchemaName) -> ExitCode {
    let schema = match of {
        SchemaName::Actor => wpd_world::actor_schema().to_value(),
        SchemaName::World => wpd_world::settings_schema().to_value(),
        SchemaName::Manifest => wpd_exchange::manifest_schema(),
    };
    console::print(&format!("{schema:#}"));
    ExitCode::SUCCESS
}
