//! The sources of an Unreal project: its actor files, what else each was read from, and its map.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::ErrorKind;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wpd_base::Digest;
use wpd_scene::{Library, MeshFile, read_gltf};
use wpd_unreal::{ActorPackage, Catalogue, Fault, FaultKind, Files, Map, Package, Project};
use wpd_world::Actor;

use super::load_asset::{Content, LoadError, Loader};
use super::reader::{Disk, Reader, Sighting};
use super::scan::is_within;
use super::stamp::describe;
use crate::{Problem, Severity};

/// What reading one actor's file came to, apart from the actor.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Facts {
    context: u32,
    /// Of its Blueprints.
    sightings: Vec<Sighting>,
    pub(super) problems: Vec<Problem>,
    hlod_layer: Option<String>,
    data_layers: Vec<String>,
    pub(super) is_built_hlod: bool,
}

pub(crate) struct Unreal {
    pub(crate) catalogue: Arc<Catalogue>,
    library: Arc<Library>,
    /// Pairs of a Blueprint's file and an actor's.
    dependents: BTreeSet<(String, Arc<str>)>,
    /// How many actors name each.
    hlod_layers: BTreeMap<String, usize>,
    data_layers: BTreeMap<String, usize>,
    /// Since the map was last read.
    pub(crate) are_other_layers_named: bool,
}

/// Of all but files that decides what a package is read as. Never 0.
pub(super) fn context(catalogue: &Catalogue) -> u32 {
    Digest::of(&(wpd_bake::VERSION, wpd_unreal::HAS_OODLE, catalogue)).short() as u32 | 1
}

/// `own_path` is for a fault that names no file.
pub(crate) fn problem(fault: Fault, severity: Severity, own_path: &str) -> Problem {
    let Fault { kind, path, cause } = fault.at(own_path);
    Problem {
        unread: if let FaultKind::Gap(gap) = kind { Some(gap) } else { None },
        ..Problem::new(severity, &path, cause)
    }
}

/// The result, and the warnings on the way to it.
fn read_with<T>(
    loader: &Loader,
    own_path: &str,
    read: impl FnOnce(&Project) -> Result<T, Fault>,
) -> (Result<T, Fault>, Vec<Problem>) {
    let project = Project::new(loader, loader.catalogue);
    let result = read(&project);
    (result, project.into_notes().into_iter().map(|note| problem(note, Severity::Warning, own_path)).collect())
}

impl Files for Loader<'_> {
    fn package(&self, path: &str) -> Result<Option<Arc<Package>>, Fault> {
        let (seen, damage) = (self.reader.digest(path), |cause: String| Fault::new(FaultKind::Damage, cause).at(path));
        let read = || match self.reader.read(path) {
            Ok(bytes) if Some(Digest::of_bytes(&bytes)) == seen => Package::whole(path, bytes).map_err(Some),
            Ok(_) => Err(Some(damage("it changed while it was read".into()))),
            Err(error) => Err((error.kind() != ErrorKind::NotFound).then(|| damage(describe(&error)))),
        };
        self.library
            .memory
            .get_or_make(Digest::of(&(path, seen)), read)
            .map(Some)
            .or_else(|fault| fault.map_or(Ok(None), Err))
    }

    fn gltf(&self, path: &str) -> Result<MeshFile, Fault> {
        Loader::gltf(self, path, read_gltf).map_err(|error| match error {
            LoadError::Source(problem) => Fault::new(FaultKind::Damage, problem.message).at(&problem.path),
            LoadError::Store(error) => error.into(),
        })
    }
}

impl Loader<'_> {
    pub(super) fn unreal_mesh(&mut self, path: &str, materials: &[Option<String>]) -> Result<Content, LoadError> {
        let (read, warnings) =
            read_with(self, path, |project| wpd_unreal::read_mesh(path, materials, project, self.library));
        self.warnings.extend(warnings);
        match read {
            Ok(primitives) => self.model(self.library.add_model(&primitives)?),
            Err(Fault { kind: FaultKind::Store(error), .. }) => Err(error.into()),
            Err(fault) => Err(LoadError::Source(problem(fault, Severity::Error, path))),
        }
    }
}

impl Unreal {
    pub(crate) fn new(catalogue: Arc<Catalogue>, library: Arc<Library>) -> Self {
        let (hlod_layers, data_layers) = Default::default();
        Self {
            catalogue,
            library,
            dependents: BTreeSet::new(),
            hlod_layers,
            data_layers,
            are_other_layers_named: false,
        }
    }

