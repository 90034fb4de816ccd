//! The command line. Its doc comments are the help text.

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use wpd_daemon::RebuildRequest;

use crate::commands::background::DaemonCommand;
use crate::commands::exchange::{ExportArgs, ImportArgs, SchemaName, TileArgs};
use crate::commands::farm::{BuilderArgs, FarmArgs, FinalizeArgs, PlanArgs};
use crate::commands::gc::GcArgs;
use crate::commands::groups::{CombineArgs, SplitArgs};
use crate::commands::quality::{MeasuringArgs, PreviewArgs, ReportArgs, StatsArgs};
use crate::commands::selectors::Selectors;
use crate::commands::streaming::{MapArgs, SimulateArgs};
use crate::global::Global;

const EXIT_STATUS: &str = "Exit status: 0 fine; 1 the world has errors or a check failed; 2 wpd could not run.";

fn settings_help() -> String {
    let heading = format!("Settings of an [[hlod_layer]] in world.toml. {}\n", wpd_world::BUDGETS);
    wpd_world::layer_settings().fold(heading, |text, (line, meaning)| text + &format!("  {line}\n      {meaning}\n"))
}

/// Keeps the HLODs of a large game world fresh as you save.
#[derive(Parser)]
#[command(
    name = "wpd",
    version,
    after_help = format!("`wpd --help` also lists the settings and budgets of a layer.\n\n{EXIT_STATUS}"),
    after_long_help = format!("{}\n{EXIT_STATUS}", settings_help())
)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pub(crate) global: Global,
    #[command(subcommand)]
    pub(crate) command: Command,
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
    /// Split a glTF, FBX, OBJ or USD scene into actors and shared meshes; creates the world if there is none
    Import(ImportArgs),
    /// Write the HLODs, the cells and a manifest for an engine
    Export(ExportArgs),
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
    Rebuild(RebuildArgs),
    /// Split what is stale into workloads for a farm, and write their manifest
    Plan(PlanArgs),
    /// Adopt what a manifest's builders have baked, or name what is missing
    Finalize(FinalizeArgs),
    /// Plan, bake on Slurm, and finalize
    Farm(FarmArgs),
    /// Say which HLODs a build would create, reuse, dirty and delete
    Setup,
    /// Delete HLODs' artifacts, so that the next build makes them again
    Delete(Selectors),
    /// Show how wrong the HLODs look and what they cost to draw, beside their sources
    Stats(StatsArgs),
    /// Fail if anything is stale, broken or over its layer's budget
    #[command(after_long_help = settings_help())]
    Check(MeasuringArgs),
    /// Write one HTML page with the worst HLODs, their pictures, and the costs by layer
    Report(ReportArgs),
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
        /// An HLOD's name or label, a cell's name, or an actor's GUID, label or path
        subject: String,
    },
    /// Draw HLODs beside their sources, from the distance at which they take over
    Preview(PreviewArgs),
    /// Fly through the world in a browser, and watch saves arrive; starts the daemon if need be
    View {
        /// Only print the address
        #[arg(long)]
        no_open: bool,
    },
    /// Draw the streaming grids from above
    Map(MapArgs),
    /// Fly a path, and compare what streaming costs with HLODs and without
    Simulate(SimulateArgs),
    /// Split a heightmap into landscape actors
    Tile(TileArgs),
    /// Freeze some actors into one
    Combine(CombineArgs),
    /// Restore the actors that one was combined from
    Split(SplitArgs),
    /// Check the cache against its hashes, and drop what is damaged
    Verify,
    /// Drop from the cache what is not current
    Gc(GcArgs),
    /// Print a JSON Schema
    Schema { of: SchemaName },
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub(crate) struct RebuildArgs {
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
    pub(crate) builder: BuilderArgs,
}

impl RebuildArgs {
    pub(crate) fn request(self, global: &Global) -> RebuildRequest {
        let Self { selectors, force, report_only, rescan, .. } = self;
        let selection = selectors.into();
        let backend = global.backend;
        RebuildRequest { selection, force, report_only, rescan, backend, publish: global.shared_write }
    }
}
