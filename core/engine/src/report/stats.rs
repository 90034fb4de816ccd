//! What each HLOD costs to draw, beside what its sources do, and how wrong it looks.

use serde::{Deserialize, Serialize};
use wpd_bake::{ClusterCounts, Measurement};
use wpd_base::CompactSort;

use super::meshes::{MeshStats, mesh_stats};
use crate::advice::Measure;
use crate::error::Result;
use crate::graph::State;
use crate::selection::{Selection, select};
use crate::snapshot::Snapshot;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StatsRequest {
    pub selection: Selection,
    /// The worst come first. Without it they are by level and label.
    pub sort: Option<SortKey>,
    pub by_mesh: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum SortKey {
    Error,
    Cost(Measure),
    Seconds,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Stats {
    /// Those that have an artifact.
    pub hlods: Vec<HlodStats>,
    pub layers: Vec<LayerStats>,
    /// How many have none.
    pub unbuilt: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HlodStats {
    pub name: String,
    pub label: String,
    pub layer: String,
    pub level: u32,
    pub state: State,
    pub source: Figures,
    pub proxy: Figures,
    pub seconds: f32,
    /// None unless it is fresh and has been measured.
    pub quality: Option<Quality>,
    /// What its hierarchy adds, if it has one. The proxy's `mesh_bytes` include that, and its `triangles` do not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clusters: Option<ClusterCounts>,
    /// It is there only if asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meshes: Option<Vec<MeshStats>>,
}

/// Shares and means are of the pixels that the source or the proxy covers, from 0 to 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Quality {
    /// The perceived difference, in which what is lost counts in full.
    pub error: f32,
    /// The share where the source has something and the proxy shows only what lies behind it.
    pub lost: f32,
    /// Copies of meshes that show in the source, and those of them that the proxy lacks.
    pub seen_parts: u64,
    pub lost_parts: u64,
}

impl From<&Measurement> for Quality {
    fn from(measurement: &Measurement) -> Self {
        let Measurement { error, lost, seen_parts, .. } = *measurement;
        Self { error, lost, seen_parts, lost_parts: measurement.lost_part_count() }
    }
}

/// Sums over its HLODs, so that what they share counts for each.
#[derive(Debug, Serialize, Deserialize)]
pub struct LayerStats {
    pub layer: String,
    pub hlods: usize,
    pub source: Figures,
    pub proxy: Figures,
    pub seconds: f32,
    /// It is the worst among those that have been measured.
    pub worst_error: Option<f32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub triangles: u64,
    pub draw_calls: u64,
    /// Uncompressed, with mips.
    pub texture_bytes: u64,
    pub mesh_bytes: u64,
}

impl From<wpd_bake::Cost> for Figures {
    fn from(cost: wpd_bake::Cost) -> Self {
        let wpd_bake::Cost { triangles, draw_calls, mesh_bytes, .. } = cost;
        Self { triangles, draw_calls, texture_bytes: cost.texture_bytes(), mesh_bytes }
    }
}

impl HlodStats {
    /// What has not been measured comes last.
    fn badness(&self, key: SortKey) -> f64 {
        match key {
            SortKey::Error => self.quality.map_or(-1.0, |quality| quality.error.into()),
            SortKey::Cost(measure) => self.proxy.get(measure) as f64,
            SortKey::Seconds => self.seconds.into(),
        }
    }
}

impl Figures {
    pub(super) fn get(&self, measure: Measure) -> u64 {
        match measure {
            Measure::Triangles => self.triangles,
            Measure::DrawCalls => self.draw_calls,
            Measure::TextureBytes => self.texture_bytes,
            Measure::MeshBytes => self.mesh_bytes,
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            triangles: self.triangles + other.triangles,
            draw_calls: self.draw_calls + other.draw_calls,
            texture_bytes: self.texture_bytes + other.texture_bytes,
            mesh_bytes: self.mesh_bytes + other.mesh_bytes,
        }
    }
}

pub fn stats(snapshot: &Snapshot, request: &StatsRequest) -> Result<Stats> {
    let selected = select(snapshot, &request.selection)?;
    let all = snapshot.hierarchy.sorted_hlods(|hlod| selected.contains(hlod.id));
    let mut hlods = Vec::new();
    for (hlod, result) in all.iter().filter_map(|hlod| Some((hlod, hlod.last_result()?))) {
        let row =
            if request.by_mesh || snapshot.hierarchy.layer(hlod).clusters { snapshot.result_row(hlod)? } else { None };
        hlods.push(HlodStats {
            name: hlod.name.to_string(),
            label: hlod.label.clone(),
            layer: hlod.layer.to_string(),
            level: hlod.level,
            state: hlod.state,
            source: result.report.source.into(),
            proxy: result.report.proxy.into(),
            seconds: result.seconds,
            quality: hlod.measurement().map(Quality::from),
            clusters: row.as_ref().and_then(|row| row.clusters),
            meshes: row
                .filter(|_| request.by_mesh)
                .map(|row| mesh_stats(hlod, &snapshot.hierarchy, &row.analysis.unwrap_or_default())),
        });
    }
    if let Some(key) = request.sort {
        hlods.compact_sort_by(|a, b| b.badness(key).total_cmp(&a.badness(key)));
    }
    let layers = snapshot.settings().layers.iter().map(|layer| {
        let own = || hlods.iter().filter(|hlod| hlod.layer == **layer.name());
        LayerStats {
            layer: layer.name().to_string(),
            hlods: own().count(),
            source: own().map(|hlod| hlod.source).fold(Figures::default(), Figures::plus),
            proxy: own().map(|hlod| hlod.proxy).fold(Figures::default(), Figures::plus),
            seconds: own().map(|hlod| hlod.seconds).sum(),
            worst_error: own().filter_map(|hlod| Some(hlod.quality?.error)).reduce(f32::max),
        }
    });
    Ok(Stats { layers: layers.filter(|layer| layer.hlods > 0).collect(), unbuilt: all.len() - hlods.len(), hlods })
}
