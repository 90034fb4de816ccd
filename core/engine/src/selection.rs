//! Finds the HLODs and actors that a user names.

use std::collections::BTreeSet;
use std::sync::Arc;

use wpd_base::{CompactSort, matches};
use wpd_world::did_you_mean;

use crate::error::{EngineError, Result, refused};
use crate::graph::{Cell, Hlod, HlodId, HlodSet};
use crate::placement::{FindActor, Member};
use crate::snapshot::Snapshot;
use crate::world::is_within;

/// Empty, it selects everything.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Selection {
    /// HLODs go by name, label or cell, and actors by GUID, label or path. `*` matches any text.
    pub patterns: Vec<String>,
    pub layer: Option<String>,
}

pub(crate) fn nothing_matches(pattern: &str) -> EngineError {
    refused(format!("no HLOD, and no cell or actor with an HLOD, matches `{pattern}`"))
}

pub fn select(snapshot: &Snapshot, selection: &Selection) -> Result<HlodSet> {
    let mut ids: Option<BTreeSet<HlodId>> = None;
    for pattern in &selection.patterns {
        let of_actors = actors_matching(snapshot, pattern).into_iter().flat_map(|member| snapshot.chain_of(member));
        let matched: Vec<&Hlod> = hlods_matching(snapshot, pattern).into_iter().chain(of_actors).collect();
        if matched.is_empty() {
            return Err(nothing_matches(pattern));
        }
        ids.get_or_insert_default().extend(matched.iter().map(|hlod| hlod.id));
    }
    let selected = HlodSet(ids.map(Arc::new));
    let Some(layer) = &selection.layer else { return Ok(selected) };
    if snapshot.settings().layer(layer).is_none() {
        let hint = did_you_mean(layer, snapshot.settings().layers.iter().map(|layer| &**layer.name()));
        return Err(refused(format!("no HLOD layer is called `{layer}`{hint}")));
    }
    let in_layer = snapshot.hierarchy.hlods().filter(|hlod| *hlod.layer == **layer && selected.contains(hlod.id));
    let in_layer = Some(HlodSet::of(in_layer.map(|hlod| hlod.id))).filter(|set| !set.is_empty());
    in_layer.ok_or_else(|| refused(format!("no HLOD of the layer `{layer}` matches")))
}

/// A cell's name means the HLODs that stand for it or, where none does, those that stream in it.
pub(crate) fn hlods_matching<'a>(snapshot: &'a Snapshot, pattern: &str) -> Vec<&'a Hlod> {
    let hierarchy = &snapshot.hierarchy;
    let named: Vec<&Hlod> =
        hierarchy.hlods().filter(|it| matches(pattern, &it.name) || matches(pattern, &it.label)).collect();
    if !named.is_empty() {
        return named;
    }
    let cells = hierarchy.cells().filter(|cell| matches(pattern, &cell.key.name(snapshot.settings())));
    let of_cell = |cell: &Cell| match cell.stand_ins.is_empty() {
        true => cell.streamed.values().copied().collect(),
        false => cell.stand_ins.clone(),
    };
    cells.flat_map(of_cell).filter_map(|id| hierarchy.hlod(id)).collect()
}

/// They are sorted by path. A mesh or a texture stands for the actors that draw it.
pub(crate) fn actors_matching<'a>(snapshot: &'a Snapshot, pattern: &str) -> Vec<&'a Arc<Member>> {
    if let Some(member) = pattern.parse().ok().and_then(|guid| snapshot.actor(guid)) {
        return vec![member];
    }
    let path = pattern.replace('\\', "/");
    let path = path.trim_start_matches("./");
    let is_meant = |member: &&Arc<Member>| {
        let mut files = member.assets().iter().flat_map(|asset| &asset.files);
        matches(pattern, &member.label())
            || matches(path, &member.path())
            || (!path.is_empty() && files.any(|(file, _)| is_within(file, path)))
    };
    let mut members: Vec<_> = snapshot.hierarchy.members().map(|(member, _)| member).filter(is_meant).collect();
    members.compact_sort_by_key(|&member| (member.path(), member.actor.guid));
    members
}
