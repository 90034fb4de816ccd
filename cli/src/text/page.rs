//! `wpd report` as one HTML page, which needs no other file, no network and no script.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use wpd_engine::report::{Check, HlodStats, Overview, Preview, Stats};

use super::problems;
use super::quality::{self, COST_TITLES, MAX_MESHES};
use crate::console::counted;

/// A larger table of HLODs would make the page slow to open.
const MAX_ROWS: usize = 500;

pub(crate) fn render(overview: &Overview) -> String {
    let Overview { world, check, stats, pictures } = overview;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "HLODs of " (world) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "HLODs of " (world) }
                p.note { (chrono::Local::now().format("%Y-%m-%d %H:%M").to_string()) ", wpd " (env!("CARGO_PKG_VERSION")) }
                (findings(check))
                (layers(stats))
                @if !pictures.is_empty() {
                    h2 { "The worst cells" }
                    p.note {
                        "The error is the perceived difference from the source, from where the HLOD takes over. "
                        "Under 0.05 is hard to see, and 0.25 is plainly wrong."
                    }
                }
                @for (hlod, picture) in stats.hlods.iter().zip(pictures) { (cell(hlod, picture)) }
                (hlods(stats))
            }
        }
    };
    page.into_string()
}

fn findings(check: &Check) -> Markup {
    html! {
        p.verdict.passed[check.passed] { (quality::verdict(check)) }
        ul {
            @for (state, labels) in quality::failing_states(check).into_iter().filter(|(_, labels)| !labels.is_empty()) {
                li { (counted(labels.len(), "HLOD")) " " (state) ": " (problems::first_few(labels)) }
            }
            @for group in quality::excess_groups(check) { li { (quality::finding(&group)) } }
            @for group in problems::groups(&check.problems, &Default::default()) { li { (group.join(" ")) } }
        }
    }
}

/// The first `names` columns hold text, and the others figures.
fn table(titles: &[&str], names: usize, rows: impl Iterator<Item = Vec<String>>) -> Markup {
    html! {
        div.scroll {
            table {
                tr { @for (column, title) in titles.iter().enumerate() { th.name[column < names] { (title) } } }
                @for row in rows { tr { @for (column, cell) in row.iter().enumerate() { td.name[column < names] { (cell) } } } }
            }
        }
    }
}

fn layers(stats: &Stats) -> Markup {
    let rows = stats.layers.iter().map(|sum| {
        let first = [sum.layer.clone(), sum.hlods.to_string(), quality::error(sum.worst_error)];
        first.into_iter().chain(quality::costs(&sum.source, &sum.proxy)).collect()
    });
    html! {
        h2 { "Costs by layer" }
        p.note { "Source → proxy, summed over each layer's HLODs. What several share counts for each. Textures are uncompressed, with mips." }
        (table(&[&["Layer", "HLODs", "Worst error"][..], &COST_TITLES].concat(), 1, rows))
    }
}

fn cell(hlod: &HlodStats, picture: &Preview) -> Markup {
    let mut meshes: Vec<_> = hlod.meshes.iter().flatten().collect();
    meshes.sort_by_key(|mesh| std::cmp::Reverse(mesh.lost_parts));
    let rows = meshes.into_iter().take(MAX_MESHES).map(|mesh| quality::mesh_row(mesh).into());
    let costs = quality::costs(&hlod.source, &hlod.proxy);
    let costs = COST_TITLES.iter().zip(costs).map(|(title, cost)| format!("{title}: {cost}"));
    html! {
        section {
            h3 { (hlod.label) }
            p { "From " (format!("{:.0}", picture.distance)) " m it has " (quality::sentence(&picture.quality)) "." }
            p.note { (costs.collect::<Vec<_>>().join(" · ")) }
            figure {
                figcaption { span { "Source" } span { "Proxy" } span { "Difference" } }
                img alt={ (hlod.label) " beside its source, in three views" } src={ "data:image/png;base64," (BASE64_STANDARD.encode(&picture.png)) };
            }
            details {
                summary { "By source mesh" }
                (table(&["Mesh", "As in", "Triangles", "Texels", "Lost parts"], 2, rows))
            }
        }
    }
}

fn hlods(stats: &Stats) -> Markup {
    let rows = stats.hlods.iter().take(MAX_ROWS).map(|hlod| quality::hlod_row(hlod).into());
    html! {
        h2 { "HLODs, the worst first" }
        (table(&[&["HLOD", "Error", "Parts lost"][..], &COST_TITLES].concat(), 1, rows))
        @if stats.hlods.len() > MAX_ROWS {
            p.note { "These are " (MAX_ROWS) " of " (stats.hlods.len()) ". " code { "wpd stats --csv" } " has them all." }
        }
    }
}
