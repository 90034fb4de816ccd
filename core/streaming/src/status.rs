//! What can be asked about a cell, and about how streaming keeps up.

use serde::{Deserialize, Serialize};

use crate::Cell;

/// Where a cell is on its way to what its two flags ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CellState {
    /// The manifest has no such cell.
    Removed,
    /// None of it is in memory.
    Unloaded,
    /// A file of it failed to load, and will be tried again.
    FailedToLoad,
    /// Its files are on their way, or wait for their turn.
    Loading,
    /// All in memory, and hidden.
    LoadedNotVisible,
    /// It is warming up, or waits for its ancestors to hand over.
    MakingVisible,
    /// It shows. Each HLOD in it is drawn unless its source cell shows too.
    LoadedVisible,
    /// It was hidden in the last tick, and stays in memory for one more.
    MakingInvisible,
}

/// One cell, as of the last tick.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CellStatus<'a> {
    /// Its entry in the manifest.
    pub cell: &'a Cell,
    /// Where it is.
    pub state: CellState,
    /// A source reaches it, or a cell beneath it.
    pub should_be_loaded: bool,
    /// That source wants it activated, and its data layers allow that.
    pub should_be_visible: bool,
    /// Its place among the cells that should be loaded, from 0.
    pub priority: Option<usize>,
    /// Some of what it holds has no HLOD to stand in, so that is missing until the cell shows.
    pub is_last_resort: bool,
}

/// How well loading keeps up with the sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rating {
    /// The cells of actors near the sources are ready.
    #[default]
    Good,
    /// One within [`slow_ratio`](crate::Settings::slow_ratio) of its range is not.
    Slow,
    /// One within [`critical_ratio`](crate::Settings::critical_ratio) is not.
    Critical,
}
