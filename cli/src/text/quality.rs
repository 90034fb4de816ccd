//! `stats` and `check` as text, and `stats` as CSV.

use anyhow::Result;
use indicatif::BinaryBytes;
use serde_json::Number;
use wpd_engine::Severity;
use wpd_engine::report::{Advice, Check, Excess, Figures, HlodStats, Limit, MeshStats, Quality, State, Stats};

use super::problems;
use super::table::{MAX_SHOWN, table, titled};
use crate::console::{counted, grouped, plain};

/// Of one HLOD's; `--json` and `--csv` have them all.
pub(crate) const MAX_MESHES: usize = 12;
pub(crate) const COST_TITLES: [&str; 4] = ["Triangles", "Draws", "Textures (MiB)", "Meshes (MiB)"];

pub(crate) fn sentence(quality: &Quality) -> String {
    let Quality { error, lost, seen_parts, lost_parts } = *quality;
    let parts = format!("{} of {}", grouped(lost_parts), counted(seen_parts as usize, "visible part"));
    format!("an error of {error:.3}; it loses {parts}, and {:.1}% of the picture", 100.0 * lost)
}

pub(crate) fn error(error: Option<f32>) -> String {
    error.map_or("-".into(), |error| format!("{error:.3}"))
}

/// They are in the order of [`COST_TITLES`].
pub(crate) fn costs(source: &Figures, proxy: &Figures) -> [String; 4] {
    let counts = |source: u64, proxy: u64| format!("{} → {}", grouped(source), grouped(proxy));
    let mebibytes =
        |source: u64, proxy: u64| format!("{:.1} → {:.1}", source as f64 / 1_048_576.0, proxy as f64 / 1_048_576.0);
    [
        counts(source.triangles, proxy.triangles),
        counts(source.draw_calls, proxy.draw_calls),
        mebibytes(source.texture_bytes, proxy.texture_bytes),
        mebibytes(source.mesh_bytes, proxy.mesh_bytes),
    ]
}

/// Its label, its error, its lost parts and its [`costs`].
pub(crate) fn hlod_row(hlod: &HlodStats) -> [String; 7] {
    let HlodStats { label, state, quality, .. } = hlod;
    let label = if *state == State::Fresh { label.clone() } else { format!("{label} ({state})") };
    let lost = quality.map_or("-".into(), |it| format!("{} of {}", grouped(it.lost_parts), grouped(it.seen_parts)));
    let [triangles, draws, textures, meshes] = costs(&hlod.source, &hlod.proxy);
    [label, error(quality.map(|it| it.error)), lost, triangles, draws, textures, meshes]
}

/// Its file, an actor that draws it, its triangles, its texels and its lost parts.
pub(crate) fn mesh_row(mesh: &MeshStats) -> [String; 5] {
    let path = mesh.path.clone().unwrap_or("a child's proxy, or an earlier mesh".into());
    let actor = mesh.actor.clone().unwrap_or_default();
    [path, actor, grouped(mesh.triangles), grouped(mesh.texels), grouped(mesh.lost_parts)]
}

fn meshes(meshes: &[MeshStats]) -> String {
    let titles = ["MESH", "AS IN", "TRIANGLES", "TEXELS", "LOST"].map(String::from);
    let rows = [titles].into_iter().chain(meshes.iter().take(MAX_MESHES).map(mesh_row));
    let more =
        (meshes.len() > MAX_MESHES).then(|| format!("… and {} more; --json has them all\n", meshes.len() - MAX_MESHES));
    (table(rows) + &more.unwrap_or_default()).lines().map(|line| format!("    {line}\n")).collect()
}

