//! One metallic-roughness material model, with images named by their content.

use glam::{Affine2, Vec2};
use serde::{Deserialize, Serialize};
use wpd_base::Blob;

/// A stored PNG or JPEG.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageRef {
    pub blob: Blob,
    pub width: u32,
    pub height: u32,
    pub min_alpha: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wrap {
    #[default]
    Repeat,
    Clamp,
    Mirror,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sampler {
    pub wrap: [Wrap; 2],
    /// Texels stay square when magnified.
    pub nearest: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Texture {
    pub image: ImageRef,
    pub sampler: Sampler,
    /// 0 or 1.
    pub uv_set: usize,
    pub offset: Vec2,
    pub rotation: f32,
    pub scale: Vec2,
}

impl Texture {
    pub fn new(image: ImageRef) -> Self {
        Self { image, sampler: Sampler::default(), uv_set: 0, offset: Vec2::ZERO, rotation: 0.0, scale: Vec2::ONE }
    }

    pub fn clamped(image: ImageRef) -> Self {
        Self { sampler: Sampler { wrap: [Wrap::Clamp; 2], nearest: false }, ..Self::new(image) }
    }

    pub fn uv_transform(&self) -> Affine2 {
        // glTF turns counter-clockwise as seen, with v pointing down.
        Affine2::from_scale_angle_translation(self.scale, -self.rotation, self.offset)
    }
}

/// What a texture is for; channels are as in glTF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextureSlot {
    BaseColor,
    MetallicRoughness,
    Normal,
    Occlusion,
    Emissive,
    Specular,
}

impl TextureSlot {
    pub const ALL: [Self; 6] =
        [Self::BaseColor, Self::MetallicRoughness, Self::Normal, Self::Occlusion, Self::Emissive, Self::Specular];

    pub fn is_srgb(self) -> bool {
        matches!(self, Self::BaseColor | Self::Emissive)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AlphaMode {
    Opaque,
    Mask { cutoff: f32 },
    Blend,
}

/// A `KHR_materials_*` extension that the baker cannot draw, but that a kept material passes on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extension {
    pub(crate) name: String,
    /// Its JSON object, without the textures.
    pub(crate) factors: String,
    pub(crate) textures: Vec<(String, Texture)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, smart_default::SmartDefault)]
pub struct Material {
    #[default([1.0; 4])]
    pub base_color: [f32; 4],
    #[default(1.0)]
    pub metallic: f32,
    #[default(1.0)]
    pub roughness: f32,
    #[default(1.0)]
    pub specular: f32,
    /// Its strength is multiplied in, so it may exceed 1.
    pub emissive: [f32; 3],
    #[default(1.0)]
    pub normal_scale: f32,
    #[default(1.0)]
    pub occlusion_strength: f32,
    /// Indexed by [`TextureSlot`].
    pub textures: [Option<Texture>; 6],
    #[default(AlphaMode::Opaque)]
    pub alpha: AlphaMode,
    pub two_sided: bool,
    pub unlit: bool,
    pub extensions: Vec<Extension>,
}

/// glTF's default material.
impl Material {
    pub fn matte(base_color: [f32; 4]) -> Self {
        Self { base_color, metallic: 0.0, ..Self::default() }
    }

    pub fn with(mut self, slot: TextureSlot, texture: Texture) -> Self {
        self.textures[slot as usize] = Some(texture);
        self
    }

    pub fn texture(&self, slot: TextureSlot) -> Option<&Texture> {
        self.textures[slot as usize].as_ref()
    }

    pub fn all_textures(&self) -> impl Iterator<Item = &Texture> {
        let passed_on = self.extensions.iter().flat_map(|extension| &extension.textures).map(|(_, texture)| texture);
        self.textures.iter().flatten().chain(passed_on)
    }

    /// Drops the textures for which `keep` is false; it may also change them.
    pub fn retain_textures(&mut self, mut keep: impl FnMut(&mut Texture) -> bool) {
        for slot in &mut self.textures {
            slot.take_if(|texture| !keep(texture));
        }
        for extension in &mut self.extensions {
            extension.textures.retain_mut(|(_, texture)| keep(texture));
        }
    }

    /// Numbers each texture's UV set by its place among `sets`, and drops the textures that use another.
    pub fn renumber_uv_sets(&mut self, sets: &[usize]) {
        self.retain_textures(|texture| {
            let Some(place) = sets.iter().position(|&set| set == texture.uv_set) else { return false };
            texture.uv_set = place;
            true
        });
    }

    /// The alpha below which nothing is drawn, where the material is drawn as a cut-out.
    pub fn cutoff(&self) -> f32 {
        match self.alpha {
            AlphaMode::Opaque => 0.0,
            AlphaMode::Mask { cutoff } => cutoff,
            AlphaMode::Blend => 0.5,
        }
    }

    /// The share of what lies behind that it hides, apart from its alpha. Transmission is drawn as blending.
    pub fn opacity(&self) -> f32 {
        /// Clear glass still shows its reflections.
        const CLEAREST: f64 = 0.8;
        // With a texture, part of the surface may be opaque.
        let is_uniform = |it: &&Extension| it.name == "KHR_materials_transmission" && it.textures.is_empty();
        let extension = self.extensions.iter().find(is_uniform);
        let factors = extension.and_then(|it| serde_json::from_str::<serde_json::Value>(&it.factors).ok());
        let transmission = factors.and_then(|factors| factors["transmissionFactor"].as_f64()).unwrap_or(0.0);
        (1.0 - CLEAREST * transmission.clamp(0.0, 1.0)) as f32
    }

    pub fn tinted(&self, tint: [f32; 3]) -> Self {
        let mut tinted = self.clone();
        tinted.base_color.iter_mut().zip(tint).for_each(|(channel, tint)| *channel = (*channel * tint).min(1.0));
        tinted
    }
}
