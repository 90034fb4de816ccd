//! Bends a static mesh along a spline mesh component's segment: each slice across it moves to its place on the curve.

use glam::{DMat3, DVec3, FloatExt, Vec3, Vec3Swizzles};
use wpd_scene::{Geometry, Library, Primitive};
use wpd_world::{SplineMesh, hermite};

use super::read_mesh;
use crate::{Fault, Project, Result, space};

/// It gives no primitives for a mesh that is a gap.
pub fn read_spline_mesh(spline: &SplineMesh, project: &Project, library: &Library) -> Result<Vec<Primitive>> {
    let mut primitives = read_mesh(&spline.mesh, &spline.materials, project, library)?;
    let positions = primitives.iter().flat_map(|primitive| &primitive.geometry.positions);
    let along = positions.map(|&position| in_unreal(position)[spline.forward_axis]);
    let whole = along.fold([f64::MAX, f64::MIN], |[least, most], it| [least.min(it), most.max(it)]);
    for Primitive { geometry, .. } in &mut primitives {
        bend(geometry, spline, spline.boundaries.unwrap_or(whole));
        if !geometry.positions.iter().all(|position| position.abs().cmplt(Vec3::splat(1e12)).all()) {
            return Err(Fault::damage("a spline bends its mesh beyond finite numbers within ±1e12"));
        }
    }
    Ok(primitives)
}

fn in_unreal(position: Vec3) -> DVec3 {
    position.as_dvec3().xzy() * 100.0
}

fn bend(geometry: &mut Geometry, spline: &SplineMesh, [first, last]: [f64; 2]) {
    for (index, position) in geometry.positions.iter_mut().enumerate() {
        let mut point = in_unreal(*position);
        let share = if first == last { 0.0 } else { (point[spline.forward_axis] - first) / (last - first) };
        let (centre, axes) = slice(spline, share, last - first);
        point[spline.forward_axis] = 0.0;
        *position = space::point(centre + axes * point).as_vec3();
        let axes = (space::SWAP * axes * space::SWAP).as_mat3();
        if let Some(normal) = geometry.normals.get_mut(index) {
            *normal = (axes.inverse().transpose() * *normal).normalize_or(*normal);
        }
        if let Some([x, y, z, _]) = geometry.tangents.get_mut(index) {
            [*x, *y, *z] = (axes * Vec3::new(*x, *y, *z)).normalize_or(Vec3::X).into();
        }
    }
    // Landscape splines mirror a mesh for the other side of a road.
    if slice(spline, 0.5, last - first).1.determinant() < 0.0 {
        geometry.indices.as_chunks_mut::<3>().0.iter_mut().for_each(|triangle| triangle.swap(1, 2));
        geometry.tangents.iter_mut().for_each(|[.., sign]| *sign = -*sign);
    }
}

/// Gives the centre of the slice at `share` of the way, and what becomes of the axes of a mesh of this `length` there.
fn slice(spline: &SplineMesh, share: f64, length: f64) -> (DVec3, DMat3) {
    let [start, end] = spline.ends;
    let (position, velocity) = hermite([start.position, end.position], [start.tangent, end.tangent], share);
    let forward = velocity.normalize_or((end.position - start.position).normalize_or(DVec3::X));
    let side = spline.up.cross(forward).normalize_or(forward.any_orthonormal_vector());
    let up = forward.cross(side);
    let within = share.clamp(0.0, 1.0);
    let eased = if spline.eases { within * within * (3.0 - 2.0 * within) } else { share };
    let offset = start.offset.lerp(end.offset, eased);
    let scale = start.scale.lerp(end.scale, eased);
    let (sine, cosine) = libm::sincos(start.roll.lerp(end.roll, eased));
    let stretch = Some(velocity.length() / length).filter(|stretch| stretch.is_normal()).unwrap_or(1.0);
    let mut axes = [forward * stretch, (side * cosine - up * sine) * scale.x, (up * cosine + side * sine) * scale.y];
    axes.rotate_right(spline.forward_axis);
    (position + side * offset.x + up * offset.y, DMat3::from_cols(axes[0], axes[1], axes[2]))
}
