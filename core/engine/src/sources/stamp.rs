//! Tells, without reading a file, that it has not changed.

use std::fs::{self, File, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

const SECOND: i64 = 1_000_000_000;

/// Times are nanoseconds. The change time cannot be set back, so it catches a rewrite that keeps the other fields.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp {
    size: u64,
    modified: i64,
    changed: i64,
    inode: u64,
}

/// It stands for a stamp in memory, within one process.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct StampHash(u64);

fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let size = metadata.len();
        let modified = metadata.modified().map_or(0, nanoseconds);
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let changed = metadata.ctime().wrapping_mul(SECOND).wrapping_add(metadata.ctime_nsec());
            Self { size, modified, changed, inode: metadata.ino() }
        }
        #[cfg(not(unix))]
        Self { size, modified, changed: modified, inode: metadata.created().map_or(0, nanoseconds) as u64 }
    }

    pub(super) fn hashed(&self) -> StampHash {
        StampHash(BuildHasherDefault::<DefaultHasher>::default().hash_one(self))
    }

    /// A second write within one tick of the file system's clock would leave the same stamp.
    fn is_settled(&self) -> bool {
        let tick = if self.changed % (SECOND / 100) == 0 { 2 * SECOND } else { SECOND / 50 };
        nanoseconds(SystemTime::now()).saturating_sub(self.changed) > tick
    }
}

/// It comes with a stamp that vouches for its content, unless the file is too young for that.
pub(crate) fn open_stamped(path: &Path) -> io::Result<(File, u64, Option<Stamp>)> {
    let metadata = fs::metadata(path)?;
    // Opening a pipe would wait for ever.
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok((File::open(path)?, metadata.len(), Some(Stamp::of(&metadata)).filter(Stamp::is_settled)))
}

pub(crate) fn read_stamped(path: &Path, max_mebibytes: u64) -> io::Result<(Vec<u8>, Option<Stamp>)> {
    let (file, size, stamp) = open_stamped(path)?;
    let mut bytes = Vec::new();
    if size > max_mebibytes << 20 {
        return Err(io::Error::other(format!("it has {size} bytes, over the limit of {max_mebibytes} MiB")));
    }
    bytes.try_reserve_exact(size as usize + 1)?;
    file.take(max_mebibytes << 20).read_to_end(&mut bytes)?;
    Ok((bytes, stamp))
}

pub(crate) fn describe(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "the file is missing".into(),
        _ => format!("it cannot be read: {error}"),
    }
}
