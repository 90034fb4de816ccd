//! Evaluates a material's graph as far as each channel stays a constant, or one texel scaled and shifted.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use glam::{Vec2, Vec4};
use wpd_scene::srgb::srgb_to_linear;

use crate::package::{Object, Properties, Value};

const MAX_DEPTH: usize = 64;
/// Shared nodes are evaluated once for each path to them, and those can multiply.
const MAX_VISITS: usize = 4096;

#[derive(Clone, PartialEq)]
pub(super) struct TextureSample {
    pub(super) texture: String,
    pub(super) uv_set: usize,
    pub(super) scale: Vec2,
    pub(super) offset: Vec2,
}

#[derive(Clone, PartialEq)]
pub(super) enum Operand {
    Constant,
    Texel(Rc<TextureSample>),
    Uv(usize),
    VertexColor,
}

/// `source[index] * scale + offset`.
#[derive(Clone)]
pub(super) struct Term {
    pub(super) source: Operand,
    pub(super) index: usize,
    pub(super) scale: f32,
    pub(super) offset: f32,
}

pub(super) type Terms = [Term; 4];

/// What instances set, by name.
#[derive(Default)]
pub(super) struct Parameters {
    pub(super) values: BTreeMap<String, Vec4>,
    pub(super) textures: BTreeMap<String, String>,
    pub(super) switches: BTreeMap<String, bool>,
    /// The one landscape layer that is painted.
    pub(super) layer: String,
}

impl TextureSample {
    pub(super) fn new(texture: String, uv_set: usize) -> Self {
        Self { texture, uv_set, scale: Vec2::ONE, offset: Vec2::ZERO }
    }
}

impl Parameters {
    /// Gives the painted layer's entry in a layer blend. Where nothing is painted, the first shows.
    pub(super) fn blended_layer(&self, blend: &Properties) -> Option<Properties> {
        let is_painted = |name: String| name.eq_ignore_ascii_case(&self.layer);
        let mut layers = blend.structs("Layers").ok()?.into_iter();
        layers.find(|layer| self.layer.is_empty() || layer.word("LayerName").is_some_and(is_painted))
    }
}

impl Term {
    pub(super) fn constant(offset: f32) -> Self {
        Self { source: Operand::Constant, index: 0, scale: 0.0, offset }
    }

    /// None unless the result is finite.
    pub(super) fn times(&self, factor: f32) -> Option<Self> {
        let scale = self.scale * factor;
        let offset = self.offset * factor;
        let product = if scale == 0.0 { Self::constant(offset) } else { Self { scale, offset, ..self.clone() } };
        (scale.is_finite() && offset.is_finite()).then_some(product)
    }

    fn value(&self) -> Option<f32> {
        (self.source == Operand::Constant).then_some(self.offset)
    }

    fn plus(&self, other: &Self) -> Option<Self> {
        let (varying, other) = if self.value().is_some() { (other, self) } else { (self, other) };
        let is_alike = other.value().is_some() || (other.source == varying.source && other.index == varying.index);
        let sum = Self { scale: varying.scale + other.scale, offset: varying.offset + other.offset, ..varying.clone() };
        sum.times(1.0).filter(|_| is_alike)
    }

    fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.times(-1.0)?)
    }

    fn product(&self, other: &Self) -> Option<Self> {
        other.value().map_or_else(|| other.times(self.value()?), |factor| self.times(factor))
    }
}

pub(super) fn constant(value: Vec4) -> Terms {
    value.to_array().map(Term::constant)
}

pub(super) fn varying(source: Operand) -> Terms {
    std::array::from_fn(|index| Term { source: source.clone(), index, scale: 1.0, offset: 0.0 })
}

fn each(channel: impl Fn(usize) -> Option<Term>) -> Option<Terms> {
    Some([channel(0)?, channel(1)?, channel(2)?, channel(3)?])
}

/// A single channel fills all four.
fn masked(value: Terms, mask: [bool; 4]) -> Terms {
    let kept: Vec<usize> = (0..4).filter(|&index| mask[index]).collect();
    std::array::from_fn(|index| value[kept.get(index).or(kept.last()).copied().unwrap_or(index)].clone())
}

pub(super) struct ShaderGraph<'a> {
    parameters: &'a Parameters,
    /// The kinds of node that were passed over.
    pub(super) unknown: BTreeSet<String>,
    depth: usize,
    visits: usize,
}

