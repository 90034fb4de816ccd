//! Reads attributes at the stage's first frame, whatever precision they were written in.

use std::fmt::Display;

use glam::{DAffine3, DMat4};
use openusd::schemas::geom::{Imageable, Xformable};
use openusd::sdf::Value;
use openusd::usd::{Attribute, Prim, SchemaBase, SchemaKind, Stage, TimeCode};
use serde_json::json;
use wpd_scene::ReadError;

use super::paths::check_name;
use crate::model_file::{Result, invalid};

pub(super) fn damaged(error: impl Display) -> ReadError {
    ReadError::Invalid(format!("it cannot be read as USD: {error:#}"))
}

pub(super) fn children(prim: &Prim) -> Result<Vec<Prim>> {
    prim.child_names().map_err(damaged)?.iter().try_for_each(|name| check_name(name.as_str()))?;
    prim.children().map_err(damaged)
}

/// Any numeric value or array, as its numbers in a row.
#[derive(Default)]
pub(super) struct Numbers {
    all: Vec<f64>,
    width: usize,
}

impl Numbers {
    /// It is empty for any other value. A quaternion has its real part last.
    pub(super) fn of(value: Value) -> Self {
        macro_rules! rows {
            ($($one:ident | $many:ident => [$($field:ident),*]),*; $($scalar:ident | $scalars:ident),*) => {
                match value {
                    $(Value::$one(it) => Self::of(Value::$many(vec![it])),
                    Value::$many(rows) => Self {
                        all: rows.iter().flat_map(|row| [$(f64::from(row.$field)),*]).collect(),
                        width: [$(stringify!($field)),*].len(),
                    },)*
                    $(Value::$scalar(it) => Self::of(Value::$scalars(vec![it])),
                    Value::$scalars(all) => Self { all: all.into_iter().map(f64::from).collect(), width: 1 },)*
                    Value::Int64Vec(all) => Self { all: all.into_iter().map(|it| it as f64).collect(), width: 1 },
                    Value::Int64ListOp(list) => Self::of(Value::Int64Vec(list.flatten())),
                    Value::Int64(it) => Self::of(Value::Int64Vec(vec![it])),
                    Value::ValueVec(items) => Self { all: items.into_iter().flat_map(|it| Self::of(it).all).collect(), width: 1 },
                    _ => Self::default(),
                }
            };
        }
        rows! {
            Vec2h | Vec2hVec => [x, y], Vec2f | Vec2fVec => [x, y], Vec2d | Vec2dVec => [x, y],
            Vec3h | Vec3hVec => [x, y, z], Vec3f | Vec3fVec => [x, y, z], Vec3d | Vec3dVec => [x, y, z],
            Vec4h | Vec4hVec => [x, y, z, w], Vec4f | Vec4fVec => [x, y, z, w], Vec4d | Vec4dVec => [x, y, z, w],
            Quath | QuathVec => [x, y, z, w], Quatf | QuatfVec => [x, y, z, w], Quatd | QuatdVec => [x, y, z, w];
            Bool | BoolVec, Int | IntVec, Uint | UintVec, Half | HalfVec, Float | FloatVec, Double | DoubleVec
        }
    }

    pub(super) fn len(&self) -> usize {
        self.all.len() / self.width.max(1)
    }

    /// A narrower row repeats its last number.
    pub(super) fn row<const N: usize>(&self, index: usize) -> Option<[f64; N]> {
        let row = self.all.chunks_exact(self.width.max(1)).nth(index)?;
        Some(std::array::from_fn(|column| row[column.min(self.width - 1)]))
    }

    /// A negative one is beyond any array.
    pub(super) fn indices(&self) -> Vec<usize> {
        self.all.iter().map(|&index| if index < 0.0 { usize::MAX } else { index as usize }).collect()
    }
}

fn first_frame(stage: &Stage) -> TimeCode {
    TimeCode::new(stage.start_time_code())
}

