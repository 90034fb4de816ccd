//! Merging and simplifying for layers that keep the source materials: one draw for each material.

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::DAffine3;
use wpd_base::Digest;
use wpd_scene::{Geometry, Library, Mesh, Model, Primitive, UvFormat};

use super::Output;
use crate::Reduction;
use crate::context::{BakeContext, Memo, Result, key};
use crate::copies::{Copies, scale_of};
use crate::shape::{SeamedCopy, Seams, SizeStep, collapse_with_attributes};

/// Beyond this, parts that can be seen may have been deleted.
const MAX_TRUSTED_ERROR_PIXELS: f32 = 3.0;

#[derive(Default)]
struct MergedDraws(BTreeMap<(Digest, [bool; 5]), Primitive>);

impl MergedDraws {
    fn add(&mut self, model: &Model, geometries: &[Geometry], transforms: &[DAffine3]) {
        for (stored, geometry) in model.primitives.iter().zip(geometries).filter(|(_, kept)| !kept.indices.is_empty()) {
            let draw = self.0.entry((Digest::of(&stored.material), geometry.attributes()));
            let draw =
                draw.or_insert_with(|| Primitive { geometry: Geometry::default(), material: stored.material.clone() });
            let geometry = geometry.optimised();
            transforms.iter().for_each(|transform| draw.geometry.append(&geometry, transform));
        }
    }

    fn write(self, output: &mut Output) {
        output.add_primitives(&self.0.into_values().collect::<Vec<_>>(), Vec::new(), UvFormat::Float);
    }
}

pub(super) fn merge(meshes: &[Copies], library: &Library, output: &mut Output) -> Result<()> {
    super::check_merged_size(meshes.iter().map(Copies::triangles).sum())?;
    let mut draws = MergedDraws::default();
    for copies in meshes {
        draws.add(&copies.model, &library.mesh(&copies.model)?.0, &copies.transforms);
        output.charge_with_materials(copies, copies.triangles() as usize);
    }
    draws.write(output);
    Ok(())
}

impl Memo for Mesh {}

/// The copies of one model that are simplified alike.
struct ModelCopies {
    step: SizeStep,
    copies: Copies,
    seams: Option<Seams>,
}

/// `error` is in metres.
fn groups(meshes: &[Copies], error: f32) -> Vec<ModelCopies> {
    let each = meshes.iter().flat_map(|copies| {
        copies.transforms.iter().map(|transform| SeamedCopy { model: &copies.model, transform, detail: copies.detail })
    });
    let mut seams = Seams::of_all(&each.collect::<Vec<_>>(), error).into_iter();
    let mut groups = Vec::new();
    for copies in meshes {
        let mut alike: BTreeMap<(SizeStep, Option<Digest>), ModelCopies> = BTreeMap::new();
        for (transform, seams) in copies.transforms.iter().zip(&mut seams) {
            let step = SizeStep::below(error / (scale_of(transform) * copies.detail));
            let group = alike.entry((step, seams.as_ref().map(|seams| seams.key)));
            let group =
                group.or_insert_with(|| ModelCopies { step, copies: copies.with_transforms(Vec::new()), seams });
            group.copies.transforms.push(*transform);
        }
        groups.extend(alike.into_values());
    }
    groups
}

/// Gives every mesh the same error on screen, and raises that error until the cap is met.
pub(super) fn simplify(
    meshes: &[Copies],
    reduction: Reduction,
    pixel: f32,
    context: &BakeContext,
    output: &mut Output,
) -> Result<()> {
    let groups = groups(meshes, reduction.error_pixels * pixel);
    let attempt = |coarser: i32| {
        let key = |ModelCopies { step, copies, seams }: &ModelCopies| {
            let layouts: Vec<_> = copies.model.primitives.iter().map(|primitive| &primitive.layout).collect();
            let seams = seams.as_ref().map(|seams| seams.key);
            key("simplified", &(copies.model.buffer, layouts, step.plus(coarser), seams))
        };
        context.memos_by_size(
            &groups,
            |it| it.copies.model.triangles(),
            key,
            |ModelCopies { step, copies, seams }| {
                let mesh = context.library.mesh(&copies.model)?;
                let error = step.plus(coarser).length();
                Ok(Mesh(mesh.0.iter().map(|it| collapse_with_attributes(it, error, seams.as_ref())).collect()))
            },
        )
    };
    let triangles = |simplified: &[Arc<Mesh>]| -> usize {
        simplified.iter().zip(&groups).map(|(mesh, group)| mesh.triangles() * group.copies.transforms.len()).sum()
    };
    // A mesh vanishes once the error exceeds its size, so only what has seams is left at the coarsest.
    let has_seams = groups.iter().any(|group| group.seams.is_some());
    let fewest = if has_seams { triangles(&attempt(i32::MAX)?) } else { 0 };
    if let Some(cap) = reduction.max_triangles.filter(|&cap| cap < fewest) {
        output.warn_of_seams(fewest, cap);
    }
    let cap = reduction.max_triangles.map_or(usize::MAX, |cap| cap.max(fewest));
    let fits = |simplified: &[Arc<Mesh>]| triangles(simplified) <= cap;

    let mut too_fine = -1;
    let mut coarser = 0;
    let mut best = attempt(0)?;
    if !fits(&best) {
        output.want_triangles(triangles(&best));
    }
    while !fits(&best) {
        too_fine = coarser;
        coarser = (coarser * 2).max(SizeStep::PER_OCTAVE);
        best = attempt(coarser)?;
    }
    while coarser - too_fine > 1 {
        let middle = (too_fine + coarser) / 2;
        match attempt(middle)? {
            simplified if fits(&simplified) => {
                coarser = middle;
                best = simplified;
            }
            _ => too_fine = middle,
        }
    }

    super::check_merged_size(triangles(&best) as u64)?;
    let mut draws = MergedDraws::default();
    for (simplified, ModelCopies { step, copies, .. }) in best.iter().zip(&groups) {
        if simplified.triangles() < copies.model.triangles() {
            let scale = copies.transforms.iter().map(scale_of).fold(0.0, f32::max);
            output.note_error(step.plus(coarser).length() * scale);
        }
        draws.add(&copies.model, &simplified.0, &copies.transforms);
        match simplified.triangles() {
            0 => output.report.culled += copies.transforms.len() as u64,
            each => output.charge_with_materials(copies, each * copies.transforms.len()),
        }
    }
    output.analysis.is_doubtful |= output.report.error > MAX_TRUSTED_ERROR_PIXELS * pixel;
    draws.write(output);
    Ok(())
}
