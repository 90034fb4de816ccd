//! What a child hands to its parent in place of all the actors beneath it.
//!
//! It holds the child's own baked meshes for what was joined, and the sources of what stayed pieces, of which the
//! child's cap allows only so many. So a parent's cost follows its size on screen.

use std::collections::BTreeSet;
use std::sync::Arc;

use glam::DVec3;
use serde::{Deserialize, Serialize};
use wpd_base::{Blob, StoreError, Weigh};
use wpd_scene::{Geometry, Library};

use crate::cost::CostSum;
use crate::shape::BakedMesh;
use crate::texture::HeldPatches;
use crate::{BakeSource, BakeSources, SourceKind};

/// A parent goes back to the actors if the child strays by more than this many of the parent's pixels.
const MAX_ERROR_PIXELS: f32 = 2.0;

/// The records of the models that a joined surface stands for, each with its share of it.
pub(crate) type Composition = Vec<(Blob, f32)>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StandIn {
    pub(crate) joined: Vec<(Arc<BakedMesh>, Composition)>,
    /// The world position that they are relative to.
    pub(crate) corner: DVec3,
    /// Metres: how far their surfaces typically stray, or their texel.
    pub(crate) error: f32,
    pub(crate) has_ground: bool,
    pub(crate) culls_hidden: bool,
    pub(crate) kept: Vec<KeptSource>,
    /// It counts all the actors that it stands for.
    pub(crate) tally: CostSum,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeptSource {
    pub(crate) source: BakeSource,
    /// The number of its first copy among all its actor's.
    pub(crate) first: usize,
    /// The child's proxy of one copy, from which the parent bakes if it joins the copy.
    pub(crate) proxy: Vec<Arc<BakedMesh>>,
}

/// What a parent asks of a stand-in.
#[derive(Clone, Copy)]
pub(crate) struct StandInOptions {
    /// It is in metres.
    pub(crate) pixel: f32,
    pub(crate) culls_hidden: bool,
}

impl StandIn {
    pub(crate) fn meets(&self, options: StandInOptions) -> bool {
        self.error <= MAX_ERROR_PIXELS * options.pixel && (options.culls_hidden || !self.culls_hidden)
    }

    pub(crate) fn meshes(&self) -> impl Iterator<Item = &Arc<BakedMesh>> {
        self.joined.iter().map(|(mesh, _)| mesh).chain(self.kept.iter().flat_map(|kept| &kept.proxy))
    }

    pub(crate) fn images(&self) -> impl Iterator<Item = Blob> {
        self.meshes().flat_map(|mesh| mesh.material.all_textures()).map(|texture| texture.image.blob)
    }
}

/// Sources that end in a stand-in are slow to decode, so they are kept in memory for the parent.
impl BakeSources {
    pub(crate) fn stand_in(&self) -> Option<&StandIn> {
        if let SourceKind::StandIn(stand_in) = &self.own.last()?.shape { Some(stand_in) } else { None }
    }

    pub(crate) fn store(self, library: &Library) -> Result<Blob, StoreError> {
        let record = library.add_record(&self)?;
        self.keep(record, library).map(|_| record)
    }

    pub(crate) fn load(record: Blob, library: &Library) -> Result<Arc<Self>, StoreError> {
        library.memory.get(record.digest).map_or_else(|| library.record::<Self>(record)?.keep(record, library), Ok)
    }

    /// Frees what the bake that gave this record has left in memory for its parent.
    pub(crate) fn forget(record: Blob, library: &Library) {
        let Some(sources) = library.memory.get::<Self>(record.digest) else { return };
        let maps = BTreeSet::from_iter(sources.stand_in().into_iter().flat_map(StandIn::images));
        maps.into_iter().for_each(|map| HeldPatches::release(map, library));
        library.memory.forget::<Self>(record.digest);
    }

    fn keep(self, record: Blob, library: &Library) -> Result<Arc<Self>, StoreError> {
        match self.stand_in() {
            Some(_) => library.memory.get_or_make(record.digest, || Ok(self)),
            None => Ok(Arc::new(self)),
        }
    }
}

impl Weigh for BakeSources {
    fn weight(&self) -> usize {
        let kept = self.stand_in().into_iter().flat_map(|it| &it.kept).map(|kept| &kept.source);
        let sources = self.own.iter().chain(kept).map(|it| size_of::<BakeSource>() + size_of_val(&*it.transforms));
        let meshes = self.stand_in().into_iter().flat_map(StandIn::meshes).flat_map(|mesh| &*mesh.sides);
        sources.chain(meshes.map(Geometry::byte_size)).sum()
    }
}
