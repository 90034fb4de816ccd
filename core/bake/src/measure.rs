//! Measures proxies against their sources, in pictures from the distance at which they take over.
//!
//! A measurement writes no blob, so it may run beside anything else.

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::{DAffine3, DVec3};
use serde::{Deserialize, Serialize};
use wpd_base::{Blob, CompactSort, Digest, MemoryStore};
use wpd_render::{FOCAL_PIXELS, Reference, Scene};
use wpd_scene::{Image, Library, Mesh, Primitive};

use crate::context::{BakeContext, Result};
use crate::copies::{self, CellCopies, Origin};
use crate::{
    BakeSource, BakeSources, Builder, Channels, LandscapeOptions, Recipe, SourceKind, TerrainDetail, TextureOptions,
    TextureSize, landscape,
};

/// Raise it with any change to what a measurement gives.
const METHOD: u32 = 1;
/// Terrain has no mesh of its own, so its reference is a far finer bake.
const FINE_LANDSCAPE: LandscapeOptions = LandscapeOptions {
    error_pixels: 0.1,
    max_triangles: Some(2_000_000),
    next_error: None,
    textures: TextureOptions {
        size: TextureSize::PerPixel(2.0),
        max_texels: 1 << 24,
        gutter: 4,
        tolerance: 0.0,
        channels: Channels { base_color: true, normal: true, packed: true, emissive: true },
    },
};
const SCRATCH_MEMORY: u64 = 128 << 20;
/// A proxy is visibly wrong from this error, or where its lost parts take this share of the picture.
pub const VISIBLE_ERROR: f32 = 0.25;
const VISIBLE_LOSS: f32 = 0.02;

/// Some HLODs, to be seen together.
#[derive(Clone)]
pub struct Subject {
    /// The stored [`BakeSources`] of the HLODs and of all their descendants. Only each one's own actors are taken.
    pub sources: Vec<Blob>,
    /// These replace the sources of any HLOD that was baked from something else than its actors' content.
    pub originals: Vec<BakeSource>,
    pub artifacts: Vec<Blob>,
    /// It is in metres.
    pub distance: f64,
}

/// The figures are those of a [`wpd_render::Comparison`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    method: u32,
    /// It is in metres.
    pub distance: f64,
    /// The caller knows the subject's originals by it, if there were any.
    originals: Option<Digest>,
    pub error: f32,
    pub difference: f32,
    pub lost: f32,
    pub overlap: f32,
    pub weight: f32,
    pub seen_parts: u64,
    /// The records of the models, each with the number of its copies that are lost.
    pub lost_parts: Vec<(Blob, u64)>,
    pub lost_parts_share: f32,
}

impl Measurement {
    /// It is for a proxy that draws its sources as they are.
    pub fn exact(distance: f64) -> Self {
        Self { method: METHOD, distance, overlap: 1.0, weight: 1.0, ..Self::default() }
    }

    pub fn of_originals(self, originals: Option<Digest>) -> Self {
        Self { originals, ..self }
    }

    pub fn holds_for(&self, distance: f64, originals: Option<Digest>) -> bool {
        self.method == METHOD && self.distance == distance && self.originals == originals
    }

    pub fn lost_part_count(&self) -> u64 {
        self.lost_parts.iter().map(|(_, count)| count).sum()
    }

    pub fn has_visible_losses(&self) -> bool {
        self.lost_parts_share >= VISIBLE_LOSS
    }

    pub fn is_visibly_wrong(&self) -> bool {
        self.error >= VISIBLE_ERROR || self.has_visible_losses()
    }
}

/// The sources in full, without their LODs.
pub(crate) struct SourceScene {
    scene: Scene,
    origin: DVec3,
    /// The record of each of the scene's models, up to the landscape.
    models: Vec<Blob>,
}

impl SourceScene {
    pub(crate) fn of(sources: &BakeSources, distance: f64, context: &BakeContext) -> Result<Self> {
        let mut content = copies::gather(sources, 0.0, None, context.library)?;
        content.tiles.iter_mut().for_each(|tile| tile.terrain.detail = TerrainDetail::Automatic);
        let scene = scene_of(&content, content.origin, Some(FINE_LANDSCAPE), distance as f32 / FOCAL_PIXELS, context)?;
        Ok(Self { scene, origin: content.origin, models: content.mesh_uses.iter().map(|mesh| mesh.model).collect() })
    }

    pub(crate) fn draw<'a>(&'a self, distance: f64, context: &BakeContext<'a>) -> Result<SourcePictures<'a>> {
        let cancelled = context.cancelled;
        let reference = context.on_pool(|| Reference::of(&self.scene, distance as f32, cancelled))?;
        self.scene.check()?;
        Ok(SourcePictures { source: self, reference, distance })
    }
}

pub(crate) struct SourcePictures<'a> {
    source: &'a SourceScene,
    reference: Reference<'a>,
    distance: f64,
}

