//! Immutable files named by their content, and the interface of whatever keeps them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use crate::{Digest, locked};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, EnumString, IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub enum BlobKind {
    Glb,
    #[strum(serialize = "bin")]
    Buffer,
    Png,
    #[strum(serialize = "jpg")]
    Jpeg,
    /// A value in wpd's own encoding.
    #[strum(serialize = "rec")]
    Record,
    Json,
}

impl BlobKind {
    pub fn extension(self) -> &'static str {
        self.into()
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Glb => "model/gltf-binary",
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Json => "application/json",
            Self::Buffer | Self::Record => "application/octet-stream",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Blob {
    pub digest: Digest,
    pub kind: BlobKind,
}

impl Blob {
    pub fn of(kind: BlobKind, bytes: &[u8]) -> Self {
        Self { digest: Digest::of_bytes(bytes), kind }
    }

    /// Its place among the other blobs, such as `3f/3f09….png`.
    pub fn name(&self) -> String {
        let hex = self.digest.to_string();
        format!("{}/{hex}.{}", &hex[..2], self.kind.extension())
    }

    /// How any other blob refers to this one.
    pub fn uri(&self) -> String {
        format!("../{}", self.name())
    }

    /// The inverse of [`Self::name`] and [`Self::uri`].
    pub fn from_name(name: &str) -> Option<Self> {
        let (hex, extension) = name.rsplit('/').next()?.split_once('.')?;
        Some(Self { digest: Digest::from_hex(hex)?, kind: extension.parse().ok()? })
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StoreError {
    #[error("the cache has lost {}, or it is damaged", .0.name())]
    Lost(Blob),
    #[error("{0}")]
    Io(String),
}

/// Blobs are durable once written. Memos are work that can be done again, and may vanish at any time.
pub trait Store: Send + Sync {
    fn read(&self, blob: Blob) -> Result<Vec<u8>, StoreError>;
    fn write(&self, kind: BlobKind, bytes: &[u8]) -> Result<Blob, StoreError>;
    fn contains(&self, blob: Blob) -> bool;
    fn read_memo(&self, key: Digest) -> Option<Vec<u8>>;
    fn write_memo(&self, key: Digest, bytes: &[u8]);
}

/// A store that writes to no disk, and keeps no memos.
#[derive(Default)]
pub struct MemoryStore {
    written: Mutex<HashMap<Blob, Vec<u8>>>,
    below: Option<Arc<dyn Store>>,
}

impl MemoryStore {
    /// It also has all that `below` has, and leaves that as it is.
    pub fn over(below: Arc<dyn Store>) -> Self {
        Self { written: Mutex::default(), below: Some(below) }
    }
}

impl Store for MemoryStore {
    fn read(&self, blob: Blob) -> Result<Vec<u8>, StoreError> {
        if let Some(bytes) = locked(&self.written).get(&blob) {
            return Ok(bytes.clone());
        }
        self.below.as_ref().ok_or(StoreError::Lost(blob))?.read(blob)
    }

    fn write(&self, kind: BlobKind, bytes: &[u8]) -> Result<Blob, StoreError> {
        let blob = Blob::of(kind, bytes);
        locked(&self.written).insert(blob, bytes.to_vec());
        Ok(blob)
    }

    fn contains(&self, blob: Blob) -> bool {
        locked(&self.written).contains_key(&blob) || self.below.as_ref().is_some_and(|below| below.contains(blob))
    }

    fn read_memo(&self, key: Digest) -> Option<Vec<u8>> {
        self.below.as_ref()?.read_memo(key)
    }

    fn write_memo(&self, _: Digest, _: &[u8]) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_their_released_extensions_and_are_read_back() {
        use BlobKind::*;
        let kinds = [Glb, Buffer, Png, Jpeg, Record, Json];
        assert_eq!(kinds.map(BlobKind::extension), ["glb", "bin", "png", "jpg", "rec", "json"]);
        for blob in kinds.map(|kind| Blob::of(kind, b"")) {
            assert_eq!(Blob::from_name(&blob.uri()), Some(blob));
        }
    }
}
