//! An HLOD is one layer's stand-in for one cell. This names it, and finds the cell that it streams in.

use wpd_base::{Bounds, Digest};
use wpd_world::{Layer, Settings};

use crate::CellKey;
use crate::lattice::Lattice;

/// It is stable across edits: it depends on where the HLOD is, and never on what it holds.
pub fn hlod_name(layer: &str, source: &CellKey) -> String {
    format!("{layer}_{:016X}", Digest::of(&(layer, source)).short())
}

pub fn hlod_label(layer: &str, source: &CellKey, settings: &Settings) -> String {
    format!("{layer}/{}", source.name(settings))
}

/// `bounds` are those of the HLOD's sources. Data layers and bundles are inherited, so that they never mix.
pub fn parent_cell(layer: &Layer, source: &CellKey, bounds: &Bounds, settings: &Settings) -> CellKey {
    let lattice = Lattice::of(&layer.grid, settings.grid(&source.main_grid).unwrap_or(&layer.grid), settings);
    let square = layer.spatially_loaded.then(|| lattice.place(bounds, false).square).flatten();
    CellKey { depth: source.depth + 1, layer: Some(layer.name().clone()), square, ..source.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Square;

    /// Users' exports and scripts refer to HLODs by name, so this must never change.
    #[test]
    fn names_and_labels_are_stable() {
        let mut key = CellKey {
            depth: 0,
            main_grid: "MainGrid".into(),
            layer: None,
            square: Some(Square { level: 0, x: -2, y: 1, z: 0 }),
            data_layers: Vec::new(),
            content_bundle: None,
        };
        assert_eq!(hlod_name("Near", &key), "Near_2606D46288BA80B6");
        assert_eq!(hlod_label("Near", &key, &Settings::default()), "Near/MainGrid_L0_X-2_Y1");
        key.data_layers = vec!["Night".into()];
        assert_ne!(hlod_name("Near", &key), "Near_2606D46288BA80B6");
        assert_eq!(hlod_label("Near", &key, &Settings::default()), "Near/MainGrid_L0_X-2_Y1_DL-Night");
    }
}