impl SourcePictures<'_> {
    pub(crate) fn compare(&self, artifacts: &[Blob], context: &BakeContext) -> Result<(Measurement, Image)> {
        let mut proxy = Scene::default();
        for &artifact in artifacts {
            context.check()?;
            // Its maps are needed only this once, and must not push what bakes need out of memory.
            let library = scratch_library(context.library);
            let (primitives, origin) = copies::read_artifact(artifact, &library)?;
            add_primitives(&mut proxy, primitives, origin - self.source.origin, &library)?;
        }
        let comparison = context.on_pool(|| self.reference.compare(&proxy))?;
        [&self.source.scene, &proxy].into_iter().try_for_each(Scene::check)?;
        let mut lost_copies: BTreeMap<Blob, u64> = BTreeMap::new();
        for &model in comparison.lost_parts.iter().filter_map(|&model| self.source.models.get(model)) {
            *lost_copies.entry(model).or_default() += 1;
        }
        let measurement = Measurement {
            method: METHOD,
            distance: self.distance,
            originals: None,
            error: comparison.error,
            difference: comparison.difference,
            lost: comparison.lost,
            overlap: comparison.overlap,
            weight: comparison.weight,
            seen_parts: comparison.seen_parts as u64,
            lost_parts: lost_copies.into_iter().collect(),
            lost_parts_share: comparison.lost_parts_share,
        };
        Ok((measurement, comparison.sheet))
    }
}

/// Also gives the pictures. The eye stands back from several HLODs until all of them fit in the picture.
pub fn measure(subject: &Subject, context: &BakeContext) -> Result<(Measurement, Image)> {
    let _span = tracing::info_span!("measure").entered();
    let mut sources = BakeSources { own: subject.originals.clone(), inherited: Vec::new() };
    for &record in &subject.sources {
        let own = context.library.record::<BakeSources>(record)?.own.into_iter();
        sources
            .own
            .extend(own.filter(|source| matches!(source.shape, SourceKind::Mesh(_) | SourceKind::Landscape(..))));
    }
    let source = SourceScene::of(&sources, subject.distance, context)?;
    let distance = match subject.artifacts.len() {
        1 => subject.distance,
        _ => subject.distance.max(wpd_render::distance_that_shows_all(&source.scene, subject.distance as f32).into()),
    };
    source.draw(distance, context)?.compare(&subject.artifacts, context)
}

/// How different two recipes' sources look, as a mean over the pixels that either covers: from 0 to 1.
/// It is 1 if their instances differ in what no picture shows.
pub fn difference(old: &Recipe, new: &Recipe, distance: f64, context: &BakeContext) -> Result<f32> {
    let _span = tracing::info_span!("compare").entered();
    let gather = |recipe: &Recipe| copies::gather(&recipe.sources, distance, None, context.library);
    let before = gather(old)?;
    let after = gather(new)?;
    if instances_of(&before, old) != instances_of(&after, new) {
        return Ok(1.0);
    }
    let scene = |content: &CellCopies| scene_of(content, before.origin, new.landscape, new.pixel(), context);
    let old = scene(&before)?;
    let new = scene(&after)?;
    let cancelled = context.cancelled;
    let difference =
        context.on_pool(|| wpd_render::difference_from_all_sides(&old, &new, distance as f32, cancelled))?;
    [&old, &new].into_iter().try_for_each(Scene::check)?;
    Ok(difference)
}

/// Gives each instance's actor, shadows and data.
fn instances_of(content: &CellCopies, recipe: &Recipe) -> Vec<Digest> {
    let instances_all = matches!(recipe.builder, Builder::Instancing(_));
    let instanced = content.meshes.iter().filter(|copies| copies.force_instancing || instances_all);
    let digest =
        |origin: &Origin| Digest::of(&(origin.actor, origin.row, origin.batching.as_ref().filter(|_| origin.row == 0)));
    let mut digests: Vec<Digest> = instanced.flat_map(|copies| &copies.origins).map(digest).collect();
    digests.compact_sort();
    digests
}

fn scratch_library(library: &Library) -> Library {
    Library::new(Arc::new(MemoryStore::over(library.store.clone())), SCRATCH_MEMORY)
}

fn scene_of(
    content: &CellCopies,
    origin: DVec3,
    landscape: Option<LandscapeOptions>,
    pixel: f32,
    context: &BakeContext,
) -> Result<Scene> {
    let mut scene = Scene::default();
    let shift = content.origin - origin;
    for copies in &content.meshes {
        context.check()?;
        let materials = copies.model.primitives.iter().map(|primitive| &primitive.material);
        let transforms = copies.transforms.iter().map(|transform| DAffine3::from_translation(shift) * *transform);
        scene.add(context.library.mesh(&copies.model)?, materials, transforms.collect(), context.library)?;
    }
    if let Some(options) = landscape.filter(|_| !content.tiles.is_empty()) {
        let library = scratch_library(context.library);
        let apart = BakeContext { library: &library, redone: None, memo_files: None, scratch: None, ..*context };
        let ground = landscape::build(&content.tiles, &options, pixel, &apart, &mut Vec::new())?;
        add_primitives(&mut scene, vec![ground.primitive], shift, &library)?;
    }
    Ok(scene)
}

fn add_primitives(scene: &mut Scene, primitives: Vec<Primitive>, at: DVec3, library: &Library) -> Result<()> {
    let (geometries, materials): (Vec<_>, Vec<_>) =
        primitives.into_iter().map(|drawn| (drawn.geometry, drawn.material)).unzip();
    Ok(scene.add(Arc::new(Mesh(geometries)), materials.iter(), vec![DAffine3::from_translation(at)], library)?)
}
