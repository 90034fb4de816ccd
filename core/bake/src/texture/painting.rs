//! Paints an LOD's charts from its sources, each at the size that its detail is worth.

use glam::UVec2;
use wpd_base::parallel;
use wpd_scene::Shader;

use super::charts::{Chart, Charts};
use super::gutters::{flood, rows};
use super::layout::{Density, Frame};
use super::project::project;
use super::resolution::{Reduced, reduce};
use super::subject::PatchSource;
use super::texel::{Coverage, Texel};
use super::tiles::TexelTile;
use super::{ChartImage, Patch, PatchRequest};
use crate::context::{BakeContext, Result};
use crate::shape::Fill;

/// A patch that is to be baked.
pub(super) struct Painting<'a> {
    pub(super) request: &'a PatchRequest<'a>,
    pub(super) charts: &'a Charts,
    pub(super) density: Density,
}

/// Charts, and what is to be drawn on them.
pub(super) struct Projection<'a> {
    pub(super) subject: PatchSource<'a>,
    pub(super) charts: &'a [Chart],
    /// Each chart has one.
    pub(super) sizes: Vec<UVec2>,
}

pub(super) struct Projected {
    pub(super) images: Vec<ChartImage>,
    /// Whether a GPU made any of them.
    pub(super) on_gpu: bool,
}

pub(super) fn bake(paintings: &[&Painting], tolerance: f32, context: &BakeContext) -> Result<Vec<Patch>> {
    let frames: Vec<_> = paintings.iter().map(|painting| painting.density.frames(painting.charts)).collect();
    let mut projections = Vec::new();
    for (Painting { request, charts, .. }, frames) in paintings.iter().zip(&frames) {
        let subject =
            PatchSource::new(request.lod, request.fill, &request.sources, request.min_reach, context.library)?;
        projections.push(Projection { subject, charts: &charts.0, sizes: frames.iter().map(|it| it.0.size).collect() });
    }
    let projected = draw(&projections, context)?.into_iter().zip(frames).zip(&projections);
    Ok(parallel::map(projected, 1, |((projected, frames), it)| patch_of(projected, frames, &it.subject, tolerance)))
}

/// Each frame comes with the area of its texels.
fn patch_of(projected: Projected, frames: Vec<(Frame, f32)>, subject: &PatchSource, tolerance: f32) -> Patch {
    let _span = tracing::info_span!("reduce charts").entered();
    let fill = subject.fill;
    let finish = |(mut image, (frame, texel_area)): (ChartImage, (Frame, f32))| {
        fill_gaps(&mut image, fill).then(|| {
            // Filtering would change how much of a cut-out passes the alpha test.
            let has_holes = fill == Fill::CutOut && image.texels.iter().any(|it| it.base_color[3] < u8::MAX);
            reduce(image, frame, texel_area, if has_holes { 0.0 } else { tolerance })
        })
    };
    let task = if subject.is_dense() { 1 } else { 8 };
    let reduced = parallel::map(projected.images.into_iter().zip(frames), task, finish);
    let is_unlit = subject.shaders().any(|shader| shader.material.unlit);
    Patch::of(with_blanks_filled(reduced, fill), is_unlit, tolerance > 0.0, projected.on_gpu)
}

pub(super) fn draw(projections: &[Projection], context: &BakeContext) -> Result<Vec<Projected>> {
    let _span = tracing::info_span!("patch").entered();
    let charts: Vec<(&Projection, usize)> =
        projections.iter().flat_map(|it| (0..it.charts.len()).map(move |number| (it, number))).collect();
    let is_any_dense = projections.iter().any(|it| it.subject.is_dense());
    let task = if is_any_dense { 1 } else { (charts.len() / 32).clamp(1, 8) };
    let tiles_of =
        |&(it, number): &(&Projection, usize)| it.subject.tiles(number, &it.charts[number], it.sizes[number]);
    let finish = |&(it, number): &(&Projection, usize), tiles: Vec<TexelTile>, from_gpu: Vec<Option<Vec<Texel>>>| {
        let on_gpu = from_gpu.iter().any(Option::is_some);
        let tiles_a_task = if it.subject.is_dense() { 1 } else { 2 };
        let unless_done = |(tile, done): (_, Option<_>)| done.unwrap_or_else(|| project(&it.subject, tile));
        let projected = parallel::map(tiles.iter().zip(from_gpu), tiles_a_task, unless_done);
        (chart_image(it.sizes[number], &tiles, projected), on_gpu)
    };
    let draw_on_cpu = |chart| {
        context.check()?;
        let tiles = tiles_of(chart);
        let undone = vec![None; tiles.len()];
        Ok(finish(chart, tiles, undone))
    };
    let drawn: Vec<Result<(ChartImage, bool)>> = match context.gpu {
        None => parallel::map(&charts, task, draw_on_cpu),
        Some(gpu) => {
            // A dense chart's lists of source triangles are large, so each goes before the next is made.
            let is_dense = |(it, _): &(&Projection, usize)| it.subject.is_dense();
            let for_gpu = |chart| if is_dense(chart) { Vec::new() } else { tiles_of(chart) };
            let tiles: Vec<Vec<TexelTile>> = parallel::map(&charts, task, for_gpu);
            context.check()?;
            let all = charts.iter().zip(&tiles).flat_map(|((it, _), own)| own.iter().map(|tile| (&it.subject, tile)));
            let mut from_gpu = gpu.project(&Vec::from_iter(all)).into_iter();
            let by_chart: Vec<Vec<_>> = tiles.iter().map(|own| from_gpu.by_ref().take(own.len()).collect()).collect();
            let complete = |((chart, tiles), done)| {
                if is_dense(chart) { draw_on_cpu(chart) } else { Ok(finish(chart, tiles, done)) }
            };
            parallel::map(charts.iter().zip(tiles).zip(by_chart), task, complete)
        }
    };
    let mut drawn = drawn.into_iter().collect::<Result<Vec<_>>>()?.into_iter();
    projections.iter().flat_map(|it| it.subject.shaders()).try_for_each(Shader::check)?;
    let projected = |projection: &Projection| {
        let (images, on_gpu): (_, Vec<bool>) = drawn.by_ref().take(projection.charts.len()).unzip();
        Projected { images, on_gpu: on_gpu.contains(&true) }
    };
    Ok(projections.iter().map(projected).collect())
}

