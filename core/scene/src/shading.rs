//! What a material gives at a point of a triangle, before any light falls on it.

use std::sync::Arc;

use glam::{Affine2, Vec2, Vec3A, Vec4};
use wpd_base::StoreError;

use crate::{AlphaMode, Geometry, Library, Material, Mips, Orientation, Sampler, Texture, TextureSlot};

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
    /// Each slot has the way from corner weights to UVs, and the mip level.
    lookups: [(Affine2, usize); 6],
    /// It has the normal, tangent and bitangent, where they are known to be the same all over.
    flat_axes: Option<[Vec3A; 3]>,
}

impl Shader {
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
        let mut lookups = [(Affine2::IDENTITY, 0); 6];
        for (lookup, map) in lookups.iter_mut().zip(&self.maps) {
            let Some(map) = map else { continue };
            let [a, b, c] = indices.map(|index| geometry.uvs[map.uv_set][index]);
            let to_uv = map.transform * Affine2::from_cols(b - a, c - a, a);
            *lookup = (to_uv, map.mips.level(to_uv.matrix2 * steps[0], to_uv.matrix2 * steps[1]));
        }
        let orientation = &Orientation::IDENTITY;
        SurfaceTriangle { shader: self, geometry, indices, orientation, lookups, flat_axes: None }
    }
}

/// Gives all x, and then all y, so that the compiler can vectorise it.
#[inline(always)]
pub fn transform_points<const N: usize>(transform: &Affine2, point: impl Fn(usize) -> Vec2) -> [[f32; N]; 2] {
    let [[xx, xy], [yx, yy], [x, y]] = transform.to_cols_array_2d();
    let mut xs = [0.0; N];
    let mut ys = [0.0; N];
    for lane in 0..N {
        let point = point(lane);
        xs[lane] = xx * point.x + yx * point.y + x;
        ys[lane] = xy * point.x + yy * point.y + y;
    }
    [xs, ys]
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

    /// Makes a flat triangle quicker to sample many times. Orient it first.
    #[inline]
    pub fn with_flat_axes(self) -> Self {
        fn is_even<T: PartialEq>(values: &[T], [a, b, c]: [usize; 3]) -> bool {
            values.get(a) == values.get(b) && values.get(a) == values.get(c)
        }
        let is_flat = is_even(&self.geometry.normals, self.indices) && is_even(&self.geometry.tangents, self.indices);
        Self { flat_axes: is_flat.then(|| self.axes(Vec2::ZERO)), ..self }
    }

    /// The mip level at which it samples the slot's texture.
    pub fn level(&self, slot: TextureSlot) -> usize {
        self.lookups[slot as usize].1
    }

    #[inline(always)]
    pub fn cutoff(&self) -> f32 {
        self.shader.material.cutoff()
    }

    /// The share of what lies behind that this point hides.
    #[inline]
    pub fn coverage_at(&self, at: Barycentric) -> f32 {
        self.coverage_of(if self.shader.material.alpha == AlphaMode::Opaque { 1.0 } else { self.alpha_at(at) })
    }

    #[inline(always)]
    pub fn coverage_of(&self, alpha: f32) -> f32 {
        let coverage = match self.shader.material.alpha {
            AlphaMode::Opaque => 1.0,
            AlphaMode::Mask { .. } => f32::from(alpha >= self.cutoff()),
            AlphaMode::Blend => alpha.min(1.0),
        };
        coverage * self.shader.opacity
    }

    /// It gives [`Self::alpha_at`] for several points, which come as their first weights and then their second.
    #[inline(always)]
    pub fn alphas_at<const N: usize>(&self, [firsts, seconds]: &[[f32; N]; 2]) -> [f32; N] {
        let at = |lane: usize| Vec2::new(firsts[lane], seconds[lane]);
        let mut alphas = [self.shader.material.base_color[3]; N];
        if !self.geometry.colors.is_empty() {
            (0..N).for_each(|lane| alphas[lane] *= self.vertex_color(at(lane)).w);
        }
        if let Some(map) = &self.shader.maps[TextureSlot::BaseColor as usize] {
            let (to_uv, level) = &self.lookups[TextureSlot::BaseColor as usize];
            let sampled = map.mips.sample_alphas(transform_points(to_uv, at), *level, map.sampler);
            alphas.iter_mut().zip::<[f32; N]>(sampled).for_each(|(alpha, sampled)| *alpha *= sampled);
        }
        alphas
    }

    /// Filtered, and before any cut-off.
    #[inline]
    pub fn alpha_at(&self, at: Barycentric) -> f32 {
        let material = &self.shader.material;
        let mut alpha = material.base_color[3] * self.vertex_color(at).w;
        if let Some(map) = &self.shader.maps[TextureSlot::BaseColor as usize] {
            let (to_uv, level) = &self.lookups[TextureSlot::BaseColor as usize];
            alpha *= map.mips.sample_alpha(to_uv.transform_point2(at), *level, map.sampler);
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
        let (to_uv, level) = &self.lookups[slot as usize];
        Some(map.mips.sample(to_uv.transform_point2(at), *level, map.sampler))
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

    /// Gives the normal, tangent and bitangent. The last two are zero where no normal map needs them.
    #[inline(always)]
    fn axes(&self, at: Barycentric) -> [Vec3A; 3] {
        let normal = if self.geometry.normals.is_empty() {
            let (first, second) = self.edges();
            first.cross(second)
        } else {
            let [a, b, c] = self.indices.map(|index| Vec3A::from(self.geometry.normals[index]));
            a + (b - a) * at.x + (c - a) * at.y
        };
        let normal = (self.orientation.for_normals * normal).normalize_or(Vec3A::Y);
        let has_map = self.shader.maps[TextureSlot::Normal as usize].is_some();
        let (tangent, bitangent) = if has_map { self.tangent_frame(normal, at) } else { Default::default() };
        [normal, tangent, bitangent]
    }

    #[inline(always)]
    fn normal(&self, at: Barycentric) -> Vec3A {
        let [normal, tangent, bitangent] = match self.flat_axes {
            Some(axes) => axes,
            None => self.axes(at),
        };
        let Some(texel) = self.sample(TextureSlot::Normal, at) else { return normal };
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
        let (first, second) = self.edges();
        let to_uv = self.lookups[TextureSlot::Normal as usize].0.matrix2;
        let sign = (to_uv.x_axis.x * to_uv.y_axis.y - to_uv.x_axis.y * to_uv.y_axis.x).signum();
        let along_u = (first * to_uv.y_axis.y - second * to_uv.x_axis.y) * sign;
        // A normal map's green points up the image, against v.
        let against_v = (first * to_uv.y_axis.x - second * to_uv.x_axis.x) * sign;
        let flat = |axis: Vec3A| (axis - normal * axis.dot(normal)).normalize_or_zero();
        (flat(self.orientation.linear * along_u), flat(self.orientation.linear * against_v))
    }
}
