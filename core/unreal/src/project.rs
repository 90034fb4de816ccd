//! Finds objects by their paths, through mounts and redirectors, and gathers what could not be read on the way.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use wpd_scene::MeshFile;
use wpd_world::{ACTORS_FOLDER, Substitutes, resolve_path, stand_in_key};

use crate::package::{Object, Package};
use crate::{Fault, FaultKind, Gap, Oodle, Result};

const MAX_REDIRECTS: usize = 8;

/// The project's files, by their paths from its root.
pub trait ProjectFiles {
    /// None if there is no such file.
    fn package(&self, path: &str) -> Result<Option<Arc<Package>>>;
    fn gltf(&self, path: &str) -> Result<MeshFile>;
}

/// All but files that decides what a package is read as.
#[derive(Clone, Default, Serialize)]
pub struct Catalogue {
    /// Folders by their mounts: `Content` for `Game`, and one for each plugin.
    pub mounts: BTreeMap<String, String>,
    pub substitutes: Substitutes,
    pub oodle: Oodle,
}

impl Catalogue {
    /// It turns `/Game/Maps/Town` into `Content/Maps/Town`, and gives None outside the project's mounts.
    pub fn stem(&self, package: &str) -> Option<String> {
        let (mount, rest) = package.strip_prefix('/')?.split_once('/')?;
        Some(format!("{}/{}", self.mounts.get(mount)?, resolve_path("", rest).ok()?))
    }

    /// It turns `/Game/Maps/Town` into `Content/__ExternalActors__/Maps/Town`.
    pub fn actors_folder(&self, map: &str) -> Option<String> {
        let (mount, rest) = map.strip_prefix('/')?.split_once('/')?;
        Some(format!("{}/{ACTORS_FOLDER}/{}", self.mounts.get(mount)?, resolve_path("", rest).ok()?))
    }
}

pub struct Project<'a> {
    pub(crate) files: &'a dyn ProjectFiles,
    pub(crate) catalogue: &'a Catalogue,
    notes: RefCell<Vec<Fault>>,
}

/// The `Wall` of `/Game/Meshes/Wall.Wall`.
pub(crate) fn short_name(path: &str) -> &str {
    path.rsplit(['/', '.', ':']).next().unwrap_or(path)
}

impl<'a> Project<'a> {
    pub fn new(files: &'a dyn ProjectFiles, catalogue: &'a Catalogue) -> Self {
        Self { files, catalogue, notes: RefCell::default() }
    }

    /// The gaps and remarks of all that was read.
    pub fn into_notes(self) -> Vec<Fault> {
        let mut notes = self.notes.into_inner();
        notes.sort_by(|a, b| (&a.path, &a.cause).cmp(&(&b.path, &b.cause)));
        notes.dedup();
        notes
    }

    pub(crate) fn note(&self, fault: Fault) {
        self.notes.borrow_mut().push(fault);
    }

    /// Notes a gap, and carries on without the value. Damage stays an error.
    pub(crate) fn tolerate<T>(&self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(fault @ Fault { kind: FaultKind::Gap(_), .. }) => {
                self.note(fault);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    pub(crate) fn stand_in(&self, name: &str) -> Option<&'a str> {
        self.catalogue.substitutes.stand_ins.get(&stand_in_key(name)).map(String::as_str)
    }

    pub(crate) fn package(&self, name: &str, extension: &str) -> Result<Arc<Package>> {
        let missing = |cause: &str, path: &str| Fault::gap(Gap::MissingAsset, cause).at(path);
        let outside = || missing("it belongs to the engine, or to a plugin outside the project", name);
        let file = format!("{}.{extension}", self.catalogue.stem(name).ok_or_else(outside)?);
        self.files.package(&file)?.ok_or_else(|| missing("the file is missing", &file))
    }

    /// The name of its class must end in one of `classes`.
    pub(crate) fn object(&self, path: &str, classes: &[&str]) -> Result<Object> {
        let mut path = path.to_owned();
        for _ in 0..MAX_REDIRECTS {
            let package = self.package(path.split('.').next().unwrap_or(&path), "uasset")?;
            let name = short_name(&path);
            let lacks = |cause: String| Fault::gap(Gap::MissingAsset, cause).at(&package.file);
            let named = package.objects().filter(|object| object.name().eq_ignore_ascii_case(name));
            let object = named.min_by_key(|object| object.outer().is_some());
            let object = object.ok_or_else(|| lacks(format!("it holds nothing called {name}")))?;
            if classes.iter().any(|class| object.class().ends_with(class)) {
                return Ok(object);
            }
            let target = (object.class() == "ObjectRedirector").then(|| object.properties()).transpose()?;
            let target = target.and_then(|redirector| {
                let mut rest = redirector.rest();
                package.path(rest.skip(4).and_then(|()| rest.i32()).ok()?)
            });
            path =
                target.ok_or_else(|| lacks(format!("{name} is a {}, which wpd does not read here", object.class())))?;
        }
        Err(Fault::gap(Gap::MissingAsset, "its redirectors lead in a circle").at(&path))
    }
}
