//! Finds which of the HLOD actors that Unreal built no longer stand for what the map holds.

use std::collections::BTreeSet;
use std::fs::File;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wpd_base::{CompactSort, parallel};
use wpd_cache::Table;
use wpd_partition::CellKey;
use wpd_unreal::{BuiltHlod, BuiltSource, FALLBACK_LAYER, Fault, FaultKind, UnrealMap, read_built_hlod};
use wpd_world::{Grid, Guid, RuntimeHash, Settings};

use super::edits;
use super::packages::problem;
use super::source::MAP_KEY;
use crate::error::{Result, refused};
use crate::placement::{FindActor, Member};
use crate::problems::{Owner, Problem, Severity};
use crate::snapshot::Snapshot;
use crate::sources::ActorFile;
use crate::world::is_within;

#[derive(Debug, Serialize, Deserialize)]
pub struct Audit {
    pub passed: bool,
    /// The engine's HLOD actors.
    pub built: usize,
    pub out_of_date: Vec<Outdated>,
    /// Actors that need an HLOD where the engine has built none.
    pub uncovered: Vec<Finding>,
    /// It is false where the engine's grid is unknown, or `world.toml` changes it.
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
    /// The actor belongs there now.
    pub cell: Option<String>,
}

impl Finding {
    fn new(kind: FindingKind, guid: Guid, label: Option<String>) -> Self {
        Self { kind, guid: guid.to_string(), label, cell: None }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Gone,
    Missing,
    Moved,
    NotRelevant,
    Child,
    Edited,
}

/// An HLOD that the engine built, after its path.
type BuiltFile = (String, BuiltHlod);

fn is_at(hlod: &BuiltHlod, key: &CellKey) -> bool {
    let agrees = |ours: wpd_partition::Square| {
        hlod.square == Some([ours.level.into(), ours.x, ours.y]) && hlod.z.is_none_or(|z| z == ours.z)
    };
    key.square.is_some_and(agrees)
}

fn compares_cells(snapshot: &Snapshot, map: &UnrealMap) -> bool {
    let shape = |grid: &Grid| Grid { loading_range: 0.0, ..grid.clone() };
    let layout = |settings: &Settings| (settings.grids.iter().map(shape).collect::<Vec<_>>(), settings.runtime_hash);
    let is_maps_grid = layout(snapshot.settings()) == layout(&map.settings);
    // A map without a grid is taken to have had the one that `world.toml` gives.
    map.is_partitioned == is_maps_grid
}

pub fn audit(snapshot: &Snapshot) -> Result<Audit> {
    if snapshot.world.map.is_none() {
        return Err(refused("`audit` is for Unreal projects; `wpd check` tests wpd's own HLODs"));
    }
    let map: &UnrealMap = &snapshot.read_index(|index| Ok(index.get(Table::Settings, MAP_KEY)?))?.unwrap_or_default();
    let cells_compared = compares_cells(snapshot, map);
    let (built, unreadable) = read_built_hlods(snapshot)?;
    let by_guid: FxHashMap<Guid, usize> =
        built.iter().enumerate().map(|(index, (_, hlod))| (hlod.guid, index)).collect();

    // A source that is not found may be in a file that cannot be read.
    let is_all_read = unreadable.is_empty()
        && !snapshot.problems.errors().any(|error| error.path.starts_with(&snapshot.world.actors));
    let is_known = |guid: Guid| is_all_read || snapshot.actor(guid).is_some() || by_guid.contains_key(&guid);
    let is_unchecked = |source: &&BuiltSource| source.is_in_level_instance || !is_known(source.guid);
    let checked = |source: &&BuiltSource| !is_unchecked(source) && !by_guid.contains_key(&source.guid);
    let judge = |(_, hlod): &BuiltFile| {
        let sources = hlod.sources.iter().filter(checked);
        sources.filter_map(|source| judge_source(snapshot, source, hlod, cells_compared)).collect()
    };
    let mut findings: Vec<Vec<Finding>> = built.iter().map(judge).collect();
    let uncovered =
        if map.streams { add_missing(snapshot, map, cells_compared, &built, &mut findings) } else { Vec::new() };
    let records_bounds = map.is_partitioned && map.settings.runtime_hash == RuntimeHash::HashSet;
    for ((_, hlod), findings) in built.iter().zip(&mut findings).filter(|(_, findings)| findings.is_empty()) {
        findings.extend(edited(snapshot, hlod, records_bounds).into_iter().flatten());
    }
    add_outdated_children(&built, &by_guid, &mut findings);

    let outdated =
        built.iter().zip(findings).filter(|(_, findings)| !findings.is_empty()).map(|((path, hlod), findings)| {
            Outdated { guid: hlod.guid.to_string(), label: hlod.label.clone(), path: path.to_string(), findings }
        });
    let out_of_date: Vec<Outdated> = outdated.collect();
    let matters = |problem: &Problem| problem.severity == Severity::Error || problem.path.ends_with(".umap");
    let errors = snapshot.problems().into_iter().filter(matters);
    let problems: Vec<Problem> = errors.chain(unreadable).collect::<BTreeSet<_>>().into_iter().collect();
    let is_sound = map.is_read && problems.iter().all(|it| it.severity != Severity::Error);
    let passed = is_sound && out_of_date.is_empty() && uncovered.is_empty();
    let unchecked = built.iter().flat_map(|(_, hlod)| &hlod.sources).filter(is_unchecked).count();
    Ok(Audit { passed, built: built.len(), out_of_date, uncovered, cells_compared, unchecked, problems })
}

/// They are sorted by label.
fn read_built_hlods(snapshot: &Snapshot) -> Result<(Vec<BuiltFile>, Vec<Problem>)> {
    let mut paths = Vec::new();
    let note = |path: &str, file: ActorFile| {
        paths.extend(file.provenance.filter(|it| it.is_built_hlod).map(|_| path.to_owned()))
    };
    snapshot.read_index(|index| Ok(index.for_each(Table::Actors, note)?))?;
    let read = |path: &str| {
        let file = snapshot.folder.locate(path).and_then(File::open);
        read_built_hlod(path, &mut file.map_err(|error| Fault::new(FaultKind::Damage, error.to_string()))?)
    };
    let pool = snapshot.workers.new_idle_pool("audit")?;
    let read_named = |path: String| match read(&path) {
        Ok(hlod) => Ok((path, hlod)),
        Err(fault) => Err(problem(fault, Severity::Error, &path)),
    };
    let (mut built, unreadable): (Vec<_>, Vec<_>) =
        parallel::on_pool(&pool, || parallel::map(paths, 4, read_named)).into_iter().partition_result();
    built.compact_sort_by(|a, b| a.1.label.cmp(&b.1.label));
    Ok((built, unreadable))
}

fn key_of(snapshot: &Snapshot, guid: Guid) -> Option<&CellKey> {
    Some(&snapshot.cell_of(guid)?.key)
}

fn finding(snapshot: &Snapshot, kind: FindingKind, member: &Member) -> Finding {
    let cell = key_of(snapshot, member.actor.guid).map(|key| key.name(snapshot.settings()));
    Finding { cell, ..Finding::new(kind, member.actor.guid, Some(member.label().into())) }
}

/// Its cell, if the engine would have an HLOD stand for it.
fn needs_hlod<'a>(snapshot: &'a Snapshot, member: &Member) -> Option<&'a CellKey> {
    let streaming = member.actor.streaming();
    key_of(snapshot, member.actor.guid).filter(|_| streaming.hlod_relevant && streaming.spatially_loaded)
}

