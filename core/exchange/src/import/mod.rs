//! Imports a scene as actor files and shared meshes.
//!
//! A record beside the meshes lists the files that the import made, with their hashes. Only those are ever replaced or
//! removed, and not if someone has edited them since, unless the user insists.

mod borrowed;
mod defaults;
mod extras;
mod identity;
mod new_world;
mod scene_folder;
mod split;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, Result, anyhow, bail};
use glam::DVec3;
use serde::{Deserialize, Serialize};
use wpd_base::{Blob, Digest, MemoryStore};
use wpd_formats::{ModelFile, read_scene};
use wpd_scene::{Conventions, GlbWriter, Library};
use wpd_world::{ACTORS_FOLDER, SETTINGS_FILE, SceneFile, imported_stem, read_settings};

use crate::names::{file_name, stays_inside};
use crate::transaction::Transaction;
use defaults::OwnDefaults;
use identity::Identity;
use scene_folder::SceneFolder;
pub use split::{Split, split_scene};

const LEDGER_FORMAT: u32 = 1;

/// The hashes of an import's own files, by their paths in the world.
type Hashes = BTreeMap<String, String>;

pub struct Importing {
    pub scene: PathBuf,
    /// It names its folders in the world, and is by default the scene file's.
    pub name: Option<String>,
    /// These two default to those of the last import.
    pub scale: Option<f64>,
    pub depth: Option<u32>,
    /// It defaults to that of the last import, and then to the world's setting.
    pub conventions: Option<bool>,
    pub overwrite: bool,
}

#[derive(Default, Serialize)]
pub struct Imported {
    pub name: String,
    pub created_world: bool,
    pub actors: usize,
    /// These count actors. One counts as changed also if its mesh has.
    pub added: usize,
    pub changed: usize,
    pub removed: usize,
    pub meshes: usize,
    pub warnings: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct ImportRecord {
    format: u32,
    /// It is from the world's root.
    source: String,
    scale: Option<f64>,
    depth: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    conventions: Option<bool>,
    #[serde(default, skip_serializing_if = "OwnDefaults::are_none")]
    own_defaults: OwnDefaults,
    files: Hashes,
    actors: Vec<Identity>,
}

/// Git may turn the line ends of text.
fn hash(path: &str, bytes: &[u8]) -> String {
    let text =
        path.ends_with(".json").then(|| bytes.iter().copied().filter(|&byte| byte != b'\r').collect::<Vec<u8>>());
    format!("{:016x}", Digest::of_bytes(text.as_deref().unwrap_or(bytes)).short())
}

/// Creates the world if there is none.
pub fn import_scene(world: &Path, importing: &Importing) -> Result<Imported> {
    let source = &importing.scene;
    let stem = importing.scene.file_stem().unwrap_or_default().to_string_lossy();
    let name = file_name(importing.name.as_deref().unwrap_or(&stem));
    let actors_folder = format!("{ACTORS_FOLDER}/{name}");
    let meshes_folder = format!("Meshes/{name}");
    let record_path = world.join(&meshes_folder).join("import.json");
    let old = read_record(&record_path, [&actors_folder, &meshes_folder])?;
    let scale = importing.scale.or(old.scale).unwrap_or(1.0);
    let depth = importing.depth.or(old.depth).filter(|&depth| depth > 0);
    if !(1e-6..=1e9).contains(&scale) {
        bail!("the scale must be a positive number up to 1e9, not {scale}");
    }

    let bytes = fs::read(source).with_context(|| format!("cannot read {}", source.display()))?;
    let library = Library::new(Arc::new(MemoryStore::default()), 0);
    let conventions = importing.conventions.or(old.conventions);
    let settings = fs::read(world.join(SETTINGS_FILE)).ok().and_then(|bytes| Some(read_settings(&bytes).ok()?.0));
    let of_world = settings.as_ref().map(|settings| settings.model_conventions);
    let file = ModelFile {
        name: &source.file_name().unwrap_or_default().to_string_lossy(),
        bytes: &bytes,
        files: &SceneFolder(source.parent().unwrap_or(source)),
        library: &library,
        conventions: Conventions::heeded_if(conventions.or(of_world).unwrap_or(true)),
    };
    // Decoders that are not ours may panic on a damaged file.
    let outline = catch_unwind(AssertUnwindSafe(|| read_scene(file)));
    let outline = outline.map_err(|_| anyhow!("{}: it is damaged: a decoder gave up", source.display()))?;
    let outline = outline.map_err(|error| anyhow!("{}: {error}", source.display()))?;
    let split = Split::of(outline, &SceneFile { path: name.clone(), scale, depth }, &meshes_folder, &old.actors);
    let mut split = split.map_err(|cause| anyhow!("{}: {cause}", source.display()))?;
    if split.actors.is_empty() && old.actors.is_empty() {
        bail!("{}: its scene draws no triangles", source.display());
    }
    let from_world = pathdiff::diff_paths(std::path::absolute(source)?, std::path::absolute(world)?);
    let from_world = from_world.unwrap_or(source.clone()).to_string_lossy().replace('\\', "/");
    let identities: Vec<Identity> = split.actors.iter().map(|actor| actor.identity.clone()).collect();
    let is_same_scene =
        from_world == old.source || identity::are_akin(&old.actors, &identities, world.join(&old.source).is_file());
    if importing.name.is_none() && !is_same_scene {
        let remedy = format!("give this one a --name of its own, or --name {name} to replace that");
        bail!("{actors_folder} came from {}, another scene; {remedy}", old.source);
    }

    let is_first = old.format == 0;
    let own_defaults = settings.as_ref().filter(|_| is_first).map_or(old.own_defaults, OwnDefaults::for_world);
    settings.iter().for_each(|settings| own_defaults.apply(&mut split, settings));

    let mut files = mesh_files(&split, &meshes_folder, &library)?;
    let path_of =
        |identity: &Identity| format!("{actors_folder}/{}.json", imported_stem(&identity.name, &identity.guid));
    for actor in &split.actors {
        let path = Some(path_of(&actor.identity)).filter(|path| !files.contains_key(path));
        let path = path.unwrap_or_else(|| format!("{actors_folder}/{}.json", actor.identity.guid));
        files.insert(path, format!("{:#}\n", actor.json).into_bytes());
    }
    let mut hashes: Hashes = files.iter().map(|(path, bytes)| (path.clone(), hash(path, bytes))).collect();
    for (path, user) in borrowed::still_in_use(world, &old.files, &hashes) {
        hashes.insert(path.clone(), old.files[&path].clone());
        split.warnings.extend(path.ends_with(".glb").then(|| format!("{path} left the scene, but stays for {user}")));
    }
    let new = ImportRecord {
        format: LEDGER_FORMAT,
        source: from_world,
        scale: Some(scale),
        depth,
        conventions,
        own_defaults,
        files: hashes,
        actors: identities,
    };
    let (mut transaction, restored) = reconcile(world, &old, &new, files, importing.overwrite)?;
    let text = (serde_json::to_string_pretty(&new)? + "\n").into_bytes();
    if !fs::read(&record_path).is_ok_and(|known| hash(".json", &known) == hash(".json", &text)) {
        transaction.write(record_path, text);
    }
    let created_world = !world.join(SETTINGS_FILE).exists();
    if created_world {
        transaction.write(world.join(SETTINGS_FILE), new_world::settings(&name, &split).into_bytes());
    }
    transaction.commit()?;

    let (added, changed, removed) = identity::differences(&old.actors, &new.actors);
    let actors = new.actors.len();
    let meshes = split.meshes.len();
    let warnings = split.warnings;
    Ok(Imported { name, created_world, actors, added: added + restored, changed, removed, meshes, warnings })
}

fn read_record(path: &Path, folders: [&str; 2]) -> Result<ImportRecord> {
    let record: ImportRecord = match fs::read(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(ImportRecord::default());
        }
        read => serde_json::from_slice(&read?).with_context(|| format!("cannot read {}", path.display()))?,
    };
    if record.format > LEDGER_FORMAT {
        bail!("{}: a newer wpd made this import; upgrade wpd", path.display());
    }
    let is_ours =
        |file: &&String| stays_inside(file) && folders.iter().any(|folder| file.starts_with(&format!("{folder}/")));
    match record.files.keys().find(|file| !is_ours(file)) {
        Some(file) => bail!("{} lists {file}, which lies outside the import's folders", path.display()),
        None => Ok(record),
    }
}

