//! Takes paths to look at, and gives the actors, assets and settings that have changed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use wpd_base::parallel;
use wpd_cache::{Index, Table};
use wpd_partition::Node;
use wpd_scene::{Conventions, Library};
use wpd_world::{Guid, SETTINGS_FILE, read_exports};

use super::actor_files::ActorFiles;
use super::assets::Assets;
use super::folder::WorldFolder;
use super::levels::Levels;
use super::load_job::{KnownAssets, LoadJob};
use super::loading::MeshLoader;
use super::reader::ReadPass;
use super::scan::{Listing, scan, scan_root};
use super::scenes::Scenes;
use super::settings_file::{self, WorldSettings};
use super::sweep::{SourceSweep, Suspects};
use super::world_source::WorldSource;
use crate::error::{EngineError, Result};
use crate::journal::Journal;
use crate::world::{World, is_within};

type OpenSource = Box<dyn Fn(&SourceRequest) -> Arc<dyn WorldSource> + Send>;

pub(crate) struct SourceRequest<'a> {
    pub(crate) world: &'a World,
    /// The versions of `world.toml`, with the newest first.
    pub(crate) settings: Vec<Vec<u8>>,
    /// If not, it may leave out the content of actors that no HLOD stands for.
    pub(crate) reads_all: bool,
    pub(crate) library: &'a Arc<Library>,
}

pub(crate) struct Formats {
    pub(crate) open_source: OpenSource,
    pub(crate) mesh_loaders: Vec<Arc<dyn MeshLoader>>,
}

pub(crate) struct Sources {
    world: World,
    folder: Arc<WorldFolder>,
    library: Arc<Library>,
    formats: Formats,
    source: Arc<dyn WorldSource>,
    /// The files and folders that hold the world's actors.
    roots: Vec<String>,
    reads_all: bool,
    settings: WorldSettings,
    /// The files that the source's own settings were read from.
    settings_files: Vec<String>,
    actor_files: ActorFiles,
    scenes: Scenes,
    levels: Levels,
    assets: Assets,
}

/// The walk of the world's roots that is under way as it opens. It has a listing for each.
pub(crate) struct FirstScan(JoinHandle<Vec<Listing>>);

impl FirstScan {
    /// It has threads of its own, so that the loading of assets does not queue behind it.
    fn start(world: &World, folder: Arc<WorldFolder>, source: Arc<dyn WorldSource>, index: &Index) -> Result<Self> {
        // One core sets up what the index knows meanwhile.
        let threads = (rayon::current_num_threads() - usize::from(index.has_rows(Table::Actors)?)).max(1);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| EngineError::Threads(std::io::Error::other(error)))?;
        let roots = roots_of(world, &*source);
        let only = world.only_files.clone();
        let walk = move || {
            let _span = tracing::info_span!("scan").entered();
            roots.iter().map(|root| scan_root(&folder, root, only.as_deref(), &*source)).collect()
        };
        thread::Builder::new().spawn(move || parallel::on_pool(&pool, walk)).map(Self).map_err(EngineError::Threads)
    }
}

impl Sources {
    /// It has the actors as the index remembers them, until [`Self::finish_scan`].
    pub(crate) fn open(
        world: &World,
        folder: WorldFolder,
        formats: Formats,
        library: Arc<Library>,
        journal: &mut Journal,
    ) -> Result<(Self, FirstScan)> {
        let _span = tracing::info_span!("recall").entered();
        let folder = Arc::new(folder);
        let settings = settings_file::versions(&folder, &journal.index)?;
        let reads_all = exports_actors(&settings);
        let source = (formats.open_source)(&SourceRequest { world, settings, reads_all, library: &library });
        let roots = roots_of(world, &*source);
        let first_scan = FirstScan::start(world, folder.clone(), source.clone(), &journal.index)?;
        let actor_files = ActorFiles::recall(Table::Actors, journal)?;
        let level_source = source.level_source().unwrap_or(source.clone());
        let mut sources = Self {
            world: world.clone(),
            levels: Levels::open(level_source, folder.clone(), journal)?,
            roots,
            reads_all,
            folder,
            library,
            formats,
            source,
            settings: WorldSettings::default(),
            settings_files: Vec::new(),
            actor_files,
            scenes: Scenes::default(),
            assets: Assets::default(),
        };
        sources.read_settings(journal)?;
        Ok((sources, first_scan))
    }

