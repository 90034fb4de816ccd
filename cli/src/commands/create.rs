//! `wpd init` and `wpd demo`: the commands that make a world. Neither overwrites a file.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use wpd_daemon::{Daemon, RebuildRequest, Request};
use wpd_engine::{ACTORS_FOLDER, SETTINGS_FILE, World};
use wpd_fixtures::{LANDMARK_FILE, PANEL_FILE, Town, settings_text};

use crate::asking::ask;
use crate::console::print_either;
use crate::global::Global;
use crate::paths::check_not_unreal;

/// `folder` counts from `-C`, as any path does.
fn target(global: &Global, folder: Option<PathBuf>, default: &str) -> PathBuf {
    match (&global.world, folder) {
        (Some(world), Some(folder)) => world.join(folder),
        (world, folder) => folder.or(world.clone()).unwrap_or(default.into()),
    }
}

fn make_folder(folder: &Path) -> Result<PathBuf> {
    check_not_unreal(folder)?;
    let made = fs::create_dir_all(folder).and_then(|()| dunce::canonicalize(folder));
    made.with_context(|| format!("cannot create {}", folder.display()))
}

pub(crate) fn init(global: &Global, folder: Option<PathBuf>) -> Result<ExitCode> {
    let world = make_folder(&target(global, folder, "."))?;
    let settings = world.join(SETTINGS_FILE);
    ensure!(!settings.exists(), "{} exists already", settings.display());
    make_folder(&world.join(ACTORS_FOLDER))?;
    make_folder(&world.join("Meshes"))?;
    let name = world.file_name().map_or("World".into(), |name| name.to_string_lossy());
    let text = settings_text(&name, Town::default().builders);
    fs::write(&settings, text).with_context(|| format!("cannot write {}", settings.display()))?;
    let text =
        format!("Created {}.\nPut an actor a file under {ACTORS_FOLDER}, then run `wpd watch`.", settings.display());
    print_either(global.json, &json!({ "world": world.to_string_lossy() }), &text);
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn demo(global: &Global, folder: Option<PathBuf>, once: bool, no_open: bool) -> Result<ExitCode> {
    let shown = target(global, folder, "wpd-demo");
    let world = make_folder(&shown)?;
    if !(world.join(SETTINGS_FILE).exists() && world.join(LANDMARK_FILE).exists()) {
        if fs::read_dir(&world)?.next().is_some() {
            bail!("{} holds something other than the demo; name an empty folder: `wpd demo FOLDER`", world.display());
        }
        let town = Town { has_surroundings: true, ..Town::default() };
        let actors = town.write(&world).with_context(|| format!("cannot write the town to {}", world.display()))?;
        eprintln!("Generated a town of {actors} actors in {}", shown.display());
    }
    if once {
        return ask(global, &World::at(world), &Request::Rebuild(RebuildRequest::default()));
    }
    let daemon = Daemon::new(&World::at(world.clone()), &global.options(true)?)?;
    let page = daemon.endpoint().page();
    if !(no_open || global.json) {
        super::streaming::open_page(&page);
    }
    // A town that an earlier release generated has no wall panel.
    let hint = format!(
        "\nThe town is built, and wpd is watching it. Fly through it at\n\n    {page}\n\nTo see a refresh, open\n\n    {}\n\n\
         change a number of its \"translation\", and save: only its cell's HLOD and the ancestors bake again.\n\
         In another terminal, try `wpd -C {folder} list` or `wpd -C {folder} explain ClockTower`. Ctrl-C stops.",
        shown.join(if world.join(PANEL_FILE).exists() { PANEL_FILE } else { LANDMARK_FILE }).display(),
        folder = shown.display(),
    );
    super::watch::watch(global, &World::at(world), &daemon, Some(hint))
}
