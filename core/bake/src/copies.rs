//! Expands a recipe's sources into models and their placed copies, local to the HLOD.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use glam::{DAffine3, DVec3};
use wpd_base::{Blob, Bounds};
use wpd_scene::{Library, Model, Primitive, ReadError};

use crate::landscape::Tile;
use crate::workshop::{BakeError, Result};
use crate::{ActorId, Batching, MeshUse, Shape, Source, Sources, Terrain};

/// Every copy of one model in one look.
#[derive(Clone)]
pub(crate) struct Copies {
    /// Tinted already.
    pub(crate) model: Arc<Model>,
    pub(crate) detail: f32,
    pub(crate) force_instancing: bool,
    pub(crate) transforms: Vec<DAffine3>,
    /// One for each transform, as gathered; none in a selection of them.
    pub(crate) origins: Vec<Origin>,
}

/// Where a copy came from.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    pub(crate) actor: Option<ActorId>,
    pub(crate) batching: Option<Arc<Batching>>,
    /// Its number among its source's transforms.
    pub(crate) row: usize,
    /// Its number among all its actor's.
    pub(crate) number: usize,
}

pub(crate) struct Content {
    /// The world position that the transforms are relative to.
    pub(crate) origin: DVec3,
    pub(crate) meshes: Vec<Copies>,
    pub(crate) tiles: Vec<Tile>,
}

/// The model, the bits of the tint and of the detail, and whether it is always instanced.
type Look = (Blob, [u32; 3], u32, bool);

impl Copies {
    pub(crate) fn triangles(&self) -> u64 {
        (self.model.triangles() * self.transforms.len()) as u64
    }

    pub(crate) fn bounds(&self) -> Option<Bounds> {
        let own = self.model.bounds()?;
        Bounds::around(self.transforms.iter().map(|transform| own.placed(transform)))
    }

    pub(crate) fn with_transforms(&self, transforms: Vec<DAffine3>) -> Self {
        Self { model: self.model.clone(), transforms, origins: Vec::new(), ..*self }
    }
}

/// The most that `transform` stretches one of the model's axes.
pub(crate) fn scale_of(transform: &DAffine3) -> f32 {
    let linear = transform.matrix3;
    linear.x_axis.length().max(linear.y_axis.length()).max(linear.z_axis.length()) as f32
}

/// LODs are chosen for `distance`.
pub(crate) fn gather(sources: &Sources, distance: f64, library: &Library) -> Result<Content> {
    let mut gatherer = Gatherer { distance, library, looks: BTreeMap::new(), tiles: Vec::new() };
    gatherer.collect(sources)?;
    let (mut meshes, mut tiles) = (Vec::new(), gatherer.tiles);
    for ((model, tint, detail, force_instancing), (transforms, origins)) in gatherer.looks {
        let model = tinted(library.model(model)?, tint.map(f32::from_bits));
        if !model.primitives.is_empty() && !transforms.is_empty() {
            meshes.push(Copies { model, detail: f32::from_bits(detail), force_instancing, transforms, origins });
        }
    }
    let of_tiles = tiles.iter().map(|tile| tile.terrain.bounds().placed(&tile.transform));
    let bounds = Bounds::around(meshes.iter().filter_map(Copies::bounds).chain(of_tiles));
    let origin = bounds.map_or(DVec3::ZERO, |bounds| bounds.centre().round() + 0.0);
    let of_meshes = meshes.iter_mut().flat_map(|copies| &mut copies.transforms);
    of_meshes
        .chain(tiles.iter_mut().map(|tile| &mut tile.transform))
        .for_each(|transform| transform.translation -= origin);
    Ok(Content { origin, meshes, tiles })
}

struct Gatherer<'a> {
    distance: f64,
    library: &'a Library,
    looks: BTreeMap<Look, (Vec<DAffine3>, Vec<Origin>)>,
    tiles: Vec<Tile>,
}

impl Gatherer<'_> {
    fn collect(&mut self, sources: &Sources) -> Result<()> {
        let (mut last_actor, mut counted) = (None, 0);
        for Source { shape, transforms, actor, batching } in &sources.own {
            let first = if std::mem::replace(&mut last_actor, *actor) == *actor { counted } else { 0 };
            counted = first + transforms.len();
            match *shape {
                Shape::Mesh(ref mesh) => {
                    let origins =
                        (0..).map(|row| Origin { actor: *actor, batching: batching.clone(), row, number: first + row });
                    self.looks
                        .entry(look(mesh, self.distance))
                        .or_default()
                        .extend(transforms.iter().copied().zip(origins));
                }
                Shape::Landscape(record, detail) => {
                    let terrain: Terrain = self.library.record(record)?;
                    self.tiles.extend(transforms.iter().map(|&transform| Tile {
                        record,
                        terrain: terrain.clone(),
                        detail,
                        transform,
                    }));
                }
                Shape::Artifact(artifact) => {
                    let (primitives, origin) = read_artifact(artifact, self.library)?;
                    let mesh = MeshUse::plain(self.library.add_model(&primitives)?);
                    self.looks
                        .entry(look(&mesh, self.distance))
                        .or_default()
                        .extend([(DAffine3::from_translation(origin), Origin::default())]);
                }
            }
        }
        sources.inherited.iter().try_for_each(|&child| self.collect(&self.library.record(child)?))
    }
}

/// Adds the record of some [`Sources`], and all that a bake from them would read, as far as that is still stored.
pub fn add_source_blobs(record: Blob, library: &Library, blobs: &mut BTreeSet<Blob>) {
    let Some(Ok(sources)) = blobs.insert(record).then(|| library.record::<Sources>(record)) else { return };
    for source in sources.own {
        match source.shape {
            Shape::Mesh(mesh) => {
                for model in mesh.lods.iter().map(|lod| lod.model).chain([mesh.model]) {
                    if let Some(Ok(model)) = blobs.insert(model).then(|| library.model(model)) {
                        blobs.extend(model.blobs());
                    }
                }
            }
            Shape::Landscape(record, _) => {
                blobs.extend(library.record::<Terrain>(record).iter().flat_map(Terrain::blobs).chain([record]));
            }
            Shape::Artifact(artifact) => {
                blobs.extend(library.store.read(artifact).iter().flat_map(|bytes| wpd_scene::references(bytes)));
                blobs.insert(artifact);
            }
        }
    }
    sources.inherited.into_iter().for_each(|child| add_source_blobs(child, library, blobs));
}

pub(crate) fn read_artifact(artifact: Blob, library: &Library) -> Result<(Vec<Primitive>, DVec3)> {
    wpd_scene::read_artifact(artifact, library).map_err(|error| match error {
        ReadError::Store(error) => BakeError::Store(error),
        other => BakeError::Impossible(format!("an artifact cannot be read back: {other}")),
    })
}

fn look(mesh: &MeshUse, distance: f64) -> Look {
    let model = mesh.lods.iter().rfind(|lod| lod.distance <= distance).map_or(mesh.model, |lod| lod.model);
    (model, mesh.tint.map(f32::to_bits), mesh.detail.to_bits(), mesh.force_instancing)
}

fn tinted(mut model: Arc<Model>, tint: [f32; 3]) -> Arc<Model> {
    if tint != [1.0; 3] {
        for primitive in &mut Arc::make_mut(&mut model).primitives {
            primitive.material = primitive.material.tinted(tint);
        }
    }
    model
}
