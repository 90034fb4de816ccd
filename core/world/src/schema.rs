//! JSON Schemas for editors, made from the very tables that the readers fill.

use std::collections::BTreeMap;

use schemars::{Schema, json_schema};

/// A field of a table, as its reader declares it.
pub(crate) struct FieldDoc {
    pub(crate) identifier: &'static str,
    pub(crate) description: &'static str,
    /// It is as it would be written in the file.
    pub(crate) example: &'static str,
}

impl FieldDoc {
    pub(crate) fn name(&self) -> &'static str {
        self.identifier.trim_start_matches("r#")
    }
}

/// The readers only warn of an unknown field, but an editor should mark it.
pub(crate) fn table<'a>(fields: impl Iterator<Item = (&'a FieldDoc, Schema)>, required: &[&str]) -> Schema {
    let mut properties = BTreeMap::from([("$schema", json_schema!({ "type": "string" }))]);
    for (field, mut schema) in fields {
        if !field.description.is_empty() {
            schema.insert("description".into(), field.description.trim().into());
        }
        properties.insert(field.name(), schema);
    }
    json_schema!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}
