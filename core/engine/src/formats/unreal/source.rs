//! One map as a world source: its actors' packages, and the settings in its own.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wpd_base::CompactSort;
use wpd_cache::{Index, Table};
use wpd_scene::{Conventions, Library};
use wpd_unreal::{ActorPackage, Catalogue, Fault, FaultKind, MapActor, Oodle, Project, UnrealMap};
use wpd_world::{ACTORS_FOLDER, read_substitutes};

use super::packages::{Packages, problem};
use super::project::{BUNDLE_FOLDERS, mounts};
use crate::error::Result;
use crate::problems::Severity;
use crate::sources::{
    ActorFile, BaseSettings, LoadContext, MeshLoader, NamedLayers, Provenance, ReadPass, SourceRequest, WorldSource,
    describe, open_stamped,
};
use crate::world::is_within;

/// The index keeps the last good [`UnrealMap`] under this key.
pub(super) const MAP_KEY: &str = "map";

#[derive(Clone)]
struct MapSource {
    root: PathBuf,
    map: String,
    /// The map's own folder of actors. A source of levels has none, and takes the actors of any map.
    actors: Option<String>,
    reads_all: bool,
    packages: Arc<Packages>,
    library: Arc<Library>,
}

/// None unless the world is a map.
pub(crate) fn open_source(request: &SourceRequest, oodle: &Oodle) -> Option<Arc<dyn WorldSource>> {
    let SourceRequest { world, settings, reads_all, library } = request;
    let map = world.map.clone()?;
    let substitutes = settings.iter().find_map(|bytes| read_substitutes(bytes).ok()).unwrap_or_default();
    let root = world.root.clone();
    let actors = Some(world.actors.clone());
    let packages = Arc::new(Packages::new(Catalogue { mounts: mounts(&root), substitutes, oodle: oodle.clone() }));
    Some(Arc::new(MapSource { root, map, actors, reads_all: *reads_all, packages, library: Arc::clone(library) }))
}

/// Unreal puts each actor two folders below its map's, whose other folders belong to other maps.
fn map_folder(path: &str) -> Option<&str> {
    let parts: Vec<&str> = path.rsplitn(4, '/').collect();
    let [name, second, first, folder] = parts[..] else { return None };
    (first.len() == 1 && second.len() == 2 && name.ends_with(".uasset") && !name.starts_with('.')).then_some(folder)
}

impl MapSource {
    fn map_file(&self) -> String {
        self.packages.catalogue.stem(&self.map).unwrap_or_default() + ".umap"
    }

    /// Each content bundle and external data layer has a folder under one of these, and in that one for each map.
    fn bundle_roots(&self) -> impl Iterator<Item = String> {
        let contents = self.packages.catalogue.mounts.values();
        contents.flat_map(|content| BUNDLE_FOLDERS.map(|kind| format!("{content}/{ACTORS_FOLDER}/{kind}")))
    }

    fn is_bundle_of_map(&self, folder: &str) -> bool {
        let with_mount = &self.map[1..];
        let is_map =
            |path: &str| path == with_mount || with_mount.split_once('/').is_some_and(|(_, rest)| path == rest);
        let map_in = |root: String| Some(folder.strip_prefix(&root)?.strip_prefix('/')?.split_once('/')?.1);
        self.bundle_roots().filter_map(map_in).any(is_map)
    }

    fn read_file(&self, path: &str, file: &mut File, project: &Project) -> Result<ActorFile, Fault> {
        let mut provenance = Provenance::default();
        let mut read_as = ActorFile::default();
        if path.ends_with(".umap") {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map_err(|error| Fault::new(FaultKind::Damage, describe(&error)))?;
            for MapActor { actor, hlod_layer, data_layers } in wpd_unreal::read_level(path, bytes, project)? {
                provenance.level_actors.push(Arc::new(actor));
                provenance.level_hlod_layers.extend(hlod_layer);
                provenance.data_layers.extend(data_layers);
            }
            provenance.level_actors.compact_sort_by_key(|actor| actor.guid);
        } else {
            match wpd_unreal::read_actor(path, file, self.reads_all, project)? {
                ActorPackage::Actor(placed) => {
                    read_as.actor = Some(Arc::new(placed.actor));
                    provenance.hlod_layer = placed.hlod_layer;
                    provenance.data_layers = placed.data_layers;
                }
                other => provenance.is_built_hlod = matches!(other, ActorPackage::Built),
            }
        }
        Ok(ActorFile { provenance: Some(Box::new(provenance)), ..read_as })
    }
}

