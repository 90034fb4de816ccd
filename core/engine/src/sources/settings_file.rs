//! `world.toml`, over an Unreal map's own settings if there is one. While either is broken, its last good content stands.

use std::io::ErrorKind;
use std::sync::Arc;

use wpd_cache::{Index, Table};
use wpd_unreal::{Catalogue, Map};
use wpd_world::{Diagnostic, SETTINGS_FILE, Settings, read_settings, read_settings_over, read_stand_ins};

use super::reader::Disk;
use super::scan::is_within;
use super::stamp::{describe, read_stamped};
use super::{Tree, Unreal};
use crate::problems::{Owner, Problems};
use crate::{Problem, Result, Severity, World};

const MAP: &str = "map";
const MAX_SETTINGS_MIB: u64 = 4;

#[derive(Default)]
pub(crate) struct SettingsFiles {
    /// As the Unreal map has them, before `world.toml`.
    pub(crate) map: Option<Map>,
    /// The packages that those were read from.
    packages: Vec<String>,
}

/// An Unreal project needs none.
fn read_file(world: &World, tree: &Tree) -> std::result::Result<Vec<u8>, Diagnostic> {
    match tree.locate(SETTINGS_FILE).and_then(|real| read_stamped(&real, MAX_SETTINGS_MIB)) {
        Err(error) if error.kind() == ErrorKind::NotFound && world.map.is_some() => Ok(b"format = 1".into()),
        read => read.map(|(bytes, _)| bytes).map_err(|error| Diagnostic::new(describe(&error))),
    }
}

/// Empty outside an Unreal project.
pub(crate) fn read_catalogue(world: &World, tree: &Tree, index: &Index) -> Result<Arc<Catalogue>> {
    if world.map.is_none() {
        return Ok(Arc::default());
    }
    let last_good: Vec<u8> = index.get(Table::Settings, SETTINGS_FILE)?.unwrap_or_default();
    let stand_ins =
        read_file(world, tree).and_then(|bytes| read_stand_ins(&bytes)).or_else(|_| read_stand_ins(&last_good));
    Ok(Arc::new(Catalogue { mounts: crate::world::mounts(&world.root), stand_ins: stand_ins.unwrap_or_default() }))
}

impl SettingsFiles {
    /// Whether they are read from the file at `path`, or from one under it.
    pub(crate) fn knows(&self, path: &str) -> bool {
        path.is_empty() || path == SETTINGS_FILE || self.packages.iter().any(|package| is_within(package, path))
    }

    /// The settings to use, and the file that is broken, if one is.
    pub(crate) fn read(
        &mut self,
        world: &World,
        tree: &Tree,
        unreal: Option<&mut Unreal>,
        index: &Index,
        problems: &mut Problems,
    ) -> Result<(Settings, Option<String>)> {
        let mut found = Vec::new();
        if let Some((unreal, name)) = unreal.zip(world.map.as_ref()) {
            let map;
            (map, found, self.packages) = unreal.read_map(&Disk::new(tree), name);
            let kept = index.get(Table::Settings, MAP)?;
            match map {
                Ok(map) if kept.as_ref() != Some(&map) => {
                    self.map = Some(index.put(Table::Settings, MAP, &map).map(|()| map)?)
                }
                other => {
                    found.extend(other.err());
                    self.map = kept.or(Some(Map::default()));
                }
            }
        }
        let base = self.map.as_ref().map(|map| &map.settings);
        let read = |bytes: &[u8]| base.map_or_else(|| read_settings(bytes), |base| read_settings_over(bytes, base));
        let last_good: Option<Vec<u8>> = index.get(Table::Settings, SETTINGS_FILE)?;
        let settings = match read_file(world, tree).and_then(|bytes| Ok((read(&bytes)?, bytes))) {
            Ok(((settings, warnings), bytes)) => {
                if last_good.as_ref() != Some(&bytes) {
                    index.put(Table::Settings, SETTINGS_FILE, &bytes)?;
                }
                found.extend(warnings.into_iter().map(|it| Problem::from_reader(Severity::Warning, SETTINGS_FILE, it)));
                settings
            }
            Err(error) => {
                found.push(Problem::from_reader(Severity::Error, SETTINGS_FILE, error));
                let kept = last_good.and_then(|bytes| read(&bytes).ok()).map(|(settings, _)| settings);
                kept.or(base.cloned()).unwrap_or_default()
            }
        };
        let broken_by =
            found.iter().find(|problem| problem.severity == Severity::Error).map(|error| error.path.clone());
        problems.set(Owner::Path(SETTINGS_FILE.into()), found);
        Ok((settings, broken_by))
    }
}
