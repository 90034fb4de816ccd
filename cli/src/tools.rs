//! `wpd preview` and `wpd stats --csv`: the commands that make a file for the user.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde_json::json;
use wpd_daemon::{Answer, Request};
use wpd_engine::{Selection, World};

use crate::console::{self, plain, print_either};
use crate::global::Global;

pub(crate) fn preview(global: &Global, world: &World, subject: String, out: Option<PathBuf>) -> Result<ExitCode> {
    let (response, _) = crate::fetch(global, world, &Request::Preview(subject))?;
    let Answer::Preview(preview) = &response.answer else { bail!("the daemon gave another answer than a preview") };
    let safe = |c: char| if c.is_alphanumeric() || c == '-' { c } else { '_' };
    let path = out.unwrap_or_else(|| (preview.label.chars().map(safe).collect::<String>() + ".png").into());
    crate::create::check_writable(&path)?;
    std::fs::write(&path, &preview.png).with_context(|| format!("cannot write {}", path.display()))?;
    let (distance, difference, overlap) = (preview.distance, preview.difference, preview.overlap);
    let text = format!(
        "Wrote {}: the source, the proxy and their difference, from {distance} m.\n\
         {} differs by {:.1}% in colour, and shares {:.1}% of the outline.",
        path.display(),
        plain(&preview.label),
        difference * 100.0,
        overlap * 100.0,
    );
    let (name, label, path) = (&preview.name, &preview.label, path.to_string_lossy());
    let answer = json!({ "name": name, "label": label, "path": path, "distance": distance, "difference": difference, "overlap": overlap });
    print_either(global.json, &answer, &text);
    Ok(crate::exit_status(response.world_has_errors))
}

pub(crate) fn stats_csv(global: &Global, world: &World, selection: Selection) -> Result<ExitCode> {
    let (response, _) = crate::fetch(global, world, &Request::Stats(selection))?;
    let Answer::Stats(stats) = &response.answer else { bail!("the daemon gave another answer than statistics") };
    console::print(&crate::reports::stats_csv(stats)?);
    Ok(crate::exit_status(response.world_has_errors))
}
