//! Internal to wpd. Brings scenes and heightmaps into a world, combines its actors, and takes its HLODs out to an engine.

mod actor_files;
mod export;
mod groups;
mod import;
mod in_use;
mod names;
mod tile;
mod transaction;
mod transforms;

pub use export::{
    ActorNames, ActorPose, ArtifactInfo, ExportPlan, Exported, ManifestPlace, MeshNames, NamesByGuid, Naming,
    PendingTile, PlannedFile, export,
};
pub use groups::{ActorName, Combining, Regrouped, Separating, combine, split};
pub use import::{Imported, Importing, Split, import_scene, split_scene};
pub use in_use::SHARING_VIOLATION;
pub use tile::{Tiled, Tiling, tile_heightmap};

pub fn manifest_schema() -> serde_json::Value {
    schemars::schema_for!(export::WholeManifest).to_value()
}
