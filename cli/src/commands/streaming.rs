//! `wpd simulate`, `map` and `view`: the commands that run the streaming runtime.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use resvg::{tiny_skia, usvg};
use serde_json::json;
use wpd_daemon::{Answer, Request};
use wpd_engine::World;
use wpd_inspect::{Coloring, Flight, MapOptions, MapScene};
use wpd_streaming::{CellState, DataLayerState, Settings, Shape, Source};

use crate::asking::{exit_status, fetch};
use crate::console::print_either;
use crate::global::{Global, by_name};
use crate::paths::{check_writable, write};

#[derive(Args)]
struct Runtime {
    /// Activate a runtime data layer; the others stay unloaded
    #[arg(long, value_name = "DATA_LAYER")]
    activate: Vec<String>,
    /// Override a grid's loading range
    #[arg(long, value_name = "GRID=METRES", value_parser = range)]
    range: Vec<(String, f64)>,
    /// How fast files are read
    #[arg(long, value_name = "MiB/s", default_value = "100", value_parser = positive)]
    load_speed: f64,
}

#[derive(Args)]
pub(crate) struct SimulateArgs {
    /// A point of the path; give one for each [default: along the world's diagonal]
    #[arg(long, value_name = "X,Y,Z", value_parser = point, allow_hyphen_values = true)]
    via: Vec<[f64; 3]>,
    #[arg(long, value_name = "M/S", default_value = "30", value_parser = positive)]
    speed: f64,
    /// Fly on even when streaming is critical
    #[arg(long)]
    no_blocking: bool,
    #[command(flatten)]
    runtime: Runtime,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct MapArgs {
    /// An SVG or PNG file
    #[arg(short, long, value_name = "FILE", default_value = "map.svg")]
    out: PathBuf,
    #[arg(long, value_parser = by_name::<Coloring>(), default_value = "streaming")]
    color: Coloring,
    /// A streaming source; give one for each [default: the middle of the world, all of which is then shown]
    #[arg(long, value_name = "X,Y,Z", value_parser = point, allow_hyphen_values = true)]
    at: Vec<[f64; 3]>,
    /// Make the sources sectors of this width
    #[arg(long, value_name = "DEGREES", value_parser = positive, requires = "at")]
    sector: Option<f64>,
    /// Which way they face, from x towards z
    #[arg(long, value_name = "DEGREES", default_value = "0", value_parser = number)]
    facing: f64,
    /// Show the moment this long after they appeared [default: when all has loaded]
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    after: Option<f64>,
    /// Show the whole world, rather than what the sources reach
    #[arg(long)]
    whole: bool,
    /// Of each grid's square
    #[arg(long, value_name = "PIXELS", default_value = "440", value_parser = clap::value_parser!(u32).range(100..=4096))]
    size: u32,
    /// Only this grid
    #[arg(long)]
    grid: Option<String>,
    /// Only cells of this level
    #[arg(long)]
    level: Option<u32>,
    /// Only cells in this streaming state, such as loaded_visible
    #[arg(long, value_parser = state)]
    state: Option<CellState>,
    /// Only cells of this data layer
    #[arg(long)]
    data_layer: Option<String>,
    /// Only cells of this name; `*` matches any text
    #[arg(long)]
    cell: Option<String>,
    #[command(flatten)]
    runtime: Runtime,
}

fn number(text: &str) -> Result<f64> {
    let number = text.trim().parse::<f64>().ok();
    number.filter(|number| number.abs() <= 1e12).context(format!("`{text}` is not a number within ±1e12"))
}

fn positive(text: &str) -> Result<f64> {
    Some(number(text)?).filter(|&number| number > 0.0).context("it must be more than 0")
}

fn point(text: &str) -> Result<[f64; 3]> {
    text.split(',').map(number).collect::<Result<Vec<_>>>()?.try_into().ok().context("write it as X,Y,Z")
}

fn range(text: &str) -> Result<(String, f64)> {
    let (grid, metres) = text.rsplit_once('=').context("write it as GRID=METRES")?;
    Ok((grid.into(), number(metres)?.max(0.0)))
}

fn state(text: &str) -> Result<CellState, serde_json::Error> {
    serde_json::from_value(text.replace('-', "_").into())
}

impl Runtime {
    fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.data_layers.extend(self.activate.iter().map(|name| (name.clone(), DataLayerState::Active)));
        settings.ranges.extend(self.range.iter().cloned());
        settings
    }
}

