//! Plain daylight: a sun with a GGX highlight, a weaker light from behind, and a sky.

use glam::Vec3A;
use wpd_scene::Surface;

const LIGHTS: [(Vec3A, f32); 2] = [(Vec3A::new(0.45, 0.78, 0.43), 0.75), (Vec3A::new(-0.72, 0.33, -0.61), 0.22)];
const SKY: Vec3A = Vec3A::new(0.26, 0.3, 0.38);
const GROUND: Vec3A = Vec3A::new(0.08, 0.07, 0.05);

/// Linear light towards the eye. Both directions are of unit length, in world space.
pub(crate) fn shine(surface: &Surface, normal: Vec3A, to_eye: Vec3A) -> Vec3A {
    let [occlusion, roughness, metallic, specular] = surface.packed.to_array();
    let diffuse = surface.base_color * (1.0 - metallic);
    let mirror = Vec3A::splat(0.04 * specular).lerp(surface.base_color, metallic);
    let spread = (roughness * roughness).max(0.02);
    let mut light = surface.emissive + (diffuse + mirror * 0.5) * GROUND.lerp(SKY, normal.y * 0.5 + 0.5) * occlusion;
    for (direction, strength) in LIGHTS {
        let lit = normal.dot(direction).max(0.0);
        let seen = normal.dot(to_eye).max(0.05);
        let aligned = normal.dot((direction + to_eye).normalize_or_zero());
        let falloff = aligned * aligned * (spread * spread - 1.0) + 1.0;
        let unshadowed = 0.5 / (2.0 * lit * seen * (1.0 - spread) + (lit + seen) * spread);
        light += (diffuse + mirror * (spread * spread / (falloff * falloff) * unshadowed)) * (lit * strength);
    }
    light
}
