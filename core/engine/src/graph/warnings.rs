//! Warns of an HLOD that is never seen, that looks wrong, or that costs more than what it stands for.

use wpd_bake::{Analysis, Cost, Measurement, VISIBLE_ERROR};
use wpd_cache::Index;
use wpd_world::{Layer, RebuildPolicy, SETTINGS_FILE};

use super::hierarchy::{Hierarchy, Hlod, State};
use super::rows::ResultRow;
use super::state::Graph;
use crate::advice::{self, Advice};
use crate::builder::builder_of;
use crate::error::Result;
use crate::problems::{Problem, Severity};

/// Less than this more than the sources is not worth anyone's time.
const MIN_EXCESS_TRIANGLES: u64 = 200;
const MIN_EXCESS_BYTES: u64 = 1 << 20;

pub(super) fn own_problem(severity: Severity, hlod: &Hlod, text: &str) -> Problem {
    Problem::new(severity, SETTINGS_FILE, format!("{}: {text}", hlod.label))
}

pub(super) fn warnings_of(hlod: &Hlod, graph: &Graph, index: &Index) -> Result<Vec<Problem>> {
    let hierarchy = graph.hierarchy();
    let of_bake =
        hlod.last_result().filter(|_| hlod.state == State::Fresh).into_iter().flat_map(|it| &it.report.warnings);
    let mut warnings: Vec<Problem> = of_bake.map(|text| own_problem(Severity::Warning, hlod, text)).collect();
    let of_layer = layer_warnings(hlod, hierarchy, graph.allows_commands);
    warnings.extend(of_layer.into_iter().map(|text| Problem::new(Severity::Warning, SETTINGS_FILE, text)));
    if let Some(appearance) = hlod.appearance.as_ref().filter(|it| !it.is_exact)
        && let Some(row) = ResultRow::get(appearance.recipe, index)?
    {
        let analysis = row.analysis.unwrap_or_default();
        let look = appearance.measurement.as_ref().and_then(|measured| match measured {
            Ok(measurement) => wrong_look(measurement, row.result.report.proxy, &analysis, hierarchy.layer(hlod)),
            Err(cause) => Some(format!("it cannot be measured: {cause}")),
        });
        warnings.extend(look.map(|text| own_problem(Severity::Warning, hlod, &text)));
        warnings.extend(overweight_warning(hlod, hierarchy, &analysis));
    }
    Ok(warnings)
}

/// Those about a whole layer are the same for each of its HLODs, and so are shown once.
fn layer_warnings(hlod: &Hlod, hierarchy: &Hierarchy, allows_commands: bool) -> Vec<String> {
    let layer = hierarchy.layer(hlod);
    let name = layer.name();
    let range = layer.grid.loading_range;
    let mut warnings = Vec::new();
    let source_grid = hierarchy.cell(hlod.source).key.grid(&hierarchy.settings);
    if let Some(source) = source_grid.filter(|it| range <= it.loading_range) {
        warnings.push(format!(
            "the HLODs of `{name}` are never seen: its loading range, {range} m, is no longer than the {} m of `{}`",
            source.loading_range, source.name
        ));
    }
    if layer.spatially_loaded && hlod.streams_in.square.is_none() {
        let label = &hlod.label;
        warnings
            .push(format!("{label} lies across an axis of its layer's grid, so it never unloads and has no parent"));
    }
    if matches!(layer.rebuild_policy, RebuildPolicy::Command(_)) && !allows_commands {
        warnings.push(format!(
            "the `rebuild_command` of `{name}` is not run, and every change bakes; if you trust it, start wpd (its daemon, if one runs) with --allow-commands"
        ));
    }
    warnings
}

/// It names the actor whose mesh takes most of the proxy.
fn overweight_warning(hlod: &Hlod, hierarchy: &Hierarchy, analysis: &Analysis) -> Option<Problem> {
    let [source, proxy] = analysis.comparable;
    let saves_little = 10 * proxy.triangles >= 9 * source.triangles && 2 * proxy.draw_calls > source.draw_calls;
    let (figures, heaviest) = if proxy.triangles >= source.triangles + MIN_EXCESS_TRIANGLES {
        let figures = format!("{} triangles against {}", proxy.triangles, source.triangles);
        (figures, analysis.meshes.iter().max_by(|a, b| a.triangles.total_cmp(&b.triangles))?)
    } else if saves_little && proxy.bytes() >= 2 * source.bytes() + MIN_EXCESS_BYTES {
        let mebibytes = |cost: Cost| cost.bytes() as f64 / 1_048_576.0;
        let figures = format!("{:.1} MiB against {:.1}", mebibytes(proxy), mebibytes(source));
        (figures, analysis.meshes.iter().max_by(|a, b| a.texels.total_cmp(&b.texels))?)
    } else {
        return None;
    };
    let (_, _, member) = hierarchy.users(hlod).find(|(record, ..)| *record == heaviest.source)?;
    let mut landscapes = member.components().filter(|(component, _)| component.asset.is_landscape());
    let is_landscape = landscapes.any(|(_, assets)| assets[0].content == Some(heaviest.source));
    let layer = hierarchy.layer(hlod);
    let builder = builder_of(layer);
    let remedy = match (is_landscape, builder.simplifies() && proxy.triangles > source.triangles) {
        (true, _) => "let its landscape choose its own detail".into(),
        (false, true) => format!("give the layer `{}` max_triangles = {}", layer.name(), source.triangles),
        (false, false) if builder.bakes_materials() => "give its component `\"force_instancing\": true`".into(),
        (false, false) => return None,
    };
    let actor = member.label();
    let message =
        format!("{}: the proxy outweighs its sources, with {figures}, most of all for `{actor}`; {remedy}", hlod.label);
    Some(Problem::new(Severity::Warning, &member.path(), message))
}

/// A layer with a budget for error has said what it accepts.
fn wrong_look(measurement: &Measurement, cost: Cost, analysis: &Analysis, layer: &Layer) -> Option<String> {
    let is_within_budget = layer.budget.error.is_some_and(|limit| measurement.error <= limit && limit >= VISIBLE_ERROR);
    if !measurement.is_visibly_wrong() || is_within_budget {
        return None;
    }
    let goal = 0.6 * measurement.error.min(VISIBLE_ERROR);
    let advice = advice::for_error(measurement.error, goal, cost, analysis, layer);
    let remedy = if advice.is_empty() {
        "see its children, and its actors' LODs and custom proxies".into()
    } else {
        Advice::sentence(&advice, layer.name())
    };
    let Measurement { error, seen_parts, .. } = measurement;
    let lost = measurement.lost_part_count();
    Some(format!(
        "the proxy is visibly wrong, with an error of {error:.3} and {lost} of {seen_parts} visible parts lost; {remedy}"
    ))
}
