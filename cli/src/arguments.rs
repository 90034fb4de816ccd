//! The command line. Its doc comments are the help text.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Parser, Subcommand, ValueEnum};
use wpd_daemon::{RebuildRequest, Watching};
use wpd_engine::{Backend, Location, Options, Selection, Sharing};

use crate::exchange::{Export, Import, SchemaName, Tile};
use crate::farm::{Builder, Farm, Finalize, Plan};
use crate::streaming::{Map, Simulate};

const SHARED_CACHE: &str = "WPD_SHARED_CACHE";

/// Keeps the HLODs of a large game world fresh as you save.
#[derive(Parser)]
#[command(
    name = "wpd",
    version,
    after_help = "Exit status: 0 fine; 1 the world has errors or a check failed; 2 wpd could not run."
)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pub(crate) global: Global,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Global {
    /// The world's folder, or an Unreal project's [default: found upward from here]
    #[arg(short = 'C', global = true, value_name = "WORLD")]
    pub(crate) world: Option<PathBuf>,
    /// In an Unreal project, which map, such as /Game/Maps/Town [default: the only one]
    #[arg(long, global = true)]
    pub(crate) map: Option<String>,
    /// Print JSON alone on standard output
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Threads that read and bake [default: one for each core]
    #[arg(short, long, global = true, value_name = "N")]
    pub(crate) jobs: Option<NonZeroUsize>,
    /// Decoded meshes, textures and pieces to keep in memory
    #[arg(long, global = true, value_name = "MiB", default_value = "1024")]
    pub(crate) memory: NonZeroU32,
    /// Where textures are baked; `auto` takes a real GPU, and otherwise the CPU [default: auto]
    #[arg(long, global = true, value_enum)]
    backend: Option<BackendName>,
    /// Let the programs that world.toml names as a `rebuild_command` run; only for a world that you trust
    #[arg(long, global = true)]
    allow_commands: bool,
    /// Let the world's symbolic links, and the exports that world.toml names, lead to this folder outside it
    #[arg(long, global = true, value_name = "FOLDER")]
    allow_folder: Vec<PathBuf>,
    /// The size of the cache, beyond which what was used longest ago is dropped
    #[arg(long, global = true, value_name = "MiB", default_value = "10240")]
    cache_size: u32,
    /// The team's cache, a folder or s3://BUCKET/PREFIX, or `none` [default: $WPD_SHARED_CACHE]
    #[arg(long, global = true, value_name = "LOCATION")]
    shared_cache: Option<String>,
    /// Publish to the shared cache, as well as read it
    #[arg(long, global = true)]
    shared_write: bool,
    /// How long the shared cache may take to answer
    #[arg(long, global = true, value_name = "SECONDS", default_value = "5")]
    shared_timeout: NonZeroU32,
    /// Have the daemon poll the files, where the system reports no changes, as on a network drive
    #[arg(long, global = true)]
    poll: bool,
    /// How often the daemon looks at every file; 0 is never [default: 300, or 1 with --poll]
    #[arg(long, global = true, value_name = "SECONDS")]
    sweep: Option<u32>,
    /// Write a Chrome trace of this process
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) trace: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum BackendName {
    Auto,
    Cpu,
    Gpu,
}

impl Global {
    /// None unless it was given.
    fn backend(&self) -> Option<Backend> {
        self.backend.map(|name| match name {
            BackendName::Auto => Backend::Auto,
            BackendName::Cpu => Backend::Cpu,
            BackendName::Gpu => Backend::Gpu,
        })
    }

    /// For a command that is of no use without a shared cache.
    pub(crate) fn for_farm(&self) -> Result<Self> {
        if self.sharing()?.is_none() {
            bail!("a farm build needs a shared cache; give --shared-cache, or set {SHARED_CACHE}");
        }
        Ok(Self { shared_write: true, trace: None, ..self.clone() })
    }

