//! Splits one heightmap into landscape actors, each of which names its region of the map.
//!
//! Everything is checked before anything is written. Doing it again gives the same GUIDs, and touches only what differs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use glam::{DVec3, UVec2};
use serde_json::{Value, json};
use wpd_base::Digest;
use wpd_scene::{ByteOrder, Field, FieldRequest};
use wpd_world::{ACTORS_FOLDER, SETTINGS_FILE, read_actor, read_landscape_layers, read_settings};

use crate::transaction::Transaction;

/// Smaller tiles would be mostly skirt.
const MIN_DEFAULT_QUADS: u32 = 32;

pub struct Tiling {
    /// Copied into the world if it lies outside.
    pub heightmap: PathBuf,
    /// It names the tiles' folder and the copy, and is by default the heightmap's.
    pub name: Option<String>,
    pub size: Option<[u32; 2]>,
    pub is_big_endian: bool,
    pub spacing: f64,
    pub height_range: Option<[f64; 2]>,
    /// So many lie along a tile's side. By default they fill a cell of the first grid.
    pub quads: Option<u32>,
    /// The first sample, then the quads across and down. By default it is the whole map.
    pub crop: Option<[u32; 4]>,
    /// The first sample that is taken goes there.
    pub origin: [f64; 3],
    /// A JSON file with the components' `layers`.
    pub layers: Option<PathBuf>,
    /// It is copied as the heightmap is.
    pub holes: Option<PathBuf>,
    /// Replace and remove this map's tiles where they differ from the new ones.
    pub overwrite: bool,
}

#[derive(serde::Serialize)]
pub struct Tiled {
    /// It is from the world's root.
    pub folder: String,
    pub tiles: usize,
    pub added: usize,
    pub changed: usize,
    pub removed: usize,
    pub warnings: Vec<String>,
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// It also gives the warnings.
fn read_layers(path: &Path) -> Result<(Option<Value>, Vec<String>)> {
    let (layers, warnings) =
        read_landscape_layers(&read(path)?).map_err(|error| anyhow!(error.in_file(path.display())))?;
    Ok((Some(layers), warnings.iter().map(|warning| warning.in_file(path.display())).collect()))
}

fn guid(name: &str, file: &str) -> String {
    Digest::of(&("landscape tile", name, file)).to_string()[..32].to_uppercase()
}

/// An image that the tiles name.
struct MapFile {
    /// It is from the world's root.
    path: String,
    /// It has the bytes to write there, if the image lies outside the world and the world has no equal copy yet.
    copy: Option<Vec<u8>>,
}

impl MapFile {
    /// A copy gets the `name`.
    fn of(world: &Path, source: &Path, name: &str) -> Result<Self> {
        let real = source.canonicalize().with_context(|| format!("cannot read {}", source.display()))?;
        if let Ok(inside) = real.strip_prefix(world.canonicalize()?) {
            return Ok(Self { path: inside.to_string_lossy().replace('\\', "/"), copy: None });
        }
        let path = format!("Terrain/{name}.{}", source.extension().unwrap_or_default().to_string_lossy());
        let copy = Some(read(source)?).filter(|new| fs::read(world.join(&path)).ok().as_ref() != Some(new));
        Ok(Self { path, copy })
    }
}

pub fn tile_heightmap(world: &Path, tiling: &Tiling) -> Result<Tiled> {
    let source = &tiling.heightmap;
    let file_name = source.file_name().and_then(|name| name.to_str()).context("the heightmap's name is not Unicode")?;
    let length = source.metadata().map_or(0, |metadata| metadata.len());
    Field::check_length(file_name, length).map_err(|cause| anyhow!("{}: {cause}", source.display()))?;
    let (layers, mut warnings) = tiling.layers.as_deref().map(read_layers).transpose()?.unwrap_or_default();
    let bytes = read(source)?;
    let stem = file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem);
    let name = tiling.name.as_deref().unwrap_or(stem);
    if name.trim_matches('.').is_empty() || name.contains(['/', '\\', ':']) {
        bail!("`{name}` cannot be a folder's name; give another with --name");
    }
    let byte_order = if tiling.is_big_endian { ByteOrder::Big } else { ByteOrder::Little };
    let request = FieldRequest { size: tiling.size.map(UVec2::from), byte_order, channel: 0, is_height: true };
    let decoded = Field::decode(bytes, file_name, request).map(|(field, warning)| (field.size, warning));
    let (size, warning) = decoded.map_err(|cause| anyhow!("{}: {cause}", source.display()))?;
    if size.min_element() < 2 {
        bail!("{}: a heightmap needs at least 2 × 2 samples", source.display());
    }
    let [x, y, across, down] = tiling.crop.unwrap_or([0, 0, size.x - 1, size.y - 1]);
    let region = [UVec2::new(x, y), UVec2::new(across, down)];
    if region[1].min_element() == 0 || region[0].saturating_add(region[1]).cmpge(size).any() {
        let (width, height) = size.into();
        let source = source.display();
        bail!("{source} has {width} × {height} samples, so it cannot be cropped to {x} {y} {across} {down}");
    }
    let map = MapFile::of(world, source, name)?;
    let holes = tiling.holes.as_deref().map(|holes| MapFile::of(world, holes, &format!("{name}_holes"))).transpose()?;
    let path = &map.path;
    let actors = actors(world, tiling, name, layers, [Some(path), holes.as_ref().map(|it| &it.path)], region)?;
    let copies: Vec<(&String, &Vec<u8>)> =
        [&map].into_iter().chain(&holes).filter_map(|file| Some((&file.path, file.copy.as_ref()?))).collect();

