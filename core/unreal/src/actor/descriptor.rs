//! What World Partition knows of an actor without loading it. It lies in the head of the actor's file.

use base64::Engine;
use glam::{DQuat, DVec3};
use wpd_world::Guid;

use super::templates::Layers;
use crate::package::{Cursor, Object, Package, Properties, Versions};
use crate::project::short_name;
use crate::space::Pose;
use crate::{Fault, Result};

/// From this version on, a field that equals its class's default is left out.
const DELTAS: i32 = 88;
/// From this one on, the bounds count from the actor's transform, and that from its parent's.
const RELATIVE: i32 = 177;
const MAX_DATA_LAYERS: usize = 256;

pub(super) enum Extent {
    World {
        centre: DVec3,
        half: DVec3,
    },
    /// Places the cube from -1 to 1 on the actor.
    Relative(Pose),
}

pub(super) struct Descriptor {
    /// It is a name such as `StaticMeshActor`.
    pub(super) native_class: String,
    /// The path of its Blueprint's class.
    pub(super) blueprint: Option<String>,
    pub(super) guid: Guid,
    pub(super) label: String,
    /// None where it is not recorded, or counts from a parent.
    pub(super) world_pose: Option<Pose>,
    pub(super) extent: Option<Extent>,
    pub(super) spatially_loaded: Option<bool>,
    pub(super) grid: Option<String>,
    pub(super) editor_only: Option<bool>,
    pub(super) references: Vec<Guid>,
    pub(super) data_layers: Vec<String>,
    pub(super) hlod_relevant: Option<bool>,
    pub(super) hlod_layer: Option<String>,
    pub(super) parent: Option<Guid>,
    pub(super) content_bundle: Option<Guid>,
}

struct DescriptorReader<'a> {
    cursor: Cursor<'a>,
    versions: Versions,
}

fn named(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty() && text != "None")
}

impl<'a> DescriptorReader<'a> {
    fn optional<T>(&mut self, read: impl FnOnce(&mut Cursor<'a>) -> Result<T>) -> Result<Option<T>> {
        let is_there = self.versions.fortnite_main < DELTAS || self.cursor.u8()? != 0;
        is_there.then(|| read(&mut self.cursor)).transpose()
    }

    fn name(&mut self) -> Result<Option<String>> {
        Ok(self.optional(Cursor::text)?.and_then(named))
    }

    /// The Blueprint's, and the native one.
    fn classes(&mut self) -> Result<(Option<String>, String)> {
        let Self { cursor, versions } = self;
        if versions.main_stream >= 88 {
            let package = cursor.text()?;
            let class = cursor.text()?;
            let _ = cursor.text()?;
            let native = cursor.text()?;
            return Ok((named(package).map(|package| format!("{package}.{class}")), native));
        }
        let blueprint = (versions.fortnite_season >= 5).then(|| cursor.text()).transpose()?;
        Ok((blueprint.and_then(named), short_name(&cursor.text()?).into()))
    }

    fn rotation(&mut self) -> Result<DQuat> {
        Ok(DQuat::from_vec4(self.cursor.vector()?.extend(self.cursor.f64()?).normalize_or(DQuat::IDENTITY.into())))
    }

    fn pose(&mut self) -> Result<Pose> {
        Ok(Pose { rotation: self.rotation()?, translation: self.cursor.vector()?, scale: self.cursor.vector()? })
    }

    /// Where there are two, the first is the one that streaming goes by.
    fn extent(&mut self) -> Result<Option<Extent>> {
        match self.versions.fortnite_main {
            RELATIVE.. => {
                let translation = self.cursor.vector()?;
                let rotation = self.rotation()?;
                let scale = self.cursor.vector()?;
                let is_valid = self.cursor.flag()?;
                self.cursor.skip(84)?;
                Ok(is_valid.then_some(Extent::Relative(Pose { rotation, translation, scale })))
            }
            156.. => {
                let min = self.cursor.vector()?;
                let max = self.cursor.vector()?;
                let is_valid = self.cursor.u8()? != 0;
                self.cursor.skip(49)?;
                Ok(is_valid.then(|| Extent::World { centre: (min + max) / 2.0, half: (max - min) / 2.0 }))
            }
            96.. if !self.cursor.flag()? => Ok(None),
            _ => Ok(Some(Extent::World { centre: self.cursor.vector()?, half: self.cursor.vector()? })),
        }
    }
}

impl Descriptor {
    /// None for a package without an actor.
    pub(super) fn of(package: &Package) -> Result<Option<Self>> {
        let Some((path, encoded)) = package.registry_tag("ActorMetaData")? else { return Ok(None) };
        let bytes = base64::prelude::BASE64_STANDARD.decode(encoded);
        let bytes = bytes.map_err(|_| Fault::damage("its actor's descriptor is not Base64"))?;
        let mut cursor = Cursor::new(&bytes, 0);
        let versions = Versions::read(&mut cursor)?;
        Self::read(&mut DescriptorReader { cursor, versions }, short_name(&path)).map(Some)
    }

