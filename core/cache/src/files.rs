//! The blobs under `objects/` and the memos under `memos/`. Every read is checked against a hash or a checksum.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use wpd_base::{Blob, BlobKind, Digest, Store, StoreError, locked, parallel};

use crate::seals::Seals;
use crate::{CacheError, at};

const OBJECTS: &str = "objects";
const MEMOS: &str = "memos";
const TEMPORARY: &str = "tmp";
/// So many are hashed in under a tenth of a second.
const MAX_LEFT_UNSYNCED_BYTES: u64 = 128 << 20;
/// A memo's last use is known to within this time, since to note it costs as much as to read the memo.
const USE_GRAIN: Duration = Duration::from_secs(600);

/// Only one process may have a cache's files open; the caller holds the lock.
#[derive(Default)]
pub struct FileStore {
    folder: PathBuf,
    bytes_written: AtomicU64,
    blob_bytes_written: AtomicU64,
    seals: Seals,
    has_found_unsynced: AtomicBool,
    /// None unless uses are being noted.
    used: Mutex<Option<HashSet<Item>>>,
}

/// Uses are noted until it is dropped.
pub struct NotingUses<'a>(&'a FileStore);

impl Drop for NotingUses<'_> {
    fn drop(&mut self) {
        *locked(&self.0.used) = None;
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Item {
    Blob(Blob),
    Memo(Digest),
}

pub struct CachedFile {
    pub item: Item,
    pub bytes: u64,
    /// When a blob was written, or a memo last read.
    pub used: SystemTime,
}

fn set_modified(path: &Path, time: SystemTime) {
    let _ = File::options().write(true).open(path).and_then(|file| file.set_modified(time));
}

fn written_at(metadata: &Metadata) -> SystemTime {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        UNIX_EPOCH + std::time::Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
    }
    #[cfg(not(unix))]
    metadata.created().unwrap_or(UNIX_EPOCH)
}

pub struct Scrub {
    pub checked: usize,
    /// Deleted, since their content is not what their names say.
    pub damaged: Vec<Blob>,
}

impl FileStore {
    pub fn open(folder: &Path) -> Result<Self, CacheError> {
        // Whatever a killed run was in the middle of writing.
        let temporary = folder.join(TEMPORARY);
        fs::create_dir_all(&temporary).map_err(at(&temporary))?;
        entries(&temporary).iter().for_each(|left| drop(fs::remove_file(left)));
        Ok(Self { folder: folder.to_owned(), ..Self::default() })
    }

    /// `cache` is the cache's folder, from the world's root and with forward slashes.
    pub fn path_in_world(cache: &str, blob: Blob) -> String {
        format!("{cache}/{OBJECTS}/{}", blob.name())
    }

    /// Whether no blob or memo has ever been stored.
    pub fn is_new(&self) -> bool {
        [OBJECTS, MEMOS].iter().all(|name| !self.folder.join(name).exists())
    }

    /// It counts from when the files were opened.
    pub fn bytes_written(&self) -> u64 {
        self.bytes_written.load(Ordering::Relaxed)
    }

