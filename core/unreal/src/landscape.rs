//! A landscape actor's components, joined into one grid of heights, layer weights and holes.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::rc::Rc;

use glam::{DVec2, DVec3, UVec2, Vec3Swizzles, Vec4Swizzles};
use wpd_scene::{Field, Image, Library, Material};

use crate::material::{SourceTexture, read_layer_material};
use crate::package::{Object, Properties};
use crate::project::short_name;
use crate::{Fault, Gap, Project, Result};

/// A height counts from this value, in steps of this many of the actor's own units. A quad is one unit wide.
pub const ZERO_HEIGHT: u16 = 32_768;
pub const HEIGHT_STEP: f32 = 1.0 / 128.0;
/// A quad is a hole where its corners have this much of the visibility layer, on average.
const HOLE_WEIGHT: u32 = 170;
const MAX_QUADS: u32 = 8192;
const MAX_COMPONENT_QUADS: f64 = 510.0;
/// Memory goes by the ground that the components span, so a small file must not span much.
const MAX_SPARSENESS: u64 = 64;
const MAX_LAYERS: usize = 64;

pub struct Heightfield {
    pub heights: Field,
    /// It has a sample for each quad, which is 1 in a hole.
    pub holes: Option<Field>,
    /// Quads from the whole landscape's origin to the first sample.
    pub section_base: DVec2,
    pub layers: Vec<PaintLayer>,
}

pub struct PaintLayer {
    /// Without them, it shows where the others leave room.
    pub weights: Option<Field>,
    /// Its UVs count quads.
    pub material: Material,
}

/// Where an actor's components lie.
pub(crate) struct ComponentGrid {
    /// The first sample, in the actor's units.
    pub(crate) origin: DVec3,
    quads: UVec2,
    components: Vec<LandscapeComponent>,
}

struct LandscapeComponent {
    properties: Properties,
    /// It counts from the layout's origin.
    first: UVec2,
    quads: u32,
    subsection_quads: u32,
}

impl ComponentGrid {
    /// None for an actor without components, such as the one that all proxies belong to.
    pub(crate) fn of(actor: &Properties) -> Result<Option<Self>> {
        let objects = actor.get("LandscapeComponents").map_or(Vec::new(), |list| list.objects());
        let all: Vec<Properties> = objects.iter().flatten().map(Object::properties).collect::<Result<_>>()?;
        let place = |it: &Properties| it.get("RelativeLocation").and_then(|it| it.vector()).unwrap_or_default().round();
        let Some(origin) = all.iter().map(place).reduce(DVec3::min) else { return Ok(None) };
        let component = |properties: Properties| {
            let size = |name: &str| {
                let size = properties.number(name).filter(|size| (1.0..=MAX_COMPONENT_QUADS).contains(size));
                size.map(|size| size as u32).ok_or_else(|| Fault::damage("a landscape component has no size"))
            };
            let quads = size("ComponentSizeQuads")?;
            let subsection_quads = size("SubsectionSizeQuads")?;
            let first = (place(&properties) - origin).xy().as_uvec2();
            Ok(LandscapeComponent { first, quads, subsection_quads, properties })
        };
        let components: Vec<LandscapeComponent> = all.into_iter().map(component).collect::<Result<_>>()?;
        let ends = components.iter().map(|it| it.first.saturating_add(UVec2::splat(it.quads)));
        let quads = ends.fold(UVec2::ZERO, UVec2::max);
        if quads.max_element() > MAX_QUADS {
            let cause =
                format!("its landscape has {} × {} quads, and the limit is {MAX_QUADS} a side", quads.x, quads.y);
            return Err(Fault::refusal(cause));
        }
        let area: u64 = components.iter().map(|it| u64::from(it.quads * it.quads)).sum();
        if area > quads.element_product().into() {
            return Err(Fault::damage("its landscape components overlap"));
        }
        if u64::from(quads.element_product()) > (area * MAX_SPARSENESS).max(1 << 20) {
            let cause =
                format!("its landscape components cover less than 1/{MAX_SPARSENESS} of the ground that they span");
            return Err(Fault::refusal(cause));
        }
        Ok(Some(Self { origin, quads, components }))
    }

