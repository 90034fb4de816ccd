//! The reference camera (1920 × 1080, 90° across), with its picture cropped to the subject.

use glam::{Affine3A, Mat3, Vec2, Vec3, Vec3Swizzles};
use wpd_base::Bounds;

/// At a distance of this many metres, one pixel covers one metre.
pub const FOCAL_PIXELS: f32 = 960.0;
const MAX_SIZE: Vec2 = Vec2::new(1920.0, 1080.0);

#[derive(Clone, Copy)]
pub(crate) struct Camera {
    /// The eye is at the origin and looks along -z.
    pub(crate) view: Affine3A,
    /// It is the picture's, in pixels from the line of sight.
    pub(crate) corner: Vec2,
    pub(crate) size: [usize; 2],
}

impl Camera {
    /// The eye stands `distance` from the nearest point of `bounds`, as a player does when cells swap. Angles in degrees.
    pub(crate) fn facing(bounds: &Bounds, distance: f32, azimuth: f32, elevation: f32) -> Self {
        let turn = Mat3::from_rotation_x(elevation.to_radians()) * Mat3::from_rotation_y(-azimuth.to_radians());
        let centre = bounds.centre().as_vec3();
        let half = bounds.size().as_vec3() / 2.0;
        let back = turn.row(2);
        let mut reach = distance;
        for _ in 0..32 {
            reach += distance - ((back * reach).abs() - half).max(Vec3::ZERO).length();
        }
        let view = Affine3A::from_mat3_translation(turn, -(turn * (centre + back * reach)));
        let signs = |bits: u8| Vec3::from([1, 2, 4].map(|bit| if bits & bit == 0 { -1.0 } else { 1.0 }));
        let corners = (0..8).map(|bits| view.transform_point3(centre + half * signs(bits)));
        let on_screen = corners.map(|seen| Self::to_pixels(seen.with_z(seen.z.min(-1e-3))));
        let (min, max) = on_screen.fold((Vec2::MAX, Vec2::MIN), |(min, max), at| (min.min(at), max.max(at)));
        let min = (min - 6.0).max(-MAX_SIZE / 2.0);
        let max = (max + 6.0).min(MAX_SIZE / 2.0);
        Self { view, corner: min, size: (max - min).to_array().map(|side| side as usize) }
    }

    pub(crate) fn is_cropped(&self) -> bool {
        let far_corner = self.corner + Vec2::from(self.size.map(|side| side as f32));
        self.corner.cmple(-MAX_SIZE / 2.0).any() || far_corner.cmpge(MAX_SIZE / 2.0 - 1.0).any()
    }

    /// The inverse of [`Self::to_pixels`], for a place in the picture, at a depth of 1.
    pub(crate) fn ray(&self, pixel: Vec2) -> Vec3 {
        ((pixel + self.corner) / Vec2::new(FOCAL_PIXELS, -FOCAL_PIXELS)).extend(-1.0)
    }

    /// The point is in view space, in front of the eye.
    #[inline]
    pub(crate) fn to_pixels(seen: Vec3) -> Vec2 {
        seen.xy() * Vec2::new(FOCAL_PIXELS, -FOCAL_PIXELS) / -seen.z
    }
}
