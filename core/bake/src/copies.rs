//! Expands a recipe's sources into models and their placed copies, local to the HLOD.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use glam::{DAffine3, DVec3};
use wpd_base::{Blob, Bounds};
use wpd_scene::{Library, Model, Primitive, ReadError};

use crate::context::{BakeError, Result};
use crate::cost::CostSum;
use crate::landscape::LandscapeTile;
use crate::shape::{BakedMesh, PartRef, SizeStep};
use crate::stand_in::{Composition, KeptSource, StandIn, StandInOptions};
use crate::{ActorId, Attribution, BakeSource, BakeSources, Batching, MeshUse, SourceKind, Terrain};

/// Every copy of one model in one look.
#[derive(Clone)]
pub(crate) struct Copies {
    /// The record of the model.
    pub(crate) source: Blob,
    /// It has been tinted already.
    pub(crate) model: Arc<Model>,
    pub(crate) detail: f32,
    pub(crate) force_instancing: bool,
    pub(crate) transforms: Vec<DAffine3>,
    /// One for each transform, as gathered; none in a selection of them.
    pub(crate) origins: Vec<Origin>,
}

/// It says where a copy came from.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    pub(crate) actor: Option<ActorId>,
    pub(crate) batching: Option<Arc<Batching>>,
    /// Its number among its source's transforms.
    pub(crate) row: usize,
    /// Its number among all its actor's.
    pub(crate) number: usize,
    /// It is an index into [`CellCopies::mesh_uses`].
    pub(crate) mesh_use: usize,
    proxy: Option<Arc<[Arc<BakedMesh>]>>,
}

impl Origin {
    /// What a child made of the copy, if it comes from a stand-in.
    pub(crate) fn proxy(&self) -> &[Arc<BakedMesh>] {
        self.proxy.as_deref().unwrap_or_default()
    }
}

/// A mesh of what a child has joined.
pub(crate) struct BakedCopy {
    pub(crate) part: Arc<PartRef>,
    pub(crate) transform: DAffine3,
    pub(crate) has_ground: bool,
    pub(crate) composition: Composition,
}

#[derive(Default)]
pub(crate) struct CellCopies {
    /// The world position that the transforms are relative to.
    pub(crate) origin: DVec3,
    pub(crate) meshes: Vec<Copies>,
    pub(crate) tiles: Vec<LandscapeTile>,
    pub(crate) baked: Vec<BakedCopy>,
    /// All that the children's stand-ins have baked.
    pub(crate) child_meshes: Vec<Arc<BakedMesh>>,
    /// The records of the sources that were read, at any depth.
    pub(crate) inherited: Vec<Blob>,
    /// It counts the actors, also those that stand-ins have replaced.
    pub(crate) tally: CostSum,
    /// How each of the meshes is used.
    pub(crate) mesh_uses: Vec<MeshUse>,
    /// The landscapes and the forced instances, which every level takes as they are.
    pub(crate) never_baked: Vec<KeptSource>,
    /// Whether some mesh has an LOD for a greater distance.
    pub(crate) has_farther_lods: bool,
}

/// The model, the bits of the tint and of the detail, and whether it is always instanced.
type MeshKey = (Blob, [u32; 3], u32, bool);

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

/// How much `transform` stretches each of the model's axes.
pub(crate) fn scales_of(transform: &DAffine3) -> DVec3 {
    let linear = transform.matrix3;
    DVec3::new(linear.x_axis.length(), linear.y_axis.length(), linear.z_axis.length())
}

/// The most that `transform` stretches one of the model's axes.
pub(crate) fn scale_of(transform: &DAffine3) -> f32 {
    scales_of(transform).max_element() as f32
}

/// LODs are chosen for `distance`. A child's stand-in takes the place of its sources if it meets the `options`.
pub(crate) fn gather(
    sources: &BakeSources,
    distance: f64,
    options: Option<StandInOptions>,
    library: &Library,
) -> Result<CellCopies> {
    let _span = tracing::info_span!("gather").entered();
    let mut gatherer = Gatherer { distance, options, library, meshes: BTreeMap::new(), content: CellCopies::default() };
    gatherer.collect(sources)?;
    let Gatherer { meshes, mut content, .. } = gatherer;
    for ((blob, tint, detail, force_instancing), Gathered { transforms, mut origins, counted, components }) in meshes {
        let tint = tint.map(f32::from_bits);
        let detail = f32::from_bits(detail);
        let model = tinted(library.model(blob)?, tint);
        if model.primitives.is_empty() || transforms.is_empty() {
            continue;
        }
        content.tally.add_model(&model, counted, components);
        origins.iter_mut().for_each(|origin| origin.mesh_use = content.mesh_uses.len());
        content.mesh_uses.push(MeshUse { model: blob, lods: Vec::new(), tint, detail, force_instancing });
        content.meshes.push(Copies { source: blob, model, detail, force_instancing, transforms, origins });
    }
    let of_tiles = content.tiles.iter().map(|tile| tile.terrain.bounds().placed(&tile.transform));
    let of_baked = content.baked.iter().map(|copy| copy.part.bounds.placed(&copy.transform));
    let bounds = Bounds::around(content.meshes.iter().filter_map(Copies::bounds).chain(of_tiles).chain(of_baked));
    content.origin = bounds.map_or(DVec3::ZERO, |bounds| bounds.centre().round() + 0.0);
    let transforms = content.meshes.iter_mut().flat_map(|copies| &mut copies.transforms);
    let transforms = transforms.chain(content.tiles.iter_mut().map(|tile| &mut tile.transform));
    for transform in transforms.chain(content.baked.iter_mut().map(|copy| &mut copy.transform)) {
        transform.translation -= content.origin;
    }
    Ok(content)
}

