//! Reads a `spline` component.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use glam::{DAffine3, DVec2, DVec3};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::actor::DEFAULT_OPTIONS;
use crate::any_case::AnyCase;
use crate::fields::{Coordinate, NotNegative, Positive, WorldPath, written_table};
use crate::read_component::{self, WrittenCollision, WrittenComponent, WrittenMaterial};
use crate::report::Diagnostics;
use crate::{
    Asset, Collision, Component, Curve, CurvePoint, Fitting, LandscapeEdit, MeshOptions, Result, Spline, SplineUse,
};

/// It counts every copy of the curve.
const MAX_POINTS: usize = 1 << 16;
const MAX_SEGMENT_METRES: f64 = 10_000.0;
/// The ground stays so far under a road that the two do not flicker.
const DEFAULT_DEPTH: f64 = 0.05;

written_table! {
    pub(crate) struct WrittenFullPoint needs ["position"] {
        position: [Coordinate; 3],
        tangent: [Coordinate; 3],
        roll: Coordinate,
        scale: Positive,
    }
}

#[derive(schemars::JsonSchema)]
#[serde(untagged)]
pub(crate) enum WrittenPoint {
    Position([Coordinate; 3]),
    Full(WrittenFullPoint),
}

/// A derived reader would hide a point's unknown fields from the warnings.
impl<'de> Deserialize<'de> for WrittenPoint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = WrittenPoint;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a point, which is [x, y, z] or has a `position`")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<WrittenPoint, A::Error> {
                let coordinates = Vec::deserialize(SeqAccessDeserializer::new(items))?;
                let position = coordinates.try_into().map_err(|_| A::Error::custom("a point is [x, y, z]"))?;
                Ok(WrittenPoint::Position(position))
            }

            fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<WrittenPoint, A::Error> {
                WrittenFullPoint::deserialize(MapAccessDeserializer::new(fields)).map(WrittenPoint::Full)
            }
        }
        deserializer.deserialize_any(Either)
    }
}

