//! Raises, lowers and paints a landscape tile along splines.
//!
//! A sample's result depends only on its place in the world, so neighbouring tiles agree along their edges.

use glam::{DAffine3, DVec2, DVec3, FloatExt, UVec2, Vec2, Vec3Swizzles};
use wpd_bake::{Terrain, Window};
use wpd_base::Bounds;
use wpd_scene::{Field, Library, to_byte};
use wpd_world::{PlacedRecord, Stroke};

use crate::curve::Path;
use crate::ground::{GroundHeights, samples_to_world};
use crate::{Result, Shaped};

/// Metres between the points of the line that stands for a curve, and the most that one segment has.
const LINE_STEP: f64 = 1.0;
const MAX_LINE_POINTS: f64 = 16_384.0;
/// Paint has a sample every so many metres, as far as the next two allow.
const PAINT_STEP: f64 = 0.5;
const MAX_PAINT_SAMPLES_A_QUAD: f64 = 4.0;
const MAX_PAINT_SIDE: f64 = 4096.0;
/// Paint fades out over this share of the falloff, since a verge is narrower than an embankment.
const PAINT_FALLOFF_SHARE: f64 = 0.5;

/// A point of a stroke, in the world.
#[derive(Clone, Copy)]
struct LinePoint {
    position: DVec3,
    /// Half of the width here.
    radius: f64,
    /// The rise for each metre across the ground.
    bank: DVec2,
}

/// Samples in rows and columns. The transform leads from a column, a height and a row to the world.
struct SampleGrid {
    size: UVec2,
    to_world: DAffine3,
}

/// What the nearest point of a stroke means for a sample.
#[derive(Clone, Copy)]
struct Nearest {
    /// Metres beyond the stroke's width. It is negative within.
    beyond: f64,
    height: f64,
}

pub(crate) fn sculpt(placed: &PlacedRecord, strokes: &[Stroke], library: &Library) -> Result<Shaped> {
    let mut terrain: Terrain = library.record(placed.record)?;
    let to_world = samples_to_world(&terrain, &placed.transform);
    let lines = strokes.iter().map(|stroke| Ok((stroke, lines_of(stroke, library)?))).collect::<Result<Vec<_>>>()?;
    if to_world.inverse().is_finite() {
        shape_heights(&mut terrain, &to_world, &lines, library)?;
        paint(&mut terrain, &to_world, &lines, library)?;
    }
    let mut shaped = Shaped::default();
    shaped.add_terrain(&terrain, DAffine3::IDENTITY, None, library)?;
    Ok(shaped)
}

/// A stroke, with the straight pieces that stand for it.
type Line<'a> = (&'a Stroke, Vec<[LinePoint; 2]>);

fn lines_of(stroke: &Stroke, library: &Library) -> Result<Vec<[LinePoint; 2]>> {
    let Stroke { segments, transform, edit, ground, .. } = stroke;
    let area = Bounds::around(segments.iter().map(|segment| segment.bounds(edit.reach()).placed(transform)));
    let ground = area.map(|area| GroundHeights::of(ground, &area, library)).transpose()?;
    let mut pieces = Vec::new();
    for path in segments.iter().map(Path::new) {
        let metres = path.length() * transform.matrix3.x_axis.length().max(transform.matrix3.z_axis.length());
        let count = (metres / LINE_STEP).ceil().clamp(1.0, MAX_LINE_POINTS) as usize;
        let point = |number: usize| {
            let station = path.station(number as f64 / count as f64);
            let left = transform.transform_vector3(station.axes(true).x_axis);
            let position = transform.transform_point3(station.position);
            let radius = 0.5 * edit.width * left.xz().length();
            let height = ground.as_ref().and_then(|ground| ground.mean_under(position, 2.0 * radius));
            let bank = left.xz() * left.y / left.xz().length_squared().max(1e-6);
            LinePoint { position: position.with_y(height.unwrap_or(position.y) - edit.depth), radius, bank }
        };
        let points: Vec<LinePoint> = (0..=count).map(point).collect();
        pieces.extend(points.windows(2).map(|pair| [pair[0], pair[1]]));
    }
    Ok(pieces)
}

impl SampleGrid {
    fn position(&self, index: usize, height: f32) -> DVec3 {
        let width = self.size.x as usize;
        self.to_world.transform_point3(DVec3::new((index % width) as f64, height.into(), (index / width) as f64))
    }

    /// Gives each sample that lies at most `reach` beyond the stroke's width, by its index.
    fn near(&self, pieces: &[[LinePoint; 2]], reach: f64) -> impl Iterator<Item = (usize, Nearest)> + use<> {
        let to_samples = self.to_world.inverse();
        let mut nearest: Vec<Option<Nearest>> = vec![None; self.size.element_product() as usize];
        for &[from, to] in pieces {
            let margin = from.radius.max(to.radius) + reach;
            let bounds =
                Bounds { min: from.position.min(to.position) - margin, max: from.position.max(to.position) + margin };
            let window = bounds.placed(&to_samples);
            let first = window.min.xz().floor().as_uvec2();
            let end = (window.max.xz().ceil() + 1.0).as_uvec2().min(self.size);
            let span = (to.position - from.position).xz();
            for index in (first.y..end.y).flat_map(|y| (first.x..end.x).map(move |x| (y * self.size.x + x) as usize)) {
                let offset = (self.position(index, 0.0) - from.position).xz();
                let share = (offset.dot(span) / span.length_squared().max(1e-12)).clamp(0.0, 1.0);
                let aside = offset - span * share;
                let radius = from.radius.lerp(to.radius, share);
                let beyond = aside.length() - radius;
                if beyond <= reach && nearest[index].is_none_or(|known| beyond < known.beyond) {
                    let bank = from.bank.lerp(to.bank, share).dot(aside.clamp_length_max(radius));
                    nearest[index] =
                        Some(Nearest { beyond, height: from.position.y.lerp(to.position.y, share) + bank });
                }
            }
        }
        nearest.into_iter().enumerate().filter_map(|(index, nearest)| Some((index, nearest?)))
    }
}

