//! Reads one component of an actor.

use std::collections::BTreeMap;

use glam::DAffine3;
use serde::Deserialize;
use strum::VariantNames;

use crate::actor::DEFAULT_OPTIONS;
use crate::any_case::{AnyCase, spelled};
use crate::fields::{Anything, Coordinate, Fraction, NotNegative, Positive, WorldPath, WrittenGuid, written_table};
use crate::locate::PathStep;
use crate::read_instance_data::{self, WrittenData};
use crate::read_spline::{self, WrittenEdit, WrittenPoint, WrittenSplineMesh};
use crate::report::Diagnostics;
use crate::transform::{self, WrittenTransform};
use crate::{
    ACTORS_FOLDER, Asset, Collision, Component, Landscape, LandscapeDetail, LandscapeExtras, LandscapeLayer,
    LevelInstance, MaterialSpec, MeshOptions, Packing, RawLayout, Result, Role, did_you_mean,
};

#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
enum ComponentType {
    StaticMesh,
    Landscape,
    CustomHlod,
    LevelInstance,
    Collider,
    Spline,
}

pub(crate) enum Read {
    Drawn(Component),
    Spline(Vec<Component>),
    Level(LevelInstance),
    LeftOut,
}

written_table! {
    pub(crate) struct WrittenComponent needs ["type"] {
        r#type: String,
        transform: WrittenTransform,
        extras: Anything,
        mesh: WorldPath,
        instances: Vec<WrittenTransform>,
        materials: BTreeMap<String, WrittenMaterial>,
        tint: [NotNegative; 3],
        detail: Positive,
        proxy_mesh: WorldPath,
        lods: Vec<WrittenLod>,
        force_instancing: bool,
        cast_shadow: bool,
        instance_data: WrittenData,
        collision: AnyCase<WrittenCollision>,
        level: WorldPath,
        packed: bool,
        main: WrittenGuid,
        heightmap: WorldPath,
        size: [u32; 2],
        byte_order: AnyCase<WrittenByteOrder>,
        region: [u32; 4],
        spacing: Positive,
        height_range: [Coordinate; 2],
        lod: WrittenDetail,
        skirt: NotNegative,
        layers: Vec<WrittenPaintLayer>,
        holes: WorldPath,
        points: Vec<WrittenPoint>,
        closed: bool,
        smooth: bool,
        sag: NotNegative,
        on_ground: bool,
        meshes: Vec<WrittenSplineMesh>,
        landscape: WrittenEdit,
    }
}

written_table! {
    pub(crate) struct WrittenLod needs ["mesh"] { mesh: WorldPath, distance: NotNegative }
}

written_table! {
    pub(crate) struct WrittenMaterial {
        base_color: Vec<Fraction>,
        metallic: Fraction,
        roughness: Fraction,
        emissive: [NotNegative; 3],
        base_color_texture: WorldPath,
        normal_texture: WorldPath,
        metallic_roughness_texture: WorldPath,
    }
}

written_table! {
    pub(crate) struct WrittenPaintLayer as "Layer" { name: serde_json::Value, weights: WorldPath, channel: AnyCase<WrittenChannel>, tile_size: Positive, material: WrittenMaterial }
}

#[derive(Clone, Copy, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Collision")]
pub(crate) enum WrittenCollision {
    None,
    Box,
    ConvexHull,
    TriangleMesh,
    Auto,
}

impl From<WrittenCollision> for Collision {
    fn from(written: WrittenCollision) -> Self {
        match written {
            WrittenCollision::None => Self::None,
            WrittenCollision::Box => Self::Box,
            WrittenCollision::ConvexHull => Self::ConvexHull,
            WrittenCollision::TriangleMesh => Self::TriangleMesh,
            WrittenCollision::Auto => Self::Automatic,
        }
    }
}

#[derive(Clone, Copy, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum WrittenChannel {
    R,
    G,
    B,
    A,
}

#[derive(Clone, Copy, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum WrittenByteOrder {
    Little,
    Big,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "`lod` is \"auto\", \"lowest\" or a level from 0")]
