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
    let tick = |state, Path(id), Json(tick)| blocking(state, move |state| streams::tick(state, id, tick));
    let map = |state, Path(id), Query(options)| blocking(state, move |state| streams::map(state, id, &options));
    Router::new()
        .route(REQUEST_ROUTE, post(local::request).layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES)))
        .route(STOP_ROUTE, post(local::stop))
        .route("/v1/status", asking(Request::Status))
        .route("/v1/hlods", asking(Request::List))
        .route("/v1/actors", asking(Request::Actors))
        .route("/v1/cells", asking(Request::Cells))
        .route("/v1/stats", asking(Request::Stats(StatsRequest::default(), Measuring::Skip)))
        .route("/v1/explain", get(|state, Query(ExplainQuery { subject })| answer(state, Request::Explain(subject))))
        .route("/v1/world", get(async |State(state): Shared| Json(state.world_address.clone())))
        .route("/v1/search", get(|state, Query(query)| blocking(state, |state| search(state, query))))
        .route("/v1/pick", get(|state, Query(query)| blocking(state, |state| pick(state, query))))
        .route("/v1/events", get(events))
        .route("/v1/queue", get(|state| blocking(state, queue)))
        .route("/v1/manifest", get(|state| blocking(state, manifest)))
        .route("/v1/objects/{*name}", get(|state, Path(name)| blocking(state, |state| object(state, name))))
        .route("/v1/streams", post(|state| blocking(state, streams::open)))
        .route("/v1/streams/{id}", delete(streams::close))
        .route("/v1/streams/{id}/tick", post(tick))
        .route("/v1/streams/{id}/map.svg", get(map))
        .fallback(get(page::file))
        .layer(middleware::from_fn_with_state(state.clone(), guard::check))
        .with_state(state)
}

#[derive(Deserialize)]
struct ExplainQuery {
    subject: String,
}

async fn answer(state: Shared, request: Request) -> Handled {
    let headers = [(header::CONTENT_TYPE, "application/json")];
    blocking(state, move |state| Ok((headers, state.ask(&request)?.json()).into_response())).await
}

#[derive(Deserialize)]
struct SearchQuery {
    text: String,
}

fn search(state: &ServerState, SearchQuery { text }: SearchQuery) -> Handled {
    Ok(Json(report::search(&state.snapshot()?, &text)).into_response())
}

#[derive(Deserialize)]
struct PickQuery {
    subject: String,
    x: f64,
    y: f64,
    z: f64,
}

fn pick(state: &ServerState, PickQuery { subject, x, y, z }: PickQuery) -> Handled {
    let picked = report::pick(&state.snapshot()?, &subject, [x, y, z]);
    Ok(Json(picked.map_err(|error| Refusal(StatusCode::NOT_FOUND, error.to_string()))?).into_response())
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

fn queue(state: &ServerState) -> Handled {
    let world = state.live_world(true)?.world;
    let all = world.manifest.hlods.iter().map(|hlod| (hlod, world.builds[&hlod.name]));
    let behind = all.filter(|(_, state)| *state != BuildState::Fresh);
    let hlods = behind.map(|(hlod, state)| json!({ "name": hlod.name, "label": hlod.label, "state": state }));
    Ok(Json(json!({ "hlods": hlods.collect::<Vec<_>>() })).into_response())
}

fn manifest(state: &ServerState) -> Handled {
    state.ask(&Request::Status)?;
    Ok(Json(state.live_world(false)?.world.manifest.clone()).into_response())
}

fn object(state: &ServerState, name: String) -> Handled {
    let read = state.live_world(true)?.world.read(&format!("objects/{name}"));
    let read = read.map_err(|error| Refusal(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    let (kind, bytes) = read.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, "the cache has no such file".into()))?;
    let caching = (header::CACHE_CONTROL, "private, max-age=86400, immutable");
    Ok(([(header::CONTENT_TYPE, kind.media_type()), caching], bytes).into_response())
}
