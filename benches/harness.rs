//! Runs and times `wpd`.

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;
use wpd_fixtures::{LANDMARK_FILE, Town};

pub(crate) struct World {
    folder: TempDir,
    pub(crate) actors: usize,
}

pub(crate) struct Daemon {
    child: Child,
    events: Lines<BufReader<ChildStdout>>,
}

pub(crate) fn report(what: &str, seconds: f64) {
    println!("  {what:64} {:9.0} ms", seconds * 1000.0);
}

pub(crate) fn median(runs: usize, run: impl FnMut(usize) -> f64) -> f64 {
    let mut values: Vec<f64> = (0..runs).map(run).collect();
    values.sort_by(f64::total_cmp);
    values[runs / 2]
}

/// It reports the medians of what `run` has from [`Daemon::latencies`].
pub(crate) fn report_latencies(what: &str, runs: usize, run: impl FnMut(usize) -> [f64; 2]) {
    let latencies: Vec<[f64; 2]> = (0..runs).map(run).collect();
    report(&format!("{what}: the nearest HLOD"), median(runs, |step| latencies[step][0]));
    report(&format!("{what}: all of them"), median(runs, |step| latencies[step][1]));
}

/// The user and system time from this field of a process's `stat` on. Only Linux tells, in hundredths of a second.
fn cpu_seconds(process: &str, field: usize) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(field).take(2);
    ticks
        .filter_map(|ticks| ticks.parse::<f64>().ok())
        .reduce(|user, system| (user + system) / 100.0)
        .unwrap_or(f64::NAN)
}

/// It is that of all the commands that have ended.
fn cpu_seconds_so_far() -> f64 {
    cpu_seconds("self", 13)
}

fn size_of_tree(path: &Path) -> u64 {
    let inside = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| size_of_tree(&entry.path()));
    inside.sum::<u64>() + path.metadata().map_or(0, |metadata| metadata.len())
}

impl World {
    pub(crate) fn empty() -> Self {
        Self { folder: TempDir::new().unwrap(), actors: 0 }
    }

