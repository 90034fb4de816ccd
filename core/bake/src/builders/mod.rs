//! Sends each source to its builder, and writes what they make as one artifact.

mod allocation;
mod assembling;
mod breakdown;
mod budget;
mod cell;
mod clearance;
mod decal_fit;
mod draws;
mod handover;
mod instancing;
mod joining;
mod kept_materials;
mod neighbours;
mod output;
mod overlays;
mod pieces;
mod proxy;

use std::sync::Arc;

use crate::context::{BakeContext, BakeError, Result};
use crate::copies;
use crate::shape::Method;
use crate::stand_in::StandInOptions;
use crate::{BakeSource, BakeSources, Baked, Builder, MinimumSize, Recipe, SourceKind, landscape};
use neighbours::Neighbours;
use output::Output;
use proxy::{ProxyInputs, ProxyPlan};

/// None for a builder that bakes no atlas.
fn plan_of(recipe: &Recipe, pixel: f32) -> Option<ProxyPlan> {
    let (method, reduction, textures) = match recipe.builder {
        Builder::Merge(Some(textures)) => (Method::Exact, None, textures),
        Builder::Simplify(reduction, Some(textures)) => (Method::Collapse, Some(reduction), textures),
        Builder::Approximate(reduction, textures) => (Method::Voxels, Some(reduction), textures),
        Builder::Instancing(_) | Builder::Merge(None) | Builder::Simplify(_, None) => return None,
    };
    Some(ProxyPlan { method, reduction, textures, pixel, clusters: recipe.clusters })
}

/// `pixel` is in metres.
pub(crate) fn bake_for_pixel(recipe: &Recipe, pixel: f32, context: &BakeContext) -> Result<Baked> {
    let library = context.library;
    let mut plan = plan_of(recipe, pixel);
    let reduction = plan.as_ref().and_then(|plan| plan.reduction);
    let options = reduction.map(|reduction| StandInOptions { pixel, culls_hidden: reduction.cull_hidden });
    let mut content = copies::gather(&recipe.sources, recipe.distance, options, library)?;
    let mut output = Output::default();
    output.report.source = content.tally.cost();

    let has_meshes = !(content.meshes.is_empty() && content.baked.is_empty());
    let is_instancing = matches!(recipe.builder, Builder::Instancing(_));
    let mut tiles = std::mem::take(&mut content.tiles);
    let (forced, meshes): (Vec<_>, Vec<_>) =
        std::mem::take(&mut content.meshes).into_iter().partition(|copies| copies.force_instancing && !is_instancing);
    let mut placements = match &plan {
        Some(plan) => cell::placements(&meshes, plan.finest_detail(), plan.cube_pixels(), context)?,
        None if !is_instancing && !tiles.is_empty() => cell::placements(&meshes, pixel, 0.0, context)?,
        None => Vec::new(),
    };
    let neighbours = reduction.map(|_| Neighbours::among(&placements));
    if let Some((reduction, neighbours)) = reduction.zip(neighbours.as_ref()).filter(|_| !placements.is_empty()) {
        context.on_pool(|| joining::join_touching(&mut placements, neighbours, pixel, reduction.max_triangles));
    }
    overlays::assign(&mut placements, neighbours, &content.baked, &mut tiles, pixel, context)?;

    let mut ground = None;
    if let Some(mut options) = recipe.landscape.filter(|_| !tiles.is_empty()) {
        if has_meshes {
            options.max_triangles = options.max_triangles.map(|cap| cap / 2);
            options.textures.max_texels /= 2;
        }
        let built = landscape::build(&tiles, &options, pixel, context, &mut output.report.warnings)?;
        ground = Some(output.add_landscape(built, &tiles));
    }
    let ground_texels = output.texels();
    instancing::build(&forced, MinimumSize::default(), recipe.max_batch_instances, library, &mut output)?;

    let mut sources = recipe.sources.clone();
    match (recipe.builder, &mut plan) {
        _ if meshes.is_empty() && content.baked.is_empty() => {}
        (_, Some(plan)) => {
            let max_texels = plan.textures.max_texels;
            plan.textures.max_texels = max_texels.saturating_sub(ground_texels).max(max_texels / 2);
            plan.reduction = plan.reduction.map(|reduction| output.within_cap(reduction));
            if let Some(reduction) = plan.reduction {
                joining::join_crowds(&mut placements, reduction.max_triangles);
                overlays::join_decals_with_their_hosts(&mut placements);
            }
            let inputs =
                ProxyInputs { content: &content, placements: &placements, landscape: ground.as_ref(), plan, context };
            let stand_in = proxy::build(inputs, &mut output)?;
            sources.own.extend(stand_in.map(|it| BakeSource::anonymous(SourceKind::StandIn(Arc::new(it)), Vec::new())));
        }
        (Builder::Instancing(minimum), _) => {
            instancing::build(&meshes, minimum, recipe.max_batch_instances, library, &mut output)?
        }
        (Builder::Simplify(reduction, _), _) => {
            kept_materials::simplify(&meshes, output.within_cap(reduction), pixel, context, &mut output)?;
        }
        (Builder::Merge(_), _) => kept_materials::merge(&meshes, library, &mut output)?,
        (Builder::Approximate(..), None) => unreachable!("it always bakes an atlas"),
    }

    // Every save would leave more of them behind.
    content.child_meshes.iter().for_each(|mesh| mesh.forget_maps(library));
    if context.scratch.is_some() {
        content.child_meshes.iter().for_each(|mesh| mesh.forget_cut_patches(library));
    }
    // Without a stand-in the next level reads the same children, and with a target the next trial does.
    if context.scratch.is_some() && sources.stand_in().is_some() && recipe.target.is_none() {
        content.baked.iter().for_each(|copy| copy.part.unload_baked(library));
        content.inherited.iter().for_each(|&child| BakeSources::forget(child, library));
    }
    context.check()?;
    output.finish(content.origin, sources, context)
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
