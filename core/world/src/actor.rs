//! An actor's descriptor: all that wpd needs from its file.

use std::ops::DerefMut;
use std::sync::Arc;

use compact_str::CompactString;
use glam::DAffine3;
use serde::{Deserialize, Serialize};
use wpd_base::Bounds;

use crate::{Asset, Guid};

/// Squares of larger scales would overflow the floats that geometry is held in.
const MAX_SCALE: f64 = 1e9;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Deref)]
pub struct Actor {
    pub guid: Guid,
    pub label: Option<CompactString>,
    /// As read, it counts from its parent or its level instance.
    pub transform: DAffine3,
    /// Actors that differ in nothing else may share it. It is copied when one of them changes it.
    #[deref(forward)]
    pub content: Arc<ActorContent>,
}

/// An actor's fields before its content, in their order.
pub type ActorIdentity = (Guid, Option<CompactString>, DAffine3);

impl DerefMut for Actor {
    fn deref_mut(&mut self) -> &mut ActorContent {
        Arc::make_mut(&mut self.content)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActorContent {
    /// Actors that draw the same may share them.
    pub components: Arc<[Component]>,
    pub levels: Box<[LevelInstance]>,
    pub(crate) rare: RareFields,
}

/// They are boxed, and absent when all is default, since a world may have a million actors.
///
/// The first two variants are stored as an `Option` is, which is what the first cache format has here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum RareFields {
    Default,
    Streaming(Box<Streaming>),
    WithGameData(Box<(Streaming, GameData)>),
    All(Box<(Streaming, GameData, Grouping)>),
}

/// Whether an actor is split into parts, and which parts it was combined from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Grouping {
    pub(crate) split: Option<bool>,
    pub(crate) combined_from: Vec<Guid>,
}

/// What only the game reads, from an export's manifest. Each is JSON text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GameData {
    pub extras: Option<Box<str>>,
    pub light: Option<Box<str>>,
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
    /// The actor that it is attached to.
    pub parent: Option<Guid>,
    /// It holds one square's share of something larger, such as foliage.
    pub partition_actor: bool,
    pub declared: Declared,
    /// They replace its meshes' own, which may not be at hand.
    pub bounds: Option<StatedBounds>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum StatedBounds {
    World(Bounds),
    /// Relative to the actor.
    Local(Bounds),
}

