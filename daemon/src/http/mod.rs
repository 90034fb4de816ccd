//! The HTTP API and the live view's page, on loopback. Nothing that it offers changes the world or the cache's results.

mod guard;
mod page;
mod routes;
mod streams;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result};
use axum::http::StatusCode;
use crossbeam_channel::Sender;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;
use wpd_engine::{Event, Stage};

use crate::main_loop::Message;
use crate::protocol::Reply;
use crate::{Answer, Request};
use routes::Refusal;
use streams::Streams;

/// Events that a slow client may be behind by.
const BACKLOG: usize = 4096;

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

/// What the routes share with the main loop.
pub(crate) struct Hub {
    pub(crate) endpoint: Endpoint,
    messages: Sender<Message>,
    events: broadcast::Sender<Event>,
    engine_revision: AtomicU64,
    /// Unlike the engine's, it goes on rising when that starts over.
    revision: AtomicU64,
    stage: Mutex<Option<Staged>>,
    streams: Streams,
}

#[derive(Clone)]
struct Staged {
    stage: Arc<Stage>,
    revision: u64,
    good_until: Instant,
}

pub(crate) fn serve(messages: Sender<Message>) -> Result<Arc<Hub>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on loopback")?;
    listener.set_nonblocking(true)?;
    let endpoint = Endpoint { port: listener.local_addr()?.port(), token: crate::server::new_token()? };
    let (engine_revision, revision, stage, streams) = Default::default();
    let hub = Arc::new(Hub {
        endpoint,
        messages,
        events: broadcast::Sender::new(BACKLOG),
        engine_revision,
        revision,
        stage,
        streams,
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
    let router = routes::router(hub.clone());
    let work = async move { axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await };
    std::thread::Builder::new().name("http".into()).spawn(move || runtime.block_on(work))?;
    Ok(hub)
}

fn restarting() -> Refusal {
    Refusal(StatusCode::SERVICE_UNAVAILABLE, "the daemon is stopping or starting over".into())
}

impl Hub {
    pub(crate) fn publish(&self, engine_revision: u64, events: &[Event]) {
        let has_changed = self.engine_revision.swap(engine_revision, Ordering::Relaxed) != engine_revision;
        self.revision.fetch_add((has_changed || !events.is_empty()).into(), Ordering::Relaxed);
        self.forward(events);
    }

    pub(crate) fn forward(&self, events: &[Event]) {
        events
            .iter()
            .take_while(|_| self.events.receiver_count() > 0)
            .for_each(|event| drop(self.events.send(event.clone())));
    }

    fn ask(&self, request: Request) -> Result<Answer, Refusal> {
        let (sender, replies) = crossbeam_channel::unbounded();
        let _ = self.messages.send(Message::Request(request, sender));
        match replies.recv() {
            Ok(Reply::Done(response)) => Ok(response.answer),
            Ok(Reply::Refused(cause)) => Err(Refusal(StatusCode::NOT_FOUND, cause)),
            _ => Err(restarting()),
        }
    }

    /// With `may_lag`, it is made anew no more than a quarter of the time, however large the world.
    fn stage(&self, may_lag: bool) -> Result<Staged, Refusal> {
        let (mut known, started) = (self.stage.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let revision = self.revision.load(Ordering::Relaxed);
        if let Some(known) = known.as_ref().filter(|it| it.revision == revision || (may_lag && started < it.good_until))
        {
            return Ok(known.clone());
        }
        let (sender, answer) = crossbeam_channel::bounded(1);
        let _ = self.messages.send(Message::Stage(sender));
        let (make, gathered) = (answer.recv().map_err(|_| restarting())?, Instant::now());
        let stage = Arc::new(make());
        Ok(known.insert(Staged { stage, revision, good_until: gathered + 4 * gathered.elapsed() }).clone())
    }
}