    /// Reads the files that have changed since the index last knew them.
    pub(crate) fn finish_scan(&mut self, FirstScan(walk): FirstScan, journal: &mut Journal) -> Result<()> {
        let listings = walk.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let _span = tracing::info_span!("read actors").entered();
        let listings = self.roots.iter().map(String::as_str).zip(listings).collect();
        self.actor_files.reconcile(listings, &*self.source, &self.folder, journal)?;
        if self.source.context().is_some() {
            self.actor_files.retain(|path| self.roots.iter().any(|root| is_within(path, root)), journal)?;
        }
        if self.actor_files.names_other_layers { self.read_settings(journal) } else { Ok(()) }
    }

    pub(crate) fn folder(&self) -> &Arc<WorldFolder> {
        &self.folder
    }

    pub(crate) fn settings(&self) -> &WorldSettings {
        &self.settings
    }

    pub(crate) fn levels(&self) -> &Levels {
        &self.levels
    }

    pub(crate) fn assets(&self) -> &Assets {
        &self.assets
    }

    /// Placement says which levels and assets are in use.
    pub(crate) fn levels_mut(&mut self) -> &mut Levels {
        &mut self.levels
    }

    pub(crate) fn assets_mut(&mut self) -> &mut Assets {
        &mut self.assets
    }

    /// Whether the file at `path`, or one under it, has been read.
    pub(crate) fn knows(&self, path: &str) -> bool {
        let may_read = |alias: &String| self.knows_as_spelled(alias) || is_within(alias, &self.world.actors);
        self.knows_as_spelled(path) || self.folder.aliases_of(path).iter().any(may_read)
    }

    fn knows_as_spelled(&self, path: &str) -> bool {
        self.affects_settings(path)
            || self.actor_files.knows(path)
            || self.actor_files.dependents(path).next().is_some()
            || self.assets.knows(path)
            || self.levels.knows(path)
            || self.source.depends_on(path)
            || self.roots[1..].iter().any(|root| is_within(path, root) || is_within(root, path))
    }

    fn affects_settings(&self, path: &str) -> bool {
        is_within(SETTINGS_FILE, path) || self.settings_files.iter().any(|file| is_within(file, path))
    }

    /// Takes in whatever has become of these files and folders.
    pub(crate) fn look_at(&mut self, paths: &BTreeSet<String>, journal: &mut Journal) -> Result<()> {
        self.folder.forget_listings();
        let aliases = paths.iter().flat_map(|path| self.folder.aliases_of(path));
        let mut paths: BTreeSet<String> = aliases.chain(paths.iter().cloned()).collect();
        let mut affects_settings = paths.iter().any(|path| self.affects_settings(path));
        if affects_settings || paths.iter().any(|path| self.source.depends_on(path)) {
            affects_settings |= self.reopen_source(&mut paths, journal)?;
        }
        self.look_at_actors(&paths, journal)?;
        for path in &paths {
            self.assets.look_at(path);
            self.levels.look_at(path);
        }
        if affects_settings || self.actor_files.names_other_layers {
            self.read_settings(journal)?;
        }
        Ok(())
    }

    /// While this engine runs, actors have their content whether or not HLODs stand for them. Returns whether that is new.
    pub(crate) fn read_all(&mut self, journal: &mut Journal) -> Result<bool> {
        let is_new = !self.reads_all && self.source.context().is_some();
        if is_new {
            self.reads_all = true;
            self.look_at(&[SETTINGS_FILE.into()].into(), journal)?;
        }
        Ok(is_new)
    }

    /// Returns whether its files may now be read otherwise, and then adds them all to `paths`.
    fn reopen_source(&mut self, paths: &mut BTreeSet<String>, journal: &mut Journal) -> Result<bool> {
        let context = self.source.context();
        let settings = settings_file::versions(&self.folder, &journal.index)?;
        self.reads_all |= exports_actors(&settings);
        let request = SourceRequest { world: &self.world, settings, reads_all: self.reads_all, library: &self.library };
        self.source = (self.formats.open_source)(&request);
        if self.source.context() == context {
            return Ok(false);
        }
        self.roots = roots_of(&self.world, &*self.source);
        self.actor_files.retain(|path| self.roots.iter().any(|root| is_within(path, root)), journal)?;
        paths.extend(self.roots.iter().cloned());
        self.levels.change_source(self.source.level_source().unwrap_or(self.source.clone()));
        self.assets.check(self.assets.in_use().into_iter().map(|(id, ..)| id));
        Ok(true)
    }