/// The meshes and their textures, by path in the world.
fn mesh_files(split: &Split, folder: &str, library: &Library) -> Result<BTreeMap<String, Vec<u8>>> {
    let uri = |blob: Blob| format!("Textures/{:016x}.{}", blob.digest.short(), blob.kind.extension());
    let mut files = BTreeMap::new();
    for (path, mesh) in &split.meshes {
        let mut writer = GlbWriter::default();
        let node = writer.add_primitives(&mesh.primitives);
        let drawn = mesh.primitives.iter().zip(&mesh.material_names).filter(|(it, _)| !it.geometry.indices.is_empty());
        writer.name_mesh(&mesh.name, &drawn.map(|(_, name)| name.as_str()).collect::<Vec<_>>());
        for image in writer.references() {
            if let std::collections::btree_map::Entry::Vacant(entry) = files.entry(format!("{folder}/{}", uri(image))) {
                entry.insert(library.store.read(image)?);
            }
        }
        files.insert(path.clone(), writer.finish(DVec3::ZERO, node.as_slice(), uri).to_bytes());
    }
    Ok(files)
}

/// What takes the world from `old` to `new`, and how many actors that someone deleted it brings back.
fn reconcile(
    world: &Path,
    old: &ImportRecord,
    new: &ImportRecord,
    files: BTreeMap<String, Vec<u8>>,
    overwrite: bool,
) -> Result<(Transaction, usize)> {
    let on_disk = |path: &str| fs::read(world.join(path)).ok().map(|bytes| hash(path, &bytes));
    let edited = |path: &str, fate: &str| {
        anyhow!("{path} was edited since the last import, and the scene {fate} it; pass --overwrite to lose the edit")
    };
    let mut transaction = Transaction::default();
    let mut restored = 0;
    // Meshes sort before actors, so that no actor names a mesh that is yet to come.
    for (path, bytes) in files {
        match (on_disk(&path).as_ref(), old.files.get(&path), &new.files[&path]) {
            (Some(found), _, wanted) if found == wanted => continue,
            (Some(_), None, _) => {
                bail!("{path} is in the way, and the import did not make it; move it, or import under another --name")
            }
            (Some(_), Some(was), wanted) if was == wanted && !overwrite => continue,
            (Some(found), Some(was), _) if found != was && !overwrite => return Err(edited(&path, "changes")),
            (None, Some(_), _) => restored += usize::from(path.starts_with(ACTORS_FOLDER)),
            _ => {}
        }
        transaction.write(world.join(path), bytes);
    }
    for (path, was) in old.files.iter().rev().filter(|(path, _)| !new.files.contains_key(*path)) {
        match on_disk(path) {
            Some(found) if found != *was && !overwrite => return Err(edited(path, "drops")),
            Some(_) => transaction.remove(world.join(path)),
            None => {}
        }
    }
    Ok((transaction, restored))
}
