//! The instances of an instanced mesh component, which follow its properties.

use glam::{DAffine3, DMat4};
use wpd_world::InstanceData;

use super::templates::Layers;
use crate::package::Properties;
use crate::{Fault, Gap, Result};

const MATRIX_SIZE: usize = 128;

/// Relative to the component. One that has none of its own has those of its template, as in a packed level.
pub(super) fn read(layers: &Layers) -> Result<(Vec<DAffine3>, InstanceData)> {
    let keeps_bounds = layers.flag("bComputeBoundsOnceForGame").unwrap_or(false);
    for layer in &layers.0 {
        // Painted vertices and built lighting come first, in layouts that are not known.
        let cause = "the instances of a component are stored in an unknown layout";
        let unknown = |_| Fault::gap(Gap::Component, cause).at(&layer.package.file);
        let (instances, values) = stored(layer, keeps_bounds).map_err(unknown)?;
        if !instances.is_empty() {
            let width = values.len() / instances.len();
            let is_whole =
                width > 0 && width * instances.len() == values.len() && values.iter().all(|it| it.is_finite());
            let data = is_whole.then(|| InstanceData { layout: vec![("custom".into(), width)], values });
            return Ok((instances, data.unwrap_or_default()));
        }
    }
    Ok(Default::default())
}

fn stored(layer: &Properties, keeps_bounds: bool) -> Result<(Vec<DAffine3>, Vec<f32>)> {
    let mut cursor = layer.rest();
    let versions = layer.package.summary.versions;
    let _guid = cursor.flag()?.then(|| cursor.guid()).transpose()?;
    let _modified_properties = (versions.modified_properties >= 4).then(|| cursor.packed(28)).transpose()?;
    let _bounds_are_cooked = keeps_bounds && cursor.flag()?;
    let _lods = cursor.packed(23)?;
    let _ = versions.fortnite_main >= 166 && cursor.flag()?;
    let _is_cooked = cursor.flag()?;
    if versions.fortnite_main >= 115 && !cursor.flag()? {
        return Ok(Default::default());
    }
    if cursor.size()? != MATRIX_SIZE {
        return Err(Fault::damage("an instance is no matrix"));
    }
    // Its rows are the axes, as glam's columns are.
    let matrix = |bytes: &[u8; MATRIX_SIZE]| DAffine3::from_mat4(DMat4::from_cols_array(&bytemuck::cast(*bytes)));
    let instances = cursor.packed(MATRIX_SIZE)?.as_chunks().0.iter().map(matrix).collect();
    cursor.skip(4)?;
    Ok((instances, bytemuck::pod_collect_to_vec(cursor.packed(4)?)))
}
