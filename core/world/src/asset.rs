//! What a component draws, described by the files that it is made from. Paths are from the world's root.

use glam::{DVec2, DVec3};
use serde::{Deserialize, Serialize};
use wpd_base::Blob;

use crate::{Derived, SceneFile, Spline, SplineUse};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Asset {
    /// With changes to its materials, by their names; `*` is all of them.
    Mesh {
        path: Box<str>,
        materials: Box<[(String, MaterialSpec)]>,
    },
    Landscape(Box<Landscape>),
    /// Actors, and the meshes that they draw.
    Scene(Box<SceneFile>),
    /// An older cache has this in place of [`Self::NamedSceneMesh`].
    SceneMesh {
        path: Box<str>,
        model: Box<Blob>,
    },
    /// A static mesh of an Unreal project, and materials that override its slots, by their object paths.
    Unreal {
        mesh: Box<str>,
        materials: Box<[Option<String>]>,
    },
    UnrealSpline(Box<SplineMesh>),
    /// The components of the landscape actor that has this name in the package at `file`.
    UnrealLandscape {
        file: Box<str>,
        actor: Box<str>,
    },
    /// It is a variant of its own, since a stored [`Landscape`] cannot gain fields.
    LandscapeWithExtras(Box<(Landscape, LandscapeExtras)>),
    /// It is never loaded itself: its mesh is, and what is derived from the two.
    Spline(Box<Spline>),
    Derived(Box<Derived>),
    NamedSceneMesh(Box<NamedSceneMesh>),
}

/// A mesh of the scene at `path`, as the cache has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedSceneMesh {
    pub path: Box<str>,
    pub model: Blob,
    pub name: String,
    /// Each of its primitives has one.
    pub material_names: Vec<String>,
}

impl Asset {
    /// The file that users know it by.
    pub fn path(&self) -> &str {
        match self {
            Self::Mesh { path, .. } | Self::SceneMesh { path, .. } | Self::Unreal { mesh: path, .. } => path,
            Self::Scene(scene) => &scene.path,
            Self::Landscape(landscape) => &landscape.heightmap,
            Self::UnrealSpline(spline) => &spline.mesh,
            Self::UnrealLandscape { file, .. } => file,
            Self::LandscapeWithExtras(both) => &both.0.heightmap,
            Self::Spline(_) => self.to_load().map_or("", Self::path),
            Self::Derived(derived) => &derived.path,
            Self::NamedSceneMesh(mesh) => &mesh.path,
        }
    }

    pub fn is_landscape(&self) -> bool {
        self.landscape().is_some() || matches!(self, Self::UnrealLandscape { .. })
    }

    /// None unless it is made from a heightmap's file.
    pub fn landscape(&self) -> Option<(&Landscape, &LandscapeExtras)> {
        static NO_EXTRAS: LandscapeExtras = LandscapeExtras { layer_names: Vec::new(), holes: None };
        match self {
            Self::Landscape(landscape) => Some((landscape, &NO_EXTRAS)),
            Self::LandscapeWithExtras(both) => Some((&both.0, &both.1)),
            _ => None,
        }
    }

    pub fn spline(&self) -> Option<&Spline> {
        if let Self::Spline(spline) = self { Some(spline) } else { None }
    }

    /// It is itself, except for a spline.
    pub(crate) fn to_load(&self) -> Option<&Self> {
        match self.spline().map(|spline| &spline.along) {
            None => Some(self),
            Some(SplineUse::Mesh(mesh, _)) => Some(mesh),
            Some(SplineUse::Landscape(_)) => None,
        }
    }
}

/// A static mesh of an Unreal project that is bent along one cubic segment. It is in Unreal's space.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SplineMesh {
    pub mesh: Box<str>,
    pub materials: Box<[Option<String>]>,
    pub ends: [SplineEnd; 2],
    pub up: DVec3,
    /// The mesh's axis that follows the curve, from 0 for x.
    pub forward_axis: usize,
    /// The stretch of that axis that the curve spans. By default it is the whole mesh.
    pub boundaries: Option<[f64; 2]>,
    /// Roll, scale and offset ease in and out.
    pub eases: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SplineEnd {
    pub position: DVec3,
    pub tangent: DVec3,
    /// It is in radians.
    pub roll: f64,
    pub scale: DVec2,
    pub offset: DVec2,
}

/// The parts of a material to set. Colours are linear, as in glTF.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MaterialSpec {
    pub base_color: Option<[f32; 4]>,
    pub metallic: Option<f32>,
    pub roughness: Option<f32>,
    pub emissive: Option<[f32; 3]>,
    pub base_color_texture: Option<String>,
    pub normal_texture: Option<String>,
    pub metallic_roughness_texture: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landscape {
    pub heightmap: String,
    pub raw: RawLayout,
    /// The first sample, then the quads across and down. Neighbours share their edge samples.
    pub region: Option<[u32; 4]>,
    /// Metres between samples.
    pub spacing: f64,
    /// Metres at the lowest and the highest value of an integer format, or at 0 and 1 of any other.
    pub height_range: Option<[f64; 2]>,
    pub detail: LandscapeDetail,
    /// Metres; by default, enough to close the gap to any neighbour.
    pub skirt: Option<f32>,
    pub layers: Vec<LandscapeLayer>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LandscapeExtras {
    /// There is one for each layer, or none at all.
    pub layer_names: Vec<Option<String>>,
    /// An image that spans the whole heightmap, and is bright where there is no ground.
    pub holes: Option<String>,
}

/// How the samples of raw files lie. A size is across and down.
///
/// The first two variants are stored as an optional size is, which is what the first cache format has here.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RawLayout {
    Square,
    Sized([u32; 2]),
    BigEndian(Option<[u32; 2]>),
}

impl RawLayout {
    pub fn size(self) -> Option<[u32; 2]> {
        match self {
            Self::Square => None,
            Self::Sized(size) => Some(size),
            Self::BigEndian(size) => size,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum LandscapeDetail {
    Automatic,
    /// Every 2^n-th sample.
    Specific(u32),
    Lowest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LandscapeLayer {
    /// An image that spans the whole heightmap, and its channel. A layer without one takes what the others leave.
    pub weights: Option<(String, usize)>,
    /// Metres that the textures cover before they repeat.
    pub tile_size: f32,
    pub material: MaterialSpec,
}
