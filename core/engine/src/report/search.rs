//! Finds actors and HLODs by the words of their labels and files.

use serde::Serialize;
use wpd_base::CompactSort;

use super::explain_actor::HlodRef;
use super::listings::{ActorEntry, actor_entry};
use crate::snapshot::Snapshot;

/// Each list has no more.
const MAX_FOUND: usize = 50;

#[derive(Serialize)]
pub struct Found {
    /// Those whose labels match best come first.
    pub actors: Vec<ActorEntry>,
    pub hlods: Vec<HlodRef>,
    /// How many of both match.
    pub count: usize,
}

/// Every word must be in an actor's label or path, or start its GUID, in any case.
pub fn search(snapshot: &Snapshot, text: &str) -> Found {
    let text = text.trim().to_lowercase();
    let words: Vec<&str> = text.split_whitespace().collect();
    let mut actors = Vec::new();
    for (member, cell) in snapshot.hierarchy.members() {
        let label = member.label().to_lowercase();
        let path = member.path().to_lowercase();
        let guid = member.actor.guid.to_string().to_lowercase();
        if words.iter().all(|word| label.contains(word) || path.contains(word) || guid.starts_with(word)) {
            let misses = [label != text, !label.starts_with(&text), !words.iter().all(|word| label.contains(word))];
            actors.push(((misses, label, path, guid), member, cell));
        }
    }
    actors.compact_sort_by(|a, b| a.0.cmp(&b.0));
    let hlods = snapshot.hierarchy.sorted_hlods(|hlod| {
        let label = hlod.label.to_lowercase();
        hlod.name.to_lowercase() == text || words.iter().all(|word| label.contains(word))
    });
    let entries = actors.iter().map(|(_, member, cell)| actor_entry(snapshot, member, *cell));
    let count = actors.len() + hlods.len();
    let hlods = hlods.into_iter().take(MAX_FOUND).map(HlodRef::of).collect();
    Found { actors: entries.take(MAX_FOUND).collect(), hlods, count }
}
