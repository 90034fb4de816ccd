//! Writes a world's HLODs, cells and manifest to a folder of their own.
//!
//! A reader always finds a whole export: each file is replaced by a rename, shared files are named by their content and
//! come first, the manifest comes last, and only then goes what nothing needs any more.

mod buffers;
mod folder;
mod instances;
mod ktx;
mod landscapes;
mod lods;
mod model;
mod names;
mod placements;
mod predecessor;
mod textures;
mod tileset;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wpd_base::{Blob, Digest, locked};
use wpd_scene::Library;
use wpd_streaming::{Bounds, Content, Manifest, Model};
use wpd_world::{ExportFormat, ExportOptions};

use crate::names::file_name;
use folder::{ExportedFile, Folder};
pub use landscapes::PendingTile;
pub use names::{ActorNames, MeshNames, NamesByGuid};
pub use placements::ActorPose;
pub(crate) use placements::WholeManifest;
use predecessor::Predecessor;

/// Raise it with any change to what an artifact is exported as.
const VERSION: u32 = 3;
const MANIFEST: &str = "manifest.json";
const SCHEMA: &str = "manifest.schema.json";
const TILESET: &str = "tileset.json";
/// Godot's editor imports nothing from a folder that has it.
const GODOT_IGNORE: &str = ".gdignore";

/// A world at one moment.
pub struct ExportPlan {
    /// It is the world's folder, without links.
    pub world: PathBuf,
    /// It does not have its files yet.
    pub manifest: Manifest,
    pub placements: Vec<ActorPose>,
    pub landscapes: Vec<PendingTile>,
    pub files: Vec<PlannedFile>,
    /// What is missing from it may then be merely unreadable.
    pub has_errors: bool,
}

/// One file to export.
pub struct PlannedFile {
    pub place: ManifestPlace,
    /// Unique among the orders of its kind.
    pub name: String,
    /// It is a digest of all that decides the artifact, which is made only if the last export had another.
    pub key: Digest,
    pub make: Arc<dyn Fn() -> Result<ArtifactInfo> + Send + Sync>,
    pub names: Naming,
    /// It is a digest of the tiles of landscape that a cell's content has, if it has any.
    pub landscape: Option<Digest>,
}

pub type Naming = Arc<dyn Fn() -> Result<NamesByGuid> + Send + Sync>;

/// Its place in the manifest.
#[derive(Clone)]
pub enum ManifestPlace {
    Hlod(usize),
    Content { cell: usize, hlod: Option<String>, bounds: Bounds, largest_actor: f64 },
    Collision(usize),
}

