//! `wpd explain` as text.

use wpd_engine::report::{ActorExplanation, Cause, Explanation, HlodExplanation, SourceTree};
use wpd_engine::{Backend, Change};

use super::problems;
use super::table::table;
use crate::console::{counted, grouped, plain};

/// Of causes, or of one HLOD's actors; `--json` has them all.
const MAX_NAMED: usize = 8;

pub(crate) fn render(explanation: &Explanation) -> String {
    let hlods = explanation.hlods.iter().map(explain_hlod);
    hlods.chain(explanation.actors.iter().map(explain_actor)).collect::<Vec<_>>().join("\n")
}

fn first_few(mut items: Vec<String>) -> Vec<String> {
    let rest = items.split_off(items.len().min(MAX_NAMED)).len();
    items.into_iter().chain((rest > 0).then(|| format!("and {rest} more"))).collect()
}

/// File, field, actor, HLOD, parents.
fn chain(Cause { change, hlods }: &Cause) -> String {
    let field = change.field.to_string();
    let through =
        change.actor.iter().chain((change.path.is_none() && !change.subject.is_empty()).then_some(&change.subject));
    change.path.iter().chain([&field]).chain(through).chain(hlods).map(String::as_str).collect::<Vec<_>>().join(" → ")
}

fn branches(tree: &SourceTree, indent: &str) -> Vec<String> {
    let actors = (!tree.actors.is_empty()).then(|| format!("{indent}{}", first_few(tree.actors.clone()).join(", ")));
    let mut lines = Vec::from_iter(actors);
    for (number, child) in tree.children.iter().enumerate() {
        let (twig, trunk) = if number + 1 == tree.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        lines.push(format!("{indent}{twig}{} ({})", child.label, child.state));
        lines.extend(branches(child, &format!("{indent}{trunk}")));
    }
    lines
}

/// A row for each value, with the name beside the first.
fn section(name: &str, values: impl IntoIterator<Item = String>) -> Vec<[String; 2]> {
    let names = [format!("  {name}")].into_iter().chain(std::iter::repeat(String::new()));
    names.zip(values).map(|(name, value)| [name, value]).collect()
}

fn explain_hlod(explanation: &HlodExplanation) -> String {
    let HlodExplanation { hlod, builder, last_changes, pending_changes, .. } = explanation;
    let cost = hlod.cost.iter().flat_map(|cost| {
        let triangles = grouped(cost.triangles);
        let of = grouped(cost.source_triangles);
        let texels = grouped(cost.texels);
        let draws = counted(cost.draw_calls as usize, "draw");
        let backend = if cost.backend == Backend::Gpu { "the GPU" } else { "the CPU" };
        let summary = format!("{triangles} triangles of {of}, {draws}, {texels} texels");
        let baked = format!("baked in {:.0} ms on {backend}", cost.seconds * 1000.0);
        let culled =
            (cost.culled > 0).then(|| format!("left out as too small, hidden or over the cap: {}", cost.culled));
        [summary, baked].into_iter().chain(culled)
    });
    let sections = [
        section("State", [hlod.state.to_string()]),
        section("Blocked by", hlod.blocked_by.clone()),
        section(if hlod.kept { "Kept although" } else { "Will rebuild" }, Change::sentences(pending_changes)),
        section("Last rebuilt", Change::sentences(last_changes)),
        section("Chain", first_few(explanation.causes.iter().map(chain).collect())),
        section("Builder", [format!("{builder}, level {}, seen from {} m", hlod.level, hlod.min_visible_distance)]),
        section("Stands for", branches(&explanation.tree, "")),
        section("Parent", explanation.parent_label.clone()),
        section("Cost", cost),
        section("Measured", hlod.quality.as_ref().map(super::quality::sentence)),
        section("Artifact", hlod.artifact.clone()),
    ];
    let heading = format!("HLOD {} ({})\n", plain(&hlod.label), plain(&hlod.name));
    heading + &table(sections.concat()) + &problems::list(&explanation.problems)
}

fn explain_actor(explanation: &ActorExplanation) -> String {
    let actor = &explanation.actor;
    let hlods = explanation.hlods.iter().map(|link| format!("{} ({})", link.label, link.state));
    let sections = [
        section("File", [actor.path.clone()]),
        section("Cell", first_few(actor.cells.clone())),
        section("Why", explanation.why.clone()),
        section("HLODs", first_few(hlods.collect())),
    ];
    let heading = format!("Actor {} ({})\n", plain(&actor.label), actor.guid);
    heading + &table(sections.concat()) + &problems::list(&explanation.problems)
}
