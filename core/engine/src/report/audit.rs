//! Which of the HLOD actors that Unreal built no longer stand for what the map holds.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use wpd_partition::CellKey;
use wpd_unreal::{BuiltHlod, BuiltSource, FALLBACK_LAYER, Fault, FaultKind, Gap, Map, read_built_hlod};
use wpd_world::{Grid, Guid};

use crate::db::{Member, settings};
use crate::problems::Owner;
use crate::sources::unreal_problem;
use crate::{Engine, EngineError, Problem, Result, Severity};

#[derive(Debug, Serialize, Deserialize)]
pub struct Audit {
    pub passed: bool,
    /// The engine's HLOD actors.
    pub built: usize,
    pub out_of_date: Vec<Outdated>,
    /// Actors that need an HLOD where the engine has built none.
    pub uncovered: Vec<Finding>,
    /// Not where the engine's grid is unknown, or `world.toml` changes it.
    pub cells_compared: bool,
    /// Sources inside level instances, or perhaps in files that cannot be read.
    pub unchecked: usize,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Outdated {
    pub guid: String,
    pub label: String,
    pub path: String,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub guid: String,
    pub label: Option<String>,
    /// Where it belongs now.
    pub cell: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Gone,
    Missing,
    Moved,
    NotRelevant,
    Child,
}

fn is_at(hlod: &BuiltHlod, key: &CellKey) -> bool {
    let agrees = |ours: wpd_partition::Square| {
        hlod.square == Some([ours.level.into(), ours.x, ours.y]) && hlod.z.is_none_or(|z| z == ours.z)
    };
    key.square.is_some_and(agrees)
}

impl Engine {
    pub fn audit(&self) -> Result<Audit> {
        let not_unreal =
            || EngineError::Refused("`audit` is for Unreal projects; `wpd check` tests wpd's own HLODs".into());
        let (map, ours) = (self.settings_files.map.as_ref().ok_or_else(not_unreal)?, settings(&self.db));
        let shapes =
            |grids: &[Grid]| grids.iter().map(|grid| Grid { loading_range: 0.0, ..grid.clone() }).collect::<Vec<_>>();
        let is_maps_grid =
            (shapes(&ours.grids), ours.runtime_hash) == (shapes(&map.settings.grids), map.settings.runtime_hash);
        // A map without a grid is taken to have had the one that `world.toml` gives.
        let cells_compared = map.is_partitioned == is_maps_grid;
        let (built, unreadable) = self.read_built_hlods();
        let by_guid: BTreeMap<Guid, usize> =
            built.iter().enumerate().map(|(index, (_, hlod))| (hlod.guid, index)).collect();

        // A source that is not found may be in a file that cannot be read.
        let is_all_read =
            unreadable.is_empty() && !self.problems.errors().any(|error| error.path.starts_with(&self.world.actors));
        let is_known = |guid: Guid| is_all_read || self.cells.actor(guid).is_some() || by_guid.contains_key(&guid);
        let is_unchecked = |source: &&BuiltSource| source.is_in_level_instance || !is_known(source.guid);
        let checked = |source: &&BuiltSource| !is_unchecked(source) && !by_guid.contains_key(&source.guid);
        let judge = |(_, hlod): &(&str, BuiltHlod)| {
            hlod.sources
                .iter()
                .filter(checked)
                .filter_map(|source| self.judge_source(source, hlod, cells_compared))
                .collect()
        };
        let mut findings: Vec<Vec<Finding>> = built.iter().map(judge).collect();
        let uncovered =
            if map.streams { self.add_missing(map, &built, cells_compared, &mut findings) } else { Vec::new() };
        add_outdated_children(&built, &by_guid, &mut findings);

        let outdated =
            built.iter().zip(findings).filter(|(_, findings)| !findings.is_empty()).map(|((path, hlod), findings)| {
                Outdated { guid: hlod.guid.to_string(), label: hlod.label.clone(), path: path.to_string(), findings }
            });
        let out_of_date: Vec<Outdated> = outdated.collect();
        let matters = |problem: &Problem| problem.severity == Severity::Error || problem.path.ends_with(".umap");
        let errors = self.problems().into_iter().filter(matters);
        let problems: Vec<Problem> = errors.chain(unreadable).collect::<BTreeSet<_>>().into_iter().collect();
        Ok(Audit {
            passed: out_of_date.is_empty()
                && uncovered.is_empty()
                && map.is_read
                && problems.iter().all(|it| it.severity != Severity::Error),
            built: built.len(),
            unchecked: built.iter().flat_map(|(_, hlod)| &hlod.sources).filter(is_unchecked).count(),
            out_of_date,
            uncovered,
            cells_compared,
            problems,
        })
    }

