//! Internal to wpd. Runs the engine, for one request or for as long as a world is watched, and carries requests to a
//! daemon that is running. Only this crate knows the wire format.

mod changes;
mod client;
mod daemon;
mod holds;
mod http;
mod identity;
mod locks;
mod messages;
mod protocol;
mod requests;
mod session;
mod timers;
mod watcher;

pub use client::{ask, daemon_answers, endpoint, pause_daemon, running_daemon, stop_daemon};
pub use daemon::Daemon;
pub use protocol::{Answer, Endpoint, Measuring, Notice, Progress, RebuildRequest, Rebuilt, Request, Response};
pub use timers::Watching;

/// A build script's warning is lost among the crates that follow it. The program's use of this one is reported last.
#[cfg_attr(
    without_three,
    deprecated = "`wpd view` will have no 3D, since npm is missing or could not fetch three.js. \
                  Install Node.js, run `cargo clean --release -p wpd-daemon`, and build again."
)]
pub const HAS_3D_VIEW: bool = !cfg!(without_three);
