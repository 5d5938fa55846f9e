//! Refusals as `application/problem+json`, and reading a request so that each fault of it becomes one.

use std::time::Duration;

use axum::extract::{FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde::de::DeserializeOwned;

/// The media type of a refusal.
pub(super) const PROBLEM_JSON: &str = "application/problem+json";
/// How long a client may pause in the middle of a body.
const BODY_PAUSE: Duration = Duration::from_secs(60);

/// A refused request.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) status: StatusCode,
    detail: String,
}

/// The parameters of a route's path, percent-decoded.
pub(crate) struct Params<T>(pub(crate) T);

impl Problem {
    pub(crate) fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self { status, detail: detail.to_string() }
    }

    /// The request does not have the shape that the route takes.
    pub(crate) fn malformed(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    /// The request has the right shape, but a value breaks a rule.
    pub(crate) fn invalid(detail: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub(crate) fn not_found(detail: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub(crate) fn too_many(detail: impl ToString) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, detail)
    }

    /// The answer to a request for this path.
    pub(super) fn answer(&self, path: &str) -> Response {
        let title = match self.status {
            StatusCode::PAYLOAD_TOO_LARGE => Some("Content Too Large"),
            StatusCode::UNPROCESSABLE_ENTITY => Some("Unprocessable Content"),
            status => status.canonical_reason(),
        };
        let (status, detail) = (self.status.as_u16(), &self.detail);
        let body = serde_json::json!({
            "type": "about:blank", "title": title, "status": status, "detail": detail, "instance": path
        });
        (self.status, [(header::CONTENT_TYPE, PROBLEM_JSON)], body.to_string()).into_response()
    }
}

/// Only the listener knows the path that the body names, so it completes this response.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| Problem::invalid(rejection.body_text()))
    }
}

/// The last value of a query parameter.
pub(crate) fn query(uri: &Uri, name: &str) -> Option<String> {
    let pairs = url::form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.filter(|(key, _)| key == name).last().map(|(_, value)| value.into_owned())
}

/// Reads a body of at most `limit` bytes.
pub(crate) async fn raw_body(request: Request, limit: usize) -> Result<Vec<u8>, Problem> {
    let mut chunks = request.into_body().into_data_stream();
    let (mut body, mut size) = (Vec::new(), 0);
    let stalled = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body stopped arriving");
    // Some excess is read and dropped, because a client that is cut off while it writes never sees the refusal.
    while size <= 4 * limit
        && let Some(chunk) = tokio::time::timeout(BODY_PAUSE, chunks.next()).await.map_err(stalled)?
    {
        let chunk = chunk.map_err(|error| Problem::malformed(format!("cannot read the body: {error}")))?;
        size += chunk.len();
        if size <= limit {
            body.extend_from_slice(&chunk);
        }
    }
    if size > limit {
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body exceeds {} MiB", limit >> 20)));
    }
    Ok(body)
}

/// Reads a JSON body of at most `limit` bytes. An empty one reads as `{}`.
pub(crate) async fn json_body<T: DeserializeOwned>(request: Request, limit: usize) -> Result<T, Problem> {
    let is_json = request.headers().get(header::CONTENT_TYPE).is_none_or(|value| {
        let media_type = value.to_str().unwrap_or_default().split(';').next().unwrap_or_default();
        media_type.trim().eq_ignore_ascii_case("application/json")
    });
    let body = raw_body(request, limit).await?;
    if !is_json && !body.is_empty() {
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the body must be application/json"));
    }
    let body = if body.is_empty() { b"{}" } else { body.trim_ascii_start() };
    // Serde would also fill the fields of a struct from an array.
    if !body.starts_with(b"{") {
        return Err(Problem::malformed("invalid body: expected a JSON object"));
    }
    serde_json::from_slice(body).map_err(|error| Problem::malformed(format!("invalid body: {error}")))
}
