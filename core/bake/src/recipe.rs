//! What goes into a bake, all of it by content, and what comes out.

use std::sync::Arc;

use glam::DAffine3;
use serde::{Deserialize, Serialize};
use wpd_base::{Blob, Digest};

use crate::{Analysis, ClusterCounts, Measurement, StandIn};

/// Raise it with any change to what a recipe bakes into. It is part of every recipe's and memo's key.
pub const VERSION: u32 = 19;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Recipe {
    pub builder: Builder,
    /// Metres from which the HLOD is seen; 0 where neither the builder nor a source heeds it.
    pub distance: f64,
    /// Present exactly when a source is landscape.
    pub landscape: Option<LandscapeOptions>,
    /// 0 where nothing is instanced.
    pub max_batch_instances: usize,
    /// Only a builder that simplifies heeds it.
    pub target: Option<BakeGoal>,
    /// Whether the proxy gets a hierarchy of clusters. Only a builder that bakes an atlas heeds it.
    pub clusters: bool,
    pub sources: BakeSources,
}

/// What a bake must reach by trial, within the builder's own limits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct BakeGoal {
    /// It is as a [`Measurement`] has it.
    pub error: Option<f32>,
    pub mesh_bytes: Option<u64>,
}

impl Recipe {
    pub fn digest(&self) -> Digest {
        Digest::of(&(VERSION, self))
    }

    /// The same settings for other sources.
    pub fn with_sources(&self, sources: BakeSources) -> Self {
        Self { sources, ..*self }
    }

    /// Metres that one pixel covers.
    pub(crate) fn pixel(&self) -> f32 {
        self.distance as f32 / wpd_render::FOCAL_PIXELS
    }
}

/// Each variant holds only the settings that it heeds, so that no other setting causes a bake.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Builder {
    Instancing(MinimumSize),
    /// Without texture options, the source materials are kept.
    Merge(Option<TextureOptions>),
    Simplify(Reduction, Option<TextureOptions>),
    Approximate(Reduction, TextureOptions),
}

impl Builder {
    pub fn simplifies(&self) -> bool {
        matches!(self, Self::Simplify(..) | Self::Approximate(..))
    }

    pub fn bakes_materials(&self) -> bool {
        matches!(self, Self::Merge(Some(_)) | Self::Simplify(_, Some(_)) | Self::Approximate(..))
    }

