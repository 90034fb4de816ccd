//! Why an HLOD was or will be rebuilt, and what it stands for.

use serde::{Deserialize, Serialize};
use wpd_cache::Table;
use wpd_world::did_you_mean;

use super::{ActorExplanation, HlodEntry, State};
use crate::builder::type_name;
use crate::db::{HlodId, settings};
use crate::problems::Owner;
use crate::queries::Setup;
use crate::reasons::Reasons;
use crate::{Change, Engine, EngineError, Problem, Result};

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
    /// Labels.
    pub actors: Vec<String>,
    pub children: Vec<SourceTree>,
}

impl Engine {
    pub fn explain(&self, subject: &str) -> Result<Explanation> {
        let hlods = self.hlods_matching(subject).into_iter().filter_map(|id| self.explain_hlod(id).transpose());
        let hlods: Vec<_> = hlods.collect::<Result<_>>()?;
        let actors = self.explain_actors(&self.actors_matching(subject));
        if hlods.is_empty() && actors.is_empty() {
            let labels = self.hlods.live().map(|(_, _, setup)| setup.label.as_str());
            let hint = match self.problems.all().into_iter().find(|problem| problem.path == subject) {
                Some(problem) => format!("; that file has a problem: {}", problem.message),
                None => did_you_mean(subject, labels.chain(self.cells.actors().map(|member| member.label()))),
            };
            return Err(EngineError::Refused(format!("no HLOD or actor matches `{subject}`{hint}")));
        }
        Ok(Explanation { hlods, actors })
    }

    fn explain_hlod(&self, id: HlodId) -> Result<Option<HlodExplanation>> {
        let hlod = self.hlods.get(id);
        let Some(setup) = &hlod.setup else { return Ok(None) };
        let label_of = |id: HlodId| self.hlods.get(id).setup.as_ref().map(|setup| setup.label.clone());
        let mut causes = Vec::new();
        self.add_causes(id, &mut causes)?;
        let entry = self.hlod_entry(id, setup);
        let blockers = self.problems.all().into_iter().filter(|problem| entry.blocked_by.contains(&problem.path));
        Ok(Some(HlodExplanation {
            builder: settings(&self.db).layer(&setup.layer).map_or("", |layer| type_name(layer.kind)).into(),
            last_changes: self.last_changes(setup)?,
            pending_changes: self.pending_changes(id, setup)?,
            causes,
            tree: self.source_tree(id, setup),
            parent_label: self.parent_of(setup).and_then(label_of),
            problems: blockers.chain(self.problems.of(&Owner::Hlod(id)).iter().cloned()).collect(),
            hlod: entry,
        }))
    }

    /// Those that are pending if there are any, and otherwise the last ones, each followed down to where it began.
    fn add_causes(&self, id: HlodId, causes: &mut Vec<Cause>) -> Result<()> {
        let Some(setup) = &self.hlods.get(id).setup else { return Ok(()) };
        let pending = self.pending_changes(id, setup)?;
        let setup_of = |id: HlodId| self.hlods.get(id).setup.as_deref();
        for change in if pending.is_empty() { self.last_changes(setup)? } else { pending } {
            let mut children = setup.children.iter().map(|child| child.id(&self.db));
            match children.find(|&child| setup_of(child).is_some_and(|child| child.label == change.subject)) {
                _ if causes.len() >= MAX_CAUSES => break,
                Some(child) => self.add_causes(child, causes)?,
                None => {
                    let chain = std::iter::successors(Some(&**setup), |setup| setup_of(self.parent_of(setup)?));
                    causes.push(Cause { change, hlods: chain.map(|setup| setup.label.clone()).collect() });
                }
            }
        }
        Ok(())
    }

    fn last_changes(&self, setup: &Setup) -> Result<Vec<Change>> {
        Ok(self.index.get::<Reasons>(Table::Reasons, &setup.name)?.map(|last| last.changes).unwrap_or_default())
    }

    fn pending_changes(&self, id: HlodId, setup: &Setup) -> Result<Vec<Change>> {
        let hlod = self.hlods.get(id);
        let is_settled = matches!(hlod.state, State::Fresh | State::Blocked) && !hlod.is_kept;
        Ok(if is_settled { Vec::new() } else { self.reasons(id, setup)?.changes })
    }

    fn source_tree(&self, id: HlodId, setup: &Setup) -> SourceTree {
        let children = setup.children.iter().map(|child| child.id(&self.db));
        let mut children: Vec<_> =
            children.filter_map(|id| Some(self.source_tree(id, self.hlods.get(id).setup.as_ref()?))).collect();
        children.sort_by(|a, b| a.label.cmp(&b.label));
        let mut actors: Vec<String> = setup.members.iter().map(|member| member.label().into()).collect();
        actors.sort();
        SourceTree { label: setup.label.clone(), state: self.hlods.get(id).state, actors, children }
    }
}
