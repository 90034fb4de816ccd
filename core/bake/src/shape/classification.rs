//! Says what each triangle of a model is at one size on screen: solid, thin, foliage, or seen through.

use std::sync::Arc;

use glam::{Vec2, Vec3};
use rustc_hash::FxHashMap;
use wpd_base::{CompactSort, Digest, Weigh};
use wpd_scene::{
    AlphaMode, Geometry, Library, Material, Mesh, Model, Shader, StoredPrimitive, SurfaceTriangle, TextureSlot,
};

use super::components::{Components, Shell};
use super::threads::{map_chunks, tabulate};
use super::welding::Welding;
use super::{Fill, SizeStep, area_of, box_around, corners_of, scattered};
use crate::context::{Result, key};

/// Anything narrower would come out of a voxel grid in fragments.
const THIN_PIXELS: f32 = 2.0;
/// Where a surface has more times half its box's area, a line of sight meets layer after layer, as in a crown.
const MAX_SINGLE_LAYER: f32 = 1.5;
/// A blended surface that hides more than this passes for opaque.
const NEARLY_OPAQUE: f32 = 0.97;
const MIN_LOOSE_LEAVES: usize = 40;

#[derive(Clone, Copy)]
pub(super) struct Class {
    /// None if it is invisible.
    pub(super) fill: Option<Fill>,
    /// Given where it is solid, but on a rod or a scrap that is under two pixels wide.
    pub(super) thin_width: Option<f32>,
    /// The share of it that is not cut away.
    pub(super) opacity: f32,
    /// Connected triangles share it.
    pub(super) component: u32,
}

/// There is one for each triangle of each primitive, in order.
pub(super) struct TriangleClasses(pub(super) Vec<Class>);

