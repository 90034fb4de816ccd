//! An export's folder, and the record of the files in it that are wpd's. No other file is replaced or removed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use wpd_base::{Blob, Digest, locked};
use wpd_scene::Library;
use wpd_streaming::Model;
use wpd_world::ExportOptions;

use super::Exported;
use crate::in_use::retry_while_in_use;
use crate::names::stays_inside;

const RECORD: &str = ".wpd-export.json";

/// What one order came to.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ExportedFile {
    pub(super) key: String,
    pub(super) model: Model,
    /// The shared files that it refers to.
    pub(super) needs: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct ExportRecord {
    /// It is a digest of the way from the export to its world, which tells nothing of the machine.
    origin: Option<String>,
    /// Each has its size, and when it was last modified.
    files: BTreeMap<String, (u64, u128)>,
    entries: BTreeMap<String, ExportedFile>,
}

pub(super) struct Folder {
    path: PathBuf,
    old: ExportRecord,
    /// The files of this export so far, and whether each had to be written.
    new: Mutex<BTreeMap<String, bool>>,
    temporaries: AtomicU64,
}

/// Gathers the content-named files that one file refers to.
pub(super) struct SharedFiles<'a> {
    folder: &'a Folder,
    /// The folder of the file that refers to them.
    base: &'a str,
    /// What they are made of, and how.
    pub(super) library: &'a Library,
    pub(super) options: ExportOptions,
    paths: BTreeSet<String>,
}

pub(super) fn blob_at(uri: &str) -> Result<Blob> {
    Blob::from_name(uri).with_context(|| format!("the artifact refers to {uri}, which is no file of the cache"))
}

impl Folder {
    /// `listings` are the files to be written whose names someone else may have chosen too.
    pub(super) fn open(path: &Path, listings: &[&str]) -> Result<Self> {
        let record = fs::read(path.join(RECORD)).ok().map(|bytes| serde_json::from_slice::<ExportRecord>(&bytes));
        let is_damaged = matches!(record, Some(Err(_)));
        let mut old = record.and_then(Result::ok).unwrap_or_default();
        old.files.retain(|file, _| stays_inside(file));
        let unclaimed: Vec<&str> = listings.iter().copied().filter(|file| !old.files.contains_key(*file)).collect();
        if let Some(file) = unclaimed.iter().map(|file| path.join(file)).find(|file| file.exists() && !is_damaged) {
            bail!("{} is in the way, and no export of wpd's made it; choose another folder", file.display());
        }
        old.files.extend(unclaimed.iter().map(|file| (file.to_string(), (0, 0))));
        let folder = Self { path: path.to_owned(), old, new: Mutex::default(), temporaries: AtomicU64::new(0) };
        if !unclaimed.is_empty() {
            // They are recorded at once, so that they are known as ours after an export that is cut short.
            folder.replace(RECORD, &serde_json::to_vec(&folder.old)?)?;
        }
        Ok(folder)
    }

    pub(super) fn shared<'a>(&'a self, base: &'a str, library: &'a Library, options: ExportOptions) -> SharedFiles<'a> {
        SharedFiles { folder: self, base, library, options, paths: BTreeSet::new() }
    }

    /// It is that of the last export, if that says.
    pub(super) fn origin(&self) -> Option<&str> {
        self.old.origin.as_deref()
    }

    /// The last export's entry for `uri`, if it has this key and nobody has touched its files.
    pub(super) fn reuse(&self, uri: &str, key: &str) -> Option<ExportedFile> {
        let entry = self.old.entries.get(uri).filter(|entry| entry.key == key)?;
        let files = || entry.needs.iter().map(String::as_str).chain([uri]);
        files().all(|file| self.is_intact(file)).then(|| {
            files().for_each(|file| self.note(file, false));
            entry.clone()
        })
    }

    pub(super) fn put(&self, file: &str, bytes: &[u8]) -> Result<()> {
        let differs = !fs::read(self.path.join(file)).is_ok_and(|known| known == bytes);
        differs.then(|| self.replace(file, bytes)).transpose()?;
        self.note(file, differs);
        Ok(())
    }

    /// After a failure the old files stay, and the record still learns of the new ones.
    pub(super) fn close(self, entries: Result<Vec<ExportedFile>>, origin: String) -> Result<Exported> {
        let new = locked(&self.new).clone();
        let mut files: BTreeMap<_, _> = new.keys().filter_map(|file| Some((file.clone(), self.stamp(file)?))).collect();
        let mut removed = 0;
        for (file, stamp) in self.old.files.iter().filter(|(file, _)| !new.contains_key(*file)) {
            match entries.is_ok().then(|| fs::remove_file(self.path.join(file))) {
                Some(Ok(())) => removed += 1,
                _ => files.extend(self.path.join(file).exists().then(|| (file.clone(), *stamp))),
            }
        }
        let by_uri = entries.iter().flatten().map(|entry| (entry.model.file.uri.clone(), entry.clone())).collect();
        let origin = if entries.is_ok() { Some(origin) } else { self.old.origin.clone() };
        let record = serde_json::to_vec(&ExportRecord { origin, files, entries: by_uri })?;
        let saved = self.put(RECORD, &record);
        entries.and(saved)?;
        let written = new.values().filter(|&&written| written).count();
        let path = self.path.to_string_lossy().into();
        Ok(Exported { path, written, unchanged: new.len() - written, removed, warning: None })
    }

    fn note(&self, file: &str, written: bool) {
        *locked(&self.new).entry(file.into()).or_default() |= written;
    }

    fn is_intact(&self, file: &str) -> bool {
        locked(&self.new).contains_key(file)
            || self.old.files.get(file).is_some_and(|&stamp| Some(stamp) == self.stamp(file))
    }

    fn stamp(&self, file: &str) -> Option<(u64, u128)> {
        let metadata = fs::metadata(self.path.join(file)).ok()?;
        Some((metadata.len(), metadata.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_micros()))
    }

    fn replace(&self, file: &str, bytes: &[u8]) -> Result<()> {
        let path = self.path.join(file);
        // Hidden, so that an editor which watches the folder does not import it.
        let temporary = path.with_file_name(format!(".wpd-{}.tmp", self.temporaries.fetch_add(1, Ordering::Relaxed)));
        let written = fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::write(&temporary, bytes));
        let renamed = written.and_then(|()| retry_while_in_use(|| fs::rename(&temporary, &path)));
        if renamed.is_err() {
            let _ = fs::remove_file(&temporary);
        }
        renamed.with_context(|| format!("cannot write {}", path.display()))
    }
}

impl SharedFiles<'_> {
    /// Returns its relative URI. `key` covers all that decides its bytes, which are made only if it is not there yet.
    pub(super) fn add(
        &mut self,
        subfolder: &str,
        key: Digest,
        extension: &str,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<String> {
        let uri = format!("{subfolder}/{:.32}.{extension}", key.to_string());
        let file = format!("{}/{uri}", self.base);
        if self.folder.is_intact(&file) {
            self.folder.note(&file, false)
        } else {
            self.folder.put(&file, &make()?)?
        }
        self.paths.insert(file);
        Ok(uri)
    }

    /// Adds a copy of a stored file.
    pub(super) fn add_blob(&mut self, subfolder: &str, blob: Blob, extension: &str) -> Result<String> {
        let store = &self.library.store;
        self.add(subfolder, blob.digest, extension, || Ok(store.read(blob)?))
    }

    pub(super) fn into_paths(self) -> Vec<String> {
        self.paths.into_iter().collect()
    }
}
