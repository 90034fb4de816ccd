//! Reads a component's `instance_data`. Its layout is declared, never guessed from the first instance.

use crate::fields::{Coordinate, written_table};
use crate::report::Diagnostics;
use crate::{InstanceData, Result};

written_table! {
    pub(crate) struct WrittenData needs ["layout", "values"] { layout: Vec<WrittenField>, values: Vec<Vec<Coordinate>> }
}

written_table! {
    pub(crate) struct WrittenField needs ["name"] { name: String, width: usize }
}

pub(crate) fn read(written: WrittenData, instances: usize, report: &mut Diagnostics) -> Result<InstanceData> {
    let mut layout: Vec<(String, usize)> = Vec::new();
    let fields = written.layout.ok_or_else(|| report.at("layout", "`instance_data` needs a `layout`"))?;
    report.each("layout", fields, |field, report| {
        // It is spelled as glTF spells attributes.
        let name = field.name.unwrap_or_default().to_ascii_uppercase();
        let width = field.width.unwrap_or(1);
        let is_word = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_word || layout.iter().any(|(known, _)| *known == name) {
            return Err(report.at("name", "each field of a `layout` needs its own `name`, of letters, digits and _"));
        }
        if !(1..=4).contains(&width) {
            return Err(report.at("width", "a field's `width` is from 1 to 4"));
        }
        layout.push((name, width));
        Ok(())
    })?;
    let rows = written.values.unwrap_or_default();
    let width = layout.iter().map(|(_, width)| width).sum::<usize>();
    if rows.len() != instances || rows.iter().any(|row| row.len() != width) {
        return Err(report
            .at("values", format!("`values` needs a row of {width} numbers for each of the {instances} instances")));
    }
    Ok(InstanceData { layout, values: rows.iter().flatten().map(|value| value.0 as f32).collect() })
}
