//! Answers about the world, as the command line prints them. Their fields are part of the contract.

mod explain;
mod listings;
mod verify;

pub use explain::{ActorExplanation, Explanation, HlodExplanation, Link};
pub use listings::{ActorEntry, ActorList, CellEntry, CellList, Cost, HlodEntry, HlodList, Plan, State, Status};
pub use verify::Verification;
