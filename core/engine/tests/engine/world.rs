//! A small world on disk with an engine on it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;
use wpd_engine::report::{self, ActorEntry, Check, Explanation, HlodEntry, Status};
use wpd_engine::{Engine, EngineError, Event, HlodSet, Link, Options, Problem, Runner, Selection, Snapshot, select};
use wpd_fixtures::{MeshFolder, SolidBuilder, actor_json, settings_text, write_file};
use wpd_scene::{Image, Material, TextureSlot};

pub(crate) const SIMPLIFIED: [&str; 3] = ["mesh_simplify"; 3];

pub(crate) struct World {
    running: Option<Runner>,
    demand: Option<HlodSet>,
    touched: BTreeSet<String>,
    pub(crate) options: Options,
    folder: TempDir,
}

/// Labels, in the order of their events.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Outcome {
    pub(crate) baked: Vec<String>,
    pub(crate) restored: Vec<String>,
    pub(crate) kept: Vec<String>,
    pub(crate) deleted: Vec<String>,
    pub(crate) reasons: Vec<String>,
}

pub(crate) fn actor(number: u128, mesh: &str, x: f64, z: f64) -> Value {
    actor_json(number, &format!("Actor{number}"), &format!("Meshes/{mesh}.glb"), [x, 0.0, z])
}

pub(crate) fn actor_path(number: u128) -> String {
    format!("__ExternalActors__/{number}.json")
}

/// The labels of the HLODs above a square of the main grid.
pub(crate) fn chain(x: i64, y: i64) -> [String; 3] {
    [
        format!("Near/MainGrid_L0_X{x}_Y{y}"),
        format!("Mid/HLOD_0_L0_X{}_Y{}", x >> 1, y >> 1),
        format!("Far/HLOD_1_L0_X{}_Y{}", x >> 2, y >> 2),
    ]
}

pub(crate) fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().collect::<BTreeSet<_>>().into_iter().collect()
}

pub(crate) fn with(mut value: Value, fields: Value) -> Value {
    value.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    value
}

pub(crate) fn guid(number: u128) -> String {
    format!("{number:032X}")
}

/// An actor that instances `Levels/<level>`; `fields` go to the component.
pub(crate) fn instance(number: u128, level: &str, x: f64, z: f64, fields: Value) -> Value {
    let component = with(json!({ "type": "level_instance", "level": format!("Levels/{level}") }), fields);
    with(actor(number, "", x, z), json!({ "components": [component] }))
}

impl World {
    fn empty() -> Self {
        Self {
            running: None,
            demand: None,
            touched: BTreeSet::new(),
            options: Options::default(),
            folder: TempDir::new().unwrap(),
        }
    }

    /// It has a textured `crate` and a plain `ball` to draw, and no actors.
    pub(crate) fn new(builders: [&str; 3]) -> Self {
        let mut world = Self::empty();
        world.write("world.toml", settings_text("Test", builders));
        world.make_crate(2.0, 200);
        world.make_ball(1.5);
        world
    }

    /// Built, with crates 1 and 2 in square (0, 0), ball 3 in (1, 0), and ball 4 far away in (9, 9).
    pub(crate) fn village() -> Self {
        let mut world = Self::new(SIMPLIFIED);
        for (number, mesh, x, z) in
            [(1, "crate", 10.0, 10.0), (2, "crate", 30.0, 30.0), (3, "ball", 80.0, 10.0), (4, "ball", 600.0, 600.0)]
        {
            world.save(number, &actor(number, mesh, x, z));
        }
        assert_eq!(world.build().baked.len(), 7);
        world
    }

    pub(crate) fn make_crate(&mut self, size: f32, red: u8) {
        let mut bench = MeshFolder::new(&self.path("Meshes"));
        let planks = bench.texture("planks.png", &Image::from_fn(8, 8, |x, _| [red, x as u8 * 30, 40, 255])).unwrap();
        let material = Material::matte([1.0; 4]).with(TextureSlot::BaseColor, planks);
        bench.mesh("crate.glb", &[SolidBuilder::default().cuboid([0.0; 3], [size; 3]).take().with(material)]).unwrap();
        self.touched.extend(["Meshes/crate.glb".into(), "Meshes/planks.png".into()]);
    }

