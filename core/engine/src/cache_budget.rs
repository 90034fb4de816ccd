//! Knows how large the cache is without walking it, and whether that is too large.

use serde::{Deserialize, Serialize};
use wpd_cache::{FileStore, Index, Table};

use crate::error::Result;

const KEY: &str = "cache size";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct CacheSize {
    pub(crate) bytes: u64,
    /// The last eviction had to leave so many of them.
    pub(crate) needed: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct CacheBudget {
    cap: u64,
    /// None until the files have been counted.
    size: Option<CacheSize>,
    /// The size includes so many of the bytes that this process has written.
    counted: u64,
}

impl CacheBudget {
    /// Call it before any file is stored.
    pub(crate) fn open(index: &Index, files: &FileStore, cap: u64) -> Result<Self> {
        let of_new = files.is_new().then_some(CacheSize { bytes: 0, needed: 0 });
        Ok(Self { cap, size: of_new.or(index.get(Table::Settings, KEY)?), counted: 0 })
    }

    pub(crate) fn count_growth(&mut self, written: u64, index: &Index) -> Result<()> {
        match self.size {
            Some(size) if written > self.counted => {
                self.set(CacheSize { bytes: size.bytes + written - self.counted, ..size }, written, index)
            }
            _ => Ok(()),
        }
    }

    /// `size` was found when this process had `written` so many bytes.
    pub(crate) fn set(&mut self, size: CacheSize, written: u64, index: &Index) -> Result<()> {
        self.size = Some(size);
        self.counted = written;
        Ok(index.put(Table::Settings, KEY, &size)?)
    }

    pub(crate) fn is_unknown(&self) -> bool {
        self.size.is_none()
    }

    /// Where what is current fills the cache, there is some slack, or each save would be followed by a walk.
    pub(crate) fn is_exceeded(&self) -> bool {
        self.size.is_some_and(|size| size.bytes > self.cap.max(size.needed + size.needed / 8))
    }
}

#[cfg(test)]
mod tests {
    use wpd_base::{BlobKind, Store};

    use super::*;

    #[test]
    fn a_new_cache_needs_no_walk_unless_it_stored_files_that_it_never_counted() {
        let folder = tempfile::tempdir().unwrap();
        let index = Index::open(folder.path()).unwrap();
        let files = FileStore::open(folder.path()).unwrap();
        let open = || CacheBudget::open(&index, &files, 4).unwrap();
        let mut budget = open();
        assert!(!budget.is_unknown() && !budget.is_exceeded());
        files.write(BlobKind::Glb, b"five!").unwrap();
        assert!(open().is_unknown());
        budget.count_growth(files.bytes_written(), &index).unwrap();
        assert!(budget.is_exceeded() && open().is_exceeded());
    }
}
