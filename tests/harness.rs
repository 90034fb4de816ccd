//! Runs `wpd` in a temporary world. A test waits for an event or an answer.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;
use wpd_fixtures::{MeshFolder, SolidBuilder, actor_json, settings_text, write_file};
use wpd_scene::{Image, Material, TextureSlot};

/// Only a hang takes this long.
const TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) const HUT: &str = "__ExternalActors__/hut.json";
pub(crate) const CHAIN: [&str; 3] = ["Near/MainGrid_L0_X0_Y0", "Mid/HLOD_0_L0_X0_Y0", "Far/HLOD_1_L0_X0_Y0"];

pub(crate) struct Sandbox(TempDir);

pub(crate) fn hut(guid: u128, x: f64) -> String {
    actor_json(guid, "Hut", "Meshes/hut.glb", [x, 0.0, 10.0]).to_string()
}

/// How many HLODs a rebuild really baked, and how many it took from a cache.
pub(crate) fn baked_and_restored(rebuilt: &Value) -> [usize; 2] {
    ["built", "restored"].map(|list| strings(&rebuilt[list]).len())
}

pub(crate) fn strings(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap()).collect()
}

/// Its JSON, and its binary chunk.
pub(crate) fn split_glb(glb: &[u8]) -> (Value, &[u8]) {
    let end = 20 + u32::from_le_bytes(glb[12..16].try_into().unwrap()) as usize;
    (serde_json::from_slice(&glb[20..end]).unwrap(), glb.get(end + 8..).unwrap_or_default())
}

/// Gives them at any depth, sorted, and relative to `folder`.
pub(crate) fn files_in(folder: &Path) -> Vec<String> {
    let within = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            files_in(&entry.path()).iter().map(|file| format!("{name}/{file}")).collect()
        } else {
            vec![name]
        }
    };
    let mut files: Vec<String> = fs::read_dir(folder).unwrap().map(Result::unwrap).flat_map(within).collect();
    files.sort();
    files
}

impl Sandbox {
    pub(crate) fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A world with one textured hut.
    pub(crate) fn with_hut() -> Self {
        let sandbox = Self::empty();
        sandbox.write("world.toml", settings_text("Hamlet", ["mesh_simplify"; 3]));
        sandbox.make_hut(200);
        sandbox.write(HUT, hut(1, 10.0));
        sandbox
    }

    /// It has a hut in each of `count` cells in a row.
    pub(crate) fn with_huts(count: u128) -> Self {
        let sandbox = Self::with_hut();
        (2..=count).for_each(|guid| {
            sandbox.write(&format!("__ExternalActors__/{guid}.json"), hut(guid, guid as f64 * 64.0 - 54.0))
        });
        sandbox
    }

    pub(crate) fn make_hut(&self, red: u8) {
        let mut bench = MeshFolder::new(&self.path("Meshes"));
        let walls = bench.texture("walls.png", &Image::from_fn(4, 4, |x, _| [red, x as u8 * 60, 40, 255])).unwrap();
        let material = Material::matte([1.0; 4]).with(TextureSlot::BaseColor, walls);
        bench.mesh("hut.glb", &[SolidBuilder::default().cuboid([0.0; 3], [4.0; 3]).take().with(material)]).unwrap();
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        write_file(&self.path(path), content).unwrap();
    }

    pub(crate) fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wpd"));
        command.env_remove("WPD_SHARED_CACHE").current_dir(self.0.path()).args(arguments.split(' '));
        command
    }

    /// It starts with each of these signals ignored or not, whatever the tests themselves were started with.
    #[cfg(unix)]
    #[allow(unsafe_code)]
    pub(crate) fn command_with_signals(&self, arguments: &str, ignored: &'static [i32]) -> Command {
        let mut command = self.command(arguments);
        let set = move || {
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
                // SAFETY: it installs no code.
                unsafe { libc::signal(signal, if ignored.contains(&signal) { libc::SIG_IGN } else { libc::SIG_DFL }) };
            }
            Ok(())
        };
        // SAFETY: `signal` may be called between `fork` and `exec`.
        unsafe { std::os::unix::process::CommandExt::pre_exec(&mut command, set) };
        command
    }

    fn output(&self, arguments: &str, status: i32) -> Output {
        let output = self.command(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "wpd {arguments}: {output:?}");
        output
    }

    /// Standard output, then standard error.
    pub(crate) fn text(&self, arguments: &str, status: i32) -> String {
        let Output { stdout, stderr, .. } = self.output(arguments, status);
        String::from_utf8([stdout, stderr].concat()).unwrap()
    }

    pub(crate) fn json(&self, arguments: &str, status: i32) -> Value {
        serde_json::from_slice(&self.output(&format!("{arguments} --json"), status).stdout).unwrap()
    }

    /// The hash of each HLOD's artifact, after a check that the file is what the hash says.
    pub(crate) fn hashes(&self) -> Vec<Value> {
        self.text("verify", 0);
        self.json("list", 0)["hlods"].as_array().unwrap().iter().map(|hlod| hlod["hash"].clone()).collect()
    }

    /// The flag that makes a folder in it the shared cache.
    pub(crate) fn as_shared(&self) -> String {
        format!("--shared-cache={}", self.path("shared").display())
    }

    /// The same sources in another folder.
    pub(crate) fn fresh_clone(&self) -> Self {
        let clone = Self::empty();
        for file in files_in(self.0.path()).iter().filter(|file| !file.starts_with(".wpd/")) {
            clone.write(file, fs::read(self.path(file)).unwrap());
        }
        clone
    }

    pub(crate) fn assert_equals_a_clean_build(&self) {
        let clean = self.fresh_clone();
        clean.text("rebuild", 0);
        assert_eq!(self.hashes(), clean.hashes());
    }

    /// Returns once the first build is done.
    pub(crate) fn watch(&self, arguments: &str) -> Watch {
        let watch = self.start(arguments);
        watch.until("idle");
        // Unlike Windows, Wine watches a folder only once that, and each one above it, has been opened.
        if cfg!(windows) {
            files_in(self.0.path());
        }
        watch
    }

    pub(crate) fn start(&self, arguments: &str) -> Watch {
        Watch::of(self.command(&format!("{arguments} --json")))
    }
}

pub(crate) struct Watch {
    child: Child,
    events: Receiver<String>,
}

impl Watch {
    pub(crate) fn of(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let (sender, events) = channel();
        std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, events }
    }

    /// The events up to and with the next of this kind.
    pub(crate) fn until(&self, kind: &str) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        while events.last().is_none_or(|last| last["event"] != kind) {
            let line = self.events.recv_timeout(TIMEOUT).unwrap_or_else(|_| panic!("no {kind} event after {events:?}"));
            events.push(serde_json::from_str(&line).unwrap());
        }
        events
    }

    /// The events up to and with the next of this kind that is about `path`.
    pub(crate) fn until_about(&self, kind: &str, path: &str) -> Value {
        std::iter::repeat_with(|| self.until(kind).pop().unwrap()).find(|event| event["path"] == path).unwrap()
    }

    /// Until it has exited.
    pub(crate) fn wait(mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    #[cfg(unix)]
    pub(crate) fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// The labels that are really baked before the next idle that follows a bake.
    pub(crate) fn baked(&self) -> Vec<String> {
        let mut baked = Vec::new();
        while baked.is_empty() {
            let events = self.until("idle").into_iter().filter(|event| event["cached"] == false);
            baked.extend(events.map(|event| event["label"].as_str().unwrap().to_owned()));
        }
        baked
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