    /// Unreal puts each two folders below its map's, whose other folders belong to other maps.
    pub(super) fn is_actor_path(folder: &str, path: &str) -> bool {
        let parts: Vec<&str> = path.strip_prefix(folder).unwrap_or_default().split('/').collect();
        matches!(parts[..], ["", first, second, name]
            if first.len() == 1 && second.len() == 2 && name.ends_with(".uasset") && !name.starts_with('.'))
    }

    fn read<T>(
        &self,
        disk: &Disk,
        own_path: &str,
        read: impl FnOnce(&Project) -> Result<T, Fault>,
    ) -> (Result<T, Fault>, Vec<Problem>, Vec<Sighting>) {
        let reader = Reader::new(disk);
        let loader =
            Loader { reader: &reader, library: &self.library, catalogue: &self.catalogue, warnings: Vec::new() };
        let (result, warnings) = read_with(&loader, own_path, read);
        (result, warnings, reader.into_sightings())
    }

    /// An error if it is broken. It then goes on naming the layers that it `last` did, as its last good actor does.
    pub(super) fn read_actor(
        &self,
        disk: &Disk,
        path: &str,
        file: &mut File,
        last: Option<&Facts>,
    ) -> (Result<Option<Actor>, ()>, Facts) {
        let (read, problems, sightings) = self.read(disk, path, |project| wpd_unreal::read_actor(path, file, project));
        let facts = Facts { context: context(&self.catalogue), sightings, problems, ..Facts::default() };
        match read {
            Ok(ActorPackage::Actor { actor, hlod_layer, data_layers }) => {
                (Ok(Some(*actor)), Facts { hlod_layer, data_layers, ..facts })
            }
            Ok(other) => (Ok(None), Facts { is_built_hlod: matches!(other, ActorPackage::Built), ..facts }),
            Err(fault) => {
                let (problems, last) = (vec![problem(fault, Severity::Error, path)], last.cloned().unwrap_or_default());
                (Err(()), Facts { context: facts.context, sightings: facts.sightings, problems, ..last })
            }
        }
    }

    /// With its warnings, and the files that it was read from.
    pub(super) fn read_map(&mut self, disk: &Disk, name: &str) -> (Result<Map, Problem>, Vec<Problem>, Vec<String>) {
        self.are_other_layers_named = false;
        let [hlod_layers, data_layers] =
            [&self.hlod_layers, &self.data_layers].map(|named| named.keys().cloned().collect());
        let file = self.catalogue.stem(name).unwrap_or_default() + ".umap";
        let (map, warnings, sightings) =
            self.read(disk, &file, |project| wpd_unreal::read_map(name, &hlod_layers, &data_layers, project));
        (
            map.map_err(|fault| problem(fault, Severity::Error, &file)),
            warnings,
            sightings.into_iter().map(|seen| seen.path).collect(),
        )
    }

    /// Whether an unchanged actor file would still be read the same.
    pub(super) fn checker<'a>(&self, disk: &'a Disk) -> impl Fn(Option<&Facts>) -> bool + use<'a> {
        let context = context(&self.catalogue);
        move |facts| {
            facts
                .is_some_and(|it| it.context == context && it.sightings.iter().all(|seen| disk.confirm(seen).is_some()))
        }
    }

    /// The actor files that were read with the file at `path`, or one under it.
    pub(crate) fn dependents<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a str> {
        let alike = self
            .dependents
            .range((path.to_owned(), Arc::default())..)
            .take_while(move |(file, _)| file.starts_with(path));
        alike.filter(move |(file, _)| is_within(file, path)).map(|(_, actor)| &**actor)
    }

    pub(super) fn change(&mut self, path: &Arc<str>, old: Option<&Facts>, new: Option<&Facts>) {
        old.iter()
            .flat_map(|old| &old.sightings)
            .for_each(|seen| _ = self.dependents.remove(&(seen.path.clone(), path.clone())));
        self.dependents.extend(new.iter().flat_map(|new| &new.sightings).map(|seen| (seen.path.clone(), path.clone())));
        for (facts, is_new) in new.map(|new| (new, true)).into_iter().chain(old.map(|old| (old, false))) {
            for (counts, names) in
                [(&mut self.hlod_layers, facts.hlod_layer.as_slice()), (&mut self.data_layers, &facts.data_layers)]
            {
                for name in names {
                    let before = counts.remove(name).unwrap_or(0);
                    let after = if is_new { before + 1 } else { before - 1 };
                    counts.extend((after > 0).then(|| (name.clone(), after)));
                    self.are_other_layers_named |= before == 0 || after == 0;
                }
            }
        }
    }
}
