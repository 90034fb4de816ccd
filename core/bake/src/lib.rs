//! Internal to wpd. The HLOD builders and the material baker.
//!
//! [`bake`] is a pure function of its recipe: on the CPU, the same recipe gives the same bytes at any thread count and
//! whatever the store remembers. It knows nothing of paths, salsa or SQLite.

mod analysis;
mod assembly;
mod builders;
mod cluster_lod;
mod collision;
mod context;
mod copies;
mod cost;
mod distinct;
mod gpu;
mod landscape;
mod measure;
mod recipe;
mod shape;
mod stand_in;
mod steering;
mod texture;

pub use analysis::{Analysis, ClusterCounts, MeshShare};
pub use collision::{Collider, ColliderShape, CollisionArtifact, collision, stored_collision};
pub use context::{BakeContext, BakeError, MemoFiles};
pub use copies::add_source_blobs;
pub use cost::cost_of;
pub use gpu::{Gpu, GpuError};
pub use landscape::{OpenWindow, Terrain, TerrainDetail, TerrainLayer, Window, next_heights};
pub use measure::{Measurement, Subject, VISIBLE_ERROR, difference, measure};
pub use recipe::{
    ActorId, Attribution, BakeGoal, BakeReport, BakeSource, BakeSources, Baked, Batching, Builder, Channels, Cost,
    LandscapeOptions, MeshUse, MinimumSize, Recipe, Reduction, SourceKind, SourceLod, TextureOptions, TextureSize,
    VERSION,
};
pub use shape::{DisjointSets, box_around, distance_to_triangle, point_key};
pub use stand_in::StandIn;
pub use steering::bake;
pub use wpd_render::FOCAL_PIXELS;
