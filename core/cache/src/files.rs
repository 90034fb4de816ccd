//! The blobs under `objects/` and the memos under `memos/`. Every read is checked against a hash.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use wpd_base::{Blob, BlobKind, Digest, Store, StoreError};

use crate::{CacheError, at};

const OBJECTS: &str = "objects";
const MEMOS: &str = "memos";
const TEMPORARY: &str = "tmp";

/// Only one process may have a cache's files open; the caller holds the lock.
pub struct Files {
    folder: PathBuf,
    temporaries: AtomicU64,
}

#[derive(Default)]
pub struct Scrub {
    pub checked: usize,
    /// Deleted, since their content is not what their names say.
    pub damaged: Vec<Blob>,
}

impl Files {
    pub fn open(folder: &Path) -> Result<Self, CacheError> {
        // Whatever a killed run was in the middle of writing.
        let temporary = folder.join(TEMPORARY);
        fs::create_dir_all(&temporary).map_err(at(&temporary))?;
        entries(&temporary).iter().for_each(|left| drop(fs::remove_file(left)));
        Ok(Self { folder: folder.to_owned(), temporaries: AtomicU64::new(0) })
    }

    /// `cache` is the cache's folder, from the world's root and with forward slashes.
    pub fn path_in_world(cache: &str, blob: Blob) -> String {
        format!("{cache}/{OBJECTS}/{}", blob.name())
    }

    /// Hashes every blob.
    pub fn scrub(&self) -> Scrub {
        let files = entries(&self.folder.join(OBJECTS)).into_iter().flat_map(|folder| entries(&folder));
        let mut blobs: Vec<Blob> = files.filter_map(|file| Blob::from_name(file.file_name()?.to_str()?)).collect();
        blobs.sort();
        let damaged = blobs.par_iter().copied().filter(|&blob| self.read(blob).is_err()).collect();
        Scrub { checked: blobs.len(), damaged }
    }

    /// Returns the bytes that it freed. No row may name the blob any more.
    pub fn remove(&self, blob: Blob) -> u64 {
        let path = self.blob_path(blob);
        path.metadata().and_then(|metadata| fs::remove_file(&path).map(|()| metadata.len())).unwrap_or(0)
    }

    fn blob_path(&self, blob: Blob) -> PathBuf {
        self.folder.join(OBJECTS).join(blob.name())
    }

    fn memo_path(&self, key: Digest) -> PathBuf {
        let hex = key.to_string();
        self.folder.join(MEMOS).join(&hex[..2]).join(hex)
    }

    fn put(&self, path: &Path, parts: &[&[u8]], durable: bool) -> io::Result<()> {
        let temporary = self.folder.join(TEMPORARY).join(self.temporaries.fetch_add(1, Ordering::Relaxed).to_string());
        let written = File::create(&temporary).and_then(|mut file| {
            parts.iter().try_for_each(|part| file.write_all(part))?;
            if durable { file.sync_data() } else { Ok(()) }
        });
        let rename = || fs::rename(&temporary, path);
        let make_folder = |_| fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| rename());
        written.and_then(|()| rename().or_else(make_folder)).inspect_err(|_| drop(fs::remove_file(&temporary)))
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

impl Store for Files {
    fn read(&self, blob: Blob) -> Result<Vec<u8>, StoreError> {
        let path = self.blob_path(blob);
        match fs::read(&path) {
            Ok(bytes) if Digest::of_bytes(&bytes) == blob.digest => Ok(bytes),
            Ok(_) => {
                // So that the next write of this content is not skipped.
                let _ = fs::remove_file(&path);
                Err(StoreError::Lost(blob))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(StoreError::Lost(blob)),
            Err(error) => Err(StoreError::Io(format!("cannot read {}: {error}", path.display()))),
        }
    }

    fn write(&self, kind: BlobKind, bytes: &[u8]) -> Result<Blob, StoreError> {
        let _span = tracing::info_span!("store blob").entered();
        let blob = Blob::of(kind, bytes);
        let path = self.blob_path(blob);
        if !fs::read(&path).is_ok_and(|known| known == bytes) {
            let failed = |error| StoreError::Io(format!("cannot write {}: {error}", path.display()));
            self.put(&path, &[bytes], true).map_err(failed)?;
        }
        Ok(blob)
    }

    fn contains(&self, blob: Blob) -> bool {
        self.blob_path(blob).exists()
    }

    fn read_memo(&self, key: Digest) -> Option<Vec<u8>> {
        let mut bytes = fs::read(self.memo_path(key)).ok()?;
        let checksum = bytes.split_off(bytes.len().checked_sub(32)?);
        (Digest::of_bytes(&bytes).0[..] == checksum).then_some(bytes)
    }

    /// Not synced: a torn memo fails its checksum, and a failed write only costs the work again.
    fn write_memo(&self, key: Digest, bytes: &[u8]) {
        let _ = self.put(&self.memo_path(key), &[bytes, &Digest::of_bytes(bytes).0], false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_is_never_read_and_the_next_write_mends_it() {
        let folder = tempfile::tempdir().unwrap();
        let files = Files::open(folder.path()).unwrap();
        let blob = files.write(BlobKind::Glb, b"artifact").unwrap();
        fs::write(files.blob_path(blob), b"artefact").unwrap();
        assert_eq!(files.scrub().damaged, [blob]);
        assert_eq!(files.read(blob), Err(StoreError::Lost(blob)));
        files.write(BlobKind::Glb, b"artifact").unwrap();
        assert_eq!(files.read(blob).unwrap(), b"artifact");

        fs::write(files.blob_path(blob), b"artefact").unwrap();
        files.write(BlobKind::Glb, b"artifact").unwrap();
        assert_eq!(files.read(blob).unwrap(), b"artifact");

        files.write_memo(blob.digest, b"work");
        assert_eq!(files.read_memo(blob.digest).unwrap(), b"work");
        fs::write(files.memo_path(blob.digest), [0; 36]).unwrap();
        assert_eq!(files.read_memo(blob.digest), None);
    }
}