impl WorldSource for MapSource {
    fn is_actor_path(&self, path: &str) -> bool {
        match (&self.actors, map_folder(path)) {
            (None, folder) => folder.is_some() || path.ends_with(".umap"),
            (Some(own), Some(folder)) => folder == own || self.is_bundle_of_map(folder),
            (Some(_), None) => path.ends_with(".umap") && path == self.map_file(),
        }
    }

    fn other_roots(&self) -> Vec<String> {
        self.bundle_roots().chain([self.map_file()]).collect()
    }

    fn level_source(&self) -> Option<Arc<dyn WorldSource>> {
        Some(Arc::new(Self { actors: None, ..self.clone() }))
    }

    fn keeps_empty_levels(&self) -> bool {
        false
    }

    fn is_in_level(&self, level: &str, path: &str) -> bool {
        self.actors.is_some() || path == level || map_folder(path) == Some(level)
    }

    fn read_actor(&self, real: &Path, path: &str, last: &ActorFile, pass: &ReadPass) -> io::Result<ActorFile> {
        let (mut file, _, stamp) = open_stamped(real)?;
        let mut context = LoadContext::new(pass, &self.library, Conventions::Heed);
        let read = self.packages.read(path, &mut context, |project| self.read_file(path, &mut file, project));
        let (mut read_as, problems) = match read {
            Ok(read) => (ActorFile { stamp, ..read }, context.warnings),
            // It goes on naming the layers that it did, as its last good actor does.
            Err(fault) => (last.broken(stamp, None), vec![problem(fault, Severity::Error, path)]),
        };
        let provenance = read_as.provenance.get_or_insert_default();
        provenance.context = self.context().unwrap_or_default();
        provenance.problems = problems;
        provenance.files = context.reader.into_observations();
        Ok(read_as)
    }

    /// Meshes go by the packages' own context, and so are not loaded again when more actors are read.
    fn context(&self) -> Option<u32> {
        Some(self.packages.context ^ u32::from(self.reads_all))
    }

    /// A plugin adds a mount.
    fn depends_on(&self, path: &str) -> bool {
        let may_be_folder =
            || is_within(path, "Plugins") && !path.contains("/Content/") && !self.root.join(path).is_file();
        path.ends_with(".uplugin") || may_be_folder()
    }

    fn base_settings(&self, named: [&NamedLayers; 2], pass: &ReadPass, index: &Index) -> Result<Option<BaseSettings>> {
        let hlod_layers = named.iter().flat_map(|named| named.hlod_layers.keys()).cloned().collect();
        let data_layers = named.iter().flat_map(|named| named.data_layers.keys()).cloned().collect();
        let file = self.map_file();
        let mut context = LoadContext::new(pass, &self.library, Conventions::Heed);
        let read_map = |project: &Project| wpd_unreal::read_map(&self.map, &hlod_layers, &data_layers, project);
        let read = self.packages.read(&file, &mut context, read_map);
        let mut problems = context.warnings;
        let mut map: Option<UnrealMap> = index.get(Table::Settings, MAP_KEY)?;
        match read {
            Ok(new) if map.as_ref() != Some(&new) => index.put(Table::Settings, MAP_KEY, map.insert(new))?,
            Ok(_) => {}
            Err(fault) => problems.push(problem(fault, Severity::Error, &file)),
        }
        let files = context.reader.into_observations().into_iter().map(|file| file.path).collect();
        Ok(Some(BaseSettings { settings: map.unwrap_or_default().settings, problems, files }))
    }

    fn mesh_loader(&self) -> Option<Arc<dyn MeshLoader>> {
        Some(self.packages.clone())
    }
}
