//! A team's cache, under the local one: results by their recipe, and the blobs that they name.
//!
//! Blobs go up before the result that names them, and nothing that comes down is used until its hash has been checked.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use wpd_base::{Blob, Digest, Store, StoreError, locked};

use crate::Sharing;
use crate::layout::{LAST_TRIM, Record, blob_name, result_name};
use crate::remote::Remote;
use crate::shared_error::{Result, SharedError};

/// How long a blob that was seen there is taken to be there still.
const TRUST: Duration = Duration::from_secs(60);

/// Many results name one blob, which should travel once.
struct BlobLocks([Mutex<()>; 256]);

impl BlobLocks {
    fn take(&self, blob: Blob) -> MutexGuard<'_, ()> {
        locked(&self.0[usize::from(blob.digest.0[0])])
    }
}

/// None stands for the time before the first trimming.
type TrimId = Option<Digest>;

pub struct SharedCache {
    pub sharing: Sharing,
    /// The three are apart, so that a refusal of one stops neither of the others.
    reads: Remote,
    writes: Remote,
    deletions: Remote,
    /// These names were found damaged, and are written again although they are there.
    damaged: Mutex<HashSet<String>>,
    /// Each blob comes with the trimming that it was seen after.
    seen: Mutex<(Instant, HashMap<Blob, TrimId>)>,
    last_trim: Mutex<TrimId>,
    downloads: BlobLocks,
    uploads: BlobLocks,
}

impl SharedCache {
    pub fn new(sharing: &Sharing) -> Self {
        let reads = Remote::new(sharing.clone());
        // Nobody at a desk waits for an upload, and a server may make builders that send one blob take turns.
        let writes = reads.with_timeout(4 * sharing.timeout);
        let [downloads, uploads] = [(); 2].map(|()| BlobLocks([const { Mutex::new(()) }; 256]));
        let seen = Mutex::new((Instant::now(), HashMap::new()));
        let deletions = reads.with_timeout(sharing.timeout);
        let damaged = Mutex::default();
        let last_trim = Mutex::default();
        Self { sharing: sharing.clone(), reads, writes, deletions, damaged, seen, last_trim, downloads, uploads }
    }

    /// The value that was published for `recipe`, once all its blobs are in `local`.
    pub fn fetch(&self, recipe: Digest, local: &dyn Store) -> Result<Option<Vec<u8>>> {
        let Some(bytes) = self.reads.get(&result_name(recipe))? else { return Ok(None) };
        let record = Record::read(&bytes, recipe).ok_or_else(|| self.condemn(recipe, result_name(recipe)))?;
        for blob in record.blobs {
            let _lock = self.downloads.take(blob);
            if local.contains(blob) {
                continue;
            }
            let bytes = self.reads.get(&blob_name(blob))?;
            let was_trimmed = bytes.is_none() && !self.reads.has(&result_name(recipe))?;
            if was_trimmed {
                return Ok(None);
            }
            let bytes = bytes.filter(|bytes| Digest::of_bytes(bytes) == blob.digest);
            local.write(blob.kind, &bytes.ok_or_else(|| self.condemn(recipe, blob_name(blob)))?)?;
        }
        Ok(Some(record.value))
    }

    /// A result that is there already stays, if it `is_as_good` and is whole or can be made so.
    pub fn publish(&self, record: Record, is_as_good: impl Fn(&[u8]) -> bool, local: &dyn Store) -> Result<()> {
        let recipe = record.recipe;
        let trim = *locked(&self.last_trim);
        let theirs = self.writes.get(&result_name(recipe))?;
        if let Some(theirs) = theirs.and_then(|bytes| Record::read(&bytes, recipe)).filter(|it| is_as_good(&it.value)) {
            match self.supply(&theirs.blobs, trim, local) {
                Err(SharedError::Local(StoreError::Lost(_))) => {}
                outcome => return outcome,
            }
        }
        self.supply(&record.blobs, trim, local)?;
        self.writes.put(&result_name(recipe), record.to_bytes())?;
        // A trimming that ends after this look sees the result. One that ended before it may have taken its blobs.
        let latest = self.writes.get(LAST_TRIM)?.map(|bytes| Digest::of_bytes(&bytes));
        *locked(&self.last_trim) = latest;
        if latest == trim { Ok(()) } else { self.supply(&record.blobs, latest, local) }
    }

    /// Forgets what was seen there, and that it was down.
    pub fn start_afresh(&self) {
        self.forget_seen();
        [&self.reads, &self.writes, &self.deletions].into_iter().for_each(Remote::end_outage);
    }

    pub fn end_write_outage(&self) {
        self.writes.end_outage();
    }

    /// Uploads those that are not there.
    fn supply(&self, blobs: &[Blob], trim: TrimId, local: &dyn Store) -> Result<()> {
        if locked(&self.seen).0.elapsed() > TRUST {
            self.forget_seen();
        }
        for &blob in blobs {
            let _lock = self.uploads.take(blob);
            let was_seen = locked(&self.seen).1.get(&blob) == Some(&trim);
            let name = blob_name(blob);
            let is_damaged = locked(&self.damaged).contains(&name);
            if is_damaged || !(was_seen || self.writes.has(&name)?) {
                self.writes.put(&name, local.read(blob)?)?;
                locked(&self.damaged).remove(&name);
            }
            locked(&self.seen).1.insert(blob, trim);
        }
        Ok(())
    }

    /// A writer writes over what is damaged once it has baked it. If it may, it also deletes it, for other writers to see.
    fn condemn(&self, recipe: Digest, damaged: String) -> SharedError {
        if self.sharing.writable {
            locked(&self.damaged).insert(damaged.clone());
            let _ = self.deletions.delete(&damaged).and_then(|()| self.deletions.delete(&result_name(recipe)));
            self.forget_seen();
        }
        SharedError::Damaged(damaged)
    }

    fn forget_seen(&self) {
        *locked(&self.seen) = (Instant::now(), HashMap::new());
    }
}
