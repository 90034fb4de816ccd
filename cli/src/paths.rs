//! Finds the world, and keeps wpd from writing where only another tool may.

use std::path::Path;

use anyhow::{Context, Result, bail};
use wpd_engine::{SETTINGS_FILE, World, unreal};

pub(crate) fn find_world(named: Option<&Path>, map: Option<&str>) -> Result<World> {
    let start = named.unwrap_or(Path::new("."));
    let start = dunce::canonicalize(start).with_context(|| format!("cannot open {}", start.display()))?;
    let is_exact = named.is_some() && unreal::content_folder(&start).is_none();
    let mut candidates = start.ancestors().take(if is_exact { 1 } else { usize::MAX });
    let found = candidates.find_map(|folder| wpd_engine::find_world(folder, map).transpose());
    let start = start.display();
    found.transpose()?.with_context(|| match named {
        Some(_) => format!("{start} has no {SETTINGS_FILE}, and is no Unreal project; `wpd init` makes one"),
        None => {
            format!("no {SETTINGS_FILE} in {start} or above it; use -C WORLD, `wpd import`, `wpd init` or `wpd demo`")
        }
    })
}

pub(crate) fn check_writable(path: &Path) -> Result<()> {
    match unreal::content_folder(path) {
        Some(content) => bail!("wpd never writes into an Unreal project's content, such as {}", content.display()),
        None => Ok(()),
    }
}

pub(crate) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    check_writable(path)?;
    std::fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

/// Refuses a folder that is to get actor files of wpd's own, if it is Unreal's.
pub(crate) fn check_not_unreal(folder: &Path) -> Result<()> {
    if unreal::is_project(folder) {
        bail!("{} is an Unreal project, whose actors only Unreal writes; it is a world as it is", folder.display());
    }
    check_writable(folder)
}
