//! Gives each actor of a scene the GUID that it had before.
//!
//! A GUID comes from the node's name. Many nodes may share a name or have none, and their order shifts when one is
//! deleted, so those are first matched with the last import's by what they are, and else told apart by their places.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use wpd_world::Guid;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    /// Empty until it is assigned.
    pub(super) guid: String,
    pub(super) name: String,
    /// Hashes: of its meshes' content, of its transform, and of all that its file says.
    pub(super) meshes: String,
    pub(super) place: String,
    pub(super) fields: String,
}

/// They go from the surest match to the least sure.
const LIKENESSES: [fn(&Identity) -> [&str; 3]; 5] = [
    |it| [&it.name, &it.meshes, &it.place],
    |it| [&it.name, "", &it.place],
    |it| [&it.name, &it.meshes, ""],
    |it| [&it.name, "", ""],
    |it| ["", &it.meshes, &it.place],
];

/// Fills in each GUID that is empty.
pub(super) fn assign(scene: &str, new: &mut [Identity], old: &[Identity]) {
    let mut taken: FxHashSet<String> = new.iter().map(|identity| identity.guid.clone()).collect();
    for likeness in LIKENESSES {
        let mut free: FxHashMap<[String; 3], VecDeque<&String>> = FxHashMap::default();
        for identity in old.iter().filter(|identity| !taken.contains(&identity.guid)) {
            free.entry(likeness(identity).map(String::from)).or_default().push_back(&identity.guid);
        }
        for identity in new.iter_mut().filter(|identity| identity.guid.is_empty()) {
            if let Some(guid) = free.get_mut(&likeness(identity).map(String::from)).and_then(VecDeque::pop_front) {
                identity.guid = guid.clone();
                taken.insert(guid.clone());
            }
        }
    }
    taken.extend(old.iter().map(|identity| identity.guid.clone()));
    let mut namesakes: FxHashMap<String, usize> = FxHashMap::default();
    new.iter().for_each(|identity| *namesakes.entry(identity.name.clone()).or_default() += 1);
    let mut counts: FxHashMap<[String; 2], u64> = FxHashMap::default();
    for identity in new.iter_mut().filter(|identity| identity.guid.is_empty()) {
        let place = if namesakes[&identity.name] > 1 { identity.place.as_str() } else { "" };
        let seed = [identity.name.clone(), place.into()];
        let count = counts.entry(seed.clone()).or_default();
        while identity.guid.is_empty() || !taken.insert(identity.guid.clone()) {
            identity.guid = Guid::derived(&("scene", scene, &seed, *count)).to_string();
            *count += 1;
        }
    }
}

/// Whether `new` can be a later version of `old`: at least half of the smaller one is in both. `in_place` counts only
/// what has not moved.
pub(super) fn are_akin(old: &[Identity], new: &[Identity], in_place: bool) -> bool {
    let likeness = LIKENESSES[if in_place { 0 } else { 2 }];
    let known: FxHashSet<[&str; 3]> = new.iter().map(likeness).collect();
    2 * old.iter().filter(|identity| known.contains(&likeness(identity))).count() >= old.len().min(new.len())
}

/// How many were added, changed and removed.
pub(super) fn differences(old: &[Identity], new: &[Identity]) -> (usize, usize, usize) {
    let old: FxHashMap<&str, &Identity> = old.iter().map(|identity| (identity.guid.as_str(), identity)).collect();
    let kept: Vec<bool> =
        new.iter().filter_map(|identity| Some(*old.get(identity.guid.as_str())? != identity)).collect();
    (new.len() - kept.len(), kept.iter().filter(|&&changed| changed).count(), old.len() - kept.len())
}