impl SimulateArgs {
    pub(crate) fn request(self) -> Request {
        let Self { via, speed, no_blocking, runtime } = self;
        let settings = runtime.settings();
        let flight = Flight { path: via, speed, load_speed: runtime.load_speed, blocks: !no_blocking, settings };
        Request::Simulate(Box::new(flight))
    }
}

pub(crate) fn map(global: &Global, world: &World, map: MapArgs) -> Result<ExitCode> {
    let MapArgs { out, color, at, sector, facing, after, whole, size, grid, level, state, data_layer, cell, runtime } =
        map;
    let extension = out.extension().map(|extension| extension.to_string_lossy().to_lowercase());
    let is_png = extension.as_deref() == Some("png");
    ensure!(is_png || extension.as_deref() == Some("svg"), "{} must end in .svg or .png", out.display());
    check_writable(&out)?;
    let source = |position| {
        let mut source = Source::at(position);
        let (z, x) = facing.to_radians().sin_cos();
        source.direction = [x, 0.0, z];
        source.shapes = vec![Shape { degrees: sector.unwrap_or(360.0), ..Shape::SPHERE }];
        source
    };
    let moment = after.map(|seconds| (seconds, runtime.load_speed));
    let scene = MapScene { sources: at.into_iter().map(source).collect(), settings: runtime.settings(), moment };
    let options = MapOptions { color, whole, size, grid, level, state, data_layer, cell, ..MapOptions::default() };
    let (response, _) = fetch(global, world, &Request::Map(Box::new((scene, options))))?;
    let Answer::Map(svg) = response.answer else { bail!("the daemon gave another answer than a map") };
    write(&out, if is_png { rasterise(&svg)? } else { svg.into_bytes() })?;
    print_either(global.json, &json!({ "path": out.to_string_lossy() }), &format!("Wrote {}.", out.display()));
    Ok(exit_status(response.world_has_errors))
}

/// It brings a font of its own, since a build machine may have none.
fn rasterise(svg: &str) -> Result<Vec<u8>> {
    let mut options = usvg::Options::default();
    options.fontdb_mut().load_font_data(dejavu::sans::regular().to_vec());
    let tree = usvg::Tree::from_str(svg, &options)?;
    let size = tree.size().to_int_size();
    let mut pixmap = tiny_skia::Pixmap::new(size.width(), size.height()).context("the map is too large")?;
    resvg::render(&tree, tiny_skia::Transform::identity(), &mut pixmap.as_mut());
    Ok(pixmap.encode_png()?)
}

pub(crate) fn view(global: &Global, world: &World, no_open: bool) -> Result<ExitCode> {
    let (_, started) = super::background::ensure_running(global, world)?;
    let endpoint =
        wpd_daemon::endpoint(world)?.context("the daemon serves no page; run `wpd daemon stop`, and try again")?;
    let note = if started { "\nThe daemon was started for it; `wpd daemon stop` ends it." } else { "" };
    let answer = json!({ "url": endpoint.page(), "api": endpoint.api(), "token": endpoint.token, "started": started });
    print_either(global.json, &answer, &format!("The live view is at {}{note}", endpoint.page()));
    if !(no_open || global.json) {
        open_page(&endpoint.page());
    }
    Ok(ExitCode::SUCCESS)
}

/// It opens the page only for a person at a terminal. If it fails, the address has been printed.
pub(crate) fn open_page(url: &str) {
    if !wpd_daemon::HAS_3D_VIEW {
        eprintln!("wpd: this build had no npm, so the page has no 3D view; install Node.js, and build wpd afresh");
    }
    if std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        let _ = open::that_detached(url);
    }
}