    fn sharing(&self) -> Result<Option<Sharing>> {
        let named = self.shared_cache.clone().or_else(|| std::env::var(SHARED_CACHE).ok());
        let Some(text) = named.filter(|text| !text.is_empty() && text != "none") else {
            ensure!(!self.shared_write, "--shared-write needs --shared-cache, or {SHARED_CACHE}");
            return Ok(None);
        };
        let location = text.parse().map_err(anyhow::Error::msg).context("cannot use the shared cache")?;
        if let (Location::Folder(folder), true) = (&location, self.shared_write) {
            crate::create::check_writable(folder)?;
        }
        let timeout = Duration::from_secs(self.shared_timeout.get().into());
        Ok(Some(Sharing { location, writable: self.shared_write, timeout }))
    }

    pub(crate) fn options(&self, background: bool) -> Result<Options> {
        let defaults = Options::default();
        Ok(Options {
            jobs: self.jobs.map_or(defaults.jobs, usize::from),
            memory: u64::from(self.memory.get()) << 20,
            backend: self.backend().unwrap_or(Backend::Auto),
            background,
            allow_commands: self.allow_commands,
            allowed_folders: self.allow_folder.clone(),
            cache_size: u64::from(self.cache_size) << 20,
            sharing: self.sharing()?,
        })
    }

    pub(crate) fn watching(&self) -> Watching {
        Watching { poll: self.poll, sweep: self.sweep.map(|seconds| Duration::from_secs(seconds.into())) }
    }

