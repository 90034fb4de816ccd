//! What a material gives at a point of a triangle, before any light falls on it.

mod lanes;

use std::sync::Arc;

use glam::{Affine2, Vec2, Vec3A, Vec4};
use wpd_base::StoreError;

use crate::{AlphaMode, Geometry, Library, Material, Mips, Orientation, Sampler, Texture, TextureSlot};
pub use lanes::{CornerAxes, SurfaceLanes};

/// A material with its textures at hand.
pub struct Shader {
    pub material: Material,
    /// It is as [`Material::opacity`] gives it.
    pub opacity: f32,
    maps: [Option<BoundTexture>; 6],
    /// For each slot, whether it has the very texture of the metallic-roughness slot, which is then sampled only once.
    is_packed: [bool; 6],
}

struct BoundTexture {
    mips: Arc<Mips>,
    sampler: Sampler,
    uv_set: usize,
    transform: Affine2,
}

/// It is in linear light. An unlit material is black, without highlights, and emits its colour.
#[derive(Clone, Copy, Debug, Default)]
pub struct Surface {
    pub base_color: Vec3A,
    /// It is the front face's, in the geometry's space.
    pub normal: Vec3A,
    /// Occlusion, roughness, metallic and specular.
    pub packed: Vec4,
    pub emissive: Vec3A,
}

/// The weights of a triangle's second and third corner.
pub type Barycentric = Vec2;

/// How the corner weights change from one sample to the next, across and down.
type Steps = [Barycentric; 2];

/// One triangle, ready to be sampled at a fixed footprint.
pub struct SurfaceTriangle<'a> {
    shader: &'a Shader,
    geometry: &'a Geometry,
    indices: [usize; 3],
    orientation: &'a Orientation,
    /// Each slot has one.
    lookups: [Lookup; 6],
}

/// It is smaller than an [`Affine2`] alone, since a dense mesh prepares a triangle for nearly every sample.
#[derive(Clone, Copy, Default)]
struct Lookup {
    to_uv: [f32; 6],
    level: u32,
}

impl Lookup {
    /// It leads from corner weights to UVs.
    #[inline(always)]
    fn to_uv(self) -> Affine2 {
        Affine2::from_cols_array(&self.to_uv)
    }
}

impl Shader {
    /// Call [`Self::check`] once it has been sampled.
    pub fn new(material: &Material, library: &Library) -> Result<Self, StoreError> {
        Self::with_mips(material, |slot, texture| library.mips(texture.image.blob, slot.is_srgb()))
    }

    /// Takes the pixels of each texture from `mips_of`.
    pub fn with_mips(
        material: &Material,
        mips_of: impl Fn(TextureSlot, &Texture) -> Result<Arc<Mips>, StoreError>,
    ) -> Result<Self, StoreError> {
        let mut maps = [const { None }; 6];
        for slot in TextureSlot::ALL {
            let Some(texture) = material.texture(slot) else { continue };
            let Texture { sampler, uv_set, .. } = *texture;
            let mips = mips_of(slot, texture)?;
            maps[slot as usize] = Some(BoundTexture { mips, sampler, uv_set, transform: texture.uv_transform() });
        }
        let packed = material.texture(TextureSlot::MetallicRoughness);
        let is_packed = TextureSlot::ALL.map(|slot| !slot.is_srgb() && material.texture(slot) == packed);
        Ok(Self { material: material.clone(), opacity: material.opacity(), maps, is_packed })
    }

    /// It fails if a mip level was sampled whose file could not be read.
    pub fn check(&self) -> Result<(), StoreError> {
        self.maps.iter().flatten().try_for_each(|map| map.mips.check())
    }

    /// Whether what lies behind shows through by degrees.
    pub fn is_translucent(&self) -> bool {
        self.material.alpha == AlphaMode::Blend || self.opacity < 1.0
    }

    pub fn mips(&self, slot: TextureSlot) -> Option<&Arc<Mips>> {
        self.maps[slot as usize].as_ref().map(|map| &map.mips)
    }

