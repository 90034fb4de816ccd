//! Sends each source to its builder, and writes what they make as one artifact.

mod budget;
mod enclosure;
mod instancing;
mod kept_materials;
mod output;
mod pieces;

use wpd_base::BlobKind;

use crate::copies;
use crate::shape::Method;
use crate::workshop::{BakeError, Result, Workshop};
use crate::{Baked, Builder, MinimumSize, Recipe, TextureOptions, landscape};
use output::Output;

pub fn bake(recipe: &Recipe, workshop: &Workshop) -> Result<Baked> {
    let library = workshop.library;
    let (content, pixel) = (copies::gather(&recipe.sources, recipe.distance, library)?, recipe.pixel());
    let mut output = Output::default();
    output.report.source = content.cost();

    if let Some(mut options) = recipe.landscape.filter(|_| !content.tiles.is_empty()) {
        if !content.meshes.is_empty() {
            options.max_triangles = options.max_triangles.map(|cap| cap / 2);
            options.textures.max_texels /= 2;
        }
        let (ground, error) = landscape::build(&content.tiles, &options, pixel, workshop, &mut output.report.warnings)?;
        output.note_error(error);
        output.add_primitives(&[ground]);
    }
    let ground_texels = output.texels();
    let plan = |method, reduction, textures: TextureOptions| {
        let max_texels = textures.max_texels.saturating_sub(ground_texels).max(textures.max_texels / 2);
        pieces::Plan { method, reduction, textures: TextureOptions { max_texels, ..textures }, pixel }
    };
    let is_instancing = matches!(recipe.builder, Builder::Instancing(_));
    let (forced, meshes): (Vec<_>, Vec<_>) =
        content.meshes.into_iter().partition(|copies| copies.force_instancing && !is_instancing);
    instancing::build(&forced, MinimumSize::default(), recipe.max_batch_instances, library, &mut output)?;
    match recipe.builder {
        _ if meshes.is_empty() => {}
        Builder::Instancing(minimum) => {
            instancing::build(&meshes, minimum, recipe.max_batch_instances, library, &mut output)?
        }
        Builder::Merge(None) => kept_materials::merge(&meshes, library, &mut output)?,
        Builder::Merge(Some(textures)) => {
            pieces::build(&meshes, &plan(Method::Exact, None, textures), workshop, &mut output)?
        }
        Builder::Simplify(reduction, None) => {
            kept_materials::simplify(&meshes, output.within_cap(reduction), pixel, workshop, &mut output)?;
        }
        Builder::Simplify(reduction, Some(textures)) | Builder::Approximate(reduction, textures) => {
            let method =
                if matches!(recipe.builder, Builder::Simplify(..)) { Method::Collapse } else { Method::Voxels };
            pieces::build(&meshes, &plan(method, Some(output.within_cap(reduction)), textures), workshop, &mut output)?;
        }
    }

    workshop.check()?;
    let _span = tracing::info_span!("write artifact").entered();
    let (file, references, report) = output.finish(content.origin);
    let artifact = library.store.write(BlobKind::Glb, &file)?;
    Ok(Baked { artifact, sources: library.add_record(&recipe.sources)?, references, report })
}

/// Keeps a merged artifact within what a GLB file, and memory, can hold.
fn check_merged_size(triangles: u64) -> Result<()> {
    const MAX_TRIANGLES: u64 = 20_000_000;
    match triangles {
        ..=MAX_TRIANGLES => Ok(()),
        triangles => Err(BakeError::Impossible(format!(
            "merging {triangles} triangles exceeds the limit of {MAX_TRIANGLES}; instance this layer, or simplify it with a `max_triangles`"
        ))),
    }
}
