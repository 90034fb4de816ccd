//! The real binary, on real folders.

mod commands;
mod crashes;
mod exports;
mod harness;
mod reports;
mod scenes;
mod storms;
mod streaming;
mod tools;
mod unreal;
mod watching;
