//! Leads from a shader's separate inputs, as FBX, MTL and USD have them, to glTF's packed maps.

use std::sync::Arc;

use glam::{Affine2, Vec2, Vec3};
use wpd_scene::srgb::srgb_to_linear;
use wpd_scene::{AlphaMode, Image, ImageRef, Library, Material, Sampler, Texture, TextureSlot, Wrap, to_byte};

use crate::model_file::Result;

const ALPHA: usize = 3;

/// An image as it lies on a mesh.
#[derive(Clone, PartialEq)]
pub(crate) struct TextureUse {
    texture: Texture,
    /// It is the UV set's name, or empty for the mesh's first.
    uv_set: String,
}

/// One channel of a map, times `scale` plus `bias`.
#[derive(Clone)]
pub(crate) struct ChannelMap {
    pub(crate) map: TextureUse,
    pub(crate) channel: usize,
    pub(crate) scale: f32,
    pub(crate) bias: f32,
}

#[derive(Clone)]
pub(crate) enum Scalar {
    Constant(f32),
    Mapped(ChannelMap),
}

/// A factor in linear light, which multiplies the map.
pub(crate) type Color = (Vec3, Option<TextureUse>);

pub(crate) struct ShaderInputs {
    pub(crate) base_color: Color,
    pub(crate) emissive: Color,
    pub(crate) opacity: Scalar,
    /// Without one, a map of opacity cuts out if it is nearly all clear or solid, and otherwise blends.
    pub(crate) cutoff: Option<f32>,
    pub(crate) metallic: Scalar,
    pub(crate) roughness: Scalar,
    pub(crate) occlusion: Scalar,
    /// It comes with whether its green points down.
    pub(crate) normal: Option<(TextureUse, bool)>,
}

/// A material, and the names of the UV sets that its textures count.
#[derive(Clone)]
pub(crate) struct UvMaterial {
    pub(crate) name: String,
    pub(crate) material: Material,
    pub(crate) uv_sets: Vec<String>,
}

/// These formats count v upward, and glTF downward.
pub(crate) fn flip_v(uv: Vec2) -> Vec2 {
    Vec2::new(uv.x, 1.0 - uv.y)
}

impl TextureUse {
    /// The UVs are scaled, then turned counter-clockwise by `radians`, then moved, all with v pointing up.
    pub(crate) fn new(image: ImageRef, uv_set: &str, wrap: [Wrap; 2], scale: Vec2, radians: f32, offset: Vec2) -> Self {
        let transform = Affine2::from_scale_angle_translation(scale, radians, offset);
        let mut texture = Texture { sampler: Sampler { wrap, nearest: false }, ..Texture::new(image) };
        if transform.is_finite() {
            let offset = flip_v(transform.transform_point2(flip_v(Vec2::ZERO)));
            texture = Texture { scale, rotation: radians + 0.0, offset: offset + 0.0, ..texture };
        }
        Self { texture, uv_set: uv_set.into() }
    }

    pub(crate) fn has_alpha(&self) -> bool {
        self.texture.image.min_alpha < u8::MAX
    }

    fn pixels(&self, library: &Library) -> Result<Arc<Image>> {
        Ok(library.image(self.texture.image.blob)?)
    }

    /// Whether its alpha is that of leaves or a fence, rather than a mask for something else or a rounding error.
    pub(crate) fn has_holes(&self, library: &Library) -> Result<bool> {
        if !self.has_alpha() {
            return Ok(false);
        }
        let image = self.pixels(library)?;
        let clear = share(&image, |pixel| pixel[ALPHA] < 32);
        Ok(is_two_level(&image) && (0.05..0.99).contains(&clear))
    }
}

fn share(image: &Image, holds: impl Fn(&[u8; 4]) -> bool) -> f32 {
    image.pixels.iter().filter(|pixel| holds(pixel)).count() as f32 / image.pixels.len() as f32
}

fn is_two_level(image: &Image) -> bool {
    share(image, |pixel| (32..224).contains(&pixel[ALPHA])) < 0.15
}

fn unit(value: f32) -> f32 {
    if value.is_nan() { 0.0 } else { value.clamp(0.0, 1.0) }
}

impl Scalar {
    fn factor(&self) -> f32 {
        if let Self::Constant(value) = self { unit(*value) } else { 1.0 }
    }

    fn map(&self) -> Option<&ChannelMap> {
        if let Self::Mapped(map) = self { Some(map) } else { None }
    }
}

/// `base`, or white, with the given channels replaced. It lies on the mesh as the first of them all does.
fn pack(
    base: Option<&TextureUse>,
    channels: &[(usize, Option<&ChannelMap>)],
    library: &Library,
) -> Result<Option<TextureUse>> {
    let given: Vec<(usize, &ChannelMap)> = channels.iter().filter_map(|&(target, it)| Some((target, it?))).collect();
    let Some(first) = base.or(given.first().map(|(_, it)| &it.map)) else { return Ok(None) };
    let is_in_place = |&(target, it): &(usize, &ChannelMap)| {
        (it.map.texture.image, it.channel, it.scale, it.bias) == (first.texture.image, target, 1.0, 0.0)
    };
    if given.iter().all(is_in_place) && (base.is_some() || given.len() == channels.len()) {
        return Ok(Some(first.clone()));
    }
    let sizes = || given.iter().map(|(_, it)| &it.map).chain([first]).map(|map| map.texture.image);
    let width = sizes().map(|image| image.width).max().unwrap_or(1);
    let height = sizes().map(|image| image.height).max().unwrap_or(1);
    let base = base.map(|map| map.pixels(library)).transpose()?;
    let images = given.iter().map(|(_, it)| it.map.pixels(library)).collect::<Result<Vec<_>>>()?;
    let packed = Image::from_fn(width, height, |x, y| {
        let texel = |image: &Image| image.stretched_pixel([x, y], [width, height]);
        let mut pixel = base.as_deref().map_or([u8::MAX; 4], texel);
        for (&(target, it), image) in given.iter().zip(&images) {
            pixel[target] = to_byte(f32::from(texel(image)[it.channel]) / 255.0 * it.scale + it.bias);
        }
        pixel
    });
    Ok(Some(TextureUse { texture: Texture { image: library.add_image(&packed)?, ..first.texture }, ..first.clone() }))
}

