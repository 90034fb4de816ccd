//! An Unreal material, as near as one of glTF's comes.

mod delta;
mod graph;
mod instances;
mod layers;
mod texture;

use std::collections::BTreeSet;
use std::rc::Rc;

use glam::Vec4;
use wpd_scene::{AlphaMode, Geometry, Library, Material, Primitive, TextureSlot};

use crate::package::{Object, Properties};
use crate::{Fault, Gap, Project, Result};
use graph::{Operand, Parameters, ShaderGraph, Term, Terms, TextureSample, constant, varying};
use instances::{Base, Chain};
pub(crate) use layers::read_layer_material;
pub(crate) use texture::SourceTexture;

const GREY: Vec4 = Vec4::new(0.5, 0.5, 0.5, 1.0);

pub(crate) struct UvMaterial {
    pub(crate) material: Material,
    /// The mesh's UV sets that the material knows as 0 and 1.
    pub(crate) uv_sets: Vec<usize>,
    pub(crate) has_vertex_colors: bool,
}

impl UvMaterial {
    fn new(mut material: Material, has_vertex_colors: bool) -> Self {
        let uv_sets: BTreeSet<usize> = material.all_textures().map(|texture| texture.uv_set).collect();
        let uv_sets: Vec<usize> = uv_sets.into_iter().take(2).collect();
        material.renumber_uv_sets(&uv_sets);
        Self { material, uv_sets, has_vertex_colors }
    }

    /// Fits it to geometry that was not made for it.
    pub(crate) fn on(mut self, geometry: Geometry) -> Primitive {
        self.material.retain_textures(|texture| !geometry.uvs[texture.uv_set].is_empty());
        Primitive { geometry, material: self.material }
    }
}

/// What a material feeds each of its inputs; None leaves the engine's default.
#[derive(Default)]
struct Pins {
    base_color: Option<Terms>,
    opacity: Option<Terms>,
    normal: Option<Terms>,
    metallic: Option<Terms>,
    roughness: Option<Terms>,
    specular: Option<Terms>,
    emissive: Option<Terms>,
    /// It has a base colour, which could not be made out.
    lacks_color: bool,
}

pub(crate) fn read_material(path: Option<&str>, project: &Project, library: &Library) -> Result<UvMaterial> {
    let chain = Chain::read(path.unwrap_or(instances::DEFAULT), project)?;
    let word = |setting: &str| chain.deciding(setting)?.word(setting);
    let cutoff =
        chain.deciding("OpacityMaskClipValue").and_then(|it| it.number("OpacityMaskClipValue")).unwrap_or(0.3333);
    let (alpha, opacity) = match word("BlendMode").as_deref() {
        None | Some("BLEND_Opaque") => (AlphaMode::Opaque, ""),
        Some("BLEND_Masked") => (AlphaMode::Mask { cutoff: cutoff.clamp(0.0, 1.0) as f32 }, "OpacityMask"),
        Some(_) => (AlphaMode::Blend, "Opacity"),
    };
    let mut inputs = match &chain.base {
        Base::StandIn(file) => return Ok(UvMaterial::new(stand_in(file, project)?, false)),
        Base::Material(material) => evaluate(material, opacity, &chain.parameters, project)?,
        Base::Unread(_) => guess(&chain.parameters, ""),
    };
    inputs.base_color = inputs.base_color.or(inputs.lacks_color.then(|| constant(GREY)));
    let unlit = word("ShadingModel").as_deref() == Some("MSM_Unlit");
    if unlit {
        inputs = Pins { base_color: inputs.emissive, opacity: inputs.opacity, ..Pins::default() };
    }
    let two_sided = chain.deciding("TwoSided").and_then(|it| it.flag("TwoSided")).unwrap_or(false);
    let alpha = if inputs.opacity.is_some() { alpha } else { AlphaMode::Opaque };
    convert(inputs, Material { alpha, two_sided, unlit, ..Material::default() }, project, library)
}

fn stand_in(file: &str, project: &Project) -> Result<Material> {
    let first = project.files.gltf(file)?.primitives.into_iter().next();
    Ok(first.map_or(Material::matte(GREY.into()), |first| first.material))
}

/// It leads through a landscape's layer blend, to the attributes of the painted layer.
fn attributes_node(owner: &Properties, parameters: &Parameters) -> Option<Object> {
    let node = ShaderGraph::connected(owner, &owner.get("MaterialAttributes")?)?;
    if node.class() != "MaterialExpressionLandscapeLayerBlend" {
        return Some(node);
    }
    let layer = parameters.blended_layer(&node.properties().ok()?)?;
    ShaderGraph::connected(&layer, &layer.get("LayerInput")?)
}

