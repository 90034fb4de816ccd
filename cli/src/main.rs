//! The `wpd` binary: arguments, printing, and calls to Slurm.

mod allocator;
mod arguments;
mod asking;
mod commands;
mod console;
mod global;
mod live;
mod paths;
mod signals;
mod text;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use serde_json::json;
use tracing_subscriber::prelude::*;
use wpd_daemon::{Daemon, Request};

use arguments::{Arguments, Command};
use asking::{COULD_NOT_RUN, ask};
use commands::watch::watch;
use commands::{background, create, exchange, streaming};
use global::Global;

/// It is no command of the user's, so it stays out of the help and the completions.
const PROBE: &str = "--probe-usd-layer";

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == PROBE) {
        return wpd_formats::probe_usd_layer();
    }
    allocator::keep_freed_memory_between_bakes();
    wpd_formats::probe_usd_layers_with(PROBE);
    let Arguments { global, command } = Arguments::parse();
    let printed = |status| console::take_failure().map_or(Ok(status), Err).context("cannot write the output");
    run(&global, command).and_then(printed).unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "wpd: {error:#}");
        if global.json {
            console::print_json(&json!({ "error": format!("{error:#}") }));
        }
        ExitCode::from(COULD_NOT_RUN)
    })
}

fn run(global: &Global, command: Command) -> Result<ExitCode> {
    // A daemon that is started in the background writes the trace itself.
    let _trace =
        global.trace.as_deref().filter(|_| !matches!(command, Command::Daemon(_))).map(start_trace).transpose()?;
    let request = match command {
        Command::Init { folder } => return create::init(global, folder),
        Command::Demo { folder, once, no_open } => return create::demo(global, folder, once, no_open),
        Command::View { no_open } => return streaming::view(global, &global.find_world()?, no_open),
        Command::Map(map) => return streaming::map(global, &global.find_world()?, map),
        Command::Simulate(simulate) => simulate.request(),
        Command::Watch => {
            let world = global.find_world()?;
            return watch(global, &world, &Daemon::new(&world, &global.options(true)?)?, None);
        }
        Command::Daemon(command) => return background::run(global, &global.find_world()?, command),
        Command::Preview(preview) => return preview.run(global, &global.find_world()?),
        Command::Tile(tile) => return exchange::tile(global, &global.find_world()?.root, &tile.into()),
        Command::Combine(combine) => return combine.run(global, &global.find_world()?.root),
        Command::Split(split) => return split.run(global, &global.find_world()?.root),
        Command::Import(import) => return exchange::import(global, import),
        Command::Schema { of } => return Ok(exchange::schema(of)),
        Command::Completions { shell } => return Ok(completions(shell)),
        Command::Export(export) => export.request()?,
        Command::Status => Request::Status,
        Command::List => Request::List,
        Command::Actors => Request::Actors,
        Command::Cells => Request::Cells,
        Command::Explain { subject } => Request::Explain(subject),
        Command::Verify => Request::Verify,
        Command::Gc(gc) => return gc.run(global, &global.find_world()?),
        Command::Pause { seconds } => return background::pause(global, &global.find_world()?, Some(seconds.get())),
        Command::Resume => return background::pause(global, &global.find_world()?, None),
        Command::Setup => Request::Setup,
        Command::Audit => Request::Audit,
        Command::Check(measurements) => Request::Check(measurements.measuring()),
        Command::Delete(selectors) => Request::Delete(selectors.into()),
        Command::Collision { cells } => Request::Collision(cells),
        Command::Stats(stats) => return stats.run(global, &global.find_world()?),
        Command::Report(report) => return report.run(global, &global.find_world()?),
        Command::Plan(plan) => return plan.run(&global.for_farm()?, &global.find_world()?),
        Command::Finalize(finalize) => return finalize.run(&global.for_farm()?, &global.find_world()?),
        Command::Farm(farm) => return farm.run(&global.for_farm()?, &global.find_world()?),
        Command::Rebuild(rebuild) if rebuild.builder.is_asked_for() => {
            return rebuild.builder.run(&global.for_farm()?, &global.find_world()?);
        }
        Command::Rebuild(rebuild) => Request::Rebuild(rebuild.request(global)),
    };
    ask(global, &global.find_world()?, &request)
}

fn completions(shell: clap_complete::Shell) -> ExitCode {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "wpd", &mut script);
    console::print(&String::from_utf8_lossy(&script));
    ExitCode::SUCCESS
}

/// The trace is complete once the guard is dropped.
fn start_trace(path: &Path) -> Result<tracing_chrome::FlushGuard> {
    paths::check_writable(path)?;
    let file = std::fs::File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    let (layer, guard) = tracing_chrome::ChromeLayerBuilder::new().writer(file).include_locations(false).build();
    let ours = tracing_subscriber::filter::filter_fn(|metadata| metadata.target().starts_with("wpd"));
    tracing_subscriber::registry().with(layer.with_filter(ours)).init();
    Ok(guard)
}
