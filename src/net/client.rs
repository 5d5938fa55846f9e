//! HTTP requests and WebSocket handshakes to a server.

use std::time::Duration;

use reqwest::header::{self, HeaderMap};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::{NetError, ServerUrl, Token, tls};
use crate::Environment;
use crate::text::{collapse, shorten};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Each time this many bytes are sent, a request may take a second longer.
const SLOWEST_UPLOAD: usize = 128 << 10;
/// The size of an answer. The listing of a million tasks stays below it.
const ANSWER_BYTES: usize = 1 << 30;

/// A server and the token for it. Cheap to clone; clones share their connections.
#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    url: ServerUrl,
    origin: String,
    token: Token,
}

/// An open WebSocket.
pub(crate) type Socket = WebSocketStream<reqwest::Upgraded>;

/// A whole answer of any status.
pub(crate) struct Answer {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

/// Why a request came to nothing.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum RequestError {
    /// No whole answer arrived. The request may still have had its effect.
    #[error("{0}")]
    NoAnswer(String),
    #[error("{detail} (HTTP {})", status.as_u16())]
    Refused { status: StatusCode, detail: String },
    #[error("unexpected answer: {0}")]
    Malformed(String),
}

impl Client {
    /// Connects to nothing yet. The environment may name further trusted certificates in `NODE_EXTRA_CA_CERTS`.
    pub fn new(url: ServerUrl, token: Token, environment: &Environment) -> Result<Self, NetError> {
        // With neither proxies nor redirects, the token goes to the host that was checked and nowhere else.
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::client_config(url.transport, environment)?)
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .http1_only()
            .connect_timeout(CONNECT_TIMEOUT)
            // Node.js closes an idle connection after five seconds, and a request that crosses the close is lost.
            .pool_idle_timeout(Duration::from_secs(4))
            .build()
            .map_err(|error| NetError::Setup(format!("cannot set up HTTP: {}", root_cause(&error))))?;
        Ok(Self { http, origin: url.origin(), url, token })
    }

    /// Where the server is.
    pub fn url(&self) -> &ServerUrl {
        &self.url
    }

    /// A request with the token. The path is already percent-encoded.
    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous_request(method, path).bearer_auth(self.token.reveal())
    }

    pub(super) fn anonymous_request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.origin))
    }

    /// Sends a request and reads its answer. `patience` bounds each silence of the server, not a long transfer.
    pub(crate) async fn send(&self, request: RequestBuilder, patience: Duration) -> Result<Answer, RequestError> {
        let request = request.build().map_err(no_answer)?;
        let size = request.body().and_then(reqwest::Body::as_bytes).map_or(0, <[u8]>::len);
        let upload = Duration::from_secs((size / SLOWEST_UPLOAD) as u64);
        Answer::read(within(patience + upload, self.http.execute(request)).await?, patience).await
    }

    /// Opens a WebSocket, and returns it with the headers of the handshake's answer.
    pub(crate) async fn subscribe(&self, path: &str) -> Result<(Socket, HeaderMap), RequestError> {
        let key = generate_key();
        let request = self
            .request(Method::GET, path)
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, &key);
        let response = within(CONNECT_TIMEOUT, request.send()).await?;
        let headers = response.headers().clone();
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(Answer::read(response, CONNECT_TIMEOUT).await?.refusal());
        }
        if headers.get(header::SEC_WEBSOCKET_ACCEPT).is_none_or(|given| given != &derive_accept_key(key.as_bytes())) {
            return Err(RequestError::Malformed("it is no WebSocket handshake".to_owned()));
        }
        let stream = within(CONNECT_TIMEOUT, response.upgrade()).await?;
        Ok((WebSocketStream::from_raw_socket(stream, Role::Client, None).await, headers))
    }
}

impl Answer {
    async fn read(mut response: reqwest::Response, patience: Duration) -> Result<Self, RequestError> {
        let mut body = Vec::new();
        while let Some(chunk) = within(patience, response.chunk()).await? {
            if body.len() + chunk.len() > ANSWER_BYTES {
                return Err(RequestError::Malformed(format!("it is larger than {} GiB", ANSWER_BYTES >> 30)));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Self { status: response.status(), headers: std::mem::take(response.headers_mut()), body })
    }

    /// The answer itself if its status is 2xx.
    pub(crate) fn success(self) -> Result<Self, RequestError> {
        if self.status.is_success() { Ok(self) } else { Err(self.refusal()) }
    }

    /// The body of a successful answer.
    pub(crate) fn json<T: DeserializeOwned>(self) -> Result<T, RequestError> {
        serde_json::from_slice(&self.success()?.body).map_err(|error| RequestError::Malformed(error.to_string()))
    }

    fn refusal(self) -> RequestError {
        #[derive(Default, Deserialize)]
        struct Words {
            detail: Option<String>,
            title: Option<String>,
        }
        let Words { detail, title } = serde_json::from_slice(&self.body).unwrap_or_default();
        let words = detail.as_deref().or(title.as_deref()).or(self.status.canonical_reason()).unwrap_or("refused");
        // The words are a stranger's, and they end up in one line of a log.
        let detail = shorten(&collapse(&words.replace(char::is_control, " ")), 1000);
        RequestError::Refused { status: self.status, detail }
    }
}

impl RequestError {
    /// The status of a refusal.
    pub(crate) fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Refused { status, .. } => Some(*status),
            _ => None,
        }
    }
}

async fn within<T>(limit: Duration, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, RequestError> {
    let silent = |_| RequestError::NoAnswer(format!("no answer within {} s", limit.as_secs()));
    timeout(limit, step).await.map_err(silent)?.map_err(no_answer)
}

fn no_answer(error: reqwest::Error) -> RequestError {
    RequestError::NoAnswer(root_cause(&error))
}

/// The outer errors only say that a request failed.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
