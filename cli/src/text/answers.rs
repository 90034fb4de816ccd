//! Answers as text for people.

use std::time::Duration;

use wpd_daemon::{Answer, Rebuilt, Request, Response};
use wpd_engine::report::{ActorList, CellList, HlodList, Status};
use wpd_engine::tasks::Verification;

use super::table::{table, titled};
use super::{audit, explanations, farm, problems, quality, reports};
use crate::console::{counted, grouped};

pub(crate) fn render(request: &Request, response: &Response, elapsed: Duration) -> String {
    let listing = match &response.answer {
        Answer::Status(answer) => return status(answer),
        Answer::Rebuilt(answer) if matches!(request, Request::Rebuild(rebuild) if rebuild.report_only) => {
            return plan(answer);
        }
        Answer::Rebuilt(answer) => return rebuilt(answer, elapsed),
        Answer::Finalized(answer) => return farm::render_finalized(answer),
        Answer::Simulation(answer) => reports::simulation(answer),
        Answer::List(answer) => hlods(answer),
        Answer::Actors(answer) => actors(answer),
        Answer::Cells(answer) => cells(answer),
        Answer::Verification(answer) => verification(answer),
        Answer::Explanation(answer) => explanations::render(answer),
        Answer::Audit(answer) => return audit::render(answer),
        Answer::Check(answer) => return quality::check(answer),
        Answer::Exported(answer) => format!("Exported to {}.\n", reports::exported(answer)),
        Answer::Setup(answer) => reports::setup(answer),
        Answer::Stats(answer) => quality::stats(answer),
        Answer::Collection(answer) => reports::collection(answer),
        Answer::Removal(answer) => reports::removal(answer),
        Answer::Collision(answer) => reports::collision(answer),
        // The commands that ask for these go on to use them, and print a text of their own.
        Answer::Plan(_) | Answer::Map(_) | Answer::Preview(_) | Answer::Overview(_) | Answer::Recipes(_) => {
            String::new()
        }
    };
    if response.world_has_errors { listing + "\nThe world has errors; see `wpd status`." } else { listing }
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

fn status(status: &Status) -> String {
    let Status { fresh, kept, stale, blocked, failed, .. } = status;
    let kept = if *kept > 0 { format!(" ({kept} of them older, and kept by a rebuild policy)") } else { String::new() };
    let advice = if *stale > 0 && !status.daemon { "; `wpd rebuild` makes them fresh" } else { "" };
    let daemon = match (status.paused, status.daemon) {
        (true, _) => "paused; `wpd resume` ends that",
        (false, true) => "running",
        (false, false) => "not running",
    };
    let rows = [
        ("World", status.world.clone()),
        ("Daemon", daemon.into()),
        ("Actors", grouped(status.actors as u64)),
        ("HLODs", format!("{fresh} fresh{kept}, {stale} stale, {blocked} blocked, {failed} failed{advice}")),
    ];
    let unread = status.unread.iter().map(|(gap, count)| ("Not read", format!("{gap}: {count}")));
    let loading = status.loading.iter().map(|path| ("Loading", path.clone()));
    table(rows.into_iter().chain(loading).chain(unread).map(|(name, value)| [name.into(), value]))
        + &problems::list_with_users(&status.problems, &status.users)
}

fn rebuilt(rebuilt: &Rebuilt, elapsed: Duration) -> String {
    let Rebuilt { built, restored, kept, deleted, failed, blocked, .. } = rebuilt;
    let done = [(built, "baked"), (restored, "restored"), (kept, "kept"), (deleted, "deleted")];
    let undone = [(blocked, "blocked"), (failed, "failed")];
    let lists = done.iter().chain(&undone).filter(|(names, _)| !names.is_empty());
    let counts = lists.map(|(names, verb)| format!("{} {verb}", names.len()));
    let summary = match counts.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "Nothing to bake".into(),
        some => format!("HLODs: {some}"),
    };
    let backend = rebuilt.backend.as_ref().map(|backend| format!(" on {backend}")).unwrap_or_default();
    format!("{}{summary}, in {:.2} s{backend}.", problems::list(&rebuilt.problems), elapsed.as_secs_f32())
}

fn plan(Rebuilt { would_build, would_delete, problems, .. }: &Rebuilt) -> String {
    let builds = would_build.iter().map(|plan| ["would build".into(), plan.label.clone(), plan.reason.clone()]);
    let deletions = would_delete.iter().map(|name| ["would delete".into(), name.clone(), "it has no sources".into()]);
    let summary = format!("{} to build, {} to delete.", counted(would_build.len(), "HLOD"), would_delete.len());
    table(builds.chain(deletions)) + &problems::list(problems) + &summary
}

fn hlods(list: &HlodList) -> String {
    let rows = list.hlods.iter().map(|hlod| {
        let cost = hlod.cost.as_ref();
        let state = if hlod.kept { "kept".into() } else { hlod.state.to_string() };
        let seen_from = format!("{} m", hlod.min_visible_distance);
        let sources = (hlod.sources.len() + hlod.children.len()).to_string();
        let triangles = cost.map(|cost| format!("{} of {}", grouped(cost.triangles), grouped(cost.source_triangles)));
        let draws = cost.map(|cost| cost.draw_calls);
        [hlod.label.clone(), state, seen_from, sources, or_dash(triangles), or_dash(draws), hlod.name.clone()]
    });
    titled(["LABEL", "STATE", "SEEN FROM", "SOURCES", "TRIANGLES", "DRAWS", "NAME"], rows, "HLODs")
}

fn actors(list: &ActorList) -> String {
    let rows = list.actors.iter().map(|actor| {
        let size = actor.bounds.map(|bounds| bounds.size());
        let size = or_dash(size.map(|size| format!("{:.1} × {:.1} × {:.1}", size.x, size.y, size.z)));
        let afar = format!("{:?}", actor.representation).to_lowercase();
        let layer = or_dash(actor.hlod_layer.as_ref());
        [actor.label.clone(), or_dash(actor.cell.as_ref()), afar, layer, size, actor.path.clone()]
    });
    titled(["LABEL", "CELL", "AFAR", "LAYER", "SIZE (m)", "PATH"], rows, "actors")
}

fn cells(list: &CellList) -> String {
    let rows = list.cells.iter().map(|cell| {
        let [level, x, y] =
            [cell.level.into(), cell.x, cell.y].map(|number| or_dash((!cell.always_loaded).then_some(number)));
        [cell.name.clone(), cell.grid.clone(), level, x, y, cell.actors.len().to_string(), cell.hlods.len().to_string()]
    });
    titled(["NAME", "GRID", "LEVEL", "X", "Y", "ACTORS", "HLODS"], rows, "cells")
}

fn verification(result: &Verification) -> String {
    let checked = counted(result.checked, "file");
    if result.damaged.is_empty() {
        return format!("{checked} checked; none is damaged.\n");
    }
    let lines: String = result.damaged.iter().map(|path| format!("dropped {path}\n")).collect();
    format!("{lines}{checked} checked; {} damaged or missing. `wpd rebuild` makes them again.\n", result.damaged.len())
}
