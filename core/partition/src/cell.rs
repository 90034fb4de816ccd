//! A streaming cell's identity, and the `hash_set` rule that finds the square for a box.

use std::fmt::Write;
use std::sync::Arc;

use serde::Serialize;
use wpd_base::Bounds;
use wpd_world::{Grid, Settings};

/// A square of a grid. Its side is the grid's cell size times 2^level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Square {
    pub level: u32,
    /// Along the world's x.
    pub x: i64,
    /// Along the world's z.
    pub y: i64,
    /// Upwards; 0 in a flat grid.
    pub z: i64,
}

/// Cells sort by depth first, so children come before their parents.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct CellKey {
    /// 0 for a cell of actors; n + 1 for a cell of HLODs of level n.
    pub depth: u32,
    pub main_grid: Arc<str>,
    /// For a cell of HLODs, their layer. Layers at one depth have grids of their own, whose squares must not mix.
    pub layer: Option<Arc<str>>,
    /// None for the cell that is always loaded.
    pub square: Option<Square>,
    /// Sorted; runtime layers only.
    pub data_layers: Vec<Arc<str>>,
    pub content_bundle: Option<Arc<str>>,
}

impl Square {
    /// The level comes from the longest side, and the place from the centre, so no border promotes a small box.
    pub fn of(bounds: &Bounds, cell_size: f64) -> Self {
        // A box that fills its cell exactly must not be promoted by the rounding in its transform.
        let longest = bounds.size().max_element() * (1.0 - 1e-9);
        let (mut level, mut side) = (0, cell_size);
        while side < longest {
            (level, side) = (level + 1, side * 2.0);
        }
        let index = (bounds.centre() / side).floor();
        Self { level, x: index.x as i64, y: index.z as i64, z: 0 }
    }
}

impl CellKey {
    pub fn grid<'a>(&self, settings: &'a Settings) -> Option<&'a Grid> {
        match &self.layer {
            Some(layer) => settings.layer(layer).map(|layer| &layer.grid),
            None => settings.grid(&self.main_grid),
        }
    }

    /// Such as `MainGrid` or `MainGrid:HLOD_0`.
    pub fn grid_name(&self) -> String {
        match self.depth.checked_sub(1) {
            Some(level) => format!("{}:HLOD_{level}", self.main_grid),
            None => self.main_grid.to_string(),
        }
    }

    /// Such as `MainGrid_L0_X-2_Y1` or `HLOD_0_L0_X-1_Y0`, followed by whatever else of the key is not the default.
    pub fn name(&self, settings: &Settings) -> String {
        let mut name = match self.depth.checked_sub(1) {
            Some(level) => format!("HLOD_{level}"),
            None => self.main_grid.to_string(),
        };
        let _ = match self.square {
            Some(Square { level, x, y, z: 0 }) => write!(name, "_L{level}_X{x}_Y{y}"),
            Some(Square { level, x, y, z }) => write!(name, "_L{level}_X{x}_Y{y}_Z{z}"),
            None => write!(name, "_AlwaysLoaded"),
        };
        if let Some(level) = self.depth.checked_sub(1) {
            let usual =
                settings.chain(settings.default_hlod_layer.as_deref()).nth(level as usize).map(|layer| layer.name());
            name.extend(self.layer.iter().filter(|&layer| Some(layer) != usual).map(|layer| format!("_Of-{layer}")));
            name.extend((self.main_grid != settings.grids[0].name).then(|| format!("_Grid-{}", self.main_grid)));
        }
        name.extend(self.data_layers.iter().map(|layer| format!("_DL-{layer}")));
        name.extend(self.content_bundle.iter().map(|bundle| format!("_CB-{bundle}")));
        name
    }
}

#[cfg(test)]
mod tests {
    use glam::DVec3;

    use super::*;

    fn square(centre: [f64; 3], size: [f64; 3]) -> (u32, i64, i64) {
        let (centre, half) = (DVec3::from(centre), DVec3::from(size) / 2.0);
        let Square { level, x, y, .. } = Square::of(&Bounds { min: centre - half, max: centre + half }, 64.0);
        (level, x, y)
    }

    #[test]
    fn a_small_box_across_a_border_stays_at_level_zero() {
        assert_eq!(square([64.5, 0.0, -0.5], [2.0; 3]), (0, 1, -1));
        assert_eq!(square([0.0, 900.0, 0.0], [2.0; 3]), (0, 0, 0));
    }

    #[test]
    fn the_longest_side_sets_the_level() {
        assert_eq!(square([100.0, 0.0, 100.0], [64.0, 1.0, 64.0]), (0, 1, 1));
        assert_eq!(square([100.0, 0.0, 100.0], [64.1, 1.0, 1.0]), (1, 0, 0));
        assert_eq!(square([-1e9, 0.0, 300.0], [1.0, 129.0, 1.0]), (2, -3_906_250, 1));
    }
}