    /// From now on, whatever is written or found to be there is safe from [`Self::remove_unless_used`].
    pub fn note_uses(&self) -> NotingUses<'_> {
        *locked(&self.used) = Some(HashSet::new());
        NotingUses(self)
    }

    pub fn was_used(&self, item: Item) -> bool {
        locked(&self.used).as_ref().is_some_and(|used| used.contains(&item))
    }

    fn note_use(&self, item: Item) {
        if let Some(used) = &mut *locked(&self.used) {
            used.insert(item);
        }
    }

    pub fn inventory(&self) -> Vec<CachedFile> {
        let folders = [OBJECTS, MEMOS].map(|name| entries(&self.folder.join(name))).concat();
        let entry = |file: PathBuf| {
            let name = file.file_name()?.to_str()?;
            let metadata = file.metadata().ok()?;
            let (item, used) = match Blob::from_name(name) {
                Some(blob) => (Item::Blob(blob), written_at(&metadata)),
                None => (Item::Memo(Digest::from_hex(name)?), metadata.modified().ok()?),
            };
            Some(CachedFile { item, bytes: metadata.len(), used })
        };
        let files_in = |folder: PathBuf| Vec::from_iter(entries(&folder).into_iter().filter_map(entry));
        parallel::map(folders, 1, files_in).into_iter().flatten().collect()
    }

    /// Hashes every blob, unless it is cancelled.
    pub fn scrub(&self, cancelled: &AtomicBool) -> Scrub {
        let blob = |entry: CachedFile| if let Item::Blob(blob) = entry.item { Some(blob) } else { None };
        let mut blobs: Vec<Blob> = self.inventory().into_iter().filter_map(blob).collect();
        blobs.sort();
        let is_damaged = |&blob: &Blob| !cancelled.load(Ordering::Relaxed) && self.read(blob).is_err();
        let damaged = parallel::map(&blobs, 4, |blob| is_damaged(blob).then_some(*blob));
        Scrub { checked: blobs.len(), damaged: damaged.into_iter().flatten().collect() }
    }

    /// Returns the bytes that it freed, or None if the file stays. No row may name it any more.
    pub fn remove_unless_used(&self, item: Item) -> Option<u64> {
        let path = match item {
            Item::Blob(blob) => self.blob_path(blob),
            Item::Memo(key) => self.memo_path(key),
        };
        // The open file keeps its blocks, so the slow part of deleting it comes after the lock, which bakes wait for.
        let file = File::open(&path).ok()?;
        let used = locked(&self.used);
        if used.as_ref().is_some_and(|used| used.contains(&item)) {
            return None;
        }
        fs::remove_file(&path).ok()?;
        drop(used);
        file.metadata().ok().map(|metadata| metadata.len())
    }

    fn blob_path(&self, blob: Blob) -> PathBuf {
        self.folder.join(OBJECTS).join(blob.name())
    }

    fn memo_path(&self, key: Digest) -> PathBuf {
        let hex = key.to_string();
        self.folder.join(MEMOS).join(&hex[..2]).join(hex)
    }

    /// Makes the new blobs safe from a power cut.
    fn sync(&self) {
        self.seals.sync();
    }

    /// A short run leaves its blobs for the next to hash and sync, since the disk may be busy with other programs' files.
    pub fn sync_before_exit(&self) {
        let is_long = self.blob_bytes_written.load(Ordering::Relaxed) > MAX_LEFT_UNSYNCED_BYTES;
        if is_long || self.has_found_unsynced.load(Ordering::Relaxed) {
            self.sync();
        }
    }

    /// While another thread is at it, it leaves them for the next time.
    pub fn sync_unless_busy(&self) {
        self.seals.sync_unless_busy();
    }

    fn put(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        // It counts for the whole process, since work for an engine that has ended may outlive it.
        static TEMPORARIES: AtomicU64 = AtomicU64::new(0);
        let name = format!("{}-{}", std::process::id(), TEMPORARIES.fetch_add(1, Ordering::Relaxed));
        let temporary = self.folder.join(TEMPORARY).join(name);
        let create = || File::create(&temporary);
        // It does not make the cache's own folder: if that was deleted, so were its locks.
        let make_folder =
            |error| fs::create_dir(self.folder.join(TEMPORARY)).map_err(|_| error).and_then(|()| create());
        let written = create().or_else(make_folder).and_then(|mut file| write_in_steps(&mut file, bytes));
        let rename = || fs::rename(&temporary, path);
        let make_folder = |_| fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| rename());
        if let Err(error) = written.and_then(|()| rename().or_else(make_folder)) {
            let _ = fs::remove_file(&temporary);
            return Err(error);
        }
        self.bytes_written.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.blob_bytes_written.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        Ok(())
    }
}