fn judge_source(snapshot: &Snapshot, source: &BuiltSource, hlod: &BuiltHlod, cells_compared: bool) -> Option<Finding> {
    let Some(member) = snapshot.actor(source.guid) else {
        return Some(Finding::new(FindingKind::Gone, source.guid, source.name.clone()));
    };
    let kind = match needs_hlod(snapshot, member) {
        None => FindingKind::NotRelevant,
        Some(key) if cells_compared && hlod.square.is_some() && !is_at(hlod, key) => FindingKind::Moved,
        Some(_) => return None,
    };
    Some(finding(snapshot, kind, member))
}

/// None also where a source is not at hand. If no source is to blame, the finding names the HLOD itself.
fn edited(snapshot: &Snapshot, hlod: &BuiltHlod, records_bounds: bool) -> Option<Vec<Finding>> {
    let member = |source: &BuiltSource| Some(&**snapshot.actor(source.guid).filter(|_| !source.is_in_level_instance)?);
    let sources: Vec<&Member> = hlod.sources.iter().map(member).collect::<Option<_>>()?;
    let has_gaps = |member: &Member| !snapshot.problems.of(&Owner::Path(member.path().into())).is_empty();
    let culprits = edits::find(hlod, &sources, records_bounds, has_gaps)?;
    let unknown = Finding::new(FindingKind::Edited, hlod.guid, None);
    let named = culprits.iter().map(|member| finding(snapshot, FindingKind::Edited, member));
    Some(named.chain(culprits.is_empty().then_some(unknown)).collect())
}

