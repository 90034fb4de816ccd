//! Answers as text for people.

use std::io::Write;
use std::time::Duration;

use wpd_daemon::{Answer, Rebuilt, Request, Response};
use wpd_engine::report::{
    ActorExplanation, ActorList, CellList, HlodExplanation, HlodList, State, Status, Verification,
};
use wpd_engine::{Backend, Change, Problem, Severity};

use crate::console::{counted, grouped, plain};

/// Of problems or sources; `--json` has them all.
const MAX_SHOWN: usize = 30;

pub(crate) fn render(request: &Request, response: &Response, elapsed: Duration) -> String {
    let listing = match &response.answer {
        Answer::Status(answer) => return status(answer),
        Answer::Rebuilt(answer) if matches!(request, Request::Rebuild(rebuild) if rebuild.report_only) => {
            return plan(answer);
        }
        Answer::Rebuilt(answer) => return rebuilt(answer, elapsed),
        Answer::Preview(answer) => plain(&answer.label),
        Answer::List(answer) => hlods(answer),
        Answer::Actors(answer) => actors(answer),
        Answer::Cells(answer) => cells(answer),
        Answer::Verification(answer) => verification(answer),
        Answer::Explanation(answer) => answer
            .hlods
            .iter()
            .map(explain_hlod)
            .chain(answer.actors.iter().map(explain_actor))
            .collect::<Vec<_>>()
            .join("\n"),
    };
    if response.world_has_errors { listing + "\nThe world has errors; see `wpd status`." } else { listing }
}

fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut writer = tabwriter::TabWriter::new(Vec::new()).padding(2);
    for row in rows {
        let _ = writeln!(writer, "{}", row.map(|cell| plain(&cell)).join("\t"));
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

fn titled<const N: usize>(titles: [&str; N], rows: impl ExactSizeIterator<Item = [String; N]>, noun: &str) -> String {
    if rows.len() == 0 {
        format!("There are no {noun}.\n")
    } else {
        table([titles.map(String::from)].into_iter().chain(rows))
    }
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

fn state_name(state: State) -> String {
    format!("{state:?}").to_lowercase()
}

pub(crate) fn problem_line(problem: &Problem) -> String {
    let severity = if problem.severity == Severity::Error { "error   " } else { "warning " };
    plain(&format!("{severity} {}: {}", problem.path, problem.message))
}

fn problems(problems: &[Problem]) -> String {
    let more =
        problems.len().checked_sub(MAX_SHOWN + 1).map(|more| format!("… and {} more; --json has them all", more + 1));
    problems.iter().take(MAX_SHOWN).map(problem_line).chain(more).map(|line| line + "\n").collect()
}

fn status(status: &Status) -> String {
    let Status { fresh, stale, blocked, failed, .. } = status;
    let advice = if *stale > 0 && !status.daemon { "; `wpd rebuild` makes them fresh" } else { "" };
    let rows = [
        ("World", status.world.clone()),
        ("Daemon", if status.daemon { "running" } else { "not running" }.into()),
        ("Actors", grouped(status.actors as u64)),
        ("HLODs", format!("{fresh} fresh, {stale} stale, {blocked} blocked, {failed} failed{advice}")),
    ];
    table(rows.map(|(name, value)| [name.into(), value])) + &problems(&status.problems)
}

fn rebuilt(rebuilt: &Rebuilt, elapsed: Duration) -> String {
    let Rebuilt { built, restored, deleted, failed, blocked, .. } = rebuilt;
    let counts =
        [(built, "baked"), (restored, "restored"), (deleted, "deleted"), (blocked, "blocked"), (failed, "failed")];
    let counts =
        counts.iter().filter(|(names, _)| !names.is_empty()).map(|(names, verb)| format!("{} {verb}", names.len()));
    let summary = match counts.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "Nothing to bake".into(),
        some => format!("HLODs: {some}"),
    };
    let backend = rebuilt.backend.as_ref().map(|backend| format!(" on {backend}")).unwrap_or_default();
    format!("{}{summary}, in {:.2} s{backend}.", problems(&rebuilt.problems), elapsed.as_secs_f32())
}

fn plan(rebuilt: &Rebuilt) -> String {
    let builds = rebuilt.would_build.iter().map(|plan| ["would build".into(), plan.label.clone(), plan.reason.clone()]);
    let deletions =
        rebuilt.would_delete.iter().map(|name| ["would delete".into(), name.clone(), "it has no sources".into()]);
    let (building, deleting) = (counted(rebuilt.would_build.len(), "HLOD"), rebuilt.would_delete.len());
    table(builds.chain(deletions))
        + &problems(&rebuilt.problems)
        + &format!("{building} to build, {deleting} to delete.")
}

fn hlods(list: &HlodList) -> String {
    let rows = list.hlods.iter().map(|hlod| {
        let cost = hlod.cost.as_ref();
        [
            hlod.label.clone(),
            state_name(hlod.state),
            format!("{} m", hlod.min_visible_distance),
            (hlod.sources.len() + hlod.children.len()).to_string(),
            or_dash(cost.map(|cost| format!("{} of {}", grouped(cost.triangles), grouped(cost.source_triangles)))),
            or_dash(cost.map(|cost| cost.draw_calls)),
            hlod.name.clone(),
        ]
    });
    titled(["LABEL", "STATE", "SEEN FROM", "SOURCES", "TRIANGLES", "DRAWS", "NAME"], rows, "HLODs")
}

fn actors(list: &ActorList) -> String {
    let rows = list.actors.iter().map(|actor| {
        let size = actor
            .bounds
            .map(|bounds| bounds.size())
            .map(|size| format!("{:.1} × {:.1} × {:.1}", size.x, size.y, size.z));
        [actor.label.clone(), actor.cell.clone(), or_dash(actor.hlod_layer.as_ref()), or_dash(size), actor.path.clone()]
    });
    titled(["LABEL", "CELL", "LAYER", "SIZE (m)", "PATH"], rows, "actors")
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

/// A row for each value, with the name beside the first.
fn section(name: &str, values: impl IntoIterator<Item = String>) -> Vec<[String; 2]> {
    let names = [format!("  {name}")].into_iter().chain(std::iter::repeat(String::new()));
    names.zip(values).map(|(name, value)| [name, value]).collect()
}

fn explain_hlod(explanation: &HlodExplanation) -> String {
    let HlodExplanation { hlod, builder, source_labels, .. } = explanation;
    let more = source_labels.len().checked_sub(9).map(|more| format!("and {} more", more + 1));
    let cost = hlod.cost.iter().flat_map(|cost| {
        let (triangles, of, texels) = (grouped(cost.triangles), grouped(cost.source_triangles), grouped(cost.texels));
        let culled =
            (cost.culled > 0).then(|| format!("left out as too small, hidden or over the cap: {}", cost.culled));
        let summary =
            format!("{triangles} triangles of {of}, {}, {texels} texels", counted(cost.draw_calls as usize, "draw"));
        [
            summary,
            format!(
                "baked in {:.0} ms on {}",
                cost.seconds * 1000.0,
                if cost.backend == Backend::Gpu { "the GPU" } else { "the CPU" }
            ),
        ]
        .into_iter()
        .chain(culled)
    });
    let sections = [
        section("State", [state_name(hlod.state)]),
        section("Blocked by", hlod.blocked_by.clone()),
        section("Will rebuild", explanation.pending_changes.iter().map(Change::describe)),
        section("Last rebuilt", explanation.last_changes.iter().map(Change::describe)),
        section("Builder", [format!("{builder}, level {}, seen from {} m", hlod.level, hlod.min_visible_distance)]),
        section("Stands for", [source_labels.iter().take(8).cloned().chain(more).collect::<Vec<_>>().join(", ")]),
        section("Parent", explanation.parent_label.clone()),
        section("Cost", cost),
        section("Artifact", hlod.artifact.clone()),
    ];
    format!(
        "HLOD {} ({})\n{}{}",
        plain(&hlod.label),
        plain(&hlod.name),
        table(sections.concat()),
        problems(&explanation.problems)
    )
}

fn explain_actor(explanation: &ActorExplanation) -> String {
    let actor = &explanation.actor;
    let sections = [
        section("File", [actor.path.clone()]),
        section("Cell", [actor.cell.clone()]),
        section("Why", explanation.why.clone()),
        section("HLODs", explanation.hlods.iter().map(|link| format!("{} ({})", link.label, state_name(link.state)))),
    ];
    format!(
        "Actor {} ({})\n{}{}",
        plain(&actor.label),
        actor.guid,
        table(sections.concat()),
        problems(&explanation.problems)
    )
}
