//! A team's cache, under the local one: results by their recipe, and the blobs that they name.
//!
//! Blobs go up before the result that names them, and nothing that comes down is used until its hash has been checked.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use wpd_base::{Blob, Digest, Store, StoreError};

use crate::Sharing;
use crate::remote::{Remote, locked};

/// Raise it with any change to the encoding of a result. Versions of wpd then share a cache without meeting.
const LAYOUT: &str = "v1";
/// How long a blob that was seen there is taken to be there still.
const TRUST: Duration = Duration::from_secs(600);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SharedError {
    #[error("{0}")]
    Unusable(String),
    #[error("{0} is damaged or missing")]
    Damaged(String),
    #[error(transparent)]
    Local(#[from] StoreError),
}

type Result<T> = std::result::Result<T, SharedError>;

/// Followed by its hash.
#[derive(Serialize, Deserialize)]
struct Record {
    recipe: Digest,
    blobs: Vec<Blob>,
    value: Vec<u8>,
}

pub struct SharedCache {
    pub sharing: Sharing,
    /// Apart, so that a refusal to write stops no reading.
    reads: Remote,
    writes: Remote,
    seen: Mutex<(Instant, HashSet<Blob>)>,
}

fn result_name(recipe: Digest) -> String {
    let hex = recipe.to_string();
    format!("{LAYOUT}/results/{}/{hex}", &hex[..2])
}

fn blob_name(blob: Blob) -> String {
    format!("{LAYOUT}/objects/{}", blob.name())
}

impl SharedCache {
    pub fn new(sharing: &Sharing) -> Self {
        let [reads, writes] = [(); 2].map(|()| Remote::new(sharing.clone()));
        Self { sharing: sharing.clone(), reads, writes, seen: Mutex::new((Instant::now(), HashSet::new())) }
    }

    /// The value that was published for `recipe`, once all its blobs are in `local`.
    pub fn fetch(&self, recipe: Digest, local: &dyn Store) -> Result<Option<Vec<u8>>> {
        let get = |name: &str| self.reads.get(name).map_err(SharedError::Unusable);
        let Some(bytes) = get(&result_name(recipe))? else { return Ok(None) };
        let body = bytes.split_last_chunk().filter(|(body, hash)| Digest::of_bytes(body).0 == **hash);
        let record = body.and_then(|(body, _)| wpd_base::decode::<Record>(body)).filter(|it| it.recipe == recipe);
        let record = record.ok_or_else(|| self.condemn(recipe, result_name(recipe)))?;
        for blob in record.blobs.into_iter().filter(|&blob| !local.contains(blob)) {
            let bytes = get(&blob_name(blob))?.filter(|bytes| Digest::of_bytes(bytes) == blob.digest);
            local.write(blob.kind, &bytes.ok_or_else(|| self.condemn(recipe, blob_name(blob)))?)?;
        }
        Ok(Some(record.value))
    }

    /// Does nothing if `recipe` has a result there.
    pub fn publish(&self, recipe: Digest, blobs: Vec<Blob>, value: Vec<u8>, local: &dyn Store) -> Result<()> {
        let has = |name: &str| self.writes.has(name).map_err(SharedError::Unusable);
        let put = |name: &str, bytes| self.writes.put(name, bytes).map_err(SharedError::Unusable);
        if has(&result_name(recipe))? {
            return Ok(());
        }
        if locked(&self.seen).0.elapsed() > TRUST {
            self.forget_seen();
        }
        for &blob in blobs.iter().filter(|blob| !locked(&self.seen).1.contains(blob)) {
            if !has(&blob_name(blob))? {
                put(&blob_name(blob), local.read(blob)?)?;
            }
            locked(&self.seen).1.insert(blob);
        }
        let mut bytes = wpd_base::encode(&Record { recipe, blobs, value });
        bytes.extend(Digest::of_bytes(&bytes).0);
        put(&result_name(recipe), bytes)
    }

    /// A writer deletes what is damaged, and so publishes it anew once it has baked it.
    fn condemn(&self, recipe: Digest, damaged: String) -> SharedError {
        if self.sharing.writable {
            let _ = self.writes.delete(&damaged).and_then(|()| self.writes.delete(&result_name(recipe)));
            self.forget_seen();
        }
        SharedError::Damaged(damaged)
    }

    fn forget_seen(&self) {
        *locked(&self.seen) = (Instant::now(), HashSet::new());
    }
}