/// Exporters put height maps in the same slot, and those add nothing at a distance.
fn normal_map(map: &TextureUse, is_green_down: bool, library: &Library) -> Result<Option<TextureUse>> {
    let is_normal = |pixel: &[u8; 4]| pixel[2] > 160 && pixel[2] > pixel[0].min(pixel[1]).saturating_add(32);
    if share(&*map.pixels(library)?, is_normal) < 0.25 {
        return Ok(None);
    }
    let flipped = ChannelMap { map: map.clone(), channel: 1, scale: -1.0, bias: 1.0 };
    pack(Some(map), &[(1, is_green_down.then_some(&flipped))], library)
}

impl ShaderInputs {
    pub(crate) fn into_surface(self, name: &str, library: &Library) -> Result<UvMaterial> {
        let base = pack(self.base_color.1.as_ref(), &[(ALPHA, self.opacity.map())], library)?;
        let alpha = match (&base, &self.opacity, self.cutoff) {
            (_, Scalar::Constant(opacity), _) if *opacity >= 1.0 => AlphaMode::Opaque,
            (Some(base), Scalar::Mapped(_), _) if !base.has_alpha() => AlphaMode::Opaque,
            (_, _, Some(cutoff)) => AlphaMode::Mask { cutoff: unit(cutoff) },
            (Some(base), Scalar::Mapped(_), None) if is_two_level(&*base.pixels(library)?) => {
                AlphaMode::Mask { cutoff: 0.5 }
            }
            _ => AlphaMode::Blend,
        };
        let base_color = self.base_color.0.extend(self.opacity.factor()).to_array().map(unit);
        let metallic = self.metallic.factor();
        let roughness = self.roughness.factor();
        let emissive = self.emissive.0.to_array().map(|channel| if channel > 0.0 { channel.min(1e6) } else { 0.0 });
        let mut material = Material { base_color, metallic, roughness, emissive, alpha, ..Material::default() };
        let metallic_roughness = pack(None, &[(1, self.roughness.map()), (2, self.metallic.map())], library)?;
        let maps = [
            (TextureSlot::BaseColor, base),
            (TextureSlot::MetallicRoughness, metallic_roughness),
            (TextureSlot::Normal, self.normal.map_or(Ok(None), |(map, is_down)| normal_map(&map, is_down, library))?),
            (TextureSlot::Occlusion, pack(None, &[(0, self.occlusion.map())], library)?),
            (TextureSlot::Emissive, self.emissive.1),
        ];
        let mut uv_sets = Vec::new();
        for (slot, map) in maps {
            let Some(TextureUse { texture, uv_set }) = map else { continue };
            let uv_set = wpd_scene::glb::index_of(&mut uv_sets, uv_set);
            material.textures[slot as usize] = (uv_set < 2).then_some(Texture { uv_set, ..texture });
        }
        // Without textures the first set is kept too, since an actor may yet give it one.
        uv_sets.resize(uv_sets.len().clamp(1, 2), String::new());
        Ok(UvMaterial { name: name.into(), material, uv_sets })
    }
}

impl UvMaterial {
    pub(crate) fn plain(base_color: [f32; 4]) -> Self {
        let alpha = if base_color[ALPHA] < 1.0 { AlphaMode::Blend } else { AlphaMode::Opaque };
        let material = Material { roughness: 0.5, alpha, ..Material::matte(base_color.map(unit)) };
        Self { name: String::new(), material, uv_sets: vec![String::new()] }
    }
}

/// For a mesh without UVs, each texture's mean goes into its factor.
pub(crate) fn without_textures(material: &Material, library: &Library) -> Result<Material> {
    let mean = |slot: TextureSlot| -> Result<Vec3> {
        let Some(texture) = material.texture(slot) else { return Ok(Vec3::ONE) };
        let pixels = &library.image(texture.image.blob)?.pixels;
        let linear = |byte: u8| if slot.is_srgb() { srgb_to_linear(byte) } else { f32::from(byte) / 255.0 };
        let sum: glam::DVec3 = pixels.iter().map(|&[r, g, b, _]| Vec3::from([r, g, b].map(linear)).as_dvec3()).sum();
        Ok((sum / pixels.len() as f64).as_vec3())
    };
    let packed = mean(TextureSlot::MetallicRoughness)?;
    let emissive = (Vec3::from(material.emissive) * mean(TextureSlot::Emissive)?).into();
    let tinted = material.tinted(mean(TextureSlot::BaseColor)?.into());
    let roughness = material.roughness * packed.y;
    Ok(Material { emissive, roughness, metallic: material.metallic * packed.z, textures: [None; 6], ..tinted })
}