impl<'a> ShaderGraph<'a> {
    pub(super) fn new(parameters: &'a Parameters) -> Self {
        Self { parameters, unknown: BTreeSet::new(), depth: 0, visits: 0 }
    }

    /// The node that an input is connected to.
    pub(super) fn connected(owner: &Properties, input: &Value) -> Option<Object> {
        owner.package.object(input.bytes().i32().ok().filter(|_| input.inner().ends_with("Input"))?)
    }

    /// None if nothing is connected, or nothing can be made of it.
    pub(super) fn input(&mut self, owner: &Properties, input: &Value) -> Option<Terms> {
        let mut bytes = input.bytes();
        let [_node, _output, _name, _number, has_mask, mask @ ..]: [u32; 9] = bytemuck::cast(bytes.fixed::<36>().ok()?);
        // One of the material's own inputs may hold a constant in place of a connection.
        if bytes.flag() == Ok(true) {
            let value = match bytes.take(bytes.left()).ok()? {
                &[b, g, r, _] if input.inner().starts_with("Color") => [r, g, b, 255].map(srgb_to_linear).into(),
                floats => Vec4::from_array([0, 4, 8, 12].map(|at| {
                    floats.get(at..at + 4).or(floats.get(..4)).map_or(f32::NAN, bytemuck::pod_read_unaligned)
                })),
            };
            return value.is_finite().then(|| constant(value));
        }
        let value = self.node(&Self::connected(owner, input)?)?;
        Some(masked(value, mask.map(|bit| has_mask != 0 && bit != 0)))
    }

    fn node(&mut self, object: &Object) -> Option<Terms> {
        let kind = object.class().trim_start_matches("MaterialExpression");
        let node = object.properties().ok().filter(|_| self.depth < MAX_DEPTH && self.visits < MAX_VISITS);
        self.depth += 1;
        self.visits += 1;
        let value = node.as_ref().and_then(|node| self.exact(kind, node)).or_else(|| {
            self.unknown.insert(kind.into());
            self.nearest(node.as_ref()?)
        });
        self.depth -= 1;
        value
    }

    /// Picks the first of a node's inputs with a texture, or else the first of any use.
    fn nearest(&mut self, node: &Properties) -> Option<Terms> {
        let owners = [vec![node.clone()], node.structs("FunctionInputs").unwrap_or_default()].concat();
        let inputs = owners.iter().flat_map(|owner| owner.all().map(move |input| (owner, input)));
        let values: Vec<Terms> = inputs.take(64).filter_map(|(owner, input)| self.input(owner, &input)).collect();
        let useful = values.into_iter().filter(|value| !matches!(value[0].source, Operand::Uv(_)));
        useful.min_by_key(|value| !matches!(value[0].source, Operand::Texel(_)))
    }

    /// An input, or the number that stands in while nothing is connected to it.
    fn operand(&mut self, node: &Properties, name: &str, default: f64) -> Option<Terms> {
        match node.get(name).filter(|input| Self::connected(node, input).is_some()) {
            Some(input) => self.input(node, &input),
            None => Some(constant(Vec4::splat(node.number(&format!("Const{name}")).unwrap_or(default) as f32))),
        }
    }