/// What the game does with an actor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Declared {
    pub movable: bool,
    pub scripted: bool,
    pub replicated: bool,
    pub interactive: bool,
    pub editor_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LevelInstance {
    /// A folder of actor files.
    pub level: String,
    /// Each copy has one, relative to the actor.
    pub transforms: Box<[DAffine3]>,
    pub packing: Packing,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Packing {
    /// The level's actors stream each on their own.
    Loose,
    /// They become part of the instance. If one is `main`, it alone collides.
    Packed { main: Option<Guid> },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Collision {
    None,
    Box,
    ConvexHull,
    TriangleMesh,
    /// It is whatever fits the mesh.
    Automatic,
    /// The world's default applies.
    Unstated,
}

/// Numbers that a game's material reads for each instance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InstanceData {
    /// Each field's name, and how many numbers it has.
    pub layout: Vec<(String, usize)>,
    /// Instance after instance.
    pub values: Vec<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// Drawn by the game: a static mesh or a landscape.
    Content,
    /// Drawn only by HLODs, in place of the actor's content.
    CustomHlod,
    /// Never drawn: it only collides.
    Collider,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Component {
    pub role: Role,
    pub asset: Asset,
    /// Each instance has one, relative to the actor.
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
    pub cast_shadow: bool,
    pub instance_data: InstanceData,
    pub collision: Collision,
}

pub(crate) static DEFAULT_STREAMING: Streaming = Streaming {
    grid: None,
    hlod_layer: None,
    hlod_relevant: true,
    spatially_loaded: true,
    data_layers: Vec::new(),
    content_bundle: None,
    references: Vec::new(),
    parent: None,
    partition_actor: false,
    bounds: None,
    declared: Declared { movable: false, scripted: false, replicated: false, interactive: false, editor_only: false },
};

pub(crate) static DEFAULT_OPTIONS: MeshOptions = MeshOptions {
    lods: Vec::new(),
    tint: [1.0; 3],
    detail: 1.0,
    force_instancing: false,
    cast_shadow: true,
    instance_data: InstanceData { layout: Vec::new(), values: Vec::new() },
    collision: Collision::Unstated,
};

/// The actor is too large to be drawn.
#[derive(Debug, thiserror::Error)]
#[error("the scales multiply to more than {MAX_SCALE:e}")]
pub struct ScaleError;

impl Actor {
    pub fn new(guid: Guid, label: &str, transform: DAffine3, components: Vec<Component>) -> Self {
        let content = ActorContent { components: components.into(), levels: [].into(), rare: RareFields::Default };
        Self { guid, label: Some(label.into()), transform, content: Arc::new(content) }
    }

    pub fn stated_bounds(&self) -> Option<Bounds> {
        self.streaming().bounds.map(|stated| match stated {
            StatedBounds::World(bounds) => bounds,
            StatedBounds::Local(bounds) => bounds.placed(&self.transform),
        })
    }

    #[inline]
    pub fn streaming(&self) -> &Streaming {
        match &self.rare {
            RareFields::Default => &DEFAULT_STREAMING,
            RareFields::Streaming(streaming) => streaming,
            RareFields::WithGameData(both) => &both.0,
            RareFields::All(all) => &all.0,
        }
    }

    pub fn set_streaming(&mut self, streaming: Streaming) {
        if streaming == *self.streaming() {
            return;
        }
        match &mut self.rare {
            RareFields::WithGameData(both) => both.0 = streaming,
            RareFields::All(all) => all.0 = streaming,
            rare if streaming == DEFAULT_STREAMING => *rare = RareFields::Default,
            rare => *rare = RareFields::Streaming(Box::new(streaming)),
        }
    }

    pub fn game_data(&self) -> Option<&GameData> {
        match &self.rare {
            RareFields::Default | RareFields::Streaming(_) => None,
            RareFields::WithGameData(both) => Some(&both.1),
            RareFields::All(all) => Some(&all.1).filter(|data| **data != GameData::default()),
        }
    }

    /// What it says itself about being split across cells.
    pub fn split(&self) -> Option<bool> {
        if let RareFields::All(all) = &self.rare { all.2.split } else { None }
    }

    /// The actors that it has taken the place of.
    pub fn combined_from(&self) -> &[Guid] {
        if let RareFields::All(all) = &self.rare { &all.2.combined_from } else { &[] }
    }

    pub fn has_spline(&self) -> bool {
        self.components.iter().any(|component| component.asset.spline().is_some())
    }

    /// The same actor with other components, and nothing that only the game reads.
    pub fn with_components(&self, components: Vec<Component>) -> Self {
        let mut actor = Self { label: self.label.clone(), ..Self::new(self.guid, "", self.transform, components) };
        actor.set_streaming(self.streaming().clone());
        actor
    }

    /// The actors that it must stream with: those that it refers to, and its parent.
    pub fn links(&self) -> impl Iterator<Item = Guid> {
        self.streaming().references.iter().copied().chain(self.streaming().parent)
    }

    pub fn is_partition_actor(&self) -> bool {
        self.streaming().partition_actor || self.components.iter().any(|component| component.asset.is_landscape())
    }

    pub fn check_scale(&self) -> Result<(), ScaleError> {
        let mut placed =
            self.components.iter().flat_map(|component| self.placements(component)).chain([self.transform]);
        let is_sound = |placed: DAffine3| placed.matrix3.to_cols_array().iter().all(|value| value.abs() <= MAX_SCALE);
        placed.all(is_sound).then_some(()).ok_or(ScaleError)
    }

    pub fn has_only_colliders(&self) -> bool {
        !self.components.is_empty() && self.components.iter().all(|component| component.role == Role::Collider)
    }

    pub fn has_custom_hlod(&self) -> bool {
        self.components.iter().any(|component| component.role == Role::CustomHlod)
    }

    /// They follow from the bounds of each component's asset. Its proxies, and then its colliders, count only if it has no content.
    pub fn bounds(&self, of_components: &[Option<Bounds>]) -> Option<Bounds> {
        let of_role = |role: Role| {
            let drawn = self.components.iter().zip(of_components).filter(|(component, _)| component.role == role);
            let drawn = drawn.filter_map(|(component, &own)| {
                Some((component, component.asset.spline().map_or(own, |spline| spline.bounds(own))?))
            });
            Bounds::around(drawn.flat_map(|(component, own)| self.placements(component).map(move |at| own.placed(&at))))
        };
        [Role::Content, Role::CustomHlod, Role::Collider].into_iter().find_map(of_role)
    }

    /// Gives each instance of `component` in world space, with no negative zeros.
    pub fn placements(&self, component: &Component) -> impl Iterator<Item = DAffine3> {
        (0..component.transforms.len()).map(|copy| self.placement(component, copy))
    }

    #[inline]
    pub fn placement(&self, component: &Component, copy: usize) -> DAffine3 {
        let placed = self.transform * component.transforms[copy];
        DAffine3::from_cols_array(&placed.to_cols_array().map(|value| value + 0.0))
    }
}

impl Component {
    pub fn new(asset: Asset, transforms: Box<[DAffine3]>) -> Self {
        Self { role: Role::Content, asset, transforms, options: None }
    }

    pub fn options(&self) -> &MeshOptions {
        self.options.as_deref().unwrap_or(&DEFAULT_OPTIONS)
    }

    pub fn set_options(&mut self, options: MeshOptions) {
        self.options = (options != DEFAULT_OPTIONS).then(|| Box::new(options));
    }

    /// The same with only the copies of these numbers.
    pub fn with_copies(&self, numbers: &[usize]) -> Self {
        let transforms = numbers.iter().map(|&number| self.transforms[number]).collect();
        let options = self.options.as_deref().map(|options| {
            let InstanceData { layout, values } = &options.instance_data;
            let width = values.len() / self.transforms.len().max(1);
            let values = numbers.iter().flat_map(|&number| &values[number * width..][..width]).copied().collect();
            let instance_data = InstanceData { layout: layout.clone(), values };
            Box::new(MeshOptions { lods: options.lods.clone(), instance_data, ..*options })
        });
        Self { role: self.role, asset: self.asset.clone(), transforms, options }
    }

    /// It draws what was made from that copy: a part of it, or its mesh along its curve. There are no LODs of those.
    pub fn derived_from_copy(&self, copy: usize, transforms: Box<[DAffine3]>) -> Self {
        let asset = self.asset.to_load().unwrap_or(&self.asset).clone();
        Self { asset, transforms, ..self.with_copies(&[copy]) }
    }

    /// Its own asset, then its LODs. Only a spline without a mesh has none.
    pub fn assets(&self) -> impl Iterator<Item = &Asset> {
        self.asset.to_load().into_iter().chain(self.options().lods.iter().map(|(_, asset)| asset))
    }
}
