//! Decides whether an actor is split into a part for each cell, or streams whole.

use wpd_base::Bounds;
use wpd_world::{Actor, CellGrid, Settings};

/// What is wider than so many cells would be promoted by two levels or more.
const MAX_WHOLE_CELLS: f64 = 2.0;

/// The first that holds decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Splitting {
    Small,
    TurnedOff,
    /// The game moves it, talks to it or never unloads it.
    Declared,
    OwnProxy,
    /// It refers to other actors, and so must stream with them.
    Refers,
    Split,
}

/// Height counts only in a grid that has layers of cells.
pub fn is_large(bounds: &Bounds, grid: &CellGrid) -> bool {
    let size = bounds.size();
    let longest = if grid.is_3d { size.max_element() } else { size.x.max(size.z) };
    longest * crate::lattice::SHRINK > MAX_WHOLE_CELLS * grid.cell_size
}

impl Splitting {
    /// It goes by the actor's own fields. One that others refer to still streams whole.
    pub fn of(actor: &Actor, bounds: Option<Bounds>, grid: &CellGrid, settings: &Settings) -> Self {
        // No older world has a spline, so it needs no setting.
        let has_spline = actor.has_spline();
        if !has_spline && !bounds.is_some_and(|bounds| is_large(&bounds, grid)) {
            return Self::Small;
        }
        let streaming = actor.streaming();
        let is_declared = streaming.declared != Default::default() || !streaming.spatially_loaded;
        let reasons = [
            (!actor.split().unwrap_or(has_spline || settings.split_large_actors == Some(true)), Self::TurnedOff),
            (is_declared || streaming.bounds.is_some(), Self::Declared),
            (actor.has_custom_hlod(), Self::OwnProxy),
            (!streaming.references.is_empty(), Self::Refers),
        ];
        reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason)).unwrap_or(Self::Split)
    }

    /// Why a large actor streams whole.
    pub fn cause(self) -> Option<&'static str> {
        match self {
            Self::Small | Self::Split => None,
            Self::TurnedOff => Some("neither its `split` nor the world's `split_large_actors` asks for that"),
            Self::Declared => Some("the game or its editor needs it whole"),
            Self::OwnProxy => Some("its `custom_hlod` stands for all of it"),
            Self::Refers => Some("a reference ties it to another actor"),
        }
    }
}