    /// The flags that give another process the same options.
    pub(crate) fn engine_flags(&self) -> Result<Vec<OsString>> {
        let mut flags = vec!["--memory".into(), self.memory.to_string().into()];
        flags.extend(self.jobs.into_iter().flat_map(|jobs| ["--jobs".into(), jobs.to_string().into()]));
        let backend = self.backend.and_then(|name| name.to_possible_value());
        flags.extend(backend.iter().flat_map(|name| ["--backend".into(), name.get_name().into()]));
        flags.push(format!("--cache-size={}", self.cache_size).into());
        let location = self.sharing()?.map_or("none".into(), |sharing| sharing.location.to_string());
        flags.extend([
            format!("--shared-cache={location}").into(),
            format!("--shared-timeout={}", self.shared_timeout).into(),
        ]);
        flags.extend(self.shared_write.then(|| "--shared-write".into()));
        flags.extend(self.poll.then(|| "--poll".into()));
        flags.extend(self.sweep.map(|seconds| format!("--sweep={seconds}").into()));
        flags.extend(self.allow_commands.then(|| "--allow-commands".into()));
        for folder in &self.allow_folder {
            flags.extend(["--allow-folder".into(), std::path::absolute(folder)?.into()]);
        }
        if let Some(trace) = &self.trace {
            flags.extend(["--trace".into(), std::path::absolute(trace)?.into()]);
        }
        Ok(flags)
    }
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Generate a small town, build it, and keep watching it
    Demo {
        /// Where it goes; a town that is there already is used as it is [default: wpd-demo]
        folder: Option<PathBuf>,
        /// Exit once it is built
        #[arg(long)]
        once: bool,
        /// Do not open the live view in a browser
        #[arg(long)]
        no_open: bool,
    },
    /// Create an empty world
    Init {
        /// [default: the current folder]
        folder: Option<PathBuf>,
    },
    /// Split a glTF scene into actors and shared meshes; creates the world if there is none
    Import(Import),
    /// Write the HLODs, the cells and a manifest for an engine
    Export(Export),
    /// Keep every HLOD fresh, in the foreground
    Watch,
    /// Keep every HLOD fresh, in the background
    #[command(subcommand)]
    Daemon(DaemonCommand),
    /// Have the daemon start no work, as while a script syncs many files
    Pause {
        /// It resumes by itself after this long, in case the script has died
        #[arg(long = "for", value_name = "SECONDS", default_value = "1800")]
        seconds: NonZeroU32,
    },
    /// End a pause
    Resume,
    /// Make the HLODs fresh, and wait for it
    Rebuild(Rebuild),
    /// Split what is stale into workloads for a farm, and write their manifest
    Plan(Plan),
    /// Adopt what a manifest's builders have baked, or name what is missing
    Finalize(Finalize),
    /// Plan, bake on Slurm, and finalize
    Farm(Farm),
    /// Say which HLODs a build would create, reuse, dirty and delete
    Setup,
    /// Delete HLODs' artifacts, so that the next build makes them again
    Delete(Selectors),
    /// Show what the HLODs cost to draw, beside their sources
    Stats {
        #[command(flatten)]
        selectors: Selectors,
        /// Print a row for each HLOD as CSV
        #[arg(long, conflicts_with = "json")]
        csv: bool,
    },
    /// Fail if anything is stale, broken or over its layer's budget
    Check,
    /// Fail if any HLOD that Unreal built is out of date
    Audit,
    /// Make the cells' collision artifacts, and list them
    Collision {
        /// Names of cells; `*` matches any text [default: all]
        #[arg(value_name = "CELL")]
        cells: Vec<String>,
    },
    /// Count actors and HLODs, and show the problems
    Status,
    /// List the HLODs
    List,
    /// List the actors
    Actors,
    /// List the streaming cells
    Cells,
    /// Say why an HLOD was or will be rebuilt, or where an actor went and why
    Explain {
        /// An HLOD's name or label, or an actor's GUID, label or path
        subject: String,
    },
    /// Draw an HLOD beside its sources, from the distance at which it takes over
    Preview {
        /// An HLOD's name or label, or an actor's GUID, label or path
        subject: String,
        /// The PNG file to write [default: named after the HLOD, in the current folder]
        #[arg(short, long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Fly through the world in a browser, and watch saves arrive; starts the daemon if need be
    View {
        /// Only print the address
        #[arg(long)]
        no_open: bool,
    },
    /// Draw the streaming grids from above
    Map(Map),
    /// Fly a path, and compare what streaming costs with HLODs and without
    Simulate(Simulate),
    /// Split a heightmap into landscape actors
    Tile(Tile),
    /// Check the cache against its hashes, and drop what is damaged
    Verify,
    /// Drop from the cache what is not current
    Gc {
        /// Keep what was used most recently, up to this size in all
        #[arg(long, value_name = "MiB", default_value = "0")]
        to: u32,
    },
    /// Print a JSON Schema
    Schema { of: SchemaName },
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub(crate) enum DaemonCommand {
    /// Start it, unless it is running
    Start,
    /// Stop it, and wait until it has
    Stop,
    /// Show what it has printed
    Logs {
        /// How many of the last lines
        #[arg(short = 'n', long, default_value = "100")]
        lines: usize,
        /// Go on showing new lines until it stops
        #[arg(short, long)]
        follow: bool,
    },
}

#[derive(Args)]
pub(crate) struct Selectors {
    /// HLODs by name or label; actors by GUID, label or path, or by a file that they draw. `*` matches any text [default: everything]
    #[arg(value_name = "SELECTOR")]
    patterns: Vec<String>,
    /// Only this layer's HLODs
    #[arg(long)]
    layer: Option<String>,
}

impl From<Selectors> for Selection {
    fn from(Selectors { patterns, layer }: Selectors) -> Self {
        Self { patterns, layer }
    }
}

#[derive(Args)]
pub(crate) struct Rebuild {
    #[command(flatten)]
    selectors: Selectors,
    /// Bake from scratch, even what is fresh
    #[arg(long)]
    force: bool,
    /// Say what would be done and why, and do nothing
    #[arg(long)]
    report_only: bool,
    /// Have a running daemon walk the files, where the system may not report changes
    #[arg(long)]
    rescan: bool,
    #[command(flatten)]
    pub(crate) builder: Builder,
}

impl Rebuild {
    pub(crate) fn request(self, global: &Global) -> RebuildRequest {
        let Self { selectors, force, report_only, rescan, .. } = self;
        RebuildRequest {
            selection: selectors.into(),
            force,
            report_only,
            rescan,
            backend: global.backend(),
            publish: global.shared_write,
        }
    }
}
