//! The third stage. It finds which HLODs stand for the cells, what each is to be baked from, and whether that has been done.
//!
//! It asks for jobs and takes their results in, but starts no thread and reads no file of the world.

mod colliders;
mod content;
mod db;
mod hierarchy;
mod originals;
mod queries;
mod reasons;
mod requests;
mod restart;
mod results;
mod review;
mod rows;
mod setup;
mod state;
mod warnings;

pub(crate) use colliders::colliders;
pub(crate) use content::{CellContent, sources_of};
pub(crate) use hierarchy::{Cell, CellId, Hierarchy, Hlod, HlodId, Measured, RecipeState, sort_by_level};
pub use hierarchy::{HlodSet, State};
pub(crate) use originals::subject_of;
pub(crate) use reasons::Reasons;
pub(crate) use requests::{BakeJob, BakeOutcome, Download, JobRequest, PolicyCheck, Priority};
pub(crate) use rows::{BakeResult, HlodRow, ResultRow};
pub(crate) use state::Graph;