#[derive(Default)]
struct Gathered {
    transforms: Vec<DAffine3>,
    origins: Vec<Origin>,
    /// The copies, and their components, that no stand-in's tally holds already.
    counted: usize,
    components: usize,
}

struct Gatherer<'a> {
    distance: f64,
    options: Option<StandInOptions>,
    library: &'a Library,
    meshes: BTreeMap<MeshKey, Gathered>,
    content: CellCopies,
}

impl Gatherer<'_> {
    fn collect(&mut self, sources: &BakeSources) -> Result<()> {
        if let Some(options) = self.options
            && let Some(stand_in) = sources.stand_in()
            && stand_in.meets(options)
        {
            return self.add_stand_in(stand_in, options);
        }
        let mut last_actor = None;
        let mut first = 0;
        for source in &sources.own {
            first = if last_actor == source.actor.id() { first } else { 0 };
            self.add(source, first, None)?;
            first += source.transforms.len();
            last_actor = source.actor.id();
        }
        self.content.inherited.extend(&sources.inherited);
        sources.inherited.iter().try_for_each(|&child| self.collect(&*BakeSources::load(child, self.library)?))
    }

    fn add_stand_in(&mut self, stand_in: &StandIn, options: StandInOptions) -> Result<()> {
        self.content.tally.add(&stand_in.tally);
        self.content.child_meshes.extend(stand_in.meshes().cloned());
        self.content.baked.extend(stand_in.joined.iter().map(|(mesh, composition)| BakedCopy {
            composition: composition.clone(),
            part: Arc::new(PartRef::of_baked(mesh, SizeStep::nearest(options.pixel))),
            transform: DAffine3::from_translation(stand_in.corner),
            has_ground: stand_in.has_ground,
        }));
        stand_in.kept.iter().try_for_each(|kept| self.add(&kept.source, kept.first, Some(kept.proxy.as_slice().into())))
    }

    /// A source has a `proxy`, if only an empty one, exactly when it comes from a stand-in.
    fn add(&mut self, source: &BakeSource, first: usize, proxy: Option<Arc<[Arc<BakedMesh>]>>) -> Result<()> {
        let BakeSource { shape, transforms, actor, batching } = source;
        let is_counted = proxy.is_none();
        if matches!(shape, SourceKind::Landscape(..) | SourceKind::Mesh(MeshUse { force_instancing: true, .. })) {
            self.content.never_baked.push(KeptSource { source: source.clone(), first, proxy: Vec::new() });
        }
        match *shape {
            SourceKind::Mesh(ref mesh) => {
                self.content.has_farther_lods |= mesh.lods.iter().any(|lod| lod.distance > self.distance);
                let gathered = self.meshes.entry(mesh_key(mesh, self.distance)).or_default();
                let origin = Origin { actor: actor.id(), batching: batching.clone(), proxy, ..Origin::default() };
                let number_of = |row: usize| match actor {
                    Attribution::Numbered(_, numbers) => numbers[row] as usize,
                    _ => first + row,
                };
                gathered.transforms.extend(transforms);
                let origin_of = |row: usize| Origin { row, number: number_of(row), ..origin.clone() };
                gathered.origins.extend((0..transforms.len()).map(origin_of));
                if is_counted && !transforms.is_empty() {
                    gathered.counted += transforms.len();
                    gathered.components += 1;
                }
            }
            SourceKind::Landscape(record, detail) => {
                let terrain: Terrain = self.library.record(record)?;
                if terrain.hole_bytes(self.library)?.is_some_and(|holes| !holes.contains(&0)) {
                    return Ok(());
                }
                for &transform in transforms {
                    if is_counted {
                        self.content.tally.add_terrain(&terrain);
                    }
                    let terrain = terrain.clone();
                    self.content.tiles.push(LandscapeTile { record, terrain, detail, transform, overlays: Vec::new() });
                }
            }
            SourceKind::Artifact(artifact) => {
                let (primitives, origin) = read_artifact(artifact, self.library)?;
                let mesh = SourceKind::Mesh(MeshUse::plain(self.library.add_model(&primitives)?));
                self.add(&BakeSource::anonymous(mesh, vec![DAffine3::from_translation(origin)]), 0, None)?;
            }
            SourceKind::StandIn(_) => {}
        }
        Ok(())
    }
}

/// Adds the record of some [`BakeSources`], and all that a bake from them would read, as far as that is still stored.
pub fn add_source_blobs(record: Blob, library: &Library, blobs: &mut BTreeSet<Blob>) {
    let Some(Ok(sources)) = blobs.insert(record).then(|| library.record::<BakeSources>(record)) else { return };
    for source in sources.own {
        match source.shape {
            SourceKind::Mesh(mesh) => {
                for model in mesh.lods.iter().map(|lod| lod.model).chain([mesh.model]) {
                    if let Some(Ok(model)) = blobs.insert(model).then(|| library.model(model)) {
                        blobs.extend(model.blobs());
                    }
                }
            }
            SourceKind::Landscape(record, _) => {
                blobs.extend(library.record::<Terrain>(record).iter().flat_map(Terrain::blobs).chain([record]));
            }
            SourceKind::Artifact(artifact) => {
                blobs.extend(library.artifact(artifact).iter().flat_map(|glb| glb.document.references()));
                blobs.insert(artifact);
            }
            SourceKind::StandIn(stand_in) => blobs.extend(stand_in.images()),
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

fn mesh_key(mesh: &MeshUse, distance: f64) -> MeshKey {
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