    pub(crate) fn make_ball(&mut self, radius: f32) {
        let ball = SolidBuilder::default()
            .blob([0.0; 3], [radius; 3], 0.1, 8)
            .take()
            .with(Material::matte([0.1, 0.3, 0.8, 1.0]));
        MeshFolder::new(&self.path("Meshes")).mesh("ball.glb", &[ball]).unwrap();
        self.touched.insert("Meshes/ball.glb".into());
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub(crate) fn read(&self, path: &str) -> Vec<u8> {
        fs::read(self.path(path)).unwrap()
    }

    pub(crate) fn write(&mut self, path: &str, content: impl AsRef<[u8]>) {
        write_file(&self.path(path), content).unwrap();
        self.touched.insert(path.into());
    }

    /// Tells it of files that something else has written.
    pub(crate) fn touch(&mut self, paths: impl IntoIterator<Item = String>) {
        self.touched.extend(paths);
    }

    pub(crate) fn save(&mut self, number: u128, actor: &Value) {
        self.write(&actor_path(number), actor.to_string());
    }

    pub(crate) fn save_in_level(&mut self, level: &str, number: u128, actor: &Value) {
        self.write(&format!("Levels/{level}/{number}.json"), actor.to_string());
    }

    /// Adds lines to the layer `Near`.
    pub(crate) fn set_near(&mut self, lines: &str) {
        self.replace_in("world.toml", "name = \"Near\"", &format!("name = \"Near\"\n{lines}"));
    }

    /// Adds lines to the world's own settings, before its first grid.
    pub(crate) fn set_world(&mut self, lines: &str) {
        self.replace_in("world.toml", "[[grid]]", &format!("{lines}\n[[grid]]"));
    }

    pub(crate) fn rename(&mut self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
        self.touched.extend([from.into(), to.into()]);
    }

    #[cfg(unix)]
    pub(crate) fn link(&mut self, link: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.path(link)).unwrap();
        self.touched.insert(link.into());
    }

    pub(crate) fn remove(&mut self, path: &str) {
        let _ = fs::remove_file(self.path(path));
        self.touched.insert(path.into());
    }

    pub(crate) fn replace_in(&mut self, path: &str, from: &str, to: &str) {
        let text = String::from_utf8(self.read(path)).unwrap();
        assert!(text.contains(from), "{from} is not in {path}");
        self.write(path, text.replacen(from, to, 1));
    }

    pub(crate) fn stop(&mut self) {
        self.running = None;
        self.demand = None;
    }

    pub(crate) fn start(&mut self, jobs: usize) {
        self.stop();
        let options = Options { jobs, ..self.options.clone() };
        self.running = Some(Runner::open(&wpd_engine::World::at(self.folder.path().into()), &options).unwrap());
        self.touched.clear();
    }

    /// It has looked at every edit so far, but may still be loading.
    pub(crate) fn runner(&mut self) -> &mut Runner {
        if self.running.is_none() {
            self.start(2);
        }
        let runner = self.running.as_mut().unwrap();
        runner.engine().look_at(&std::mem::take(&mut self.touched)).unwrap();
        runner
    }

    pub(crate) fn run_until(&mut self, is_done: impl Fn(&Engine) -> bool) -> &mut Engine {
        let runner = self.runner();
        loop {
            while runner.answer_calls().unwrap() {}
            if is_done(runner.engine()) {
                return runner.engine();
            }
            runner.take_next(&crossbeam_channel::never::<()>(), None).unwrap();
        }
    }

    /// It has taken in every edit so far.
    pub(crate) fn engine(&mut self) -> &mut Engine {
        self.run_until(|engine| !engine.is_loading())
    }

    pub(crate) fn snapshot(&mut self) -> Snapshot {
        self.engine().snapshot().unwrap()
    }

