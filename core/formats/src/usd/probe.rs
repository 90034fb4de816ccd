//! Has another process decode a binary layer first.
//!
//! The crate's reader allocates whatever a count in the file says, and a failed allocation cannot be caught. One
//! damaged file would otherwise end the daemon at every start.

use std::io::{self, Cursor, Read, Write};
use std::process::{Command, ExitCode, Stdio};
use std::sync::OnceLock;

use openusd::sdf::{AbstractData, Path};
use openusd::usdc::CrateData;
use wpd_base::{Digest, StoreError, Weigh};
use wpd_scene::Library;

use super::paths::{is_endless, names_endless_path};

static ARGUMENT: OnceLock<&str> = OnceLock::new();

/// Whether a layer could be decoded without ending the process.
struct Decodable(bool);

impl Weigh for Decodable {
    fn weight(&self) -> usize {
        size_of::<Digest>()
    }
}

/// From now on this program is run with `argument` for each new binary layer, and must then call [`probe_usd_layer`].
pub fn probe_usd_layers_with(argument: &'static str) {
    ARGUMENT.get_or_init(|| argument);
}

/// Decodes and checks every value of the layer on standard input. An error that the reader reports is for the stage to report.
pub fn probe_usd_layer() -> ExitCode {
    let mut bytes = Vec::new();
    if io::stdin().read_to_end(&mut bytes).is_err() {
        return ExitCode::FAILURE;
    }
    limit_resources(bytes.len() as u64);
    let Ok(layer) = CrateData::open(Cursor::new(bytes), true) else { return ExitCode::SUCCESS };
    let is_malformed = |path: &Path| {
        let is_bad =
            |field: String| matches!(layer.try_field(path, &field), Ok(Some(it)) if names_endless_path(&field, &it));
        is_endless(path) || layer.list_fields(path).into_iter().flatten().any(is_bad)
    };
    if layer.spec_paths().iter().any(is_malformed) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// A sound layer needs far less of each.
#[cfg(target_os = "linux")]
fn limit_resources(bytes: u64) {
    use rustix::process::{Resource, Rlimit, setrlimit};
    let limits = [(Resource::Data, (2 << 30) + 64 * bytes), (Resource::Cpu, max_seconds(bytes)), (Resource::Core, 0)];
    for (resource, limit) in limits {
        let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
}

#[cfg(not(target_os = "linux"))]
fn limit_resources(bytes: u64) {
    std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_secs(3 * max_seconds(bytes)));
        std::process::exit(1)
    });
}

/// It is CPU time. A limit on the clock's time allows more, since the machine may be busy.
fn max_seconds(bytes: u64) -> u64 {
    20 + (bytes >> 19)
}

pub(super) fn is_safe_to_decode(layer: &[u8], library: &Library) -> Result<bool, StoreError> {
    let Some(argument) = ARGUMENT.get() else { return Ok(true) };
    let probe = || -> io::Result<Decodable> {
        // That link still leads to this program after an upgrade has replaced its file.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut command = Command::new(program);
        command.arg(argument).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        // If it ends before it has read all, its status says so.
        if let Some(mut input) = child.stdin.take() {
            let _ = input.write_all(layer);
        }
        Ok(Decodable(child.wait()?.success()))
    };
    let not_started = |error| StoreError::Io(format!("cannot start a process to check it: {error}"));
    Ok(library.memory.get_or_make(Digest::of_bytes(layer), probe).map_err(not_started)?.0)
}
