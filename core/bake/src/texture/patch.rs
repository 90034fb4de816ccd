//! Bakes one rung's charts into a patch: a finished rectangle of each map, gutters and all.

use glam::UVec2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use wpd_base::Weigh;
use wpd_scene::{Material, Shader};

use super::Order;
use super::charts::Charts;
use super::gutters::{Window, flood};
use super::layout::{Frame, PatchLayout};
use super::project::{Coverage, Texel, project};
use super::tiles::{Subject, Tile};
use crate::shape::{Fill, Kind, Part};
use crate::workshop::{Memo, Result, Workshop};

/// One map of a patch.
#[derive(Serialize, Deserialize)]
pub(crate) enum Plane {
    Constant([u8; 4]),
    Texels(#[serde(with = "serde_bytes")] Vec<u8>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Patch {
    pub(crate) size: UVec2,
    /// Base colour, normal, packed and emissive.
    pub(crate) planes: [Plane; 4],
    /// The emission that a full byte stands for.
    pub(crate) brightest: f32,
    pub(crate) on_gpu: bool,
}

impl Weigh for Patch {
    fn weight(&self) -> usize {
        self.planes.iter().map(|plane| if let Plane::Texels(bytes) = plane { bytes.len() } else { 4 }).sum()
    }
}

impl Memo for Patch {}

impl Plane {
    pub(crate) fn of(texels: impl Iterator<Item = [u8; 4]> + Clone) -> Self {
        let first = texels.clone().next().unwrap_or_default();
        if texels.clone().all(|texel| texel == first) {
            return Self::Constant(first);
        }
        Self::Texels(texels.collect::<Vec<_>>().into_flattened())
    }
}

pub(crate) fn emission(material: &Material) -> f32 {
    if material.unlit { 1.0 } else { material.emissive.into_iter().fold(0.0, f32::max) }
}

pub(super) fn bake(order: &Order, charts: &Charts, layout: &PatchLayout, workshop: &Workshop) -> Result<Patch> {
    let (piece, rung) = (order.piece, order.rung());
    let part = Part::of(&piece.model, piece.fill, workshop.library)?;
    let shaders =
        piece.model.primitives.par_iter().map(|primitive| Ok(Shader::new(&primitive.material, workshop.library)?));
    let subject = Subject {
        part: &part,
        fill: piece.fill,
        rung,
        shaders: shaders.collect::<Result<_>>()?,
        brightest: piece.model.primitives.iter().map(|primitive| emission(&primitive.material)).fold(1.0, f32::max),
        reach: match rung.kind {
            // The error is a mean of sorts, and the surface may stray twice as far.
            Kind::Near => (rung.error * 2.0).max(piece.pixel.length() * 0.5),
            Kind::Exact | Kind::Cards(_) => f32::MAX,
        },
    };
    let _span = tracing::info_span!("patch").entered();
    let tiles: Vec<Tile> = (charts.0.par_iter().zip(&layout.frames).enumerate().with_min_len(16))
        .flat_map_iter(|(number, (chart, frame))| subject.tiles(number, chart, *frame))
        .collect();
    workshop.check()?;
    let from_gpu = workshop.gpu.map_or_else(|| vec![None; tiles.len()], |gpu| gpu.project(&subject, &tiles));
    let on_gpu = from_gpu.iter().any(Option::is_some);
    let rest = tiles.par_iter().zip(from_gpu).with_min_len(4);
    let projected: Vec<Vec<Texel>> = rest.map(|(tile, done)| done.unwrap_or_else(|| project(&subject, tile))).collect();

    let stride = layout.size.x as usize;
    let mut texels = vec![Texel::default(); stride * layout.size.y as usize];
    for (tile, projected) in tiles.iter().zip(projected) {
        let rows = Window { corner: tile.corner, size: tile.size, stride }.rows();
        rows.zip(projected.chunks(tile.size.x as usize)).for_each(|(row, values)| texels[row].copy_from_slice(values));
    }
    finish(&mut texels, layout, piece.fill);
    Ok(Patch { on_gpu, ..Patch::of(&texels, layout.size, piece.fill == Fill::Solid, subject.brightest) })
}

impl Patch {
    pub(crate) fn of(texels: &[Texel], size: UVec2, solid: bool, brightest: f32) -> Self {
        let opaque = |[x, y, z, _]: [u8; 4]| [x, y, z, u8::MAX];
        let planes = [
            Plane::of(texels.iter().map(|texel| if solid { opaque(texel.base_color) } else { texel.base_color })),
            Plane::of(texels.iter().map(|texel| opaque(texel.normal))),
            Plane::of(texels.iter().map(|texel| texel.packed)),
            Plane::of(texels.iter().map(|texel| texel.emissive)),
        ];
        Self { size, planes, brightest, on_gpu: false }
    }
}

fn finish(texels: &mut [Texel], layout: &PatchLayout, fill: Fill) {
    let stride = layout.size.x as usize;
    let around = |frame: &Frame| Window { corner: frame.corner - frame.gutter, size: frame.padded_size(), stride };
    let painted = |texel: &Texel| texel.is_at_least(Coverage::Painted);
    let paint = |from: &Texel, to: &mut Texel| {
        let [r, g, b, _] = from.base_color;
        *to = Texel { base_color: [r, g, b, to.base_color[3]], ..*from };
    };
    for window in layout.frames.iter().map(around) {
        if fill == Fill::CutOut {
            keep_coverage(texels, window);
            let mark = |from: &Texel, to: &mut Texel| {
                (to.base_color[3], to.normal[3]) = (from.base_color[3], Coverage::Bare as u8)
            };
            flood(texels, window, |texel| texel.is_at_least(Coverage::Bare), mark);
        }
        flood(texels, window, painted, paint);
    }
    // The space between frames, and any chart that found no source.
    if !flood(texels, Window { corner: UVec2::ZERO, size: layout.size, stride }, painted, paint) {
        let alpha = if fill == Fill::Solid { u8::MAX } else { 0 };
        let (base_color, normal) = ([128, 128, 128, alpha], [128, 128, 255, 255]);
        texels.fill(Texel { base_color, normal, packed: [255, 255, 0, 255], emissive: [0, 0, 0, 255] });
    }
}

/// Rescales alpha so that the test at one half keeps as much area as the source covers (Castaño 2010).
/// Otherwise sparse leaves and wire would vanish, and dense ones close up.
fn keep_coverage(texels: &mut [Texel], window: Window) {
    // Alpha as a renderer meets it: filtered, between the texels.
    let (mut counts, mut covered) = ([0u64; 256], 0);
    for row in window.rows().take(window.size.y as usize - 1) {
        for at in row.start..row.end - 1 {
            let quad = [at, at + 1, at + window.stride, at + window.stride + 1].map(|at| &texels[at]);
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
    for row in window.rows() {
        texels[row].iter_mut().for_each(|texel| texel.base_color[3] = rescaled(texel.base_color[3].into()) as u8);
    }
}
