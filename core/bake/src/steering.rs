//! Bakes a recipe, by trial where it has a target.
//!
//! A proxy is made lighter or finer by baking it as if it were seen from another distance, which changes its triangles,
//! its texels and what is joined all together.

use crate::builders::bake_for_pixel;
use crate::context::{BakeContext, Result};
use crate::measure::SourceScene;
use crate::shape::SizeStep;
use crate::{BakeGoal, Baked, Builder, LandscapeOptions, Recipe};

/// These are in half octaves of the pixel's size.
const FINEST: i32 = -2;
const COARSEST: i32 = 7;
const MAX_SIZE_TRIALS: usize = 6;

pub fn bake(recipe: &Recipe, context: &BakeContext) -> Result<Baked> {
    let Some(BakeGoal { error, mesh_bytes }) = recipe.target else {
        return bake_for_pixel(recipe, recipe.pixel(), context);
    };
    let Some(limit) = error else { return within_size(recipe, recipe.pixel(), mesh_bytes, context) };
    let source = SourceScene::of(&recipe.sources, recipe.distance, context)?;
    let pictures = source.draw(recipe.distance, context)?;
    let trial = |half_octaves: i32| -> Result<Trial> {
        let pixel = recipe.pixel() * SizeStep::nearest(1.0).plus(half_octaves * SizeStep::PER_OCTAVE / 2).length();
        let baked = within_size(recipe, pixel, mesh_bytes, context)?;
        let (measurement, _) = pictures.compare(&[baked.artifact], context)?;
        let is_met = measurement.error <= limit && (!measurement.has_visible_losses() || half_octaves <= 0);
        Ok(Trial { error: measurement.error, is_met, baked: Baked { measurement: Some(measurement), ..baked } })
    };

    let mut best = trial(0)?;
    if !best.is_met {
        for step in (FINEST..0).rev() {
            let finer = trial(step)?;
            if finer.is_met {
                return Ok(finer.baked);
            }
            if finer.error < best.error {
                best = finer;
            }
        }
        return Ok(best.baked);
    }
    let mut met = 0;
    let mut missed = COARSEST + 1;
    while missed - met > 1 {
        let middle = (met + missed) / 2;
        let coarser = trial(middle)?;
        if !coarser.is_met {
            missed = middle;
            continue;
        }
        met = middle;
        if coarser.baked.report.proxy.bytes() < best.baked.report.proxy.bytes() {
            best = coarser;
        }
    }
    Ok(best.baked)
}

struct Trial {
    baked: Baked,
    error: f32,
    is_met: bool,
}

/// Lowers the cap on triangles until the mesh has at most `limit` bytes, or can get no smaller.
fn within_size(recipe: &Recipe, pixel: f32, limit: Option<u64>, context: &BakeContext) -> Result<Baked> {
    let mut baked = bake_for_pixel(recipe, pixel, context)?;
    let Some(limit) = limit else { return Ok(baked) };
    for _ in 0..MAX_SIZE_TRIALS {
        let cost = baked.report.proxy;
        if cost.mesh_bytes <= limit {
            break;
        }
        let cap = (0.97 * cost.triangles as f64 * limit as f64 / cost.mesh_bytes as f64) as usize;
        baked = bake_for_pixel(&with_cap(recipe, cap.max(1)), pixel, context)?;
    }
    Ok(baked)
}

fn with_cap(recipe: &Recipe, cap: usize) -> Recipe {
    let mut capped = recipe.clone();
    if let Builder::Simplify(reduction, _) | Builder::Approximate(reduction, _) = &mut capped.builder {
        reduction.max_triangles = Some(cap);
    }
    capped.landscape = recipe.landscape.map(|options| LandscapeOptions { max_triangles: Some(cap), ..options });
    capped
}
