//! Internal to wpd. A triangle rasteriser.

mod raster;

pub use raster::{Plane, ScreenTriangle};
