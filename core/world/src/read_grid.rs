//! Reads a `[[grid]]`, and the like fields of an `[[hlod_layer]]`.

use std::sync::Arc;

use glam::DVec3;
use serde::de::{Deserialize, Deserializer, Error};

use crate::fields::{Coordinate, Positive, inline_schema, written_table};
use crate::report::Diagnostics;
use crate::{Grid, Result, Settings};

written_table! {
    pub(crate) struct WrittenGrid needs ["name"] {
        name: String,
        cell_size: Positive,
        loading_range: Positive,
        origin: [Coordinate; 3],
        dimensions: Dimensions,
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Dimensions {
    is_3d: bool,
}

inline_schema!(Dimensions, { "enum": [2, 3] });

impl<'de> Deserialize<'de> for Dimensions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let count = u32::deserialize(deserializer)?;
        let known = matches!(count, 2 | 3).then_some(Self { is_3d: count == 3 });
        known.ok_or_else(|| D::Error::custom(format!("a grid has 2 or 3 dimensions, not {count}")))
    }
}

pub(crate) fn name(written: Option<&str>, table: &str, report: &Diagnostics) -> Result<Arc<str>> {
    match written.filter(|name| !name.is_empty()) {
        None => Err(report.at("name", format!("each `[[{table}]]` needs a `name`"))),
        Some(name) if name.contains(['/', '\\', ':']) => {
            Err(report.at("name", format!("the name `{name}` has a slash or colon")))
        }
        Some(name) => Ok(name.into()),
    }
}

impl WrittenGrid {
    /// What is not written comes from `base`.
    pub(crate) fn read(&self, name: Arc<str>, base: Option<&Grid>, report: &Diagnostics) -> Result<Grid> {
        let length = |field: &str, written: Option<Positive>, of_base: Option<f64>| {
            let missing = || report.at("name", format!("`{name}` needs a `{field}`"));
            written.map(|length| length.0).or(of_base.filter(|length| length.is_finite())).ok_or_else(missing)
        };
        let origin = self.origin.map(|origin| DVec3::from(origin.map(|coordinate| coordinate.0)));
        Ok(Grid {
            cell_size: length("cell_size", self.cell_size, base.map(|base| base.cell_size))?,
            loading_range: length("loading_range", self.loading_range, base.map(|base| base.loading_range))?,
            origin: origin.or(base.and_then(|base| base.origin)),
            is_3d: self.dimensions.map(|dimensions| dimensions.is_3d).or(base.and_then(|base| base.is_3d)),
            name,
        })
    }
}

/// One `world.toml` serves all of a project's maps, so what only changes one map's grid or layer is no error in another's.
pub(crate) fn is_for_another_map(name: &str, known: Vec<&str>, report: &mut Diagnostics) -> bool {
    let is_skipped = !known.is_empty() && !known.contains(&name);
    if is_skipped {
        report
            .warn("name", format!("`{name}` is ignored: it is not whole, and this map has only {}", known.join(", ")));
    }
    is_skipped
}

pub(crate) fn read(written: WrittenGrid, base: &Settings, report: &mut Diagnostics) -> Result<Option<Grid>> {
    let name = name(written.name.as_deref(), "grid", report)?;
    let known = base.grids.iter().map(|grid| &*grid.name);
    if written.cell_size.and(written.loading_range).is_none() && is_for_another_map(&name, known.collect(), report) {
        return Ok(None);
    }
    let base = base.grid(&name);
    written.read(name, base, report).map(Some)
}