    fn look_at_actors(&mut self, paths: &BTreeSet<String>, journal: &mut Journal) -> Result<()> {
        let dependents = paths.iter().flat_map(|path| self.actor_files.dependents(path));
        let paths: Vec<String> = dependents.map(String::from).chain(paths.iter().cloned()).collect();
        let mut listings = Vec::new();
        for top in &self.roots {
            let own = paths.iter().map(|path| if is_within(top, path) { top } else { path });
            let wanted: BTreeSet<&str> = own.filter(|path| is_within(path, top)).map(String::as_str).collect();
            let is_covered = |path: &str| path.match_indices('/').any(|(slash, _)| wanted.contains(&path[..slash]));
            let outermost: Vec<&str> = wanted.iter().copied().filter(|path| !is_covered(path)).collect();
            let list = |path| (path, scan(&self.folder, top, path, &*self.source));
            listings.extend(parallel::map(outermost, 64, list));
        }
        self.actor_files.reconcile(listings, &*self.source, &self.folder, journal)
    }

    /// Levels are read while actors are placed, and may name layers that the settings do not have yet.
    pub(crate) fn add_layers_of_levels(&mut self, journal: &mut Journal) -> Result<()> {
        if self.levels.take_names_other_layers() { self.read_settings(journal) } else { Ok(()) }
    }

    fn read_settings(&mut self, journal: &mut Journal) -> Result<()> {
        self.actor_files.names_other_layers = false;
        let pass = ReadPass::new(&self.folder);
        let named = [&self.actor_files.named_layers, &self.levels.files().named_layers];
        let base = self.source.base_settings(named, &pass, &journal.index)?;
        self.settings_files = base.as_ref().map(|base| base.files.clone()).unwrap_or_default();
        let settings = settings_file::read(base, &self.folder, journal)?;
        if settings.settings.model_conventions != self.settings.settings.model_conventions {
            self.assets.check(self.assets.in_use().into_iter().map(|(id, ..)| id));
            self.assets.check_after_their_loads();
        }
        if settings != self.settings {
            self.settings = settings;
        }
        Ok(())
    }

    pub(crate) fn take_changed_actors(&mut self) -> Vec<Guid> {
        let mut changed = std::mem::take(&mut self.actor_files.changed);
        changed.extend(self.scenes.refresh(&self.settings.settings.scenes, &mut self.assets, &self.library));
        changed
    }

    /// The descriptors that have this GUID. The first is the one that counts.
    pub(crate) fn claims(&self, guid: Guid) -> impl Iterator<Item = Node> {
        self.actor_files.claims.of(guid).chain(self.scenes.claims(guid))
    }

    pub(crate) fn prefetch_claims(&self, guids: &[Guid]) {
        self.actor_files.claims.prefetch(guids);
    }

    /// The label of the world's actor in the file at `path`.
    pub(crate) fn label_in(&self, path: &str) -> Option<String> {
        self.actor_files.actor_in(path)?.label.as_deref().map(String::from)
    }

    /// A job for the assets that were asked for or looked at, if there are any.
    pub(crate) fn take_load_job(&mut self, journal: &Journal) -> Result<Option<LoadJob>> {
        let due = self.assets.take_due(&journal.index)?;
        Ok((!due.is_empty()).then(|| self.load_job(due)))
    }

    fn load_job(&self, assets: KnownAssets) -> LoadJob {
        let loaders = self.source.mesh_loader().into_iter().chain(self.formats.mesh_loaders.iter().cloned()).collect();
        let conventions = Conventions::heeded_if(self.settings.settings.model_conventions);
        LoadJob { assets, loaders, folder: self.folder.clone(), library: self.library.clone(), conventions }
    }

    pub(crate) fn sweep(&self) -> SourceSweep {
        self.folder.forget_listings();
        let of_world = (Table::Actors, self.source.clone(), self.roots.clone());
        let of_levels = (Table::LevelActors, self.levels.source().clone(), self.levels.paths());
        let unreadable = self.actor_files.unreadable.iter().chain(&self.levels.files().unreadable).cloned().collect();
        SourceSweep { assets: self.load_job(self.assets.in_use()), actors: vec![of_world, of_levels], unreadable }
    }

    pub(crate) fn follow_up(&mut self, suspects: Suspects, journal: &mut Journal) -> Result<()> {
        self.assets.check(suspects.assets);
        self.assets.check_after_their_loads();
        self.look_at(&suspects.paths, journal)
    }
}

/// The world's own folder comes first.
fn roots_of(world: &World, source: &dyn WorldSource) -> Vec<String> {
    [world.actors.clone()].into_iter().chain(source.other_roots()).collect()
}

/// It goes by the newest version of `world.toml` that can be read.
fn exports_actors(versions: &[Vec<u8>]) -> bool {
    let exports = versions.iter().find_map(|bytes| read_exports(bytes).ok());
    exports.is_some_and(|exports| exports.iter().any(|export| export.options.has_actors()))
}
