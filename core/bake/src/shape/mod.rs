//! The geometry of proxies: for each piece, a ladder of meshes from fine to none, each with its measured harm.

mod attributes;
mod cards;
mod collapse;
mod ladder;
mod part;
mod rung;
mod step;
mod tree;
mod viewer;
mod voxels;

pub(crate) use attributes::collapse_with_attributes;
pub(crate) use ladder::{Ladder, Method, Piece};
pub(crate) use part::{Fill, Part};
pub(crate) use rung::{Kind, Rung};
pub(crate) use step::Step;

fn adapter(positions: &[glam::Vec3]) -> meshopt::VertexDataAdapter<'_> {
    meshopt::VertexDataAdapter::new(bytemuck::cast_slice(positions), 12, 0).expect("positions are three floats each")
}
