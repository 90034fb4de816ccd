//! Internal to wpd. A triangle rasteriser, and pictures of a scene for previews and comparisons.

mod camera;
mod compare;
mod flip;
mod light;
mod losses;
mod raster;
mod scene;
mod sheet;
mod triangle_lanes;

pub use camera::FOCAL_PIXELS;
pub use compare::{Comparison, Reference, difference_from_all_sides, distance_that_shows_all};
pub use raster::{Plane, ScreenTriangle};
pub use scene::{Cancelled, Scene};
pub use triangle_lanes::{BlockGrid, RowSamples, TriangleLanes, TrianglePack};
