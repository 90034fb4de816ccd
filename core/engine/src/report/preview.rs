//! Pictures of some HLODs beside their sources.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::stats::Quality;
use crate::error::{Result, refused};
use crate::graph::{HlodId, State, subject_of};
use crate::selection::{Selection, nothing_matches, select};
use crate::snapshot::Snapshot;

/// One picture shows no more.
const MAX_HLODS: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PreviewRequest {
    pub selection: Selection,
    /// It takes only HLODs that reach into the rectangle between these two corners, each as x and z in metres.
    pub region: Option<[[f64; 2]; 2]>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Preview {
    /// These two are never empty.
    pub names: Vec<String>,
    pub labels: Vec<String>,
    /// It is in metres.
    pub distance: f64,
    /// The mean difference of the displayed colours, from 0 to 1.
    pub difference: f32,
    /// The share of the picture where neither has something that the other lacks.
    pub overlap: f32,
    pub quality: Quality,
    pub png: Vec<u8>,
}

/// The names of the HLODs that a preview shows. Of an HLOD and its ancestor, which would hide it, that is the HLOD.
pub fn previewed(snapshot: &Snapshot, request: &PreviewRequest) -> Result<Vec<String>> {
    let selected = select(snapshot, &request.selection)?;
    let in_region = |bounds: &wpd_base::Bounds| {
        request.region.is_none_or(|[[x0, z0], [x1, z1]]| {
            let overlaps = |min: f64, max: f64, a: f64, b: f64| min <= a.max(b) && max >= a.min(b);
            overlaps(bounds.min.x, bounds.max.x, x0, x1) && overlaps(bounds.min.z, bounds.max.z, z0, z1)
        })
    };
    let mut found = snapshot.hierarchy.sorted_hlods(|hlod| selected.contains(hlod.id) && in_region(&hlod.bounds));
    let ancestors: BTreeSet<HlodId> =
        found.iter().flat_map(|it| snapshot.hierarchy.chain(it).skip(1)).map(|it| it.id).collect();
    // An ancestor's box may reach into a region where none of its descendants does.
    found.retain(|hlod| !(ancestors.contains(&hlod.id) || selected.is_everything() && hlod.members.is_empty()));
    match found.len() {
        0 => Err(refused("no HLOD that matches lies in that region")),
        1..=MAX_HLODS => Ok(found.into_iter().map(|hlod| hlod.name.to_string()).collect()),
        count => Err(refused(format!(
            "that is {count} HLODs, and a preview shows at most {MAX_HLODS}; take a smaller region, or a farther --layer"
        ))),
    }
}

/// The HLODs must be fresh.
pub fn preview(snapshot: &Snapshot, names: &[String]) -> Result<Preview> {
    let hlods = names.iter().map(|name| snapshot.hlod_named(name).ok_or_else(|| nothing_matches(name)));
    let hlods: Vec<_> = hlods.collect::<Result<_>>()?;
    if let Some(label) = hlods.iter().find(|hlod| hlod.state != State::Fresh).map(|hlod| &hlod.label) {
        return Err(refused(format!("{label} is not fresh; see `wpd explain {label}`")));
    }
    let subject = subject_of(&hlods, &snapshot.hierarchy);
    let measured = snapshot.workers.lend(|context| wpd_bake::measure(&subject, context));
    let (measurement, sheet) = measured.map_err(|error| refused(format!("cannot draw {}: {error}", hlods[0].label)))?;
    let wpd_bake::Measurement { distance, difference, overlap, .. } = measurement;
    let labels = hlods.iter().map(|hlod| hlod.label.clone()).collect();
    let quality = Quality::from(&measurement);
    Ok(Preview { names: names.to_vec(), labels, distance, difference, overlap, quality, png: sheet.encode_png() })
}
