//! The routes by which commands reach the daemon. They are private, and both ends must be the same version.

use std::convert::Infallible;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::StatusCode;

use super::state::{Refusal, Shared};
use crate::messages::Message;
use crate::protocol::{Reply, Request};

/// If the body ends before the answer, the client asks again.
pub(super) async fn request(State(state): Shared, body: Bytes) -> Result<Body, Refusal> {
    // axum's `Json` would compile every request's reader twice more, to name the field at fault.
    let request: Request =
        serde_json::from_slice(&body).map_err(|error| Refusal(StatusCode::BAD_REQUEST, error.to_string()))?;
    let (sender, mut lines) = tokio::sync::mpsc::unbounded_channel();
    let send = move |reply: Reply| {
        let line = serde_json::to_string(&reply).expect("replies have string keys") + "\n";
        sender.send(Ok::<_, Infallible>(line)).is_ok()
    };
    let answer = move || state.reply(&request, &|notice| send(Reply::Notice(notice))).map(&send);
    let _ = std::thread::Builder::new().name("request".into()).spawn(answer);
    Ok(Body::from_stream(futures_util::stream::poll_fn(move |context| lines.poll_recv(context))))
}

pub(super) async fn stop(State(state): Shared) -> StatusCode {
    let _ = state.messages.send(Message::Stop);
    StatusCode::NO_CONTENT
}
