//! What the engine tells whoever watches.

use serde::{Deserialize, Serialize};

use crate::{BackendInUse, Change, Problem};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Its artifact can now be read.
    Built {
        name: String,
        label: String,
        level: u32,
        cached: bool,
        /// It came from the shared cache just now.
        shared: bool,
        /// `changes`, as a sentence.
        reason: String,
        changes: Vec<Change>,
        artifact: String,
        triangles: u64,
        /// How long the bake took, whenever that was.
        seconds: f32,
    },
    /// Its sources changed, but its layer's rebuild policy lets the last artifact stand.
    Kept {
        name: String,
        label: String,
        level: u32,
        reason: String,
    },
    Deleted {
        name: String,
        label: String,
        level: u32,
    },
    /// An export that `world.toml` names has changed.
    Exported(wpd_exchange::Exported),
    /// With the first bake that could use a GPU, and whenever that changes.
    Backend(BackendInUse),
    Problem(Problem),
    /// An earlier problem is gone.
    Resolved(Problem),
    /// The daemon starts no work for this long, or until it is resumed.
    Paused {
        seconds: u64,
    },
    Resumed,
    /// The first build, or a later change that touched an HLOD, is wholly dealt with.
    Idle,
}
