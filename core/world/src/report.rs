//! Gathers a reader's warnings, and gives each problem the line of the value that it is about.

use schemars::Schema;
use serde::{Deserialize, Deserializer};
use serde_ignored::Path;
use serde_json::Value;

use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::locate::PathStep;

/// One file gets no more, since finding a line takes another parse.
const MAX_WARNINGS: usize = 100;

pub(crate) struct Diagnostics<'a> {
    text: &'a str,
    /// It gives None if the text has no value at that path.
    line_of: fn(&str, &[PathStep]) -> Option<usize>,
    /// The path of the table that is being read.
    table: Vec<PathStep>,
    warnings: Vec<Diagnostic>,
}

/// Also returns the paths of the fields that `T` does not take.
pub(crate) fn deserialize_noting_unknown<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<(T, Vec<Vec<PathStep>>), D::Error> {
    let mut unknown: Vec<Vec<PathStep>> = Vec::new();
    let value = serde_ignored::deserialize(deserializer, |path| {
        let steps = steps_of(&path);
        // Each of a million instances may have the same one.
        let is_alike = |known: &Vec<PathStep>| known.len() == steps.len() && known.last() == steps.last();
        if unknown.len() < 10 * MAX_WARNINGS && !unknown.iter().rev().take(MAX_WARNINGS).any(is_alike) {
            unknown.push(steps);
        }
    })?;
    Ok((value, unknown))
}

fn steps_of(path: &Path) -> Vec<PathStep> {
    let (parent, step) = match path {
        Path::Root => return Vec::new(),
        Path::Seq { parent, index } => (parent, Some(PathStep::Index(*index))),
        Path::Map { parent, key } => (parent, Some(PathStep::Field(key.clone().into()))),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => (parent, None),
    };
    steps_of(parent).into_iter().chain(step).collect()
}

/// The schema of the value at `path`, where it is not null.
fn schema_at<'a>(schema: &'a Schema, path: &[PathStep]) -> &'a Value {
    let resolved = |node: &'a Value| {
        let present = node["anyOf"].get(0).unwrap_or(node);
        present["$ref"].as_str().and_then(|reference| schema.pointer(&reference[1..])).unwrap_or(present)
    };
    path.iter().fold(schema.as_value(), |node, step| {
        resolved(match step {
            PathStep::Field(name) => node["properties"].get(&**name).unwrap_or(&node["additionalProperties"]),
            PathStep::Index(_) => &node["items"],
        })
    })
}

/// The names of the fields that the table at `path` may have.
fn known_fields<'a>(schema: &'a Schema, path: &[PathStep]) -> Vec<&'a str> {
    let fields = schema_at(schema, path)["properties"].as_object();
    fields.into_iter().flat_map(|fields| fields.keys()).map(String::as_str).collect()
}

impl<'a> Diagnostics<'a> {
    pub(crate) fn new(text: &'a str, line_of: fn(&str, &[PathStep]) -> Option<usize>) -> Self {
        Self { text, line_of, table: Vec::new(), warnings: Vec::new() }
    }

    /// Runs `read` for the table that these steps lead to from the current one.
    pub(crate) fn within<T, const N: usize>(&mut self, steps: [PathStep; N], read: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.table.len();
        self.table.extend(steps);
        let value = read(self);
        self.table.truncate(depth);
        value
    }

    /// Reads each table of the list that the current table has in `field`.
    pub(crate) fn each<W, T>(
        &mut self,
        field: &'static str,
        tables: impl IntoIterator<Item = W>,
        mut read: impl FnMut(W, &mut Self) -> Result<T, Diagnostic>,
    ) -> Result<Vec<T>, Diagnostic> {
        let tables = tables.into_iter().enumerate();
        tables.map(|(index, table)| self.within([field.into(), index.into()], |report| read(table, report))).collect()
    }

    /// A diagnostic at a field of the current table or, if that is not written, at the table.
    pub(crate) fn at(&self, field: &'static str, message: impl Into<String>) -> Diagnostic {
        self.at_path(&[field.into()], message)
    }

    pub(crate) fn at_path(&self, steps: &[PathStep], message: impl Into<String>) -> Diagnostic {
        let path = [&self.table, steps].concat();
        let line = (0..=path.len()).rev().find_map(|length| (self.line_of)(self.text, &path[..length]));
        Diagnostic { line, message: message.into() }
    }

    pub(crate) fn warn(&mut self, field: &'static str, message: impl Into<String>) {
        self.warn_at_path(&[field.into()], message.into());
    }

    pub(crate) fn warn_at_path(&mut self, steps: &[PathStep], message: String) {
        if self.warnings.len() < MAX_WARNINGS && self.warnings.iter().all(|known| known.message != message) {
            self.warnings.push(self.at_path(steps, message));
        }
    }

    /// The schema also has the fields that are for other programs, which are read as nothing.
    pub(crate) fn warn_of_unknown(&mut self, path: &[PathStep], schema: &Schema) {
        let [table @ .., PathStep::Field(name)] = path else { return };
        let known = known_fields(schema, table);
        if !known.contains(&&**name) {
            let hint = did_you_mean(name, known.into_iter().filter(|&known| known != "$schema"));
            self.warn_at_path(path, format!("unknown field `{name}`{hint}"));
        }
    }

    /// A script writes null for a number that is NaN or infinite, so that is seldom meant as the default.
    pub(crate) fn warn_of_null_numbers(&mut self, value: &Value, schema: &Schema) {
        let mut inside =
            |step: PathStep, value| self.within([step], |report| report.warn_of_null_numbers(value, schema));
        match value {
            Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| inside(index.into(), item)),
            Value::Object(fields) => {
                fields.iter().for_each(|(name, it)| inside(PathStep::Field(name.clone().into()), it))
            }
            Value::Null => {
                let kinds = &schema_at(schema, &self.table)["type"];
                let kind = kinds.get(0).unwrap_or(kinds);
                let is_number = kind == "number" || kind == "integer";
                if let Some(PathStep::Field(name)) = self.table.last().filter(|_| is_number) {
                    let message = format!("`{name}` is null; give it a number, or leave it out for the default");
                    self.warn_at_path(&[], message);
                }
            }
            _ => {}
        }
    }

    pub(crate) fn into_warnings(self) -> Vec<Diagnostic> {
        self.warnings
    }
}