written_table! {
    pub(crate) struct WrittenEdit needs ["width"] {
        width: Positive,
        falloff: NotNegative,
        depth: Coordinate,
        raise: bool,
        lower: bool,
        paint: String,
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum WrittenMode {
    Bend,
    Repeat,
}

/// It is no [`AnyCase`], which would ignore the sign.
#[derive(Clone, Copy, Deserialize, schemars::JsonSchema)]
pub(crate) enum WrittenAxis {
    #[serde(rename = "x", alias = "X", alias = "+x", alias = "+X")]
    X,
    #[serde(rename = "-x", alias = "-X")]
    MinusX,
    #[serde(rename = "z", alias = "Z", alias = "+z", alias = "+Z")]
    Z,
    #[serde(rename = "-z", alias = "-Z")]
    MinusZ,
}

written_table! {
    pub(crate) struct WrittenSplineMesh needs ["mesh"] {
        mesh: WorldPath,
        mode: AnyCase<WrittenMode>,
        forward: WrittenAxis,
        spacing: Positive,
        offset: [Coordinate; 2],
        upright: bool,
        materials: BTreeMap<String, WrittenMaterial>,
        tint: [NotNegative; 3],
        detail: Positive,
        force_instancing: bool,
        cast_shadow: bool,
        collision: AnyCase<WrittenCollision>,
    }
}

/// Gives a component for each mesh, and one for the landscape.
pub(crate) fn read(
    written: WrittenComponent,
    transforms: &[DAffine3],
    report: &mut Diagnostics,
) -> Result<Vec<Component>> {
    if written.mesh.is_some() {
        return Err(report.at("mesh", "a `spline` takes a list of `meshes`, each of which has a `mesh`"));
    }
    let misplaced = [
        ("spacing", written.spacing.is_some()),
        ("materials", written.materials.is_some()),
        ("tint", written.tint.is_some()),
        ("detail", written.detail.is_some()),
        ("force_instancing", written.force_instancing.is_some()),
        ("cast_shadow", written.cast_shadow.is_some()),
        ("collision", written.collision.is_some()),
    ];
    for (field, _) in misplaced.into_iter().filter(|(_, is_given)| *is_given) {
        report.warn(field, format!("a `spline` ignores `{field}`, which belongs in each of its `meshes`"));
    }
    let points = written.points.ok_or_else(|| report.at("points", "a `spline` needs `points`"))?;
    let count = points.len() * transforms.len();
    if count > MAX_POINTS {
        return Err(report.at("points", format!("the spline has {count} points, over the limit of {MAX_POINTS}")));
    }
    let is_closed = written.closed.unwrap_or(false);
    let sag = written.sag.map_or(0.0, |sag| sag.0);
    let points = read_points(points, is_closed, report)?;
    let is_smooth = written.smooth.unwrap_or(sag == 0.0);
    let curve = Arc::new(Curve { points, is_closed, is_smooth, sag, is_on_ground: written.on_ground.unwrap_or(false) });
    let component = |along: SplineUse| {
        Component::new(Asset::Spline(Box::new(Spline { curve: curve.clone(), along })), transforms.into())
    };
    let mut components = report.each("meshes", written.meshes.into_iter().flatten(), |written, report| {
        let (along, options) = mesh(written, report)?;
        let mut component = component(along);
        component.set_options(options);
        Ok(component)
    })?;
    if let Some(written) = written.landscape {
        let edit = report.within(["landscape".into()], |report| edit(written, report))?;
        components.push(component(SplineUse::Landscape(edit)));
    }
    if components.is_empty() {
        report.warn("type", "a `spline` does nothing without `meshes` or `landscape`");
    }
    Ok(components)
}

fn vector(written: [Coordinate; 3]) -> DVec3 {
    written.map(|it| it.0).into()
}

fn read_points(written: Vec<WrittenPoint>, is_closed: bool, report: &mut Diagnostics) -> Result<Vec<CurvePoint>> {
    let mut points = report.each("points", written, |point, report| {
        let WrittenFullPoint { position, tangent, roll, scale } = match point {
            WrittenPoint::Position(position) => {
                WrittenFullPoint { position: Some(position), tangent: None, roll: None, scale: None }
            }
            WrittenPoint::Full(full) => full,
        };
        let position = vector(position.ok_or_else(|| report.at("position", "a point needs a `position`"))?);
        let roll = roll.map_or(0.0, |degrees| degrees.0.to_radians());
        Ok(CurvePoint { position, tangent: tangent.map(vector), roll, scale: scale.map_or(1.0, |scale| scale.0) })
    })?;
    for (index, point) in points.iter().enumerate() {
        let next = points.get(index + 1).or(points.first().filter(|_| is_closed));
        let chord = next.map_or(0.0, |next| next.position.distance(point.position));
        let length = chord.max(point.tangent.map_or(0.0, DVec3::length));
        if length > MAX_SEGMENT_METRES {
            let cause = format!("a segment is {length:.0} m long, over the limit of {MAX_SEGMENT_METRES}; add points");
            return Err(report.at_path(&["points".into(), index.into()], cause));
        }
    }
    // Editors leave a double point behind, and some close a curve by repeating its first.
    let are_one = |a: &CurvePoint, b: &CurvePoint| a.position.distance(b.position) < 1e-6;
    points.dedup_by(|a, b| are_one(a, b));
    if is_closed && points.len() > 1 && are_one(&points[0], &points[points.len() - 1]) {
        points.pop();
    }
    match points.len() {
        ..2 => Err(report.at("points", "a `spline` needs at least two different `points`")),
        2 if is_closed => Err(report.at("points", "a `closed` spline needs at least three different `points`")),
        _ => Ok(points),
    }
}

fn mesh(written: WrittenSplineMesh, report: &mut Diagnostics) -> Result<(SplineUse, MeshOptions)> {
    let path = written.mesh.ok_or_else(|| report.at("mesh", "each of `meshes` needs a `mesh`"))?;
    let asset = Asset::Mesh { path: path.0.into(), materials: read_component::materials(written.materials, report)? };
    let is_bent = written.mode.is_none_or(|mode| mode.0 == WrittenMode::Bend);
    let fitting = Fitting {
        is_bent,
        spacing: written.spacing.map(|spacing| spacing.0),
        forward: match written.forward.unwrap_or(WrittenAxis::X) {
            WrittenAxis::X => DVec3::X,
            WrittenAxis::MinusX => DVec3::NEG_X,
            WrittenAxis::Z => DVec3::Z,
            WrittenAxis::MinusZ => DVec3::NEG_Z,
        },
        offset: written.offset.map_or(DVec2::ZERO, |offset| offset.map(|it| it.0).into()),
        is_upright: written.upright.unwrap_or(true),
    };
    // A box around a stretch of road is of no use in any world.
    let default_collision = if is_bent { Collision::Automatic } else { Collision::Unstated };
    let options = MeshOptions {
        tint: written.tint.map_or([1.0; 3], |tint| tint.map(|channel| channel.0 as f32)),
        detail: written.detail.map_or(1.0, |detail| detail.0 as f32),
        force_instancing: written.force_instancing.unwrap_or(false),
        cast_shadow: written.cast_shadow.unwrap_or(true),
        collision: written.collision.map_or(default_collision, |named| named.0.into()),
        ..DEFAULT_OPTIONS.clone()
    };
    Ok((SplineUse::Mesh(asset, fitting), options))
}

fn edit(written: WrittenEdit, report: &mut Diagnostics) -> Result<LandscapeEdit> {
    let width = written.width.ok_or_else(|| report.at("width", "a spline's `landscape` needs a `width`"))?.0;
    let falloff = written.falloff.map_or(width, |falloff| falloff.0);
    let depth = written.depth.map_or(DEFAULT_DEPTH, |depth| depth.0);
    let raises = written.raise.unwrap_or(true);
    let lowers = written.lower.unwrap_or(true);
    Ok(LandscapeEdit { width, falloff, depth, raises, lowers, paint: written.paint.filter(|name| !name.is_empty()) })
}
