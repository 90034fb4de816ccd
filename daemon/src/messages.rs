//! All that the daemon's main thread can be told.

use crossbeam_channel::Sender;
use wpd_engine::Link;

use crate::protocol::{Reply, Request};

pub(crate) enum Message {
    Hint(Hint),
    /// It is admitted once every earlier save has been seen. Its own thread then answers it.
    Request(Request, Sender<Admission>),
    /// A request that bakes has its answer, or has lost its client.
    BuildEnded,
    /// It asks for a link to the engine at once.
    Link(Sender<Link>),
    Stop,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PathChange {
    InPlace,
    /// It may have come, gone or moved.
    Reshaped,
    /// It is reshaped, by something that was renamed to it.
    MovedIn,
}

pub(crate) enum Hint {
    /// The path is from the world's root, and empty for everything.
    Look(String, PathChange),
    /// The marker with this number has arrived, and so has every earlier save.
    Marker(u64),
    /// The folder of the markers is gone.
    CacheDeleted,
    /// A new folder went unwatched.
    OutOfWatches,
}

#[expect(clippy::large_enum_variant, reason = "there is one for each request")]
pub(crate) enum Admission {
    Granted(Permit),
    /// The request is refused, or needs no engine.
    Answered(Reply),
}

pub(crate) struct Permit {
    pub(crate) link: Link,
    /// No events could be relied on, so the request must look at every file first.
    pub(crate) needs_sweep: bool,
    pub(crate) is_paused: bool,
    /// It is there for a request that bakes, and hears of its end.
    pub(crate) build: Option<Sender<Message>>,
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(messages) = &self.build {
            let _ = messages.send(Message::BuildEnded);
        }
    }
}
