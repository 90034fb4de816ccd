//! `setup`, `stats`, `check`, `delete`, `collision` and `export` as text, and `stats` as CSV.

use anyhow::Result;
use indicatif::BinaryBytes;
use wpd_engine::report::{Check, CollisionList, Excess, Figures, HlodStats, SetupPlan, State, Stats};
use wpd_engine::{Collection, Exported, Removal, Severity};

use crate::console::{counted, grouped, plain};
use crate::tables::{MAX_SHOWN, problems, state_name, table, titled};

pub(crate) fn setup(plan: &SetupPlan) -> String {
    let SetupPlan { created, reused, dirtied, deleted } = plan;
    let lists = [("create", created), ("reuse", reused), ("dirty", dirtied), ("delete", deleted)];
    let rows = lists
        .iter()
        .flat_map(|(verb, plans)| plans.iter().map(|plan| [verb.to_string(), plan.label.clone(), plan.reason.clone()]));
    table(rows) + &lists.map(|(verb, plans)| format!("{} to {verb}", plans.len())).join(", ") + ".\n"
}

pub(crate) fn exported(Exported { path, written, unchanged, removed }: &Exported) -> String {
    format!("{}: {} written, {unchanged} unchanged, {removed} removed", plain(path), counted(*written, "file"))
}

pub(crate) fn removal(removal: &Removal) -> String {
    let next = if removal.rebuilding { " The daemon is baking them again." } else { "" };
    format!(
        "Deleted {}, and freed {}.{next}\n",
        counted(removal.deleted.len(), "HLOD"),
        BinaryBytes(removal.freed_bytes)
    )
}

pub(crate) fn collection(collection: &Collection) -> String {
    let [freed, left, current] = [collection.freed_bytes, collection.bytes, collection.current_bytes].map(BinaryBytes);
    let files = counted(collection.removed_files, "file");
    format!("Dropped {files}, and freed {freed}. The cache has {left}, of which {current} is current.\n")
}

pub(crate) fn collision(list: &CollisionList) -> String {
    let rows = list.cells.iter().map(|cell| {
        [cell.name.clone(), grouped(cell.bodies as u64), cell.artifact.clone(), cell.blocked_by.join(", ")]
    });
    titled(["CELL", "BODIES", "ARTIFACT", "BLOCKED BY"], rows, "cells of actors")
}

pub(crate) fn stats(stats: &Stats) -> String {
    let row = |name: String, source: &Figures, proxy: &Figures, seconds: f32| {
        let counts = |source: u64, proxy: u64| format!("{} → {}", grouped(source), grouped(proxy));
        let mebibytes =
            |source: u64, proxy: u64| format!("{:.1} → {:.1}", source as f64 / 1_048_576.0, proxy as f64 / 1_048_576.0);
        [
            name,
            counts(source.triangles, proxy.triangles),
            counts(source.draw_calls, proxy.draw_calls),
            mebibytes(source.texture_bytes, proxy.texture_bytes),
            mebibytes(source.mesh_bytes, proxy.mesh_bytes),
            format!("{seconds:.2}"),
        ]
    };
    let name = |hlod: &HlodStats| {
        if hlod.state == State::Fresh {
            hlod.label.clone()
        } else {
            format!("{} ({})", hlod.label, state_name(hlod.state))
        }
    };
    let hlods = stats.hlods.iter().map(|hlod| row(name(hlod), &hlod.source, &hlod.proxy, hlod.seconds));
    let layers = stats
        .layers
        .iter()
        .map(|sum| row(format!("{}, all {}", sum.layer, sum.hlods), &sum.source, &sum.proxy, sum.seconds));
    let titles = ["SOURCE → PROXY", "TRIANGLES", "DRAWS", "TEXTURES (MiB)", "MESHES (MiB)", "BAKE (s)"];
    let unbuilt =
        (stats.unbuilt > 0).then(|| format!("{} not built yet; see `wpd rebuild`.\n", counted(stats.unbuilt, "HLOD")));
    titled(titles, hlods.chain(layers).collect::<Vec<_>>().into_iter(), "built HLODs") + &unbuilt.unwrap_or_default()
}

pub(crate) fn stats_csv(stats: &Stats) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let measures = ["triangles", "draw_calls", "texture_bytes", "mesh_bytes"].into_iter();
    let paired = measures.flat_map(|measure| [format!("source_{measure}"), format!("proxy_{measure}")]);
    writer.write_record(
        ["name", "label", "layer", "level", "state"]
            .map(String::from)
            .into_iter()
            .chain(paired)
            .chain(["seconds".into()]),
    )?;
    for hlod in &stats.hlods {
        let values = |of: &Figures| {
            [of.triangles, of.draw_calls, of.texture_bytes, of.mesh_bytes].map(|value| value.to_string())
        };
        let paired = values(&hlod.source).into_iter().zip(values(&hlod.proxy)).flat_map(<[String; 2]>::from);
        let first = [
            as_text(&hlod.name),
            as_text(&hlod.label),
            as_text(&hlod.layer),
            hlod.level.to_string(),
            state_name(hlod.state),
        ];
        writer.write_record(first.into_iter().chain(paired).chain([format!("{:.3}", hlod.seconds)]))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A spreadsheet takes anything else for a formula, a number or a date, unless an apostrophe comes first.
fn as_text(text: &str) -> String {
    if text.starts_with(char::is_alphabetic) { plain(text) } else { format!("'{}", plain(text)) }
}

pub(crate) fn check(check: &Check) -> String {
    let Check { stale, blocked, failed, over_budget, .. } = check;
    let lists = [("stale", stale), ("blocked", blocked), ("failed", failed)];
    let rows = lists
        .iter()
        .flat_map(|(state, labels)| labels.iter().take(MAX_SHOWN).map(|label| [state.to_string(), label.clone()]));
    let excesses: String = over_budget.iter().take(MAX_SHOWN).map(excess).collect();
    let counts = lists.map(|(state, labels)| format!("{} {state}", labels.len())).join(", ");
    let errors = check.problems.iter().filter(|problem| problem.severity == Severity::Error).count();
    let verdict = match check.passed {
        true => "The check passed: every HLOD is fresh and within its budget.".into(),
        false => {
            format!("The check failed: {}, {counts}, {} over budget.", counted(errors, "error"), over_budget.len())
        }
    };
    table(rows) + &excesses + &problems(&check.problems) + &verdict
}

fn excess(Excess { label, measure, value, limit, worst, .. }: &Excess) -> String {
    let bytes_of = measure.strip_suffix("_bytes");
    let amount = |value: u64| if bytes_of.is_some() { BinaryBytes(value).to_string() } else { grouped(value) };
    let noun = bytes_of.map_or(measure.replace('_', " "), |what| format!("of {what} memory"));
    let rows = worst.iter().map(|actor| [format!("    {}", actor.label), amount(actor.value), actor.path.clone()]);
    format!(
        "{} has {} {noun}, over its budget of {}. Its heaviest sources:\n{}",
        plain(label),
        amount(*value),
        amount(*limit),
        table(rows)
    )
}
