//! What is asked and answered. A client posts a request as JSON, and gets a line of JSON for each reply.

use serde::{Deserialize, Serialize};
use wpd_engine::farm::{BuildManifest, Finalized, Workload};
use wpd_engine::report::{
    ActorList, CellList, Check, CollisionList, Explanation, HlodList, Overview, PlannedChange, Preview, PreviewRequest,
    SetupPlan, Stats, StatsRequest, Status,
};
use wpd_engine::tasks::{Collection, Removal, Verification};
use wpd_engine::unreal::Audit;
use wpd_engine::{Backend, BackendInUse, Event, ExportOptions, Exported, Problem, Selection};
use wpd_inspect::{Flight, MapOptions, MapScene, Simulation};

/// Both ends must have the same. Raise the number with any change to the types here.
pub(crate) const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 6)");
pub(crate) const REQUEST_ROUTE: &str = "/local/request";
/// Every version understands it.
pub(crate) const STOP_ROUTE: &str = "/local/stop";

/// Where the HTTP API and the page are. Its token lets nobody change the world or the cache's results.
#[derive(Clone, Serialize, Deserialize)]
pub struct Endpoint {
    pub port: u16,
    pub token: String,
}

impl Endpoint {
    pub fn api(&self) -> String {
        format!("http://127.0.0.1:{}/v1", self.port)
    }

    /// A browser sends the fragment to nobody.
    pub fn page(&self) -> String {
        format!("http://127.0.0.1:{}/#{}", self.port, self.token)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    Status,
    List,
    Actors,
    Cells,
    Explain(String),
    Verify,
    /// It evicts down to this many bytes.
    Collect(u64),
    Recipes,
    /// It pauses for so long, or no longer.
    Pause(Option<std::time::Duration>),
    Setup,
    Check(Measuring),
    Audit,
    Stats(StatsRequest, Measuring),
    Delete(Selection),
    /// It is for the cells that match.
    Collision(Vec<String>),
    /// Builds the HLODs first, if need be.
    Preview(PreviewRequest),
    /// Builds and measures the selection first. So many of the worst get pictures.
    Overview(Selection, usize),
    /// Builds everything first. The folder is absolute.
    Export(std::path::PathBuf, ExportOptions),
    /// Builds everything first.
    Simulate(Box<Flight>),
    Map(Box<(MapScene, MapOptions)>),
    Rebuild(RebuildRequest),
    /// It plans for so many builders.
    Plan(usize),
    Workload(Box<Workload>),
    Finalize(Box<BuildManifest>),
}

/// What is done about fresh HLODs that have not been measured yet.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Measuring {
    Wait,
    Skip,
}

impl Request {
    /// Such a one is of no use without the shared cache, and may be one of several in a process.
    pub(crate) fn is_for_farm(&self) -> bool {
        matches!(self, Self::Plan(_) | Self::Workload(_) | Self::Finalize(_))
    }

    /// Whoever asks for such a one means it, whatever holds the daemon.
    pub(crate) fn bakes(&self) -> bool {
        match self {
            Self::Rebuild(rebuild) => !rebuild.report_only,
            Self::Preview(_) | Self::Overview(..) | Self::Export(..) | Self::Simulate(_) => true,
            _ => self.is_for_farm(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RebuildRequest {
    pub selection: Selection,
    pub force: bool,
    pub report_only: bool,
    /// Walk the world's files rather than trust that the daemon was told of every change.
    pub rescan: bool,
    /// It replaces the daemon's own, while this rebuild lasts.
    pub backend: Option<Backend>,
    /// Trust nothing that the daemon remembers of the shared cache.
    pub publish: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    Status(Status),
    List(HlodList),
    Actors(ActorList),
    Cells(CellList),
    Explanation(Explanation),
    Verification(Verification),
    Collection(Collection),
    Recipes(Vec<wpd_base::Digest>),
    Setup(SetupPlan),
    Check(Check),
    Audit(Audit),
    Stats(Stats),
    Removal(Removal),
    Collision(CollisionList),
    Preview(Preview),
    Overview(Box<Overview>),
    Exported(Exported),
    Simulation(Simulation),
    /// It is an SVG document.
    Map(String),
    Rebuilt(Rebuilt),
    Plan(BuildManifest),
    Finalized(Finalized),
}

impl Answer {
    /// Gives it as users get it.
    pub fn json(&self) -> String {
        let tagged = serde_json::to_string(self).expect("answers have string keys");
        let (_, content) = tagged.split_once(':').expect("each answer is its kind and its content");
        content[..content.len() - 1].into()
    }
}

/// Lists of names.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Rebuilt {
    pub built: Vec<String>,
    pub restored: Vec<String>,
    /// Their rebuild policy keeps these.
    pub kept: Vec<String>,
    pub deleted: Vec<String>,
    pub failed: Vec<String>,
    pub blocked: Vec<String>,
    /// These two only with `report_only`.
    pub would_build: Vec<PlannedChange>,
    pub would_delete: Vec<String>,
    pub problems: Vec<Problem>,
    /// None if nothing was baked that could use a GPU.
    pub backend: Option<BackendInUse>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Response {
    pub answer: Answer,
    pub world_has_errors: bool,
}

/// It counts HLODs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub done: usize,
    pub remaining: usize,
    pub is_measuring: bool,
}

/// What is said while work goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Notice {
    Event(Event),
    Progress(Progress),
    /// Another process has the cache.
    Waiting,
    /// The daemon does not use the shared cache that the command names.
    NotShared,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Notice(Notice),
    Done(Response),
    Refused(String),
    /// It answers a pause, which needs no engine.
    Noted,
}
