//! The last stage. It runs loads, bakes, measurements and transfers on other threads, and sends back what came of each.
//!
//! It decides only what runs when. What is to be done comes from the earlier stages, and it knows nothing of salsa.

mod bakes;
mod gpu_trial;
mod leases;
mod measurements;
mod outcome;
mod policy;
mod priority;
mod reused_threads;
mod stage;
mod transfers;
mod workers;

pub(crate) use leases::Lease;
pub(crate) use outcome::{Direction, Finished, Outcome, Reporter};
pub use priority::lower_priority;
pub(crate) use stage::Jobs;
pub(crate) use workers::Workers;
