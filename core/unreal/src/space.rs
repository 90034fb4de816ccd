//! Unreal's centimetres with Z up, and wpd's metres with Y up: (x, y, z) there is (x, z, y) / 100 here.

use glam::{DAffine3, DMat3, DQuat, DVec3, Vec3Swizzles};
use wpd_base::Bounds;

use crate::{Fault, Result};

/// Its own inverse.
pub(crate) const SWAP: DMat3 = DMat3::from_cols(DVec3::X, DVec3::Z, DVec3::Y);

pub(crate) fn metres(centimetres: f64) -> f64 {
    centimetres / 100.0
}

pub(crate) fn point(unreal: DVec3) -> DVec3 {
    unreal.xzy().map(metres)
}

pub(crate) fn bounds(centre: DVec3, half: DVec3) -> Result<Bounds> {
    let bounds = Bounds { min: point(centre - half.abs()), max: point(centre + half.abs()) };
    let is_sound = is_in_range(&bounds.min.to_array()) && is_in_range(&bounds.max.to_array());
    is_sound.then_some(bounds).ok_or_else(|| Fault::damage("its bounds are not finite numbers within ±1e12"))
}

pub(crate) fn transform(unreal: DAffine3) -> Result<DAffine3> {
    let ours = DAffine3::from_mat3_translation(SWAP * unreal.matrix3 * SWAP, point(unreal.translation));
    let is_sound = is_in_range(&ours.to_cols_array());
    is_sound.then_some(ours).ok_or_else(|| Fault::damage("a transform is not made of finite numbers within ±1e12"))
}

fn is_in_range(values: &[f64]) -> bool {
    values.iter().all(|value| value.abs() <= 1e12)
}

/// It is in Unreal's space.
#[derive(Clone, Copy)]
pub(crate) struct Pose {
    pub(crate) rotation: DQuat,
    pub(crate) translation: DVec3,
    pub(crate) scale: DVec3,
}

impl Pose {
    pub(crate) const IDENTITY: Self = Self { rotation: DQuat::IDENTITY, translation: DVec3::ZERO, scale: DVec3::ONE };

    /// Unlike matrices, poses never shear: their scales multiply axis by axis, however the child is turned.
    pub(crate) fn of_child(self, child: Self) -> Self {
        // A mirror turns the child the other way about the axes that lie in it.
        let signs = self.scale.signum();
        let turned =
            DQuat::from_vec4((child.rotation.xyz() * signs * signs.element_product()).extend(child.rotation.w));
        let translation = self.translation + self.rotation * (self.scale * child.translation);
        Self { rotation: self.rotation * turned, translation, scale: self.scale * child.scale }
    }

    pub(crate) fn affine(self) -> DAffine3 {
        DAffine3::from_scale_rotation_translation(self.scale, self.rotation, self.translation)
    }
}

/// It takes pitch, yaw and roll in degrees.
pub(crate) fn rotation(angles: DVec3) -> DQuat {
    let [(sp, cp), (sy, cy), (sr, cr)] = angles.to_array().map(|angle| libm::sincos(angle.to_radians() / 2.0));
    DQuat::from_xyzw(
        cr * sp * sy - sr * cp * cy,
        -cr * sp * cy - sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
        cr * cp * cy + sr * sp * sy,
    )
}
