//! Draws the source meshes themselves, in batches of a bounded size that say which actor each instance is.

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::{DAffine3, DMat3, DQuat, DVec3};
use serde::Serialize;
use wpd_base::{Bounds, Digest};
use wpd_scene::glb::BatchExtras;
use wpd_scene::{Batch, Instance, Library, Model};

use super::{Output, kept_materials};
use crate::MinimumSize;
use crate::context::Result;
use crate::copies::{Copies, Origin, scales_of};
use crate::shape::box_around;

/// Games may keep fingerprints. Raise it with any change to what a [`BatchKey`] holds, or to how it is encoded.
const FINGERPRINT_VERSION: u32 = 1;

/// All that instances must have in common to be drawn together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct BatchKey<'a> {
    /// It is a digest of the mesh and its material slots.
    model: Digest,
    mirrored: bool,
    cast_shadow: bool,
    layout: &'a [(String, usize)],
}

/// Each has its box, which holds its origin too.
type PlacedInstance<'a> = (Instance, &'a Origin, Bounds);

pub(super) fn build(
    meshes: &[Copies],
    minimum: MinimumSize,
    max_instances: usize,
    library: &Library,
    output: &mut Output,
) -> Result<()> {
    let mut batches = BTreeMap::<BatchKey, (&Arc<Model>, Vec<PlacedInstance>)>::new();
    let mut sheared = Vec::new();
    let mut unbatched = Vec::new();
    for copies in meshes {
        let Some(bounds) = copies.model.bounds() else { continue };
        let model = Digest::of(&*copies.model);
        let minimum = if copies.model.seams.is_empty() { minimum } else { MinimumSize::default() };
        let mut rest = Vec::new();
        for (transform, origin) in copies.transforms.iter().zip(&copies.origins) {
            if is_too_small(&bounds, transform, minimum) {
                output.report.culled += 1;
                output.note_error(bounds.placed(transform).size().length() as f32);
                continue;
            }
            let mirrored = transform.matrix3.determinant() < 0.0;
            // The batch's node mirrors x, so the instance is what remains.
            let unmirrored = DAffine3::from_scale(DVec3::new(if mirrored { -1.0 } else { 1.0 }, 1.0, 1.0)) * *transform;
            let (cast_shadow, layout) =
                origin.batching.as_deref().map_or((true, &[][..]), |own| (own.cast_shadow, &own.layout));
            let key = BatchKey { model, mirrored, cast_shadow, layout };
            let Some(instance) = decompose(&unmirrored) else {
                unbatched.extend(origin.actor);
                rest.push(*transform);
                continue;
            };
            let with_origin = Bounds { min: bounds.min.min(DVec3::ZERO), max: bounds.max.max(DVec3::ZERO) };
            let (_, placed) = batches.entry(key).or_insert((&copies.model, Vec::new()));
            placed.push((instance, origin, with_origin.placed(transform)));
        }
        let instances = copies.transforms.iter().filter(|it| !is_too_small(&bounds, it, minimum)).count() - rest.len();
        if instances > 0 {
            output.charge_with_materials(copies, instances * copies.model.triangles());
        }
        sheared.extend((!rest.is_empty()).then(|| copies.with_transforms(rest)));
    }
    for (key, (model, placed)) in batches {
        split(placed, max_instances.max(1)).iter().for_each(|placed| output.add_instances(model, key.batch(placed)));
    }
    if let Some(first) = unbatched.first() {
        let count = unbatched.len();
        output.warn(format!("an instance cannot shear, so {count} became plain triangles outside any batch, first of all in the actor {first}"));
    }
    kept_materials::merge(&sheared, library, output)
}

/// Into as few batches as the limit allows, each of neighbours so that it can be culled. Order is kept within each.
fn split(placed: Vec<PlacedInstance>, limit: usize) -> Vec<Vec<PlacedInstance>> {
    let count = placed.len().div_ceil(limit);
    if count <= 1 {
        return vec![placed];
    }
    let (min, max) = box_around(placed.iter().map(|(instance, ..)| instance.translation));
    let along = |index: usize| placed[index].0.translation[(max - min).max_position()];
    let mut order: Vec<usize> = (0..placed.len()).collect();
    order.sort_by(|&a, &b| along(a).total_cmp(&along(b)));
    let (low, high) = order.split_at_mut((placed.len() * (count / 2)).div_ceil(count));
    let half = |indices: &mut [usize]| {
        indices.sort_unstable();
        split(indices.iter().map(|&index| placed[index]).collect(), limit)
    };
    [low, high].into_iter().flat_map(half).collect()
}

impl BatchKey<'_> {
    fn batch(&self, placed: &[PlacedInstance]) -> Batch {
        let row_width = self.layout.iter().map(|(_, width)| width).sum::<usize>();
        let mut data = Vec::new();
        let mut offset = 0;
        for (name, width) in self.layout {
            let rows = placed.iter().filter_map(|(_, origin, _)| Some((origin.batching.as_deref()?, origin.row)));
            let values = rows.flat_map(|(own, row)| &own.values[row * row_width + offset..][..*width]);
            data.push((name.clone(), values.copied().collect()));
            offset += width;
        }
        let runs = placed.chunk_by(|a, b| a.1.actor == b.1.actor && a.1.number + 1 == b.1.number);
        let actors: Vec<_> =
            runs.map(|run| (run[0].1.actor.map(|actor| actor.to_string()), run.len(), run[0].1.number)).collect();
        let bounds = Bounds::around(placed.iter().map(|(.., bounds)| *bounds)).expect("a batch has an instance");
        let fingerprint = format!("{FINGERPRINT_VERSION}-{:.32}", Digest::of(self).to_string());
        let extras = BatchExtras { batch: fingerprint, cast_shadow: self.cast_shadow, bounds, actors };
        let instances = placed.iter().map(|(instance, ..)| *instance).collect();
        Batch { instances, mirrored: self.mirrored, data, extras }
    }
}

/// It goes by the model's own box, scaled, so that turning an instance never drops it.
fn is_too_small(bounds: &Bounds, transform: &DAffine3, minimum: MinimumSize) -> bool {
    let size = bounds.size() * scales_of(transform);
    let largest_face = (size.x * size.y).max(size.y * size.z).max(size.z * size.x);
    size.max_element() < minimum.extent || largest_face < minimum.area || size.element_product() < minimum.volume
}

fn decompose(transform: &DAffine3) -> Option<Instance> {
    let x = transform.matrix3.x_axis.try_normalize()?;
    let y = transform.matrix3.y_axis.try_normalize()?;
    let z = transform.matrix3.z_axis.try_normalize()?;
    if ![x.dot(y), y.dot(z), z.dot(x)].iter().all(|cosine| cosine.abs() < 1e-5) {
        return None;
    }
    let rotation = DQuat::from_mat3(&DMat3::from_cols(x, y, z)).normalize().as_quat();
    Some(Instance { translation: transform.translation.as_vec3(), rotation, scale: scales_of(transform).as_vec3() })
}
