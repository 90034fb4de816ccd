//! What is placed is a cluster: actors that must stream together, with their joint bounds.

use std::sync::Arc;

use wpd_base::Bounds;
use wpd_world::{Actor, Grid, Layer, Settings, did_you_mean};

use crate::lattice::Lattice;
use crate::{CellKey, Placement};

/// What an actor's own fields ask for, with names checked against the settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment<'a> {
    grid: &'a Grid,
    spatially_loaded: bool,
    editor_only: bool,
    data_layers: Vec<Arc<str>>,
    content_bundle: Option<&'a str>,
    pub hlod_layer: Option<&'a Layer>,
}

/// Why a link does not join two actors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Barrier {
    /// The link needs no joining: its source is not in the game, or its target never unloads.
    Harmless,
    ToEditorOnly,
    FromAlwaysLoaded,
    Grids,
    DataLayers,
    ContentBundles,
}

pub struct ActorCluster<'a> {
    /// Of any of its actors; no [`Barrier`] lies between them.
    pub assignment: Assignment<'a>,
    pub bounds: Bounds,
    /// Whether all of them are.
    pub is_partition_actor: bool,
}

impl<'a> Assignment<'a> {
    /// An unknown name gives way to the default, with a warning.
    pub fn of(actor: &'a Actor, settings: &'a Settings, warnings: &mut Vec<String>) -> Self {
        let streaming = actor.streaming();
        let mut unknown = |what: &str, name: &str, known: Vec<&str>| {
            warnings.push(format!("the unknown {what} `{name}` is ignored{}", did_you_mean(name, known)));
        };
        let grid = streaming.grid.as_deref().and_then(|name| settings.grid(name));
        if let (Some(name), None) = (&streaming.grid, grid) {
            unknown("grid", name, settings.grids.iter().map(|grid| &*grid.name).collect());
        }
        let hlod_layer = streaming.hlod_layer.as_deref().and_then(|name| settings.layer(name));
        if let (Some(name), None) = (&streaming.hlod_layer, hlod_layer) {
            unknown("HLOD layer", name, settings.layers.iter().map(|layer| &**layer.name()).collect());
        }
        let mut data_layers = Vec::new();
        for name in &streaming.data_layers {
            match settings.data_layer(name) {
                Some(layer) => data_layers.extend(layer.runtime.then(|| layer.name.clone())),
                None => unknown("data layer", name, settings.data_layers.iter().map(|layer| &*layer.name).collect()),
            }
        }
        data_layers.sort();
        data_layers.dedup();
        Self {
            grid: grid.unwrap_or(&settings.grids[0]),
            spatially_loaded: streaming.spatially_loaded,
            editor_only: streaming.declared.editor_only,
            data_layers,
            content_bundle: streaming.content_bundle.as_deref(),
            hlod_layer: hlod_layer.or_else(|| settings.layer(settings.default_hlod_layer.as_ref()?)),
        }
    }

    pub fn lattice(&self, settings: &Settings) -> Lattice {
        Lattice::of(self.grid, self.grid, settings)
    }

    /// None if a link from this actor to `target` joins them.
    pub fn barrier(&self, target: &Self) -> Option<Barrier> {
        let is_always_there =
            !target.spatially_loaded && target.data_layers.is_empty() && target.content_bundle.is_none();
        let barriers = [
            (self.editor_only, Barrier::Harmless),
            (target.editor_only, Barrier::ToEditorOnly),
            (is_always_there, Barrier::Harmless),
            (self.data_layers != target.data_layers, Barrier::DataLayers),
            (self.content_bundle != target.content_bundle, Barrier::ContentBundles),
            (!target.spatially_loaded, Barrier::Harmless),
            (!self.spatially_loaded, Barrier::FromAlwaysLoaded),
            (self.grid.name != target.grid.name, Barrier::Grids),
        ];
        barriers.into_iter().find_map(|(holds, barrier)| holds.then_some(barrier))
    }
}

impl ActorCluster<'_> {
    pub fn placement(&self, settings: &Settings) -> Placement {
        if self.assignment.spatially_loaded {
            self.assignment.lattice(settings).place(&self.bounds, self.is_partition_actor)
        } else {
            Placement::NOT_SPATIAL
        }
    }

    /// None for what only the editor has.
    pub fn cell(self, placement: Placement) -> Option<CellKey> {
        let Assignment { grid, editor_only, data_layers, content_bundle, .. } = self.assignment;
        let main_grid = grid.name.clone();
        let content_bundle = content_bundle.map(Arc::from);
        let cell = CellKey { depth: 0, main_grid, layer: None, square: placement.square, data_layers, content_bundle };
        (!editor_only).then_some(cell)
    }
}
