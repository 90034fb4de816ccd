//! A material of any of the shading models that ufbx knows, from Lambert and MTL to Maya's and 3ds Max's physical ones.

use glam::{DQuat, Vec2, Vec3};
use ufbx::{Exporter, MaterialMap, ShaderType};
use wpd_scene::{AlphaMode, Wrap};

use crate::model_file::Result;
use crate::surface::{ChannelMap, Scalar, ShaderInputs, TextureUse, UvMaterial};
use crate::textures::Textures;

/// Clear glass still shows its reflections.
const CLEAREST: f32 = 0.8;

fn number(input: &MaterialMap, default: f32) -> f32 {
    if input.has_value { input.value_vec4.x as f32 } else { default }
}

fn color(input: &MaterialMap, default: f32) -> Vec3 {
    let ufbx::Vec4 { x, y, z, .. } = input.value_vec4;
    if input.has_value { Vec3::new(x as f32, y as f32, z as f32) } else { Vec3::splat(default) }
}

struct MapReader<'a, 'model> {
    exporter: Exporter,
    textures: &'a mut Textures<'model>,
}

impl MapReader<'_, '_> {
    /// Of layers and of shader graphs it takes the first image.
    fn map(&mut self, input: &MaterialMap) -> Result<Option<TextureUse>> {
        let Some(bound) = input.texture.as_ref().filter(|_| input.texture_enabled) else { return Ok(None) };
        if bound.file_textures.len() != 1 {
            let name = &bound.element.name;
            self.textures.warn(format!("its texture `{name}` is not one plain image, so it may look different"));
        }
        let Some(texture) = bound.file_textures.iter().next() else { return Ok(None) };
        let paths = [&*texture.relative_filename, &*texture.absolute_filename];
        let Some(image) = self.textures.load(&paths, &texture.content)? else { return Ok(None) };
        let wrap = [texture.wrap_u, texture.wrap_v]
            .map(|mode| if mode == ufbx::WrapMode::Clamp { Wrap::Clamp } else { Wrap::Repeat });
        let ufbx::Transform { translation, rotation, scale } = texture.uv_transform;
        let mut scale = Vec2::new(scale.x as f32, scale.y as f32);
        let mut radians = DQuat::from_xyzw(rotation.x, rotation.y, rotation.z, rotation.w).to_scaled_axis().z as f32;
        // Blender writes the inverse of the scale, and its radians in place of degrees with the sign turned.
        if self.exporter == Exporter::BlenderBinary {
            scale = scale.recip();
            radians = -radians.to_degrees();
        }
        // MTL has these as options of the map, such as `-s 2 2`.
        let option = |name: &str| {
            let value = ufbx::find_prop(&texture.element.props, name)?.value_vec4;
            Some(Vec2::new(value.x as f32, value.y as f32))
        };
        let scale = option("s").map_or(scale, |scale| scale.map(|it| if it == 0.0 { 1.0 } else { it }));
        let offset = option("o").unwrap_or(Vec2::new(translation.x as f32, translation.y as f32));
        Ok(Some(TextureUse::new(image, &texture.uv_set, wrap, scale, radians, offset)))
    }

    fn scalar(&mut self, input: &MaterialMap, default: f32) -> Result<Scalar> {
        let mapped = self.map(input)?.map(|map| Scalar::Mapped(ChannelMap { map, channel: 0, scale: 1.0, bias: 0.0 }));
        Ok(mapped.unwrap_or(Scalar::Constant(number(input, default))))
    }

    fn roughness(&mut self, material: &ufbx::Material) -> Result<Scalar> {
        let is_inverted = matches!(material.shader_type, ShaderType::FbxPhong | ShaderType::Unknown);
        let glossiness = self.map(&material.pbr.glossiness)?;
        let shininess = || is_inverted.then(|| self.map(&material.pbr.roughness)).transpose().map(Option::flatten);
        match glossiness.map_or_else(shininess, |map| Ok(Some(map)))? {
            Some(map) => Ok(Scalar::Mapped(ChannelMap { map, channel: 0, scale: -1.0, bias: 1.0 })),
            None => self.scalar(&material.pbr.roughness, 1.0),
        }
    }

