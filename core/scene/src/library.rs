//! Models and images by digest: stored once, and decoded once for as long as memory allows.

use std::sync::Arc;

use glam::Vec3;
use serde::{Serialize, de::DeserializeOwned};
use wpd_base::{Blob, BlobKind, Digest, Memory, Store, StoreError};

use crate::{Field, Image, ImageError, ImageRef, Mesh, Model, Primitive, StoredPrimitive, UvFormat};

/// Artifacts' documents have a budget of their own, since a large world's would fill all memory.
const DOCUMENT_BYTES: u64 = 16 << 20;

pub struct Library {
    pub store: Arc<dyn Store>,
    pub memory: Memory,
    pub(crate) documents: Memory,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LibraryError {
    #[error(transparent)]
    Image(#[from] ImageError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Library {
    pub fn new(store: Arc<dyn Store>, memory_budget: u64) -> Self {
        Self { store, memory: Memory::new(memory_budget), documents: Memory::new(DOCUMENT_BYTES) }
    }

    pub fn add_record(&self, value: &impl Serialize) -> Result<Blob, StoreError> {
        self.store.write(BlobKind::Record, &wpd_base::encode(value))
    }

    pub fn record<T: DeserializeOwned>(&self, blob: Blob) -> Result<T, StoreError> {
        wpd_base::decode(&self.store.read(blob)?).ok_or(StoreError::Lost(blob))
    }

    /// Checks an image file and stores it: as it is if core glTF allows its format, and otherwise as a PNG.
    pub fn add_image_file(&self, bytes: &[u8]) -> Result<ImageRef, LibraryError> {
        let image = self.memory.get_or_make(Digest::of_bytes(bytes), || Image::decode(bytes))?;
        Ok(match Image::core_kind(bytes) {
            Some(kind) => describe(self.store.write(kind, bytes)?, &image),
            None => self.add_image(&image)?,
        })
    }

    pub fn add_image(&self, image: &Image) -> Result<ImageRef, StoreError> {
        Ok(describe(self.store.write(BlobKind::Png, &image.encode_png())?, image))
    }

    pub fn image(&self, blob: Blob) -> Result<Arc<Image>, StoreError> {
        self.memory
            .get_or_make(blob.digest, || Image::decode(&self.store.read(blob)?).map_err(|_| StoreError::Lost(blob)))
    }

    /// Frees the decoded image. It stays in the store.
    pub fn forget_image(&self, blob: Blob) {
        self.memory.forget::<Image>(blob.digest);
    }

    /// Stores the primitives, and returns the record of their [`Model`].
    pub fn add_model(&self, primitives: &[Primitive]) -> Result<Blob, StoreError> {
        self.add_model_with_seams(primitives, Vec::new())
    }

    pub fn add_model_with_seams(&self, primitives: &[Primitive], seams: Vec<Vec<Vec3>>) -> Result<Blob, StoreError> {
        let mut buffer = Vec::with_capacity(primitives.iter().map(|it| it.geometry.byte_size()).sum());
        let mut stored = Vec::new();
        for Primitive { geometry, material } in primitives {
            let layout = geometry.write_to(&mut buffer, UvFormat::Float);
            stored.push(StoredPrimitive { layout, material: material.clone() });
        }
        let blob = self.store.write(BlobKind::Buffer, &buffer)?;
        self.add_record(&Model { buffer: blob, buffer_length: buffer.len(), primitives: stored, seams })
    }

    pub fn model(&self, blob: Blob) -> Result<Arc<Model>, StoreError> {
        self.memory.get_or_make(blob.digest, || self.record(blob))
    }

    pub fn field(&self, blob: Blob) -> Result<Arc<Field>, StoreError> {
        self.memory.get_or_make(blob.digest, || self.record(blob))
    }

    pub fn mesh(&self, model: &Model) -> Result<Arc<Mesh>, StoreError> {
        self.memory.get_or_make(model.geometry_key(), || {
            let buffer = self.store.read(model.buffer)?;
            Ok(Mesh(model.primitives.iter().map(|primitive| primitive.layout.read_from(&buffer)).collect()))
        })
    }
}

fn describe(blob: Blob, image: &Image) -> ImageRef {
    ImageRef { blob, width: image.width, height: image.height, min_alpha: image.min_alpha() }
}
