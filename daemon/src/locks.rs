//! Who has a world's cache. The locks are the operating system's, so they end with their process however it ends.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use wpd_engine::{Sharing, World};

use crate::identity::Pinned;
use crate::protocol::Endpoint;

/// Held by whichever process runs the engine.
const ENGINE: &str = "engine.lock";
/// Held by the daemon from before it has the engine until after.
const DAEMON: &str = "daemon.lock";
const ADDRESS: &str = "daemon.json";

/// How to reach the daemon. It means something only while the daemon's lock is held.
#[derive(Serialize, Deserialize)]
pub(crate) struct Address {
    pub(crate) version: String,
    pub(crate) pid: u32,
    pub(crate) port: u16,
    /// It opens the local routes. Other users of the machine can reach the port, but cannot read this.
    pub(crate) token: String,
    pub(crate) http: Option<Endpoint>,
    pub(crate) sharing: Option<Sharing>,
}

pub(crate) struct Locks {
    folder: PathBuf,
}

impl Locks {
    pub(crate) fn of(world: &World) -> Result<Self> {
        Ok(Self { folder: wpd_engine::prepare_folder(world.cache_folder())? })
    }

    pub(crate) fn try_engine(&self) -> Result<Option<File>> {
        self.try_with(ENGINE, File::try_lock)
    }

    pub(crate) fn try_daemon(&self) -> Result<Option<File>> {
        let lock = self.try_with(DAEMON, File::try_lock)?;
        if lock.is_some() {
            let _ = fs::remove_file(self.folder.join(ADDRESS));
        }
        Ok(lock)
    }

    /// The daemon's lock is worth nothing once its file is another.
    pub(crate) fn pin_daemon_lock(&self) -> Result<Pinned> {
        Pinned::open(self.folder.join(DAEMON))
    }

    pub(crate) fn has_daemon(&self) -> Result<bool> {
        Ok(self.try_with(DAEMON, File::try_lock_shared)?.is_none())
    }

    /// None for the moment before a daemon has said where it listens.
    pub(crate) fn address(&self) -> Option<Address> {
        serde_json::from_slice(&fs::read(self.folder.join(ADDRESS)).ok()?).ok()
    }

    pub(crate) fn publish(&self, address: &Address) -> Result<()> {
        let path = self.folder.join(ADDRESS);
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create_new(true).open(&path);
        let written = file.and_then(|mut file| file.write_all(&serde_json::to_vec(address)?));
        written.with_context(|| format!("cannot write {}", path.display()))
    }

    fn try_with(&self, name: &str, lock: fn(&File) -> Result<(), TryLockError>) -> Result<Option<File>> {
        let path = self.folder.join(name);
        let cannot = || format!("cannot lock {}", path.display());
        let file =
            OpenOptions::new().read(true).write(true).create(true).truncate(false).open(&path).with_context(cannot)?;
        match lock(&file) {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
        }
    }
}
