//! Gives `wpd_unreal` the project's files, and loads meshes and landscapes with it.

use std::io::ErrorKind;
use std::sync::Arc;

use wpd_bake::Terrain;
use wpd_base::Digest;
use wpd_scene::MeshFile;
use wpd_unreal::{Catalogue, Fault, FaultKind, Package, Project, ProjectFiles};
use wpd_world::Asset;

use super::terrain::terrain_of;
use crate::problems::{Problem, Severity};
use crate::sources::{LoadContext, LoadError, MeshLoader, describe};

/// Raise it with any change to what a package is read as.
const READER_VERSION: u32 = 2;

/// `own_path` is for a fault that names no file.
pub(super) fn problem(fault: Fault, severity: Severity, own_path: &str) -> Problem {
    let Fault { kind, path, cause } = fault.at(own_path);
    let unread = if let FaultKind::Gap(gap) = kind { Some(gap) } else { None };
    Problem { unread, ..Problem::new(severity, &path, cause) }
}

impl ProjectFiles for LoadContext<'_> {
    fn package(&self, path: &str) -> Result<Option<Arc<Package>>, Fault> {
        let digest = self.reader.digest(path);
        let damage = |cause: String| Fault::new(FaultKind::Damage, cause).at(path);
        let read = || match self.reader.read(path) {
            Ok(bytes) if Some(Digest::of_bytes(&bytes)) == digest => Package::whole(path, bytes).map_err(Some),
            Ok(_) => Err(Some(damage("it changed while it was read".into()))),
            Err(error) => Err((error.kind() != ErrorKind::NotFound).then(|| damage(describe(&error)))),
        };
        let package = self.library.memory.get_or_make(Digest::of(&(path, digest)), read);
        package.map(Some).or_else(|fault| fault.map_or(Ok(None), Err))
    }

    fn gltf(&self, path: &str) -> Result<MeshFile, Fault> {
        self.decode(path, wpd_formats::read_mesh).map_err(|error| match error {
            LoadError::Source(problem) => Fault::new(FaultKind::Damage, problem.message).at(&problem.path),
            LoadError::Store(error) => error.into(),
        })
    }
}

pub(super) struct Packages {
    pub(super) catalogue: Catalogue,
    /// A digest of all but files that decides what a package is read as. It is never 0.
    pub(super) context: u32,
}

impl Packages {
    pub(super) fn new(catalogue: Catalogue) -> Self {
        let context = Digest::of(&(wpd_bake::VERSION, READER_VERSION, &catalogue)).short() as u32 | 1;
        Self { catalogue, context }
    }

    /// The warnings on the way go to `context`.
    pub(super) fn read<T>(
        &self,
        own_path: &str,
        context: &mut LoadContext,
        read: impl FnOnce(&Project) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let project = Project::new(context, &self.catalogue);
        let result = read(&project);
        let notes = project.into_notes();
        context.warnings.extend(notes.into_iter().map(|note| problem(note, Severity::Warning, own_path)));
        result
    }
}

impl MeshLoader for Packages {
    fn accepts(&self, asset: &Asset) -> bool {
        matches!(asset, Asset::Unreal { .. } | Asset::UnrealSpline(_) | Asset::UnrealLandscape { .. })
    }

    fn version(&self) -> u32 {
        self.context
    }

    fn read_mesh(&self, asset: &Asset, context: &mut LoadContext) -> Result<MeshFile, LoadError> {
        let library = context.library;
        let read = self.read(asset.path(), context, |project| match asset {
            Asset::Unreal { mesh, materials } => wpd_unreal::read_mesh(mesh, materials, project, library),
            Asset::UnrealSpline(spline) => wpd_unreal::read_spline_mesh(spline, project, library),
            _ => unreachable!("it accepts no other mesh"),
        });
        Ok(MeshFile { primitives: read.map_err(|fault| load_error(fault, asset))?, ..MeshFile::default() })
    }

    fn read_terrain(&self, asset: &Asset, context: &mut LoadContext) -> Result<Option<Terrain>, LoadError> {
        let Asset::UnrealLandscape { file, actor } = asset else { unreachable!("it accepts no other landscape") };
        let library = context.library;
        let read = self.read(file, context, |project| wpd_unreal::read_landscape(file, actor, project, library));
        let heightfield = read.map_err(|fault| load_error(fault, asset))?;
        Ok(heightfield.map(|heightfield| terrain_of(heightfield, library)).transpose()?)
    }
}

fn load_error(fault: Fault, asset: &Asset) -> LoadError {
    match fault.kind {
        FaultKind::Store(error) => error.into(),
        _ => LoadError::Source(problem(fault, Severity::Error, asset.path())),
    }
}
