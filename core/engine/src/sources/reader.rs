//! Reads files for assets, noting each one, so that an asset knows exactly what it depends on.

use std::panic::catch_unwind;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::{fs, io};

use glam::UVec2;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wpd_base::Digest;
use wpd_scene::Field;

use super::stamp::{Stamp, describe, read_stamped};
use super::tree::Tree;

const MAX_ASSET_MIB: u64 = 4096;

/// A file as it was when an asset was made from it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Sighting {
    pub(super) path: String,
    pub(super) stamp: Option<Stamp>,
    /// None if it was missing or unreadable.
    pub(super) digest: Option<Digest>,
    /// Why, since a new cause needs a new message.
    fault: Option<String>,
}

/// The world's files during one pass over some assets. A file that many of them use is hashed once.
pub(super) struct Disk<'a> {
    pub(super) tree: &'a Tree,
    hashed: Mutex<FxHashMap<String, Arc<OnceLock<Sighting>>>>,
    fields: Mutex<FxHashMap<FieldKey, Arc<OnceLock<SeenField>>>>,
}

/// Path, size and channel.
type FieldKey = (String, Option<UVec2>, usize);
type SeenField = (Sighting, Result<Arc<Field>, String>);

/// Reads for one asset.
pub(super) struct Reader<'a> {
    disk: &'a Disk<'a>,
    sightings: Mutex<Vec<Sighting>>,
}

impl<'a> Disk<'a> {
    pub(super) fn new(tree: &'a Tree) -> Self {
        Self { tree, hashed: Mutex::default(), fields: Mutex::default() }
    }

    /// The file as it is now, if its content is still what `earlier` saw.
    pub(super) fn confirm(&self, earlier: &Sighting) -> Option<Sighting> {
        let stamp = self.tree.locate(&earlier.path).and_then(fs::metadata).ok().map(|metadata| Stamp::of(&metadata));
        if stamp.is_some() && stamp == earlier.stamp {
            return Some(earlier.clone());
        }
        Some(self.hash(&earlier.path)).filter(|now| (now.digest, &now.fault) == (earlier.digest, &earlier.fault))
    }

    fn hash(&self, path: &str) -> Sighting {
        let once = self.hashed.lock().unwrap_or_else(PoisonError::into_inner).entry(path.into()).or_default().clone();
        once.get_or_init(|| self.read(path).0).clone()
    }

    fn read(&self, path: &str) -> (Sighting, io::Result<Vec<u8>>) {
        let read = self.tree.locate(path).and_then(|real| read_stamped(&real, MAX_ASSET_MIB));
        let (stamp, digest) =
            read.as_ref().map_or((None, None), |(bytes, stamp)| (*stamp, Some(Digest::of_bytes(bytes))));
        (
            Sighting { path: path.into(), stamp, digest, fault: read.as_ref().err().map(describe) },
            read.map(|(bytes, _)| bytes),
        )
    }
}

impl<'a> Reader<'a> {
    pub(super) fn new(disk: &'a Disk<'a>) -> Self {
        Self { disk, sightings: Mutex::default() }
    }

    pub(super) fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let (sighting, bytes) = self.disk.read(path);
        self.sightings.lock().unwrap_or_else(PoisonError::into_inner).push(sighting);
        bytes
    }

    /// None if it cannot be read. It counts as read.
    pub(super) fn digest(&self, path: &str) -> Option<Digest> {
        let sighting = self.disk.hash(path);
        self.sightings.lock().unwrap_or_else(PoisonError::into_inner).push_mut(sighting).digest
    }

    /// A map that is `shared` among tiles is decoded once for all of them.
    pub(super) fn field(
        &self,
        path: &str,
        size: Option<UVec2>,
        channel: usize,
        shared: bool,
    ) -> Result<Arc<Field>, String> {
        let mut fields = self.disk.fields.lock().unwrap_or_else(PoisonError::into_inner);
        let once =
            if shared { fields.entry((path.into(), size, channel)).or_default().clone() } else { Arc::default() };
        drop(fields);
        let (sighting, field) = once.get_or_init(|| {
            let (sighting, bytes) = self.disk.read(path);
            let decode = |bytes| {
                catch_unwind(move || Field::decode(bytes, path, size, channel)).unwrap_or(Err("it is damaged".into()))
            };
            (sighting, bytes.map_err(|error| describe(&error)).and_then(decode).map(Arc::new))
        });
        self.sightings.lock().unwrap_or_else(PoisonError::into_inner).push(sighting.clone());
        field.clone()
    }

    pub(super) fn into_sightings(self) -> Vec<Sighting> {
        let mut sightings = self.sightings.into_inner().unwrap_or_else(PoisonError::into_inner);
        sightings.sort_by(|a, b| a.path.cmp(&b.path));
        sightings.dedup();
        sightings
    }
}
