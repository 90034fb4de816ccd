//! The debug map: a square for each grid, and a legend, as SVG.

mod palette;
mod panel;
mod svg;

use std::sync::Arc;

use glam::{DVec2, DVec3, Vec3Swizzles};
use serde::{Deserialize, Serialize};
use wpd_base::{Bounds, matches};
use wpd_streaming::{CellState, CellStatus, Grid, Manifest, Settings, Source, Streamer};

use crate::loader::{Loader, WeighFile, Weight};
use crate::{Result, check_names, world_bounds};
use palette::Palette;
pub use palette::{BuildState, Builds, Coloring};
use panel::Panel;
use svg::{FAINT_INK, INK, Svg};

#[derive(Clone, Debug, Serialize, Deserialize, smart_default::SmartDefault)]
#[serde(default)]
pub struct MapOptions {
    pub color: Coloring,
    /// The whole world in each square, rather than what the sources reach.
    pub whole: bool,
    /// It is the side of each square, in pixels.
    #[default(440)]
    pub size: u32,
    #[default(2)]
    pub columns: usize,
    /// The rest are filters.
    pub grid: Option<String>,
    pub level: Option<u32>,
    pub state: Option<CellState>,
    pub data_layer: Option<String>,
    pub cell: Option<String>,
}

/// What a map shows where no game is running.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MapScene {
    /// Without any, one stands in the middle of the world.
    pub sources: Vec<Source>,
    pub settings: Settings,
    /// How long they have been there, and the MiB that load in a second. By default all has loaded.
    pub moment: Option<(f64, f64)>,
}

pub fn draw_scene(
    manifest: Arc<Manifest>,
    builds: &Builds,
    scene: &MapScene,
    options: &MapOptions,
    weigh: WeighFile,
) -> Result<String> {
    check_names(&manifest, scene.settings.ranges.keys(), scene.settings.data_layers.keys())?;
    let middle = [Source::at(world_bounds(&manifest).centre().into())];
    let sources = if scene.sources.is_empty() { &middle } else { &scene.sources[..] };
    let mut streamer = Streamer::new(manifest, scene.settings.clone())?;
    if scene.moment.is_none() {
        let settings = &mut streamer.settings;
        [settings.loads_per_tick, settings.loads_in_flight, settings.warm_ups_per_tick] = [usize::MAX; 3];
    }
    let (seconds, load_speed) = scene.moment.unwrap_or((f64::INFINITY, 1.0));
    let weightless = |_: &_| Ok(Weight::default());
    let mut loader = Loader::new(streamer, load_speed, if scene.moment.is_some() { weigh } else { &weightless });
    loader.settle(sources, seconds)?;
    let whole = options.whole || scene.sources.is_empty();
    draw_map(&loader.streamer, sources, builds, &MapOptions { whole, ..options.clone() })
}

fn length(metres: f64) -> String {
    let (value, unit) = if metres >= 1e4 { (metres / 1e3, "km") } else { (metres, "m") };
    format!("{} {unit}", (value * 100.0).round() / 100.0)
}

impl MapOptions {
    fn admits(&self, CellStatus { cell, state, .. }: &CellStatus) -> bool {
        self.level.is_none_or(|level| level == cell.level)
            && self.state.is_none_or(|wanted| wanted == *state)
            && self.data_layer.as_ref().is_none_or(|layer| cell.data_layers.contains(layer))
            && self.cell.as_ref().is_none_or(|pattern| matches(pattern, &cell.name))
    }
}