    pub fn heeds_distance(&self) -> bool {
        let by_distance = |options: &TextureOptions| matches!(options.size, TextureSize::PerPixel(_));
        self.simplifies() || matches!(self, Self::Merge(Some(options)) if by_distance(options))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct LandscapeOptions {
    pub error_pixels: f32,
    /// It is for the whole HLOD, as the texels are. Landscape takes up to half where there are meshes too.
    pub max_triangles: Option<usize>,
    /// Metres that the next level may stray, if there is one to morph into.
    pub next_error: Option<f32>,
    pub textures: TextureOptions,
}

/// An instance is dropped if its placed box is below any of these: metres, square metres and cubic metres.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct MinimumSize {
    pub extent: f64,
    pub area: f64,
    pub volume: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Reduction {
    pub error_pixels: f32,
    /// Wins over `error_pixels`.
    pub max_triangles: Option<usize>,
    /// It is in metres. Only the approximating builder heeds it; by default it follows from the distance.
    pub voxel_size: Option<f32>,
    /// Whether interiors, and what lies under the ground, are left out.
    pub cull_hidden: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct TextureOptions {
    pub size: TextureSize,
    /// It counts all maps together. Texels grow until the maps fit. A fixed size ignores it.
    pub max_texels: u64,
    /// Texels on each side of a chart.
    pub gutter: u32,
    /// The error in colour, from 0 to 1, that is accepted to save texels. With 0 every chart keeps all of them.
    pub tolerance: f32,
    pub channels: Channels,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum TextureSize {
    /// Texels across one pixel, at the recipe's distance.
    PerPixel(f32),
    PerMetre(f32),
    /// The side of a square atlas.
    Fixed(u32),
}

/// It says which maps may be written. One that is not becomes a factor: its mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Channels {
    pub base_color: bool,
    pub normal: bool,
    pub packed: bool,
    pub emissive: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BakeSources {
    pub own: Vec<BakeSource>,
    /// The stored [`BakeSources`] of children.
    pub inherited: Vec<Blob>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BakeSource {
    pub shape: SourceKind,
    /// They lead to world space.
    pub transforms: Vec<DAffine3>,
    pub actor: Attribution,
    /// Absent where the source cannot end up as instances, so that it causes no bake there.
    pub batching: Option<Arc<Batching>>,
}

impl BakeSource {
    pub fn anonymous(shape: SourceKind, transforms: Vec<DAffine3>) -> Self {
        Self { shape, transforms, actor: Attribution::Anonymous, batching: None }
    }
}

/// It says whose copies a source has. The first two variants are stored as an `Option` is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Attribution {
    Anonymous,
    /// They are numbered through all of the actor's sources.
    Actor(ActorId),
    /// The actor has other copies elsewhere, so each of these has its number.
    Numbered(ActorId, Vec<u32>),
}

impl Attribution {
    pub(crate) fn id(&self) -> Option<ActorId> {
        match self {
            Self::Anonymous => None,
            Self::Actor(id) | Self::Numbered(id, _) => Some(*id),
        }
    }
}

/// An actor's GUID.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[display("{:032X}", u128::from_be_bytes(*_0))]
pub struct ActorId(pub [u8; 16]);

/// What sets instances apart beyond their mesh. Without it they cast shadows and carry no data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batching {
    pub cast_shadow: bool,
    /// Each field's name, and how many numbers it has: from one to four.
    pub layout: Vec<(String, usize)>,
    /// A row of that layout for each transform.
    pub values: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SourceKind {
    Mesh(MeshUse),
    /// The record of a [`crate::Terrain`], and how much more detail than others it should get.
    Landscape(Blob, f32),
    /// A child's artifact, for a parent that would otherwise undo the child's simplification.
    Artifact(Blob),
    /// Only stored sources end in one. A parent that simplifies may take it in place of all the others.
    StandIn(Arc<StandIn>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MeshUse {
    /// The record of a model.
    pub model: Blob,
    /// They go from fine to coarse.
    pub lods: Vec<SourceLod>,
    pub tint: [f32; 3],
    /// Above 1, it gets a finer mesh and finer texels than its neighbours.
    pub detail: f32,
    pub force_instancing: bool,
}

impl MeshUse {
    pub fn plain(model: Blob) -> Self {
        Self { model, lods: Vec::new(), tint: [1.0; 3], detail: 1.0, force_instancing: false }
    }
}

/// An artist's own model, which stands in from `distance` metres on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceLod {
    pub model: Blob,
    pub distance: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baked {
    pub artifact: Blob,
    /// The stored [`BakeSources`], which a parent bakes from.
    pub sources: Blob,
    /// What the artifact refers to.
    pub references: Vec<Blob>,
    pub report: BakeReport,
    pub analysis: Analysis,
    pub clusters: Option<ClusterCounts>,
    /// Where the bake was steered by it.
    pub measurement: Option<Measurement>,
}

/// What it takes to draw something. A mesh or an image counts towards memory once, however often it is drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub triangles: u64,
    pub draw_calls: u64,
    pub texels: u64,
    pub mesh_bytes: u64,
}

impl Cost {
    /// Uncompressed, with mips.
    pub fn texture_bytes(&self) -> u64 {
        self.texels * 16 / 3
    }

    /// The inverse of [`Self::texture_bytes`].
    pub fn texels_in(bytes: u64) -> u64 {
        bytes * 3 / 16
    }

    pub fn bytes(&self) -> u64 {
        self.texture_bytes() + self.mesh_bytes
    }

    pub(crate) fn without(self, part: Self) -> Self {
        Self {
            triangles: self.triangles.saturating_sub(part.triangles),
            draw_calls: self.draw_calls.saturating_sub(part.draw_calls),
            texels: self.texels.saturating_sub(part.texels),
            mesh_bytes: self.mesh_bytes.saturating_sub(part.mesh_bytes),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BakeReport {
    pub source: Cost,
    pub proxy: Cost,
    /// Metres: how far the surface strays, the largest thing left out, or a texel, whichever is most.
    pub error: f32,
    /// Copies that were left out: too small, hidden, or beyond the cap.
    pub culled: u64,
    /// Whether a GPU did any of the work.
    pub on_gpu: bool,
    /// What the user should know about, such as a setting that had to be clamped.
    pub warnings: Vec<String>,
}