    #[inline]
    pub fn triangle<'a>(&'a self, geometry: &'a Geometry, triangle: [u32; 3], steps: Steps) -> SurfaceTriangle<'a> {
        let indices = triangle.map(|index| index as usize);
        let mut lookups = [Lookup::default(); 6];
        for (lookup, map) in lookups.iter_mut().zip(&self.maps) {
            let Some(map) = map else { continue };
            let [a, b, c] = indices.map(|index| geometry.uvs[map.uv_set][index]);
            let to_uv = map.transform * Affine2::from_cols(b - a, c - a, a);
            let level = map.mips.level(to_uv.matrix2 * steps[0], to_uv.matrix2 * steps[1]) as u32;
            *lookup = Lookup { to_uv: to_uv.to_cols_array(), level };
        }
        let orientation = &Orientation::IDENTITY;
        SurfaceTriangle { shader: self, geometry, indices, orientation, lookups }
    }
}

impl Surface {
    /// For sums and means of surfaces.
    #[inline]
    pub fn add(&mut self, other: &Self, weight: f32) {
        self.base_color += other.base_color * weight;
        self.normal += other.normal * weight;
        self.packed += other.packed * weight;
        self.emissive += other.emissive * weight;
    }
}

impl<'a> SurfaceTriangle<'a> {
    /// Gives the normals of a placed copy.
    #[inline]
    pub fn oriented(self, orientation: &'a Orientation) -> Self {
        Self { orientation, ..self }
    }

    /// It is for its alpha alone, which it then takes from the texture's own pixels, and from no mean of them.
    #[inline]
    pub fn unfiltered(mut self) -> Self {
        if let Some(map) = &self.shader.maps[TextureSlot::BaseColor as usize] {
            let level = &mut self.lookups[TextureSlot::BaseColor as usize].level;
            *level = map.mips.level_for_test(*level as usize) as u32;
        }
        self
    }

    /// Where it would sample a mip level that must first be decoded, it takes the finest at hand if `may_blur` agrees.
    ///
    /// That is given the texture's set of UVs.
    #[inline]
    pub fn prefer_levels_at_hand(&mut self, may_blur: impl Fn(usize) -> bool) {
        for (lookup, map) in self.lookups.iter_mut().zip(&self.shader.maps) {
            let Some(map) = map else { continue };
            let at_hand = map.mips.first_level_at_hand() as u32;
            if lookup.level < at_hand && may_blur(map.uv_set) {
                lookup.level = at_hand;
            }
        }
    }

    /// The mip level at which it samples the slot's texture.
    pub fn level(&self, slot: TextureSlot) -> usize {
        self.lookups[slot as usize].level as usize
    }

    #[inline(always)]
    pub fn cutoff(&self) -> f32 {
        self.shader.material.cutoff()
    }

    /// The share of what lies behind that this point hides.
    #[inline]
    pub fn coverage_at(&self, at: Barycentric) -> f32 {
        let coverage = match self.shader.material.alpha {
            AlphaMode::Opaque => 1.0,
            AlphaMode::Mask { .. } => f32::from(self.alpha_at(at) >= self.cutoff()),
            AlphaMode::Blend => self.alpha_at(at).min(1.0),
        };
        coverage * self.shader.opacity
    }

    /// Filtered, and before any cut-off.
    #[inline]
    pub fn alpha_at(&self, at: Barycentric) -> f32 {
        let material = &self.shader.material;
        let mut alpha = material.base_color[3] * self.vertex_color(at).w;
        if let Some(map) = &self.shader.maps[TextureSlot::BaseColor as usize] {
            let lookup = &self.lookups[TextureSlot::BaseColor as usize];
            alpha *= map.mips.sample_alpha(lookup.to_uv().transform_point2(at), lookup.level as usize, map.sampler);
        }
        alpha
    }

    #[inline(always)]
    pub fn surface(&self, at: Barycentric) -> Surface {
        let material = &self.shader.material;
        let tint = Vec4::from(material.base_color) * self.vertex_color(at);
        let base_color = Vec3A::from_vec4(tint * self.factors(TextureSlot::BaseColor, at));
        let normal = self.normal(at);
        if material.unlit {
            let packed = Vec4::new(1.0, 1.0, 0.0, 0.0);
            return Surface { base_color: Vec3A::ZERO, normal, packed, emissive: base_color };
        }
        let of_packed = self.factors(TextureSlot::MetallicRoughness, at);
        let [_, roughness, metallic, _] = of_packed.to_array();
        let occlusion = self.factors_or_packed(TextureSlot::Occlusion, at, of_packed).x;
        let occlusion = 1.0 + material.occlusion_strength * (occlusion - 1.0);
        let specular = material.specular * self.factors_or_packed(TextureSlot::Specular, at, of_packed).w;
        let packed = Vec4::new(occlusion, material.roughness * roughness, material.metallic * metallic, specular);
        let emissive = Vec3A::from(material.emissive) * Vec3A::from_vec4(self.factors(TextureSlot::Emissive, at));
        Surface { base_color, normal, packed, emissive }
    }

