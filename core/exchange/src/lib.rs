//! Internal to wpd. Brings outside data into a world, as actor files.

mod tile;

pub use tile::{Tiled, Tiling, tile_heightmap};
