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

pub(crate) use kit::{Order, kit};
