//! What a child hands to its parent in place of all the actors beneath it.
//!
//! It holds the child's own baked meshes for what was joined, and the sources of what stayed pieces, of which the
//! child's cap allows only so many. So a parent's cost follows its size on screen.

use std::sync::Arc;

use glam::DVec3;
use serde::{Deserialize, Serialize};
use wpd_base::Blob;

use crate::BakeSource;
use crate::cost::CostSum;
use crate::shape::BakedMesh;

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
