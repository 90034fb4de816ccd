//! The actors that their cells hold as parts. Each keeps the parts that it had until all of its new ones are ready.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wpd_base::Bounds;
use wpd_partition::{Assignment, CellKey, Lattice};
use wpd_world::{Guid, Settings};

use super::derivation::{Deriver, Requests};
use super::ground_map::GroundMap;
use super::member::{CellEdits, Destination, FindActor, Member};
use super::parts::{self, Drafts};
use crate::problems::{Owner, Problems};
use crate::sources::{AssetId, AssetUser, Assets, LoadedAsset};

/// An actor whose mesh cannot be read blocks at most so many cells on each side.
const MAX_BLOCKED_SIDE: usize = 128;

#[derive(Default)]
pub(super) struct Divisions {
    by_actor: FxHashMap<Guid, Division>,
    pub(super) ground_map: GroundMap,
}

#[derive(Default)]
struct Division {
    parts: Vec<(Destination, Arc<Member>)>,
    derived: BTreeSet<AssetId>,
    inputs: Option<SplitInputs>,
}

/// All that decides an actor's parts.
#[derive(PartialEq)]
struct SplitInputs {
    member: Arc<Member>,
    home: Option<CellKey>,
    lattice: Option<Lattice>,
    derived: Vec<Arc<LoadedAsset>>,
}

/// What the rest of the stage has, and takes.
pub(super) struct Surroundings<'a> {
    pub(super) actors: &'a dyn FindActor,
    pub(super) settings: &'a Settings,
    pub(super) assets: &'a mut Assets,
    pub(super) edits: &'a mut CellEdits,
    pub(super) problems: &'a mut Problems,
}

impl Divisions {
    /// Whether its cell cannot hold it as it is, even if it streams whole.
    pub(super) fn is_derived(&self, member: &Member) -> bool {
        member.actor.has_spline() || self.ground_map.is_sculpted(member)
    }

    /// The actor stays in that cell as it was, until it is divided or removed.
    pub(super) fn hold(&mut self, destination: Destination, member: Arc<Member>) {
        self.by_actor.entry(member.actor.guid).or_default().parts.push((destination, member));
    }

    pub(super) fn remove(&mut self, guid: Guid, assets: &mut Assets, edits: &mut CellEdits, problems: &mut Problems) {
        let Some(Division { parts, derived, .. }) = self.by_actor.remove(&guid) else { return };
        parts.into_iter().for_each(|(destination, _)| edits.entry(destination).or_default().push((guid, None)));
        assets.remove_user(AssetUser::Other(guid), derived);
        problems.clear(Owner::Division(guid));
    }

    /// `home` is the cell of its cluster, which takes all of it unless it `is_split`.
    ///
    /// The actor uses what it asks for, and so is placed again once that has been made.
    pub(super) fn divide(&mut self, member: &Arc<Member>, home: Option<CellKey>, is_split: bool, around: Surroundings) {
        let _span = tracing::info_span!("divide").entered();
        let Surroundings { actors, settings, assets, edits, problems } = around;
        let guid = member.actor.guid;
        let lattice = is_split.then(|| Assignment::of(&member.actor, settings, &mut Vec::new()).lattice(settings));
        let mut deriver = Deriver::new(actors, &self.ground_map, settings, assets);
        let mut drafts = parts::draft(member, lattice, &mut deriver);
        let Requests { ids, loaded, is_pending, warnings } = deriver.requests;
        let division = self.by_actor.entry(guid).or_default();
        assets.add_user(AssetUser::Other(guid), ids.iter().copied());
        if is_pending {
            division.derived.extend(ids);
            return;
        }
        assets.remove_user(AssetUser::Other(guid), division.derived.difference(&ids).copied());
        division.derived = ids;
        problems.set(Owner::Division(guid), warnings.into_iter().collect());

        let never_read = member.assets().iter().chain(&loaded).filter(|asset| asset.content.is_none());
        let broken_by: Option<Arc<str>> =
            never_read.filter_map(|asset| asset.broken_by.as_deref()).map(Arc::from).next();
        let inputs = Some(SplitInputs { member: member.clone(), home: home.clone(), lattice, derived: loaded });
        if division.inputs == inputs {
            return;
        }
        division.inputs = inputs;
        if broken_by.is_some() {
            keep_cells(&mut drafts, &division.parts, member, lattice);
        }
        if drafts.is_empty() {
            drafts.entry(lattice.map(|lattice| lattice.square(member.actor.transform.translation, 0))).or_default();
        }
        let bounds = Bounds::around(drafts.values().filter_map(|draft| draft.bounds));
        let whole = Arc::new(Member::new(member.node.clone(), member.treatment.clone(), bounds, None));
        division.parts.drain(..).for_each(|(destination, _)| edits.entry(destination).or_default().push((guid, None)));
        for (number, (square, draft)) in drafts.into_iter().enumerate() {
            let key = home.clone().map(|home| if is_split { CellKey { square, ..home } } else { home });
            let destination = Arc::new(key);
            let part = Arc::new(draft.into_member(&whole, number == 0, broken_by.clone()));
            edits.entry(destination.clone()).or_default().push((guid, Some(part.clone())));
            division.parts.push((destination, part));
        }
    }
}

/// Nobody knows where a mesh lies that has never been read. So the actor blocks the cells that it had or, after a
/// restart, all those under the bounds that it had, and their HLODs keep what they show.
fn keep_cells(drafts: &mut Drafts, earlier: &[(Destination, Arc<Member>)], member: &Member, lattice: Option<Lattice>) {
    let Some(lattice) = lattice else {
        drafts.entry(None).or_default().bounds = member.bounds();
        return;
    };
    let square_of = |key: &Option<CellKey>| key.as_ref()?.square;
    let mut kept: Vec<_> = earlier.iter().map(|(key, part)| (square_of(key), part.bounds())).collect();
    if let Some(whole) = member.bounds().filter(|_| kept.is_empty()) {
        let squares = lattice.squares_under(&whole, MAX_BLOCKED_SIDE);
        kept.extend(squares.map(|(square, bounds)| (Some(square), Some(bounds))));
    }
    for (square, bounds) in kept {
        drafts.entry(square).or_default().bounds = bounds;
    }
}
