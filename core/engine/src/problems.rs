//! The world's current errors and warnings. Each has an owner, who replaces its own whenever it looks again.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wpd_partition::Fault;
use wpd_unreal::Gap;
use wpd_world::{Diagnostic, Guid};

use crate::db::HlodId;
use crate::sharing::Direction;
use crate::{Engine, Event, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    pub severity: Severity,
    /// From the world's root.
    pub path: String,
    pub line: Option<usize>,
    /// Starts with the line, where there is one.
    pub message: String,
    /// Of the actor whose file it is.
    pub label: Option<String>,
    /// What kind of thing in an Unreal project wpd does not read.
    pub unread: Option<Gap>,
}

impl Problem {
    pub fn new(severity: Severity, path: &str, message: impl Into<String>) -> Self {
        Self { severity, path: path.into(), line: None, message: message.into(), label: None, unread: None }
    }

    pub(crate) fn from_fault(path: &str, fault: Fault) -> Self {
        match fault {
            Fault::Error(message) => Self::new(Severity::Error, path, message),
            Fault::Warning(message) => Self::new(Severity::Warning, path, message),
        }
    }

    pub(crate) fn from_reader(severity: Severity, path: &str, Diagnostic { line, message }: Diagnostic) -> Self {
        let message = line.map(|line| format!("line {line}: {message}")).unwrap_or(message);
        Self { line, ..Self::new(severity, path, message) }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Owner {
    /// A file or a folder.
    Path(Arc<str>),
    /// How an actor of the world comes to its descriptors: duplicates, attachments and level instances.
    Expansion(Guid),
    Actor(Guid),
    /// Its links, and the place of its cluster.
    Cluster(Guid),
    Level(String),
    Asset(usize),
    Hlod(HlodId),
    Exports,
    Cache,
    Watcher,
    Shared(Direction),
    /// The last that was found.
    SharedDamage,
}

#[derive(Default)]
pub(crate) struct Problems {
    by_owner: BTreeMap<Owner, Vec<Problem>>,
    /// How many owners have each: a broken texture is one problem however many meshes use it.
    counts: BTreeMap<Problem, usize>,
    /// Those that may have come or gone since the last events, and whether each was there then.
    unannounced: BTreeMap<Problem, bool>,
}

impl Problems {
    pub(crate) fn set(&mut self, owner: Owner, problems: Vec<Problem>) {
        let old = if problems.is_empty() {
            self.by_owner.remove(&owner)
        } else {
            self.by_owner.insert(owner, problems.clone())
        };
        for (problem, added) in
            problems.into_iter().map(|new| (new, true)).chain(old.into_iter().flatten().map(|old| (old, false)))
        {
            let count = self.counts.remove(&problem).unwrap_or(0);
            self.unannounced.entry(problem.clone()).or_insert(count > 0);
            let count = if added { count + 1 } else { count - 1 };
            self.counts.extend((count > 0).then_some((problem, count)));
        }
    }

    /// Errors first, then by path.
    pub(crate) fn all(&self) -> Vec<Problem> {
        self.counts.keys().cloned().collect()
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.errors().next().is_some()
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = &Problem> {
        self.counts.keys().take_while(|problem| problem.severity == Severity::Error)
    }

    pub(crate) fn of(&self, owner: &Owner) -> &[Problem] {
        self.by_owner.get(owner).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn announce(&mut self, events: &mut Vec<Event>, labelled: impl Fn(Problem) -> Problem) {
        for (problem, was_there) in std::mem::take(&mut self.unannounced) {
            match (was_there, self.counts.contains_key(&problem)) {
                (false, true) => events.push(Event::Problem(labelled(problem))),
                (true, false) => events.push(Event::Resolved(labelled(problem))),
                _ => {}
            }
        }
    }
}

impl Engine {
    /// Says why changes are not seen as they happen.
    pub fn warn_of_watcher(&mut self, message: &str) -> Result<()> {
        self.problems.set(Owner::Watcher, vec![Problem::new(Severity::Warning, ".", message)]);
        self.settle()
    }
}