/// An HLOD is for the cell and layer of those of its sources that are in place. Returns the actors that none is for.
fn add_missing(
    snapshot: &Snapshot,
    map: &UnrealMap,
    cells_compared: bool,
    built: &[BuiltFile],
    findings: &mut [Vec<Finding>],
) -> Vec<Finding> {
    let is_real_default = |name: &&str| *name != FALLBACK_LAYER || !map.is_partitioned && !built.is_empty();
    let default = map.settings.default_hlod_layer.as_deref().filter(is_real_default);
    let group_of = |guid: Guid| {
        let member = snapshot.actor(guid)?;
        Some((needs_hlod(snapshot, member)?, member.actor.streaming().hlod_layer.as_deref().or(default)?))
    };
    let mut hosts = FxHashMap::default();
    let mut holders = FxHashMap::default();
    for (index, (_, hlod)) in built.iter().enumerate() {
        for (guid, group) in hlod.sources.iter().filter_map(|source| Some((source.guid, group_of(source.guid)?))) {
            let is_in_place = !cells_compared || hlod.square.is_none() || is_at(hlod, group.0);
            hosts.extend((cells_compared && is_in_place).then_some((group, index)));
            *holders.entry(guid).or_insert(false) |= is_in_place;
        }
    }
    // The engine lists the actors of a level under GUIDs of its own making.
    let is_level = |member: &Member| {
        !member.actor.levels.is_empty() || snapshot.levels.iter().any(|level| is_within(&member.path(), level))
    };
    let members = snapshot.hierarchy.members().map(|(member, _)| member);
    let mut lacking: Vec<_> = members.filter(|member| holders.get(&member.actor.guid) != Some(&true)).collect();
    lacking.compact_sort_by_key(|member| (member.label(), member.actor.guid));
    let mut uncovered = Vec::new();
    for member in lacking.into_iter().filter(|member| member.path().ends_with(".uasset") && !is_level(member)) {
        let Some(group) = group_of(member.actor.guid).filter(|(key, _)| key.square.is_some()) else { continue };
        let list = hosts.get(&group).map_or(&mut uncovered, |&host| &mut findings[host]);
        list.push(finding(snapshot, FindingKind::Missing, member));
    }
    uncovered
}

/// It goes on up to the roots.
fn add_outdated_children(built: &[BuiltFile], by_guid: &FxHashMap<Guid, usize>, findings: &mut [Vec<Finding>]) {
    let links = built.iter().enumerate().flat_map(|(parent, (_, hlod))| {
        hlod.sources.iter().filter_map(move |source| Some((*by_guid.get(&source.guid)?, parent)))
    });
    let parents: FxHashMap<usize, usize> = links.collect();
    let mut pending: Vec<usize> = (0..built.len()).rev().filter(|&index| !findings[index].is_empty()).collect();
    while let Some(child) = pending.pop() {
        let Some(&parent) = parents.get(&child) else { continue };
        pending.extend(findings[parent].is_empty().then_some(parent));
        let BuiltHlod { guid, label, .. } = &built[child].1;
        findings[parent].push(Finding::new(FindingKind::Child, *guid, Some(label.clone())));
    }
}
