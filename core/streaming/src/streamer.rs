//! The state machine. Cells show from the top down, so exactly one thing is drawn for whatever lies under a cell that shows.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::files::{Files, LoadState};
use crate::instances::InstanceEdits;
use crate::layout::{CellNode, Layout};
use crate::{Action, CellState, CellStatus, Manifest, ManifestError, Rating, Settings, Source, Target, Ticket};

/// Decides what to load and to show.
pub struct Streamer {
    /// Read in each tick.
    pub settings: Settings,
    pub(crate) current: Layout,
    /// A later manifest, until all that must replace what is on screen is warm.
    next: Option<Layout>,
    pub(crate) files: Files,
    pub(crate) changes: InstanceEdits,
    rating: Rating,
    should_block: bool,
}

impl Streamer {
    /// Nothing is loaded until the first tick.
    pub fn new(manifest: impl Into<Arc<Manifest>>, settings: Settings) -> Result<Self, ManifestError> {
        let current = Layout::new(manifest.into())?;
        let (files, changes, rating, should_block) = Default::default();
        Ok(Self { settings, current, next: None, files, changes, rating, should_block })
    }

    /// Takes a later manifest of the same world. Only the files that differ load, and they all take their places in one tick.
    pub fn update(&mut self, manifest: impl Into<Arc<Manifest>>) -> Result<(), ManifestError> {
        let mut next = Layout::new(manifest.into())?;
        for (cell, node) in next.manifest.cells.iter().zip(&mut next.nodes) {
            node.wish = self.current.node(&cell.name).map(|old| old.wish).unwrap_or_default();
        }
        self.next = Some(next);
        Ok(())
    }

    /// The one that is on screen.
    pub fn manifest(&self) -> &Manifest {
        &self.current.manifest
    }

    /// Says that a load has succeeded.
    pub fn loaded(&mut self, ticket: Ticket) {
        self.files.advance(ticket, LoadState::Loading, LoadState::Loaded);
    }

    /// Says that a load has failed, and holds nothing. It is tried again under a new ticket.
    pub fn failed(&mut self, ticket: Ticket) {
        self.files.fail(ticket, &self.settings);
    }

    /// Says that a file is ready to draw.
    pub fn warmed_up(&mut self, ticket: Ticket) {
        self.files.advance(ticket, LoadState::WarmingUp, LoadState::Warm);
    }

    /// Call it once a frame. It takes time in proportion to the cells times the sources.
    pub fn tick(&mut self, sources: &[Source]) -> Vec<Action> {
        self.current.wish(sources, &self.settings);
        self.next.iter_mut().for_each(|next| next.wish(sources, &self.settings));
        if let Some(shown) = self.next.as_ref().and_then(|next| self.ready_to_show(next))
            && let Some(mut next) = self.next.take()
        {
            next.nodes.iter_mut().zip(shown).for_each(|(node, shows)| node.shows = shows);
            self.current = next;
        }
        self.hand_over();
        self.rate(sources);

        let settings = &self.settings;
        let current = &self.current;
        let mut actions = Vec::new();
        self.changes.apply(current, settings, &mut self.files, &mut actions);
        let latest = self.next.as_ref().unwrap_or(&self.current);
        let showing = || current.nodes.iter().filter(|node| node.shows).flat_map(|node| node.units(settings));
        let drawn = showing().filter(|unit| !unit.source.is_some_and(|source| current.nodes[source].shows));
        let wanted = latest.queue.iter().flat_map(|&cell| latest.nodes[cell].units(settings));
        let hiding = current.nodes.iter().filter(|node| node.was_just_hidden).flat_map(|node| node.units(settings));
        let kept: BTreeSet<&str> = showing().chain(wanted).chain(hiding).map(|unit| &*unit.key).collect();
        self.files.present(&drawn.map(|unit| &*unit.key).collect(), &kept, &mut actions);
        self.files.request(latest, settings, &mut actions);
        actions
    }

    /// The least that any of its files has come.
    fn stage(&self, node: &CellNode) -> LoadState {
        node.units(&self.settings).map(|unit| self.files.stage(unit)).min().unwrap_or(LoadState::Warm)
    }

    /// The cells of `next` that must show for nothing on screen to go missing, once they all can.
    fn ready_to_show(&self, next: &Layout) -> Option<Vec<bool>> {
        let mut needed = vec![false; next.nodes.len()];
        for &index in next.top_down.iter().rev() {
            let node = &next.nodes[index];
            let old = self.current.node(&next.manifest.cells[index].name);
            // Something that is on screen may have moved into a cell whose files are others.
            let is_needed = |old: &CellNode| {
                old.shows || (node.is_last_resort && !(old.is_last_resort && node.has_the_files_of(old)))
            };
            needed[index] = node.wish.visible && (needed[index] || old.map_or(node.is_last_resort, is_needed));
            if needed[index] {
                node.parents.iter().for_each(|&parent| needed[parent] = true);
            }
        }
        if !self.current.nodes.iter().any(|node| node.shows) {
            needed.fill(false);
        }
        let is_ready =
            next.nodes.iter().zip(&needed).all(|(node, needed)| !needed || self.stage(node) == LoadState::Warm);
        is_ready.then_some(needed)
    }

