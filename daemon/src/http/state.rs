//! What the routes share, and how they reach the daemon's main thread.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::Result;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use crossbeam_channel::Sender;
use serde_json::{Value, json};
use tokio::sync::{broadcast, oneshot};
use wpd_base::locked;
use wpd_engine::export::LiveWorld;
use wpd_engine::tasks::{SweepScope, sweep};
use wpd_engine::{Engine, EngineError, Event, Options, Snapshot, lower_priority};
use wpd_streaming::{Source, Streamer};

use super::detail::StreamedFiles;
use crate::messages::{Admission, Message};
use crate::protocol::{Answer, Endpoint, Notice, Reply, Request};
use crate::requests::Responder;

/// A slow client may be behind by so many events.
const BACKLOG: usize = 4096;

pub(crate) struct ServerState {
    pub(crate) endpoint: Endpoint,
    /// Only this one opens the local routes, which can write files. No browser ever gets it.
    pub(crate) local_token: String,
    pub(crate) options: Options,
    /// It is the answer of `/v1/world`: the world's root, and the command that opens its page again.
    pub(super) world_address: Value,
    pub(crate) messages: Sender<Message>,
    pub(super) events: broadcast::Sender<Event>,
    engine_revision: AtomicU64,
    /// Unlike the engine's, it goes on rising when that starts over.
    pub(super) revision: AtomicU64,
    live: Mutex<Option<LiveRevision>>,
    /// The most recently used comes last.
    pub(super) streams: Mutex<Vec<(u64, Arc<Mutex<Stream>>)>>,
    pub(super) opened_streams: AtomicU64,
}

/// It tells a page how to come back. The command opens the page from any folder, whether or not wpd is installed.
fn world_address(root: &Path) -> Result<Value> {
    let root = root.display().to_string();
    let program = std::env::current_exe()?.display().to_string();
    let view_command = match cfg!(windows) {
        true => format!("& {} -C {} view", quoted_for_powershell(&program), quoted_for_powershell(&root)),
        false => shlex::try_join([&program, "-C", &root, "view"])?,
    };
    Ok(json!({ "root": root, "view_command": view_command }))
}

/// PowerShell takes curly quotes for straight ones.
fn quoted_for_powershell(text: &str) -> String {
    let doubled = |letter: char| std::iter::repeat_n(letter, 1 + usize::from("'‘’‚‛".contains(letter)));
    format!("'{}'", text.chars().flat_map(doubled).collect::<String>())
}

#[derive(Clone)]
pub(super) struct LiveRevision {
    pub(super) world: Arc<LiveWorld>,
    pub(super) revision: u64,
    good_until: Instant,
}

pub(super) struct Stream {
    pub(super) streamer: Streamer,
    pub(super) sources: Vec<Source>,
    pub(super) files: StreamedFiles,
    pub(super) revision: u64,
}

