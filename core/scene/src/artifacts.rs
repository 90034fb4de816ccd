//! Hands an artifact's typed document from the bake that made it to whatever exports or draws it.

use wpd_base::{Blob, BlobKind, StoreError, Weigh};

use crate::Library;
use crate::glb::{Document, Glb};
use crate::read::split_glb;

struct KeptDocument {
    document: Document,
    json_bytes: usize,
}

impl Weigh for KeptDocument {
    fn weight(&self) -> usize {
        4 * self.json_bytes
    }
}

impl Glb {
    /// It is for a file that wpd has written.
    pub fn from_bytes(file: &[u8]) -> Option<Self> {
        let (json, binary) = split_glb(file).ok()?;
        Some(Self { document: serde_json::from_slice(json).ok()?, binary: binary.unwrap_or_default().to_vec() })
    }
}

impl Library {
    pub fn add_artifact(&self, glb: Glb) -> Result<Blob, StoreError> {
        let file = glb.to_bytes();
        let blob = self.store.write(BlobKind::Glb, &file)?;
        let kept = KeptDocument { document: glb.document, json_bytes: file.len() - glb.binary.len() };
        self.documents.get_or_make(blob.digest, || Ok(kept)).map(|_| blob)
    }

    /// The document is the bake's own, unless another process baked it or memory has no room for it.
    pub fn artifact(&self, blob: Blob) -> Result<Glb, StoreError> {
        let file = self.store.read(blob)?;
        let (json, binary) = split_glb(&file).map_err(|_| StoreError::Lost(blob))?;
        let load = || serde_json::from_slice(json).map(|document| KeptDocument { document, json_bytes: json.len() });
        let kept = self.documents.get_or_make(blob.digest, load).map_err(|_| StoreError::Lost(blob))?;
        Ok(Glb { document: kept.document.clone(), binary: binary.unwrap_or_default().to_vec() })
    }
}
