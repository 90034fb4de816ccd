//! The second stage. It takes changed actors through attachments, level instances, bounds and clusters to their cells.
//! A large actor, a spline and a landscape under one go there as parts.
//!
//! Each step reaches only what the change touches, through reverse indexes. It reads no file and no geometry itself.

mod clusters;
mod dependencies;
mod derivation;
mod division;
mod expansion;
mod ground_map;
mod kept_bounds;
mod member;
mod parts;
mod placed_actors;
mod stage;

pub(crate) use clusters::{Clusters, Links};
pub(crate) use dependencies::Dependencies;
pub(crate) use expansion::Instances;
pub(crate) use member::{CellEdits, FindActor, Member, PartOrigin};
pub(crate) use stage::Placer;
