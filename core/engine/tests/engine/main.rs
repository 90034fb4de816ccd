//! The engine on real folders, without a watcher.

mod bad_input;
mod edits;
mod hierarchy;
mod random_edits;
mod scheduling;
mod world;
