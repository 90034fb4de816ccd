//! The cells and HLODs as plain values, which any thread may read. An edit copies only what a snapshot still holds.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use rustc_hash::FxBuildHasher;
use wpd_bake::{BakeSources, Builder, Measurement, Recipe};
use wpd_base::{Blob, Bounds, CompactSort, Digest};
/// An HLOD's state. It is `wpd_inspect::BuildState`, so that the debug map takes it as it is.
pub use wpd_inspect::BuildState as State;
use wpd_partition::CellKey;
use wpd_world::{Layer, LayerType, RebuildPolicy, Settings};

use super::content::{CellContent, drawn_components, source_of};
use super::rows::{BakeResult, HlodRow};
use crate::builder::Needs;
use crate::placement::Member;

/// It stays the same for as long as the engine runs, even while the HLOD stands for nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct HlodId(pub(crate) usize);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CellId(pub(super) usize);

/// They are sorted by GUID.
pub(super) type Members = Arc<[Arc<Member>]>;

#[derive(Clone, Default)]
pub(crate) struct Hierarchy {
    pub(crate) settings: Arc<Settings>,
    pub(super) cells: Vec<Arc<Cell>>,
    pub(super) hlods: Vec<Option<Arc<Hlod>>>,
    pub(super) editor_only: Members,
    /// These are HLODs of the index that no cell has, or has any more. They are by name.
    pub(crate) orphans: BTreeMap<Arc<str>, HlodRow>,
}

#[derive(Clone)]
pub(crate) struct Cell {
    pub(crate) key: CellKey,
    pub(crate) members: Members,
    /// It leaves out the parts of those that are counted in another cell.
    pub(super) actor_count: usize,
    /// The HLODs that stand for this cell.
    pub(crate) stand_ins: Vec<HlodId>,
    /// The HLODs that stream in this cell, by name.
    pub(crate) streamed: BTreeMap<Arc<str>, HlodId>,
    pub(super) content: OnceLock<Option<Arc<CellContent>>>,
    /// They are sorted. They are made by the first thread that asks, and kept until the cell changes.
    pub(super) path_hashes: OnceLock<Arc<[u64]>>,
}

/// One HLOD's place in the hierarchy.
#[derive(Debug, PartialEq)]
pub(crate) struct Setup {
    pub(crate) name: Arc<str>,
    pub(crate) label: String,
    pub(crate) layer: Arc<str>,
    pub(crate) level: u32,
    pub(crate) members: Members,
    pub(crate) children: Vec<HlodId>,
    pub(crate) bounds: Bounds,
    pub(crate) min_visible_distance: f64,
    pub(crate) streams_in: CellKey,
}

#[derive(Clone, derive_more::Deref)]
pub(crate) struct Hlod {
    pub(crate) id: HlodId,
    #[deref(forward)]
    pub(super) setup: Arc<Setup>,
    /// The cell that it stands for, and the one that it streams in.
    pub(crate) source: CellId,
    pub(super) cell: CellId,
    pub(crate) recipe: RecipeState,
    /// It is never `Building`, which only the jobs know.
    pub(crate) state: State,
    /// The last good one, with the digest of its recipe.
    pub(crate) result: Option<(Digest, Arc<BakeResult>)>,
    /// It is fresh only by its rebuild policy.
    pub(crate) is_kept: bool,
    pub(super) is_forced: bool,
    /// None unless it is fresh.
    pub(crate) appearance: Option<Appearance>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum RecipeState {
    Ready(Arc<ReadyRecipe>),
    /// A child has yet to be baked.
    Waiting,
    /// These files are broken.
    Blocked(BTreeSet<String>),
}

/// It holds no copy of what its actors give, which would take as much memory as they do.
#[derive(Debug)]
pub(crate) struct ReadyRecipe {
    /// Its sources are only those of the children.
    pub(super) without_actors: Recipe,
    pub(super) members: Members,
    pub(super) layer_type: LayerType,
    pub(crate) digest: Digest,
    pub(super) needs: Needs,
    pub(super) policy: RebuildPolicy,
    /// A digest of all that the policy's verdict depends on, apart from the last result.
    pub(crate) waiver: Digest,
}

pub(crate) type Measured = Result<Measurement, wpd_bake::BakeError>;

/// What is known of how a fresh HLOD's result looks.
#[derive(Clone)]
pub(crate) struct Appearance {
    pub(crate) recipe: Digest,
    pub(super) distance: f64,
    /// A digest of the originals beneath it, if there are any.
    pub(crate) originals: Option<Digest>,
    /// It draws its sources as they are, and so needs no pictures.
    pub(super) is_exact: bool,
    pub(crate) is_doubtful: bool,
    /// None until it has been tried.
    pub(super) measurement: Option<Measured>,
}

/// Some HLODs or, by default, all that there are or will be.
#[derive(Clone, Default)]
pub struct HlodSet(pub(crate) Option<Arc<BTreeSet<HlodId>>>);

impl HlodSet {
    pub(crate) fn of(ids: impl IntoIterator<Item = HlodId>) -> Self {
        Self(Some(Arc::new(ids.into_iter().collect())))
    }

