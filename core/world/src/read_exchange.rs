//! Reads the `[[scene]]` and `[[export]]` tables.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use crate::any_case::AnyCase;
use crate::fields::{Positive, WorldPath, written_table};
use crate::report::Diagnostics;
use crate::{Export, ExportFormat, ExportOptions, Result, SceneFile};

written_table! {
    pub(crate) struct WrittenScene needs ["path"] { path: WorldPath, scale: Positive, depth: NonZeroU32 }
}

written_table! {
    pub(crate) struct WrittenExport needs ["path"] {
        path: String,
        format: AnyCase<ExportFormat>,
        instancing: bool,
        compress: bool,
        ktx2: bool,
        unreal_mrs: bool,
        server: bool,
        lods: bool,
    }
}

pub(crate) fn scenes(written: Vec<WrittenScene>, report: &mut Diagnostics) -> Result<Vec<SceneFile>> {
    let mut paths = BTreeSet::new();
    report.each("scene", written, |written, report| {
        let path = written.path.ok_or_else(|| report.at("path", "each `[[scene]]` needs a `path`"))?.0;
        if !paths.insert(path.clone()) {
            return Err(report.at("path", format!("two of `[[scene]]` name {path}")));
        }
        Ok(SceneFile { path, scale: written.scale.map_or(1.0, |scale| scale.0), depth: written.depth.map(u32::from) })
    })
}

pub(crate) fn exports(written: Vec<WrittenExport>, report: &mut Diagnostics) -> Result<Vec<Export>> {
    let mut paths = BTreeSet::new();
    report.each("export", written, |written, report| {
        let path = written.path.filter(|path| !path.is_empty()).map(|path| path.replace('\\', "/"));
        let path = path.ok_or_else(|| report.at("path", "each `[[export]]` needs a `path`"))?;
        if path.contains(char::is_control) {
            return Err(report.at("path", crate::text::LONE_BACKSLASH));
        }
        if !paths.insert(path.clone()) {
            return Err(report.at("path", format!("two of `[[export]]` name {path}")));
        }
        let options = ExportOptions {
            format: written.format.map(|named| named.0).unwrap_or_default(),
            instancing: written.instancing.unwrap_or(false),
            compress: written.compress.unwrap_or(false),
            ktx2: written.ktx2.unwrap_or(false),
            unreal_mrs: written.unreal_mrs.unwrap_or(false),
            server: written.server.unwrap_or(false),
            lods: written.lods.unwrap_or(false),
            overwrite: false,
        };
        Ok(Export { path, options })
    })
}
