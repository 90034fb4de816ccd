//! What the engine tells whoever watches.

use serde::{Deserialize, Serialize};

use crate::backend::BackendInUse;
use crate::problems::Problem;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Its artifact can now be read.
    Built {
        name: String,
        label: String,
        level: u32,
        cached: bool,
        /// It came from the shared cache just now.
        shared: bool,
        /// `changes`, as a sentence.
        reason: String,
        changes: Vec<Change>,
        artifact: String,
        triangles: u64,
        /// How long the bake took, whenever that was.
        seconds: f32,
    },
    /// Its sources changed, but its layer's rebuild policy lets the last artifact stand.
    Kept { name: String, label: String, level: u32, reason: String },
    /// It stands for nothing any more, or a command has deleted its result.
    Deleted { name: String, label: String, level: u32 },
    /// An export that `world.toml` names has changed.
    Exported(wpd_exchange::Exported),
    /// It comes with the first bake that could use a GPU, and whenever that changes.
    Backend(BackendInUse),
    /// It comes once, however many assets or HLODs share the problem.
    Problem(Problem),
    /// An earlier problem is gone.
    Resolved(Problem),
    /// The daemon starts no work for this long, or until it is resumed.
    Paused { seconds: u64 },
    /// `wpd resume` has ended the pause, or its time has run out.
    Resumed,
    /// The first build, or a later change that touched an HLOD, is wholly dealt with.
    Idle,
}

/// One reason why an HLOD is baked.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Change {
    pub field: ChangeKind,
    /// An actor's or a child's label, a file's path, or a setting's old and new value.
    pub subject: String,
    /// The file that it came from, and the label of the actor that it came through.
    pub path: Option<String>,
    pub actor: Option<String>,
}

/// Users and the index have it as its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(from = "String", into = "String")]
#[strum(serialize_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Artifact,
    Child,
    Components,
    Content,
    Forced,
    #[strum(default)]
    Setting(String),
    More,
    New,
    Removed,
    Transform,
}

impl From<String> for ChangeKind {
    fn from(name: String) -> Self {
        name.as_str().into()
    }
}

impl From<ChangeKind> for String {
    fn from(kind: ChangeKind) -> Self {
        kind.to_string()
    }
}

impl Change {
    pub(crate) fn new(field: ChangeKind, subject: impl Into<String>) -> Self {
        Self { field, subject: subject.into(), path: None, actor: None }
    }

    pub fn describe(&self) -> String {
        let Self { field, subject, .. } = self;
        match field {
            ChangeKind::New => "it is new".into(),
            ChangeKind::Forced => "a rebuild was forced".into(),
            ChangeKind::Artifact => "its artifact was lost, or made by another version of wpd".into(),
            ChangeKind::Removed if self.path.is_some() => format!("{subject} no longer belongs to it"),
            ChangeKind::Added | ChangeKind::Removed => format!("{subject} was {field}"),
            ChangeKind::Transform | ChangeKind::Components => format!("the {field} of {subject} changed"),
            ChangeKind::Content | ChangeKind::Child => format!("{subject} changed"),
            ChangeKind::More => format!("{subject} more changes"),
            ChangeKind::Setting(name) => format!("{name} went from {subject}"),
        }
    }

    /// Neighbours that read the same are said once.
    pub fn sentences(changes: &[Self]) -> Vec<String> {
        let mut sentences: Vec<String> = changes.iter().map(Self::describe).collect();
        sentences.dedup();
        sentences
    }

    pub(crate) fn summary(changes: &[Self]) -> String {
        let sentences = Self::sentences(changes);
        sentences[..sentences.len().min(3)].join("; ") + if sentences.len() > 3 { "; and more" } else { "" }
    }
}
