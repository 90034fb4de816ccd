//! A chain of material instances, down to the material whose graph they set parameters of.

use glam::Vec4;

use super::graph::Parameters;
use crate::package::Properties;
use crate::{Project, Result};

pub(super) const DEFAULT: &str = "/Engine/EngineMaterials/DefaultMaterial";
const MAX_PARENTS: usize = 16;

pub(super) enum Base<'a> {
    Material(Properties),
    /// A glTF file.
    StandIn(&'a str),
    /// It has the path of the material that is not there.
    Unread(String),
}

pub(super) struct Chain<'a> {
    pub(super) base: Base<'a>,
    pub(super) parameters: Parameters,
    /// These are each instance's overrides of the material's settings, with the nearest first.
    overrides: Vec<Properties>,
}

/// The engine's plain materials are not in any project, and grey serves for them.
const PLAIN: [&str; 3] =
    ["/Engine/BasicShapes/BasicShapeMaterial", "/Engine/EngineMaterials/WorldGridMaterial", DEFAULT];

impl<'a> Chain<'a> {
    pub(super) fn read(path: &str, project: &Project<'a>) -> Result<Self> {
        let mut chain =
            Self { base: Base::Unread(path.into()), parameters: Parameters::default(), overrides: Vec::new() };
        for _ in 0..MAX_PARENTS {
            let Base::Unread(path) = &chain.base else { break };
            if let Some(file) = project.stand_in(path) {
                return Ok(Self { base: Base::StandIn(file), ..chain });
            }
            if PLAIN.iter().any(|plain| path.starts_with(plain)) {
                break;
            }
            let object = project.object(path, &["Material", "MaterialInstanceConstant"]);
            let Some(object) = project.tolerate(object)? else { break };
            let material = object.properties()?;
            chain.base = match object.class() {
                "Material" => Base::Material(material),
                _ => chain.add(&material).map(|()| Base::Unread(material.path("Parent").unwrap_or(DEFAULT.into())))?,
            };
        }
        Ok(chain)
    }

    /// What a nearer instance has set stands.
    fn add(&mut self, instance: &Properties) -> Result<()> {
        let name = |entry: &Properties| entry.fields("ParameterInfo")?.word("Name");
        let Parameters { values, textures, switches, .. } = &mut self.parameters;
        for entry in [instance.structs("ScalarParameterValues")?, instance.structs("VectorParameterValues")?].concat() {
            let number = entry.number("ParameterValue").map(|it| Vec4::splat(it as f32));
            let value = entry.get("ParameterValue").and_then(|value| value.color()).or(number);
            name(&entry).map(|name| values.entry(name).or_insert(value.unwrap_or(Vec4::ZERO)));
        }
        for entry in instance.structs("TextureParameterValues")? {
            name(&entry).zip(entry.path("ParameterValue")).map(|(name, path)| textures.entry(name).or_insert(path));
        }
        let editor_only = instance.of_object("EditorOnlyData")?;
        let of_editor = editor_only.as_ref().unwrap_or(instance).fields("StaticParameters");
        for set in instance.fields("StaticParametersRuntime").into_iter().chain(of_editor) {
            let entries = set.structs("StaticSwitchParameters")?;
            for entry in entries.iter().filter(|entry| entry.flag("bOverride") == Some(true)) {
                name(entry).map(|name| switches.entry(name).or_insert(entry.flag("Value").unwrap_or(false)));
            }
        }
        self.overrides.extend(instance.fields("BasePropertyOverrides"));
        Ok(())
    }

    /// The properties that decide one of the material's settings.
    pub(super) fn deciding(&self, setting: &str) -> Option<&Properties> {
        let overriding = self.overrides.iter().find(|it| it.flag(&format!("bOverride_{setting}")) == Some(true));
        overriding.or(if let Base::Material(material) = &self.base { Some(material) } else { None })
    }
}
