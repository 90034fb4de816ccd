//! The world's current errors and warnings. Each has an owner, who replaces its own whenever it looks again.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wpd_partition::LinkProblem;
use wpd_world::{Diagnostic, Gap, Guid};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    pub severity: Severity,
    /// It is from the world's root.
    pub path: String,
    pub line: Option<usize>,
    /// Starts with the line, where there is one.
    pub message: String,
    /// The label of the actor whose file it is.
    pub label: Option<String>,
    /// What kind of thing wpd does not read, if that is the problem.
    pub unread: Option<Gap>,
}

impl Problem {
    pub fn new(severity: Severity, path: &str, message: impl Into<String>) -> Self {
        Self { severity, path: path.into(), line: None, message: message.into(), label: None, unread: None }
    }

    pub(crate) fn from_fault(path: &str, fault: LinkProblem) -> Self {
        match fault {
            LinkProblem::Error(message) => Self::new(Severity::Error, path, message),
            LinkProblem::Warning(message) => Self::new(Severity::Warning, path, message),
        }
    }

    pub(crate) fn from_reader(severity: Severity, path: &str, Diagnostic { line, message }: Diagnostic) -> Self {
        let message = line.map(|line| format!("line {line}: {message}")).unwrap_or(message);
        Self { line, ..Self::new(severity, path, message) }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Owner {
    /// A file or a folder.
    Path(Arc<str>),
    /// How an actor of the world comes to its descriptors: duplicates, attachments and level instances.
    Expansion(Guid),
    Actor(Guid),
    /// Its links, and the place of its cluster.
    Cluster(Guid),
    /// What splines do to it.
    Division(Guid),
    Level(String),
    Asset(usize),
    Hlod(usize),
    Exports,
    Cache,
    Watcher,
    Downloads,
    Uploads,
    /// The last damage that was found in the shared cache.
    SharedDamage,
}

/// The problems at one moment.
#[derive(Clone, Default)]
pub(crate) struct ProblemSet {
    by_owner: FxHashMap<Owner, Vec<Problem>>,
    /// A broken texture is one problem, however many meshes use it.
    distinct: BTreeMap<Problem, SharedProblem>,
}

#[derive(Clone, Default)]
struct SharedProblem {
    owners: usize,
    label: Option<String>,
}

impl ProblemSet {
    /// Errors come first, and then they are by path.
    pub(crate) fn all(&self) -> Vec<Problem> {
        self.distinct.iter().map(|(problem, tally)| Problem { label: tally.label.clone(), ..problem.clone() }).collect()
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = &Problem> {
        self.distinct.keys().take_while(|problem| problem.severity == Severity::Error)
    }

    /// An export's own failure does not count.
    pub(crate) fn has_errors_in_sources(&self) -> bool {
        self.errors().any(|problem| !self.of(&Owner::Exports).contains(problem))
    }

    pub(crate) fn of(&self, owner: &Owner) -> &[Problem] {
        self.by_owner.get(owner).map_or(&[], Vec::as_slice)
    }
}

#[derive(Default)]
pub(crate) struct Problems {
    /// It is copied only if it changes while a snapshot holds it.
    current: Arc<ProblemSet>,
    /// Those that may have come or gone since they were last announced, and whether each was there then.
    unannounced: BTreeMap<Problem, bool>,
}

impl Problems {
    pub(crate) fn current(&self) -> &Arc<ProblemSet> {
        &self.current
    }

    pub(crate) fn clear(&mut self, owner: Owner) {
        self.set(owner, Vec::new());
    }

    pub(crate) fn set(&mut self, owner: Owner, problems: Vec<Problem>) {
        if problems.is_empty() && !self.current.by_owner.contains_key(&owner) {
            return;
        }
        let current = Arc::make_mut(&mut self.current);
        let old = current.by_owner.remove(&owner).unwrap_or_default();
        current.by_owner.extend((!problems.is_empty()).then(|| (owner, problems.clone())));
        for (problem, step) in problems.into_iter().map(|new| (new, 1)).chain(old.into_iter().map(|old| (old, -1))) {
            let mut tally = current.distinct.remove(&problem).unwrap_or_default();
            self.unannounced.entry(problem.clone()).or_insert(tally.owners > 0);
            tally.owners = tally.owners.saturating_add_signed(step);
            current.distinct.extend((tally.owners > 0).then_some((problem, tally)));
        }
    }

    /// Gives each problem that has come or gone, and whether it is there now. `label_in` gives the label for a path.
    pub(crate) fn take_changes(&mut self, label_in: impl Fn(&str) -> Option<String>) -> Vec<(Problem, bool)> {
        let mut changes = Vec::new();
        for (problem, was_there) in std::mem::take(&mut self.unannounced) {
            let label = label_in(&problem.path);
            let tally = Arc::make_mut(&mut self.current).distinct.get_mut(&problem);
            if tally.is_some() != was_there {
                changes.push((Problem { label: label.clone(), ..problem }, !was_there));
            }
            if let Some(tally) = tally {
                tally.label = label;
            }
        }
        changes
    }
}
