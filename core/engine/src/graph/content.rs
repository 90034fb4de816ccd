//! What actors give to a bake: their sources for an HLOD, their content in full detail, and their collision.

use std::collections::BTreeMap;
use std::sync::Arc;

use wpd_bake::{
    ActorId, Attribution, BakeSource, BakeSources, Batching, Builder, Channels, Collider, LandscapeOptions, MeshUse,
    MinimumSize, Recipe, SourceKind, SourceLod, TextureOptions, TextureSize,
};
use wpd_base::{Bounds, Digest};
use wpd_partition::CellKey;
use wpd_world::{Component, Layer, LayerType, Role, Settings};

use super::colliders::colliders;
use crate::builder::{builder_of, landscape_error};
use crate::placement::Member;
use crate::sources::LoadedAsset;

const INSTANCING: Builder = Builder::Instancing(MinimumSize { extent: 0.0, area: 0.0, volume: 0.0 });

/// Landscape has no mesh of its own, so it is baked for this share of the distance at which its cell loads.
const LANDSCAPE_DISTANCE: f64 = 0.125;
const LANDSCAPE: LandscapeOptions = LandscapeOptions {
    error_pixels: 0.5,
    max_triangles: None,
    next_error: None,
    textures: TextureOptions {
        size: TextureSize::PerPixel(1.0),
        max_texels: 4 << 20,
        tolerance: 0.0,
        gutter: 4,
        channels: Channels { base_color: true, normal: true, packed: true, emissive: true },
    },
};

/// A component, with its actor and its assets.
type DrawnComponent<'a> = (&'a Member, &'a Component, &'a [Arc<LoadedAsset>]);

/// What a cell of actors exports.
pub(crate) struct CellContent {
    pub(crate) bounds: Bounds,
    pub(crate) layers: Vec<Arc<LayerContent>>,
    pub(crate) colliders: Vec<Collider>,
    pub(crate) collision_key: Digest,
}

/// The actors of one HLOD layer, or of none.
pub(crate) struct LayerContent {
    pub(crate) layer: Option<Arc<str>>,
    pub(crate) recipe: Recipe,
    pub(crate) key: Digest,
    pub(crate) bounds: Bounds,
    pub(crate) largest_actor: f64,
}

impl CellContent {
    /// None for a cell without actors.
    pub(super) fn of(key: &CellKey, members: &[Arc<Member>], settings: &Settings) -> Option<Self> {
        let bounds = Bounds::around(members.iter().map(|member| member.placement_bounds()))?;
        let range = key.grid(settings)?.loading_range;
        let mut by_layer: BTreeMap<Option<Arc<str>>, Vec<&Member>> = BTreeMap::new();
        for member in members {
            by_layer.entry(member.layer().cloned().filter(|_| key.square.is_some())).or_default().push(member);
        }
        let layers = by_layer.into_iter().filter_map(|(layer, members)| {
            let boxes = || members.iter().filter_map(|member| member.bounds());
            let own: Vec<BakeSource> = members.iter().flat_map(|member| in_full_detail(member)).collect();
            let has_landscape = own.iter().any(|source| matches!(source.shape, SourceKind::Landscape(..)));
            let next_error =
                layer.as_deref().and_then(|name| settings.layer(name)).map(|it| landscape_error(it, range));
            let recipe = Recipe {
                target: None,
                clusters: false,
                builder: INSTANCING,
                distance: if has_landscape { range * LANDSCAPE_DISTANCE } else { 0.0 },
                landscape: has_landscape.then_some(LandscapeOptions { next_error, ..LANDSCAPE }),
                max_batch_instances: 4096,
                sources: BakeSources { own, inherited: Vec::new() },
            };
            let bounds = Bounds::around(boxes()).filter(|_| !recipe.sources.own.is_empty())?;
            let largest_actor = boxes().map(|bounds| bounds.size().length()).fold(0.0, f64::max);
            Some(Arc::new(LayerContent { layer, key: recipe.digest(), recipe, bounds, largest_actor }))
        });
        let colliders = colliders(members, settings, &mut Vec::new());
        let collision_key = Digest::of(&(wpd_bake::VERSION, &colliders));
        Some(Self { bounds, layers: layers.collect(), colliders, collision_key })
    }
}

