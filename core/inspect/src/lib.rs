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
    #[error("no grid is called `{0}`; the world has {known}", known = listed(.1))]
    UnknownGrid(String, Vec<String>),
    #[error("no runtime data layer is called `{0}`; the world has {known}", known = listed(.1))]
    UnknownDataLayer(String, Vec<String>),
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
    if let Some(name) = grids.find(|name| !known_grids.contains(name)) {
        return Err(InspectError::UnknownGrid(name.clone(), known_grids));
    }
    let unknown = data_layers.find(|name| !manifest.data_layers.contains(name));
    unknown.map_or(Ok(()), |name| Err(InspectError::UnknownDataLayer(name.clone(), manifest.data_layers.clone())))
}

fn listed(names: &[String]) -> String {
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