    let folder = format!("{ACTORS_FOLDER}/{name}");
    let mut old = BTreeMap::new();
    for entry in fs::read_dir(world.join(&folder)).into_iter().flatten().flatten() {
        let file = entry.file_name().to_string_lossy().into_owned();
        let bytes = fs::read(entry.path()).unwrap_or_default();
        let tile = read_actor(&bytes).ok().filter(|(actor, _)| actor.guid.to_string() == guid(name, &file));
        let its_map = tile.as_ref().and_then(|(actor, _)| Some(actor.components.first()?.asset.path()));
        if let Some(other) = its_map.filter(|&its_map| its_map != path) {
            bail!("{folder} holds the tiles of {other}; give this map a --name of its own");
        }
        let is_ours = tile.is_some();
        old.extend((is_ours || actors.contains_key(&file)).then_some((file, bytes)));
    }
    let differing: Vec<&String> =
        old.iter().filter(|(file, bytes)| actors.get(*file) != Some(bytes)).map(|(file, _)| file).collect();
    let in_the_way = differing.first().map(|file| format!("{folder}/{file}"));
    let in_the_way = in_the_way.or(copies.iter().map(|&(path, _)| path.clone()).find(|path| world.join(path).exists()));
    if let Some(existing) = in_the_way.filter(|_| !tiling.overwrite) {
        bail!("{existing} exists and differs; pass --overwrite to replace it and any others, or --name to keep both");
    }

    let mut transaction = Transaction::default();
    copies.into_iter().for_each(|(path, bytes)| transaction.write(world.join(path), bytes.clone()));
    for (file, bytes) in actors.iter().filter(|(file, bytes)| old.get(*file) != Some(bytes)) {
        transaction.write(world.join(&folder).join(file), bytes.clone());
    }
    let (changed, removed): (Vec<&String>, Vec<_>) = differing.into_iter().partition(|file| actors.contains_key(*file));
    removed.iter().for_each(|file| transaction.remove(world.join(&folder).join(file)));
    transaction.commit()?;
    let added = actors.keys().filter(|file| !old.contains_key(*file)).count();
    warnings.extend(warning.map(|warning| format!("{}: {warning}", source.display())));
    Ok(Tiled { folder, tiles: actors.len(), added, changed: changed.len(), removed: removed.len(), warnings })
}

/// Gives each file's name and content. They cover so many quads from the sample in the corner.
fn actors(
    world: &Path,
    tiling: &Tiling,
    name: &str,
    layers: Option<Value>,
    [heightmap, holes]: [Option<&String>; 2],
    [corner, map_quads]: [UVec2; 2],
) -> Result<BTreeMap<String, Vec<u8>>> {
    let settings =
        read_settings(&read(&world.join(SETTINGS_FILE))?).map_err(|error| anyhow!(error.in_file(SETTINGS_FILE)))?.0;
    let side = tiling.quads.unwrap_or(((settings.grids[0].cell_size / tiling.spacing) as u32).max(MIN_DEFAULT_QUADS));
    let optional = [
        ("size", tiling.size.map(|size| json!(size))),
        ("byte_order", tiling.is_big_endian.then(|| json!("big"))),
        ("height_range", tiling.height_range.map(|range| json!(range))),
        ("holes", holes.map(|path| json!(path))),
        ("layers", layers),
    ];
    let tiles = map_quads.map(|quads| quads.div_ceil(side));
    let tile = |(column, row): (u32, u32)| {
        let file = format!("X{column}_Y{row}.json");
        let first = UVec2::new(column, row) * side;
        let quads = (map_quads - first).min(UVec2::splat(side));
        let mut component = json!({ "type": "landscape", "heightmap": heightmap, "spacing": tiling.spacing, "region": [corner.x + first.x, corner.y + first.y, quads.x, quads.y] });
        for (key, value) in optional.iter().filter_map(|(key, value)| Some((key, value.clone()?))) {
            component[key] = value;
        }
        let translation = DVec3::from(tiling.origin) + DVec3::new(first.x.into(), 0.0, first.y.into()) * tiling.spacing;
        let label = format!("{name}_X{column}_Y{row}");
        let actor = json!({ "guid": guid(name, &file), "label": label, "transform": { "translation": translation }, "components": [component] });
        let text = format!("{actor:#}\n").into_bytes();
        read_actor(&text).map_err(|error| anyhow!("these options make no valid landscape: {}", error.message))?;
        Ok((file, text))
    };
    (0..tiles.y).flat_map(|row| (0..tiles.x).map(move |column| (column, row))).map(tile).collect()
}