/// It leaves out the LODs and proxies that stand in for the actor in HLODs.
fn in_full_detail(member: &Member) -> impl Iterator<Item = BakeSource> {
    let content = member.components().filter(|(component, _)| component.role == Role::Content);
    content.filter_map(|(component, assets)| {
        let mut source = source_of(member, component, assets, &INSTANCING)?;
        if let SourceKind::Mesh(mesh) = &mut source.shape {
            *mesh = MeshUse { tint: mesh.tint, ..MeshUse::plain(assets[0].content?) };
        }
        Some(source)
    })
}

/// An actor's own proxies replace its content. In a custom layer they replace the whole cell's, if it has any.
pub(super) fn drawn_components(members: &[Arc<Member>], kind: LayerType) -> impl Iterator<Item = DrawnComponent<'_>> {
    let only_custom = kind == LayerType::Custom && members.iter().any(|member| member.actor.has_custom_hlod());
    members.iter().flat_map(move |member| {
        let role = if only_custom || member.actor.has_custom_hlod() { Role::CustomHlod } else { Role::Content };
        let drawn = member.components().filter(move |(component, _)| component.role == role);
        drawn.map(move |(component, assets)| (&**member, component, assets))
    })
}

/// What an HLOD of this layer takes from its own actors, each source with its actor.
pub(crate) fn sources_of<'a>(members: &'a [Arc<Member>], layer: &Layer) -> Vec<(&'a Member, BakeSource)> {
    let builder = builder_of(layer);
    let drawn = drawn_components(members, layer.kind);
    drawn
        .filter_map(|(member, component, assets)| Some((member, source_of(member, component, assets, &builder)?)))
        .collect()
}

pub(super) fn source_of(
    member: &Member,
    component: &Component,
    assets: &[Arc<LoadedAsset>],
    builder: &Builder,
) -> Option<BakeSource> {
    let options = component.options();
    let data = &options.instance_data;
    // No ancestor instances what has once been simplified.
    let may_be_instanced = !builder.simplifies() || options.force_instancing;
    let batching =
        || Batching { cast_shadow: options.cast_shadow, layout: data.layout.clone(), values: data.values.clone() };
    let id = ActorId(member.actor.guid.bytes());
    let numbers = member.numbers_of(component).filter(|_| may_be_instanced);
    Some(BakeSource {
        shape: shape_of(member, component, assets)?,
        transforms: member.actor.placements(component).collect(),
        actor: numbers.map_or(Attribution::Actor(id), |numbers| Attribution::Numbered(id, numbers.into())),
        batching: (may_be_instanced && (!options.cast_shadow || !data.layout.is_empty())).then(batching).map(Arc::new),
    })
}

fn shape_of(member: &Member, component: &Component, assets: &[Arc<LoadedAsset>]) -> Option<SourceKind> {
    let options = component.options();
    let mut model = assets[0].content?;
    if component.asset.is_landscape() {
        return Some(SourceKind::Landscape(model, options.detail));
    }
    let mut lods = Vec::new();
    for (&(distance, _), asset) in options.lods.iter().zip(&assets[1..]) {
        match asset.content? {
            // What always has a stand-in is no part of the recipe, so editing it bakes nothing.
            stand_in if distance == 0.0 => model = stand_in,
            stand_in => lods.push(SourceLod { model: stand_in, distance }),
        }
    }
    if options.lods.is_empty() && !assets[0].companions.lods.is_empty() {
        // The steps are coarse, so that turning an actor, or a slightly larger copy, leaves the distances as they are.
        let scale = (wpd_scene::largest_scale(member.actor.placements(component)) as f32).to_bits();
        let scale = f64::from(f32::from_bits((scale + (1 << 19)) & !((1 << 20) - 1)));
        let own = assets[0].companions.lods.iter();
        lods.extend(own.map(|&(distance, model)| SourceLod { model, distance: distance * scale }));
    }
    let force_instancing = options.force_instancing;
    Some(SourceKind::Mesh(MeshUse { model, lods, tint: options.tint, detail: options.detail, force_instancing }))
}
