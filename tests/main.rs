//! The real binary, on real folders.

mod commands;
mod harness;
mod reports;
mod tools;
mod watching;