fn evaluate(material: &Properties, opacity: &str, parameters: &Parameters, project: &Project) -> Result<Pins> {
    let mut owner = material.of_object("EditorOnlyData")?.unwrap_or_else(|| material.clone());
    let mut unknown = BTreeSet::new();
    if material.flag("bUseMaterialAttributes") == Some(true) {
        let node = attributes_node(&owner, parameters);
        let Some(node) = node.filter(|node| node.class() == "MaterialExpressionMakeMaterialAttributes") else {
            let cause = "its graph makes material attributes in a way that is not read; its parameters stand in";
            project.note(Fault::gap(Gap::ShaderGraph, cause).at(&material.package.file));
            return Ok(guess(parameters, &parameters.layer));
        };
        owner = node.properties()?;
    }
    let mut lacks_color = false;
    // What lies beyond an unknown node is a fair guess at a colour, but not at how much a thing shines or glows.
    let mut input = |name: &str, is_guess_enough: bool| {
        let mut graph = ShaderGraph::new(parameters);
        let value = owner.get(name).and_then(|input| graph.input(&owner, &input));
        let is_usable = |channel: &Term| match channel.source {
            Operand::Constant | Operand::Texel(_) => true,
            Operand::VertexColor => name == "BaseColor" && channel.offset == 0.0,
            Operand::Uv(_) => false,
        };
        let was_read = value.is_some();
        let value = value.filter(|value| value[..3].iter().all(is_usable));
        graph.unknown.extend((was_read && value.is_none()).then(|| format!("a vertex attribute as {name}")));
        let is_exact = graph.unknown.is_empty();
        unknown.extend(graph.unknown);
        lacks_color |= name == "BaseColor" && !is_exact && value.is_none();
        value.filter(|_| is_exact || is_guess_enough)
    };
    let inputs = Pins {
        base_color: input("BaseColor", true),
        opacity: input(opacity, true),
        normal: input("Normal", true),
        metallic: input("Metallic", false),
        roughness: input("Roughness", false),
        specular: input("Specular", false),
        emissive: input("EmissiveColor", false),
        lacks_color,
    };
    if !unknown.is_empty() {
        let cause = format!("its graph is only approximated, since it has {}", Vec::from_iter(unknown).join(", "));
        project.note(Fault::gap(Gap::ShaderGraph, cause).at(&material.package.file));
    }
    Ok(inputs)
}

/// Without a graph, it goes by the names that such parameters usually have. Each must also hold the name of `layer`.
fn guess(parameters: &Parameters, layer: &str) -> Pins {
    let bare = |name: &str| name.to_lowercase().replace([' ', '_'], "");
    let is_called = |name: &str, words: &[&str]| {
        let Some(name) = bare(name).split_once(&bare(layer)).map(|(before, after)| [before, after].concat()) else {
            return false;
        };
        let stem = ["texture", "map", "factor", "const"].iter().fold(&*name, |name, end| name.trim_end_matches(end));
        words.contains(&stem)
    };
    let find = |words: &[&str]| {
        if let Some((_, path)) = parameters.textures.iter().find(|(name, _)| is_called(name, words)) {
            return Some(varying(Operand::Texel(Rc::new(TextureSample::new(path.clone(), 0)))));
        }
        parameters.values.iter().find(|(name, _)| is_called(name, words)).map(|(_, &value)| constant(value))
    };
    let base_color = find(&["basecolor", "albedo", "diffuse", "diffusecolor", "color"]);
    let normal = find(&["normal"]);
    let metallic = find(&["metallic"]);
    let roughness = find(&["roughness"]);
    Pins { lacks_color: base_color.is_none(), base_color, normal, metallic, roughness, ..Pins::default() }
}

fn convert(inputs: Pins, mut material: Material, project: &Project, library: &Library) -> Result<UvMaterial> {
    let one = || Term::constant(1.0);
    let scalar = |input: Option<Terms>, default: f32| input.map_or(Term::constant(default), |[first, ..]| first);
    let mut textures = [None; 6];
    // Where a texture cannot be read, `plain` stands in.
    let mut pack = |slot: TextureSlot, channels: Terms, plain: [f32; 4]| {
        let packed = project.tolerate(texture::pack(&channels, slot.is_srgb(), project, library))?;
        let (factors, texture) = packed.unwrap_or((plain, None));
        textures[slot as usize] = texture;
        Ok::<_, Fault>(factors.map(|factor| if factor.is_nan() { 0.0 } else { factor.clamp(0.0, 1.0) }))
    };

    let [red, green, blue, _] = inputs.base_color.unwrap_or(constant(Vec4::ZERO));
    let has_vertex_colors = red.source == Operand::VertexColor;
    material.base_color = pack(TextureSlot::BaseColor, [red, green, blue, scalar(inputs.opacity, 1.0)], GREY.into())?;
    let packed = [one(), scalar(inputs.roughness, 0.5), scalar(inputs.metallic, 0.0), one()];
    [_, material.roughness, material.metallic, _] = pack(TextureSlot::MetallicRoughness, packed, [1.0, 0.5, 0.0, 1.0])?;
    // Unreal's 0.5 is glTF's 1.
    let specular = scalar(inputs.specular, 0.5).times(2.0).unwrap_or(one());
    [.., material.specular] = pack(TextureSlot::Specular, [one(), one(), one(), specular], [1.0; 4])?;

    let glow = inputs.emissive.unwrap_or(constant(Vec4::ZERO));
    let strength = glow[..3].iter().map(|channel| channel.offset + channel.scale.max(0.0)).fold(1.0, f32::max).min(1e6);
    let [red, green, blue, _] = glow.map(|channel| channel.times(strength.recip()).unwrap_or(Term::constant(0.0)));
    let [red, green, blue, _] = pack(TextureSlot::Emissive, [red, green, blue, one()], [0.0; 4])?;
    material.emissive = [red, green, blue].map(|channel| channel * strength);

    if let Some([Term { source: Operand::Texel(sample), index: 0, scale, .. }, ..]) = inputs.normal
        && let Some(texture) = project.tolerate(SourceTexture::open(&sample.texture, project))?
    {
        // Green points down the image in Unreal, and up in glTF.
        let [x, y, z, _] = varying(Operand::Texel(sample));
        let y = if texture.flips_green { y } else { Term { scale: -1.0, offset: 1.0, ..y } };
        pack(TextureSlot::Normal, [x, y, z, one()], [1.0; 4])?;
        material.normal_scale = scale.clamp(-16.0, 16.0);
    }
    Ok(UvMaterial::new(Material { textures, ..material }, has_vertex_colors))
}
