//! What a shared cache holds, and under which names.

use serde::{Deserialize, Serialize};
use wpd_base::{Blob, Digest};

/// Raise the number with any change to the encoding of a result. Versions of wpd then share a cache without meeting.
pub(crate) const RESULTS: &str = "v1/results";
pub(crate) const OBJECTS: &str = "v1/objects";
/// Each trimming writes something else to it, once it has deleted blobs.
pub(crate) const LAST_TRIM: &str = "v1/last-trim";

/// A result. It is followed by its hash.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub recipe: Digest,
    pub blobs: Vec<Blob>,
    pub value: Vec<u8>,
}

impl Record {
    pub(crate) fn read(bytes: &[u8], recipe: Digest) -> Option<Self> {
        let (body, _) = bytes.split_last_chunk().filter(|(body, hash)| Digest::of_bytes(body).0 == **hash)?;
        wpd_base::decode::<Self>(body).filter(|record| record.recipe == recipe)
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = wpd_base::encode(self);
        bytes.extend(Digest::of_bytes(&bytes).0);
        bytes
    }
}

pub(crate) fn result_name(recipe: Digest) -> String {
    let hex = recipe.to_string();
    format!("{RESULTS}/{}/{hex}", &hex[..2])
}

pub(crate) fn blob_name(blob: Blob) -> String {
    format!("{OBJECTS}/{}", blob.name())
}

/// None for a file that wpd has not named.
pub(crate) fn digest_in(name: &str) -> Option<Digest> {
    Digest::from_hex(name.rsplit('/').next()?.split('.').next()?)
}
