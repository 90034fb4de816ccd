//! What `world.toml` says, with defaults filled in. Every name in it refers to something, and parents form no cycle.

use std::sync::Arc;

use glam::DVec3;
use serde::{Deserialize, Serialize};

use crate::Collision;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, smart_default::SmartDefault)]
pub struct Settings {
    #[default = "World"]
    pub name: String,
    #[default(RuntimeHash::HashSet)]
    pub runtime_hash: RuntimeHash,
    pub default_hlod_layer: Option<Arc<str>>,
    /// Never empty; the first is the default.
    #[default(vec![default_grid()])]
    pub grids: Vec<Grid>,
    pub layers: Vec<Layer>,
    pub data_layers: Vec<DataLayer>,
    /// An actor that is promoted beyond this level gets a warning.
    #[default = 2]
    pub warn_above_level: u32,
    pub scenes: Vec<SceneFile>,
    pub exports: Vec<Export>,
    /// Names inside models mark collision helpers and LODs. It is not stored, as [`Layer::cull_hidden`] is not.
    #[serde(skip, default = "is_on_by_default")]
    #[default(is_on_by_default())]
    pub model_conventions: bool,
    /// These three are not stored either. The first two are None where the world does not say.
    #[serde(skip)]
    pub split_large_actors: Option<bool>,
    #[serde(skip)]
    pub default_collision: Option<Collision>,
    /// Metres that a triangle mesh for collision may stray from its source.
    #[serde(skip, default = "default_collision_tolerance")]
    #[default(default_collision_tolerance())]
    pub collision_tolerance: f32,
}

/// A model whose nodes are actors of the world.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SceneFile {
    pub path: String,
    pub scale: f64,
    /// Nodes this deep become actors, with all beneath them. By default each node with a mesh does.
    pub depth: Option<u32>,
}

/// A folder that is kept current.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Export {
    /// It is from the world's root, which it may leave.
    pub path: String,
    pub options: ExportOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExportOptions {
    pub format: ExportFormat,
    pub instancing: bool,
    pub compress: bool,
    pub ktx2: bool,
    pub unreal_mrs: bool,
    pub server: bool,
    pub lods: bool,
    /// Whether it may replace another world's export. No world can ask for that.
    pub overwrite: bool,
}

