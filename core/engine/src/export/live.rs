//! The world at one moment, to be streamed straight from the cache. A cell's content is made when it is first asked for.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use wpd_base::{Blob, BlobKind};
use wpd_exchange::{ArtifactInfo, ExportPlan, ManifestPlace, PlannedFile};
use wpd_inspect::{Builds, Flight, MapOptions, MapScene, Resource, Simulation, Weight};
use wpd_scene::{ArtifactDetail, Image, Library};
use wpd_streaming::{File, Manifest, Model};

use super::manifest::{ActorLists, export_plan};
use crate::error::{Result, refused};
use crate::snapshot::Snapshot;

const OBJECTS: &str = "objects/";

/// Unlike a snapshot, it may be kept for as long as one likes. Its files may be evicted meanwhile.
pub struct LiveWorld {
    /// It has no actors, collision, batches or sizes.
    pub manifest: Arc<Manifest>,
    pub builds: Builds,
    /// They are by URI. Each has its artifact once that has been made.
    files: FxHashMap<String, (PlannedFile, OnceLock<Blob>)>,
    library: Arc<Library>,
}

impl LiveWorld {
    pub fn of(snapshot: &Snapshot) -> Self {
        let ExportPlan { mut manifest, files, .. } = export_plan(snapshot, ActorLists::Omit);
        let mut by_uri = FxHashMap::default();
        for planned in files {
            let name = match planned.place {
                ManifestPlace::Hlod(_) => Blob { digest: planned.key, kind: BlobKind::Glb }.name(),
                // One folder down as the others are, so that its relative URIs lead to them.
                ManifestPlace::Content { .. } => format!("content/{}.glb", planned.key),
                ManifestPlace::Collision(_) => continue,
            };
            let file = File { uri: format!("{OBJECTS}{name}"), hash: planned.key.to_string(), bytes: 0 };
            let model =
                Model { file: file.clone(), triangles: 0, draw_calls: 0, texture_bytes: 0, batches: Vec::new() };
            planned.place.clone().fill(&mut manifest, model);
            by_uri.insert(file.uri, (planned, OnceLock::new()));
        }
        let builds = snapshot.hierarchy.hlods().map(|hlod| (hlod.name.to_string(), snapshot.state_of(hlod)));
        let library = snapshot.workers.library.clone();
        Self { manifest: Arc::new(manifest), builds: builds.collect(), files: by_uri, library }
    }

    fn make(&self, uri: &str) -> Result<Option<ArtifactInfo>> {
        let Some((planned, made)) = self.files.get(uri) else { return Ok(None) };
        let info = (planned.make)().map_err(|error| refused(format!("cannot make {}: {error:#}", planned.name)))?;
        made.get_or_init(|| info.artifact);
        Ok(Some(info))
    }

    /// None for a file that is not there, and for a cell's content that has no landscape.
    pub fn detail(&self, uri: &str) -> Option<Arc<ArtifactDetail>> {
        let blob = match self.files.get(uri) {
            Some((PlannedFile { place: ManifestPlace::Content { .. }, landscape: None, .. }, _)) => return None,
            Some((_, made)) => made.get().copied().or_else(|| Some(self.make(uri).ok()??.artifact))?,
            None => Blob::from_name(uri)?,
        };
        let read = || ArtifactDetail::of(&self.library.artifact(blob).map_err(drop)?).map_err(drop);
        self.library.memory.get_or_make(blob.digest, read).ok()
    }

    /// A file of the manifest, or any other of the cache by its hash. No part of `uri` ever becomes a path.
    pub fn read(&self, uri: &str) -> Result<Option<(BlobKind, Vec<u8>)>> {
        let stored = || Blob::from_name(uri).filter(|blob| uri.strip_prefix(OBJECTS) == Some(&blob.name()));
        let blob = self.make(uri)?.map(|artifact_info| artifact_info.artifact).or_else(stored);
        Ok(blob.and_then(|blob| Some((blob.kind, self.library.store.read(blob).ok()?))))
    }

    pub fn draw_map(&self, scene: &MapScene, options: &MapOptions) -> Result<String> {
        let weigh = |file: &File| Ok(self.weigh(file)?);
        wpd_inspect::draw_scene(self.manifest.clone(), &self.builds, scene, options, &weigh).map_err(refused)
    }

    pub fn simulate(&self, flight: &Flight) -> Result<Simulation> {
        wpd_inspect::simulate(&self.manifest, flight, &|file| Ok(self.weigh(file)?)).map_err(refused)
    }

    /// Textures count as uncompressed, with mips.
    fn weigh(&self, file: &File) -> Result<Weight> {
        let info = self.make(&file.uri)?.ok_or(refused("the manifest has no such file"))?;
        let ArtifactInfo { artifact, triangles, draw_calls, .. } = info;
        let part = |blob: Blob| {
            let bytes = self.library.store.read(blob).map_err(refused)?;
            let texels = Image::dimensions(&bytes).map(|(width, height)| u64::from(width) * u64::from(height));
            let file_bytes = bytes.len() as u64;
            let memory_bytes = texels.map_or(file_bytes, |texels| texels * 16 / 3);
            Ok(Resource { id: blob.digest, file_bytes, memory_bytes })
        };
        let blobs =
            self.library.artifact(artifact).map_err(refused)?.document.references().into_iter().chain([artifact]);
        Ok(Weight { triangles, draw_calls, parts: blobs.map(part).collect::<Result<_>>()? })
    }
}
