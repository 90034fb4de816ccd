//! A cell's collision as the data of Godot's shapes. Physics allows only a uniform scale, so any other goes into the shape.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use glam::{DAffine3, DMat3, DVec3, Vec3};
use godot::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use crate::files;
use crate::glb::item;
use crate::terrain::HeightGrid;
use crate::variants::{affine, or_cause, record, transform, variant, vector, vectors};

#[derive(Deserialize)]
struct CollisionFile {
    shapes: Vec<Value>,
    bodies: Vec<Body>,
}

#[derive(Deserialize)]
struct Body {
    actor: String,
    shape: usize,
    matrix: [f64; 16],
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ColliderShape {
    Box { min: DVec3, max: DVec3 },
    ConvexHull { points: Vec<DVec3>, triangle_mesh: Option<TriangleMesh> },
    Heightfield(HeightGrid),
}

#[derive(Deserialize)]
struct TriangleMesh {
    points: Vec<DVec3>,
    indices: Vec<u32>,
}

/// Splits a transform into one that physics takes, and the distortion that comes before it.
fn split(whole: DAffine3) -> Option<(DAffine3, DMat3)> {
    let linear = whole.matrix3;
    let x = linear.x_axis.try_normalize()?;
    let z = x.cross(linear.y_axis).try_normalize()?;
    let similar = DMat3::from_cols(x, z.cross(x), z) * linear.x_axis.length();
    // It is rounded, so that copies which are only turned share their shape.
    let rest = (similar.inverse() * linear).to_cols_array().map(|value| (value * 1e5).round() / 1e5 + 0.0);
    Some((DAffine3::from_mat3_translation(similar, whole.translation), DMat3::from_cols_array(&rest)))
}

/// Gives the shape's data, and the transform that the shape needs within its own space.
fn describe(shape: &ColliderShape, distortion: DMat3, path: &str) -> Result<(Variant, DAffine3)> {
    let distorted = |point: DVec3| (distortion * point).as_vec3();
    let typed = |kind: &str, field: &str, value: Variant| record([("type", variant(&kind)), (field, value)]);
    let hull = |points: &[DVec3]| typed("convex", "points", vectors(points.iter().copied().map(distorted)));
    let faces = |points: &[DVec3], indices: &[u32]| {
        ensure!(indices.iter().all(|&index| (index as usize) < points.len()), "an index is out of range");
        let is_mirrored = distortion.determinant() < 0.0;
        let wound = indices.as_chunks().0.iter().flat_map(|&[a, b, c]| if is_mirrored { [a, b, c] } else { [a, c, b] });
        Ok(typed("concave", "faces", vectors(wound.map(|index| distorted(points[index as usize])))))
    };
    let in_place = |data: Variant| (data, DAffine3::IDENTITY);
    let scale = distortion.diagonal();
    let only_scales = distortion == DMat3::from_diagonal(scale);
    Ok(match shape {
        ColliderShape::Box { min, max } if only_scales => {
            let size = vector(distorted(max - min).abs().max(Vec3::splat(1e-3)));
            (typed("box", "size", size.to_variant()), DAffine3::from_translation(distortion * min.midpoint(*max)))
        }
        ColliderShape::Box { min, max } => {
            let corner = |bits: u8| DVec3::select([1, 2, 4].map(|bit| bits & bit != 0).into(), *max, *min);
            in_place(hull(&(0..8).map(corner).collect::<Vec<_>>()))
        }
        ColliderShape::ConvexHull { points, triangle_mesh: None } => in_place(hull(points)),
        ColliderShape::ConvexHull { triangle_mesh: Some(mesh), .. } => in_place(faces(&mesh.points, &mesh.indices)?),
        ColliderShape::Heightfield(grid) if only_scales && scale.z == 1.0 && grid.holes.is_none() => {
            // A height map has its samples one unit apart, around its origin.
            let in_samples = scale.y as f32 / grid.spacing;
            let heights: Vec<f32> = grid.read_heights(path, 0)?.into_iter().map(|it| it * in_samples).collect();
            let [x, z] = grid.samples.map(|side| f64::from(side - 1) / 2.0);
            let data = record([
                ("type", variant(&"height_map")),
                ("samples", variant(&grid.samples)),
                ("heights", PackedFloat32Array::from(heights).to_variant()),
            ]);
            let spread = DAffine3::from_scale(DVec3::splat(grid.spacing.into()));
            (data, spread * DAffine3::from_translation(DVec3::new(x, 0.0, z)))
        }
        ColliderShape::Heightfield(grid) => {
            let heights = grid.read_heights(path, 0)?;
            let points = grid.sample_positions(|x, y| heights[y * grid.samples[0] as usize + x]);
            let points: Vec<DVec3> = points.into_iter().map(Vec3::as_dvec3).collect();
            in_place(faces(&points, &grid.triangles(&grid.solid_quads(path)?))?)
        }
    })
}

fn read(path: &str, hash: &str) -> Result<Variant> {
    let collision: CollisionFile = serde_json::from_slice(&files::read_with_hash(path, hash)?)?;
    let shape_keys: Vec<String> = collision.shapes.iter().map(files::key_of).collect();
    let mut shapes = BTreeMap::<String, (Variant, DAffine3)>::new();
    let mut actors = BTreeMap::<&str, VarArray>::new();
    for body in &collision.bodies {
        let Some((placed, distortion)) = split(affine(&body.matrix)) else { continue };
        let key = files::key_of(&(item(&shape_keys, body.shape, "shape")?, distortion));
        if !shapes.contains_key(&key) {
            let shape = ColliderShape::deserialize(&collision.shapes[body.shape])?;
            shapes.insert(key.clone(), describe(&shape, distortion, path)?);
        }
        let part = record([("shape", variant(&key)), ("transform", transform(placed * shapes[&key].1))]);
        actors.entry(&body.actor).or_default().push(&part);
    }
    Ok(record([
        ("shapes", record(shapes.iter().map(|(key, (data, _))| (key.as_str(), data.clone())))),
        ("actors", record(actors.into_iter().map(|(guid, parts)| (guid, parts.to_variant())))),
    ]))
}

#[derive(GodotClass)]
#[class(no_init, tool)]
pub(crate) struct WpdCollision;

#[godot_api]
impl WpdCollision {
    /// Gives `shapes` by their keys and `actors` by their GUIDs, or the cause of a failure. Any thread may call it.
    #[func]
    fn read(path: GString, hash: GString) -> Variant {
        or_cause(read(&path.to_string(), &hash.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use glam::DQuat;

    use super::*;

    #[test]
    fn only_what_physics_cannot_take_goes_into_the_shape() {
        let turn = DQuat::from_euler(glam::EulerRot::YXZ, 0.7, 0.3, -1.1);
        let placed = |scale: [f64; 3]| DAffine3::from_scale_rotation_translation(scale.into(), turn, DVec3::ONE);
        assert_eq!(split(placed([2.5; 3])).unwrap().1, DMat3::IDENTITY);
        for whole in [placed([1.0, 3.0, 0.5]), placed([-1.0, 1.0, 1.0]), placed([1.0, 2.0, 1.0]) * placed([1.0; 3])] {
            let (similar, distortion) = split(whole).unwrap();
            assert!(similar.matrix3.determinant() > 0.0);
            assert!((similar * DAffine3::from_mat3(distortion)).abs_diff_eq(whole, 1e-4));
        }
        assert!(split(placed([0.0, 1.0, 1.0])).is_none());
    }
}