    /// What an actor's own properties say, for one that has no descriptor, or none that can be trusted.
    pub(super) fn of_properties(actor: &Object, properties: &Layers) -> Result<Self> {
        let word = |name: &str| properties.get(name)?.word().and_then(named);
        let guid = |name: &str| properties.get(name)?.guid();
        let data_layers = properties.get("DataLayerAssets").map_or(Vec::new(), |list| list.paths(MAX_DATA_LAYERS));
        Ok(Self {
            native_class: actor.class().into(),
            blueprint: actor.class_path().filter(|path| !path.starts_with("/Script/")),
            guid: guid("ActorGuid").ok_or_else(|| Fault::damage("its actor has no GUID"))?,
            label: word("ActorLabel").unwrap_or_else(|| actor.name()),
            world_pose: None,
            extent: None,
            spatially_loaded: properties.flag("bIsSpatiallyLoaded"),
            grid: word("RuntimeGrid"),
            editor_only: properties.flag("bIsEditorOnlyActor"),
            references: Vec::new(),
            data_layers: data_layers.into_iter().flatten().collect(),
            hlod_relevant: None,
            hlod_layer: properties.get("HLODLayer").and_then(|layer| layer.path()),
            parent: None,
            content_bundle: guid("ContentBundleGuid"),
        })
    }

    /// A field that a later release added would shift those after it, and these lie at both ends.
    pub(super) fn agrees_with(&self, actor: &Properties) -> bool {
        let guid = |name: &str| actor.get(name)?.guid();
        (Some(self.guid), self.content_bundle) == (guid("ActorGuid"), guid("ContentBundleGuid"))
            && actor.word("ActorLabel").is_none_or(|label| label == self.label)
            && actor.path("HLODLayer").is_none_or(|layer| Some(layer) == self.hlod_layer)
    }

    fn read(fields: &mut DescriptorReader, object_name: &str) -> Result<Self> {
        let Versions { main_stream, fortnite_season: season, fortnite_main: main, .. } = fields.versions;
        let _is_class_default = main >= DELTAS && fields.cursor.flag()?;
        let (blueprint, native_class) = fields.classes()?;
        let guid = fields.cursor.guid()?.ok_or_else(|| Fault::damage("its actor has no GUID"))?;
        let pose = (season >= 11).then(|| fields.pose()).transpose()?;
        let extent = fields.extent()?;
        let spatially_loaded = fields.optional(Cursor::flag)?;
        let grid = fields.name()?;
        let editor_only = fields.optional(Cursor::flag)?;
        let _runtime_only = (main >= 78).then(|| fields.optional(Cursor::flag)).transpose()?;
        let _obsolete = main_stream < 75 && fields.cursor.flag()?;
        let references = fields.cursor.list(Cursor::guid)?.into_iter().flatten().collect();
        let _editor_references = (main >= 98).then(|| fields.cursor.packed(16)).transpose()?;
        let _tags = (season >= 6).then(|| fields.optional(|cursor| cursor.list(Cursor::text))).transpose()?;
        let data_layers = fields.optional(|cursor| cursor.list(Cursor::text))?.unwrap_or_default();
        let _are_assets = (season >= 3).then(|| fields.optional(Cursor::flag)).transpose()?;
        let label =
            fields.optional(Cursor::text)?.filter(|label| !label.is_empty()).unwrap_or_else(|| object_name.into());
        let hlod_relevant = fields.optional(Cursor::flag)?;
        let hlod_layer = fields.optional(|cursor| match (named(cursor.text()?), main >= 99) {
            (path, false) => Ok(path),
            (package, true) => {
                let asset = cursor.text()?;
                let _sub_path = cursor.text()?;
                Ok(package.map(|package| format!("{package}.{asset}")))
            }
        })?;
        let _folder = fields.cursor.text()?;
        let parent = fields.cursor.guid()?;
        let _folder_guid = fields.cursor.guid()?;
        let _properties = (season >= 7).then(|| fields.cursor.list(|at| at.text().and(at.text()))).transpose()?;
        let content_bundle = if main >= 77 { fields.optional(Cursor::guid)?.flatten() } else { None };
        Ok(Self {
            native_class,
            blueprint,
            guid,
            label,
            world_pose: pose.filter(|_| main < RELATIVE || parent.is_none()),
            extent,
            spatially_loaded,
            grid,
            editor_only,
            references,
            data_layers: data_layers.into_iter().filter_map(named).collect(),
            hlod_relevant,
            hlod_layer: hlod_layer.flatten(),
            parent,
            content_bundle,
        })
    }
}
