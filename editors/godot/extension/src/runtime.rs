//! The streaming runtime, for scripts. Settings and sources come as the JSON of its own types.

use std::collections::BTreeMap;

use anyhow::Result;
use godot::prelude::*;
use wpd_streaming::{CellState, InstanceHandle, Settings, Source, Streamer, Ticket, stitch};

use crate::export::WpdExport;
use crate::terrain::WpdTerrain;
use crate::variants::{or_cause, variant};

#[derive(GodotClass)]
#[class(no_init, tool)]
pub(crate) struct WpdRuntime {
    streamer: Streamer,
    /// Scripts have been told of these states. Any other cell is unloaded.
    announced: BTreeMap<String, CellState>,
    /// They are those of the last tick.
    sources: Vec<Source>,
    /// These were last stitched together, with these morphs.
    stitched: Vec<(InstanceId, f32)>,
}

/// A morph goes in so many steps, since each sends a mesh's vertices to the GPU again.
const MORPH_STEPS: f32 = 16.0;

fn handle(guid: &GString, number: i64) -> InstanceHandle {
    InstanceHandle::new(&guid.to_string(), usize::try_from(number).unwrap_or(usize::MAX))
}

/// It gives nil, or the cause of a failure.
fn done<E: Into<anyhow::Error>>(outcome: Result<(), E>) -> Variant {
    or_cause(outcome.map(|()| Variant::nil()).map_err(Into::into))
}

#[godot_api]
impl WpdRuntime {
    #[func]
    fn open(export: Gd<WpdExport>) -> Variant {
        let streamer = Streamer::new(export.bind().manifest.clone(), Settings::default()).map_err(Into::into);
        let new = |streamer| Self { streamer, announced: BTreeMap::new(), sources: Vec::new(), stitched: Vec::new() };
        or_cause(streamer.map(|streamer| Gd::from_object(new(streamer)).to_variant()))
    }

    #[func]
    fn update(&mut self, export: Gd<WpdExport>) -> Variant {
        done(self.streamer.update(export.bind().manifest.clone()))
    }

    /// Gives the actions.
    #[func]
    fn tick(&mut self, settings: GString, sources: GString) -> Variant {
        let mut tick = || {
            self.streamer.settings = serde_json::from_str(&settings.to_string())?;
            self.sources = serde_json::from_str(&sources.to_string())?;
            Ok(variant(&self.streamer.tick(&self.sources)))
        };
        or_cause(tick())
    }

    /// Takes all the landscape that shows, and the cell of each. Gives the positions of those that must change, by number.
    #[func]
    fn pose(&mut self, terrains: Array<Gd<WpdTerrain>>, cells: PackedStringArray) -> VarDictionary {
        let mut terrains: Vec<Gd<WpdTerrain>> = terrains.iter_shared().collect();
        let morphs = cells.as_slice().iter().map(|cell| self.streamer.morph(&cell.to_string(), &self.sources));
        let stepped = morphs.map(|morph| (morph * MORPH_STEPS).round() / MORPH_STEPS);
        let wanted: Vec<_> = terrains.iter().map(Gd::instance_id).zip(stepped).collect();
        let mut changes = VarDictionary::new();
        if wanted == self.stitched {
            return changes;
        }
        self.stitched = wanted;
        let bound: Vec<_> = terrains.iter().map(Gd::bind).collect();
        let poses =
            stitch(&bound.iter().zip(&self.stitched).map(|(it, &(_, morph))| (&it.terrain, morph)).collect::<Vec<_>>());
        drop(bound);
        for (number, (terrain, pose)) in (0i64..).zip(terrains.iter_mut().zip(poses)) {
            if let Some(positions) = terrain.bind_mut().take_pose(pose) {
                changes.set(&number.to_variant(), &positions.to_variant());
            }
        }
        changes
    }

    /// Gives the name and the state of each cell that has changed since the last call.
    #[func]
    fn take_changes(&mut self) -> Variant {
        let mut changes = Vec::new();
        for (name, &old) in &self.announced {
            let new = self.streamer.state(name);
            changes.extend((new != old).then(|| (name.clone(), new)));
        }
        for status in self.streamer.cells().filter(|status| status.state != CellState::Unloaded) {
            let is_new = !self.announced.contains_key(&status.cell.name);
            changes.extend(is_new.then(|| (status.cell.name.clone(), status.state)));
        }
        for (name, new) in &changes {
            match new {
                CellState::Unloaded | CellState::Removed => self.announced.remove(name),
                _ => self.announced.insert(name.clone(), *new),
            };
        }
        variant(&changes)
    }

    #[func]
    fn loaded(&mut self, ticket: i64) {
        self.streamer.loaded(Ticket(ticket.cast_unsigned()));
    }

    #[func]
    fn failed(&mut self, ticket: i64) {
        self.streamer.failed(Ticket(ticket.cast_unsigned()));
    }

    #[func]
    fn warmed_up(&mut self, ticket: i64) {
        self.streamer.warmed_up(Ticket(ticket.cast_unsigned()));
    }

    #[func]
    fn rating(&self) -> Variant {
        variant(&self.streamer.rating())
    }

    #[func]
    fn should_block(&self) -> bool {
        self.streamer.should_block()
    }

    #[func]
    fn is_settled(&self) -> bool {
        self.streamer.is_settled()
    }

    #[func]
    fn state(&self, cell: GString) -> Variant {
        variant(&self.streamer.state(&cell.to_string()))
    }

    /// Whether this is the export that is on screen.
    #[func]
    fn shows(&self, export: Gd<WpdExport>) -> bool {
        std::ptr::eq(self.streamer.manifest(), &*export.bind().manifest)
    }

    #[func]
    fn hide_instance(&mut self, guid: GString, number: i64, hidden: bool) -> Variant {
        done(self.streamer.hide_instance(&handle(&guid, number), hidden))
    }

    /// Anything but a vector puts it back.
    #[func]
    fn move_instance(&mut self, guid: GString, number: i64, position: Variant) -> Variant {
        let position = position.try_to::<Vector3>().ok().map(|it| it.to_array().map(f64::from));
        done(self.streamer.move_instance(&handle(&guid, number), position))
    }
}