pub(super) fn value(attribute: &Attribute) -> Result<Option<Value>> {
    attribute.get_at(first_frame(attribute.stage())).map_err(damaged)
}

pub(super) fn numbers(attribute: &Attribute) -> Result<Numbers> {
    Ok(value(attribute)?.map(Numbers::of).unwrap_or_default())
}

pub(super) fn number(prim: &Prim, name: &str, default: f64) -> Result<f64> {
    Ok(numbers(&prim.attribute(name))?.row(0).map_or(default, |[number]| number))
}

/// It is empty if there is none.
pub(super) fn text(attribute: &Attribute) -> Result<String> {
    Ok(value(attribute)?.and_then(|value| value.cast().ok()).unwrap_or_default())
}

pub(super) fn metadata(attribute: &Attribute, key: &str) -> Result<String> {
    Ok(attribute.get_metadata::<Value>(key).map_err(damaged)?.and_then(|value| value.cast().ok()).unwrap_or_default())
}

pub(super) fn type_of(prim: &Prim) -> Result<String> {
    Ok(prim.type_name().map_err(damaged)?.map(String::from).unwrap_or_default())
}

/// It lets the crate evaluate the transform of a prim of any type.
struct AnyPrim<'a>(&'a Prim);

impl SchemaBase for AnyPrim<'_> {
    const KIND: SchemaKind = SchemaKind::ConcreteTyped;

    fn prim(&self) -> &Prim {
        self.0
    }
}

impl Imageable for AnyPrim<'_> {}
impl Xformable for AnyPrim<'_> {}

/// It also returns whether the transform counts from the stage, rather than from the parent.
pub(super) fn transform(prim: &Prim) -> Result<(DAffine3, bool)> {
    AnyPrim(prim).xform_op_order().map_err(damaged)?.iter().flatten().try_for_each(|name| check_name(name))?;
    let matrix = AnyPrim(prim).local_to_parent_transform(first_frame(prim.stage())).map_err(damaged)?;
    let transform = DAffine3::from_mat4(DMat4::from_cols_array(&matrix.0));
    if !transform.is_finite() {
        return invalid(format!("the transform of {} is not finite", prim.path()));
    }
    Ok((transform, AnyPrim(prim).resets_xform_stack().map_err(damaged)?))
}

/// Whether an operation of its transform has no value that can be read, as one that is animated by a spline.
pub(super) fn lacks_transform_value(prim: &Prim) -> Result<bool> {
    let order = AnyPrim(prim).xform_op_order().map_err(damaged)?.unwrap_or_default();
    let mut operations = order.iter().filter(|name| name.starts_with("xformOp:"));
    Ok(operations.any(|name| value(&prim.attribute(name.as_str())).is_ok_and(|value| value.is_none())))
}

/// Its custom data, and the attributes in which editors write custom properties.
pub(super) fn extras(prim: &Prim) -> Result<serde_json::Value> {
    let mut extras = prim.custom_data().map_err(damaged)?.map_or(json!({}), to_json);
    for name in prim.property_names().map_err(damaged)? {
        if let Some(key) = name.as_str().strip_prefix("userProperties:")
            && let Some(fields) = extras.as_object_mut()
        {
            fields.extend(value(&prim.attribute(name.as_str()))?.map(|value| (key.into(), to_json(value))));
        }
    }
    Ok(extras)
}

fn to_json(value: Value) -> serde_json::Value {
    match value {
        Value::Dictionary(fields) => fields.into_iter().map(|(key, value)| (key, to_json(value))).collect(),
        Value::String(_) | Value::Token(_) => json!(value.cast::<String>().ok()),
        Value::StringVec(_) | Value::TokenVec(_) => json!(value.cast::<Vec<String>>().ok()),
        other => match &Numbers::of(other).all[..] {
            [] => serde_json::Value::Null,
            [one] => json!(one),
            all => json!(all),
        },
    }
}
