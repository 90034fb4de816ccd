//! Reads a `[[grid]]`, and the like fields of an `[[hlod_layer]]`.

use std::sync::Arc;

use glam::DVec3;
use serde::Deserialize;

use crate::fields::{Coordinate, Positive, Report, inline_schema, written_table};
use crate::{Diagnostic, Grid};

written_table! {
    pub(crate) struct WrittenGrid needs ["name", "cell_size", "loading_range"] {
        name: String,
        cell_size: Positive,
        loading_range: Positive,
        origin: [Coordinate; 3],
        dimensions: Dimensions,
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "u32")]
pub(crate) struct Dimensions {
    is_3d: bool,
}

inline_schema!(Dimensions, { "enum": [2, 3] });

impl TryFrom<u32> for Dimensions {
    type Error = String;

    fn try_from(count: u32) -> Result<Self, String> {
        matches!(count, 2 | 3)
            .then_some(Self { is_3d: count == 3 })
            .ok_or(format!("a grid has 2 or 3 dimensions, not {count}"))
    }
}

pub(crate) struct GridFields {
    pub(crate) name: Arc<str>,
    pub(crate) cell_size: Option<Positive>,
    pub(crate) loading_range: Option<Positive>,
    pub(crate) origin: Option<[Coordinate; 3]>,
    pub(crate) dimensions: Option<Dimensions>,
}

pub(crate) fn name(written: Option<String>, table: &str, report: &Report) -> Result<Arc<str>, Diagnostic> {
    match written.filter(|name| !name.is_empty()) {
        None => Err(report.at(table, format!("each `[[{table}]]` needs a `name`"))),
        Some(name) if name.contains(['/', '\\', ':']) => {
            Err(report.at(&name, format!("the name `{name}` has a slash or colon")))
        }
        Some(name) => Ok(name.into()),
    }
}

impl GridFields {
    pub(crate) fn read(self, report: &Report) -> Result<Grid, Diagnostic> {
        let name = &self.name;
        let missing = |field: &str| report.at(&format!("name = \"{name}\""), format!("`{name}` needs a `{field}`"));
        Ok(Grid {
            cell_size: self.cell_size.ok_or_else(|| missing("cell_size"))?.0,
            loading_range: self.loading_range.ok_or_else(|| missing("loading_range"))?.0,
            origin: self.origin.map(|origin| DVec3::from(origin.map(|coordinate| coordinate.0))),
            is_3d: self.dimensions.map(|dimensions| dimensions.is_3d),
            name: self.name,
        })
    }
}

pub(crate) fn read(written: WrittenGrid, report: &mut Report) -> Result<Grid, Diagnostic> {
    written.warn_of_unknown(report);
    let WrittenGrid { cell_size, loading_range, origin, dimensions, .. } = written;
    GridFields { name: name(written.name, "grid", report)?, cell_size, loading_range, origin, dimensions }.read(report)
}