    fn sample_count(&self) -> usize {
        (self.quads + 1).element_product() as usize
    }

    /// Gives each of a component's samples as its index in the whole grid, with its texel.
    fn texels<'a>(
        &'a self,
        component: &'a LandscapeComponent,
        image: &'a Image,
        scale_bias: &str,
    ) -> Result<impl Iterator<Item = (usize, [u8; 4])> + use<'a>> {
        let bias = component.properties.get(scale_bias).and_then(|it| it.vector4()).unwrap_or_default().zw();
        let size = UVec2::new(image.width, image.height);
        // A weightmap's bias leads to the middle of a texel, and a heightmap's to its corner.
        let corner = (bias * size.as_dvec2() + 0.25).as_uvec2();
        // Each subsection repeats the edge that it shares with the one before.
        let texel = move |sample: UVec2| {
            corner.saturating_add(sample + sample.saturating_sub(UVec2::ONE) / component.subsection_quads)
        };
        if texel(UVec2::splat(component.quads)).cmpge(size).any() {
            return Err(Fault::damage("a landscape component lies outside its texture"));
        }
        let samples = (0..=component.quads).flat_map(|y| (0..=component.quads).map(move |x| UVec2::new(x, y)));
        let index = |at: UVec2, width: u32| (at.y * width + at.x) as usize;
        Ok(samples.map(move |sample| {
            (index(component.first + sample, self.quads.x + 1), image.pixels[index(texel(sample), image.width)])
        }))
    }
}

/// The samples of all components, each list row by row.
struct Samples {
    /// None where there is no component.
    heights: Vec<Option<u16>>,
    visibility: Vec<u8>,
    weights: BTreeMap<String, Vec<u8>>,
}

/// `file` is the package's path from the project's root. It gives None where there is no ground, or it is a gap.
pub fn read_landscape(file: &str, actor: &str, project: &Project, library: &Library) -> Result<Option<Heightfield>> {
    let Some(package) = project.files.package(file)? else { return Ok(None) };
    let Some(actor) = package.objects().find(|object| object.name() == actor) else { return Ok(None) };
    let actor = actor.properties()?;
    let Some(layout) = ComponentGrid::of(&actor)? else { return Ok(None) };
    let Some(samples) = project.tolerate(read_samples(&layout, project))? else { return Ok(None) };
    let holes = find_holes(&layout, &samples.visibility);
    if !holes.contains(&0) {
        return Ok(None);
    }
    let size = layout.quads + 1;
    let path = actor.path("LandscapeMaterial");
    let is_unpainted = |index: usize| samples.weights.values().all(|weights| weights[index] == 0);
    let has_unpainted = (0..layout.sample_count()).any(|index| samples.heights[index].is_some() && is_unpainted(index));
    let painted = samples.weights.into_iter().map(|(name, weights)| (name, Some(Field::of_u8(size, weights))));
    let layers = painted.chain(has_unpainted.then(Default::default)).map(|(name, weights)| {
        Ok(PaintLayer { weights, material: read_layer_material(path.as_deref(), &name, project, library)? })
    });
    let first = &layout.components[0];
    let base = ["SectionBaseX", "SectionBaseY"].map(|name| first.properties.number(name).unwrap_or(0.0));
    let section_base = DVec2::from(base) - first.first.as_dvec2();
    let heights = Field::of_u16(size, &filled(samples.heights, size.x as usize));
    let holes = holes.contains(&1).then(|| Field::of_u8(layout.quads, holes));
    Ok(Some(Heightfield { heights, holes, section_base, layers: layers.collect::<Result<_>>()? }))
}