    fn exact(&mut self, kind: &str, node: &Properties) -> Option<Terms> {
        let number = |name: &str| node.number(name).unwrap_or(0.0) as f32;
        let color = |name: &str| node.get(name).and_then(|value| value.color()).unwrap_or(Vec4::ZERO);
        let name = node.word("ParameterName").unwrap_or("Param".into());
        let is_painted = name.eq_ignore_ascii_case(&self.parameters.layer);
        let set = self.parameters.values.get(&name).copied();
        let mut pair = |default: f64, join: fn(&Term, &Term) -> Option<Term>| {
            let a = self.operand(node, "A", 0.0)?;
            let b = self.operand(node, "B", default)?;
            each(|index| join(&a[index], &b[index]))
        };
        match kind {
            "Constant" => Some(constant(Vec4::splat(number("R")))),
            "Constant2Vector" => Some(constant(Vec4::new(number("R"), number("G"), 0.0, 0.0))),
            "Constant3Vector" | "Constant4Vector" => Some(constant(color("Constant"))),
            "ScalarParameter" => Some(constant(set.unwrap_or(Vec4::splat(number("DefaultValue"))))),
            "VectorParameter" => Some(constant(set.unwrap_or(color("DefaultValue")))),
            "VertexColor" => Some(varying(Operand::VertexColor)),
            "Add" => pair(1.0, Term::plus),
            "Subtract" => pair(1.0, Term::minus),
            "Multiply" => pair(1.0, Term::product),
            "Divide" => pair(2.0, |a, b| a.times(b.value()?.recip())),
            "LinearInterpolate" => {
                let a = self.operand(node, "A", 0.0)?;
                let b = self.operand(node, "B", 1.0)?;
                let share = self.operand(node, "Alpha", 0.5)?;
                each(|index| match share[index].value() {
                    Some(1.0) => Some(b[index].clone()),
                    Some(0.0) => Some(a[index].clone()),
                    _ => a[index].plus(&b[index].minus(&a[index])?.product(&share[index])?),
                })
            }
            "OneMinus" => self
                .operand(node, "Input", 0.0)
                .and_then(|value| each(|index| Term::constant(1.0).minus(&value[index]))),
            // The outputs are held between 0 and 1 anyway.
            "Reroute" | "NamedRerouteDeclaration" | "Saturate" => self.operand(node, "Input", 0.0),
            "NamedRerouteUsage" => self.node(&node.object("Declaration")?),
            "ComponentMask" => Some(masked(
                self.operand(node, "Input", 0.0)?,
                ["R", "G", "B", "A"].map(|name| node.flag(name) == Some(true)),
            )),
            "StaticSwitchParameter" => {
                let is_on = self.parameters.switches.get(&name).copied().or(node.flag("DefaultValue")).unwrap_or(false);
                self.operand(node, if is_on { "A" } else { "B" }, 0.0)
            }
            "TextureCoordinate" => {
                let uv = varying(Operand::Uv(number("CoordinateIndex") as usize));
                each(|index| uv[index].times(node.number(["UTiling", "VTiling"][index % 2]).unwrap_or(1.0) as f32))
            }
            "LandscapeLayerCoords" => {
                let uv = varying(Operand::Uv(0));
                let scale = Some(number("MappingScale")).filter(|&scale| scale != 0.0).unwrap_or(1.0);
                each(|index| uv[index].times(scale.recip()))
            }
            "LandscapeLayerBlend" => {
                let layer = self.parameters.blended_layer(node)?;
                if let Some(input) = layer.get("LayerInput").filter(|input| Self::connected(&layer, input).is_some()) {
                    return self.input(&layer, &input);
                }
                let value = layer.get("ConstLayerInput").and_then(|it| it.vector()).unwrap_or_default();
                Some(constant(value.as_vec3().extend(1.0)))
            }
            "LandscapeLayerWeight" => self.operand(node, if is_painted { "Layer" } else { "Base" }, 0.0),
            "LandscapeLayerSwitch" => self.operand(node, if is_painted { "LayerUsed" } else { "LayerNotUsed" }, 0.0),
            "LandscapeLayerSample" => Some(constant(Vec4::splat(is_painted.into()))),
            "LandscapeVisibilityMask" => Some(constant(Vec4::ONE)),
            "TextureSample" => self.sample(node, node.path("Texture")?),
            "TextureSampleParameter2D" => {
                self.sample(node, self.parameters.textures.get(&name).cloned().or(node.path("Texture"))?)
            }
            _ => None,
        }
    }

    fn sample(&mut self, node: &Properties, texture: String) -> Option<Terms> {
        let own_set = node.get("ConstCoordinate").and_then(|set| set.bytes().u8().ok()).map_or(0, usize::from);
        let mut sample = TextureSample::new(texture, own_set);
        if let Some(input) = node.get("Coordinates").filter(|input| Self::connected(node, input).is_some()) {
            match self.input(node, &input) {
                Some([u @ Term { source: Operand::Uv(set), index: 0, .. }, v, ..])
                    if v.source == u.source && v.index == 1 =>
                {
                    sample.uv_set = set;
                    sample.scale = Vec2::new(u.scale, v.scale);
                    sample.offset = Vec2::new(u.offset, v.offset);
                }
                _ => drop(self.unknown.insert("computed texture coordinates".into())),
            }
        }
        Some(varying(Operand::Texel(Rc::new(sample))))
    }
}
