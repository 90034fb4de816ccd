//! The engine's state, and the path of a change through it: file → descriptor → cell → recipe → bake → event.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use salsa::Setter;
use wpd_base::Blob;
use wpd_cache::{CacheError, Files, Index, Table};
use wpd_scene::Library;
use wpd_world::{ACTORS_FOLDER, SETTINGS_FILE};

use crate::cells::Cells;
use crate::db::{Database, HlodId, Query, SettingsInput, settings};
use crate::exports::Exports;
use crate::hlods::Hlods;
use crate::placing::{Instances, KeptBounds, Links};
use crate::problems::Problems;
use crate::scheduler::{Scheduler, Work};
use crate::sources::{ActorFiles, Assets, Levels, Scenes, is_within, read_settings_file};
use crate::{Backend, BackendInUse, Demand, Event, Finished, Result};

#[derive(Clone, Debug)]
pub struct Options {
    /// Threads that bake.
    pub jobs: usize,
    /// Bytes of decoded meshes, images and pieces to keep.
    pub memory: u64,
    /// Bake at low priority.
    pub background: bool,
    pub backend: Backend,
    /// Whether the programs that `world.toml` names may run.
    pub allow_commands: bool,
    /// Outside the world, where the exports that `world.toml` names may go.
    pub allowed_folders: Vec<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            jobs: std::thread::available_parallelism().map_or(1, usize::from),
            memory: 1 << 30,
            background: false,
            backend: Backend::Cpu,
            allow_commands: false,
            allowed_folders: Vec::new(),
        }
    }
}

impl Options {
    /// Holds the threads that read files to `jobs` too, and with them the memory that decoding takes. Once a process.
    pub fn limit_readers(&self) {
        let _ = rayon::ThreadPoolBuilder::new().num_threads(self.jobs).build_global();
    }
}

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error(transparent)]
    Cache(#[from] CacheError),
    #[error("cannot start a thread: {0}")]
    Threads(String),
    /// A request cannot be met, such as one that names nothing. The engine is unharmed.
    #[error("{0}")]
    Refused(String),
}

impl EngineError {
    pub fn is_index_damage(&self) -> bool {
        matches!(self, Self::Cache(CacheError::Discarded(_)))
    }
}

pub struct Engine {
    pub(crate) root: PathBuf,
    pub(crate) allow_commands: bool,
    pub(crate) db: Database,
    pub(crate) index: Index,
    pub(crate) files: Arc<Files>,
    pub(crate) library: Arc<Library>,
    pub(crate) scheduler: Scheduler,
    pub(crate) actor_files: ActorFiles,
    pub(crate) levels: Levels,
    pub(crate) scenes: Scenes,
    pub(crate) exports: Exports,
    pub(crate) instances: Instances,
    pub(crate) links: Links,
    pub(crate) kept_bounds: KeptBounds,
    pub(crate) assets: Assets,
    pub(crate) cells: Cells,
    pub(crate) hlods: Hlods,
    pub(crate) problems: Problems,
    pub(crate) wanted: Demand,
    pub(crate) events: Vec<Event>,
    /// Counts the looks at the world, so that later saves outrank earlier ones.
    pub(crate) saves: u64,
    pub(crate) owes_idle: bool,
    /// As last announced.
    pub(crate) backend_in_use: Option<BackendInUse>,
    /// Blobs that bakes have missed. Each earns one recovery, so that one which cannot be made again ends in a failure.
    pub(crate) missed: BTreeSet<(HlodId, Blob)>,
}

impl Engine {
    /// Reads the world as it is now. The caller holds the cache's lock, and passes each `Finished` to [`Self::finish`].
    pub fn open(
        root: &Path,
        options: &Options,
        on_finished: impl Fn(Finished) + Send + Sync + 'static,
    ) -> Result<Self> {
        let span = tracing::info_span!("scan").entered();
        let folder = wpd_cache::prepare_folder(root)?;
        let (mut index, files) = (Index::open(&folder)?, Arc::new(Files::open(&folder)?));
        let library = Arc::new(Library::new(files.clone(), options.memory));
        let (db, mut problems, mut hlods) = (Database::default(), Problems::default(), Hlods::default());
        let (settings, broken) = read_settings_file(root, &index, &mut problems)?;
        SettingsInput::new(&db, Arc::new(settings), broken);
        index.for_each(Table::Hlods, |name, taken| drop(hlods.left_over.insert(name.into(), taken)))?;
        let mut engine = Self {
            root: root.to_owned(),
            allow_commands: options.allow_commands,
            actor_files: ActorFiles::open(root, &mut index, &db, &mut problems)?,
            levels: Levels::open(&index, &mut problems)?,
            scenes: Scenes::default(),
            exports: Exports::new(&options.allowed_folders),
            instances: Instances::default(),
            links: Links::default(),
            scheduler: Scheduler::new(library.clone(), options, Box::new(on_finished))?,
            assets: Assets::default(),
            cells: Cells::default(),
            wanted: Demand::NOTHING,
            events: Vec::new(),
            saves: 0,
            owes_idle: true,
            backend_in_use: None,
            missed: BTreeSet::new(),
            kept_bounds: KeptBounds::open(&index)?,
            db,
            index,
            files,
            library,
            hlods,
            problems,
        };
        drop(span);
        engine.use_backend(options.backend)?;
        engine.place(Vec::new())?;
        engine.settle()?;
        Ok(engine)
    }