pub fn draw_map(streamer: &Streamer, sources: &[Source], builds: &Builds, options: &MapOptions) -> Result<String> {
    let manifest = streamer.manifest();
    check_names(manifest, options.grid.iter(), options.data_layer.iter())?;
    let palette =
        Palette::new(options.color, manifest, builds, streamer.cells().filter(|cell| cell.should_be_loaded).count());
    let is_wanted = |(_, grid): &(usize, &Grid)| options.grid.as_ref().is_none_or(|name| *name == grid.name);
    let grids: Vec<(usize, &Grid)> = manifest.grids.iter().enumerate().filter(is_wanted).collect();

    let side = f64::from(options.size.clamp(100, 4096));
    let mut svg = Svg { text: String::new(), font_size: (side / 32.0).clamp(10.0, 20.0) };
    let line = svg.font_size * 1.4;
    let columns = options.columns.clamp(1, grids.len().max(1));
    let step = DVec2::new(side + line, side + 3.0 * line);
    let mut counts = vec![0; palette.entries.len()];
    for (place, &(index, grid)) in grids.iter().enumerate() {
        let corner =
            DVec2::new((place % columns) as f64, (place / columns) as f64) * step + DVec2::new(line, 3.0 * line);
        let range = streamer.settings.range_of(grid);
        let panel = frame(manifest, if options.whole { &[] } else { sources }, range, side);
        let cells = streamer.cells().filter(|it| it.cell.grid == index && options.admits(it) && panel.shows(it));
        let cells: Vec<_> = cells.map(|it| (it, palette.of(&it))).collect();
        cells.iter().for_each(|&(_, entry)| counts[entry] += 1);
        let title = grid.layer.as_ref().map_or(grid.name.clone(), |layer| format!("{layer} · {}", grid.name));
        let describe = |size| format!("cells {} · range {}", length(size), length(range));
        let sizes = grid.cell_size.map_or("always loaded".into(), describe);
        svg.label(corner - DVec2::Y * 1.4 * line, INK, &title);
        svg.label(corner - DVec2::Y * 0.4 * line, FAINT_INK, &sizes);
        svg.add(format_args!(r#"<svg x="{:.1}" y="{:.1}" width="{side}" height="{side}">"#, corner.x, corner.y));
        svg.rect([DVec2::ZERO, DVec2::splat(side)], r##"fill="#1b212a""##);
        panel.draw_axes(&mut svg);
        panel.draw_cells(&mut svg, &Vec::from_iter(cells.into_iter().map(|(it, entry)| (it, &palette.entries[entry]))));
        svg.add(format_args!(r#"<g pointer-events="none">"#));
        panel.draw_sources(&mut svg, sources, range);
        panel.draw_scale(&mut svg);
        svg.add(format_args!("</g></svg>"));
    }
    let width = columns as f64 * step.x + line;
    let height =
        draw_legend(&mut svg, &palette, &counts, grids.len().div_ceil(columns) as f64 * step.y + 1.5 * line, width);
    let size = format!(r#"width="{width:.0}" height="{height:.0}""#);
    let font = svg.font_size;
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width:.0} {height:.0}" font-family="DejaVu Sans, sans-serif" font-size="{font:.1}">
<rect {size} fill="#12161c"/>
{}</svg>
"##,
        svg.text
    ))
}

/// It lies around what the sources reach in this grid or, without any, around the world.
fn frame(manifest: &Manifest, sources: &[Source], range: f64, side: f64) -> Panel {
    let reach = |source: &Source| {
        let at = DVec3::from(source.position);
        let radius = source.shapes.iter().map(|it| it.range_scale * range).fold(0.0, f64::max);
        Bounds { min: at - radius, max: at + radius }
    };
    let around = Bounds::around(sources.iter().map(reach)).filter(|_| range.is_finite() && range > 0.0);
    let bounds = around.unwrap_or_else(|| world_bounds(manifest));
    Panel { side, centre: bounds.centre().xz(), span: 1.1 * bounds.size().xz().max_element().max(1.0) }
}

/// Returns the height of the whole map.
fn draw_legend(svg: &mut Svg, palette: &Palette, counts: &[usize], top: f64, width: f64) -> f64 {
    let em = svg.font_size;
    let line = svg.font_size * 1.4;
    let mut at = DVec2::new(line, top);
    let mut place = |length: f64| {
        at = if at.x > line && at.x + length > width { DVec2::new(line, at.y + line) } else { at };
        let next = at + DVec2::X * (length + em);
        std::mem::replace(&mut at, next)
    };
    for ((name, color), count) in palette.entries.iter().zip(counts) {
        let text = format!("{name} {count}");
        let at = place(1.2 * em + svg.width_of(&text));
        svg.rect([at - DVec2::Y * 0.8 * em, at + DVec2::X * 0.8 * em], &format!(r#"fill="{color}" rx="2""#));
        svg.label(at + DVec2::X * 1.2 * em, if *count > 0 { INK } else { FAINT_INK }, &text);
    }
    // The notes begin a line of their own.
    place(width);
    for note in ["pale: the cell", "solid: its content", "dashed: a higher level", "x right, z down"] {
        let at = place(svg.width_of(note));
        svg.label(at - DVec2::Y * line, FAINT_INK, note);
    }
    at.y
}
