//! An actor's descriptor: all that wpd needs from its file.

use glam::DAffine3;
use serde::{Deserialize, Serialize};
use wpd_base::Bounds;

use crate::{Asset, Guid};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Actor {
    pub guid: Guid,
    pub label: Option<Box<str>>,
    pub transform: DAffine3,
    pub components: Box<[Component]>,
    /// Boxed, and absent when all is default, since a world may have a million actors.
    pub(crate) streaming: Option<Box<Streaming>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Streaming {
    pub grid: Option<String>,
    pub hlod_layer: Option<String>,
    pub hlod_relevant: bool,
    pub spatially_loaded: bool,
    pub data_layers: Vec<String>,
    pub content_bundle: Option<String>,
    pub references: Vec<Guid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// Drawn by the game: a static mesh or a landscape.
    Content,
    /// Drawn only by HLODs, in place of the actor's content.
    CustomHlod,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Component {
    pub role: Role,
    pub asset: Asset,
    /// Of each instance, relative to the actor.
    pub transforms: Box<[DAffine3]>,
    pub(crate) options: Option<Box<MeshOptions>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MeshOptions {
    /// Each stands in from its distance on, in rising order. A proxy mesh is one at distance 0.
    pub lods: Vec<(f64, Asset)>,
    pub tint: [f32; 3],
    pub detail: f32,
    pub force_instancing: bool,
}

pub(crate) static DEFAULT_STREAMING: Streaming = Streaming {
    grid: None,
    hlod_layer: None,
    hlod_relevant: true,
    spatially_loaded: true,
    data_layers: Vec::new(),
    content_bundle: None,
    references: Vec::new(),
};

pub(crate) static DEFAULT_OPTIONS: MeshOptions =
    MeshOptions { lods: Vec::new(), tint: [1.0; 3], detail: 1.0, force_instancing: false };

impl Actor {
    pub fn streaming(&self) -> &Streaming {
        self.streaming.as_deref().unwrap_or(&DEFAULT_STREAMING)
    }

    pub fn has_custom_hlod(&self) -> bool {
        self.components.iter().any(|component| component.role == Role::CustomHlod)
    }

    /// From each component's own bounds. Its proxies count only if it has no content.
    pub fn bounds(&self, of_components: &[Option<Bounds>]) -> Option<Bounds> {
        let of_role = |role: Role| {
            let drawn = self.components.iter().zip(of_components).filter(|(component, _)| component.role == role);
            let drawn = drawn.filter_map(|(component, own)| Some((component, (*own)?)));
            Bounds::around(drawn.flat_map(|(component, own)| self.placements(component).map(move |at| own.placed(&at))))
        };
        of_role(Role::Content).or_else(|| of_role(Role::CustomHlod))
    }

    /// Each instance of `component` in world space, with no negative zeros.
    pub fn placements(&self, component: &Component) -> impl Iterator<Item = DAffine3> {
        let placed = component.transforms.iter().map(|local| self.transform * *local);
        placed.map(|transform| DAffine3::from_cols_array(&transform.to_cols_array().map(|value| value + 0.0)))
    }
}

impl Component {
    pub fn options(&self) -> &MeshOptions {
        self.options.as_deref().unwrap_or(&DEFAULT_OPTIONS)
    }

    /// Its own asset, then its LODs.
    pub fn assets(&self) -> impl Iterator<Item = &Asset> {
        [&self.asset].into_iter().chain(self.options().lods.iter().map(|(_, asset)| asset))
    }
}
