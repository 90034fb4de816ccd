//! The salsa database and its inputs. There is an input for each cell and none for an actor, which keeps actors small.

use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use wpd_bake::Report;
use wpd_base::{Blob, Bounds, Digest};
use wpd_partition::{CellKey, Node, Reason};
use wpd_world::{Component, Settings};

#[salsa::input(singleton)]
pub(crate) struct SettingsInput {
    /// The last good ones.
    pub(crate) settings: Arc<Settings>,
    pub(crate) broken_by: Option<String>,
}

#[salsa::input(debug)]
pub(crate) struct AssetInput {
    /// The last good content.
    #[returns(copy)]
    pub(crate) content: Option<Blob>,
    /// The file that keeps it from loading.
    pub(crate) broken_by: Option<String>,
}

#[salsa::input(debug)]
pub(crate) struct CellInput {
    pub(crate) key: CellKey,
    /// By GUID.
    pub(crate) members: Vec<Arc<Member>>,
    /// By name.
    pub(crate) hlods: Vec<HlodInput>,
}

#[salsa::input(debug)]
pub(crate) struct HlodInput {
    #[returns(copy)]
    pub(crate) id: HlodId,
    #[returns(copy)]
    pub(crate) source: CellInput,
    pub(crate) layer: Arc<str>,
    pub(crate) slot: Slot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct HlodId(pub(crate) usize);

/// An actor as its cell holds it.
#[derive(Debug, PartialEq)]
pub(crate) struct Member {
    /// In world space, with what it takes from its parents and its level instance.
    pub(crate) node: Node,
    /// In the order of the components' assets.
    pub(crate) assets: Box<[AssetInput]>,
    pub(crate) bounds: Option<Bounds>,
    /// None if no HLOD stands for it.
    pub(crate) layer: Option<Arc<str>>,
    pub(crate) reason: Reason,
}

impl std::ops::Deref for Member {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

impl Member {
    pub(crate) fn components(&self) -> impl Iterator<Item = (&Component, &[AssetInput])> {
        let mut rest = &self.assets[..];
        self.actor.components.iter().map(move |component| {
            (component, rest.split_off(..component.assets().count()).expect("there is an input for each asset"))
        })
    }

    /// An actor with nothing to draw is placed by its position.
    pub(crate) fn placement_bounds(&self) -> Bounds {
        self.bounds.unwrap_or(Bounds::point(self.actor.transform.translation))
    }
}

/// How a bake's outcome enters the database.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Slot {
    /// The last good result, with its recipe's digest.
    pub(crate) result: Option<(Digest, Arc<Product>)>,
    /// Of an order that the rebuild policy has let `result` stand for.
    pub(crate) waiver: Option<Digest>,
    /// The digest of a recipe that could not be baked.
    pub(crate) failed: Option<Digest>,
    /// To be baked again although nothing changed.
    pub(crate) forced: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Product {
    pub(crate) artifact: Blob,
    pub(crate) sources: Blob,
    /// Its artifact has less detail than its sources.
    pub(crate) simplified: bool,
    pub(crate) needs: Needs,
    /// Of its recipe without the sources.
    pub(crate) settings: Digest,
    pub(crate) report: Report,
    pub(crate) seconds: f32,
}

/// What the sources, at any depth, make a recipe depend on whatever its builder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Needs {
    pub(crate) distance: bool,
    pub(crate) landscape_options: bool,
    pub(crate) batch_size: bool,
}

/// Work that was really done, for tests of what a change costs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Query {
    /// With the cell's name.
    CellSetup(String),
    /// These three with the HLOD's label.
    Setup(String),
    Recipe(String),
    Baked(String),
    /// With the path.
    ReadActor(String),
    LoadAsset(String),
}

#[salsa::db]
pub(crate) trait Db: salsa::Database {
    fn log(&self, query: &dyn Fn() -> Query);
}

#[salsa::db]
#[derive(Default)]
pub(crate) struct Database {
    storage: salsa::Storage<Self>,
    /// Nothing is logged until someone first takes the log.
    log: Arc<Mutex<Option<Vec<Query>>>>,
}

impl Database {
    pub(crate) fn take_log(&self) -> Vec<Query> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner).replace(Vec::new()).unwrap_or_default()
    }
}

#[salsa::db]
impl salsa::Database for Database {}

#[salsa::db]
impl Db for Database {
    fn log(&self, query: &dyn Fn() -> Query) {
        if let Some(log) = &mut *self.log.lock().unwrap_or_else(PoisonError::into_inner) {
            log.push(query());
        }
    }
}

pub(crate) fn settings(db: &dyn Db) -> &Settings {
    SettingsInput::get(db).settings(db)
}
