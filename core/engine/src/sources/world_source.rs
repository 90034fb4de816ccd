//! What a format of worlds must provide. The formats themselves are in `formats/`.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wpd_cache::Index;
use wpd_world::{Actor, Diagnostic, Settings};

use super::loading::MeshLoader;
use super::reader::{FileObservation, ReadPass};
use super::stamp::{Stamp, StampHash};
use crate::error::Result;
use crate::problems::{Problem, Severity};

/// Raise it with any change to what an actor's file is read as, and every file is read again.
pub(super) const READER_VERSION: u8 = 2;

/// A folder with one file for each actor. It is immutable: it is opened again when its settings may have changed.
pub(crate) trait WorldSource: Send + Sync {
    fn is_actor_path(&self, path: &str) -> bool;

    /// Files and folders that may hold actors, besides the world's own folder. None lies within another.
    fn other_roots(&self) -> Vec<String> {
        Vec::new()
    }

    /// It reads the levels that this source's actors instance, unless this source reads those too.
    fn level_source(&self) -> Option<Arc<dyn WorldSource>> {
        None
    }

    /// Whether a level without actors still has its folder, so that a missing one is a mistake.
    fn keeps_empty_levels(&self) -> bool {
        true
    }

    /// Whether an actor's file that lies under a level's path is that level's own.
    fn is_in_level(&self, _level: &str, _path: &str) -> bool {
        true
    }

    /// `last` is what the file was read as before. A broken file keeps that one's actor.
    fn read_actor(&self, real: &Path, path: &str, last: &ActorFile, pass: &ReadPass) -> io::Result<ActorFile>;

    /// A digest of all but files that decides what its files are read as. Its [`Provenance`]s carry it.
    fn context(&self) -> Option<u32> {
        None
    }

    /// Whether a change at `path`, which holds no actor, may change the context.
    fn depends_on(&self, _path: &str) -> bool {
        false
    }

    /// A source that has settings of its own needs no `world.toml`, which only changes them.
    ///
    /// It is given the layers that the world's actors name, and those that its levels' do.
    fn base_settings(&self, _: [&NamedLayers; 2], _: &ReadPass, _: &Index) -> Result<Option<BaseSettings>> {
        Ok(None)
    }

    /// It reads the meshes that only this source's actors can name.
    fn mesh_loader(&self) -> Option<Arc<dyn MeshLoader>> {
        None
    }
}

pub(crate) struct BaseSettings {
    /// The last good ones.
    pub(crate) settings: Settings,
    pub(crate) problems: Vec<Problem>,
    pub(crate) files: Vec<String>,
}

/// How many actors name each layer, for a source that finds its layers by their use.
#[derive(Default)]
pub(crate) struct NamedLayers {
    pub(crate) hlod_layers: BTreeMap<String, usize>,
    pub(crate) data_layers: BTreeMap<String, usize>,
}

/// A row of the index.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ActorFile {
    pub(crate) stamp: Option<Stamp>,
    pub(crate) reader_version: u8,
    pub(crate) actor: Option<Arc<Actor>>,
    pub(crate) is_broken: bool,
    /// The error if it is broken, and otherwise its warnings.
    pub(crate) diagnostics: Box<[Diagnostic]>,
    pub(crate) provenance: Option<Box<Provenance>>,
}

/// What else an actor was read from, where its own file does not hold all of it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Provenance {
    pub(crate) context: u32,
    pub(crate) files: Vec<FileObservation>,
    pub(crate) problems: Vec<Problem>,
    pub(crate) hlod_layer: Option<String>,
    pub(crate) data_layers: Vec<String>,
    /// The file holds an HLOD that another tool built, and no actor.
    pub(crate) is_built_hlod: bool,
    /// A file that holds a whole level has its actors here, sorted by GUID, and the HLOD layers that they name.
    #[serde(deserialize_with = "wpd_base::appended")]
    pub(crate) level_actors: Vec<Arc<Actor>>,
    #[serde(deserialize_with = "wpd_base::appended")]
    pub(crate) level_hlod_layers: Vec<String>,
}

impl ActorFile {
    pub(crate) fn broken(&self, stamp: Option<Stamp>, error: Option<Diagnostic>) -> Self {
        Self { stamp, is_broken: true, diagnostics: error.into_iter().collect(), ..self.clone() }
    }

    /// Whether a file with this stamp would be read the same again.
    pub(super) fn is_current(&self, stamp: StampHash, context: Option<u32>, pass: &ReadPass) -> bool {
        let provenance = self.provenance.as_deref();
        self.stamp.is_some_and(|own| own.hashed() == stamp)
            && self.reader_version == READER_VERSION
            && provenance.map(|it| it.context) == context
            && provenance.iter().flat_map(|it| &it.files).all(|file| pass.confirm(file).is_some())
    }

    /// Whether it has nothing but its stamp and its actor.
    pub(super) fn is_ordinary(&self) -> bool {
        !self.is_broken && self.diagnostics.is_empty() && self.provenance.is_none()
    }

    /// They are sorted by GUID.
    pub(super) fn actors(&self) -> &[Arc<Actor>] {
        let of_level = self.provenance.as_ref().filter(|_| self.actor.is_none());
        of_level.map_or(self.actor.as_slice(), |provenance| &provenance.level_actors)
    }

    pub(super) fn problems(&self, path: &str) -> Vec<Problem> {
        let severity = if self.is_broken { Severity::Error } else { Severity::Warning };
        let own = self.diagnostics.iter().map(|diagnostic| Problem::from_reader(severity, path, diagnostic.clone()));
        own.chain(self.provenance.iter().flat_map(|it| it.problems.clone())).collect()
    }
}

impl NamedLayers {
    /// Returns whether a layer got its first actor or lost its last.
    pub(super) fn count(&mut self, provenance: &Provenance, step: isize) -> bool {
        let mut has_changed = false;
        let hlod_layers = [provenance.hlod_layer.as_slice(), &provenance.level_hlod_layers].concat();
        for (counts, names) in [(&mut self.hlod_layers, &hlod_layers), (&mut self.data_layers, &provenance.data_layers)]
        {
            for name in names {
                let before = counts.remove(name).unwrap_or(0);
                let after = before.saturating_add_signed(step);
                counts.extend((after > 0).then(|| (name.clone(), after)));
                has_changed |= before == 0 || after == 0;
            }
        }
        has_changed
    }
}
