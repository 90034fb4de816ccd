//! The options of every command, and what they mean to the engine. Their doc comments are the help text.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use wpd_daemon::Watching;
use wpd_engine::{Backend, Location, Options, Sharing, World};

use crate::paths;

const SHARED_CACHE: &str = "WPD_SHARED_CACHE";
const OODLE: &str = "WPD_OODLE";

#[derive(Args, Clone)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Global {
    /// The world's folder, or an Unreal project's [default: found upward from here]
    #[arg(short = 'C', global = true, value_name = "WORLD")]
    pub(crate) world: Option<PathBuf>,
    /// In an Unreal project, which map, such as /Game/Maps/Town [default: the only one]
    #[arg(long, global = true)]
    pub(crate) map: Option<String>,
    /// An Unreal installation, or its Oodle library [default: $WPD_OODLE, or the one that the project names]
    #[arg(long, global = true, value_name = "PATH")]
    oodle: Option<PathBuf>,
    /// Print JSON alone on standard output
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Threads that read and bake [default: one for each core]
    #[arg(short, long, global = true, value_name = "N")]
    pub(crate) jobs: Option<NonZeroUsize>,
    /// Decoded meshes, textures and pieces to keep in memory
    #[arg(long, global = true, value_name = "MiB", default_value = "1024")]
    pub(crate) memory: NonZeroU32,
    /// Where textures are baked; `auto` takes a GPU once a daemon has measured it to be faster [default: auto]
    #[arg(long, global = true, value_parser = by_name::<Backend>())]
    pub(crate) backend: Option<Backend>,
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
    pub(crate) shared_write: bool,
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

/// Parses an enum of another crate, which knows nothing of clap, by the names of its variants.
pub(crate) fn by_name<T>() -> impl TypedValueParser<Value = T>
where
    T: strum::VariantNames + std::str::FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}

impl Global {
    pub(crate) fn find_world(&self) -> Result<World> {
        paths::find_world(self.world.as_deref(), self.map.as_deref())
    }

    /// These are the options for a command that is of no use without a shared cache.
    pub(crate) fn for_farm(&self) -> Result<Self> {
        self.required_sharing("a farm build")?;
        Ok(Self { shared_write: true, trace: None, ..self.clone() })
    }

    pub(crate) fn required_sharing(&self, purpose: &str) -> Result<Sharing> {
        self.sharing()?
            .with_context(|| format!("{purpose} needs a shared cache; give --shared-cache, or set {SHARED_CACHE}"))
    }

    fn sharing(&self) -> Result<Option<Sharing>> {
        let named = self.shared_cache.clone().or_else(|| std::env::var(SHARED_CACHE).ok());
        let Some(text) = named.filter(|text| !text.is_empty() && text != "none") else {
            ensure!(!self.shared_write, "--shared-write needs --shared-cache, or {SHARED_CACHE}");
            return Ok(None);
        };
        let location = text.parse().map_err(anyhow::Error::msg).context("cannot use the shared cache")?;
        if let (Location::Folder(folder), true) = (&location, self.shared_write) {
            paths::check_writable(folder)?;
        }
        let timeout = Duration::from_secs(self.shared_timeout.get().into());
        Ok(Some(Sharing { location, writable: self.shared_write, timeout }))
    }

    fn oodle(&self) -> Result<Option<PathBuf>> {
        let named = self.oodle.clone().or_else(|| std::env::var_os(OODLE).map(PathBuf::from));
        Ok(named.filter(|path| !path.as_os_str().is_empty()).map(std::path::absolute).transpose()?)
    }

    pub(crate) fn options(&self, background: bool) -> Result<Options> {
        let defaults = Options::default();
        Ok(Options {
            jobs: self.jobs.map_or(defaults.jobs, usize::from),
            memory: u64::from(self.memory.get()) << 20,
            backend: self.backend.unwrap_or(Backend::Auto),
            background,
            is_one_shot: !background,
            allow_commands: self.allow_commands,
            allowed_folders: self.allow_folder.clone(),
            cache_size: u64::from(self.cache_size) << 20,
            sharing: self.sharing()?,
            oodle: self.oodle()?,
            release_freed_memory: crate::allocator::release_freed_memory,
        })
    }

    pub(crate) fn watching(&self) -> Watching {
        Watching { poll: self.poll, sweep: self.sweep.map(|seconds| Duration::from_secs(seconds.into())) }
    }

    /// The flags that give another process the same options.
    pub(crate) fn engine_flags(&self) -> Result<Vec<OsString>> {
        let mut flags = vec!["--memory".into(), self.memory.to_string().into()];
        flags.extend(self.jobs.into_iter().flat_map(|jobs| ["--jobs".into(), jobs.to_string().into()]));
        flags.extend(self.backend.iter().flat_map(|backend| ["--backend".into(), backend.to_string().into()]));
        flags.push(format!("--cache-size={}", self.cache_size).into());
        let location = self.sharing()?.map_or("none".into(), |sharing| sharing.location.to_string());
        flags.push(format!("--shared-cache={location}").into());
        flags.push(format!("--shared-timeout={}", self.shared_timeout).into());
        flags.extend(self.shared_write.then(|| "--shared-write".into()));
        flags.extend(self.oodle()?.into_iter().flat_map(|path| ["--oodle".into(), path.into()]));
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