pub(super) struct Refusal(pub(super) StatusCode, pub(super) String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

pub(super) type Shared = State<Arc<ServerState>>;
pub(super) type Handled = Result<Response, Refusal>;

fn restarting() -> Refusal {
    Refusal(StatusCode::SERVICE_UNAVAILABLE, "the daemon is stopping or starting over".into())
}

/// Runs work that waits for the main thread, or takes time. It gets a new thread, since it may lower its priority.
pub(super) async fn blocking(state: Shared, work: impl FnOnce(&ServerState) -> Handled + Send + 'static) -> Handled {
    let (sender, handled) = oneshot::channel();
    let _ = std::thread::Builder::new().spawn(move || drop(sender.send(work(&state))));
    handled.await.map_err(|_| Refusal(StatusCode::INTERNAL_SERVER_ERROR, "wpd has a bug: a request panicked".into()))?
}

fn new_token() -> Result<String> {
    let random = || getrandom::u64().map_err(|error| anyhow::anyhow!("no random numbers: {error}"));
    Ok(format!("{:016x}{:016x}", random()?, random()?))
}

impl ServerState {
    pub(super) fn new(port: u16, root: &Path, messages: Sender<Message>, options: Options) -> Result<Self> {
        Ok(Self {
            endpoint: Endpoint { port, token: new_token()? },
            local_token: new_token()?,
            options,
            world_address: world_address(root)?,
            messages,
            events: broadcast::Sender::new(BACKLOG),
            engine_revision: AtomicU64::new(0),
            revision: AtomicU64::new(0),
            live: Mutex::default(),
            streams: Mutex::default(),
            opened_streams: AtomicU64::new(0),
        })
    }

    pub(crate) fn note_revision(&self, engine_revision: u64, has_events: bool) {
        let before = self.engine_revision.swap(engine_revision, Ordering::Relaxed);
        self.revision.fetch_add((before != engine_revision || has_events).into(), Ordering::Relaxed);
    }

    pub(crate) fn forward(&self, event: &Event) {
        if self.events.receiver_count() > 0 {
            let _ = self.events.send(event.clone());
        }
    }

    /// Answers on this thread. None if the session ended first, after which it is safe to ask again.
    pub(super) fn reply(&self, request: &Request, notify: &dyn Fn(Notice) -> bool) -> Option<Reply> {
        let (sender, admission) = crossbeam_channel::bounded(1);
        self.messages.send(Message::Request(request.clone(), sender)).ok()?;
        let permit = match admission.recv().ok()? {
            Admission::Granted(permit) => permit,
            Admission::Answered(reply) => return Some(reply),
        };
        // These two mostly wait, and someone waits for them in turn.
        if !matches!(request, Request::Status | Request::Rebuild(_)) {
            lower_priority(&self.options);
        }
        let link = &permit.link;
        if permit.needs_sweep {
            link.escalate(sweep(link, SweepScope::Sources)).ok()?;
        }
        match (Responder { link, is_daemon: true, notify }).answer(request) {
            Ok(mut response) => {
                if let Answer::Status(status) = &mut response.answer {
                    status.paused = permit.is_paused;
                }
                Some(Reply::Done(response))
            }
            Err(EngineError::Stopped) => None,
            // Work that is cancelled by the session's end fails too.
            Err(error) => link.call(move |_| Ok(Reply::Refused(error.to_string()))).ok(),
        }
    }

    pub(super) fn ask(&self, request: &Request) -> Result<Answer, Refusal> {
        match self.reply(request, &|_| true) {
            Some(Reply::Done(response)) => Ok(response.answer),
            Some(Reply::Refused(cause)) => Err(Refusal(StatusCode::NOT_FOUND, cause)),
            _ => Err(restarting()),
        }
    }

    /// All the actors' meshes have been read in it.
    pub(super) fn snapshot(&self) -> Result<Snapshot, Refusal> {
        let (sender, link) = crossbeam_channel::bounded(1);
        let _ = self.messages.send(Message::Link(sender));
        let whole = |engine: &mut Engine| engine.read_all().and_then(|()| engine.snapshot());
        link.recv().ok().and_then(|link| link.call(whole).ok()).ok_or_else(restarting)
    }

    /// With `may_lag`, it is made anew no more than a quarter of the time, however large the world.
    pub(super) fn live_world(&self, may_lag: bool) -> Result<LiveRevision, Refusal> {
        let mut known = locked(&self.live);
        let revision = self.revision.load(Ordering::Relaxed);
        let is_good = |it: &&LiveRevision| it.revision == revision || (may_lag && Instant::now() < it.good_until);
        if let Some(known) = known.as_ref().filter(is_good) {
            return Ok(known.clone());
        }
        let snapshot = self.snapshot()?;
        let started = Instant::now();
        let world = Arc::new(LiveWorld::of(&snapshot));
        Ok(known.insert(LiveRevision { world, revision, good_until: started + 4 * started.elapsed() }).clone())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_folders_name_stays_text_in_powershell() {
        assert_eq!(super::quoted_for_powershell(r"C:\Jo's $town\Al’s"), r"'C:\Jo''s $town\Al’’s'");
    }
}
