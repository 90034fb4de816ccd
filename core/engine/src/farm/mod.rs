//! Splits what is stale into workloads, and checks that all have reached the shared cache.

mod balance;
mod estimate;
mod inputs;
mod manifest;
mod planning;
mod world_part;

pub use manifest::{BuildManifest, FORMAT, Finalized, Missing, MissingCause, Planned, Workload};
pub use planning::{finalize, plan, select_workload};
pub use world_part::open_part;
