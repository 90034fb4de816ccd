//! Internal to wpd. Tools that run the streaming runtime: simulated flights, and the debug map. No I/O.

mod flight;
mod loader;
mod map;

use glam::DVec3;
use wpd_base::Bounds;
use wpd_streaming::Manifest;

pub use flight::{Flight, FlightReport, Simulation, simulate};
pub use loader::{Resource, WeighFile, Weight};
pub use map::{BuildState, Builds, Coloring, MapOptions, MapScene, draw_map, draw_scene};

#[derive(Debug, thiserror::Error)]
pub enum InspectError {
    #[error(transparent)]
    Manifest(#[from] wpd_streaming::ManifestError),
    #[error("no {kind} is called `{name}`; the world has {hint}")]
    UnknownName { kind: &'static str, name: String, hint: String },
    #[error("that would take more than nine hours of the game's time; fly or load faster")]
    TooLong,
    /// The caller could not weigh a file.
    #[error(transparent)]
    Weighing(Box<dyn std::error::Error + Send + Sync>),
}

type Result<T> = std::result::Result<T, InspectError>;

/// They lie around what streams. A sky that is always loaded would dwarf the rest.
fn world_bounds(manifest: &Manifest) -> Bounds {
    let around = |streams: bool| {
        let cells = manifest.cells.iter().filter(|cell| cell.square.is_some() == streams);
        Bounds::around(cells.map(|cell| Bounds { min: cell.bounds.min.into(), max: cell.bounds.max.into() }))
    };
    around(true).or_else(|| around(false)).unwrap_or(Bounds::point(DVec3::ZERO))
}

/// Refuses the names of grids and of data layers that the world lacks.
fn check_names<'a>(
    manifest: &Manifest,
    mut grids: impl Iterator<Item = &'a String>,
    mut data_layers: impl Iterator<Item = &'a String>,
) -> Result<()> {
    let known_grids: Vec<String> = manifest.grids.iter().map(|grid| grid.name.clone()).collect();
    grids.try_for_each(|name| check_name("grid", name, &known_grids))?;
    data_layers.try_for_each(|name| check_name("runtime data layer", name, &manifest.data_layers))
}

fn check_name(kind: &'static str, name: &String, known: &[String]) -> Result<()> {
    let hint = if known.is_empty() { "none".into() } else { known.join(", ") };
    if known.contains(name) { Ok(()) } else { Err(InspectError::UnknownName { kind, name: name.clone(), hint }) }
}
