//! The real binary, on real folders.

mod commands;
mod exports;
mod harness;
mod reports;
mod scenes;
mod streaming;
mod tools;
mod unreal;
mod watching;