impl Weigh for TriangleClasses {
    fn weight(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

pub(crate) fn may_have_holes(primitive: &StoredPrimitive) -> bool {
    let material = &primitive.material;
    let texture =
        material.texture(TextureSlot::BaseColor).map_or(1.0, |texture| f32::from(texture.image.min_alpha) / 255.0);
    let vertices = if primitive.layout.has_colors() { 0.0 } else { 1.0 };
    let solid_from = if material.alpha == AlphaMode::Blend { NEARLY_OPAQUE } else { material.cutoff() };
    material.base_color[3] * texture * vertices < solid_from || material.opacity() < NEARLY_OPAQUE
}

/// Keeps only what decides where a material's holes are.
fn holes_of(material: &Material) -> Material {
    let base_color = [1.0, 1.0, 1.0, material.base_color[3]];
    let extensions = if material.opacity() < 1.0 { material.extensions.clone() } else { Vec::new() };
    let holes = Material { base_color, alpha: material.alpha, extensions, ..Material::default() };
    let Some(&texture) = material.texture(TextureSlot::BaseColor) else { return holes };
    holes.with(TextureSlot::BaseColor, texture)
}

/// It covers all that decides the classes of a model's triangles.
pub(super) fn classification_key(model: &Model, pixel: SizeStep) -> Digest {
    let primitives = model.primitives.iter().map(|primitive| {
        let holes = may_have_holes(primitive).then(|| holes_of(&primitive.material));
        (&primitive.layout, primitive.material.two_sided, holes)
    });
    key("classify", &(model.buffer, pixel, primitives.collect::<Vec<_>>()))
}

/// Those of a model, were its triangles all solid. Their vertices are the points of its welding.
pub(super) fn solid_components(model: &Model, mesh: &Mesh, library: &Library) -> Result<Arc<Components>> {
    let make = || Ok(Components::of(&Welding::of(model, mesh, library)?.whole(mesh)));
    library.memory.get_or_make(model.geometry_key(), make)
}

/// Each comes with the number of its primitive.
fn numbered_triangles(mesh: &Mesh) -> impl Iterator<Item = (u32, [u32; 3])> {
    (0..).zip(&mesh.0).flat_map(|(number, it)| it.triangles().iter().map(move |&indices| (number, indices)))
}

fn is_thin(width: f32, pixel: f32) -> bool {
    width < THIN_PIXELS * pixel
}

impl TriangleClasses {
    /// Unlike [`classification_key`], it is the same for all sizes at which a model without holes has the same classes.
    pub(super) fn shared_key(model: &Model, mesh: &Mesh, pixel: SizeStep, library: &Library) -> Result<Digest> {
        if model.primitives.iter().any(may_have_holes) {
            return Ok(classification_key(model, pixel));
        }
        let components = solid_components(model, mesh, library)?;
        let thin = components.all.iter().filter(|shell| is_thin(shell.width(), pixel.length())).count();
        Ok(Digest::of(&(classification_key(model, SizeStep::nearest(1.0)), thin)))
    }

    /// `pixel` is in the model's units.
    pub(super) fn of(model: &Model, mesh: &Mesh, pixel: f32, library: &Library) -> Result<Self> {
        let _span = tracing::info_span!("classify").entered();
        let welding = Welding::of(model, mesh, library)?;
        let area_of_primitive = |geometry: &Geometry| {
            let corners = |indices: &[u32; 3]| indices.map(|index| geometry.positions[index as usize]);
            map_chunks(geometry.triangles(), |chunk| chunk.iter().map(corners).map(area_of).sum::<f32>())
        };
        let whole_area: f32 = mesh.0.iter().flat_map(area_of_primitive).sum();
        // Only a primitive that may have holes has a list.
        let mut by_alpha: Vec<Vec<Class>> = vec![Vec::new(); mesh.0.len()];
        for (number, (primitive, geometry)) in (0..).zip(model.primitives.iter().zip(&mesh.0)) {
            if may_have_holes(primitive) {
                let shader = Shader::new(&holes_of(&primitive.material), library)?;
                let welded = welding.lod(mesh, geometry.triangles().iter().map(|&indices| (number, indices, false)));
                by_alpha[number as usize] = fills_by_alpha(geometry, &welded.components(), &shader, pixel, whole_area);
                shader.check()?;
            }
        }
        let firsts = mesh.first_triangles();
        let unmeasured = |triangle: usize| {
            let primitive = firsts.partition_point(|&first| first <= triangle) - 1;
            let solid = Class { fill: Some(Fill::Solid), thin_width: None, opacity: 1.0, component: 0 };
            by_alpha[primitive].get(triangle - firsts[primitive]).copied().unwrap_or(solid)
        };

        // Welding keeps the solid triangles apart from the others.
        let is_solid = |class: &Class| class.fill == Some(Fill::Solid);
        let marked = || {
            let triangles = numbered_triangles(mesh).enumerate();
            triangles.map(|(triangle, (number, indices))| (number, indices, is_solid(&unmeasured(triangle))))
        };
        let is_all_solid = by_alpha.iter().flatten().all(is_solid);
        let components = if is_all_solid || !welding.do_marks_meet(marked()) {
            solid_components(model, mesh, library)?
        } else {
            Arc::new(Components::of(&welding.lod(mesh, marked())))
        };
        let widths: Vec<f32> = components.all.iter().map(Shell::width).collect();
        let mut classes = tabulate(components.of_triangle.len(), |triangle| {
            let class = unmeasured(triangle);
            let component = components.of_triangle[triangle];
            let width = widths[component as usize];
            Class { component, thin_width: (is_solid(&class) && is_thin(width, pixel)).then_some(width), ..class }
        });
        let mut are_thin = Vec::from_iter(widths.iter().map(|&width| is_thin(width, pixel)));
        by_alpha.iter().zip(&firsts).for_each(|(own, &first)| {
            classes[first..][..own.len()].iter().for_each(|it| are_thin[it.component as usize] &= is_solid(it));
        });
        let has_thin = are_thin.contains(&true);
        let thin = components.all.iter().zip(are_thin).filter_map(|(component, is_thin)| is_thin.then_some(component));
        let cut_out = classes
            .iter()
            .zip(mesh.0.iter().flat_map(corners_of))
            .filter(|(class, _)| class.fill == Some(Fill::CutOut));
        let is_mostly_cut_out = || cut_out.map(|(_, corners)| area_of(corners)).sum::<f32>() > 0.5 * whole_area;
        if has_thin && (is_mostly_cut_out() || are_loose_leaves(thin, whole_area)) {
            // Twigs and modelled leaves go onto the cards with the rest of the crown.
            for class in classes.iter_mut().filter(|class| class.thin_width.is_some()) {
                *class = Class { fill: Some(Fill::CutOut), thin_width: None, ..*class };
            }
        }
        Ok(Self(classes))
    }
}

/// Leaves are many, compact, and face every way, where tiles and bricks face a few ways and struts are long.
fn are_loose_leaves<'a>(thin: impl Iterator<Item = &'a Shell>, whole_area: f32) -> bool {
    let leaves: Vec<&Shell> = thin.filter(|leaf| leaf.size() < 24.0 * leaf.width()).collect();
    let area: f32 = leaves.iter().map(|leaf| leaf.area).sum();
    if leaves.len() < MIN_LOOSE_LEAVES || area < 0.4 * whole_area {
        return false;
    }
    let mut by_direction = [0.0; 3 * 16];
    for leaf in leaves {
        let normal = leaf.largest_face.normalize_or(Vec3::Y);
        let axis = normal.abs().max_position();
        let bin = |other: usize| ((normal[(axis + other) % 3] / normal[axis] * 1.5 + 2.2) as usize).min(3);
        by_direction[axis * 16 + bin(1) * 4 + bin(2)] += leaf.area;
    }
    by_direction.compact_sort_by(|a, b| b.total_cmp(a));
    by_direction[..4].iter().sum::<f32>() < 0.6 * area
}

/// What probes of a triangle's alpha found, each as a share of them.
#[derive(Clone, Copy, Default)]
struct AlphaShares {
    opacity: f32,
    /// Neither clear nor opaque at full resolution.
    translucent: f32,
    /// Neither clear nor opaque once filtered to the size on screen.
    blurred: f32,
}

/// The bits of a triangle's UVs and of its vertices' alphas, and its filtered mip level. They decide what probes find.
type ProbeKey = ([[u32; 3]; 3], usize);

/// `known` has what earlier triangles gave, since a tree's thousands of leaves show a few parts of one texture.
fn probe(
    geometry: &Geometry,
    indices: [u32; 3],
    shader: &Shader,
    pixel: f32,
    known: &mut FxHashMap<ProbeKey, AlphaShares>,
) -> AlphaShares {
    let texture = shader.material.texture(TextureSlot::BaseColor);
    let side = (2.0 * area_of(indices.map(|index| geometry.positions[index as usize]))).sqrt();
    let filtered = shader.triangle(geometry, indices, Vec2::AXES.map(|axis| axis * 2.0 * pixel / side.max(1e-12)));
    let corner_bits = |index: u32| {
        let uv = texture.map_or(Vec2::ZERO, |texture| geometry.uvs[texture.uv_set][index as usize]);
        super::bits(uv.extend(geometry.colors.get(index as usize).map_or(1.0, |color| color[3])))
    };
    let key = (indices.map(corner_bits), filtered.level(TextureSlot::BaseColor));
    *known.entry(key).or_insert_with(|| probe_anew(geometry, indices, shader, &filtered))
}

fn probe_anew(geometry: &Geometry, indices: [u32; 3], shader: &Shader, filtered: &SurfaceTriangle) -> AlphaShares {
    const MAX_PROBES_ACROSS: usize = 12;
    let texels = shader.material.texture(TextureSlot::BaseColor).map_or(0.0, |texture| {
        let [a, b, c] = indices.map(|index| texture.scale * geometry.uvs[texture.uv_set][index as usize]);
        a.distance(b).max(a.distance(c)) * texture.image.width.max(texture.image.height) as f32
    });
    let across = ((texels / 2.0) as usize).clamp(2, MAX_PROBES_ACROSS);
    let count = across * across;
    let sharp = shader.triangle(geometry, indices, Vec2::AXES.map(|axis| axis / across as f32)).unfiltered();
    let is_between = |alpha: f32| f32::from((0.06..0.94).contains(&alpha));
    let mut sums = AlphaShares::default();
    for number in 1..=count {
        let at = scattered(number);
        let coverage = sharp.coverage_at(at);
        sums.opacity += coverage;
        sums.translucent += is_between(coverage);
        sums.blurred += if number <= 16 { is_between(filtered.alpha_at(at)) } else { 0.0 };
    }
    let blurred = sums.blurred / count.min(16) as f32;
    AlphaShares { opacity: sums.opacity / count as f32, translucent: sums.translucent / count as f32, blurred }
}

/// Gives each triangle's fill and opacity. A connected surface has one fill, since a leaf whose middle and rim simplified
/// apart would tear.
fn fills_by_alpha(geometry: &Geometry, components: &[u32], shader: &Shader, pixel: f32, whole_area: f32) -> Vec<Class> {
    let mut known = FxHashMap::default();
    let probed: Vec<AlphaShares> =
        geometry.triangles().iter().map(|&indices| probe(geometry, indices, shader, pixel, &mut known)).collect();
    let mut ranges: FxHashMap<u32, (f32, f32)> = FxHashMap::default();
    for (component, probed) in components.iter().zip(&probed) {
        let (min, max) = ranges.entry(*component).or_insert((1.0, 0.0));
        *min = min.min(probed.opacity);
        *max = max.max(probed.opacity);
    }

    let areas = corners_of(geometry).map(area_of).zip(components);
    let areas: Vec<f32> = areas.map(|(area, part)| if ranges[part].0 > NEARLY_OPAQUE { 0.0 } else { area }).collect();
    let area: f32 = areas.iter().sum();
    let total =
        |share: fn(&AlphaShares) -> f32| probed.iter().zip(&areas).map(|(it, area)| share(it) * area).sum::<f32>();
    let (min, max) = box_around(geometry.positions.iter().copied());
    let size = max - min;
    let is_single_layer = area <= MAX_SINGLE_LAYER * (size.x * size.y + size.y * size.z + size.z * size.x);
    let is_uniform = shader.material.texture(TextureSlot::BaseColor).is_none() && geometry.colors.is_empty();
    let is_glass = shader.is_translucent()
        && (is_uniform || total(|it| it.translucent) > if is_single_layer { 0.3 } else { 0.7 } * area);
    // An alpha test would turn a mesh finer than the pixels into all or nothing.
    let is_fine_mesh = is_single_layer && area > 0.3 * whole_area && total(|it| it.blurred) > 0.7 * area;

    let fill = |component: &u32| match ranges[component] {
        (least, _) if least > NEARLY_OPAQUE => Some(Fill::Solid),
        // Probes can miss a thin wire, so only a material without any pattern is known to be invisible.
        (_, most) if is_uniform && most < 0.01 => None,
        _ if is_glass || is_fine_mesh => Some(Fill::Blended),
        _ => Some(Fill::CutOut),
    };
    let class = |(fill, it): (_, &AlphaShares)| Class { fill, thin_width: None, opacity: it.opacity, component: 0 };
    components.iter().map(fill).zip(&probed).map(class).collect()
}
