//! The files that the engine has been asked for, and how far each has come.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::instances::InstanceEdit;
use crate::layout::{Layout, Unit};
use crate::{File, Settings};

/// One load of one file, and then the file in memory. Each is a generation: none is given out twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ticket(pub u64);

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    /// Some of a cell's actors.
    Content,
    /// The file is an HLOD's.
    Hlod,
    /// A cell's collision. To show it is to make it collide.
    Collision,
}

/// What the engine is to do. All of one tick's must take effect in the same frame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    /// Start to load a file, hidden. Answer with [`loaded`](crate::Streamer::loaded) or [`failed`](crate::Streamer::failed).
    #[non_exhaustive]
    Load {
        /// The file is known by it from now on.
        ticket: Ticket,
        /// Where it is.
        file: File,
        /// What it holds.
        kind: FileKind,
        /// The name of the cell that it streams in.
        cell: String,
        /// Its name, if it is an HLOD.
        hlod: Option<String>,
        /// That HLOD's level.
        level: Option<u32>,
    },
    /// Make it ready to draw, with its shaders and textures. Answer with [`warmed_up`](crate::Streamer::warmed_up).
    WarmUp {
        /// It is the ticket of the file's load.
        ticket: Ticket,
    },
    /// Draw it.
    Show {
        /// It is the ticket of the file's load.
        ticket: Ticket,
    },
    /// Draw it no more.
    Hide {
        /// It is the ticket of the file's load.
        ticket: Ticket,
    },
    /// Free it, or give up loading it. It is hidden, and any later answer about it is ignored.
    Unload {
        /// It is the ticket of the file's load.
        ticket: Ticket,
    },
    /// Hide, show or move one instance of a file that is in memory.
    SetInstance {
        /// It is the ticket of the file's load.
        ticket: Ticket,
        /// The batch's glTF node.
        node: usize,
        /// The instance's place in the batch.
        index: usize,
        /// Whether to leave it out.
        hidden: bool,
        /// Its origin goes there in the world. With none, it stays where the file has it.
        position: Option<[f64; 3]>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LoadState {
    Failed { retry_at: u64 },
    Waiting,
    Loading,
    Loaded,
    WarmingUp,
    Warm,
}

pub(crate) struct Resident {
    pub(crate) ticket: Ticket,
    pub(crate) stage: LoadState,
    failures: u32,
    is_shown: bool,
    /// What the engine has been told of its instances, by node and index.
    pub(crate) instances: BTreeMap<(usize, usize), InstanceEdit>,
    pub(crate) missed_a_change: bool,
}

#[derive(Default)]
pub(crate) struct Files {
    pub(crate) by_key: BTreeMap<Arc<str>, Resident>,
    keys: BTreeMap<Ticket, Arc<str>>,
    tickets: u64,
    ticks: u64,
}

impl Files {
    pub(crate) fn stage(&self, unit: &Unit) -> LoadState {
        self.by_key.get(&unit.key).map_or(LoadState::Waiting, |file| file.stage)
    }

    /// Since it was last wanted, and without a success after that.
    pub(crate) fn has_failed(&self, unit: &Unit) -> bool {
        self.by_key.get(&unit.key).is_some_and(|file| file.failures > 0 && file.stage < LoadState::Loaded)
    }

    /// None for an answer that is late, or comes twice.
    fn awaiting(&mut self, ticket: Ticket, stage: LoadState) -> Option<&mut Resident> {
        self.by_key.get_mut(self.keys.get(&ticket)?).filter(|file| file.stage == stage)
    }

    pub(crate) fn advance(&mut self, ticket: Ticket, from: LoadState, to: LoadState) {
        self.awaiting(ticket, from).into_iter().for_each(|file| file.stage = to);
    }

    pub(crate) fn fail(&mut self, ticket: Ticket, settings: &Settings) {
        let now = self.ticks;
        if let Some(file) = self.awaiting(ticket, LoadState::Loading) {
            file.stage = LoadState::Failed {
                retry_at: now.saturating_add(settings.retry_ticks.saturating_mul(1 << file.failures)),
            };
            file.failures = (file.failures + 1).min(5);
        }
    }

    /// Starts loads and warm-ups, by priority and within the budgets.
    pub(crate) fn request(&mut self, layout: &Layout, settings: &Settings, actions: &mut Vec<Action>) {
        self.ticks += 1;
        let in_flight = self.by_key.values().filter(|file| file.stage == LoadState::Loading).count();
        let mut loads = settings.loads_per_tick.min(settings.loads_in_flight.saturating_sub(in_flight));
        let mut warm_ups = settings.warm_ups_per_tick;
        for &cell in &layout.queue {
            for unit in layout.nodes[cell].units(settings) {
                match self.by_key.get_mut(&unit.key).map(|file| (file.stage, file)) {
                    Some((LoadState::Loaded, file)) if warm_ups > 0 && layout.nodes[cell].wish.visible => {
                        file.stage = LoadState::WarmingUp;
                        warm_ups -= 1;
                        actions.push(Action::WarmUp { ticket: file.ticket });
                    }
                    Some((LoadState::Failed { retry_at }, _)) if retry_at > self.ticks => {}
                    None | Some((LoadState::Failed { .. }, _)) if loads > 0 => {
                        let (file, hlod) = layout.file(cell, unit);
                        let ticket = self.start(&unit.key);
                        let cell = layout.manifest.cells[cell].name.clone();
                        let level = hlod.map(|it| it.level);
                        let hlod = hlod.map(|it| it.name.clone());
                        actions.push(Action::Load { ticket, file: file.clone(), kind: unit.kind, cell, hlod, level });
                        loads -= 1;
                    }
                    _ => {}
                }
            }
        }
    }

    fn start(&mut self, key: &Arc<str>) -> Ticket {
        self.tickets += 1;
        let ticket = Ticket(self.tickets);
        let mut failures = 0;
        if let Some(earlier) = self.by_key.remove(key) {
            self.keys.remove(&earlier.ticket);
            failures = earlier.failures;
        }
        self.keys.insert(ticket, key.clone());
        let instances = BTreeMap::new();
        let file =
            Resident { ticket, stage: LoadState::Loading, failures, is_shown: false, instances, missed_a_change: true };
        self.by_key.insert(key.clone(), file);
        ticket
    }

    /// A file that is hidden in one tick is unloaded no sooner than the next.
    pub(crate) fn present(&mut self, drawn: &BTreeSet<&str>, kept: &BTreeSet<&str>, actions: &mut Vec<Action>) {
        let keys = &mut self.keys;
        self.by_key.retain(|key, file| {
            let ticket = file.ticket;
            let is_drawn = drawn.contains(&**key);
            match (std::mem::replace(&mut file.is_shown, is_drawn), is_drawn) {
                (false, true) => actions.push(Action::Show { ticket }),
                (true, false) => actions.push(Action::Hide { ticket }),
                (false, false) if !kept.contains(&**key) => {
                    actions.extend((file.stage > LoadState::Waiting).then_some(Action::Unload { ticket }));
                    return keys.remove(&ticket).is_none();
                }
                _ => {}
            }
            true
        });
    }
}
