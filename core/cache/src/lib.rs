//! Internal to wpd. A world's cache: immutable files named by their content, a SQLite index, and a team's cache
//! under both.
//!
//! A file is renamed to its hash before any row names it, and is hashed again unless it was synced, so a crash at any
//! moment leaves no row that lies.

mod bucket;
mod checkpoints;
mod files;
mod index;
mod layout;
mod remote;
mod seals;
mod shared;
mod shared_error;
mod trim;

use std::path::{Path, PathBuf};
use std::{fs, io};

use rusqlite::ErrorCode;

pub use files::{CachedFile, FileStore, Item, NotingUses, Scrub, drop_memos};
pub use index::{INDEX_FILE, Index, Table};
pub use layout::Record;
pub use remote::{Location, Sharing};
pub use shared::SharedCache;
pub use shared_error::SharedError;
pub use trim::{Retention, Trimming, trim};

#[derive(Debug, thiserror::Error)]
pub enum CacheError {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}: {cause}{}", path.display(), hint(cause))]
    Index { path: PathBuf, cause: rusqlite::Error },
    #[error("{}: the index was damaged, and has been deleted", .0.display())]
    Discarded(PathBuf),
    #[error("{}: a newer wpd wrote this cache (format {found}); upgrade wpd, or delete the folder", path.display())]
    TooNew { path: PathBuf, found: u32 },
}

/// SQLite does not pass on what the system said.
fn hint(cause: &rusqlite::Error) -> &'static str {
    let blames_disk = matches!(cause.sqlite_error_code(), Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen));
    if blames_disk { "; is the disk full, or read-only?" } else { "" }
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> CacheError {
    move |cause| CacheError::Io { path: path.to_owned(), cause }
}

/// Makes a cache's folder if need be, and returns it.
pub fn prepare_folder(folder: PathBuf) -> Result<PathBuf, CacheError> {
    let ignore = folder.join(".gitignore");
    if !ignore.metadata().is_ok_and(|metadata| metadata.len() > 0) {
        fs::create_dir_all(&folder).map_err(at(&folder))?;
        fs::write(&ignore, "*\n").map_err(at(&ignore))?;
    }
    Ok(folder)
}
