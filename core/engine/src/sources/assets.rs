//! The assets that actors use: who uses each, which files each was made from, and when one must be checked again.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wpd_base::Digest;
use wpd_cache::{Index, Table};
use wpd_world::Asset;

use super::asset_users::{AssetUser, AssetUsers};
use super::load_job::{AssetId, AssetRow, CheckedAsset, KnownAssets, LoadOutcome, LoadedAsset};
use crate::error::Result;
use crate::journal::{Journal, Query};
use crate::problems::{Owner, Problems};
use crate::world::is_within;

struct AssetEntry {
    asset: Arc<Asset>,
    key: Digest,
    /// None while nobody uses it, and until it has been loaded.
    known: Option<(Arc<AssetRow>, Arc<LoadedAsset>)>,
    users: AssetUsers,
}

#[derive(Default)]
pub(crate) struct Assets {
    entries: Vec<AssetEntry>,
    by_key: FxHashMap<Digest, AssetId>,
    /// Most assets are a mesh and nothing more, and finding those by path saves hashing each use.
    by_plain_path: FxHashMap<Box<str>, AssetId>,
    by_file: BTreeSet<(String, AssetId)>,
    to_check: BTreeSet<AssetId>,
    /// Each has the number of `recent_paths` that there were when its job started.
    loading: FxHashMap<AssetId, usize>,
    /// What has been looked at since the oldest running job started.
    recent_paths: Vec<String>,
    maybe_unused: BTreeSet<AssetId>,
    changed_users: Vec<AssetUser>,
    /// These could not be written to the cache.
    unstored: BTreeSet<AssetId>,
}

impl Assets {
    /// None until it has been loaded, which it then will be.
    pub(crate) fn request(&mut self, asset: &Asset) -> Option<Arc<LoadedAsset>> {
        let id = self.id_of(asset);
        self.request_by_id(id)
    }

    pub(crate) fn request_by_id(&mut self, id: AssetId) -> Option<Arc<LoadedAsset>> {
        let loaded = self.entries[id.0].known.as_ref().map(|(_, loaded)| loaded.clone());
        if loaded.is_none() && !self.loading.contains_key(&id) {
            self.to_check.insert(id);
        }
        loaded
    }

    pub(crate) fn id_of(&mut self, asset: &Asset) -> AssetId {
        let plain_path = match asset {
            Asset::Mesh { path, materials } if materials.is_empty() => Some(path),
            _ => None,
        };
        if let Some(&id) = plain_path.and_then(|path| self.by_plain_path.get(path)) {
            return id;
        }
        let key = Digest::of(asset);
        let id = *self.by_key.entry(key).or_insert(AssetId(self.entries.len()));
        if id.0 == self.entries.len() {
            let asset = Arc::new(asset.clone());
            self.entries.push(AssetEntry { asset, key, known: None, users: AssetUsers::default() });
            self.by_plain_path.extend(plain_path.map(|path| (path.clone(), id)));
        }
        id
    }

    pub(crate) fn add_user(&mut self, user: AssetUser, ids: impl IntoIterator<Item = AssetId>) {
        for id in ids {
            self.entries[id.0].users.insert(user);
        }
    }

    pub(crate) fn remove_user(&mut self, user: AssetUser, ids: impl IntoIterator<Item = AssetId>) {
        for id in ids {
            self.entries[id.0].users.remove(user);
            self.maybe_unused.insert(id);
        }
    }

    /// The users of the assets that have changed since the last call.
    pub(crate) fn take_changed_users(&mut self) -> Vec<AssetUser> {
        std::mem::take(&mut self.changed_users)
    }

    /// Forgets those that nobody uses any more, and their problems with them.
    pub(crate) fn release_unused(&mut self, problems: &mut Problems) {
        for id in std::mem::take(&mut self.maybe_unused) {
            if self.entries[id.0].users.is_empty() {
                self.to_check.remove(&id);
                self.set(id, None, problems);
            }
        }
    }

    /// The rows that are in use, each with its key.
    pub(crate) fn rows(&self) -> Vec<(Digest, Arc<AssetRow>)> {
        self.entries.iter().filter_map(|entry| Some((entry.key, entry.known.as_ref()?.0.clone()))).collect()
    }

    /// The paths of those that a job has.
    pub(crate) fn loading(&self) -> BTreeSet<String> {
        self.loading.keys().map(|id| self.entries[id.0].asset.path().into()).collect()
    }

    pub(crate) fn needs_retry(&self) -> bool {
        !self.unstored.is_empty()
    }

    pub(crate) fn retry(&mut self) {
        let unstored = std::mem::take(&mut self.unstored);
        self.check(unstored);
    }

    /// Whether any asset was made from `path` or from a file under it.
    pub(super) fn knows(&self, path: &str) -> bool {
        self.made_from(path).next().is_some()
    }

