//! What `wpd plan` writes, and what `wpd finalize` finds.

use serde::{Deserialize, Serialize};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuildManifest {
    pub format: u32,
    pub builders: usize,
    /// Each begins when the one before has ended.
    pub stages: usize,
    /// They are sorted by stage, then by builder. A builder with nothing to do in a stage has none.
    pub workloads: Vec<Workload>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workload {
    pub stage: usize,
    pub builder: usize,
    /// Estimated seconds of one core.
    pub cost: f64,
    /// A hash of all that its HLODs are baked from, apart from their children.
    pub sources: String,
    /// The shared cache has the list of the actor files that it needs under this key.
    #[serde(default)]
    pub part: Option<String>,
    /// Children before their parents.
    pub hlods: Vec<Planned>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Planned {
    pub name: String,
    pub label: String,
    pub cost: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Finalized {
    pub complete: bool,
    /// How many of the manifest's HLODs are fresh here now.
    pub adopted: usize,
    pub missing: Vec<Missing>,
    pub problems: Vec<crate::problems::Problem>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Missing {
    pub name: String,
    pub label: String,
    /// These two are None if it is not in the manifest.
    pub stage: Option<usize>,
    pub builder: Option<usize>,
    pub cause: MissingCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MissingCause {
    /// The shared cache has no sound result for it.
    Absent,
    /// It cannot be looked up until a child is there.
    Child,
    /// The world is not the one that was planned, so its builder would refuse.
    Changed,
    /// It needed no bake when the plan was made.
    Unplanned,
}
