//! Serves the routes. Those under `/v1` are part of the contract, with their fields, and none of them changes a result.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use axum::routing::{delete, get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router, middleware};
use crossbeam_channel::Sender;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::broadcast::error::RecvError;
use wpd_base::Digest;
use wpd_engine::Options;
use wpd_engine::report::{self, StatsRequest};
use wpd_inspect::BuildState;

use super::state::{Handled, Refusal, ServerState, Shared, blocking};
use super::{guard, local, page, streams};
use crate::messages::Message;
use crate::protocol::{Measuring, REQUEST_ROUTE, Request, STOP_ROUTE};

/// A farm's manifest for a million actors fits.
const MAX_REQUEST_BYTES: usize = 64 << 20;

/// Systems give none of these to outgoing connections.
const PORTS: Range<u16> = 20_000..30_000;

/// A world has the same port each time if that is free, since a browser keeps a page's camera and choices by its port.
fn listen(root: &std::path::Path) -> std::io::Result<TcpListener> {
    let hash = Digest::of_bytes(root.as_os_str().as_encoded_bytes()).short();
    let usual = PORTS.start + (hash % PORTS.len() as u64) as u16;
    TcpListener::bind(&[usual, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)))[..])
}

pub(crate) fn serve(root: &std::path::Path, messages: Sender<Message>, options: Options) -> Result<Arc<ServerState>> {
    let root = dunce::canonicalize(root).with_context(|| format!("cannot find {}", root.display()))?;
    let listener = listen(&root).context("cannot listen on loopback")?;
    listener.set_nonblocking(true)?;
    let state = Arc::new(ServerState::new(listener.local_addr()?.port(), &root, messages, options)?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let router = router(state.clone());
    let work = async move {
        let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
        axum::serve(listener, router).await
    };
    std::thread::Builder::new().name("http".into()).spawn(move || runtime.block_on(work))?;
    Ok(state)
}

fn router(state: Arc<ServerState>) -> Router {
    let asking = |request: Request| get(move |state| answer(state, request.clone()));
    Router::new()
        .route(REQUEST_ROUTE, post(local::request).layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES)))
        .route(STOP_ROUTE, post(local::stop))
        .route("/v1/status", asking(Request::Status))
        .route("/v1/hlods", asking(Request::List))
        .route("/v1/actors", asking(Request::Actors))
        .route("/v1/cells", asking(Request::Cells))
        .route("/v1/stats", asking(Request::Stats(StatsRequest::default(), Measuring::Skip)))
        .route("/v1/explain", get(|state, Query(ExplainQuery { subject })| answer(state, Request::Explain(subject))))
        .route("/v1/world", get(async |State(state): Shared| Json(state.world.clone())))
        .route("/v1/search", get(search))
        .route("/v1/pick", get(pick))
        .route("/v1/events", get(events))
        .route("/v1/queue", get(queue))
        .route("/v1/manifest", get(manifest))
        .route("/v1/objects/{*name}", get(object))
        .route("/v1/streams", post(streams::open))
        .route("/v1/streams/{id}", delete(streams::close))
        .route("/v1/streams/{id}/tick", post(streams::tick))
        .route("/v1/streams/{id}/map.svg", get(streams::map))
        .fallback(get(page::file))
        .layer(middleware::from_fn_with_state(state.clone(), guard::check))
        .with_state(state)
}

#[derive(Deserialize)]
struct ExplainQuery {
    subject: String,
}

async fn answer(state: Shared, request: Request) -> Handled {
    blocking(state, move |state| Ok(([(header::CONTENT_TYPE, "application/json")], state.ask(&request)?.json()))).await
}

#[derive(Deserialize)]
struct SearchQuery {
    text: String,
}

async fn search(state: Shared, Query(SearchQuery { text }): Query<SearchQuery>) -> Handled {
    blocking(state, move |state| Ok(Json(report::search(&state.snapshot()?, &text)))).await
}

#[derive(Deserialize)]
struct PickQuery {
    subject: String,
    x: f64,
    y: f64,
    z: f64,
}

async fn pick(state: Shared, Query(PickQuery { subject, x, y, z }): Query<PickQuery>) -> Handled {
    blocking(state, move |state| {
        let picked = report::pick(&state.snapshot()?, &subject, [x, y, z]);
        picked.map(Json).map_err(|error| Refusal(StatusCode::NOT_FOUND, error.to_string()))
    })
    .await
}

async fn events(State(state): Shared) -> impl IntoResponse {
    Sse::new(futures_util::stream::unfold(state.events.subscribe(), |mut events| async {
        let event = match events.recv().await {
            Ok(event) => json!(event),
            Err(RecvError::Lagged(missed)) => json!({ "event": "lagged", "missed": missed }),
            Err(RecvError::Closed) => return None,
        };
        Some((Ok::<_, Infallible>(Event::default().data(event.to_string())), events))
    }))
}

async fn queue(state: Shared) -> Handled {
    blocking(state, |state| {
        let world = state.live_world(true)?.world;
        let all = world.manifest.hlods.iter().map(|hlod| (hlod, world.builds[&hlod.name]));
        let behind = all.filter(|(_, state)| *state != BuildState::Fresh);
        let hlods: Vec<_> =
            behind.map(|(hlod, state)| json!({ "name": hlod.name, "label": hlod.label, "state": state })).collect();
        Ok(Json(json!({ "hlods": hlods })))
    })
    .await
}

async fn manifest(state: Shared) -> Handled {
    blocking(state, |state| {
        state.ask(&Request::Status)?;
        Ok(Json(state.live_world(false)?.world.manifest.clone()))
    })
    .await
}

async fn object(state: Shared, Path(name): Path<String>) -> Handled {
    blocking(state, move |state| {
        let read = state.live_world(true)?.world.read(&format!("objects/{name}"));
        let read = read.map_err(|error| Refusal(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
        let (kind, bytes) = read.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, "the cache has no such file".into()))?;
        let caching = (header::CACHE_CONTROL, "private, max-age=86400, immutable");
        Ok(([(header::CONTENT_TYPE, kind.media_type()), caching], bytes))
    })
    .await
}
