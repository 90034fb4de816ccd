//! Keeps out other users of the machine, who lack the token, and web pages, which cannot hide their Host or Origin.

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use wpd_base::Digest;

use super::state::{Refusal, ServerState, Shared};

const POLICY: &str =
    "default-src 'self'; connect-src 'self' blob:; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'";

fn admit(state: &ServerState, request: &Request) -> Result<(), Refusal> {
    let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let is_ours =
        |host: &&str| ["127.0.0.1", "localhost"].iter().any(|name| *host == format!("{name}:{}", state.endpoint.port));
    let host = text(header::HOST).filter(is_ours);
    if host.is_none_or(|host| text(header::ORIGIN).is_some_and(|origin| origin != format!("http://{host}"))) {
        return Err(Refusal(StatusCode::FORBIDDEN, "the Host or the Origin is not this daemon's".into()));
    }
    // Hashes are compared, so that the time that it takes says nothing of the token.
    let given = text(header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer ")).unwrap_or_default();
    let token = if request.uri().path().starts_with("/local/") { &state.local_token } else { &state.endpoint.token };
    let has_token = Digest::of_bytes(given.as_bytes()) == Digest::of_bytes(token.as_bytes());
    if !has_token && super::page::find(request.uri().path()).is_none() {
        let remedy = "send the token of `wpd view --json` as `Authorization: Bearer TOKEN`";
        return Err(Refusal(StatusCode::UNAUTHORIZED, remedy.into()));
    }
    Ok(())
}

pub(super) async fn check(State(state): Shared, request: Request, next: Next) -> Result<Response, Refusal> {
    admit(&state, &request)?;
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}
