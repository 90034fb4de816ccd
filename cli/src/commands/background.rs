//! `wpd daemon`: runs `wpd watch` as a process of its own, with its output in the cache folder.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use serde_json::json;
use wpd_daemon::{daemon_answers, pause_daemon, running_daemon, stop_daemon};
use wpd_engine::World;

use crate::console::{self, print_either};
use crate::global::Global;

const MAX_LOG_BYTES: u64 = 8 << 20;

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

pub(crate) fn run(global: &Global, world: &World, command: DaemonCommand) -> Result<ExitCode> {
    match command {
        DaemonCommand::Start => {
            let (pid, started) = ensure_running(global, world)?;
            let state = if started { "is running" } else { "was already running" };
            let text = format!("The daemon {state} (process {pid}). `wpd daemon logs` shows what it does.");
            print_either(global.json, &json!({ "started": started, "pid": pid }), &text);
        }
        DaemonCommand::Stop => {
            let stopped = stop_daemon(world)?;
            let text = if stopped { "The daemon has stopped." } else { "No daemon was running." };
            print_either(global.json, &json!({ "stopped": stopped }), text);
        }
        DaemonCommand::Logs { lines, follow } => logs(global, world, lines, follow)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Its process id, and whether it had to be started.
pub(crate) fn ensure_running(global: &Global, world: &World) -> Result<(u32, bool)> {
    let running = running_daemon(world)?;
    Ok((running.map_or_else(|| start(global, world), Ok)?, running.is_none()))
}

/// A script that calls it must work whether or not a daemon is running.
pub(crate) fn pause(global: &Global, world: &World, seconds: Option<u32>) -> Result<ExitCode> {
    let is_running = pause_daemon(world, seconds.map(|seconds| Duration::from_secs(seconds.into())))?;
    let text = match seconds {
        _ if !is_running => "No daemon is running.".into(),
        Some(seconds) => format!("The daemon is paused until `wpd resume`, or for {seconds} s."),
        None => "The daemon is at work.".into(),
    };
    print_either(global.json, &json!({ "daemon": is_running, "paused": is_running && seconds.is_some() }), &text);
    Ok(ExitCode::SUCCESS)
}

/// The daemon appends to it, so it is emptied in place.
pub(crate) fn trim_log(world: &World) {
    let path = log_path(world);
    if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_LOG_BYTES) {
        let _ = fs::copy(&path, path.with_extension("old.log"));
        let _ = File::create(path);
    }
}

fn log_path(world: &World) -> PathBuf {
    world.cache_folder().join("daemon.log")
}

fn start(global: &Global, world: &World) -> Result<u32> {
    let path = log_path(world);
    let _ = fs::rename(&path, path.with_extension("old.log"));
    let opened = File::options().create(true).append(true).open(&path);
    let log = opened.with_context(|| format!("cannot write {}", path.display()))?;
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("-C").arg(&world.root).arg("watch").args(global.engine_flags()?);
    command.args(world.map.iter().flat_map(|map| ["--map", map]));
    command.current_dir(&world.root).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    detach(&mut command);
    let mut child = command.spawn().context("cannot start the daemon")?;
    let status = loop {
        match (child.try_wait()?, running_daemon(world)?) {
            (status, Some(pid)) if status.is_some() || (pid == child.id() && daemon_answers(world)?) => return Ok(pid),
            (Some(status), None) => break status,
            _ => sleep(Duration::from_millis(10)),
        }
    };
    if fs::metadata(&path)?.len() == 0 {
        // What kept the daemon from writing its log, such as a full disk, shows here too.
        let written = fs::write(&path, format!("it ended without a word, with {status}\n"));
        written.with_context(|| format!("the daemon did not start: cannot write {}", path.display()))?;
    }
    bail!("the daemon did not start: {}", fs::read_to_string(&path)?.lines().last().unwrap_or_default())
}

/// Out of reach of the terminal's Ctrl-C, and of its closing.
#[cfg(unix)]
fn detach(command: &mut Command) {
    std::os::unix::process::CommandExt::process_group(command, 0);
}

/// The daemon would also inherit our own pipes, and whoever reads our output would wait for it to end.
#[cfg(windows)]
#[allow(unsafe_code)]
fn detach(command: &mut Command) {
    use std::io::{stderr, stdin, stdout};
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
    use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, DETACHED_PROCESS};

    std::os::windows::process::CommandExt::creation_flags(command, DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP);
    for handle in [stdin().as_raw_handle(), stdout().as_raw_handle(), stderr().as_raw_handle()] {
        // SAFETY: it takes no memory, and only fails if the handle is not valid.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}

fn logs(global: &Global, world: &World, count: usize, follow: bool) -> Result<()> {
    let Ok(file) = File::open(log_path(world)) else {
        print_either(global.json, &json!({ "lines": [] }), "There is no log; `wpd daemon start` begins one.");
        return Ok(());
    };
    let mut reader = BufReader::new(file);
    let mut new_lines = || {
        if reader.stream_position().ok() > reader.get_ref().metadata().ok().map(|metadata| metadata.len()) {
            let _ = reader.rewind();
        }
        (&mut reader).lines().map_while(Result::ok).collect::<Vec<_>>()
    };
    let show = |lines: &[String]| print_either(global.json, &json!({ "lines": lines }), &lines.join("\n"));
    let lines = new_lines();
    show(&lines[lines.len().saturating_sub(count)..]);
    while follow && !console::is_closed() && running_daemon(world)?.is_some() {
        sleep(Duration::from_millis(100));
        let lines = new_lines();
        if !lines.is_empty() {
            show(&lines);
        }
    }
    Ok(())
}
