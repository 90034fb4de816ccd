//! A streaming runtime for each client that asks for one, fed with the world as it changes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::json;
use wpd_inspect::{MapOptions, draw_map};
use wpd_streaming::{ManifestError, Settings, Source, Streamer, Ticket};

use super::Refusal;
use super::routes::{Outcome, Shared, blocking};

/// Beyond this, the one that has gone unused longest is closed.
const MAX_STREAMS: usize = 16;

struct Stream {
    streamer: Streamer,
    sources: Vec<Source>,
    revision: u64,
}

type Open = Vec<(u64, Arc<Mutex<Stream>>)>;

#[derive(Default)]
pub(super) struct Streams {
    /// The most recently used last.
    open: Mutex<Open>,
    opened: AtomicU64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Tick {
    sources: Vec<Source>,
    settings: Option<Settings>,
    loaded: Vec<Ticket>,
    failed: Vec<Ticket>,
    warmed_up: Vec<Ticket>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unsound(error: ManifestError) -> Refusal {
    Refusal(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}

impl Streams {
    fn get(&self, id: u64) -> Result<Arc<Mutex<Stream>>, Refusal> {
        let mut open = locked(&self.open);
        let place = open.iter().position(|(known, _)| *known == id);
        let entry = open.remove(place.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, "there is no such stream".into()))?);
        Ok(open.push_mut(entry).1.clone())
    }
}

pub(super) async fn open(hub: Shared) -> Outcome {
    blocking(hub, |hub| {
        let (staged, id) = (hub.stage(false)?, hub.streams.opened.fetch_add(1, Ordering::Relaxed) + 1);
        let streamer = Streamer::new(staged.stage.manifest.clone(), Settings::default()).map_err(unsound)?;
        let mut open = locked(&hub.streams.open);
        open.push((id, Arc::new(Mutex::new(Stream { streamer, sources: Vec::new(), revision: staged.revision }))));
        (open.len() > MAX_STREAMS).then(|| open.remove(0));
        Ok(Json(json!({ "id": id })).into_response())
    })
    .await
}

pub(super) async fn close(State(hub): Shared, Path(id): Path<u64>) -> StatusCode {
    locked(&hub.streams.open).retain(|(known, _)| *known != id);
    StatusCode::NO_CONTENT
}

pub(super) async fn tick(hub: Shared, Path(id): Path<u64>, Json(tick): Json<Tick>) -> Outcome {
    blocking(hub, move |hub| {
        let (stream, staged) = (hub.streams.get(id)?, hub.stage(true)?);
        let Stream { streamer, sources, revision } = &mut *locked(&stream);
        if std::mem::replace(revision, staged.revision) != staged.revision {
            streamer.update(staged.stage.manifest.clone()).map_err(unsound)?;
        }
        tick.settings.into_iter().for_each(|settings| streamer.settings = settings);
        tick.loaded.into_iter().for_each(|ticket| streamer.loaded(ticket));
        tick.failed.into_iter().for_each(|ticket| streamer.failed(ticket));
        tick.warmed_up.into_iter().for_each(|ticket| streamer.warmed_up(ticket));
        *sources = tick.sources;
        let actions = streamer.tick(sources);
        let settled = streamer.is_settled() && actions.is_empty() && *revision == hub.revision.load(Ordering::Relaxed);
        let (rating, should_block) = (streamer.rating(), streamer.should_block());
        let answer = json!({ "actions": actions, "rating": rating, "should_block": should_block, "settled": settled, "revision": revision });
        Ok(Json(answer).into_response())
    })
    .await
}

pub(super) async fn map(hub: Shared, Path(id): Path<u64>, Query(options): Query<MapOptions>) -> Outcome {
    blocking(hub, move |hub| {
        let (stream, staged) = (hub.streams.get(id)?, hub.stage(true)?);
        let Stream { streamer, sources, .. } = &*locked(&stream);
        let svg = draw_map(streamer, sources, &staged.stage.builds, &options);
        Ok(([(header::CONTENT_TYPE, "image/svg+xml")], svg.map_err(|cause| Refusal(StatusCode::BAD_REQUEST, cause))?)
            .into_response())
    })
    .await
}
