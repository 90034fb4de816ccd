//! JSON Schemas for editors, made from the very tables that the readers fill.

use std::collections::BTreeMap;

use schemars::{Schema, json_schema, schema_for};

use crate::read_actor::WrittenActor;
use crate::read_settings::WrittenSettings;

pub fn actor_schema() -> Schema {
    schema_for!(WrittenActor)
}

pub fn settings_schema() -> Schema {
    schema_for!(WrittenSettings)
}

/// The readers only warn of an unknown field, but an editor should mark it.
pub(crate) fn table(fields: Vec<(&str, Schema)>, required: &[&str]) -> Schema {
    let fields = fields.into_iter().map(|(name, schema)| (name.trim_start_matches("r#"), schema));
    let properties: BTreeMap<&str, Schema> = fields.chain([("$schema", json_schema!({ "type": "string" }))]).collect();
    json_schema!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}