/// Linux caches a longer write in huge pages, and in a virtual machine each of those can take milliseconds to get.
fn write_in_steps(file: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    bytes.chunks(256 << 10).try_for_each(|step| file.write_all(step))
}

/// Makes room on a disk that is too full for the index to open. Returns whether there were any.
pub fn drop_memos(folder: &Path) -> bool {
    fs::remove_dir_all(folder.join(MEMOS)).is_ok()
}

/// It covers the key, so that a file of zeros or another memo's file does not pass.
fn checksum_of(key: Digest, memo: &[u8]) -> [u8; 4] {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(&key.0);
    checksum.update(memo);
    checksum.finalize().to_le_bytes()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

impl Store for FileStore {
    fn read(&self, blob: Blob) -> Result<Vec<u8>, StoreError> {
        let path = self.blob_path(blob);
        match fs::read(&path) {
            Ok(bytes) if Digest::of_bytes(&bytes) == blob.digest => Ok(bytes),
            Ok(_) => {
                // It goes, so that the next write of this content is not skipped.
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
        self.note_use(Item::Blob(blob));
        let path = self.blob_path(blob);
        let is_there = || fs::read(&path).is_ok_and(|known| known == bytes);
        if !is_there() {
            // Windows refuses to replace a file that is being read, as when another bake has just written the same.
            let failed =
                |error| StoreError::Io(format!("cannot write to the cache {}: {error}", self.folder.display()));
            self.put(&path, bytes).or_else(|error| if is_there() { Ok(()) } else { Err(failed(error)) })?;
            self.seals.seal_provisionally(path, bytes.len() as u64);
        }
        Ok(blob)
    }

    fn contains(&self, blob: Blob) -> bool {
        self.note_use(Item::Blob(blob));
        let path = self.blob_path(blob);
        let Ok(metadata) = path.metadata() else { return false };
        if self.seals.is_sealed(&path, &metadata) {
            return true;
        }
        let Ok(bytes) = self.read(blob) else { return false };
        self.has_found_unsynced.store(true, Ordering::Relaxed);
        self.seals.seal_provisionally(path, bytes.len() as u64);
        true
    }

    fn read_memo(&self, key: Digest) -> Option<Vec<u8>> {
        self.note_use(Item::Memo(key));
        let path = self.memo_path(key);
        let mut file = File::open(&path).ok()?;
        let metadata = file.metadata().ok()?;
        let mut bytes = vec![0; metadata.len() as usize];
        file.read_exact(&mut bytes).ok()?;
        if !metadata.modified().ok()?.elapsed().is_ok_and(|age| age < USE_GRAIN) {
            set_modified(&path, SystemTime::now());
        }
        let checksum = bytes.split_off(bytes.len().checked_sub(size_of::<u32>())?);
        (checksum_of(key, &bytes)[..] == checksum).then_some(bytes)
    }

    /// It is written in place, and not synced: a torn memo fails its checksum, and only costs the work again.
    fn write_memo(&self, key: Digest, bytes: &[u8]) {
        self.note_use(Item::Memo(key));
        let path = self.memo_path(key);
        let checksum = checksum_of(key, bytes);
        let write = || {
            let mut file = BufWriter::new(File::create(&path)?);
            write_in_steps(&mut file, bytes).and_then(|()| file.write_all(&checksum)).and_then(|()| file.flush())
        };
        // It does not make the cache's own folder: if that was deleted, so were its locks.
        let make_folders = |_| {
            let _ = fs::create_dir(self.folder.join(MEMOS));
            let _ = fs::create_dir(path.parent().unwrap_or(&path));
            write()
        };
        match write().or_else(make_folders) {
            Ok(()) => _ = self.bytes_written.fetch_add((bytes.len() + checksum.len()) as u64, Ordering::Relaxed),
            Err(_) => _ = fs::remove_file(&path),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_power_cut_tore_is_not_believed_and_what_was_synced_needs_no_hash() {
        let folder = tempfile::tempdir().unwrap();
        let files = FileStore::open(folder.path()).unwrap();
        let synced = files.write(BlobKind::Glb, b"earlier").unwrap();
        files.sync();
        let unsynced = files.write(BlobKind::Glb, b"the last").unwrap();
        // Zeros under the same time are what a power cut may leave. Only a hash can tell.
        for path in [synced, unsynced].map(|blob| files.blob_path(blob)) {
            let metadata = path.metadata().unwrap();
            fs::write(&path, vec![0; metadata.len() as usize]).unwrap();
            set_modified(&path, metadata.modified().unwrap());
        }
        let restarted = FileStore::open(folder.path()).unwrap();
        assert!(restarted.contains(synced));
        assert!(!restarted.contains(unsynced));
    }

    #[test]
    fn what_a_short_run_left_unsynced_is_synced_by_the_next() {
        let folder = tempfile::tempdir().unwrap();
        let blob = Blob::of(BlobKind::Glb, b"artifact");
        let first = FileStore::open(folder.path()).unwrap();
        first.write(BlobKind::Glb, b"artifact").unwrap();
        // Memos are never synced, so they do not make a run long.
        first.write_memo(blob.digest, &vec![0; MAX_LEFT_UNSYNCED_BYTES as usize]);
        first.sync_before_exit();
        let is_hashed_by_a_run = || {
            let files = FileStore::open(folder.path()).unwrap();
            assert!(files.contains(blob));
            files.sync_before_exit();
            files.has_found_unsynced.into_inner()
        };
        assert_eq!([is_hashed_by_a_run(), is_hashed_by_a_run()], [true, false]);
    }

    #[test]
    fn a_blob_that_is_damaged_before_its_sync_is_not_sealed() {
        let folder = tempfile::tempdir().unwrap();
        let files = FileStore::open(folder.path()).unwrap();
        let blob = files.write(BlobKind::Glb, b"artifact").unwrap();
        fs::write(files.blob_path(blob), b"artefact").unwrap();
        files.sync();
        assert!(!files.contains(blob));
    }

    #[test]
    fn damage_is_never_read_and_the_next_write_mends_it() {
        let folder = tempfile::tempdir().unwrap();
        let files = FileStore::open(folder.path()).unwrap();
        let blob = files.write(BlobKind::Glb, b"artifact").unwrap();
        fs::write(files.blob_path(blob), b"artefact").unwrap();
        assert_eq!(files.scrub(&AtomicBool::new(false)).damaged, [blob]);
        assert_eq!(files.read(blob), Err(StoreError::Lost(blob)));
        files.write(BlobKind::Glb, b"artifact").unwrap();
        assert_eq!(files.read(blob).unwrap(), b"artifact");

        fs::write(files.blob_path(blob), b"artefact").unwrap();
        files.write(BlobKind::Glb, b"artifact").unwrap();
        assert_eq!(files.read(blob).unwrap(), b"artifact");

        set_modified(&files.blob_path(blob), SystemTime::now());
        assert!(files.contains(blob), "a copy has other times, but is sound");
        fs::write(files.blob_path(blob), b"artefact").unwrap();
        assert!(!files.contains(blob));

        files.write_memo(blob.digest, b"work");
        assert_eq!(files.read_memo(blob.digest).unwrap(), b"work");
        fs::write(files.memo_path(blob.digest), [0; 36]).unwrap();
        assert_eq!(files.read_memo(blob.digest), None);
    }

    #[test]
    fn an_old_memo_counts_as_used_once_it_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let files = FileStore::open(folder.path()).unwrap();
        let key = Digest::of_bytes(b"step");
        files.write_memo(key, b"work");
        set_modified(&files.memo_path(key), SystemTime::now() - 2 * USE_GRAIN);
        assert_eq!(files.read_memo(key).unwrap(), b"work");
        assert!(files.inventory()[0].used.elapsed().unwrap() < USE_GRAIN);
    }
}
