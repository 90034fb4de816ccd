//! Checks some assets against their files, and loads those that have changed. It runs on any thread.

use std::cmp::Reverse;
use std::hash::{Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wpd_base::{Blob, Bounds, CompactSort, Digest, parallel};
use wpd_scene::{Conventions, Library};
use wpd_shaping::Fragment;
use wpd_world::Asset;

use super::folder::WorldFolder;
use super::loading::{AssetContent, Companions, LoadContext, LoadError, MeshLoader, fault};
use super::reader::{FileObservation, ReadPass};
use super::world_source::READER_VERSION;
use super::{load_landscape, load_scene};
use crate::problems::{Problem, Severity};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct AssetId(pub(crate) usize);

/// An asset as later stages see it. Another is made only when something in it differs, so they compare by address.
#[derive(Debug)]
pub(crate) struct LoadedAsset {
    pub(crate) id: AssetId,
    /// The file that users know it by.
    pub(crate) path: Box<str>,
    /// The record of its last good content.
    pub(crate) content: Option<Blob>,
    pub(crate) bounds: Option<Bounds>,
    pub(crate) companions: Companions,
    /// It was cut, bent or sculpted from what its files hold.
    pub(crate) is_derived: bool,
    /// The file that keeps it from loading.
    pub(crate) broken_by: Option<String>,
    /// The files that it was made from, each with its digest unless it could not be read.
    pub(crate) files: Vec<(String, Option<Digest>)>,
}

impl PartialEq for LoadedAsset {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for LoadedAsset {}

impl Hash for LoadedAsset {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl LoadedAsset {
    /// What was derived from it goes by its name, and is blocked with it.
    pub(crate) fn with_fragment(&self, fragment: &Fragment) -> Self {
        let numbered = self.companions.material_names.iter().enumerate();
        let kept = numbered.filter(|(number, _)| !fragment.omitted.contains(number));
        let material_names = kept.map(|(_, name)| name.clone()).collect();
        let mesh_name = self.companions.mesh_name.clone();
        Self {
            id: self.id,
            path: self.path.clone(),
            content: Some(fragment.record),
            bounds: Some(fragment.bounds),
            companions: Companions { material_names, mesh_name, ..Companions::default() },
            is_derived: true,
            broken_by: self.broken_by.clone(),
            files: self.files.clone(),
        }
    }
}

/// A row of the index.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct AssetRow {
    /// Its loader's version, or 0 if it could not be stored and needs another try.
    pub(super) version: u32,
    pub(super) files: Vec<FileObservation>,
    /// The last good one.
    pub(super) content: Option<AssetContent>,
    /// An error comes first.
    pub(super) problems: Vec<Problem>,
    /// They belong to the last good content.
    pub(super) companions: Companions,
}

impl AssetRow {
    pub(crate) fn blobs(&self) -> impl Iterator<Item = Blob> {
        self.content.iter().flat_map(|content| content.parts.iter().copied().chain([content.record]))
    }

    pub(super) fn broken_by(&self) -> Option<String> {
        self.problems.first().filter(|problem| problem.severity == Severity::Error).map(|problem| problem.path.clone())
    }
}

/// Some assets, each as it was last known.
pub(super) type KnownAssets = Vec<(AssetId, Arc<Asset>, Arc<AssetRow>)>;

pub(crate) struct LoadJob {
    pub(super) assets: KnownAssets,
    /// The first that accepts an asset reads it.
    pub(super) loaders: Vec<Arc<dyn MeshLoader>>,
    pub(super) folder: Arc<WorldFolder>,
    pub(super) library: Arc<Library>,
    pub(super) conventions: Conventions,
}

pub(crate) struct LoadOutcome(pub(super) Vec<CheckedAsset>);

pub(super) struct CheckedAsset {
    pub(super) id: AssetId,
    pub(super) row: AssetRow,
    pub(super) row_differs: bool,
    pub(super) was_loaded: bool,
}

impl LoadJob {
    pub(crate) fn len(&self) -> usize {
        self.assets.len()
    }

    /// `on_large` is called once, as soon as it is plain that much has to be read.
    pub(crate) fn run(&self, on_large: &(dyn Fn() + Sync)) -> LoadOutcome {
        let _span = tracing::info_span!("load assets").entered();
        let pass = ReadPass::watching_size(&self.folder, on_large);
        let check = |(id, asset, known): &(AssetId, Arc<Asset>, Arc<AssetRow>)| {
            let confirmed = self.confirmed(asset, known, &pass);
            let was_loaded = confirmed.is_none();
            let row = confirmed.unwrap_or_else(|| self.load(asset, known, &pass));
            CheckedAsset { id: *id, row_differs: row != **known, row, was_loaded }
        };
        // The largest start first, so that the threads end together.
        let mut order = Vec::from_iter(self.assets.iter().enumerate());
        order.compact_sort_by_key(|(_, (_, asset, known))| Reverse(self.bytes_of_new(asset, known)));
        let mut checked = parallel::map(order, 1, |(number, it)| (number, check(it)));
        checked.compact_sort_by_key(|(number, _)| *number);
        LoadOutcome(checked.into_iter().map(|(_, checked)| checked).collect())
    }

    /// It is 0 for an asset that has been read before, which seldom needs more than a look at its files.
    fn bytes_of_new(&self, asset: &Asset, known: &AssetRow) -> u64 {
        if !known.files.is_empty() || !matches!(asset, Asset::Mesh { .. }) {
            return 0;
        }
        self.folder.locate(asset.path()).and_then(std::fs::metadata).map_or(0, |metadata| metadata.len())
    }

    /// Those whose rows no longer hold as they are. It loads nothing.
    pub(super) fn outdated(&self) -> Vec<AssetId> {
        let pass = ReadPass::new(&self.folder);
        let holds = |asset: &Asset, row: &AssetRow| self.confirmed(asset, row, &pass).as_ref() == Some(row);
        parallel::map(&self.assets, 16, |(id, asset, row)| (!holds(asset, row)).then_some(*id))
            .into_iter()
            .flatten()
            .collect()
    }

    fn loader(&self, asset: &Asset) -> Option<&dyn MeshLoader> {
        self.loaders.iter().find(|loader| loader.accepts(asset)).map(|loader| &**loader)
    }

    /// It differs with the conventions, so that a change of that setting loads the models again.
    fn version(&self, asset: &Asset) -> u32 {
        if matches!(asset, Asset::Derived(_)) {
            return wpd_shaping::VERSION;
        }
        // A scene's record holds actors as they were read.
        let of_actors = if matches!(asset, Asset::Scene(_)) { u32::from(READER_VERSION) << 8 } else { 0 };
        let own = self.loader(asset).map_or(wpd_bake::VERSION, MeshLoader::version) + of_actors;
        let is_affected = self.conventions == Conventions::Ignore && !asset.is_landscape();
        if is_affected { own.rotate_left(16) } else { own }
    }

    /// The row with today's stamps, if it still holds.
    fn confirmed(&self, asset: &Asset, row: &AssetRow, pass: &ReadPass) -> Option<AssetRow> {
        let is_whole = row.broken_by().is_some() || row.blobs().all(|blob| self.library.store.contains(blob));
        let files = row.files.iter().map(|file| pass.confirm(file)).collect::<Option<_>>()?;
        (is_whole && row.version == self.version(asset)).then(|| AssetRow { files, ..row.clone() })
    }

    fn load(&self, asset: &Asset, known: &AssetRow, pass: &ReadPass) -> AssetRow {
        let mut context = LoadContext::new(pass, &self.library, self.conventions);
        // Decoders that are not ours may panic on a damaged file.
        let loaded = catch_unwind(AssertUnwindSafe(|| self.content(asset, &mut context)));
        let mut row = AssetRow { version: self.version(asset), problems: Vec::new(), ..known.clone() };
        match loaded.unwrap_or_else(|_| Err(fault(asset.path(), "it is damaged: a decoder gave up"))) {
            Ok(content) => {
                row.content = content;
                row.problems = context.warnings;
                row.companions = context.companions;
            }
            Err(LoadError::Source(problem)) => row.problems.push(problem),
            Err(LoadError::Store(error)) => {
                row.version = 0;
                row.problems.push(Problem::new(Severity::Error, asset.path(), error.to_string()));
            }
        }
        AssetRow { files: context.reader.into_observations(), ..row }
    }

    fn content(&self, asset: &Asset, context: &mut LoadContext) -> Result<Option<AssetContent>, LoadError> {
        let loader = || self.loader(asset).ok_or_else(|| fault(asset.path(), "this world cannot read such a file"));
        let content = match asset {
            _ if let Some((landscape, extras)) = asset.landscape() => load_landscape::load(landscape, extras, context),
            Asset::Derived(derived) => context.derived(derived),
            Asset::Scene(scene) => load_scene::load(scene, loader()?, context),
            Asset::SceneMesh { model, .. } => context.model(**model),
            Asset::NamedSceneMesh(mesh) => {
                context.companions.material_names.clone_from(&mesh.material_names);
                context.companions.mesh_name.clone_from(&mesh.name);
                context.model(mesh.model)
            }
            _ if asset.is_landscape() => match loader()?.read_terrain(asset, context)? {
                Some(terrain) => load_landscape::stored(&terrain, context),
                None => return Ok(None),
            },
            _ => context.mesh(asset, loader()?),
        };
        content.map(Some)
    }
}
