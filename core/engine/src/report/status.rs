//! The summary: how many HLODs are in each state, and what is wrong.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use wpd_world::Gap;

use crate::graph::{Hlod, HlodId, State};
use crate::problems::Problem;
use crate::snapshot::Snapshot;

const MAX_USERS: usize = 100;

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub world: String,
    pub daemon: bool,
    /// Whether `wpd pause` holds the daemon.
    pub paused: bool,
    pub actors: usize,
    pub fresh: usize,
    /// So many of the fresh ones have an older artifact, which their rebuild policy keeps.
    pub kept: usize,
    /// It counts those that are building, and those whose assets are being loaded.
    pub stale: usize,
    pub blocked: usize,
    pub failed: usize,
    /// The paths of large assets that are still being loaded. Actors that are new with them do not count yet.
    pub loading: Vec<String>,
    /// How many of the problems are of each kind.
    pub unread: BTreeMap<Gap, usize>,
    pub problems: Vec<Problem>,
    /// Each file that keeps a mesh or a landscape from loading has the actors that need it.
    pub users: BTreeMap<String, Users>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Users {
    pub count: usize,
    /// They are the first hundred, by label.
    pub actors: Vec<User>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct User {
    pub label: String,
    pub path: String,
    pub guid: String,
}

fn users_of_broken_files(snapshot: &Snapshot) -> BTreeMap<String, Users> {
    let mut users = BTreeMap::<&str, BTreeSet<User>>::new();
    for (member, _) in snapshot.hierarchy.members().take_while(|_| snapshot.has_errors()) {
        for file in member.assets().iter().filter_map(|asset| asset.broken_by.as_deref()) {
            let guid = member.actor.guid.to_string();
            let user = User { label: member.label().into(), path: member.path().to_string(), guid };
            users.entry(file).or_default().insert(user);
        }
    }
    let first = |all: BTreeSet<User>| Users { count: all.len(), actors: all.into_iter().take(MAX_USERS).collect() };
    users.into_iter().map(|(file, all)| (file.into(), first(all))).collect()
}

/// The HLODs that draw an asset which is being loaded, and their ancestors.
fn awaiting_loads(snapshot: &Snapshot) -> BTreeSet<HlodId> {
    let Snapshot { hierarchy, loading, .. } = snapshot;
    if loading.is_empty() {
        return BTreeSet::new();
    }
    // What is being derived is not yet any actor's asset, so this goes by paths.
    let draws_one = |hlod: &&Hlod| {
        let cell = hierarchy.cell(hlod.source);
        let is_ruled_out = loading.len() < hlod.members.len() && !loading.iter().any(|path| cell.may_use(path));
        !is_ruled_out && hlod.members.iter().flat_map(|member| member.paths()).any(|path| loading.contains(&*path))
    };
    hierarchy.hlods().filter(draws_one).flat_map(|hlod| hierarchy.chain(hlod)).map(|it| it.id).collect()
}

pub fn status(snapshot: &Snapshot) -> Status {
    let awaiting = awaiting_loads(snapshot);
    let settled = || snapshot.hierarchy.hlods().filter(|hlod| !awaiting.contains(&hlod.id));
    let count = |state: State| settled().filter(|hlod| hlod.state == state).count();
    let problems = snapshot.problems();
    let mut unread = BTreeMap::new();
    for gap in problems.iter().filter_map(|problem| problem.unread) {
        *unread.entry(gap).or_default() += 1;
    }
    Status {
        world: snapshot.settings().name.clone(),
        daemon: false,
        paused: false,
        actors: snapshot.hierarchy.actor_count(),
        fresh: count(State::Fresh),
        kept: settled().filter(|hlod| hlod.is_kept).count(),
        stale: count(State::Stale) + awaiting.len(),
        blocked: count(State::Blocked),
        failed: count(State::Failed),
        loading: snapshot.loading.iter().cloned().collect(),
        unread,
        problems,
        users: users_of_broken_files(snapshot),
    }
}

pub fn names_in_state(snapshot: &Snapshot, state: State) -> Vec<String> {
    snapshot.hierarchy.sorted_hlods(|hlod| hlod.state == state).into_iter().map(|hlod| hlod.name.to_string()).collect()
}