    pub(super) fn look_at(&mut self, path: &str) {
        self.recent_paths.extend((!self.loading.is_empty()).then(|| path.to_owned()));
        for id in self.made_from(path).collect::<Vec<_>>() {
            if let Some((row, _)) = &mut self.entries[id.0].known {
                // A file that was named itself has been written to, whatever its stamp says.
                Arc::make_mut(row).files.iter_mut().filter(|file| file.path == path).for_each(|file| file.stamp = None);
            }
            self.to_check.insert(id);
        }
    }

    pub(super) fn check(&mut self, ids: impl IntoIterator<Item = AssetId>) {
        self.to_check.extend(ids.into_iter().filter(|id| self.entries[id.0].known.is_some()));
    }

    /// A sweep cannot tell which files a load that is under way has read, or whether they have changed since.
    pub(super) fn check_after_their_loads(&mut self) {
        self.to_check.extend(self.loading.keys());
    }

    pub(super) fn in_use(&self) -> KnownAssets {
        let entries = self.entries.iter().enumerate();
        entries.filter_map(|(id, it)| Some((AssetId(id), it.asset.clone(), it.known.as_ref()?.0.clone()))).collect()
    }

    /// Those that are to be checked, and that no job has yet.
    pub(super) fn take_due(&mut self, index: &Index) -> Result<KnownAssets> {
        let due: Vec<AssetId> = self.to_check.extract_if(.., |id| !self.loading.contains_key(id)).collect();
        self.loading.extend(due.iter().map(|&id| (id, self.recent_paths.len())));
        let with_row = |id: AssetId| {
            let AssetEntry { asset, key, known, .. } = &self.entries[id.0];
            let row = match known {
                Some((row, _)) => row.clone(),
                None => Arc::new(index.get(Table::Assets, &key.to_string())?.unwrap_or_default()),
            };
            Ok((id, asset.clone(), row))
        };
        due.into_iter().map(with_row).collect()
    }

    pub(crate) fn finish_load(&mut self, outcome: LoadOutcome, journal: &mut Journal) -> Result<()> {
        for CheckedAsset { id, row, row_differs, was_loaded } in outcome.0 {
            let started_at = self.loading.remove(&id).unwrap_or(0);
            let changed_since = &self.recent_paths[started_at..];
            if row.files.iter().any(|file| changed_since.iter().any(|path| is_within(&file.path, path))) {
                // What it read may have been half written.
                self.to_check.insert(id);
                continue;
            }
            let AssetEntry { asset, key, known, users } = &self.entries[id.0];
            if was_loaded {
                journal.queries.note(|| Query::LoadAsset(asset.path().into()));
            }
            if row_differs {
                journal.index.put(Table::Assets, &key.to_string(), &row)?;
            }
            self.unstored.extend((row.version == 0).then_some(id));
            let loaded = LoadedAsset {
                id,
                path: asset.path().into(),
                content: row.content.as_ref().map(|content| content.record),
                bounds: row.content.as_ref().and_then(|content| content.bounds),
                companions: row.companions.clone(),
                is_derived: false,
                broken_by: row.broken_by(),
                files: row.files.iter().map(|file| (file.path.clone(), file.digest)).collect(),
            };
            let is_same = |old: &LoadedAsset| {
                (old.content, &old.companions, &old.broken_by, &old.files)
                    == (loaded.content, &loaded.companions, &loaded.broken_by, &loaded.files)
            };
            let unchanged = known.as_ref().map(|(_, old)| old.clone()).filter(|old| is_same(old));
            if unchanged.is_none() {
                self.changed_users.extend(users.all());
            }
            self.maybe_unused.insert(id);
            self.set(id, Some((Arc::new(row), unchanged.unwrap_or(Arc::new(loaded)))), &mut journal.problems);
        }
        if self.loading.is_empty() {
            self.recent_paths.clear();
        }
        Ok(())
    }

    fn made_from<'a>(&'a self, path: &'a str) -> impl Iterator<Item = AssetId> {
        let alike = self.by_file.range((path.to_owned(), AssetId(0))..).take_while(move |it| it.0.starts_with(path));
        alike.filter(move |(file, _)| is_within(file, path)).map(|&(_, id)| id)
    }

    fn set(&mut self, id: AssetId, known: Option<(Arc<AssetRow>, Arc<LoadedAsset>)>, problems: &mut Problems) {
        problems.set(Owner::Asset(id.0), known.as_ref().map_or_else(Vec::new, |(row, _)| row.problems.clone()));
        let old = std::mem::replace(&mut self.entries[id.0].known, known);
        for file in old.iter().flat_map(|(row, _)| &row.files) {
            self.by_file.remove(&(file.path.clone(), id));
        }
        let files = self.entries[id.0].known.iter().flat_map(|(row, _)| &row.files);
        self.by_file.extend(files.map(|file| (file.path.clone(), id)));
    }
}