    pub(crate) fn task<T: Send + 'static>(
        &mut self,
        task: impl FnOnce(&Link) -> Result<T, EngineError> + Send + 'static,
    ) -> T {
        self.runner().run(|link, _| task(link), &mut |()| {}).unwrap()
    }

    /// Starts the bakes, without waiting for them.
    pub(crate) fn begin(&mut self, selection: &Selection, force: bool) {
        let selected = select(&self.snapshot(), selection).unwrap();
        self.demand = Some(self.engine().demand(&selected, force).unwrap());
    }

    pub(crate) fn wait(&mut self) -> Outcome {
        let demand = self.demand.clone().unwrap();
        let engine = self.run_until(|engine| engine.remaining(&demand) == 0);
        let mut outcome = Outcome::default();
        for event in engine.take_events() {
            match event {
                Event::Built { label, cached, reason, .. } => {
                    if cached { &mut outcome.restored } else { &mut outcome.baked }.push(label);
                    outcome.reasons.push(reason);
                }
                Event::Kept { label, .. } => outcome.kept.push(label),
                Event::Deleted { label, .. } => outcome.deleted.push(label),
                _ => {}
            }
        }
        outcome
    }

    pub(crate) fn build(&mut self) -> Outcome {
        self.begin(&Selection::default(), false);
        self.wait()
    }

    /// Measures all that is fresh. Returns how many were not known yet.
    pub(crate) fn measure(&mut self) -> usize {
        let wanted = self.engine().measure(&HlodSet::default()).unwrap();
        let unknown = self.engine().count_unmeasured(&wanted);
        self.run_until(|engine| engine.count_unmeasured(&wanted) == 0);
        unknown
    }

    pub(crate) fn check(&mut self) -> Check {
        report::check(&self.snapshot()).unwrap()
    }

    pub(crate) fn status(&mut self) -> Status {
        report::status(&self.snapshot())
    }

    pub(crate) fn explain(&mut self, subject: &str) -> Explanation {
        report::explain(&self.snapshot(), subject).unwrap()
    }

    pub(crate) fn problems(&mut self) -> Vec<Problem> {
        self.snapshot().problems()
    }

    pub(crate) fn messages(&mut self) -> Vec<String> {
        self.problems().into_iter().map(|problem| problem.message).collect()
    }

    pub(crate) fn labels(&mut self) -> Vec<String> {
        report::hlods(&self.snapshot()).hlods.into_iter().map(|hlod| hlod.label).collect()
    }

    pub(crate) fn actor(&mut self, label: &str) -> ActorEntry {
        report::actors(&self.snapshot()).actors.into_iter().find(|actor| actor.label == label).unwrap()
    }

    /// Gives the cells of the actors with these numbers, without `MainGrid_`.
    pub(crate) fn cells<const N: usize>(&mut self, numbers: [u128; N]) -> [String; N] {
        numbers.map(|number| self.actor(&format!("Actor{number}")).cell.unwrap_or_default().replace("MainGrid_", ""))
    }

    /// The JSON of an HLOD's artifact, and its binary chunk.
    pub(crate) fn document(&mut self, label: &str) -> (Value, Vec<u8>) {
        let artifact = self.hlod(label).artifact.unwrap();
        let bytes = self.read(&artifact);
        let end = 20 + u32::from_le_bytes(bytes[12..16].try_into().unwrap()) as usize;
        (serde_json::from_slice(&bytes[20..end]).unwrap(), bytes[end + 8..].to_vec())
    }

    pub(crate) fn hlod(&mut self, label: &str) -> HlodEntry {
        report::hlods(&self.snapshot()).hlods.into_iter().find(|hlod| hlod.label == label).unwrap()
    }

    /// They are by name.
    pub(crate) fn artifacts(&mut self) -> BTreeMap<String, Option<Vec<u8>>> {
        let hlods = report::hlods(&self.snapshot()).hlods;
        hlods.into_iter().map(|hlod| (hlod.name, hlod.artifact.map(|path| self.read(&path)))).collect()
    }

    /// The same sources in another folder, built from nothing on one thread.
    pub(crate) fn clean_build(&self) -> Self {
        let mut clean = Self::empty();
        copy_sources(self.folder.path(), clean.folder.path());
        clean.start(1);
        clean.build();
        clean
    }
}

fn copy_sources(from: &Path, to: &Path) {
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".wpd") {
        match fs::read(entry.path()) {
            Ok(bytes) => write_file(&to.join(entry.file_name()), bytes).unwrap(),
            Err(_) => copy_sources(&entry.path(), &to.join(entry.file_name())),
        }
    }
}
