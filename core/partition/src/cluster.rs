//! What is placed is a cluster: actors that must stream together, with their joint bounds.

use std::sync::Arc;

use wpd_base::Bounds;
use wpd_world::{Actor, Layer, Settings, did_you_mean};

use crate::{CellKey, Square};

/// What an actor's own fields ask for, with names checked against the settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    grid: Arc<str>,
    cell_size: f64,
    spatially_loaded: bool,
    data_layers: Vec<Arc<str>>,
    content_bundle: Option<Arc<str>>,
    /// None for an actor that no HLOD stands for.
    pub hlod_layer: Option<Arc<str>>,
}

pub struct Cluster<'a> {
    /// Each actor's wishes and bounds; never empty. The first one's grid, data layers and bundle count.
    pub members: &'a [(&'a Assignment, Bounds)],
}

impl Assignment {
    /// An unknown name gives way to the default, with a warning.
    pub fn of(actor: &Actor, settings: &Settings, warnings: &mut Vec<String>) -> Self {
        let wishes = actor.streaming();
        let mut unknown = |what: &str, name: &str, known: Vec<&str>| {
            warnings.push(format!("the unknown {what} `{name}` is ignored{}", did_you_mean(name, known)));
        };
        let grid = wishes.grid.as_deref().and_then(|name| {
            let grid = settings.grid(name);
            grid.is_none().then(|| unknown("grid", name, settings.grids.iter().map(|grid| &*grid.name).collect()));
            grid
        });
        let hlod_layer = wishes.hlod_layer.as_deref().and_then(|name| {
            let layer = settings.layer(name).map(Layer::name);
            layer
                .is_none()
                .then(|| unknown("HLOD layer", name, settings.layers.iter().map(|layer| &**layer.name()).collect()));
            layer
        });
        let mut data_layers = Vec::new();
        for name in &wishes.data_layers {
            match settings.data_layer(name) {
                Some(layer) => data_layers.extend(layer.runtime.then(|| layer.name.clone())),
                None => unknown("data layer", name, settings.data_layers.iter().map(|layer| &*layer.name).collect()),
            }
        }
        data_layers.sort();
        data_layers.dedup();
        let grid = grid.unwrap_or(&settings.grids[0]);
        let wants_hlod = wishes.hlod_relevant && wishes.spatially_loaded;
        Self {
            grid: grid.name.clone(),
            cell_size: grid.cell_size,
            spatially_loaded: wishes.spatially_loaded,
            data_layers,
            content_bundle: wishes.content_bundle.as_deref().map(Arc::from),
            hlod_layer: hlod_layer.or(settings.default_hlod_layer.as_ref()).filter(|_| wants_hlod).cloned(),
        }
    }
}

impl Cluster<'_> {
    pub fn cell(&self) -> CellKey {
        let first = self.members[0].0;
        let spatially_loaded = self.members.iter().all(|(assignment, _)| assignment.spatially_loaded);
        let bounds = Bounds::around(self.members.iter().map(|&(_, bounds)| bounds)).filter(|_| spatially_loaded);
        CellKey {
            depth: 0,
            main_grid: first.grid.clone(),
            layer: None,
            square: bounds.map(|bounds| Square::of(&bounds, first.cell_size)),
            data_layers: first.data_layers.clone(),
            content_bundle: first.content_bundle.clone(),
        }
    }
}
