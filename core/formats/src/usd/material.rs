//! A `UsdPreviewSurface` and the textures that feed it.

use glam::{DVec2, DVec3, DVec4, Vec3};
use openusd::sdf::Value;
use openusd::usd::{Attribute, Prim};
use wpd_scene::Wrap;

use super::resolver::anchored;
use super::values::{damaged, numbers, text, type_of, value};
use crate::model_file::Result;
use crate::surface::{ChannelMap, Color, Scalar, ShaderInputs, TextureUse, UvMaterial};
use crate::textures::Textures;

/// A longer way through node graphs is a loop.
const MAX_CONNECTIONS: usize = 64;

#[derive(Clone)]
pub(super) struct PreviewSurface {
    pub(super) surface: UvMaterial,
    /// The primvar that gives its base colour.
    pub(super) color_primvar: Option<String>,
}

/// Where an input's connections end.
enum Upstream {
    Value(Attribute),
    /// The shader's type, the shader, and the name of its output.
    Shader(String, Prim, String),
}

fn source_of(mut attribute: Attribute) -> Result<Upstream> {
    let mut last_with_value = attribute.clone();
    for _ in 0..MAX_CONNECTIONS {
        let Some(path) = attribute.connections().map_err(damaged)?.into_iter().next() else { break };
        attribute = attribute.stage().attribute(path);
        let prim = attribute.prim();
        let output = attribute.path().split_property().and_then(|(_, name)| name.strip_prefix("outputs:"));
        if let Some(output) = output.filter(|_| type_of(&prim).is_ok_and(|kind| kind == "Shader")) {
            // MaterialX has the same nodes, under names such as `ND_UsdUVTexture_23`.
            let id = text(&prim.attribute("info:id"))?;
            let kind = id.trim_start_matches("ND_").split('_').next().unwrap_or_default().into();
            return Ok(Upstream::Shader(kind, prim, output.into()));
        }
        if value(&attribute)?.is_some() {
            last_with_value = attribute.clone();
        }
    }
    Ok(Upstream::Value(last_with_value))
}

fn input(shader: &Prim, name: &str) -> Result<Upstream> {
    source_of(shader.attribute(format!("inputs:{name}")))
}

/// What the input has if nothing feeds it but a value.
fn constant(shader: &Prim, name: &str) -> Result<Attribute> {
    Ok(match input(shader, name)? {
        Upstream::Value(attribute) => attribute,
        Upstream::Shader(..) => shader.attribute(format!("inputs:{name}")),
    })
}

fn row<const N: usize>(shader: &Prim, name: &str, default: f64) -> Result<[f64; N]> {
    Ok(numbers(&constant(shader, name)?)?.row(0).unwrap_or([default; N]))
}

/// A `UsdUVTexture` whose image could be read.
struct Sampled {
    map: TextureUse,
    scale: DVec4,
    bias: DVec4,
    output: String,
}

struct NetworkReader<'a, 'model> {
    name: &'a str,
    shader: Prim,
    textures: &'a mut Textures<'model>,
}