    /// They are 1 where the slot has no texture.
    #[inline(always)]
    fn factors(&self, slot: TextureSlot, at: Barycentric) -> Vec4 {
        self.sample(slot, at).unwrap_or(Vec4::ONE)
    }

    #[inline(always)]
    fn factors_or_packed(&self, slot: TextureSlot, at: Barycentric, of_packed: Vec4) -> Vec4 {
        if self.shader.is_packed[slot as usize] { of_packed } else { self.factors(slot, at) }
    }

    #[inline(always)]
    fn sample(&self, slot: TextureSlot, at: Barycentric) -> Option<Vec4> {
        let map = self.shader.maps[slot as usize].as_ref()?;
        let lookup = &self.lookups[slot as usize];
        Some(map.mips.sample(lookup.to_uv().transform_point2(at), lookup.level as usize, map.sampler))
    }

    #[inline]
    fn blend4(&self, values: &[[f32; 4]], at: Barycentric) -> Option<Vec4> {
        let [a, b, c] = (!values.is_empty()).then(|| self.indices.map(|index| Vec4::from(values[index])))?;
        Some(a + (b - a) * at.x + (c - a) * at.y)
    }

    #[inline]
    fn vertex_color(&self, at: Barycentric) -> Vec4 {
        self.blend4(&self.geometry.colors, at).unwrap_or(Vec4::ONE)
    }

    #[inline]
    fn edges(&self) -> (Vec3A, Vec3A) {
        let [a, b, c] = self.indices.map(|index| Vec3A::from(self.geometry.positions[index]));
        (b - a, c - a)
    }

    #[inline]
    fn face_normal(&self) -> Vec3A {
        let (first, second) = self.edges();
        first.cross(second)
    }

    #[inline(always)]
    fn normal(&self, at: Barycentric) -> Vec3A {
        let normal = if self.geometry.normals.is_empty() {
            self.face_normal()
        } else {
            let [a, b, c] = self.indices.map(|index| Vec3A::from(self.geometry.normals[index]));
            a + (b - a) * at.x + (c - a) * at.y
        };
        let normal = (self.orientation.for_normals * normal).normalize_or(Vec3A::Y);
        let Some(texel) = self.sample(TextureSlot::Normal, at) else { return normal };
        let (tangent, bitangent) = self.tangent_frame(normal, at);
        let bump = texel * 2.0 - 1.0;
        let scale = self.shader.material.normal_scale;
        (tangent * (bump.x * scale) + bitangent * (bump.y * scale) + normal * bump.z).normalize_or(normal)
    }

    /// It comes from the vertices if they have tangents, and otherwise from how the normal map's UVs run.
    fn tangent_frame(&self, normal: Vec3A, at: Barycentric) -> (Vec3A, Vec3A) {
        if let Some(tangent) = self.blend4(&self.geometry.tangents, at) {
            let along = (self.orientation.linear * Vec3A::from_vec4(tangent)).normalize_or_zero();
            return (along, normal.cross(along) * tangent.w.signum() * self.orientation.flip);
        }
        self.uv_axes().map(|axis| (axis - normal * axis.dot(normal)).normalize_or_zero()).into()
    }

    /// The directions in which the normal map's red and green point, on the placed copy.
    #[inline]
    fn uv_axes(&self) -> [Vec3A; 2] {
        let (first, second) = self.edges();
        let to_uv = self.lookups[TextureSlot::Normal as usize].to_uv().matrix2;
        let sign = (to_uv.x_axis.x * to_uv.y_axis.y - to_uv.x_axis.y * to_uv.y_axis.x).signum();
        let along_u = (first * to_uv.y_axis.y - second * to_uv.x_axis.y) * sign;
        // A normal map's green points up the image, against v.
        let against_v = (first * to_uv.y_axis.x - second * to_uv.x_axis.x) * sign;
        [self.orientation.linear * along_u, self.orientation.linear * against_v]
    }
}