    pub(crate) fn contains(&self, id: HlodId) -> bool {
        self.0.as_ref().is_none_or(|ids| ids.contains(&id))
    }

    pub(crate) fn is_everything(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.as_ref().is_some_and(|ids| ids.is_empty())
    }
}

impl PartialEq for ReadyRecipe {
    fn eq(&self, other: &Self) -> bool {
        (self.waiver, self.needs) == (other.waiver, other.needs)
    }
}

impl ReadyRecipe {
    pub(crate) fn builder(&self) -> Builder {
        self.without_actors.builder
    }

    pub(crate) fn recipe(&self) -> Recipe {
        let builder = self.builder();
        let drawn = drawn_components(&self.members, self.layer_type);
        let own = drawn.filter_map(|(member, component, assets)| source_of(member, component, assets, &builder));
        let mut recipe = self.without_actors.clone();
        recipe.sources.own.splice(..0, own);
        recipe
    }

    /// The digest of the recipe without its sources.
    pub(super) fn settings(&self) -> Digest {
        self.without_actors.with_sources(BakeSources::default()).digest()
    }
}

impl Hlod {
    pub(crate) fn last_result(&self) -> Option<&Arc<BakeResult>> {
        self.result.as_ref().map(|(_, result)| result)
    }

    /// Whether its result was baked from today's recipe.
    pub(crate) fn is_baked(&self) -> bool {
        self.state == State::Fresh && !self.is_kept
    }

    pub(crate) fn measurement(&self) -> Option<&Measurement> {
        self.appearance.as_ref()?.measurement.as_ref()?.as_ref().ok()
    }

    pub(crate) fn ready_recipe(&self) -> Option<&Arc<ReadyRecipe>> {
        if let RecipeState::Ready(ready) = &self.recipe { Some(ready) } else { None }
    }
}

impl Cell {
    /// False if none of its members has this among its [paths](Member::paths). It saves a pass over them.
    pub(crate) fn may_use(&self, path: &str) -> bool {
        let hash = |path: &str| FxBuildHasher.hash_one(path);
        let hashes = self.path_hashes.get_or_init(|| {
            self.members
                .iter()
                .flat_map(|member| member.paths())
                .map(|it| hash(&it))
                .sorted_unstable()
                .dedup()
                .collect()
        });
        hashes.binary_search(&hash(path)).is_ok()
    }
}

/// Those of one level go by label.
pub(crate) fn sort_by_level(hlods: &mut [&Hlod]) {
    hlods.compact_sort_by_key(|hlod| (hlod.level, &hlod.label));
}

impl Hierarchy {
    pub(crate) fn cell(&self, id: CellId) -> &Cell {
        &self.cells[id.0]
    }

    /// Some may be empty.
    pub(crate) fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().map(|cell| &**cell)
    }

    /// Those that hold anything, in the order of their keys.
    pub(crate) fn sorted_cells(&self) -> Vec<&Cell> {
        let mut cells: Vec<_> = self.cells().filter(|it| !it.members.is_empty() || !it.streamed.is_empty()).collect();
        cells.compact_sort_by_key(|cell| &cell.key);
        cells
    }

