//! What each HLOD costs to draw, beside what its sources do.

use serde::{Deserialize, Serialize};

use super::State;
use super::listings::in_order;
use crate::db::settings;
use crate::{Engine, Result, Selection};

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
}

/// Sums over its HLODs, so that what they share counts for each.
#[derive(Debug, Serialize, Deserialize)]
pub struct LayerStats {
    pub layer: String,
    pub hlods: usize,
    pub source: Figures,
    pub proxy: Figures,
    pub seconds: f32,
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
    fn from(wpd_bake::Cost { triangles, draw_calls, texels, mesh_bytes }: wpd_bake::Cost) -> Self {
        Self { triangles, draw_calls, texture_bytes: texels * 4 * 4 / 3, mesh_bytes }
    }
}

impl Figures {
    fn plus(self, other: Self) -> Self {
        Self {
            triangles: self.triangles + other.triangles,
            draw_calls: self.draw_calls + other.draw_calls,
            texture_bytes: self.texture_bytes + other.texture_bytes,
            mesh_bytes: self.mesh_bytes + other.mesh_bytes,
        }
    }
}

impl Engine {
    pub fn stats(&self, selection: &Selection) -> Result<Stats> {
        let selected = self.select(selection)?;
        let all =
            in_order(self.hlods.live().map(|(id, _, setup)| (id, &**setup)).filter(|&(id, _)| selected.includes(id)));
        let hlods = all.iter().filter_map(|&(id, setup)| {
            let hlod = self.hlods.get(id);
            hlod.input.slot(&self.db).result.as_ref().map(|(_, product)| HlodStats {
                name: setup.name.to_string(),
                label: setup.label.clone(),
                layer: setup.layer.to_string(),
                level: setup.level,
                state: hlod.state,
                source: product.report.source.into(),
                proxy: product.report.proxy.into(),
                seconds: product.seconds,
            })
        });
        let hlods: Vec<HlodStats> = hlods.collect();
        let layers = settings(&self.db).layers.iter().map(|layer| {
            let own = || hlods.iter().filter(|hlod| hlod.layer == **layer.name());
            LayerStats {
                layer: layer.name().to_string(),
                hlods: own().count(),
                source: own().map(|hlod| hlod.source).fold(Figures::default(), Figures::plus),
                proxy: own().map(|hlod| hlod.proxy).fold(Figures::default(), Figures::plus),
                seconds: own().map(|hlod| hlod.seconds).sum(),
            }
        });
        Ok(Stats { layers: layers.filter(|layer| layer.hlods > 0).collect(), unbuilt: all.len() - hlods.len(), hlods })
    }
}
