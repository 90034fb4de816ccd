//! Reads files for assets, noting each one, so that an asset knows exactly what it depends on.

use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::{fs, io};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wpd_base::{CompactSort, Digest, locked};
use wpd_scene::{Field, FieldError, FieldRequest};

use super::folder::WorldFolder;
use super::stamp::{Stamp, describe, read_stamped};

const MAX_ASSET_MIB: u64 = 4096;
/// Saves and `status` wait for a pass until it has met this many bytes, so that small changes arrive as one.
const LARGE_BYTES: u64 = 4 << 20;

/// A file as it was when an asset was made from it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileObservation {
    pub(crate) path: String,
    pub(super) stamp: Option<Stamp>,
    /// None if it was missing or unreadable.
    pub(super) digest: Option<Digest>,
    /// Why, since a new cause needs a new message.
    fault: Option<String>,
}

/// The world's files during one pass over some assets. A file that many of them use is hashed once.
pub(crate) struct ReadPass<'a> {
    pub(super) folder: &'a WorldFolder,
    hashed: Mutex<FxHashMap<String, Arc<OnceLock<FileObservation>>>>,
    fields: Mutex<FxHashMap<FieldKey, Arc<OnceLock<ObservedField>>>>,
    bytes: AtomicU64,
    on_large: &'a (dyn Fn() + Sync),
}

type FieldKey = (String, FieldRequest);
/// It has the field's warning, if there is one.
type LoadedField = Result<(Arc<Field>, Option<String>), FieldError>;
type ObservedField = (FileObservation, LoadedField);

fn decode_field(bytes: io::Result<Vec<u8>>, path: &str, request: FieldRequest) -> LoadedField {
    let bytes = bytes.map_err(|error| FieldError::Unreadable(describe(&error)))?;
    let decoded = catch_unwind(move || Field::decode(bytes, path, request));
    let decoded = decoded.unwrap_or(Err(FieldError::Damaged("a decoder gave up".into())));
    decoded.map(|(field, warning)| (Arc::new(field), warning))
}

/// Reads for one asset.
pub(crate) struct TrackedReader<'a> {
    pass: &'a ReadPass<'a>,
    observations: Mutex<Vec<FileObservation>>,
}

impl<'a> ReadPass<'a> {
    pub(crate) fn new(folder: &'a WorldFolder) -> Self {
        Self::watching_size(folder, &|| ())
    }

    /// `on_large` is called once, before the read that makes the pass large.
    pub(super) fn watching_size(folder: &'a WorldFolder, on_large: &'a (dyn Fn() + Sync)) -> Self {
        Self { folder, hashed: Mutex::default(), fields: Mutex::default(), bytes: AtomicU64::new(0), on_large }
    }

    /// The file as it is now, if its content is still what `earlier` saw.
    pub(super) fn confirm(&self, earlier: &FileObservation) -> Option<FileObservation> {
        let stamp = self.folder.locate(&earlier.path).and_then(fs::metadata).ok().map(|metadata| Stamp::of(&metadata));
        if stamp.is_some() && stamp == earlier.stamp {
            return Some(earlier.clone());
        }
        Some(self.hash(&earlier.path)).filter(|now| (now.digest, &now.fault) == (earlier.digest, &earlier.fault))
    }

    fn hash(&self, path: &str) -> FileObservation {
        let once = locked(&self.hashed).entry(path.into()).or_default().clone();
        once.get_or_init(|| self.read(path).0).clone()
    }

    fn count(&self, bytes: u64) {
        let before = self.bytes.fetch_add(bytes, Ordering::Relaxed);
        if (before..before + bytes).contains(&LARGE_BYTES) {
            (self.on_large)();
        }
    }

    fn read(&self, path: &str) -> (FileObservation, io::Result<Vec<u8>>) {
        let real = self.folder.locate(path);
        let size = real.iter().flat_map(fs::metadata).map(|it| it.len()).next().unwrap_or(0);
        let read = Field::check_length(path, size).map_err(io::Error::other).and(real).and_then(|real| {
            self.count(if size >> 20 < MAX_ASSET_MIB { size } else { 0 });
            read_stamped(&real, MAX_ASSET_MIB)
        });
        self.folder.note_if_in_use(path, &read);
        let (stamp, digest) =
            read.as_ref().map_or((None, None), |(bytes, stamp)| (*stamp, Some(Digest::of_bytes(bytes))));
        let fault = read.as_ref().err().map(describe);
        (FileObservation { path: path.into(), stamp, digest, fault }, read.map(|(bytes, _)| bytes))
    }
}

impl<'a> TrackedReader<'a> {
    pub(super) fn new(pass: &'a ReadPass<'a>) -> Self {
        Self { pass, observations: Mutex::default() }
    }

    pub(crate) fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let (observation, bytes) = self.pass.read(path);
        locked(&self.observations).push(observation);
        bytes
    }

    /// Work on so many bytes of the cache makes the pass as large as reading them would.
    pub(super) fn count_work(&self, bytes: u64) {
        self.pass.count(bytes);
    }

    /// None if it cannot be read. It counts as read.
    pub(crate) fn digest(&self, path: &str) -> Option<Digest> {
        let observation = self.pass.hash(path);
        let digest = observation.digest;
        locked(&self.observations).push(observation);
        digest
    }

    /// A map that is `shared` among tiles is decoded once for all of them.
    pub(super) fn field(&self, path: &str, request: FieldRequest, shared: bool) -> LoadedField {
        let mut fields = locked(&self.pass.fields);
        let once = if shared { fields.entry((path.into(), request)).or_default().clone() } else { Arc::default() };
        drop(fields);
        let (observation, field) = once.get_or_init(|| {
            let (observation, bytes) = self.pass.read(path);
            (observation, decode_field(bytes, path, request))
        });
        locked(&self.observations).push(observation.clone());
        field.clone()
    }

    pub(crate) fn into_observations(self) -> Vec<FileObservation> {
        let mut observations = self.observations.into_inner().unwrap_or_else(PoisonError::into_inner);
        observations.compact_sort_by(|a, b| a.path.cmp(&b.path));
        observations.dedup();
        observations
    }
}
