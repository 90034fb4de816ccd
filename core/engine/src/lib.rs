//! Internal to wpd. Keeps a world's HLODs in step with its files.
//!
//! One thread owns the [`Engine`], which passes each change through `sources`, `placement`, `graph` and `jobs`, in that
//! order. Reports, farm plans and exports are functions of a [`Snapshot`], and run on any other thread.

mod advice;
mod backend;
mod builder;
mod cache_budget;
mod engine;
mod error;
mod event;
pub mod export;
mod export_schedule;
pub mod farm;
mod formats;
mod graph;
mod guid_table;
mod jobs;
mod journal;
mod link;
mod options;
mod placement;
mod problems;
pub mod report;
mod runner;
mod selection;
mod snapshot;
mod sources;
pub mod tasks;
mod world;

pub use backend::{Backend, BackendInUse};
pub use engine::Engine;
pub use error::EngineError;
pub use event::{Change, ChangeKind, Event};
pub use formats::{find_world, unreal};
pub use graph::HlodSet;
pub use jobs::lower_priority;
pub use journal::Query;
pub use link::Link;
pub use options::Options;
pub use problems::{Problem, Severity};
pub use runner::{Runner, TaskEnd};
pub use selection::{Selection, select};
pub use snapshot::Snapshot;
pub use world::World;
pub use wpd_cache::{INDEX_FILE, Location, Retention, Sharing, Trimming, drop_memos, prepare_folder, trim};
pub use wpd_exchange::Exported;
pub use wpd_partition::{Reason, Representation};
pub use wpd_world::{ACTORS_FOLDER, ExportOptions, Gap, SETTINGS_FILE};
