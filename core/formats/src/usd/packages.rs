//! Lets paths such as `tree.usdz[textures/bark.png]` be read as any other file is.

use std::collections::BTreeMap;
use std::io::{self, Cursor, ErrorKind, Read};
use std::sync::{Arc, Mutex};

use openusd::ar::split_package_relative_path_outer;
use wpd_base::locked;
use wpd_scene::Sidecars;
use wpd_scene::limits::MAX_DECOMPRESSED_BYTES;
use zip::ZipArchive;

use crate::model_file::ModelFile;

type Archive = ZipArchive<Cursor<Arc<[u8]>>>;

pub(super) struct UsdzArchives<'a> {
    root: ModelFile<'a>,
    open: Mutex<BTreeMap<String, Archive>>,
}

impl<'a> UsdzArchives<'a> {
    pub(super) fn new(root: ModelFile<'a>) -> Self {
        Self { root, open: Mutex::default() }
    }

    fn archive(&self, path: &str) -> io::Result<Archive> {
        if let Some(archive) = locked(&self.open).get(path) {
            return Ok(archive.clone());
        }
        let archive = ZipArchive::new(Cursor::new(self.read(path)?.into())).map_err(io::Error::other)?;
        if archive.decompressed_size().is_some_and(|size| size > MAX_DECOMPRESSED_BYTES.into()) {
            return Err(io::Error::other("it would decompress to more than the limit of 2 GiB"));
        }
        locked(&self.open).insert(path.into(), archive.clone());
        Ok(archive)
    }
}

impl Sidecars for UsdzArchives<'_> {
    fn read(&self, uri: &str) -> io::Result<Vec<u8>> {
        let Some((package, inner)) = split_package_relative_path_outer(uri).filter(|_| uri.ends_with(']')) else {
            return if uri == self.root.name { Ok(self.root.bytes.into()) } else { self.root.files.read(uri) };
        };
        let mut archive = self.archive(&package)?;
        let index = archive.index_for_name(&inner).ok_or(ErrorKind::NotFound)?;
        let entry = archive.by_index(index).map_err(io::Error::other)?;
        let limit = entry.size().saturating_add(1).min(MAX_DECOMPRESSED_BYTES);
        let mut bytes = Vec::new();
        entry.take(limit).read_to_end(&mut bytes).map_err(io::Error::other)?;
        Ok(bytes)
    }
}
