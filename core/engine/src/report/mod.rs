//! Answers about the world, as the command line prints them. Their fields are part of the contract.

mod explain;
mod listings;
mod preview;
mod verify;

pub use explain::{ActorExplanation, Explanation, HlodExplanation, Link};
pub use listings::{ActorEntry, ActorList, CellEntry, CellList, Cost, HlodEntry, HlodList, Plan, State, Status};
pub use preview::Preview;
pub use verify::Verification;
