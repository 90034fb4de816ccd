//! Why an HLOD was or will be rebuilt, and what it stands for.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use wpd_base::CompactSort;
use wpd_cache::Table;
use wpd_world::did_you_mean;

use super::explain_actor::{ActorExplanation, explain_actors};
use super::listings::{HlodEntry, hlod_entry};
use crate::builder::type_name;
use crate::error::{Result, refused};
use crate::event::Change;
use crate::graph::{Hierarchy, Hlod, Reasons, State};
use crate::problems::{Owner, Problem};
use crate::selection::{actors_matching, hlods_matching};
use crate::snapshot::Snapshot;

const MAX_CAUSES: usize = 64;

/// Everything that the subject names; several actors may share a label.
#[derive(Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub hlods: Vec<HlodExplanation>,
    pub actors: Vec<ActorExplanation>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HlodExplanation {
    #[serde(flatten)]
    pub hlod: HlodEntry,
    pub builder: String,
    /// Why it was last made.
    pub last_changes: Vec<Change>,
    /// What has changed since.
    pub pending_changes: Vec<Change>,
    pub causes: Vec<Cause>,
    pub tree: SourceTree,
    pub parent_label: Option<String>,
    pub problems: Vec<Problem>,
}

/// One change, from its file to the last HLOD that it reaches.
#[derive(Debug, Serialize, Deserialize)]
pub struct Cause {
    #[serde(flatten)]
    pub change: Change,
    /// Labels: the HLOD that it reached first, then the ancestors.
    pub hlods: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SourceTree {
    pub label: String,
    pub state: State,
    /// These are labels.
    pub actors: Vec<String>,
    pub children: Vec<SourceTree>,
}

pub fn explain(snapshot: &Snapshot, subject: &str) -> Result<Explanation> {
    let hlods: Vec<_> =
        hlods_matching(snapshot, subject).into_iter().map(|it| explain_hlod(snapshot, it)).collect::<Result<_>>()?;
    let actors = explain_actors(snapshot, &actors_matching(snapshot, subject));
    if hlods.is_empty() && actors.is_empty() {
        let labels = snapshot.hierarchy.hlods().map(|hlod| hlod.label.as_str());
        let hint = match snapshot.problems().into_iter().find(|problem| problem.path == subject) {
            Some(problem) => format!("; that file has a problem: {}", problem.message),
            None => did_you_mean(
                subject,
                labels.map(Cow::from).chain(snapshot.hierarchy.members().map(|(member, _)| member.label())),
            ),
        };
        return Err(refused(format!("no HLOD or actor matches `{subject}`{hint}")));
    }
    Ok(Explanation { hlods, actors })
}

fn explain_hlod(snapshot: &Snapshot, hlod: &Hlod) -> Result<HlodExplanation> {
    let mut causes = Vec::new();
    add_causes(snapshot, hlod, &mut causes)?;
    let entry = hlod_entry(snapshot, hlod);
    let blockers = snapshot.problems().into_iter().filter(|problem| entry.blocked_by.contains(&problem.path));
    Ok(HlodExplanation {
        builder: type_name(snapshot.hierarchy.layer(hlod).kind),
        last_changes: last_changes(snapshot, hlod)?,
        pending_changes: pending_changes(snapshot, hlod)?,
        causes,
        tree: source_tree(&snapshot.hierarchy, hlod),
        parent_label: snapshot.hierarchy.parent(hlod).map(|parent| parent.label.clone()),
        problems: blockers.chain(snapshot.problems.of(&Owner::Hlod(hlod.id.0)).iter().cloned()).collect(),
        hlod: entry,
    })
}

/// Adds those that are pending if there are any, and otherwise the last ones, each followed down to where it began.
fn add_causes(snapshot: &Snapshot, hlod: &Hlod, causes: &mut Vec<Cause>) -> Result<()> {
    let pending = pending_changes(snapshot, hlod)?;
    for change in if pending.is_empty() { last_changes(snapshot, hlod)? } else { pending } {
        match snapshot.hierarchy.children(hlod).find(|child| child.label == change.subject) {
            _ if causes.len() >= MAX_CAUSES => break,
            Some(child) => add_causes(snapshot, child, causes)?,
            None => causes
                .push(Cause { change, hlods: snapshot.hierarchy.chain(hlod).map(|it| it.label.clone()).collect() }),
        }
    }
    Ok(())
}

fn last_changes(snapshot: &Snapshot, hlod: &Hlod) -> Result<Vec<Change>> {
    let last: Option<Reasons> = snapshot.read_index(|index| Ok(index.get(Table::Reasons, &hlod.name)?))?;
    Ok(last.map(|last| last.changes).unwrap_or_default())
}

fn pending_changes(snapshot: &Snapshot, hlod: &Hlod) -> Result<Vec<Change>> {
    let is_settled = hlod.is_baked() || hlod.state == State::Blocked;
    Ok(if is_settled { Vec::new() } else { snapshot.reasons(hlod)?.changes })
}

fn source_tree(hierarchy: &Hierarchy, hlod: &Hlod) -> SourceTree {
    let mut children: Vec<_> = hierarchy.children(hlod).map(|child| source_tree(hierarchy, child)).collect();
    children.compact_sort_by(|a, b| a.label.cmp(&b.label));
    let mut actors: Vec<String> = hlod.members.iter().map(|member| member.label().into()).collect();
    actors.compact_sort();
    SourceTree { label: hlod.label.clone(), state: hlod.state, actors, children }
}