/// It is 1 up to the edge, and eases to 0 over the falloff.
fn strength(beyond: f64, falloff: f64) -> f64 {
    let left = (1.0 - beyond / falloff.max(1e-9)).clamp(0.0, 1.0);
    left * left * (3.0 - 2.0 * left)
}

/// The apron changes too, so that the normals agree with the neighbours'.
fn shape_heights(terrain: &mut Terrain, to_world: &DAffine3, lines: &[Line], library: &Library) -> Result<()> {
    let Window { field, first, scale, offset, .. } = terrain.heights;
    let field = library.field(field)?;
    let corner = DVec3::new(first.x.into(), 0.0, first.y.into());
    let grid = SampleGrid { size: field.size, to_world: *to_world * DAffine3::from_translation(-corner) };
    let samples = (0..field.size.y).flat_map(|y| (0..field.size.x).map(move |x| (x, y)));
    let mut heights: Vec<f32> = samples.map(|(x, y)| field.at(x, y) * scale + offset).collect();
    // The whole of each quad under the road must be level, so its far corners count as under it too.
    let margin = to_world.matrix3.x_axis.length().max(to_world.matrix3.z_axis.length());
    let mut has_changed = false;
    for (Stroke { edit, .. }, pieces) in lines {
        for (index, nearest) in grid.near(pieces, margin + edit.falloff) {
            let rise = (nearest.height - grid.position(index, heights[index]).y)
                * strength(nearest.beyond - margin, edit.falloff);
            let height = heights[index] + (rise / to_world.matrix3.y_axis.y) as f32;
            if height != heights[index] && height.is_finite() && if rise > 0.0 { edit.raises } else { edit.lowers } {
                heights[index] = height;
                has_changed = true;
            }
        }
    }
    if has_changed {
        let field = library.add_record(&Field::of_f32(field.size, &heights))?;
        terrain.heights = Window { field, scale: 1.0, offset: 0.0, ..terrain.heights };
        (terrain.lowest, terrain.highest) = terrain.heights.open(library)?.range(UVec2::ZERO, terrain.quads);
    }
    Ok(())
}

/// The first layer without weights takes what the others leave, so it is painted by taking theirs away.
fn paint(terrain: &mut Terrain, to_world: &DAffine3, lines: &[Line], library: &Library) -> Result<()> {
    let quad = to_world.matrix3.x_axis.length().max(to_world.matrix3.z_axis.length());
    let wanted =
        (quad / PAINT_STEP).min(MAX_PAINT_SAMPLES_A_QUAD).min(MAX_PAINT_SIDE / f64::from(terrain.quads.max_element()));
    let per_quad = terrain.weight_samples_a_quad().max(wanted as u32);
    // One more sample on each side serves the filter at the tile's edge.
    let size = terrain.quads * per_quad + 3;
    let to_tile = DAffine3::from_scale(DVec3::splat(1.0 / f64::from(per_quad)).with_y(1.0))
        * DAffine3::from_translation(DVec3::new(-1.0, 0.0, -1.0));
    let grid = SampleGrid { size, to_world: *to_world * to_tile };
    let mut dabs = Vec::new();
    for (Stroke { layer, edit, .. }, pieces) in lines {
        let Some(layer) = *layer else { continue };
        let falloff = (edit.falloff * PAINT_FALLOFF_SHARE).max(quad / f64::from(per_quad));
        dabs.extend(grid.near(pieces, falloff).map(|(index, it)| (layer, index, strength(it.beyond, falloff) as f32)));
    }
    let rest = terrain.layers.iter().position(|layer| layer.weights.is_none());
    for (number, layer) in terrain.layers.iter_mut().enumerate() {
        let is_painted = dabs.iter().any(|(painted, ..)| *painted == number);
        if dabs.is_empty() || Some(number) == rest || (layer.weights.is_none() && !is_painted) {
            continue;
        }
        let own = layer.weights.map(|weights| weights.open(library)).transpose()?;
        let samples = (0..size.y).flat_map(|y| (0..size.x).map(move |x| UVec2::new(x, y).as_vec2() - 1.0));
        let mut weights: Vec<f32> =
            samples.map(|at| own.as_ref().map_or(0.0, |own| own.sample(at / per_quad as f32))).collect();
        for &(painted, index, strength) in &dabs {
            weights[index] = weights[index].lerp(f32::from(painted == number), strength);
        }
        let field = library.add_record(&Field::of_u8(size, weights.into_iter().map(to_byte).collect()))?;
        let step = Vec2::splat(per_quad as f32);
        layer.weights = Some(Window { field, first: Vec2::ONE, step, scale: 1.0 / 255.0, offset: 0.0 });
    }
    Ok(())
}
