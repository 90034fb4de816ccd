//! Internal to wpd. A triangle rasteriser, and pictures of a scene for previews and comparisons.

mod camera;
mod compare;
mod light;
mod raster;
mod scene;

pub use camera::{Camera, FOCAL_PIXELS};
pub use compare::{Comparison, compare, difference_from_all_sides};
pub use raster::{Block, LANES, Plane, ScreenTriangle};
pub use scene::Scene;