    /// It is made by the first thread that asks, and kept until the cell changes.
    pub(crate) fn content<'a>(&self, cell: &'a Cell) -> Option<&'a Arc<CellContent>> {
        cell.content.get_or_init(|| CellContent::of(&cell.key, &cell.members, &self.settings).map(Arc::new)).as_ref()
    }

    /// Every actor, with its cell unless only the editor has it. One that is split comes whole, with its first cell.
    pub(crate) fn members(&self) -> impl Iterator<Item = (&Arc<Member>, Option<CellId>)> {
        let cells = self.cells.iter().enumerate().map(|(id, cell)| (&cell.members, Some(CellId(id))));
        let lists = cells.chain([(&self.editor_only, None)]);
        lists.flat_map(|(members, cell)| members.iter().filter_map(move |member| Some((member.as_actor()?, cell))))
    }

    /// Every part of a split actor, with its cell.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (&Member, CellId)> {
        let members =
            self.cells.iter().enumerate().flat_map(|(id, cell)| cell.members.iter().map(move |it| (&**it, CellId(id))));
        members.filter(|(member, _)| member.part().is_some())
    }

    pub(crate) fn actor_count(&self) -> usize {
        self.cells().map(|cell| cell.actor_count).sum::<usize>() + self.editor_only.len()
    }

    /// None while it stands for nothing.
    pub(crate) fn hlod(&self, id: HlodId) -> Option<&Hlod> {
        self.hlods[id.0].as_deref()
    }

    pub(crate) fn hlods(&self) -> impl Iterator<Item = &Hlod> {
        self.hlods.iter().filter_map(Option::as_deref)
    }

    /// They are sorted by level, and then by label.
    pub(crate) fn sorted_hlods(&self, is_wanted: impl Fn(&Hlod) -> bool) -> Vec<&Hlod> {
        let mut hlods: Vec<&Hlod> = self.hlods().filter(|hlod| is_wanted(hlod)).collect();
        sort_by_level(&mut hlods);
        hlods
    }

    pub(crate) fn layer(&self, hlod: &Hlod) -> &Layer {
        self.settings.layer(&hlod.layer).expect("an HLOD goes when its layer does")
    }

    pub(crate) fn parent(&self, hlod: &Hlod) -> Option<&Hlod> {
        self.hlod(*self.cell(hlod.cell).stand_ins.first()?)
    }

    /// The HLOD, and then its ancestors.
    pub(crate) fn chain<'a>(&'a self, hlod: &'a Hlod) -> impl Iterator<Item = &'a Hlod> {
        std::iter::successors(Some(hlod), |hlod| self.parent(hlod))
    }

    pub(crate) fn children<'a>(&'a self, hlod: &'a Hlod) -> impl Iterator<Item = &'a Hlod> {
        hlod.children.iter().filter_map(|&child| self.hlod(child))
    }

    /// The HLOD, and then its descendants.
    pub(crate) fn subtree<'a>(&'a self, hlod: &'a Hlod) -> impl Iterator<Item = &'a Hlod> {
        let mut pending = vec![hlod];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.children.iter().rev().filter_map(|&child| self.hlod(child)));
            Some(next)
        })
    }

    pub(crate) fn with_descendants(&self, set: &HlodSet) -> HlodSet {
        let Some(ids) = &set.0 else { return HlodSet::default() };
        let hlods = ids.iter().filter_map(|&id| self.hlod(id));
        HlodSet::of(hlods.flat_map(|hlod| self.subtree(hlod)).map(|hlod| hlod.id))
    }

    /// Gives each record that is drawn beneath the HLOD, with its file and the actor that draws it.
    pub(crate) fn users<'a>(&'a self, hlod: &'a Hlod) -> impl Iterator<Item = (Blob, &'a str, &'a Member)> {
        let members = self.subtree(hlod).flat_map(|hlod| hlod.members.iter());
        members.flat_map(|member| member.assets().iter().filter_map(|it| Some((it.content?, &*it.path, &**member))))
    }
}