    /// Whether the engine has read the file at `path`, or one under it.
    pub fn knows(&self, path: &str) -> bool {
        let is_source =
            || self.actor_files.knows(path) || self.assets.knows(path) || self.levels.knows(&self.root, path);
        path.is_empty() || path == SETTINGS_FILE || is_source()
    }

    /// Takes in whatever has become of these files and folders. They are from the world's root, which is "".
    pub fn look_at(&mut self, paths: &BTreeSet<String>) -> Result<()> {
        self.saves += 1;
        let mut to_place = Vec::new();
        if paths.contains("") || paths.contains(SETTINGS_FILE) {
            let (new, broken) = read_settings_file(&self.root, &self.index, &mut self.problems)?;
            let input = SettingsInput::get(&self.db);
            if new != *settings(&self.db) || broken != input.broken(&self.db) {
                input.set_settings(&mut self.db).to(Arc::new(new));
                input.set_broken(&mut self.db).to(broken);
                self.exports.is_due = true;
                to_place.extend(self.cells.actors().map(|member| member.actor.guid));
            }
        }
        let is_covered = |path: &str| path.match_indices('/').any(|(slash, _)| paths.contains(&path[..slash]));
        let outermost =
            paths.iter().map(String::as_str).filter(|path| is_within(path, ACTORS_FOLDER) && !is_covered(path));
        let actor_paths: Vec<&str> = if paths.contains("") { vec![ACTORS_FOLDER] } else { outermost.collect() };
        self.actor_files.look_at(&self.root, &actor_paths, &self.index, &self.db, &mut self.problems)?;
        for path in paths {
            self.assets.look_at(path);
            self.levels.look_at(path);
        }
        self.place(to_place)?;
        self.settle()
    }

    /// Looks again at what no event tells of: the cache's own files, and assets that could not be stored.
    pub fn recheck(&mut self) -> Result<()> {
        self.recover()?;
        self.exports.is_due = true;
        self.settle()
    }

    pub fn finish(&mut self, finished: Finished) -> Result<()> {
        match finished.0 {
            Work::Bake(bake) => self.take_in(*bake)?,
            Work::Exports(outcomes) => self.take_in_exports(outcomes),
        }
        self.settle()
    }

    /// Stops the bakes and closes the index, but frees nothing else: for a large world that takes longer than to open it.
    pub fn abandon(self) {
        let Self { scheduler, index, db, actor_files, assets, cells, hlods, library, .. } = self;
        drop((scheduler, index));
        std::mem::forget((db, actor_files, assets, cells, hlods, library));
    }

    /// For the bakes that start from now on.
    pub fn use_backend(&mut self, backend: Backend) -> Result<()> {
        self.scheduler.use_backend(backend)
    }

    pub fn backend_in_use(&self) -> Option<&BackendInUse> {
        self.backend_in_use.as_ref()
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// The work done since the last call. The first call starts the log.
    pub fn take_query_log(&self) -> Vec<Query> {
        self.db.take_log()
    }

    /// Follows what changed through to the queue of bakes, and commits before any event can be seen.
    pub(crate) fn settle(&mut self) -> Result<()> {
        self.run_setup()?;
        self.review_hlods()?;
        self.scheduler.start_more()?;
        self.start_exports()?;
        self.problems.announce(&mut self.events);
        if !self.wanted.is_nothing() {
            self.delete_left_over()?;
            if self.hlods.stale.is_empty() && !self.owes_exports() && std::mem::take(&mut self.owes_idle) {
                self.events.push(Event::Idle);
            }
        }
        Ok(self.index.commit()?)
    }

    /// After files of the cache were lost: stores the sources again, and returns the HLODs that lost their results.
    pub(crate) fn recover(&mut self) -> Result<Vec<String>> {
        self.assets.look_at("");
        self.place(Vec::new())?;
        self.drop_lost_results()
    }
}
