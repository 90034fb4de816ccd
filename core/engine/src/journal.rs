//! Every stage records here what it finds: in the index, the problems, and the events that are yet to go out.

use std::sync::{Arc, Mutex};

use wpd_base::locked;
use wpd_cache::{FileStore, Index};

use crate::event::Event;
use crate::problems::Problems;

pub(crate) struct Journal {
    pub(crate) index: Index,
    /// A row of the index counts only while the files that it names are here.
    pub(crate) files: Arc<FileStore>,
    pub(crate) problems: Problems,
    pub(crate) events: Vec<Event>,
    pub(crate) queries: QueryLog,
}

/// Work that was really done, for tests of what a change costs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Query {
    /// It has the cell's name.
    CellSetup(String),
    /// These three have the HLOD's label.
    Setup(String),
    Recipe(String),
    Baked(String),
    /// These three have the file's path.
    Node(String),
    PlaceActor(String),
    LoadAsset(String),
}

/// Nothing is logged until someone first takes the log.
#[derive(Clone, Default)]
pub(crate) struct QueryLog(Arc<Mutex<Option<Vec<Query>>>>);

impl QueryLog {
    pub(crate) fn note(&self, query: impl FnOnce() -> Query) {
        if let Some(log) = &mut *locked(&self.0) {
            log.push(query());
        }
    }

    pub(crate) fn take(&self) -> Vec<Query> {
        locked(&self.0).replace(Vec::new()).unwrap_or_default()
    }
}
