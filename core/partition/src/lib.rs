//! Internal to wpd. Which cell streams what, and which HLOD stands for it. Pure, and touches no geometry.

mod cell;
mod cluster;
mod hlod;

pub use cell::{CellKey, Square};
pub use cluster::{Assignment, Cluster};
pub use hlod::{hlod_label, hlod_name, parent_cell};
