//! Sends each source to its builder, and writes what they make as one artifact.

mod budget;
mod instancing;
mod kept_materials;
mod output;
mod pieces;

use wpd_base::BlobKind;

use crate::copies::{self, Copies};
use crate::shape::Method;
use crate::workshop::{BakeError, Result, Workshop};
use crate::{Baked, Builder, MinimumSize, Recipe};
use output::Output;

pub fn bake(recipe: &Recipe, workshop: &Workshop) -> Result<Baked> {
    let library = workshop.library;
    let content = copies::gather(recipe, library)?;
    let mut output = Output::default();
    output.report.source_triangles = content.meshes.iter().map(Copies::triangles).sum();

    let (instanced, meshes): (Vec<_>, Vec<_>) = content.meshes.into_iter().partition(|copies| copies.force_instancing);
    instancing::build(&instanced, MinimumSize::default(), library, &mut output)?;
    let pixel = recipe.pixel();
    match recipe.builder {
        Builder::Instancing(minimum) => instancing::build(&meshes, minimum, library, &mut output)?,
        Builder::Merge(None) => kept_materials::merge(&meshes, library, &mut output)?,
        Builder::Merge(Some(textures)) => {
            let plan = pieces::Plan { method: Method::Exact, reduction: None, textures, pixel };
            pieces::build(&meshes, &plan, workshop, &mut output)?;
        }
        Builder::Simplify(reduction, None) => {
            let reduction = output.within_cap(reduction);
            kept_materials::simplify(&meshes, reduction, pixel, workshop, &mut output)?;
        }
        Builder::Simplify(reduction, Some(textures)) | Builder::Approximate(reduction, textures) => {
            let method =
                if matches!(recipe.builder, Builder::Simplify(..)) { Method::Collapse } else { Method::Voxels };
            let plan = pieces::Plan { method, reduction: Some(output.within_cap(reduction)), textures, pixel };
            pieces::build(&meshes, &plan, workshop, &mut output)?;
        }
    }

    workshop.check()?;
    let _span = tracing::info_span!("write artifact").entered();
    let (file, references, report) = output.finish(content.origin);
    let artifact = library.store.write(BlobKind::Glb, &file)?;
    Ok(Baked { artifact, sources: library.add_record(&recipe.sources)?, references, report })
}

/// Keeps a merged artifact within what a GLB file, and memory, can hold.
fn check_merged_size(meshes: &[Copies]) -> Result<()> {
    const MAX_TRIANGLES: u64 = 20_000_000;
    match meshes.iter().map(Copies::triangles).sum() {
        ..=MAX_TRIANGLES => Ok(()),
        triangles => Err(BakeError::Impossible(format!(
            "merging {triangles} triangles exceeds the limit of {MAX_TRIANGLES}; instance or simplify this layer"
        ))),
    }
}
