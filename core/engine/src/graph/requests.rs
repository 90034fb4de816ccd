//! What the graph asks of the jobs, and what they give back.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use wpd_bake::{BakeError, Baked};
use wpd_base::{Blob, Digest};

use super::hierarchy::{HlodId, ReadyRecipe};
use super::rows::ResultRow;

pub(crate) enum JobRequest {
    /// It replaces whatever bake was asked for that HLOD.
    Bake(BakeJob),
    CancelBake(HlodId),
    /// The HLOD has been baked from the recipe with this digest.
    Upload(HlodId, Digest),
    Measure(HlodId),
    CancelMeasurement(HlodId),
}

/// The bakes of one forced rebuild share it, so that each memo is made afresh once.
pub(super) type RedoneMemos = Arc<Mutex<HashSet<Digest>>>;

/// The least runs first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Priority {
    /// The number of the last save that reached the HLOD, or 0 if none has since the world was opened.
    pub(crate) save: Reverse<u64>,
    /// The HLOD's ancestors from the root down, and then itself. A parent thus follows its children at once, while their
    /// patches are still in memory. It is empty after a save, whose nearest HLODs all come first.
    pub(crate) lineage: Arc<[HlodId]>,
    pub(crate) level: u32,
    pub(crate) hlod: HlodId,
}

#[derive(Clone)]
pub(crate) struct BakeJob {
    /// It is the HLOD's.
    pub(crate) name: Arc<str>,
    pub(crate) priority: Priority,
    pub(crate) ready: Arc<ReadyRecipe>,
    /// None unless the bake is forced.
    pub(crate) redone: Option<RedoneMemos>,
    pub(crate) policy: Option<PolicyCheck>,
}

/// How to ask whether an HLOD's last artifact may stand, although its sources have changed.
#[derive(Clone)]
pub(crate) enum PolicyCheck {
    /// It compares with the sources that were last baked, never with the last edit, so that small edits cannot add up.
    Pictures { baked: Blob, distance: f64, threshold: f32 },
    /// It runs the layer's `rebuild_command`, with the question as its input.
    Program { words: Vec<String>, question: String },
}

/// The digest of a recipe, and what the shared cache had for it.
pub(crate) type Download = (Digest, Box<ResultRow>);

pub(crate) struct BakeOutcome {
    pub(crate) job: BakeJob,
    /// None if the rebuild policy keeps the last artifact.
    pub(crate) baked: Result<Option<Baked>, BakeError>,
    /// It says why the policy gave no verdict.
    pub(crate) policy_fault: Option<String>,
    pub(crate) seconds: f32,
}