    /// By label, each with its path.
    fn read_built_hlods(&self) -> (Vec<(&str, BuiltHlod)>, Vec<Problem>) {
        let (tree, paths): (_, Vec<&str>) = (&self.tree, self.actor_files.built_hlods().collect());
        let read = |path: &str| {
            let file = tree
                .locate(path)
                .and_then(File::open)
                .map_err(|error| Fault::new(FaultKind::Damage, error.to_string()));
            file.and_then(|mut file| read_built_hlod(path, &mut file))
                .map_err(|fault| unreal_problem(fault, Severity::Error, path))
        };
        let (mut built, unreadable): (Vec<_>, Vec<_>) = paths.into_par_iter().partition_map(|path| match read(path) {
            Ok(hlod) => rayon::iter::Either::Left((path, hlod)),
            Err(problem) => rayon::iter::Either::Right(problem),
        });
        built.sort_by(|a, b| a.1.label.cmp(&b.1.label));
        (built, unreadable)
    }

    fn key_of(&self, guid: Guid) -> Option<&CellKey> {
        Some(self.cells.cell_of(guid)?.input.key(&self.db))
    }

    fn finding(&self, kind: FindingKind, member: &Member) -> Finding {
        let (guid, label) = (member.actor.guid, Some(member.label().into()));
        Finding { kind, guid: guid.to_string(), label, cell: self.key_of(guid).map(|key| key.name(settings(&self.db))) }
    }

    /// Its cell, if the engine would have an HLOD stand for it.
    fn needs_hlod(&self, member: &Member) -> Option<&CellKey> {
        let wishes = member.actor.streaming();
        self.key_of(member.actor.guid).filter(|_| wishes.hlod_relevant && wishes.spatially_loaded)
    }

    fn judge_source(&self, source: &BuiltSource, hlod: &BuiltHlod, cells_compared: bool) -> Option<Finding> {
        let Some(member) = self.cells.actor(source.guid) else {
            return Some(Finding {
                kind: FindingKind::Gone,
                guid: source.guid.to_string(),
                label: source.name.clone(),
                cell: None,
            });
        };
        let kind = match self.needs_hlod(member) {
            None => FindingKind::NotRelevant,
            Some(key) if cells_compared && hlod.square.is_some() && !is_at(hlod, key) => FindingKind::Moved,
            Some(_) => return None,
        };
        Some(self.finding(kind, member))
    }

    /// An HLOD is for the cell and layer of those of its sources that are in place. Returns the actors that none is for.
    fn add_missing(
        &self,
        map: &Map,
        built: &[(&str, BuiltHlod)],
        cells_compared: bool,
        findings: &mut [Vec<Finding>],
    ) -> Vec<Finding> {
        let default = map
            .settings
            .default_hlod_layer
            .as_deref()
            .filter(|&name| name != FALLBACK_LAYER || !map.is_partitioned && !built.is_empty());
        let group_of = |guid: Guid| {
            let member = self.cells.actor(guid)?;
            Some((self.needs_hlod(member)?, member.actor.streaming().hlod_layer.as_deref().or(default)?))
        };
        let (mut hosts, mut holders) = (BTreeMap::new(), BTreeMap::new());
        for (index, (_, hlod)) in built.iter().enumerate() {
            for (guid, group) in hlod.sources.iter().filter_map(|source| Some((source.guid, group_of(source.guid)?))) {
                let is_in_place = !cells_compared || hlod.square.is_none() || is_at(hlod, group.0);
                hosts.extend((cells_compared && is_in_place).then_some((group, index)));
                *holders.entry(guid).or_insert(false) |= is_in_place;
            }
        }
        let is_level = |member: &Member| {
            self.problems
                .of(&Owner::Path(member.path.clone()))
                .iter()
                .any(|problem| problem.unread == Some(Gap::LevelInstance))
        };
        let mut lacking: Vec<_> =
            self.cells.actors().filter(|member| holders.get(&member.actor.guid) != Some(&true)).collect();
        lacking.sort_by_key(|member| (member.label(), member.actor.guid));
        let mut uncovered = Vec::new();
        for member in lacking.into_iter().filter(|member| member.path.ends_with(".uasset") && !is_level(member)) {
            let Some(group) = group_of(member.actor.guid).filter(|(key, _)| key.square.is_some()) else { continue };
            hosts
                .get(&group)
                .map_or(&mut uncovered, |&host| &mut findings[host])
                .push(self.finding(FindingKind::Missing, member));
        }
        uncovered
    }
}

/// And so on, up to the roots.
fn add_outdated_children(built: &[(&str, BuiltHlod)], by_guid: &BTreeMap<Guid, usize>, findings: &mut [Vec<Finding>]) {
    let links = built.iter().enumerate().flat_map(|(parent, (_, hlod))| {
        hlod.sources.iter().filter_map(move |source| Some((*by_guid.get(&source.guid)?, parent)))
    });
    let parents: BTreeMap<usize, usize> = links.collect();
    let mut pending: Vec<usize> = (0..built.len()).rev().filter(|&index| !findings[index].is_empty()).collect();
    while let Some(child) = pending.pop() {
        let Some(&parent) = parents.get(&child) else { continue };
        pending.extend(findings[parent].is_empty().then_some(parent));
        let BuiltHlod { guid, label, .. } = &built[child].1;
        findings[parent].push(Finding {
            kind: FindingKind::Child,
            guid: guid.to_string(),
            label: Some(label.clone()),
            cell: None,
        });
    }
}
