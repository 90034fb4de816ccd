//! Internal to wpd. Which cell streams what, and which HLOD stands for it. Pure, and touches no geometry.

mod attach;
mod cell;
mod cluster;
mod hlod;
mod lattice;
mod level;
mod pack;
mod representation;
mod splitting;

pub use attach::{Attachments, LinkProblem};
pub use cell::{CellKey, Square};
pub use cluster::{ActorCluster, Assignment, Barrier};
pub use hlod::{hlod_label, hlod_name, parent_cell};
pub use lattice::{Lattice, Placement, Rule};
pub use level::{Expansion, Level, Node};
pub use representation::{Reason, Representation, represent};
pub use splitting::{Splitting, is_large};
