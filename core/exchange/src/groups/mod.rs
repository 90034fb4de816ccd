//! Freezes some actors into one, and restores them.
//!
//! The one actor has all their components, and so is an ordinary actor to every reader. It also keeps their files word
//! for word. Whatever is new is written before anything is removed, so a run that is killed can leave an actor in the
//! world twice, which is a warning, but never loses one.

mod combining;
mod flatten;
mod separating;
mod world_files;

use serde::{Deserialize, Serialize};

pub use combining::{Combining, combine};
pub use separating::{Separating, split};

/// An actor's `combined` field.
#[derive(Serialize, Deserialize)]
struct Combined {
    parts: Vec<FrozenPart>,
    /// The actors that referred to parts.
    #[serde(default)]
    referrers: Vec<Referrer>,
}

#[derive(Serialize, Deserialize)]
struct FrozenPart {
    guid: String,
    path: String,
    /// They are those of its file.
    lines: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Referrer {
    guid: String,
    field: String,
    /// It is the list as it was.
    targets: Vec<String>,
}

/// What was done, or would be.
#[derive(Serialize)]
pub struct Regrouped {
    pub dry_run: bool,
    /// The combined actor.
    pub actor: ActorName,
    pub parts: Vec<ActorName>,
    /// The paths of the other actors whose references were carried over.
    pub referrers: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct ActorName {
    pub guid: String,
    pub label: String,
    pub path: String,
}

impl Combined {
    /// The lists of references that this actor had.
    fn lists_of(&self, guid: wpd_world::Guid) -> impl Iterator<Item = &Referrer> {
        self.referrers.iter().filter(move |it| it.guid.parse().ok() == Some(guid))
    }
}

impl ActorName {
    fn of(node: &wpd_partition::Node) -> Self {
        Self { guid: node.actor.guid.to_string(), label: node.label().into(), path: node.path().to_string() }
    }
}
