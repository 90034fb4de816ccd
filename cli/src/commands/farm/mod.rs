//! Farm builds: the three steps that any CI can drive, and `wpd farm`, which drives them on Slurm.

mod rounds;
mod slurm;
mod steps;

pub(crate) use rounds::FarmArgs;
pub(crate) use steps::{BuilderArgs, FinalizeArgs, PlanArgs};
