//! A map's grids and HLOD layers, as wpd's settings.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wpd_world::{DataLayer, Grid, Layer, LayerType, RuntimeHash, Settings, SpatialHash};

use crate::package::{Package, Properties};
use crate::project::short_name;
use crate::{Fault, FaultKind, Project, Result, space};

/// The default HLOD layer of a map that names none.
pub const FALLBACK_LAYER: &str = "HLOD0";
const MAX_LAYERS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UnrealMap {
    pub settings: Settings,
    /// If not, its grids are wpd's defaults.
    pub is_partitioned: bool,
    /// It is false if its `.umap` is missing or of another version.
    pub is_read: bool,
    /// It is false if the engine loads it whole, and so needs no HLODs.
    pub streams: bool,
}

/// It says where a hash set streams one HLOD layer.
struct LayerStreaming {
    layer: String,
    /// None if it is always loaded.
    sizes: Option<Properties>,
    next: Option<String>,
}

/// `name` is such as `/Game/Maps/Town`. The two sets hold the paths that its actors name.
pub fn read_map(
    name: &str,
    hlod_layers: &BTreeSet<String>,
    data_layers: &BTreeSet<String>,
    project: &Project,
) -> Result<UnrealMap> {
    let mut settings = Settings { name: short_name(name).into(), grids: Vec::new(), ..Settings::default() };
    let package = project.tolerate(project.package(name, "umap"))?;
    let partition = package.as_ref().map_or(Ok(None), |it| find_partition(it, project))?;
    let mut setups = Vec::new();
    let streams = partition.as_ref().is_none_or(|partition| partition.flag("bEnableStreaming") != Some(false));
    if let Some(hash) = partition.as_ref().map(|partition| partition.of_object("RuntimeHash")).transpose()?.flatten() {
        match hash.get("RuntimePartitions") {
            Some(_) => setups = read_hash_set(&hash, &mut settings)?,
            None => read_spatial_hash(&hash, &mut settings)?,
        }
    }
    let is_partitioned = !settings.grids.is_empty();
    settings.grids.extend((!is_partitioned).then(|| grid("MainGrid", None, [128.0, 256.0])));

    let default = partition.and_then(|partition| partition.path("DefaultHLODLayer"));
    let mut pending: Vec<String> = hlod_layers.iter().rev().chain(&default).cloned().collect();
    while let Some(path) = pending.pop().filter(|_| settings.layers.len() < MAX_LAYERS) {
        if settings.layer(short_name(&path)).is_none() {
            let (layer, parent) = read_layer(&path, &setups, project)?;
            settings.layers.push(layer);
            pending.extend(parent);
        }
    }
    cut_bad_parents(&mut settings);
    if default.is_none() && settings.layer(FALLBACK_LAYER).is_none() {
        settings.layers.push(Layer::new(grid(FALLBACK_LAYER, None, [256.0, 768.0]), LayerType::MeshSimplify));
    }
    settings.default_hlod_layer = Some(default.as_deref().map_or(FALLBACK_LAYER, short_name).into());
    for path in data_layers {
        let layer = read_data_layer(path, project)?;
        settings.data_layers.extend(settings.data_layer(&layer.name).is_none().then_some(layer));
    }
    Ok(UnrealMap { settings, is_partitioned, is_read: package.is_some(), streams })
}

fn find_partition(package: &Arc<Package>, project: &Project) -> Result<Option<Properties>> {
    let find = |class: &str| package.objects().find(|object| object.class() == class);
    let partition = find("WorldPartition").map(|object| object.properties()).transpose()?;
    let remark = match &partition {
        None if find("World").is_none() => {
            "the map has moved and left these actors behind; a default grid and layer apply"
        }
        None => "the map has no World Partition; a default grid and layer apply",
        Some(it) if it.flag("bEnableStreaming") == Some(false) => {
            "the map has streaming off; wpd partitions it all the same"
        }
        Some(_) => return Ok(partition),
    };
    project.note(Fault::new(FaultKind::Remark, remark).at(&package.file));
    Ok(partition)
}

/// `defaults` are the cell size and the range, in metres.
fn grid(name: &str, stored: Option<&Properties>, defaults: [f64; 2]) -> Grid {
    let length = |name: &str| stored?.number(name).map(space::metres).filter(|metres| (1e-2..=1e9).contains(metres));
    let origin = stored.and_then(|stored| stored.get("Origin")?.vector()).map(space::point);
    let origin = origin.filter(|origin| origin.is_finite() && origin.abs().max_element() <= 1e12);
    let cell_size = length("CellSize").unwrap_or(defaults[0]);
    let loading_range = length("LoadingRange").unwrap_or(defaults[1]);
    Grid { name: name.into(), cell_size, loading_range, origin, is_3d: None }
}

fn add_grid(settings: &mut Settings, grid: Grid) {
    settings.grids.extend(settings.grid(&grid.name).is_none().then_some(grid));
}