pub(crate) fn stats(stats: &Stats) -> String {
    let hlods = stats.hlods.iter().map(|hlod| {
        let [label, error, lost, triangles, draws, textures, meshes] = hlod_row(hlod);
        [label, error, lost, triangles, draws, textures, meshes, format!("{:.2}", hlod.seconds)]
    });
    let layers = stats.layers.iter().map(|sum| {
        let label = format!("{}, all {}", sum.layer, sum.hlods);
        let worst = sum.worst_error.map_or("-".into(), |worst| format!("≤ {worst:.3}"));
        let [triangles, draws, textures, meshes] = costs(&sum.source, &sum.proxy);
        [label, worst, String::new(), triangles, draws, textures, meshes, format!("{:.2}", sum.seconds)]
    });
    let titles =
        ["SOURCE → PROXY", "ERROR", "PARTS LOST", "TRIANGLES", "DRAWS", "TEXTURES (MiB)", "MESHES (MiB)", "BAKE (s)"];
    let mut text = titled(titles, hlods.chain(layers), "built HLODs");
    for hlod in &stats.hlods {
        let Some(own) = hlod.meshes.as_ref().filter(|it| !it.is_empty()) else { continue };
        text += &format!("\n{}\n{}", plain(&hlod.label), meshes(own));
    }
    let hierarchies: Vec<_> = stats.hlods.iter().filter_map(|hlod| hlod.clusters).collect();
    if !hierarchies.is_empty() {
        let clusters = grouped(hierarchies.iter().map(|it| it.clusters).sum::<u64>());
        let triangles = grouped(hierarchies.iter().map(|it| it.coarse_triangles).sum::<u64>());
        let owners = counted(hierarchies.len(), "HLOD");
        text += &format!("{clusters} clusters in {owners}, with {triangles} coarser triangles that MESHES includes.\n");
    }
    if stats.unbuilt > 0 {
        text += &format!("{} not built yet; see `wpd rebuild`.\n", counted(stats.unbuilt, "HLOD"));
    }
    text
}

