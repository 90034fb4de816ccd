//! Immutable files named by their content, and the interface of whatever keeps them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::{Digest, locked};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum BlobKind {
    Glb,
    Buffer,
    Png,
    Jpeg,
    /// A value in wpd's own encoding.
    Record,
    Json,
}

impl BlobKind {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Glb => "model/gltf-binary",
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Json => "application/json",
            Self::Buffer | Self::Record => "application/octet-stream",
        }
    }

    const ALL: [Self; 6] = [Self::Glb, Self::Buffer, Self::Png, Self::Jpeg, Self::Record, Self::Json];

    pub fn extension(self) -> &'static str {
        match self {
            Self::Glb => "glb",
            Self::Buffer => "bin",
            Self::Png => "png",
            Self::Jpeg => "jpg",
            Self::Record => "rec",
            Self::Json => "json",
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
        let kind = BlobKind::ALL.into_iter().find(|kind| kind.extension() == extension)?;
        Some(Self { digest: Digest::from_hex(hex)?, kind })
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

/// A store that touches no disk, and keeps no memos.
#[derive(Default)]
pub struct MemoryStore(Mutex<HashMap<Blob, Vec<u8>>>);

impl Store for MemoryStore {
    fn read(&self, blob: Blob) -> Result<Vec<u8>, StoreError> {
        locked(&self.0).get(&blob).cloned().ok_or(StoreError::Lost(blob))
    }

    fn write(&self, kind: BlobKind, bytes: &[u8]) -> Result<Blob, StoreError> {
        let blob = Blob::of(kind, bytes);
        locked(&self.0).insert(blob, bytes.to_vec());
        Ok(blob)
    }

    fn contains(&self, blob: Blob) -> bool {
        locked(&self.0).contains_key(&blob)
    }

    fn read_memo(&self, _: Digest) -> Option<Vec<u8>> {
        None
    }

    fn write_memo(&self, _: Digest, _: &[u8]) {}
}

/// A store that reads through to another, and keeps what is written to it in memory.
pub struct Scratch {
    below: Arc<dyn Store>,
    written: MemoryStore,
}

impl Scratch {
    pub fn over(below: Arc<dyn Store>) -> Self {
        Self { below, written: MemoryStore::default() }
    }
}

impl Store for Scratch {
    fn read(&self, blob: Blob) -> Result<Vec<u8>, StoreError> {
        self.written.read(blob).or_else(|_| self.below.read(blob))
    }

    fn write(&self, kind: BlobKind, bytes: &[u8]) -> Result<Blob, StoreError> {
        self.written.write(kind, bytes)
    }

    fn contains(&self, blob: Blob) -> bool {
        self.written.contains(blob) || self.below.contains(blob)
    }

    fn read_memo(&self, key: Digest) -> Option<Vec<u8>> {
        self.below.read_memo(key)
    }

    fn write_memo(&self, _: Digest, _: &[u8]) {}
}
