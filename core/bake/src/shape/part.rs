//! Splits a model into its solid and its cut-out triangles, which simplify in different ways.

use std::sync::{Arc, OnceLock};

use glam::{Affine3A, Vec2, Vec3};
use rustc_hash::FxHashMap;
use serde::Serialize;
use wpd_base::{Digest, Weigh};
use wpd_scene::{Geometry, Library, Material, Mesh, Model, Shader, Slot, StoredPrimitive};

use super::Rung;
use super::tree::Tree;
use crate::workshop::{Result, key};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Fill {
    Solid,
    CutOut,
}

impl Fill {
    /// The parts that `model` may have.
    pub(crate) fn of(model: &Model) -> impl Iterator<Item = Self> + use<> {
        [Self::Solid].into_iter().chain(model.primitives.iter().any(may_have_holes).then_some(Self::CutOut))
    }
}

fn may_have_holes(primitive: &StoredPrimitive) -> bool {
    let material = &primitive.material;
    let texture = material.texture(Slot::BaseColor).map_or(1.0, |texture| f32::from(texture.image.min_alpha) / 255.0);
    let vertices = if primitive.layout.has_colors() { 0.0 } else { 1.0 };
    material.base_color[3] * texture * vertices < material.cutoff()
}

/// Of a material, only what decides where its holes are.
fn holes_of(material: &Material) -> Material {
    let holes =
        Material { base_color: [1.0, 1.0, 1.0, material.base_color[3]], alpha: material.alpha, ..Material::default() };
    material.texture(Slot::BaseColor).into_iter().fold(holes, |holes, texture| holes.with(Slot::BaseColor, *texture))
}

pub(crate) struct PartTriangle {
    pub(crate) corners: [Vec3; 3],
    pub(crate) primitive: u32,
    pub(crate) indices: [u32; 3],
    pub(crate) two_sided: bool,
}

pub(crate) struct Part {
    pub(crate) mesh: Arc<Mesh>,
    pub(crate) triangles: Vec<PartTriangle>,
    /// The share of its area that is not cut away.
    pub(super) opacity: f32,
    size: f32,
    tree: OnceLock<Tree>,
}

impl Weigh for Part {
    fn weight(&self) -> usize {
        self.mesh.weight() + self.triangles.len() * (size_of::<PartTriangle>() + 16)
    }
}

impl Part {
    /// Colours play no part in it, so that a painted texture leaves the ladders as they were.
    pub(super) fn key(model: &Model, fill: Fill) -> Digest {
        let primitives = model.primitives.iter().map(|primitive| {
            let holes = may_have_holes(primitive).then(|| holes_of(&primitive.material));
            (&primitive.layout, primitive.material.two_sided, holes)
        });
        key("part", &(model.buffer, fill, primitives.collect::<Vec<_>>()))
    }

    pub(crate) fn of(model: &Model, fill: Fill, library: &Library) -> Result<Arc<Self>> {
        library.memory.get_or_make(Self::key(model, fill), || Self::select(model, fill, library))
    }

    fn select(model: &Model, fill: Fill, library: &Library) -> Result<Self> {
        let mesh = library.mesh(model)?;
        let (mut triangles, mut area, mut solid_area) = (Vec::new(), 0.0, 0.0);
        for (number, (primitive, geometry)) in model.primitives.iter().zip(&mesh.0).enumerate() {
            let all = geometry.triangles().iter().map(|&indices| PartTriangle {
                corners: indices.map(|index| geometry.positions[index as usize]),
                primitive: number as u32,
                indices,
                two_sided: primitive.material.two_sided,
            });
            if !may_have_holes(primitive) {
                triangles.extend(all.filter(|_| fill == Fill::Solid));
                continue;
            }
            let shader = Shader::new(&holes_of(&primitive.material), library)?;
            for (triangle, (its_fill, opacity)) in all.zip(classify(geometry, &shader)) {
                if its_fill == Some(fill) {
                    let [a, b, c] = triangle.corners;
                    let its_area = (b - a).cross(c - a).length();
                    (area, solid_area) = (area + its_area, solid_area + its_area * opacity);
                    triangles.push(triangle);
                }
            }
        }
        let size = model.bounds().map_or(0.0, |bounds| bounds.size().length() as f32);
        let opacity = if area > 0.0 { solid_area / area } else { 1.0 };
        Ok(Self { mesh, triangles, opacity, size, tree: OnceLock::new() })
    }

    /// The diagonal of the model's box.
    pub(crate) fn size(&self) -> f32 {
        self.size
    }

    /// In order, the triangles whose boxes may touch the box from `min` to `max` once they are transformed.
    pub(crate) fn near(&self, transform: &Affine3A, min: Vec3, max: Vec3) -> Vec<u32> {
        let tree = self.tree.get_or_init(|| Tree::new(self.triangles.iter().map(|triangle| triangle.corners)));
        tree.near(transform, min, max)
    }
}

/// Each triangle's fill (none if it is invisible) and opacity. A connected surface has one fill, since a leaf whose
/// middle and rim simplified apart would tear.
fn classify(geometry: &Geometry, shader: &Shader) -> Vec<(Option<Fill>, f32)> {
    const PROBES_ACROSS: usize = 12;
    let texture = shader.material.texture(Slot::BaseColor);
    let opacity = |indices: &[u32; 3]| {
        let texels = texture.map_or(0.0, |texture| {
            let to_texels = |index: u32| texture.scale * geometry.uvs[texture.uv_set][index as usize];
            let [a, b, c] = indices.map(to_texels);
            a.distance(b).max(a.distance(c)) * texture.image.width.max(texture.image.height) as f32
        });
        let across = ((texels / 2.0) as usize).clamp(2, PROBES_ACROSS);
        // At full resolution, and at irrational offsets that no regular pattern lines up with.
        let triangle = shader.triangle(geometry, *indices, [Vec2::ZERO; 2]);
        let probes = (1..=across * across).map(|n| (Vec2::new(0.754_877_7, 0.569_840_3) * n as f32).fract_gl());
        let solid = probes.filter(|&at| triangle.is_solid_at(if at.x + at.y > 1.0 { 1.0 - at } else { at }));
        solid.count() as f32 / (across * across) as f32
    };
    let opacities: Vec<f32> = geometry.triangles().iter().map(opacity).collect();
    let corners =
        geometry.triangles().iter().map(|indices| (indices.map(|index| geometry.positions[index as usize]), false));
    let components = Rung::welded(corners, 1e-6).components();
    let mut ranges: FxHashMap<u32, (f32, f32)> = FxHashMap::default();
    for (component, &opacity) in components.iter().zip(&opacities) {
        let (min, max) = ranges.entry(*component).or_insert((1.0, 0.0));
        (*min, *max) = (min.min(opacity), max.max(opacity));
    }
    let is_uniform = texture.is_none() && geometry.colors.is_empty();
    let fill = |component: &u32| match ranges[component] {
        (1.0, _) => Some(Fill::Solid),
        // Probes can miss a thin wire, so only a material without any pattern is known to be invisible.
        (_, 0.0) if is_uniform => None,
        _ => Some(Fill::CutOut),
    };
    components.iter().map(fill).zip(opacities).collect()
}
