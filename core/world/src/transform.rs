//! A transform as written: parts, any of which may be left out, or a matrix.

use glam::{DAffine3, DMat4, DQuat, DVec3, DVec4};

use crate::Result;
use crate::fields::{Coordinate, written_table};
use crate::report::Diagnostics;

written_table! {
    pub(crate) struct WrittenTransform {
        translation: [Coordinate; 3],
        rotation: [Coordinate; 4],
        scale: [Coordinate; 3],
        matrix: [Coordinate; 16],
    }
}

fn values<const N: usize>(written: [Coordinate; N]) -> [f64; N] {
    written.map(|coordinate| coordinate.0)
}

/// Reads the `transform` of the current table.
pub(crate) fn read_field(written: Option<&WrittenTransform>, report: &mut Diagnostics) -> Result<DAffine3> {
    written
        .map_or(Ok(DAffine3::IDENTITY), |written| report.within(["transform".into()], |report| read(written, report)))
}

pub(crate) fn read(written: &WrittenTransform, report: &Diagnostics) -> Result<DAffine3> {
    if let Some(matrix) = written.matrix {
        let matrix = DMat4::from_cols_array(&values(matrix));
        if written.translation.is_some() || written.rotation.is_some() || written.scale.is_some() {
            return Err(report.at("matrix", "a transform has either a `matrix` or parts, not both"));
        }
        if !matrix.row(3).abs_diff_eq(DVec4::W, 1e-6) {
            let cause = "the matrix is not affine; write it column by column, the translation last";
            return Err(report.at("matrix", cause));
        }
        return Ok(DAffine3::from_mat4(matrix));
    }
    let rotation = written.rotation.map_or(DQuat::IDENTITY, |rotation| DQuat::from_array(values(rotation)));
    if rotation.length_squared() < 1e-12 {
        return Err(report.at("rotation", "the rotation is zero; no rotation is [0, 0, 0, 1]"));
    }
    let scale = written.scale.map_or(DVec3::ONE, |scale| values(scale).into());
    let translation = written.translation.map_or(DVec3::ZERO, |translation| values(translation).into());
    Ok(DAffine3::from_scale_rotation_translation(scale, rotation.normalize(), translation))
}

/// None if it is no valid transform. Null is none at all.
pub fn read_transform(written: &serde_json::Value) -> Option<DAffine3> {
    let written: Option<WrittenTransform> = serde::Deserialize::deserialize(written).ok()?;
    read_field(written.as_ref(), &mut Diagnostics::new("", |_, _| None)).ok()
}