impl NetworkReader<'_, '_> {
    fn texture(&mut self, input_name: &str) -> Result<Option<Sampled>> {
        let name = self.name;
        let (node, output) = match input(&self.shader, input_name)? {
            Upstream::Shader(kind, node, output) if kind == "UsdUVTexture" => (node, output),
            Upstream::Shader(kind, ..) if kind != "UsdPrimvarReader" => {
                self.textures
                    .warn(format!("the material `{name}` has a node that wpd cannot draw at its {input_name}"));
                return Ok(None);
            }
            _ => return Ok(None),
        };
        let attribute = constant(&node, "file")?;
        let Some(Value::AssetPath(file)) = value(&attribute)? else { return Ok(None) };
        // The stage anchors a path unless it is a time sample.
        let layer = attribute.property_stack().map_err(damaged)?.into_iter().next().map(|(layer, _)| layer);
        let path = file.resolved_path().map_or(anchored(file.asset_path(), &layer.unwrap_or_default()), String::from);
        if path.contains("<UDIM>") {
            self.textures.warn(format!("the material `{name}` has UDIM tiles; the first stands for all"));
        }
        // A packager writes paths from the package's root.
        let from_root = path.split_once('[').map(|(package, _)| format!("{package}[{}]", file.asset_path()));
        let [path, from_root] = [path, from_root.unwrap_or_default()].map(|path| path.replace("<UDIM>", "1001"));
        let Some(image) = self.textures.load(&[&path, &from_root], &[])? else { return Ok(None) };
        let wrap = |axis: &str| {
            text(&constant(&node, axis)?).map(|mode| match mode.as_str() {
                "clamp" | "black" => Wrap::Clamp,
                "mirror" => Wrap::Mirror,
                _ => Wrap::Repeat,
            })
        };
        let mut scale = DVec2::ONE;
        let mut degrees = 0.0;
        let mut offset = DVec2::ZERO;
        let mut coordinates = input(&node, "st")?;
        if let Upstream::Shader(kind, transform, _) = &coordinates
            && kind == "UsdTransform2d"
        {
            scale = row(transform, "scale", 1.0)?.into();
            [degrees] = row(transform, "rotation", 0.0)?;
            offset = row(transform, "translation", 0.0)?.into();
            coordinates = input(transform, "in")?;
        }
        let uv_set = primvar_of(&coordinates)?.unwrap_or_default();
        let wrap = [wrap("wrapS")?, wrap("wrapT")?];
        let map = TextureUse::new(image, &uv_set, wrap, scale.as_vec2(), degrees.to_radians() as f32, offset.as_vec2());
        let scale = row(&node, "scale", 1.0)?.into();
        let bias = row(&node, "bias", 0.0)?.into();
        Ok(Some(Sampled { map, scale, bias, output }))
    }

    fn color(&mut self, name: &str, default: f64) -> Result<Color> {
        Ok(match self.texture(name)? {
            Some(Sampled { map, scale, .. }) => (scale.truncate().as_vec3(), Some(map)),
            None => (DVec3::from(row(&self.shader, name, default)?).as_vec3(), None),
        })
    }

    fn scalar(&mut self, name: &str, default: f64) -> Result<Scalar> {
        let Some(Sampled { map, scale, bias, output }) = self.texture(name)? else {
            return Ok(Scalar::Constant(row::<1>(&self.shader, name, default)?[0] as f32));
        };
        let channel = ["r", "g", "b", "a"].iter().position(|it| *it == output).unwrap_or(0);
        Ok(Scalar::Mapped(ChannelMap { map, channel, scale: scale[channel] as f32, bias: bias[channel] as f32 }))
    }
}

fn primvar_of(source: &Upstream) -> Result<Option<String>> {
    match source {
        Upstream::Shader(kind, reader, _) if kind == "UsdPrimvarReader" => {
            text(&constant(reader, "varname")?).map(Some)
        }
        _ => Ok(None),
    }
}

/// None, with a warning, if the material has no preview surface.
pub(super) fn read(material: &Prim, textures: &mut Textures) -> Result<Option<PreviewSurface>> {
    let name = material.path().name().unwrap_or_default();
    let mut shaders = Vec::new();
    for output in ["outputs:surface", "outputs:mtlx:surface"] {
        if let Upstream::Shader(kind, shader, _) = source_of(material.attribute(output))? {
            shaders.extend((kind == "UsdPreviewSurface").then_some(shader));
        }
    }
    let Some(shader) = shaders.into_iter().next() else {
        textures.warn(format!("the material `{name}` has no UsdPreviewSurface; display colours stand in"));
        return Ok(None);
    };
    let library = textures.model.library;
    let color_primvar = primvar_of(&input(&shader, "diffuseColor")?)?;
    let [cutoff] = row(&shader, "opacityThreshold", 0.0)?;
    let mut network = NetworkReader { name, shader, textures };
    let inputs = ShaderInputs {
        base_color: if color_primvar.is_some() { (Vec3::ONE, None) } else { network.color("diffuseColor", 0.18)? },
        emissive: network.color("emissiveColor", 0.0)?,
        opacity: network.scalar("opacity", 1.0)?,
        cutoff: (cutoff > 0.0).then_some(cutoff as f32),
        metallic: network.scalar("metallic", 0.0)?,
        roughness: network.scalar("roughness", 0.5)?,
        occlusion: network.scalar("occlusion", 1.0)?,
        normal: network.texture("normal")?.map(|sampled| (sampled.map, sampled.scale.y < 0.0)),
    };
    Ok(Some(PreviewSurface { surface: inputs.into_surface(name, library)?, color_primvar }))
}
