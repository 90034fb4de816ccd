//! Copies the index's log into its file, on a thread of its own.
//!
//! SQLite would do that within a commit or as it closes, and a save or a command would wait for the disk meanwhile.

use std::cell::Cell;
use std::path::Path;
use std::thread::{self, JoinHandle};

use rusqlite::{Connection, OpenFlags};

use crate::index::open_file;

/// SQLite's own checkpoint comes at four times as much, so it is left with what this thread cannot keep up with.
const INTERVAL_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct Checkpoints {
    /// They have been written since the last one began.
    bytes: Cell<usize>,
    last: Cell<Option<JoinHandle<()>>>,
}

impl Checkpoints {
    pub(crate) fn count(&self, bytes: usize) {
        self.bytes.set(self.bytes.get() + bytes);
    }

    /// Call it after a commit. A checkpoint that fails loses nothing, since the log stays.
    pub(crate) fn start_if_due(&self, index: &Path) {
        let running = self.last.take().filter(|last| !last.is_finished());
        if running.is_some() || self.bytes.get() < INTERVAL_BYTES {
            return self.last.set(running);
        }
        self.bytes.set(0);
        let index = index.to_owned();
        let checkpoint = |connection: Connection| connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
        let run =
            move || drop(open_file(&index, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE).and_then(checkpoint));
        self.last.set(thread::Builder::new().name("checkpoint".into()).spawn(run).ok());
    }
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        if let Some(last) = self.last.take() {
            let _ = last.join();
        }
    }
}