    fn hand_over(&mut self) {
        for place in 0..self.current.top_down.len() {
            let index = self.current.top_down[place];
            let nodes = &self.current.nodes;
            // A parent that is not wanted although its child is, is one that this machine never loads.
            let has_handed_over = |&parent: &usize| nodes[parent].shows || !nodes[parent].wish.visible;
            let node = &nodes[index];
            let shows =
                node.wish.visible && node.parents.iter().all(has_handed_over) && self.stage(node) == LoadState::Warm;
            let node = &mut self.current.nodes[index];
            node.was_just_hidden = node.shows && !shows;
            node.shows = shows;
        }
    }

    fn rate(&mut self, sources: &[Source]) {
        let Layout { manifest, nodes, queue, .. } = &self.current;
        let settings = &self.settings;
        let mut rating = Rating::Good;
        let mut should_block = false;
        let is_missing = |node: &CellNode| node.depth == 0 && node.wish.visible && !node.shows;
        for &index in queue.iter().filter(|&&index| is_missing(&nodes[index])) {
            let cell = &manifest.cells[index];
            let mut is_hopeless = None;
            let range =
                if cell.square.is_some() { settings.range_of(&manifest.grids[cell.grid]) } else { f64::INFINITY };
            for source in sources.iter().filter(|source| source.target == Target::Activated) {
                let is_within = |ratio: f64| source.reaches(&cell.bounds, range * ratio, 0.0);
                let ratings = [(settings.critical_ratio, Rating::Critical), (settings.slow_ratio, Rating::Slow)];
                let own =
                    ratings.into_iter().find(|&(ratio, _)| is_within(ratio)).map_or(Rating::Good, |(_, rating)| rating);
                rating = rating.max(own);
                should_block |= own == Rating::Critical
                    && source.blocks
                    && !*is_hopeless.get_or_insert_with(|| self.waits_for_a_failure(index));
            }
        }
        self.rating = rating;
        self.should_block = should_block;
    }

    fn waits_for_a_failure(&self, cell: usize) -> bool {
        let has_failed = |node: &CellNode| node.units(&self.settings).any(|unit| self.files.has_failed(unit));
        let mut seen = BTreeSet::from([cell]);
        let mut pending = vec![cell];
        while let Some(node) = pending.pop().map(|index| &self.current.nodes[index]) {
            if has_failed(node) {
                return true;
            }
            pending.extend(node.parents.iter().filter(|&&parent| seen.insert(parent)));
        }
        self.next.iter().flat_map(|next| &next.nodes).any(has_failed)
    }

    /// It is that of the last tick, for the source that fares worst.
    pub fn rating(&self) -> Rating {
        self.rating
    }

    /// Whether the game should stand still, and only tick, until this is false. It never waits for a load that has failed.
    pub fn should_block(&self) -> bool {
        self.should_block
    }

    /// Whether every cell is as its flags ask, and no later manifest waits.
    pub fn is_settled(&self) -> bool {
        let is_resting =
            |state| matches!(state, CellState::Unloaded | CellState::LoadedNotVisible | CellState::LoadedVisible);
        self.next.is_none() && self.cells().all(|cell| is_resting(cell.state))
    }

    /// Gives the state of the cell with this name.
    pub fn state(&self, cell: &str) -> CellState {
        self.current.node(cell).map_or(CellState::Removed, |node| self.state_of(node))
    }

    /// They come in the order of the manifest.
    pub fn cells(&self) -> impl Iterator<Item = CellStatus<'_>> {
        self.current.manifest.cells.iter().zip(&self.current.nodes).map(|(cell, node)| CellStatus {
            cell,
            state: self.state_of(node),
            should_be_loaded: node.wish.loaded,
            should_be_visible: node.wish.visible,
            priority: node.priority,
            is_last_resort: node.is_last_resort,
        })
    }

    fn state_of(&self, node: &CellNode) -> CellState {
        match node {
            CellNode { shows: true, .. } => CellState::LoadedVisible,
            CellNode { was_just_hidden: true, .. } => CellState::MakingInvisible,
            _ if !node.wish.loaded => CellState::Unloaded,
            _ => match self.stage(node) {
                LoadState::Failed { .. } => CellState::FailedToLoad,
                LoadState::Waiting | LoadState::Loading => CellState::Loading,
                _ if node.wish.visible => CellState::MakingVisible,
                _ => CellState::LoadedNotVisible,
            },
        }
    }
}
