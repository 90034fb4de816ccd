//! Transforms as an actor's file has them.

use glam::{DAffine3, DMat4, DQuat, DVec3};
use serde_json::{Value, json};

/// It is written in parts, which people can read, unless it shears or is flat.
pub(crate) fn written(transform: &DAffine3) -> Value {
    let (scale, rotation, translation) = transform.to_scale_rotation_translation();
    let tolerance = 1e-6 * scale.abs().max_element();
    let of_parts = DAffine3::from_scale_rotation_translation(scale, rotation.normalize(), translation);
    if !of_parts.abs_diff_eq(*transform, tolerance) {
        return json!({ "matrix": DMat4::from(*transform) });
    }
    let mut parts = json!({ "translation": translation });
    if rotation != DQuat::IDENTITY {
        parts["rotation"] = json!(rotation.normalize());
    }
    if scale != DVec3::ONE {
        parts["scale"] = json!(scale);
    }
    parts
}