pub struct ArtifactInfo {
    pub artifact: Blob,
    pub triangles: u64,
    pub draw_calls: u64,
    pub texture_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exported {
    pub path: String,
    /// Counts of files.
    pub written: usize,
    pub unchanged: usize,
    pub removed: usize,
    /// It says what is missing from the export.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

pub fn export(
    plan: ExportPlan,
    path: &Path,
    mut options: ExportOptions,
    library: &Library,
    jobs: usize,
) -> Result<Exported> {
    // Only one process has a world, but a daemon may be asked for an export while it keeps one current.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = locked(&ONE_AT_A_TIME);
    let is_for_unreal = options.format == ExportFormat::Unreal;
    let is_for_godot = options.format == ExportFormat::Godot;
    let is_tiles = options.format == ExportFormat::Tiles;
    if options.server && (is_for_unreal || is_tiles) {
        let kind = if is_for_unreal { "for Unreal" } else { "3D Tiles" };
        bail!("a server's export has no visuals, so it cannot be {kind}");
    }
    if is_for_unreal && (options.instancing || options.compress || options.ktx2 || options.lods) {
        bail!("an export for Unreal is plain glTF, without instancing, compression, KTX2 or LODs");
    }
    options.unreal_mrs |= is_for_unreal;
    options.instancing |= is_for_godot;
    options.ktx2 |= is_for_godot;
    options.lods |= is_for_godot;
    let ExportPlan { world, mut manifest, placements, mut landscapes, mut files, has_errors } = plan;
    if is_for_unreal || options.server {
        landscapes.clear();
    }
    // Unreal has the actors and their collision already.
    files.retain(|planned| !is_for_unreal || matches!(planned.place, ManifestPlace::Hlod(_)));
    if options.server {
        let is_served =
            |layer: &String| manifest.grids.iter().any(|grid| grid.layer.as_ref() == Some(layer) && !grid.client_only);
        files.retain(|planned| match planned.place {
            ManifestPlace::Hlod(index) => is_served(&manifest.hlods[index].layer),
            ManifestPlace::Content { .. } => false,
            ManifestPlace::Collision(_) => true,
        });
    }
    let folder = Folder::open(path, &[MANIFEST, SCHEMA, TILESET][..2 + usize::from(is_tiles)])?;
    let origin = predecessor::origin(&world, path);
    let has_same_origin = folder.origin().map(|last| last == origin);
    if (has_errors || has_same_origin != Some(true))
        && let Some(last) = Predecessor::at(path)
    {
        if !options.overwrite {
            last.check_same_world(&manifest, has_same_origin)?;
        }
        if has_errors {
            last.check_nothing_is_lost(&manifest, &files)?;
        }
    }
    if is_for_godot {
        folder.put(GODOT_IGNORE, b"")?;
    }
    let written = write_all(&files, jobs, &|planned| write(planned, &folder, options, library)).and_then(|entries| {
        for (planned, entry) in files.into_iter().zip(&entries) {
            planned.place.fill(&mut manifest, entry.model.clone());
        }
        if options.server {
            drop_client_only(&mut manifest);
        }
        let landscapes = landscapes::write(&landscapes, &mut folder.shared(landscapes::FOLDER, library, options))?;
        let whole = WholeManifest { manifest: &manifest, placements: &placements, landscapes: &landscapes };
        let mut listings = vec![(SCHEMA, crate::manifest_schema())];
        listings.extend(is_tiles.then(|| (TILESET, tileset::of(&manifest))));
        listings.push((MANIFEST, serde_json::to_value(whole)?));
        listings.iter().try_for_each(|(name, json)| folder.put(name, format!("{json}\n").as_bytes()))?;
        Ok(entries)
    });
    folder.close(written, origin)
}

fn drop_client_only(Manifest { grids, cells, hlods, .. }: &mut Manifest) {
    cells.retain(|cell| !grids[cell.grid].client_only);
    let kept: FxHashSet<String> = cells.iter().flat_map(|cell| cell.hlods.clone()).collect();
    hlods.retain(|hlod| kept.contains(&hlod.name));
    hlods.iter_mut().for_each(|hlod| hlod.children.retain(|child| kept.contains(child)));
    let of_actors = cells.iter_mut().flat_map(|cell| &mut cell.actors).map(|actor| &mut actor.hlod);
    for name in of_actors.chain(hlods.iter_mut().map(|hlod| &mut hlod.parent)) {
        name.take_if(|name| !kept.contains(name));
    }
}

impl ManifestPlace {
    pub fn fill(self, manifest: &mut Manifest, model: Model) {
        match self {
            ManifestPlace::Hlod(index) => manifest.hlods[index].model = Some(model),
            ManifestPlace::Content { cell, hlod, bounds, largest_actor } => {
                manifest.cells[cell].content.push(Content { hlod, bounds, largest_actor, model })
            }
            ManifestPlace::Collision(cell) => manifest.cells[cell].collision = Some(model.file),
        }
    }
}

type WriteFile<'a> = dyn Fn(&PlannedFile) -> Result<ExportedFile> + Sync + 'a;

/// It runs on plain threads, since a bake must wait for other bakes' work outside any pool.
fn write_all(files: &[PlannedFile], jobs: usize, write: &WriteFile) -> Result<Vec<ExportedFile>> {
    let next = AtomicUsize::new(0);
    let entries = Mutex::new(BTreeMap::new());
    let work = || {
        loop {
            let number = next.fetch_add(1, Ordering::Relaxed);
            let Some(planned) = files.get(number) else { break };
            let entry = write(planned);
            next.fetch_max(if entry.is_err() { files.len() } else { 0 }, Ordering::Relaxed);
            locked(&entries).insert(number, entry.with_context(|| format!("cannot export {}", planned.name)));
        }
    };
    std::thread::scope(|scope| (0..jobs).for_each(|_| drop(scope.spawn(work))));
    std::mem::take(&mut *locked(&entries)).into_values().collect()
}

fn write(planned: &PlannedFile, folder: &Folder, options: ExportOptions, library: &Library) -> Result<ExportedFile> {
    // The end of a name is its hash.
    let (start, end) = planned.name.rsplit_once('_').unwrap_or(("", &planned.name));
    let name = format!("{}_{}", file_name(start), file_name(end));
    let is_collision = matches!(planned.place, ManifestPlace::Collision(_));
    let uri = if is_collision { format!("collision/{name}.json") } else { format!("content/{name}.glb") };
    let ExportOptions { instancing, compress, ktx2, unreal_mrs, lods, .. } = options;
    let visual = (!is_collision).then_some((instancing, compress, ktx2, unreal_mrs, lods));
    let names = (planned.names)()?;
    let key = Digest::of(&(VERSION, planned.key, visual, &names)).to_string();
    if let Some(entry) = folder.reuse(&uri, &key) {
        return Ok(entry);
    }
    let ArtifactInfo { artifact, triangles, draw_calls, texture_bytes } = (planned.make)()?;
    let mut shared = folder.shared(if is_collision { "collision" } else { "content" }, library, options);
    let (bytes, batches) = if is_collision {
        (collision(&library.store.read(artifact)?, &mut shared)?, Vec::new())
    } else {
        model::convert(library.artifact(artifact)?, &name, &names, planned.landscape, &mut shared)?
    };
    folder.put(&uri, &bytes)?;
    let file = wpd_streaming::File { uri, hash: Digest::of_bytes(&bytes).to_string(), bytes: bytes.len() as u64 };
    let model = Model { file, triangles, draw_calls, texture_bytes, batches };
    Ok(ExportedFile { key, model, needs: shared.into_paths() })
}

fn collision(bytes: &[u8], shared: &mut folder::SharedFiles) -> Result<Vec<u8>> {
    let mut json: Value = serde_json::from_slice(bytes)?;
    for shape in json["shapes"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        for (field, uri) in shape.iter_mut().filter(|(field, _)| ["heights", "holes"].contains(&field.as_str())) {
            let blob = folder::blob_at(uri.as_str().unwrap_or_default())?;
            *uri = shared.add_blob(field, blob, "bin")?.into();
        }
    }
    Ok(json.to_string().into_bytes())
}
