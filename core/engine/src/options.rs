//! How an engine runs, as opposed to what the world says.

use std::path::PathBuf;

use wpd_cache::Sharing;

use crate::backend::Backend;

#[derive(Clone, Debug, smart_default::SmartDefault)]
pub struct Options {
    /// Threads that bake.
    #[default(std::thread::available_parallelism().map_or(1, usize::from))]
    pub jobs: usize,
    /// Bytes of decoded meshes, images and pieces to keep.
    #[default(1 << 30)]
    pub memory: u64,
    /// Bake at low priority.
    pub background: bool,
    /// No save is expected, so what only another bake of the same cell could use is not kept in memory.
    pub is_one_shot: bool,
    #[default(Backend::Cpu)]
    pub backend: Backend,
    /// Whether the programs that `world.toml` names may run.
    pub allow_commands: bool,
    /// The world's links may lead to these folders outside it, and the exports that `world.toml` names may go there.
    pub allowed_folders: Vec<PathBuf>,
    /// Bytes of files in the cache, beyond which the least recently used go.
    #[default(10 << 30)]
    pub cache_size: u64,
    pub sharing: Option<Sharing>,
    /// The Oodle library, or an Unreal installation that has it.
    pub oodle: Option<PathBuf>,
    /// It has the program's allocator return what has been freed to the system.
    #[default(|| ())]
    pub release_freed_memory: fn(),
}

impl Options {
    /// Holds the threads that read files to `jobs` too, and with them the memory that decoding takes. Once a process.
    pub fn limit_readers(&self) {
        let _ = rayon::ThreadPoolBuilder::new().num_threads(self.jobs).build_global();
    }
}