/// `projected` has the texels of each tile.
fn chart_image(size: UVec2, tiles: &[TexelTile], mut projected: Vec<Vec<Texel>>) -> ChartImage {
    if tiles.first().is_some_and(|tile| tile.size == size) {
        return ChartImage { size, texels: projected.remove(0) };
    }
    let mut texels = vec![Texel::default(); size.element_product() as usize];
    for (tile, projected) in tiles.iter().zip(projected) {
        for (row, values) in rows(tile.corner, tile.size, size.x).zip(projected.chunks(tile.size.x as usize)) {
            texels[row].copy_from_slice(values);
        }
    }
    ChartImage { size, texels }
}

/// Gives every texel a value, and turns its [`Coverage`] into its presence. False if the chart found no source at all.
fn fill_gaps(image: &mut ChartImage, fill: Fill) -> bool {
    if fill == Fill::CutOut {
        keep_coverage(image);
    }
    if fill != Fill::Solid {
        let copy_alpha = |from: &Texel, to: &mut Texel| to.base_color[3] = from.base_color[3];
        flood(&mut image.texels, image.size, |texel| texel.is_at_least(Coverage::Bare), copy_alpha);
    }
    let copy_rest = |from: &Texel, to: &mut Texel| {
        let own = std::mem::replace(to, *from);
        to.base_color[3] = own.base_color[3];
        to.normal[3] = own.normal[3];
    };
    let is_painted = flood(&mut image.texels, image.size, |texel| texel.is_at_least(Coverage::Painted), copy_rest);
    for texel in &mut image.texels {
        texel.normal[3] = if texel.is_at_least(Coverage::Bare) { u8::MAX } else { 0 };
        texel.base_color[3] |= if fill == Fill::Solid { u8::MAX } else { 0 };
    }
    is_painted
}

/// A chart that found no source takes a colour of the one before it, which is usually near it.
fn with_blanks_filled(charts: Vec<Option<Reduced>>, fill: Fill) -> Vec<Reduced> {
    let middle = |chart: &Reduced| chart.image.texels[chart.image.texels.len() / 2];
    let grey = Texel { base_color: [128; 4], packed: [255, 255, 0, 255], ..Texel::default() };
    let mut last = charts.iter().flatten().next().map_or(grey, middle);
    let mut filled = Vec::with_capacity(charts.len());
    for chart in charts {
        last = chart.as_ref().map_or(last, middle);
        let [r, g, b, _] = last.base_color;
        let alpha = if fill == Fill::Solid { u8::MAX } else { 0 };
        let texel = Texel { base_color: [r, g, b, alpha], normal: [128, 128, 255, 0], ..last };
        let image = || ChartImage { size: UVec2::ONE, texels: vec![texel] };
        filled.push(chart.unwrap_or_else(|| Reduced { image: image(), frame: Frame::swatch(0.0), texel_area: 0.0 }));
    }
    filled
}

/// Rescales alpha so that the test at one half keeps as much area as the source covers (Castaño 2010).
/// Otherwise sparse leaves and wire would vanish, and dense ones close up.
fn keep_coverage(image: &mut ChartImage) {
    let width = image.size.x as usize;
    let texels = &mut image.texels;
    // Alpha as a renderer meets it: filtered, between the texels.
    let mut counts = [0u64; 256];
    let mut covered = 0;
    for row in rows(UVec2::ZERO, image.size - 1, image.size.x) {
        for at in row {
            let quad = [at, at + 1, at + width, at + width + 1].map(|at| &texels[at]);
            if quad.iter().all(|texel| texel.is_at_least(Coverage::Bare)) {
                let [a, b, c, d] = quad.map(|texel| usize::from(texel.base_color[3]));
                for [near, beside, also_beside, far] in [[a, b, c, d], [b, a, d, c], [c, a, d, b], [d, b, c, a]] {
                    counts[(9 * near + 3 * (beside + also_beside) + far) / 16] += 1;
                    covered += near as u64;
                }
            }
        }
    }
    let miss = |threshold: usize| (counts[threshold..].iter().sum::<u64>() * 255).abs_diff(covered);
    let threshold =
        (4..252).step_by(2).min_by_key(|&threshold| (miss(threshold), threshold.abs_diff(128))).unwrap_or(128);
    // Stretched away from whichever end is nearer, so that wholly clear and wholly solid stay so.
    let rescaled = |alpha: usize| match threshold {
        ..128 => (alpha * 128 / threshold).min(255),
        _ => 255usize.saturating_sub((255 - alpha) * 127 / (255 - threshold)),
    };
    texels.iter_mut().for_each(|texel| texel.base_color[3] = rescaled(texel.base_color[3].into()) as u8);
}
