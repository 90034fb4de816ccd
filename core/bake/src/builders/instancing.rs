//! Draws the source meshes themselves, one batch for each model and handedness.

use glam::{DAffine3, DMat3, DQuat, DVec3};
use wpd_base::Bounds;
use wpd_scene::{Instance, Library};

use super::{Output, kept_materials};
use crate::MinimumSize;
use crate::copies::Copies;
use crate::workshop::Result;

pub(super) fn build(meshes: &[Copies], minimum: MinimumSize, library: &Library, output: &mut Output) -> Result<()> {
    let mut sheared = Vec::new();
    for copies in meshes {
        let Some(bounds) = copies.model.bounds() else { continue };
        let (mut batches, mut rest) = ([Vec::new(), Vec::new()], Vec::new());
        for transform in &copies.transforms {
            if is_too_small(&bounds, transform, minimum) {
                output.report.culled += 1;
                continue;
            }
            let mirrored = transform.matrix3.determinant() < 0.0;
            // The batch's node mirrors x, so the instance is what remains.
            let unmirrored = DAffine3::from_scale(DVec3::new(if mirrored { -1.0 } else { 1.0 }, 1.0, 1.0)) * *transform;
            match decompose(&unmirrored) {
                Some(instance) => batches[usize::from(mirrored)].push(instance),
                None => rest.push(*transform),
            }
        }
        for (batch, mirrored) in batches.iter().zip([false, true]).filter(|(batch, _)| !batch.is_empty()) {
            output.add_instances(&copies.model, batch, mirrored);
        }
        sheared.extend((!rest.is_empty()).then(|| copies.with_transforms(rest)));
    }
    // A glTF instance cannot shear, so such copies become plain triangles.
    kept_materials::merge(&sheared, library, output)
}

/// By the model's own box, scaled, so that turning an instance never drops it.
fn is_too_small(bounds: &Bounds, transform: &DAffine3, minimum: MinimumSize) -> bool {
    let linear = transform.matrix3;
    let size = bounds.size() * DVec3::new(linear.x_axis.length(), linear.y_axis.length(), linear.z_axis.length());
    let largest_face = (size.x * size.y).max(size.y * size.z).max(size.z * size.x);
    size.max_element() < minimum.extent || largest_face < minimum.area || size.element_product() < minimum.volume
}

fn decompose(transform: &DAffine3) -> Option<Instance> {
    let axes = [transform.matrix3.x_axis, transform.matrix3.y_axis, transform.matrix3.z_axis];
    let [x, y, z] = [axes[0].try_normalize()?, axes[1].try_normalize()?, axes[2].try_normalize()?];
    let square = [x.dot(y), y.dot(z), z.dot(x)].iter().all(|cosine| cosine.abs() < 1e-5);
    square.then(|| Instance {
        translation: transform.translation.as_vec3(),
        rotation: DQuat::from_mat3(&DMat3::from_cols(x, y, z)).normalize().as_quat(),
        scale: DVec3::from(axes.map(DVec3::length)).as_vec3(),
    })
}
