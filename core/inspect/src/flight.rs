//! Flies one source along a path, with HLODs and without.

use std::collections::BTreeSet;

use glam::DVec3;
use serde::{Deserialize, Serialize};
use wpd_streaming::{CellState, Manifest, Rating, Settings, Source, Streamer};

use crate::loader::{Loader, TICK_SECONDS, WeighFile};
use crate::{Result, check_names, world_bounds};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flight {
    /// Empty for the world's diagonal.
    pub path: Vec<[f64; 3]>,
    /// Metres a second.
    pub speed: f64,
    /// MiB a second.
    pub load_speed: f64,
    pub blocks: bool,
    pub settings: Settings,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Simulation {
    pub path: Vec<[f64; 3]>,
    pub with_hlods: FlightReport,
    /// Its actors load from as far as the HLODs did, so that it sees as far.
    pub without_hlods: FlightReport,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FlightReport {
    /// It takes this long to load everything at the first point, before setting out.
    pub start_seconds: f64,
    pub seconds: f64,
    /// Cells that were in range while nothing was drawn for them, how long there was any, and the nearest's distance.
    pub holes: usize,
    pub hole_seconds: f64,
    pub nearest_hole: Option<f64>,
    pub blocks: usize,
    pub blocked_seconds: f64,
    /// While the rating was not good.
    pub slow_seconds: f64,
    pub peak_triangles: u64,
    pub peak_draw_calls: u64,
    pub peak_memory_bytes: u64,
    pub bytes_read: u64,
}

pub fn simulate(manifest: &Manifest, flight: &Flight, weigh: WeighFile) -> Result<Simulation> {
    check_names(manifest, flight.settings.ranges.keys(), flight.settings.data_layers.keys())?;
    let world = world_bounds(manifest);
    let diagonal = [world.min, world.max].map(|corner| corner.with_y(world.centre().y).to_array());
    let path = if flight.path.is_empty() { diagonal.into() } else { flight.path.clone() };
    let with_hlods = fly(Streamer::new(manifest.clone(), flight.settings.clone())?, &path, flight, weigh)?;
    let without_hlods = fly(without_hlods(manifest, &flight.settings)?, &path, flight, weigh)?;
    Ok(Simulation { path, with_hlods, without_hlods })
}

fn without_hlods(manifest: &Manifest, settings: &Settings) -> Result<Streamer> {
    let mut bare = manifest.clone();
    let mut widened = settings.clone();
    let furthest = manifest.grids.iter().map(|grid| settings.range_of(grid)).fold(0.0, f64::max).min(1e12);
    bare.hlods.clear();
    bare.cells.retain(|cell| cell.hlods.is_empty());
    let has_hlods = |grid: usize| {
        let mut parts = manifest.cells.iter().filter(|cell| cell.grid == grid).flat_map(|cell| &cell.content);
        parts.any(|part| part.hlod.is_some())
    };
    for (_, grid) in manifest.grids.iter().enumerate().filter(|&(index, _)| has_hlods(index)) {
        widened.ranges.insert(grid.name.clone(), furthest);
        // It then blocks at the same distance.
        let share = settings.range_of(grid) / furthest;
        widened.slow_ratio = settings.slow_ratio * share;
        widened.critical_ratio = settings.critical_ratio * share;
    }
    Ok(Streamer::new(bare, widened)?)
}

/// None beyond its end.
fn point_along(path: &[[f64; 3]], mut metres: f64) -> Option<DVec3> {
    path.windows(2).map(|leg| (DVec3::from(leg[0]), DVec3::from(leg[1]))).find_map(|(from, to)| {
        metres -= from.distance(to);
        (metres < 0.0).then(|| to.move_towards(from, -metres))
    })
}

fn fly(streamer: Streamer, path: &[[f64; 3]], flight: &Flight, weigh: WeighFile) -> Result<FlightReport> {
    let mut loader = Loader::new(streamer, flight.load_speed, weigh);
    let mut source = Source::at(path[0]);
    loader.settle(std::slice::from_ref(&source), f64::INFINITY)?;
    let mut report = FlightReport { start_seconds: loader.seconds(), ..FlightReport::default() };
    let mut flown = 0.0;
    let mut was_blocked = false;
    let mut holes = BTreeSet::new();
    let seconds = |is_so: bool| if is_so { TICK_SECONDS } else { 0.0 };
    source.blocks = flight.blocks;
    loop {
        report.peak_triangles = report.peak_triangles.max(loader.residency.triangles);
        report.peak_draw_calls = report.peak_draw_calls.max(loader.residency.draw_calls);
        report.peak_memory_bytes = report.peak_memory_bytes.max(loader.residency.memory_bytes);
        let Some(position) = point_along(path, flown) else { break };
        source.position = position.into();
        loader.tick(std::slice::from_ref(&source))?;

        let streamer = &loader.streamer;
        let mut nearest = None::<f64>;
        let is_hole = |it: &wpd_streaming::CellStatus| {
            it.is_last_resort && it.should_be_visible && it.state != CellState::LoadedVisible
        };
        for (index, hole) in streamer.cells().enumerate().filter(|(_, cell)| is_hole(cell)) {
            holes.insert(index);
            nearest = nearest.into_iter().chain([hole.cell.bounds.distance_to(source.position)]).reduce(f64::min);
        }
        report.nearest_hole = report.nearest_hole.into_iter().chain(nearest).reduce(f64::min);
        report.hole_seconds += seconds(nearest.is_some());
        report.slow_seconds += seconds(streamer.rating() != Rating::Good);
        report.blocked_seconds += seconds(streamer.should_block());
        report.blocks += usize::from(!was_blocked && streamer.should_block());
        was_blocked = streamer.should_block();
        flown += seconds(!was_blocked) * flight.speed;
    }
    let seconds = loader.seconds() - report.start_seconds;
    Ok(FlightReport { seconds, holes: holes.len(), bytes_read: loader.residency.bytes_read, ..report })
}
