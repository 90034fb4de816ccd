//! The first stage. It reads the world's files, and remembers the last good content of each. It never writes to them, and
//! knows nothing of cells or HLODs.

mod actor_files;
mod actor_rows;
mod asset_users;
mod assets;
mod claims;
mod content_pool;
mod folder;
mod known_files;
mod levels;
mod listed_files;
mod load_job;
mod load_landscape;
mod load_scene;
mod loading;
mod reader;
mod scan;
mod scenes;
mod settings_file;
mod stage;
mod stamp;
mod sweep;
mod world_source;

pub(crate) use asset_users::AssetUser;
pub(crate) use assets::Assets;
pub(crate) use folder::WorldFolder;
pub(crate) use levels::duplicate;
pub(crate) use load_job::{AssetId, AssetRow, LoadJob, LoadOutcome, LoadedAsset};
pub(crate) use loading::{LoadContext, LoadError, MeshLoader};
pub(crate) use reader::ReadPass;
pub(crate) use settings_file::WorldSettings;
pub(crate) use stage::{Formats, SourceRequest, Sources};
pub(crate) use stamp::{describe, open_stamped, read_stamped};

pub(crate) use world_source::{ActorFile, BaseSettings, NamedLayers, Provenance, WorldSource};
