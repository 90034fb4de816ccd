//! The material baker: charts a rung, projects its source onto the charts, and packs the patches into an atlas.

mod atlas;
mod charts;
mod gutters;
mod kit;
mod layout;
mod patch;
mod project;
mod skyline;
mod tiles;

pub(crate) use atlas::{AtlasLayout, MAX_ATLAS_SIDE, Maps, arrange, material};
pub(crate) use kit::{Order, kit};
pub(crate) use layout::PATCH_GRID;
pub(crate) use patch::{Patch, emission};
pub(crate) use project::Texel;
pub(crate) use tiles::{Subject, Tile, tangent};
