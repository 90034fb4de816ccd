//! Windows refuses to replace or remove a file that is being read, as by a daemon, a virus scanner or another thread.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

const MAX_WAIT: Duration = Duration::from_secs(2);
/// Windows's code for a file that another program has open, and does not share.
pub const SHARING_VIOLATION: i32 = 32;

/// Tries again for as long as a reader is likely to take.
pub(crate) fn retry_while_in_use(change: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let started = Instant::now();
    let is_in_use = |error: &io::Error| {
        cfg!(windows)
            && (error.kind() == ErrorKind::PermissionDenied || error.raw_os_error() == Some(SHARING_VIOLATION))
    };
    loop {
        match change() {
            Err(error) if is_in_use(&error) && started.elapsed() < MAX_WAIT => std::thread::sleep(MAX_WAIT / 100),
            outcome => return outcome,
        }
    }
}
