//! A project in memory. The fuzzer uses it too.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;
use std::sync::Arc;

use wpd_base::MemoryStore;
use wpd_fixtures::unreal::FLOOR;
use wpd_scene::{Library, MeshFile, Primitive};
use wpd_unreal::{
    ActorPackage, Catalogue, Fault, FaultKind, Package, Project, ProjectFiles, read_actor, read_built_hlod,
    read_landscape, read_level, read_map, read_mesh,
};
use wpd_world::Substitutes;

pub(crate) struct Shelf {
    pub(crate) files: BTreeMap<String, Vec<u8>>,
    pub(crate) library: Library,
    pub(crate) substitutes: Substitutes,
}

impl ProjectFiles for Shelf {
    fn package(&self, path: &str) -> Result<Option<Arc<Package>>, Fault> {
        self.files.get(path).map(|bytes| Package::whole(path, bytes.clone()).map(Arc::new)).transpose()
    }

    fn gltf(&self, path: &str) -> Result<MeshFile, Fault> {
        Err(Fault::new(FaultKind::Damage, "the shelf has no glTF files").at(path))
    }
}

impl Shelf {
    pub(crate) fn of(files: BTreeMap<String, Vec<u8>>) -> Self {
        let library = Library::new(Arc::new(MemoryStore::default()), 1 << 20);
        Self { files, library, substitutes: Substitutes::default() }
    }

    /// The result comes with the notes.
    pub(crate) fn read<T>(&self, read: impl FnOnce(&Project) -> T) -> (T, Vec<Fault>) {
        let mounts =
            [("Game", "Content"), ("Kit", "Plugins/Kit/Content")].map(|(name, folder)| (name.into(), folder.into()));
        let catalogue =
            Catalogue { mounts: mounts.into(), substitutes: self.substitutes.clone(), ..Catalogue::default() };
        let project = Project::new(self, &catalogue);
        (read(&project), project.into_notes())
    }

    pub(crate) fn mesh(&self, path: &str, overrides: &[Option<String>]) -> (Result<Vec<Primitive>, Fault>, Vec<Fault>) {
        self.read(|project| read_mesh(path, overrides, project, &self.library))
    }

    /// Reads all of the town, and returns the faults. What it gives the baker must be sound, whatever the files hold.
    pub(crate) fn read_everything(&self) -> Vec<Fault> {
        let (floor, mut faults) = self.mesh(FLOOR, &[]);
        for Primitive { geometry, material } in floor.iter().flatten() {
            assert!(geometry.indices.iter().all(|&index| (index as usize) < geometry.positions.len()));
            assert!(geometry.positions.iter().chain(&geometry.normals).all(|vector| vector.is_finite()));
            assert!(material.base_color.iter().chain(&material.emissive).all(|value| value.is_finite()));
            assert!(material.all_textures().all(|texture| !geometry.uvs[texture.uv_set].is_empty()));
        }
        faults.extend(floor.err());
        let (errors, notes) = self.read(|project| {
            let actors = self.files.iter().filter(|(path, _)| path.contains("__External")).map(|(path, bytes)| {
                let built = || read_built_hlod(path, &mut Cursor::new(bytes)).map(drop);
                let ground = || read_landscape(path, "Actor2", project, &self.library).map(drop);
                let read = read_actor(path, &mut Cursor::new(bytes), true, project);
                read.and_then(|read| if let ActorPackage::Built = read { built() } else { ground() })
                    .map_err(|fault| fault.at(path))
            });
            let map = read_map("/Game/Maps/Town", &BTreeSet::new(), &BTreeSet::new(), project).map(drop);
            let levels = self.files.iter().filter(|(path, _)| path.ends_with(".umap"));
            let levels = levels.map(|(path, bytes)| read_level(path, bytes.clone(), project).map(drop));
            actors.chain([map]).chain(levels).filter_map(Result::err).collect()
        });
        [faults, errors, notes].concat()
    }
}
