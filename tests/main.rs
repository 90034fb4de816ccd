//! The real binary, on real folders.

mod commands;
mod harness;
mod tools;
mod watching;
