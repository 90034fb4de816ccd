//! Stands in for an engine: it reads one file at a time at a fixed speed, and a warm-up takes a tick.

use std::collections::{BTreeMap, VecDeque};

use wpd_base::Digest;
use wpd_streaming::{Action, File, Source, Streamer, Ticket};

use crate::{InspectError, Result};

pub(crate) const TICK_SECONDS: f64 = 1.0 / 30.0;
/// That is nine hours.
const MAX_TICKS: u64 = 1 << 20;

/// A model, or a mesh or texture that it refers to. What models share is read and held once.
#[derive(Clone)]
pub struct Resource {
    pub id: Digest,
    pub file_bytes: u64,
    pub memory_bytes: u64,
}

#[derive(Clone, Default)]
pub struct Weight {
    pub triangles: u64,
    pub draw_calls: u64,
    pub parts: Vec<Resource>,
}

pub type WeighFile<'a> = &'a dyn Fn(&File) -> std::result::Result<Weight, Box<dyn std::error::Error + Send + Sync>>;

pub(crate) struct Loader<'a> {
    pub(crate) streamer: Streamer,
    weigh: WeighFile<'a>,
    bytes_per_tick: f64,
    ticks: u64,
    pub(crate) residency: Residency,
}

/// What has been asked for, and what it costs.
#[derive(Default)]
pub(crate) struct Residency {
    files: BTreeMap<Ticket, Weight>,
    /// Each has the bytes that it still needs.
    queue: VecDeque<(Ticket, f64)>,
    users: BTreeMap<Digest, usize>,
    pub(crate) triangles: u64,
    pub(crate) draw_calls: u64,
    pub(crate) memory_bytes: u64,
    pub(crate) bytes_read: u64,
}

impl<'a> Loader<'a> {
    pub(crate) fn new(streamer: Streamer, mebibytes_per_second: f64, weigh: WeighFile<'a>) -> Self {
        let bytes_per_tick = mebibytes_per_second * f64::from(1 << 20) * TICK_SECONDS;
        Self { streamer, weigh, bytes_per_tick, ticks: 0, residency: Residency::default() }
    }

    pub(crate) fn seconds(&self) -> f64 {
        self.ticks as f64 * TICK_SECONDS
    }

    /// Until all is loaded, or until `seconds` have passed since the start.
    pub(crate) fn settle(&mut self, sources: &[Source], seconds: f64) -> Result<()> {
        self.tick(sources)?;
        while !self.streamer.is_settled() && self.seconds() < seconds {
            self.tick(sources)?;
        }
        Ok(())
    }

    pub(crate) fn tick(&mut self, sources: &[Source]) -> Result<()> {
        self.ticks += 1;
        if self.ticks > MAX_TICKS {
            return Err(InspectError::TooLong);
        }
        let mut budget = self.bytes_per_tick;
        while let Some((ticket, bytes)) = self.residency.queue.pop_front() {
            if bytes > budget {
                self.residency.queue.push_front((ticket, bytes - budget));
                break;
            }
            budget -= bytes;
            self.streamer.loaded(ticket);
        }
        self.streamer.tick(sources).into_iter().try_for_each(|action| self.carry_out(action))
    }

    fn carry_out(&mut self, action: Action) -> Result<()> {
        let residency = &mut self.residency;
        match action {
            Action::Load { ticket, file, .. } => {
                let weight = (self.weigh)(&file).map_err(InspectError::Weighing)?;
                let before = residency.bytes_read;
                for part in &weight.parts {
                    if *residency.users.entry(part.id).and_modify(|users| *users += 1).or_insert(1) == 1 {
                        residency.memory_bytes += part.memory_bytes;
                        residency.bytes_read += part.file_bytes;
                    }
                }
                residency.queue.push_back((ticket, (residency.bytes_read - before) as f64));
                residency.files.insert(ticket, weight);
            }
            Action::Unload { ticket } => {
                for part in residency.files.remove(&ticket).unwrap_or_default().parts {
                    if *residency.users.entry(part.id).and_modify(|users| *users -= 1).or_default() == 0 {
                        residency.memory_bytes -= part.memory_bytes;
                    }
                }
                residency.queue.retain(|&(queued, _)| queued != ticket);
            }
            Action::WarmUp { ticket } => self.streamer.warmed_up(ticket),
            Action::Show { ticket } => {
                residency.triangles += residency.files[&ticket].triangles;
                residency.draw_calls += residency.files[&ticket].draw_calls;
            }
            Action::Hide { ticket } => {
                residency.triangles -= residency.files[&ticket].triangles;
                residency.draw_calls -= residency.files[&ticket].draw_calls;
            }
            Action::SetInstance { .. } => {}
        }
        Ok(())
    }
}
