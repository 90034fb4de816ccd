//! What the cells' colours mean.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wpd_streaming::{CellState, CellStatus, Manifest};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "kebab-case")]
pub enum Coloring {
    #[default]
    Streaming,
    Build,
    DataLayer,
    Priority,
}

/// The worse, the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BuildState {
    Fresh,
    Stale,
    Building,
    Blocked,
    Failed,
}

/// They are by the HLOD's name.
pub type Builds = BTreeMap<String, BuildState>;

const GREY: &str = "#59626f";
const GREEN: &str = "#3fbf7f";
const YELLOW: &str = "#f2c94c";
const BLUE: &str = "#4f8ff7";
const ORANGE: &str = "#f2994a";
const RED: &str = "#eb5757";
const CYAN: &str = "#45cfd6";
const VIOLET: &str = "#b07cf0";

const STREAMING: [(CellState, &str, &str); 7] = [
    (CellState::LoadedVisible, "visible", GREEN),
    (CellState::MakingVisible, "making visible", BLUE),
    (CellState::LoadedNotVisible, "loaded", CYAN),
    (CellState::Loading, "loading", YELLOW),
    (CellState::MakingInvisible, "making invisible", ORANGE),
    (CellState::FailedToLoad, "failed", RED),
    (CellState::Unloaded, "unloaded", GREY),
];
const BUILD: [(&str, &str); 6] =
    [("fresh", GREEN), ("stale", YELLOW), ("building", BLUE), ("blocked", ORANGE), ("failed", RED), ("no HLOD", GREY)];
const PRIORITY: [(&str, &str); 5] =
    [("first", RED), ("early", YELLOW), ("late", GREEN), ("last", BLUE), ("not wanted", GREY)];

pub(super) struct Palette<'a> {
    coloring: Coloring,
    /// Each has a name and a colour.
    pub(super) entries: Vec<(String, &'static str)>,
    /// A cell's name leads to the state of its HLODs, or else of those that stand for it.
    builds: BTreeMap<&'a str, BuildState>,
    wanted: usize,
}

impl<'a> Palette<'a> {
    pub(super) fn new(coloring: Coloring, manifest: &'a Manifest, builds: &Builds, wanted: usize) -> Self {
        let owned = |(name, color): (&str, &'static str)| (name.to_owned(), color);
        let entries = match coloring {
            Coloring::Streaming => STREAMING.map(|(_, name, color)| owned((name, color))).into(),
            Coloring::Build => BUILD.map(owned).into(),
            Coloring::Priority => PRIORITY.map(owned).into(),
            Coloring::DataLayer => {
                let colors = [VIOLET, CYAN, ORANGE, GREEN, YELLOW, BLUE, RED].into_iter().cycle();
                manifest.data_layers.iter().cloned().zip(colors).chain([owned(("no data layer", GREY))]).collect()
            }
        };
        let mut by_cell = BTreeMap::new();
        for (hlod, &state) in manifest.hlods.iter().filter_map(|hlod| Some((hlod, builds.get(&hlod.name)?))) {
            for cell in [&hlod.cell].into_iter().chain((hlod.level == 0).then_some(&hlod.source_cell)) {
                by_cell.entry(cell.as_str()).and_modify(|worst| *worst = state.max(*worst)).or_insert(state);
            }
        }
        Self { coloring, entries, builds: by_cell, wanted }
    }

    /// An index into the entries.
    pub(super) fn of(&self, status: &CellStatus) -> usize {
        let own = match self.coloring {
            Coloring::Streaming => STREAMING.iter().position(|&(state, ..)| state == status.state),
            Coloring::Build => self.builds.get(&*status.cell.name).map(|&state| state as usize),
            Coloring::Priority => status.priority.map(|place| 4 * place / self.wanted),
            Coloring::DataLayer => self.entries.iter().position(|(name, _)| status.cell.data_layers.contains(name)),
        };
        own.unwrap_or(self.entries.len() - 1)
    }
}
