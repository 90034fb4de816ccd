//! `stats`, `check`, `preview` and `report`: how the proxies look and what they cost. The doc comments are the help text.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use serde_json::json;
use wpd_daemon::{Answer, Measuring, Request};
use wpd_engine::report::{Measure, PreviewRequest, SortKey, StatsRequest};
use wpd_engine::{Selection, World};

use super::selectors::Selectors;
use crate::asking::{ask, exit_status, fetch};
use crate::console::{self, counted, plain, print_either};
use crate::global::Global;
use crate::paths::{check_writable, write};
use crate::text::{page, quality as text};

#[derive(Args)]
pub(crate) struct MeasuringArgs {
    /// Do not wait for HLODs that have not been measured yet
    #[arg(long)]
    no_measure: bool,
}

#[derive(Args)]
pub(crate) struct StatsArgs {
    #[command(flatten)]
    selectors: Selectors,
    /// Put the worst first, by this [default: error in the table, and label in JSON and CSV]
    #[arg(long, value_enum, value_name = "KEY")]
    sort: Option<SortName>,
    /// Break each proxy's triangles, texels and lost parts down by source mesh
    #[arg(long)]
    by_mesh: bool,
    /// Print CSV, with a row for each HLOD, or with --by-mesh for each of its meshes
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    measurements: MeasuringArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum SortName {
    Error,
    Triangles,
    #[value(alias = "draw_calls")]
    Draws,
    #[value(alias = "texture_bytes")]
    Textures,
    #[value(alias = "mesh_bytes")]
    Meshes,
    Seconds,
    /// By level and label
    Label,
}

#[derive(Args)]
pub(crate) struct PreviewArgs {
    /// HLODs by name or label; cells by name; actors by GUID, label or path. `*` matches any text
    #[arg(value_name = "SELECTOR", required_unless_present_any = ["region", "layer"])]
    patterns: Vec<String>,
    /// Only HLODs that reach into the rectangle between two corners on the ground, in metres
    #[arg(long, value_name = "X,Z,X,Z", value_parser = region, allow_hyphen_values = true)]
    region: Option<[[f64; 2]; 2]>,
    /// This layer's HLODs [default: the nearest that match]
    #[arg(long)]
    layer: Option<String>,
    /// The PNG file to write [default: named after the first HLOD, in the current folder]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct ReportArgs {
    #[command(flatten)]
    selectors: Selectors,
    /// How many of the worst HLODs get pictures
    #[arg(long, value_name = "N", default_value = "6", value_parser = clap::value_parser!(u8).range(..=100))]
    worst: u8,
    /// The HTML file to write
    #[arg(short, long, value_name = "FILE", default_value = "wpd-report.html")]
    out: PathBuf,
}

fn region(text: &str) -> Result<[[f64; 2]; 2]> {
    let numbers: Option<Vec<f64>> =
        text.split(',').map(|it| it.trim().parse().ok().filter(|it: &f64| it.is_finite())).collect();
    match numbers.as_deref() {
        Some(&[x0, z0, x1, z1]) => Ok([[x0, z0], [x1, z1]]),
        _ => bail!("expected four numbers, such as -64,0,128,192"),
    }
}

impl MeasuringArgs {
    pub(crate) fn measuring(&self) -> Measuring {
        if self.no_measure { Measuring::Skip } else { Measuring::Wait }
    }
}

impl StatsArgs {
    pub(crate) fn run(self, global: &Global, world: &World) -> Result<ExitCode> {
        let sort = match self.sort.unwrap_or(if global.json || self.csv { SortName::Label } else { SortName::Error }) {
            SortName::Error => Some(SortKey::Error),
            SortName::Triangles => Some(SortKey::Cost(Measure::Triangles)),
            SortName::Draws => Some(SortKey::Cost(Measure::DrawCalls)),
            SortName::Textures => Some(SortKey::Cost(Measure::TextureBytes)),
            SortName::Meshes => Some(SortKey::Cost(Measure::MeshBytes)),
            SortName::Seconds => Some(SortKey::Seconds),
            SortName::Label => None,
        };
        let wanted = StatsRequest { selection: self.selectors.into(), sort, by_mesh: self.by_mesh };
        let request = Request::Stats(wanted, self.measurements.measuring());
        if !self.csv {
            return ask(global, world, &request);
        }
        let (response, _) = fetch(global, world, &request)?;
        let Answer::Stats(stats) = &response.answer else { bail!("the daemon gave another answer than statistics") };
        console::print(&if self.by_mesh { text::meshes_csv(stats)? } else { text::stats_csv(stats)? });
        Ok(exit_status(response.world_has_errors))
    }
}

impl PreviewArgs {
    pub(crate) fn run(self, global: &Global, world: &World) -> Result<ExitCode> {
        let selection = Selection { patterns: self.patterns, layer: self.layer };
        let (response, _) = fetch(global, world, &Request::Preview(PreviewRequest { selection, region: self.region }))?;
        let Answer::Preview(preview) = &response.answer else { bail!("the daemon gave another answer than a preview") };
        let label = &preview.labels[0];
        let others = preview.labels.len() - 1;
        let title = if others == 0 { plain(label) } else { format!("{} and {others} more", plain(label)) };
        let safe = |letter: char| if letter.is_alphanumeric() || letter == '-' { letter } else { '_' };
        let path = self.out.unwrap_or_else(|| (title.chars().map(safe).collect::<String>() + ".png").into());
        write(&path, &preview.png)?;
        let contents = format!("the source, the proxy and their difference, from {:.0} m", preview.distance);
        let text = format!("Wrote {}: {contents}.\n{title}: {}.", path.display(), text::sentence(&preview.quality));
        let answer = json!({
            "name": preview.names[0],
            "label": label,
            "hlods": preview.names,
            "path": path.to_string_lossy(),
            "distance": preview.distance,
            "difference": preview.difference,
            "overlap": preview.overlap,
            "quality": preview.quality,
        });
        print_either(global.json, &answer, &text);
        Ok(exit_status(response.world_has_errors))
    }
}

impl ReportArgs {
    pub(crate) fn run(self, global: &Global, world: &World) -> Result<ExitCode> {
        check_writable(&self.out)?;
        let (response, _) = fetch(global, world, &Request::Overview(self.selectors.into(), self.worst.into()))?;
        let Answer::Overview(overview) = &response.answer else {
            bail!("the daemon gave another answer than a report")
        };
        write(&self.out, page::render(overview))?;
        let hlods = overview.stats.hlods.len();
        let contents = format!("{}, with pictures of the worst {}", counted(hlods, "HLOD"), overview.pictures.len());
        let text = format!("Wrote {}: {contents}.\n{}", self.out.display(), text::verdict(&overview.check));
        let worst: Vec<&String> = overview.pictures.iter().flat_map(|picture| &picture.names).collect();
        let answer = json!({ "path": self.out.to_string_lossy(), "hlods": hlods, "worst": worst, "passed": overview.check.passed });
        print_either(global.json, &answer, &text);
        Ok(exit_status(response.world_has_errors))
    }
}
