//! Hides and moves single instances. A change belongs to the actor, so it is made again in each file that has that instance.

use std::collections::{BTreeMap, HashMap};

use crate::files::{Files, LoadState, Resident};
use crate::layout::Layout;
use crate::{Action, Batch, Settings, Streamer};

/// One instance of one actor, in whichever batch holds it now. It lasts as long as the actor has that instance.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstanceHandle {
    guid: String,
    number: usize,
}

impl InstanceHandle {
    /// `number` counts through the instances of the actor's components, from 0. Most actors have just that one.
    pub fn new(guid: &str, number: usize) -> Self {
        Self { guid: guid.to_uppercase(), number }
    }
}

/// Why an instance cannot be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InstanceError {
    /// No batch of any cell has it.
    #[error("no batch has that instance")]
    Unknown,
    /// Its batch would no longer be culled rightly.
    #[error("that position is outside the bounds of the instance's batch")]
    OutOfBounds,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct InstanceEdit {
    hidden: bool,
    position: Option<[f64; 3]>,
}

#[derive(Default)]
pub(crate) struct InstanceEdits {
    /// They are by GUID, then by number.
    all: BTreeMap<String, BTreeMap<usize, InstanceEdit>>,
    /// Whether any is newer than the last tick.
    is_recent: bool,
}

/// Gives each run's GUID, its numbers, and its first place in the batch.
fn runs(batch: &Batch) -> impl Iterator<Item = (&str, std::ops::Range<usize>, usize)> {
    let placed =
        batch.actors.iter().scan(0usize, |next, run| Some((run, std::mem::replace(next, next.saturating_add(run.1)))));
    placed.filter_map(|((guid, count, first), place)| {
        Some((guid.as_deref()?, *first..first.saturating_add(*count), place))
    })
}

impl InstanceEdits {
    /// Brings the files in memory up to date, before any of them shows.
    pub(crate) fn apply(&mut self, layout: &Layout, settings: &Settings, files: &mut Files, actions: &mut Vec<Action>) {
        if std::mem::take(&mut self.is_recent) {
            files.by_key.values_mut().for_each(|file| file.missed_a_change = true);
        }
        let units_of = |&cell: &usize| layout.nodes[cell].units(settings).map(move |unit| (cell, unit));
        let is_behind = |file: &&mut Resident| file.stage >= LoadState::Loaded && file.missed_a_change;
        for (cell, unit) in layout.queue.iter().flat_map(units_of) {
            let Some(file) = files.by_key.get_mut(&unit.key).filter(is_behind) else { continue };
            file.missed_a_change = false;
            for batch in layout.model(cell, unit).iter().flat_map(|model| &model.batches) {
                for (guid, numbers, place) in runs(batch) {
                    let changed = self.all.get(guid).into_iter().flat_map(|changes| changes.range(numbers.clone()));
                    for (number, change) in changed {
                        let node = batch.node;
                        let index = place + (number - numbers.start);
                        let position = change.position.map(|position| batch.bounds.nearest_to(position));
                        let wanted = InstanceEdit { position, ..*change };
                        if file.instances.insert((node, index), wanted).unwrap_or_default() != wanted {
                            let hidden = change.hidden;
                            actions.push(Action::SetInstance { ticket: file.ticket, node, index, hidden, position });
                        }
                    }
                }
            }
        }
    }
}

impl Streamer {
    /// Leaves an instance out of its cell, and of each HLOD that instances it, or brings it back. Merged HLODs still have it.
    pub fn hide_instance(&mut self, handle: &InstanceHandle, hidden: bool) -> Result<(), InstanceError> {
        self.batch_of(handle)?;
        self.change(handle).hidden = hidden;
        Ok(())
    }

    /// Puts an instance's origin somewhere within the bounds of its batch in its cell, or with none back in its own place.
    /// In any other batch it is held to that one's bounds.
    pub fn move_instance(&mut self, handle: &InstanceHandle, position: Option<[f64; 3]>) -> Result<(), InstanceError> {
        let bounds = self.batch_of(handle)?.bounds;
        if position.is_some_and(|position| bounds.nearest_to(position) != position) {
            return Err(InstanceError::OutOfBounds);
        }
        self.change(handle).position = position;
        Ok(())
    }

    fn change(&mut self, handle: &InstanceHandle) -> &mut InstanceEdit {
        self.changes.is_recent = true;
        self.changes.all.entry(handle.guid.clone()).or_default().entry(handle.number).or_default()
    }

    fn batch_of(&mut self, handle: &InstanceHandle) -> Result<&Batch, InstanceError> {
        let Layout { manifest, cells_of_actor, .. } = &mut self.current;
        let cells_of_actor = cells_of_actor.get_or_insert_with(|| {
            let mut cells: HashMap<String, Vec<usize>> = HashMap::new();
            for (index, cell) in manifest.cells.iter().enumerate() {
                cell.actors.iter().for_each(|actor| cells.entry(actor.guid.clone()).or_default().push(index));
            }
            cells
        });
        let cells = cells_of_actor.get(&handle.guid).into_iter().flatten();
        let mut batches = cells.flat_map(|&cell| &manifest.cells[cell].content).flat_map(|part| &part.model.batches);
        let has_it = |batch: &&Batch| {
            runs(batch).any(|(guid, numbers, _)| guid == handle.guid && numbers.contains(&handle.number))
        };
        batches.find(has_it).ok_or(InstanceError::Unknown)
    }
}