    fn opacity(&mut self, material: &ufbx::Material, base: Option<&TextureUse>) -> Result<Scalar> {
        let ufbx::Material { pbr, fbx, .. } = material;
        for input in [&pbr.opacity, &fbx.transparency_color, &fbx.transparency_factor] {
            let Some(map) = self.map(input)? else { continue };
            // The colour's own image says nothing of opacity unless it has alpha.
            if map.has_alpha() || base != Some(&map) {
                let channel = if map.has_alpha() { 3 } else { 0 };
                return Ok(Scalar::Mapped(ChannelMap { map, channel, scale: 1.0, bias: 0.0 }));
            }
        }
        // Many exporters drop the link to the alpha of leaves.
        if let Some(map) = base
            && map.has_holes(self.textures.model.library)?
        {
            return Ok(Scalar::Mapped(ChannelMap { map: map.clone(), channel: 3, scale: 1.0, bias: 0.0 }));
        }
        Ok(Scalar::Constant(constant_opacity(material)))
    }
}

fn constant_opacity(material: &ufbx::Material) -> f32 {
    let ufbx::Material { pbr, fbx, element, .. } = material;
    let property = |name: &str| ufbx::find_prop(&element.props, name).map(|it| it.value_vec4.x as f32);
    let opacity = match material.shader_type {
        ShaderType::WavefrontMtl => number(&pbr.opacity, property("Tr").map_or(1.0, |clear| 1.0 - clear)),
        ShaderType::BlenderPhong => number(&pbr.opacity, 1.0),
        ShaderType::FbxLambert | ShaderType::FbxPhong | ShaderType::Unknown => {
            let clear = number(&fbx.transparency_factor, 1.0) * color(&fbx.transparency_color, 0.0).element_sum() / 3.0;
            property("Opacity").unwrap_or(1.0 - clear)
        }
        _ => number(&pbr.opacity, 1.0) * (1.0 - CLEAREST * number(&pbr.transmission_factor, 0.0)),
    };
    // Exporters disagree on which end is clear, and nobody exports what cannot be seen.
    if opacity > 0.0 { opacity } else { 1.0 }
}

pub(super) fn read(material: &ufbx::Material, exporter: Exporter, textures: &mut Textures) -> Result<UvMaterial> {
    let library = textures.model.library;
    let mut maps = MapReader { exporter, textures };
    let pbr = &material.pbr;
    // A texture replaces its colour, which some exporters leave black.
    let base_map = maps.map(&pbr.base_color)?;
    let stand_in = pbr.base_color.texture.is_some() && color(&pbr.base_color, 0.0) == Vec3::ZERO;
    let base = match &base_map {
        Some(_) => Vec3::ONE,
        None if stand_in => Vec3::splat(0.8),
        None => color(&pbr.base_color, 0.8),
    };
    // Game engines ignore the diffuse factor of the classic models.
    let base_factor = if material.features.pbr.enabled { number(&pbr.base_factor, 1.0) } else { 1.0 };
    let emissive_map = maps.map(&pbr.emission_color)?;
    let emissive = match (&emissive_map, &pbr.emission_color.texture) {
        (Some(_), _) => Vec3::ONE,
        // Without its map it would be a lamp.
        (None, Some(_)) => Vec3::ZERO,
        (None, None) => color(&pbr.emission_color, 0.0),
    };
    let normal = maps.map(&pbr.normal_map)?.map_or_else(|| maps.map(&material.fbx.bump), |map| Ok(Some(map)))?;
    let inputs = ShaderInputs {
        opacity: maps.opacity(material, base_map.as_ref())?,
        cutoff: None,
        base_color: (base * base_factor, base_map),
        emissive: (emissive * number(&pbr.emission_factor, 1.0), emissive_map),
        metallic: maps.scalar(&pbr.metalness, 0.0)?,
        roughness: maps.roughness(material)?,
        occlusion: maps.scalar(&pbr.ambient_occlusion, 1.0)?,
        normal: normal.map(|map| (map, false)),
    };
    let mut surface = inputs.into_surface(&material.element.name, library)?;
    // These formats do not say which materials are two-sided, and cut-outs nearly always are.
    surface.material.two_sided =
        material.features.double_sided.enabled || matches!(surface.material.alpha, AlphaMode::Mask { .. });
    Ok(surface)
}
