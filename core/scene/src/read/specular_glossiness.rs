//! Converts the older specular-glossiness model to metallic-roughness.
//!
//! Metallic is solved from the brightness of the two colours, as Khronos's note on the extension describes.

use glam::{Vec2, Vec3, Vec4};
use serde_json::Value;

use super::Result;
use super::materials::{unit, units};
use super::textures::Textures;
use crate::{Image, Library, Material, Texture, TextureSlot, srgb, to_byte};

const DIELECTRIC: f32 = 0.04;

pub(super) fn convert(json: &Value, textures: &Textures, library: &Library, material: &mut Material) -> Result<()> {
    let diffuse = Vec4::from(units(&json["diffuseFactor"], 1.0));
    let specular = Vec3::from(units(&json["specularFactor"], 1.0)).extend(unit(&json["glossinessFactor"], 1.0));
    let diffuse_map = textures.get(&json["diffuseTexture"]);
    let specular_map = textures.get(&json["specularGlossinessTexture"]);
    material.textures[TextureSlot::BaseColor as usize] = diffuse_map;
    material.textures[TextureSlot::MetallicRoughness as usize] = None;

    let is_dielectric = specular.truncate().max_element() <= DIELECTRIC;
    let Some(placement) = specular_map.or(diffuse_map.filter(|_| !is_dielectric)) else {
        let (base_color, metallic) = solve(diffuse, specular.truncate());
        material.base_color = base_color.into();
        material.metallic = metallic;
        material.roughness = 1.0 - specular.w;
        material.specular = (specular.truncate().max_element() / DIELECTRIC).min(1.0);
        return Ok(());
    };

    // The two maps are taken to lie alike on the mesh, as exporters write them.
    let sizes = [diffuse_map, specular_map].into_iter().flatten().map(|map| (map.image.width, map.image.height));
    let (width, height) = sizes.max().unwrap_or((1, 1));
    let load = |map: Option<Texture>| map.map(|map| library.mips(map.image.blob, true)).transpose();
    let diffuse_mips = load(diffuse_map)?;
    let specular_mips = load(specular_map)?;
    let mut packed = Image { width, height, pixels: Vec::new() };
    let base_color = Image::from_fn(width, height, |x, y| {
        let uv = (Vec2::new(x as f32, y as f32) + 0.5) / Vec2::new(width as f32, height as f32);
        let [diffuse, specular] = [(diffuse, &diffuse_mips), (specular, &specular_mips)]
            .map(|(factor, mips)| mips.as_ref().map_or(factor, |mips| factor * mips.sample(uv, 0, placement.sampler)));
        let (color, metallic) = solve(diffuse, specular.truncate());
        packed.pixels.push([255, to_byte(1.0 - specular.w), to_byte(metallic), 255]);
        srgb::encode(color.truncate(), to_byte(color.w))
    });
    diffuse_mips.iter().chain(&specular_mips).try_for_each(|mips| mips.check())?;
    material.base_color = [1.0; 4];
    material.metallic = 1.0;
    material.roughness = 1.0;
    material.textures[TextureSlot::BaseColor as usize] =
        Some(Texture { image: library.add_image(&base_color)?, ..diffuse_map.unwrap_or(placement) });
    material.textures[TextureSlot::MetallicRoughness as usize] =
        Some(Texture { image: library.add_image(&packed)?, ..placement });
    Ok(())
}

/// The base colour and metallic value that reflect as much as the two colours do.
fn solve(diffuse: Vec4, specular: Vec3) -> (Vec4, f32) {
    let brightness = |color: Vec3| (color * color).dot(Vec3::new(0.299, 0.587, 0.114)).sqrt();
    if brightness(specular) <= DIELECTRIC {
        return (diffuse, 0.0);
    }
    let as_dielectric = diffuse.truncate() * (1.0 - specular.max_element()) / (1.0 - DIELECTRIC);
    let b = brightness(as_dielectric) + brightness(specular) - 2.0 * DIELECTRIC;
    let c = DIELECTRIC - brightness(specular);
    let metallic = (((b * b - 4.0 * DIELECTRIC * c).sqrt() - b) / (2.0 * DIELECTRIC)).clamp(0.0, 1.0);
    let from_diffuse = as_dielectric / (1.0 - metallic).max(1e-4);
    let from_specular = (specular - DIELECTRIC * (1.0 - metallic)) / metallic.max(1e-4);
    let color = from_diffuse.lerp(from_specular, metallic * metallic).clamp(Vec3::ZERO, Vec3::ONE);
    (color.extend(diffuse.w), metallic)
}
