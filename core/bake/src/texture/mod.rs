//! The material baker: charts an LOD, projects its source onto the charts, and packs the patches into an atlas.

mod atlas;
mod baked_atlas;
mod byte_sums;
mod charts;
mod decals;
mod emission;
mod fitting;
mod gutters;
mod layout;
mod maps;
mod painted_map;
mod painting;
mod patch;
mod project;
mod resolution;
mod samples;
mod skyline;
mod subject;
mod texel;
mod tiles;
mod unwrapping;

pub(crate) use atlas::{AtlasLayout, MAX_ATLAS_SIDE, arrange};
pub(crate) use baked_atlas::{Atlas, PatchRequest, baked_atlas};
pub(crate) use charts::Charting;
pub(crate) use decals::Decals;
pub(crate) use emission::emits;
pub(crate) use layout::{Frame, PATCH_GRID};
pub(crate) use maps::{Maps, material};
pub(crate) use painted_map::PaintedMap;
pub(crate) use patch::Patch;
pub(crate) use resolution::{ChartImage, reduce};
pub(crate) use subject::{PatchSource, SourceTriangle};
pub(crate) use texel::Texel;
pub(crate) use tiles::{TILE_SIDE, TexelTile, tangent};