pub(crate) enum WrittenDetail {
    Level(u32),
    Named(AnyCase<NamedDetail>),
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum NamedDetail {
    Auto,
    Lowest,
}

pub(crate) fn read(written: WrittenComponent, report: &mut Diagnostics) -> Result<Read> {
    let WrittenComponent { extras: _for_its_editor, .. } = written;
    let kind = written.r#type.clone().ok_or_else(|| report.at("type", "a component needs a `type`"))?;
    let known = ComponentType::VARIANTS;
    let Some(Ok(kind)) = spelled(&kind, known).map(str::parse) else {
        let hint = did_you_mean(&kind, known.iter().copied());
        report.warn("type", format!("a component of the unknown type `{kind}` is left out{hint}"));
        return Ok(Read::LeftOut);
    };
    let base = transform::read_field(written.transform.as_ref(), report)?;
    let transforms: Box<[_]> = match &written.instances {
        Some(instances) => {
            report.each("instances", instances, |it, report| Ok(base * transform::read(it, report)?))?.into()
        }
        None => [base].into(),
    };
    let (asset, options) = match kind {
        ComponentType::LevelInstance => return level(written, transforms, report),
        ComponentType::Spline => return read_spline::read(written, &transforms, report).map(Read::Spline),
        ComponentType::Landscape => landscape(written, report)?,
        _ => mesh(written, kind, report)?,
    };
    let role = match kind {
        ComponentType::CustomHlod => Role::CustomHlod,
        ComponentType::Collider => Role::Collider,
        _ => Role::Content,
    };
    let mut component = Component { role, asset, transforms, options: None };
    component.set_options(options);
    Ok(Read::Drawn(component))
}

fn level(written: WrittenComponent, transforms: Box<[DAffine3]>, report: &mut Diagnostics) -> Result<Read> {
    let level = written.level.ok_or_else(|| report.at("level", "a `level_instance` needs a `level`"))?.0;
    if level.split('/').next().is_some_and(|first| first.eq_ignore_ascii_case(ACTORS_FOLDER)) {
        let cause =
            format!("a level's folder must lie outside {ACTORS_FOLDER}, or its actors would be in the world too");
        return Err(report.at("level", cause));
    }
    let is_packed = written.packed.unwrap_or(false);
    let main = written.main.map(|guid| guid.0);
    if main.is_some() && !is_packed {
        report.warn("main", "`main` does nothing unless the instance is `packed`");
    }
    let packing = if is_packed { Packing::Packed { main } } else { Packing::Loose };
    Ok(Read::Level(LevelInstance { level, transforms, packing }))
}

pub(crate) fn materials(
    written: Option<BTreeMap<String, WrittenMaterial>>,
    report: &mut Diagnostics,
) -> Result<Box<[(String, MaterialSpec)]>> {
    let materials = written.into_iter().flatten().map(|(name, spec)| {
        let spec =
            report.within(["materials".into(), PathStep::Field(name.clone().into())], |it| material(spec, it))?;
        Ok((name, spec))
    });
    materials.collect()
}

fn mesh(written: WrittenComponent, kind: ComponentType, report: &mut Diagnostics) -> Result<(Asset, MeshOptions)> {
    let materials = materials(written.materials, report)?;
    let asset = |path: WorldPath| Asset::Mesh { path: path.0.into(), materials: materials.clone() };
    let own = asset(written.mesh.ok_or_else(|| report.at("mesh", format!("a `{kind}` needs a `mesh`")))?);
    let mut lods = report.each("lods", written.lods.into_iter().flatten(), |lod, report| {
        let path = lod.mesh.ok_or_else(|| report.at("mesh", "each of `lods` needs a `mesh`"))?;
        Ok((lod.distance.map_or(0.0, |distance| distance.0), asset(path)))
    })?;
    lods.sort_by(|a, b| a.0.total_cmp(&b.0));
    let default_collision =
        if kind == ComponentType::Collider { Collision::ConvexHull } else { DEFAULT_OPTIONS.collision };
    let instances = written.instances.map_or(1, |all| all.len());
    let read_data = |data| report.within(["instance_data".into()], |it| read_instance_data::read(data, instances, it));
    let options = MeshOptions {
        lods: written.proxy_mesh.map_or(lods, |proxy| vec![(0.0, asset(proxy))]),
        tint: written.tint.map_or([1.0; 3], |tint| tint.map(|channel| channel.0 as f32)),
        detail: written.detail.map_or(1.0, |detail| detail.0 as f32),
        force_instancing: written.force_instancing.unwrap_or(false),
        cast_shadow: written.cast_shadow.unwrap_or(true),
        instance_data: written.instance_data.map(read_data).transpose()?.unwrap_or_default(),
        collision: written.collision.map_or(default_collision, |named| named.0.into()),
    };
    Ok((own, options))
}

fn material(written: WrittenMaterial, report: &mut Diagnostics) -> Result<MaterialSpec> {
    let base_color = match written.base_color.as_deref() {
        None => None,
        Some(&[r, g, b]) => Some([r.0, g.0, b.0, 1.0]),
        Some(&[r, g, b, a]) => Some([r.0, g.0, b.0, a.0]),
        Some(_) => return Err(report.at("base_color", "a `base_color` has three or four numbers")),
    };
    Ok(MaterialSpec {
        base_color: base_color.map(|color| color.map(|channel| channel as f32)),
        metallic: written.metallic.map(|value| value.0 as f32),
        roughness: written.roughness.map(|value| value.0 as f32),
        emissive: written.emissive.map(|color| color.map(|channel| channel.0 as f32)),
        base_color_texture: written.base_color_texture.map(|path| path.0),
        normal_texture: written.normal_texture.map(|path| path.0),
        metallic_roughness_texture: written.metallic_roughness_texture.map(|path| path.0),
    })
}

pub(crate) fn landscape_layer(layer: WrittenPaintLayer, report: &mut Diagnostics) -> Result<LandscapeLayer> {
    let read = |spec| report.within(["material".into()], |report| material(spec, report));
    let material = layer.material.map(read).transpose()?.unwrap_or_default();
    let weights = layer.weights.map(|path| (path.0, layer.channel.map_or(0, |channel| channel.0 as usize)));
    Ok(LandscapeLayer { weights, tile_size: layer.tile_size.map_or(4.0, |size| size.0 as f32), material })
}

fn landscape(written: WrittenComponent, report: &mut Diagnostics) -> Result<(Asset, MeshOptions)> {
    if written.region.is_some_and(|[_, _, across, down]| across == 0 || down == 0) {
        return Err(report.at("region", "a `region` is [x, y, quads across, quads down], with at least one quad"));
    }
    let name_of = |layer: &WrittenPaintLayer| Some(layer.name.as_ref()?.as_str()?.to_owned());
    let mut layer_names: Vec<_> = written.layers.iter().flatten().map(name_of).collect();
    if layer_names.iter().all(Option::is_none) {
        layer_names.clear();
    }
    let extras = LandscapeExtras { layer_names, holes: written.holes.map(|path| path.0) };
    let layers = report.each("layers", written.layers.into_iter().flatten(), landscape_layer)?;
    let landscape = Landscape {
        heightmap: written.heightmap.ok_or_else(|| report.at("heightmap", "a `landscape` needs a `heightmap`"))?.0,
        raw: match written.byte_order {
            Some(AnyCase(WrittenByteOrder::Big)) => RawLayout::BigEndian(written.size),
            _ => written.size.map_or(RawLayout::Square, RawLayout::Sized),
        },
        region: written.region,
        spacing: written.spacing.map_or(1.0, |spacing| spacing.0),
        height_range: written.height_range.map(|range| range.map(|end| end.0)),
        detail: match written.lod {
            None | Some(WrittenDetail::Named(AnyCase(NamedDetail::Auto))) => LandscapeDetail::Automatic,
            Some(WrittenDetail::Named(AnyCase(NamedDetail::Lowest))) => LandscapeDetail::Lowest,
            Some(WrittenDetail::Level(level)) => LandscapeDetail::Specific(level),
        },
        skirt: written.skirt.map(|depth| depth.0 as f32),
        layers,
    };
    let detail = written.detail.map_or(1.0, |detail| detail.0 as f32);
    let collision = written.collision.map_or(DEFAULT_OPTIONS.collision, |named| named.0.into());
    let asset = match extras == LandscapeExtras::default() {
        true => Asset::Landscape(Box::new(landscape)),
        false => Asset::LandscapeWithExtras(Box::new((landscape, extras))),
    };
    Ok((asset, MeshOptions { detail, collision, ..DEFAULT_OPTIONS.clone() }))
}
