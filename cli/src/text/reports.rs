//! `setup`, `delete`, `gc`, `collision`, `export` and `simulate` as text.

use indicatif::BinaryBytes;
use wpd_engine::Exported;
use wpd_engine::Trimming;
use wpd_engine::report::{CollisionList, SetupPlan};
use wpd_engine::tasks::{Collection, Removal};
use wpd_inspect::{FlightReport, Simulation};

use super::table::{table, titled};
use crate::console::{counted, grouped, plain};

pub(crate) fn setup(plan: &SetupPlan) -> String {
    let SetupPlan { created, reused, dirtied, deleted } = plan;
    let lists = [("create", created), ("reuse", reused), ("dirty", dirtied), ("delete", deleted)];
    let rows = lists
        .iter()
        .flat_map(|(verb, plans)| plans.iter().map(|plan| [verb.to_string(), plan.label.clone(), plan.reason.clone()]));
    table(rows) + &lists.map(|(verb, plans)| format!("{} to {verb}", plans.len())).join(", ") + ".\n"
}

pub(crate) fn exported(Exported { path, written, unchanged, removed, warning }: &Exported) -> String {
    let counts =
        format!("{}: {} written, {unchanged} unchanged, {removed} removed", plain(path), counted(*written, "file"));
    [counts].into_iter().chain(warning.clone()).collect::<Vec<_>>().join("; ")
}

pub(crate) fn removal(removal: &Removal) -> String {
    let next = if removal.rebuilding { " The daemon is baking them again." } else { "" };
    let hlods = counted(removal.deleted.len(), "HLOD");
    format!("Deleted {hlods}, and freed {}.{next}\n", BinaryBytes(removal.freed_bytes))
}

pub(crate) fn collection(collection: &Collection) -> String {
    let [freed, left, current] = [collection.freed_bytes, collection.bytes, collection.current_bytes].map(BinaryBytes);
    let files = counted(collection.removed_files, "file");
    format!("Dropped {files}, and freed {freed}. The cache has {left}, of which {current} is current.\n")
}

pub(crate) fn trimming(trimming: &Trimming) -> String {
    let [freed, left] = [trimming.freed_bytes, trimming.bytes].map(BinaryBytes);
    let results = counted(trimming.removed_results, "result");
    format!("Dropped {results}, and freed {freed}. The shared cache has {left}.")
}

pub(crate) fn collision(list: &CollisionList) -> String {
    let rows = list.cells.iter().map(|cell| {
        [cell.name.clone(), grouped(cell.bodies as u64), cell.artifact.clone(), cell.blocked_by.join(", ")]
    });
    titled(["CELL", "BODIES", "ARTIFACT", "BLOCKED BY"], rows, "cells of actors")
}

pub(crate) fn simulation(simulation: &Simulation) -> String {
    let row = |name: &str, value: fn(&FlightReport) -> String| {
        [name.into(), value(&simulation.with_hlods), value(&simulation.without_hlods)]
    };
    table([
        ["", "WITH HLODS", "WITHOUT, SEEING AS FAR"].map(String::from),
        row("Loading at the start", |it| format!("{:.1} s", it.start_seconds)),
        row("Flight", |it| format!("{:.1} s", it.seconds)),
        row("Holes", |it| match it.nearest_hole {
            Some(nearest) => format!("{} for {:.1} s, as near as {nearest:.0} m", it.holes, it.hole_seconds),
            None => "none".into(),
        }),
        row("Blocked", |it| format!("{} times, for {:.1} s", it.blocks, it.blocked_seconds)),
        row("Slow or critical", |it| format!("{:.1} s", it.slow_seconds)),
        row("Peak triangles", |it| grouped(it.peak_triangles)),
        row("Peak draw calls", |it| grouped(it.peak_draw_calls)),
        row("Peak memory", |it| BinaryBytes(it.peak_memory_bytes).to_string()),
        row("Read", |it| BinaryBytes(it.bytes_read).to_string()),
    ])
}
