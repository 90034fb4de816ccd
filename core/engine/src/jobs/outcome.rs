//! What a job sends back to the engine's thread, and what that means to the earlier stages.

use wpd_base::Digest;
use wpd_cache::SharedError;

use crate::backend::BackendInUse;
use crate::graph::{BakeOutcome, Download, HlodId, Measured};
use crate::sources::LoadOutcome;

pub(crate) struct Finished(pub(super) JobReport);

/// It takes a finished job to the engine's thread.
pub(crate) type Reporter = Box<dyn Fn(Finished) + Send + Sync>;

pub(super) enum JobReport {
    /// The back end is None if the builder has no per-texel work.
    Bake { ticket: u64, outcome: Box<BakeOutcome>, backend: Option<BackendInUse> },
    /// A cancelled one reports too.
    Measurement(HlodId, Measured),
    /// A lookup reports even if it finds nothing, since a bake may be waiting for its answer.
    Transfer(Transfer),
    /// The load with this ticket has turned out to be large, and goes on.
    LargeLoad(u64),
    /// It follows any `LargeLoad` with the same ticket, which is then free.
    Load(u64, LoadOutcome),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    Down,
    Up,
}

pub(super) struct Transfer {
    pub(super) direction: Direction,
    /// Only such a one shows by its success that the fault is over.
    pub(super) began_after_fault: bool,
    pub(super) hlod: HlodId,
    pub(super) recipe: Digest,
    /// What came down, if anything did.
    pub(super) result: Result<Option<Vec<u8>>, SharedError>,
}

pub(crate) enum Outcome {
    /// It is not wanted if it was cancelled meanwhile.
    Bake { outcome: Box<BakeOutcome>, is_wanted: bool },
    /// Only one that is still wanted gets here.
    Measurement(HlodId, Measured),
    /// A lookup has ended. It has nothing if the shared cache had nothing of use.
    Download(HlodId, Option<Download>),
    /// Some assets have been checked, and loaded if they had changed.
    Load(LoadOutcome),
}