impl ExportOptions {
    /// Whether it holds what actors draw or collide with, and not only HLODs.
    pub fn has_actors(&self) -> bool {
        self.format != ExportFormat::Unreal
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub enum ExportFormat {
    #[default]
    #[serde(rename = "gltf")]
    Gltf,
    #[serde(rename = "3d-tiles")]
    Tiles,
    #[serde(rename = "unreal")]
    Unreal,
    #[serde(rename = "godot")]
    Godot,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RuntimeHash {
    HashSet,
    SpatialHash(SpatialHash),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpatialHash {
    /// Every level has a border through the origin. Otherwise each has a cell centred on it.
    pub aligned_levels: bool,
    pub small_actors_by_location: bool,
    pub partition_actors_by_location: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    pub name: Arc<str>,
    pub cell_size: f64,
    pub loading_range: f64,
    /// A layer's grid without these two has those of its sources' main grid.
    pub origin: Option<DVec3>,
    pub is_3d: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataLayer {
    pub name: Arc<str>,
    pub runtime: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LayerType {
    Instancing,
    MeshMerge,
    MeshSimplify,
    MeshApproximate,
    Custom,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    BaseColor,
    Normal,
    Mrs,
    Emissive,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum TextureSizing {
    PerPixel(f32),
    PerMetre(f32),
    Fixed(u32),
}

/// What decides whether an HLOD whose sources changed is baked again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RebuildPolicy {
    Hash,
    /// It is not baked while the mean difference in colour is below this.
    ImageCompare(f32),
    /// A program and its arguments; never empty.
    Command(Vec<String>),
}

/// The most that one HLOD may cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub triangles: Option<u64>,
    pub draw_calls: Option<u64>,
    pub texture_bytes: Option<u64>,
    pub mesh_bytes: Option<u64>,
    /// The measured difference from its sources. This and the next are not stored, as [`Layer::cull_hidden`] is not.
    #[serde(skip)]
    pub error: Option<f32>,
    /// Whether bakes aim for it, where otherwise they are only checked against it.
    #[serde(skip)]
    pub steers: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    /// The grid in which its HLODs stream; it has the layer's name.
    pub grid: Grid,
    pub kind: LayerType,
    /// If not, its HLODs never unload, and it has no parent.
    pub spatially_loaded: bool,
    /// A dedicated server streams its HLODs too.
    pub on_server: bool,
    pub parent: Option<Arc<str>>,
    pub merge_materials: bool,
    pub max_triangles: Option<usize>,
    pub error_pixels: f32,
    pub voxel_size: Option<f32>,
    /// It is not stored, since stored settings are an Unreal map's, which never says, and their encoding is released.
    #[serde(skip, default = "is_on_by_default")]
    pub cull_hidden: bool,
    /// It is not stored, as `cull_hidden` is not.
    #[serde(skip)]
    pub clusters: bool,
    pub texture_sizing: TextureSizing,
    pub max_texels: u64,
    /// It is not stored, as `cull_hidden` is not.
    #[serde(skip, default = "default_texture_error")]
    pub texture_error: f32,
    pub gutter: u32,
    pub channels: Vec<Channel>,
    pub min_extent: f64,
    pub min_area: f64,
    pub min_volume: f64,
    pub max_batch_instances: usize,
    pub rebuild_policy: RebuildPolicy,
    pub budget: Budget,
}

fn is_on_by_default() -> bool {
    true
}

fn default_collision_tolerance() -> f32 {
    0.05
}

fn default_texture_error() -> f32 {
    0.027
}

fn default_grid() -> Grid {
    Grid { name: "MainGrid".into(), cell_size: 64.0, loading_range: 128.0, origin: None, is_3d: None }
}

impl Settings {
    pub fn grid(&self, name: &str) -> Option<&Grid> {
        self.grids.iter().find(|grid| *grid.name == *name)
    }

    pub fn layer(&self, name: &str) -> Option<&Layer> {
        self.layers.iter().find(|layer| **layer.name() == *name)
    }

    pub fn data_layer(&self, name: &str) -> Option<&DataLayer> {
        self.data_layers.iter().find(|layer| *layer.name == *name)
    }

    /// The layer called `first`, its parent, and so on.
    pub fn chain(&self, first: Option<&str>) -> impl Iterator<Item = &Layer> {
        std::iter::successors(first.and_then(|name| self.layer(name)), |layer| self.layer(layer.parent.as_ref()?))
    }
}

impl LayerType {
    /// Whether its HLODs hold instances of their sources, and no proxy of them.
    pub fn instances(self) -> bool {
        matches!(self, Self::Instancing | Self::Custom)
    }
}

impl Layer {
    /// Every other setting has its default. It is always loaded if its grid's cells have no end.
    pub fn new(grid: Grid, kind: LayerType) -> Self {
        Self {
            spatially_loaded: grid.cell_size.is_finite(),
            grid,
            kind,
            on_server: false,
            parent: None,
            merge_materials: true,
            max_triangles: None,
            error_pixels: 0.35,
            voxel_size: None,
            cull_hidden: is_on_by_default(),
            clusters: false,
            texture_sizing: TextureSizing::PerPixel(2.0),
            max_texels: 4 << 20,
            texture_error: default_texture_error(),
            gutter: 4,
            channels: vec![Channel::BaseColor, Channel::Normal, Channel::Mrs, Channel::Emissive],
            min_extent: 0.0,
            min_area: 0.0,
            min_volume: 0.0,
            max_batch_instances: 4096,
            rebuild_policy: RebuildPolicy::Hash,
            budget: Budget::default(),
        }
    }

    pub fn name(&self) -> &Arc<str> {
        &self.grid.name
    }
}
