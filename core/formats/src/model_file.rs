//! What every reader is given.

pub(crate) use wpd_scene::invalid;
use wpd_scene::{Conventions, Library, ReadError, Sidecars};

pub(crate) type Result<T> = std::result::Result<T, ReadError>;

#[derive(Clone, Copy)]
pub struct ModelFile<'a> {
    /// It has no folder.
    pub name: &'a str,
    pub bytes: &'a [u8],
    pub files: &'a dyn Sidecars,
    /// The images that the model uses are added to it.
    pub library: &'a Library,
    pub conventions: Conventions,
}

impl ModelFile<'_> {
    pub(crate) fn stem(&self) -> &str {
        self.name.rsplit_once('.').map_or(self.name, |(stem, _)| stem)
    }
}

/// It is in lower case.
pub(crate) fn extension_of(path: &str) -> String {
    path.rsplit_once('.').map_or("", |(_, extension)| extension).to_ascii_lowercase()
}