fn read_hash_set(hash: &Properties, settings: &mut Settings) -> Result<Vec<LayerStreaming>> {
    let mut setups = Vec::new();
    for partition in hash.structs("RuntimePartitions")?.iter().take(MAX_LAYERS) {
        let name = partition.word("Name").unwrap_or("MainGrid".into());
        let main = partition.of_object("MainLayer")?;
        let is_flat = main.as_ref().and_then(|main| main.flag("bIs2D")).unwrap_or(false);
        add_grid(settings, Grid { is_3d: Some(!is_flat), ..grid(&name, main.as_ref(), [256.0; 2]) });
        let mut next = None;
        for setup in partition.structs("HLODSetups")?.iter().take(16).rev() {
            let is_spatial = setup.flag("bIsSpatiallyLoaded").unwrap_or(true);
            let sizes = setup.of_object("PartitionLayer")?.filter(|_| is_spatial);
            let layers: Vec<String> =
                setup.get("HLODLayers").into_iter().flat_map(|list| list.paths(16)).flatten().collect();
            for layer in &layers {
                setups.push(LayerStreaming { layer: layer.clone(), sizes: sizes.clone(), next: next.clone() });
            }
            next = layers.into_iter().next();
        }
    }
    Ok(setups)
}

/// Its rules changed with 5.1 and 5.3, unless the map sets them itself.
fn read_spatial_hash(hash: &Properties, settings: &mut Settings) -> Result<()> {
    let summary = &hash.package.summary;
    let from_5_1 = summary.version >= 1008;
    let from_5_3 = summary.versions.fortnite_main >= 88;
    let switch = |name: &str| match hash.word(name).as_deref() {
        Some("Enabled") => Some(true),
        Some("Disabled") => Some(false),
        _ => hash.flag(name),
    };
    settings.runtime_hash = RuntimeHash::SpatialHash(SpatialHash {
        aligned_levels: switch("UseAlignedGridLevels").unwrap_or(!from_5_3),
        small_actors_by_location: switch("PlaceSmallActorsUsingLocation").unwrap_or(from_5_3),
        partition_actors_by_location: switch("PlacePartitionActorsUsingLocation").unwrap_or(from_5_1),
    });
    for stored in hash.structs("Grids")?.iter().take(MAX_LAYERS) {
        add_grid(settings, grid(&stored.word("GridName").unwrap_or("MainGrid".into()), Some(stored), [128.0, 256.0]));
    }
    Ok(())
}

/// The layer comes with its parent's path.
fn read_layer(path: &str, setups: &[LayerStreaming], project: &Project) -> Result<(Layer, Option<String>)> {
    let asset = project.tolerate(project.object(path, &["HLODLayer"]))?.map(|asset| asset.properties()).transpose()?;
    let name = short_name(path);
    let setup = setups.iter().find(|setup| short_name(&setup.layer) == short_name(path));
    let kind = match asset.as_ref().map(|asset| asset.word("LayerType")).as_ref().map(Option::as_deref) {
        // The engine's own layers are not in the project, but their names say what they do.
        None if name.contains("Instanc") => LayerType::Instancing,
        None | Some(Some("MeshSimplify")) => LayerType::MeshSimplify,
        Some(None | Some("Instancing")) => LayerType::Instancing,
        Some(Some("MeshMerge")) => LayerType::MeshMerge,
        Some(Some("MeshApproximate")) => LayerType::MeshApproximate,
        Some(Some(_)) => LayerType::Custom,
    };
    let is_asset_spatial = asset.as_ref().and_then(|it| it.flag("bIsSpatiallyLoaded")) != Some(false);
    let (mut grid, is_spatial) = match setup {
        Some(setup) => (grid(name, setup.sizes.as_ref(), [256.0; 2]), setup.sizes.is_some()),
        None => (grid(name, asset.as_ref(), [256.0, 512.0]), is_asset_spatial),
    };
    if !is_spatial {
        grid.cell_size = f64::INFINITY;
        grid.loading_range = f64::INFINITY;
    }
    let parent = asset.map_or_else(|| setup?.next.clone(), |asset| asset.path("ParentLayer")).filter(|_| is_spatial);
    Ok((Layer { parent: parent.as_deref().map(|path| short_name(path).into()), ..Layer::new(grid, kind) }, parent))
}

/// Settings promise that every parent is there, and that no chain is a cycle.
fn cut_bad_parents(settings: &mut Settings) {
    for index in (0..settings.layers.len()).rev() {
        let name = settings.layers[index].name();
        let parent = settings.layers[index].parent.as_deref();
        let ancestors: Vec<&Arc<str>> = settings.chain(parent).take(MAX_LAYERS).map(Layer::name).collect();
        if ancestors.is_empty() || ancestors.contains(&name) {
            settings.layers[index].parent = None;
        }
    }
}

/// An external one is always for run time. So is one whose asset cannot be read, or that has none as in 5.0: cells had
/// better be split than mixed.
fn read_data_layer(path: &str, project: &Project) -> Result<DataLayer> {
    let asset = if path.starts_with('/') { project.tolerate(project.object(path, &["DataLayerAsset"]))? } else { None };
    let asset = asset.filter(|asset| asset.class() != "ExternalDataLayerAsset");
    let kind = asset.map(|asset| asset.properties()).transpose()?.map(|asset| asset.word("DataLayerType"));
    Ok(DataLayer { name: short_name(path).into(), runtime: kind.is_none_or(|kind| kind.as_deref() == Some("Runtime")) })
}