    pub(crate) fn town(town: &Town) -> Self {
        let world = Self::empty();
        Self { actors: town.write(world.folder.path()).unwrap(), ..world }
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    /// Saves as editors do, through a temporary file and a rename.
    pub(crate) fn save(&self, path: &str, content: impl AsRef<[u8]>) {
        let temporary = self.path(path).with_extension("tmp");
        fs::write(&temporary, content).and_then(|()| fs::rename(&temporary, self.path(path))).unwrap();
    }

    pub(crate) fn add_to_layers(&self, line: &str) {
        let settings = fs::read_to_string(self.path("world.toml")).unwrap();
        self.save("world.toml", settings.replace("[[hlod_layer]]\n", &format!("[[hlod_layer]]\n{line}\n")));
    }

    /// Writes a mesh that no town has, and returns its path.
    pub(crate) fn add_house(&self, number: usize) -> String {
        Town::write_house(self.folder.path(), 1_000_000 + number as u64).unwrap()
    }

    pub(crate) fn a_house_in_use(&self) -> String {
        let actors = fs::read_dir(self.path("__ExternalActors__/Block_0_0")).unwrap();
        let names = actors.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let first = names.filter(|name| name.starts_with("House")).min().unwrap();
        format!("Meshes/{}.glb", first.split('_').next().unwrap())
    }

    /// Returns the seconds that it took.
    pub(crate) fn time(&self, arguments: &[&str]) -> f64 {
        let started = Instant::now();
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        started.elapsed().as_secs_f64()
    }

    pub(crate) fn json(&self, arguments: &[&str]) -> Value {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    pub(crate) fn cold_build(&self, arguments: &[&str]) -> f64 {
        let _ = fs::remove_dir_all(self.path(".wpd"));
        self.time(&[&["rebuild"], arguments].concat())
    }

    /// Gives the time, and the CPU time.
    pub(crate) fn cold_build_with_cpu(&self) -> [f64; 2] {
        let before = cpu_seconds_so_far();
        [self.cold_build(&[]), cpu_seconds_so_far() - before]
    }

    pub(crate) fn report_cold_build(&self, what: &str) {
        let [seconds, cpu] = self.cold_build_with_cpu();
        report(&format!("{what} ({cpu:.1} s of CPU)"), seconds);
    }

    pub(crate) fn edit(&self, path: &str, edit: impl FnOnce(&mut Value)) {
        let mut actor: Value = serde_json::from_slice(&fs::read(self.path(path)).unwrap()).unwrap();
        edit(&mut actor);
        self.save(path, actor.to_string());
    }

    pub(crate) fn lift_landmark(&self, step: usize) {
        self.edit(LANDMARK_FILE, |actor| actor["transform"]["translation"][1] = json!(step + 1));
    }

    pub(crate) fn move_landmark_across_cells(&self, step: usize) {
        let x = 32.0 + 64.0 * ((step + 1) % 2) as f64 + step as f64 / 8.0;
        self.edit(LANDMARK_FILE, |actor| actor["transform"]["translation"][0] = json!(x));
    }

    pub(crate) fn give_landmark_a_new_mesh(&self, step: usize) {
        let mesh = self.add_house(step);
        self.edit(LANDMARK_FILE, |actor| actor["components"][0]["mesh"] = json!(mesh));
    }

    /// Returns once the world is fresh.
    pub(crate) fn watch(&self, arguments: &[&str]) -> Daemon {
        let mut child = self.command(&[&["watch"], arguments].concat()).stdout(Stdio::piped()).spawn().unwrap();
        let mut daemon = Daemon { events: BufReader::new(child.stdout.take().unwrap()).lines(), child };
        daemon.wait_for("idle");
        daemon
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wpd"));
        command.current_dir(self.folder.path()).args(arguments).arg("--json");
        command
    }
}

impl Daemon {
    pub(crate) fn report_saves(&mut self, what: &str, runs: usize, mut save: impl FnMut(usize)) {
        report_latencies(what, runs, |step| self.latencies(|| save(step)));
    }

    /// Gives the seconds from the end of `save` to the nearest HLOD, and to the last of all that it touched.
    pub(crate) fn latencies(&mut self, save: impl FnOnce()) -> [f64; 2] {
        save();
        let started = Instant::now();
        ["built", "idle"].map(|event| {
            self.wait_for(event);
            started.elapsed().as_secs_f64()
        })
    }

    /// Only Linux tells.
    pub(crate) fn bytes(&self, field: &str) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        status
            .lines()
            .find_map(|line| Some(line.strip_prefix(field)?.split_whitespace().next()?.parse::<u64>().ok()? << 10))
    }

    fn mebibytes(&self, field: &str) -> String {
        self.bytes(field).map_or("unknown".into(), |bytes| (bytes >> 20).to_string())
    }

    pub(crate) fn report_memory(&self, what: &str) {
        println!("  {what:64} {:>9} MiB", self.mebibytes("VmHWM:"));
    }

    pub(crate) fn report_holdings(&self, what: &str, world: &World) {
        let count = |kind: &str| fs::read_dir(format!("/proc/{}/{kind}", self.child.id())).map_or(0, Iterator::count);
        let memory = self.mebibytes("VmRSS:");
        let cache = size_of_tree(&world.path(".wpd")) >> 20;
        println!(
            "  {what:24} {memory:>5} MiB of memory, {} open files, {} threads, {cache} MiB of cache",
            count("fd"),
            count("task")
        );
    }

    pub(crate) fn report_idle(&self, what: &str) {
        let used = || cpu_seconds(&self.child.id().to_string(), 11);
        let before = used();
        std::thread::sleep(Duration::from_secs(3));
        report(what, used() - before);
    }

    pub(crate) fn wait_for(&mut self, kind: &str) {
        let mut events = self.events.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let found = events.find(|event| event["event"] == kind || event["severity"] == "error");
        assert!(found.as_ref().is_some_and(|event| event["event"] == kind), "expected {kind}, not {found:?}");
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
