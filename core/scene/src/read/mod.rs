//! Reads the default scene of a glTF or GLB file into primitives in one space.
//!
//! No input panics or reaches C++ unchecked. The `gltf` crate gives the schema only, since its readers do neither.

mod accessors;
mod compression;
mod document;
mod materials;
mod nodes;
mod outline;
mod primitives;
mod source;
mod specular_glossiness;
mod textures;

use std::io;

use wpd_base::{Blob, StoreError};

use crate::{Conventions, Library, MeshFile, OutlineMesh, Primitive};
pub(crate) use document::split_glb;
pub use outline::read_outline;

/// The files beside a model.
pub trait Sidecars: Sync {
    /// `uri` is relative to the model, and already unescaped. One that may not be read is `InvalidInput`.
    fn read(&self, uri: &str) -> io::Result<Vec<u8>>;
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Invalid(String),
    /// The fault lies in a file that the model refers to.
    #[error("{uri}: {cause}")]
    Referenced { uri: String, cause: String },
    #[error(transparent)]
    Store(#[from] StoreError),
}

type Result<T> = std::result::Result<T, ReadError>;

pub fn invalid<T>(cause: impl Into<String>) -> Result<T> {
    Err(ReadError::Invalid(cause.into()))
}

fn item<'a, T>(list: &'a [T], index: usize, what: &str) -> Result<&'a T> {
    list.get(index).map_or_else(|| invalid(format!("it refers to {what} {index}, but has {}", list.len())), Ok)
}

/// The images that it uses are added to `library`.
pub fn read_gltf(bytes: &[u8], files: &dyn Sidecars, library: &Library, conventions: Conventions) -> Result<MeshFile> {
    let document = document::Document::parse(bytes)?;
    if conventions == Conventions::Ignore || !outline::uses_conventions(&document) {
        return read_document(&document, files, library);
    }
    let mut outline = outline::outline_of(&document, files, library)?;
    outline.apply(conventions)?;
    outline.flatten()
}

fn read_document(document: &document::Document, files: &dyn Sidecars, library: &Library) -> Result<MeshFile> {
    let _span = tracing::info_span!("read glTF").entered();
    let source = source::GltfReader::load(document, files, library)?;
    let draws = nodes::draws(&source, &nodes::walk(document)?)?;
    let materials = materials::read_used(&source, &draws)?;
    let OutlineMesh { name, primitives, material_names } = primitives::flatten(&source, &draws, &materials)?;
    Ok(MeshFile { name, primitives, material_names, warnings: source.into_warnings(), ..MeshFile::default() })
}

/// An artifact's primitives, relative to its root node, and where that node stands.
pub fn read_artifact(artifact: Blob, library: &Library) -> Result<(Vec<Primitive>, glam::DVec3)> {
    struct Siblings<'a>(&'a Library);
    impl Sidecars for Siblings<'_> {
        fn read(&self, uri: &str) -> io::Result<Vec<u8>> {
            let blob = Blob::from_name(uri).ok_or(io::ErrorKind::InvalidInput)?;
            self.0.store.read(blob).map_err(io::Error::other)
        }
    }
    let bytes = library.store.read(artifact)?;
    let mut document = document::Document::parse(&bytes)?;
    let origin = document.take_root_translation();
    Ok((read_document(&document, &Siblings(library), library)?.primitives, origin))
}
