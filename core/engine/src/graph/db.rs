//! The salsa database's inputs. There is an input for each cell and none for an actor, which keeps actors small.

use std::sync::Arc;

use wpd_base::Digest;
use wpd_partition::CellKey;
use wpd_world::{Layer, Settings};

use super::hierarchy::{HlodId, Members};
use super::rows::BakeResult;
use crate::journal::QueryLog;

#[salsa::input(singleton)]
pub(super) struct WorldInput {
    /// These are only the settings that shape the hierarchy. A builder's are in its layer's input.
    pub(super) structure: Settings,
    pub(super) broken_by: Option<String>,
    /// It is never set again, so reading it makes no query run again.
    pub(super) log: QueryLog,
}

#[salsa::input(debug)]
pub(super) struct LayerInput {
    pub(super) layer: Layer,
    /// Its landscape morphs toward a mesh of this error.
    #[returns(copy)]
    pub(super) next_landscape_error: Option<f32>,
}

#[salsa::input(debug)]
pub(super) struct CellInput {
    pub(super) key: CellKey,
    pub(super) members: Members,
    /// The HLODs that stream in it, by name.
    pub(super) hlods: Vec<HlodInput>,
}

#[salsa::input(debug)]
pub(super) struct HlodInput {
    #[returns(copy)]
    pub(super) id: HlodId,
    /// The query log knows it by the label that it first had.
    pub(super) label: String,
    pub(super) name: Arc<str>,
    #[returns(copy)]
    pub(super) source: CellInput,
    #[returns(copy)]
    pub(super) layer: LayerInput,
    pub(super) slot: Slot,
}

/// How a bake's outcome enters the database.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Slot {
    /// The last good result, with its recipe's digest.
    pub(super) result: Option<(Digest, Arc<BakeResult>)>,
    /// The waiver of a recipe that the rebuild policy has let `result` stand for.
    pub(super) waiver: Option<Digest>,
    /// The digest of a recipe that could not be baked.
    pub(super) failed: Option<Digest>,
    /// It is to be baked again although nothing changed.
    pub(super) forced: bool,
}
