//! A streaming runtime for each client that asks for one, fed with the world as it changes.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::json;
use wpd_base::locked;
use wpd_inspect::{MapOptions, draw_map};
use wpd_streaming::{ManifestError, Settings, Source, Streamer, Ticket, View};

use super::state::{Handled, Refusal, ServerState, Shared, Stream};

/// Beyond this, the one that has gone unused longest is closed.
const MAX_STREAMS: usize = 16;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Tick {
    sources: Vec<Source>,
    settings: Option<Settings>,
    view: Option<View>,
    loaded: Vec<Ticket>,
    failed: Vec<Ticket>,
    warmed_up: Vec<Ticket>,
}

fn unsound(error: ManifestError) -> Refusal {
    Refusal(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}

fn find(state: &ServerState, id: u64) -> Result<Arc<Mutex<Stream>>, Refusal> {
    let mut open = locked(&state.streams);
    let place = open.iter().position(|(known, _)| *known == id);
    let place = place.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, "there is no such stream".into()))?;
    let (_, stream) = open.remove(place);
    open.push((id, stream.clone()));
    Ok(stream)
}

pub(super) fn open(state: &ServerState) -> Handled {
    let live = state.live_world(false)?;
    let id = state.opened_streams.fetch_add(1, Ordering::Relaxed) + 1;
    let streamer = Streamer::new(live.world.manifest.clone(), Settings::default()).map_err(unsound)?;
    let mut open = locked(&state.streams);
    let stream = Stream { streamer, sources: Vec::new(), files: Default::default(), revision: live.revision };
    open.push((id, Arc::new(Mutex::new(stream))));
    if open.len() > MAX_STREAMS {
        open.remove(0);
    }
    Ok(Json(json!({ "id": id })).into_response())
}

pub(super) async fn close(State(state): Shared, Path(id): Path<u64>) -> StatusCode {
    locked(&state.streams).retain(|(known, _)| *known != id);
    StatusCode::NO_CONTENT
}

pub(super) fn tick(state: &ServerState, id: u64, tick: Tick) -> Handled {
    let stream = find(state, id)?;
    let live = state.live_world(true)?;
    let Stream { streamer, sources, files, revision } = &mut *locked(&stream);
    if *revision != live.revision {
        *revision = live.revision;
        streamer.update(live.world.manifest.clone()).map_err(unsound)?;
    }
    tick.settings.into_iter().for_each(|settings| streamer.settings = settings);
    tick.loaded.into_iter().for_each(|ticket| streamer.loaded(ticket));
    for ticket in tick.failed {
        streamer.failed(ticket);
        files.forget(ticket);
    }
    tick.warmed_up.into_iter().for_each(|ticket| streamer.warmed_up(ticket));
    *sources = tick.sources;
    let actions = streamer.tick(sources);
    files.follow(&actions);
    let detail = tick.view.map_or(Vec::new(), |view| files.changes(&view, streamer, sources, &live.world));
    let settled = streamer.is_settled() && actions.is_empty() && *revision == state.revision.load(Ordering::Relaxed);
    let rating = streamer.rating();
    let should_block = streamer.should_block();
    let answer = json!({ "actions": actions, "detail": detail, "rating": rating, "should_block": should_block, "settled": settled, "revision": revision });
    Ok(Json(answer).into_response())
}

pub(super) fn map(state: &ServerState, id: u64, options: &MapOptions) -> Handled {
    let stream = find(state, id)?;
    let live = state.live_world(true)?;
    let Stream { streamer, sources, .. } = &*locked(&stream);
    let svg = draw_map(streamer, sources, &live.world.builds, options);
    let svg = svg.map_err(|cause| Refusal(StatusCode::BAD_REQUEST, cause.to_string()))?;
    Ok(([(header::CONTENT_TYPE, "image/svg+xml")], svg).into_response())
}