fn read_samples(layout: &ComponentGrid, project: &Project) -> Result<Samples> {
    let count = layout.sample_count();
    let mut samples = Samples { heights: vec![None; count], visibility: vec![0; count], weights: BTreeMap::new() };
    // Components share their textures.
    let mut images = BTreeMap::new();
    let mut image = |texture: Option<Object>| {
        let texture = texture.ok_or_else(|| Fault::gap(Gap::Payload, "a landscape texture is not in its package"))?;
        let image = match images.entry(texture.index) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Rc::new(SourceTexture::of(&texture.properties()?, project)?.decode()?)),
        };
        Ok::<_, Fault>(image.clone())
    };
    for component in &layout.components {
        let properties = &component.properties;
        let heightmap = image(properties.object("HeightmapTexture"))?;
        for (index, [high, low, ..]) in layout.texels(component, &heightmap, "HeightmapScaleBias")? {
            samples.heights[index] = Some(u16::from_be_bytes([high, low]));
        }
        let weightmaps = properties.get("WeightmapTextures").map_or(Vec::new(), |list| list.objects());
        for allocation in properties.structs("WeightmapLayerAllocations")?.iter().take(MAX_LAYERS) {
            let Some(info) = allocation.path("LayerInfo") else { continue };
            let number = |name: &str| allocation.number(name).unwrap_or(0.0) as usize;
            let weightmap = image(weightmaps.get(number("WeightmapTextureIndex")).cloned().flatten())?;
            let channel = number("WeightmapTextureChannel").min(3);
            let weights = match layer_name(&info, allocation, project)? {
                None => &mut samples.visibility,
                Some(name) if samples.weights.len() == MAX_LAYERS && !samples.weights.contains_key(&name) => {
                    return Err(Fault::refusal(format!("it has more than {MAX_LAYERS} landscape layers")));
                }
                Some(name) => samples.weights.entry(name).or_insert_with(|| vec![0; count]),
            };
            for (index, texel) in layout.texels(component, &weightmap, "WeightmapScaleBias")? {
                weights[index] = texel[channel];
            }
        }
    }
    samples.weights.retain(|_, weights| weights.iter().any(|&weight| weight > 0));
    Ok(samples)
}

/// None for the layer that cuts holes, which is the engine's own.
fn layer_name(info: &str, allocation: &Properties, project: &Project) -> Result<Option<String>> {
    if info.starts_with("/Engine/") && (info.contains("DataLayer") || info.contains("Visibility")) {
        return Ok(None);
    }
    let asset = || project.tolerate(project.object(info, &["LandscapeLayerInfoObject"]));
    let object = allocation.object("LayerInfo").map_or_else(asset, |own| Ok(Some(own)))?;
    let name = object.map(|object| object.properties()).transpose()?.and_then(|it| it.word("LayerName"));
    Ok(Some(name.unwrap_or_else(|| short_name(info).trim_end_matches("_LayerInfo").into())))
}

/// Gives 1 for each quad that is painted away, or that no component has.
fn find_holes(layout: &ComponentGrid, visibility: &[u8]) -> Vec<u8> {
    let across = layout.quads.x as usize;
    let mut holes = vec![1; layout.quads.element_product() as usize];
    for LandscapeComponent { first, quads, .. } in &layout.components {
        for y in (first.y..first.y + quads).map(|y| y as usize) {
            for x in (first.x..first.x + quads).map(|x| x as usize) {
                let corners = [0, 1, across + 1, across + 2].map(|step| visibility[y * (across + 1) + x + step]);
                holes[y * across + x] = (corners.map(u32::from).iter().sum::<u32>() >= 4 * HOLE_WEIGHT).into();
            }
        }
    }
    holes
}

/// Where there is no component the nearest height carries on, so that the rim is not shaded as a cliff.
fn filled(mut heights: Vec<Option<u16>>, width: usize) -> Vec<u16> {
    for _direction in 0..2 {
        for index in 0..heights.len() {
            let before = || (index % width > 0).then(|| heights[index - 1]).flatten();
            let above = || heights[index.checked_sub(width)?];
            heights[index] = heights[index].or_else(before).or_else(above);
        }
        heights.reverse();
    }
    heights.into_iter().map(|height| height.unwrap_or(ZERO_HEIGHT)).collect()
}
