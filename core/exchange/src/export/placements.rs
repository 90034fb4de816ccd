//! The part of the manifest from which a game places its own things.
//!
//! It lies beside the fields of [`Manifest`], since programs that build that public type would break if it grew.

use glam::DMat4;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use wpd_streaming::Manifest;
use wpd_world::Actor;

use super::landscapes::WrittenTile;

/// An exported world.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Manifest")]
pub(crate) struct WholeManifest<'a> {
    #[serde(flatten)]
    pub(super) manifest: &'a Manifest,
    /// The actors that have no mesh, or that have extras or a light.
    #[schemars(with = "Option<Vec<ActorPose>>")]
    pub(super) placements: &'a [ActorPose],
    /// An export for a server or for Unreal has none.
    #[schemars(with = "Option<Vec<WrittenTile>>")]
    pub(super) landscapes: &'a [WrittenTile],
}

/// Where an actor stands, and what its editor says of it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Placement")]
pub struct ActorPose {
    guid: String,
    label: String,
    /// The name of the cell that it streams in.
    cell: String,
    /// It leads to world space, column by column.
    matrix: [f64; 16],
    /// Its custom properties.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    extras: Option<Value>,
    /// It is as in glTF's KHR_lights_punctual, and shines along the actor's -Z.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    light: Option<Value>,
}

impl ActorPose {
    /// None for an actor that is no more than its meshes, and for one that is only for the editor.
    pub fn of(actor: &Actor, label: &str, cell: &str) -> Option<Self> {
        let data = actor.game_data();
        let parsed = |text: &Option<Box<str>>| serde_json::from_str(text.as_deref()?).ok();
        let is_listed = (data.is_some() || actor.components.is_empty()) && !actor.streaming().declared.editor_only;
        if !is_listed {
            return None;
        }
        let extras = data.and_then(|data| parsed(&data.extras));
        let light = data.and_then(|data| parsed(&data.light));
        let matrix = DMat4::from(actor.transform).to_cols_array();
        Some(Self { guid: actor.guid.to_string(), label: label.into(), cell: cell.into(), matrix, extras, light })
    }
}
