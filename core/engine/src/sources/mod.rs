//! Reads the world's files, and remembers the last good content of each. Nothing here ever writes to them.

mod actor_files;
mod assets;
mod levels;
mod load_asset;
mod load_landscape;
mod reader;
mod scan;
mod scenes;
mod settings_file;
mod stamp;
mod tree;
mod unreal;

pub(crate) use actor_files::ActorFiles;
pub(crate) use assets::Assets;
pub(crate) use levels::{Levels, duplicate};
pub(crate) use scan::is_within;
pub(crate) use scenes::Scenes;
pub(crate) use settings_file::{SettingsFiles, read_catalogue};
pub(crate) use tree::Tree;
pub(crate) use unreal::{Unreal, problem as unreal_problem};
