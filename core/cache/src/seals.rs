//! Gives a sound blob a modification time that follows from its length, so that a `stat` finds any write to it.
//!
//! No save waits for the disk. A new blob gets a provisional seal, which only this process trusts, and the real one once
//! it has been synced. So whatever a power cut may have torn is hashed before it is believed.

use std::collections::HashSet;
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use wpd_base::locked;

/// Beyond so many, one writer waits for the disk.
const BATCH: usize = 1024;
/// Beyond so many, all do, so that the program's end need not wait long.
const MAX_UNSYNCED: usize = 4 * BATCH;
/// A save writes fewer, and should not make the disk write what other programs have pending.
const MAX_SYNCED_ONE_BY_ONE: usize = 64;

#[derive(Default)]
pub(crate) struct Seals {
    unsynced: Mutex<HashSet<PathBuf>>,
    is_syncing: Mutex<()>,
}

/// Some file systems keep only even seconds.
fn seal(length: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_000_000_000 + 2 * (length % (1 << 28)))
}

fn provisional_seal(length: u64) -> SystemTime {
    seal(length + 1)
}

fn has_time(metadata: &Metadata, seal: fn(u64) -> SystemTime) -> bool {
    metadata.modified().is_ok_and(|time| time == seal(metadata.len()))
}

fn open(path: &Path) -> io::Result<File> {
    File::options().write(true).open(path)
}

/// On macOS a full sync empties the drive's whole cache and takes tens of milliseconds, so a batch ends with one.
fn send_to_drive(file: &File) -> io::Result<()> {
    #[cfg(unix)]
    if cfg!(target_os = "macos") {
        return Ok(rustix::fs::fsync(file)?);
    }
    file.sync_data()
}

/// It waits for the disk once, where a sync of each of many files would wait for each. Only Linux can.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn sync_file_system(path: &Path) -> bool {
    #[cfg(target_os = "linux")]
    return open(path).is_ok_and(|file| rustix::fs::syncfs(file).is_ok());
    #[cfg(not(target_os = "linux"))]
    false
}

impl Seals {
    pub(crate) fn is_sealed(&self, path: &Path, metadata: &Metadata) -> bool {
        has_time(metadata, seal) || (has_time(metadata, provisional_seal) && locked(&self.unsynced).contains(path))
    }

    /// The file must be sound. Where times cannot be set, a blob is hashed each time that it is looked for.
    pub(crate) fn seal_provisionally(&self, path: PathBuf, length: u64) {
        let _ = open(&path).and_then(|file| file.set_modified(provisional_seal(length)));
        let mut unsynced = locked(&self.unsynced);
        unsynced.insert(path);
        let count = unsynced.len();
        drop(unsynced);
        if count > MAX_UNSYNCED {
            self.sync();
        } else if count > BATCH {
            self.sync_unless_busy();
        }
    }

    pub(crate) fn sync(&self) {
        let _syncing = locked(&self.is_syncing);
        self.sync_batch();
    }

    pub(crate) fn sync_unless_busy(&self) {
        if let Ok(_syncing) = self.is_syncing.try_lock() {
            self.sync_batch();
        }
    }

    fn sync_batch(&self) {
        let _span = tracing::info_span!("sync blobs").entered();
        let batch = locked(&self.unsynced).clone();
        let is_all_sent =
            batch.len() > MAX_SYNCED_ONE_BY_ONE && batch.iter().next().is_some_and(|it| sync_file_system(it));
        let is_sent = |path: &&PathBuf| is_all_sent || open(path).and_then(|it| send_to_drive(&it)).is_ok();
        let sent: Vec<&PathBuf> = batch.iter().filter(is_sent).collect();
        let empty_drive_cache = |path: &&PathBuf| open(path).and_then(|file| file.sync_all()).is_ok();
        if !cfg!(target_os = "macos") || sent.iter().any(empty_drive_cache) {
            for file in sent.into_iter().flat_map(|path| open(path)) {
                if let Some(untouched) = file.metadata().ok().filter(|it| has_time(it, provisional_seal)) {
                    let _ = file.set_modified(seal(untouched.len()));
                }
            }
        }
        locked(&self.unsynced).retain(|path| !batch.contains(path));
    }
}