/// Its title, and how an HLOD's value is written.
type Column = (&'static str, fn(&HlodStats) -> String);

const CSV_COLUMNS: &[Column] = &[
    ("name", |hlod| as_text(&hlod.name)),
    ("label", |hlod| as_text(&hlod.label)),
    ("layer", |hlod| as_text(&hlod.layer)),
    ("level", |hlod| hlod.level.to_string()),
    ("state", |hlod| hlod.state.to_string()),
    ("source_triangles", |hlod| hlod.source.triangles.to_string()),
    ("proxy_triangles", |hlod| hlod.proxy.triangles.to_string()),
    ("source_draw_calls", |hlod| hlod.source.draw_calls.to_string()),
    ("proxy_draw_calls", |hlod| hlod.proxy.draw_calls.to_string()),
    ("source_texture_bytes", |hlod| hlod.source.texture_bytes.to_string()),
    ("proxy_texture_bytes", |hlod| hlod.proxy.texture_bytes.to_string()),
    ("source_mesh_bytes", |hlod| hlod.source.mesh_bytes.to_string()),
    ("proxy_mesh_bytes", |hlod| hlod.proxy.mesh_bytes.to_string()),
    ("seconds", |hlod| format!("{:.3}", hlod.seconds)),
    ("error", |hlod| hlod.quality.map_or(String::new(), |it| format!("{:.4}", it.error))),
    ("lost", |hlod| hlod.quality.map_or(String::new(), |it| format!("{:.4}", it.lost))),
    ("seen_parts", |hlod| hlod.quality.map_or(String::new(), |it| it.seen_parts.to_string())),
    ("lost_parts", |hlod| hlod.quality.map_or(String::new(), |it| it.lost_parts.to_string())),
];

pub(crate) fn stats_csv(stats: &Stats) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(CSV_COLUMNS.iter().map(|(title, _)| title))?;
    for hlod in &stats.hlods {
        writer.write_record(CSV_COLUMNS.iter().map(|(_, value)| value(hlod)))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

pub(crate) fn meshes_csv(stats: &Stats) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(["name", "label", "mesh", "actor", "triangles", "texels", "lost_parts"])?;
    for hlod in &stats.hlods {
        for mesh in hlod.meshes.iter().flatten() {
            let names = [Some(&hlod.name), Some(&hlod.label), mesh.path.as_ref(), mesh.actor.as_ref()];
            let names = names.map(|name| name.map(|name| as_text(name)).unwrap_or_default());
            let figures = [mesh.triangles, mesh.texels, mesh.lost_parts].map(|it| it.to_string());
            writer.write_record(names.into_iter().chain(figures))?;
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A spreadsheet takes anything else for a formula, a number or a date, unless an apostrophe comes first.
fn as_text(text: &str) -> String {
    if text.starts_with(char::is_alphabetic) { plain(text) } else { format!("'{}", plain(text)) }
}

/// The labels of the HLODs that are in each state that fails a check.
pub(crate) fn failing_states(check: &Check) -> [(&'static str, &Vec<String>); 4] {
    [("stale", &check.stale), ("blocked", &check.blocked), ("failed", &check.failed), ("unmeasured", &check.unmeasured)]
}

pub(crate) fn verdict(check: &Check) -> String {
    let count = |severity: Severity| check.problems.iter().filter(|problem| problem.severity == severity).count();
    if check.passed {
        let warnings = count(Severity::Warning);
        let but = if warnings > 0 { format!(", with {}", counted(warnings, "warning")) } else { String::new() };
        return format!("The check passed{but}: every HLOD is fresh and within its budget.");
    }
    let states =
        failing_states(check).into_iter().filter(|(state, labels)| *state != "unmeasured" || !labels.is_empty());
    let states: Vec<String> = states.map(|(state, labels)| format!("{} {state}", labels.len())).collect();
    let errors = counted(count(Severity::Error), "error");
    format!("The check failed: {errors}, {}, {} over budget.", states.join(", "), check.over_budget.len())
}

/// Those of one layer and one measure are a group, with the worst first.
pub(crate) fn excess_groups(check: &Check) -> Vec<Vec<&Excess>> {
    let mut all: Vec<&Excess> = check.over_budget.iter().collect();
    let value = |excess: &Excess| excess.value.as_f64().unwrap_or(0.0);
    all.sort_by(|a, b| (&a.layer, &a.measure).cmp(&(&b.layer, &b.measure)).then(value(b).total_cmp(&value(a))));
    all.chunk_by(|a, b| a.layer == b.layer && a.measure == b.measure).map(<[_]>::to_vec).collect()
}

fn amount(measure: Limit, value: &Number) -> String {
    let whole = value.as_u64().unwrap_or(0);
    match measure {
        Limit::TextureBytes | Limit::MeshBytes => BinaryBytes(whole).to_string(),
        Limit::Triangles | Limit::DrawCalls => grouped(whole),
        Limit::Error => format!("{:.3}", value.as_f64().unwrap_or(0.0)),
    }
}

/// What the worst of a group exceeds, which others do too, and what to do.
pub(crate) fn finding(group: &[&Excess]) -> String {
    let Excess { label, layer, measure, value, limit, advice, .. } = group[0];
    let [value, limit] = [value, limit].map(|number| amount(*measure, number));
    let has = match measure {
        Limit::TextureBytes => format!("{value} of texture memory"),
        Limit::MeshBytes => format!("{value} of mesh memory"),
        Limit::Triangles => format!("{value} triangles"),
        Limit::DrawCalls => format!("{value} draw calls"),
        Limit::Error => format!("an error of {value}"),
    };
    let others: Vec<&str> = group[1..].iter().map(|excess| excess.label.as_str()).collect();
    let named = problems::first_few(&others);
    let others = if others.is_empty() { String::new() } else { format!(" So are {} more: {named}.", others.len()) };
    let advice = Advice::sentence(advice, layer);
    plain(&format!("{label} has {has}, over its budget of {limit}.{others} To meet it, {advice}."))
}

fn excesses(group: &[&Excess]) -> String {
    let Excess { measure, worst, meshes: own, .. } = group[0];
    let mut text = finding(group) + "\n";
    if !own.is_empty() {
        let heading = if *measure == Limit::Error { "It loses most of:" } else { "The proxy spends most on:" };
        text += &format!("  {heading}\n{}", meshes(own));
    }
    if !worst.is_empty() {
        let rows =
            worst.iter().map(|it| [format!("    {}", it.label), amount(*measure, &it.value.into()), it.path.clone()]);
        text += &format!("  Its heaviest sources:\n{}", table(rows));
    }
    text
}

pub(crate) fn check(check: &Check) -> String {
    let rows = failing_states(check)
        .into_iter()
        .flat_map(|(state, labels)| labels.iter().take(MAX_SHOWN).map(move |label| [state.into(), label.clone()]));
    let findings: String = excess_groups(check).iter().take(MAX_SHOWN).map(|group| excesses(group)).collect();
    table(rows) + &findings + &problems::list(&check.problems) + &verdict(check)
}
