//! Internal to wpd. A world's settings and actor descriptors, and their readers. No I/O: bytes in, values out.

mod actor;
mod actor_path;
mod any_case;
mod asset;
mod derived;
mod diagnostic;
mod fields;
mod gap;
mod guid;
mod help;
mod json;
mod locate;
mod read_actor;
mod read_component;
mod read_exchange;
mod read_grid;
mod read_instance_data;
mod read_layer;
mod read_settings;
mod read_spline;
mod report;
mod schema;
mod settings;
mod spline;
mod text;
mod transform;

pub use actor::{
    Actor, ActorContent, ActorIdentity, Collision, Component, Declared, GameData, InstanceData, LevelInstance,
    MeshOptions, Packing, Role, ScaleError, StatedBounds, Streaming,
};
pub use actor_path::{ActorPath, file_name, guid_in_name, imported_stem};
pub use asset::{
    Asset, Landscape, LandscapeDetail, LandscapeExtras, LandscapeLayer, MaterialSpec, NamedSceneMesh, RawLayout,
    SplineEnd, SplineMesh,
};
pub use derived::{CellGrid, Derivation, Derived, Ground, PlacedRecord, Stroke};
pub use diagnostic::{Diagnostic, Reading, did_you_mean};
pub use gap::Gap;
pub use guid::{Guid, GuidError};
pub use help::{BUDGETS, NEW_WORLD_SETTINGS, layer_settings, layer_settings_comment};
pub use json::read_json;
pub use read_actor::{actor_schema, is_actor_path, read_actor, read_landscape_layers};
pub use read_layer::MAX_TEXELS;
pub use read_settings::{
    Substitutes, read_exports, read_settings, read_settings_over, read_substitutes, settings_schema, stand_in_key,
};
pub use settings::{
    Budget, Channel, DataLayer, Export, ExportFormat, ExportOptions, Grid, Layer, LayerType, RebuildPolicy,
    RuntimeHash, SceneFile, Settings, SpatialHash, TextureSizing,
};
pub use spline::{Curve, CurvePoint, CurveSegment, Fitting, LandscapeEdit, SegmentEnd, Spline, SplineUse, hermite};
pub use text::{PathError, decode as decode_text, resolve_path};

pub use transform::read_transform;

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

pub const SETTINGS_FILE: &str = "world.toml";
pub const ACTORS_FOLDER: &str = "__ExternalActors__";
