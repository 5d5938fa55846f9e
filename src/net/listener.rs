//! The socket of a server, and what every request passes before it reaches a route: CORS and the token.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use hyper_util::rt::TokioTimer;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower_http::cors::{AllowOrigin, CorsLayer};

use super::{NetError, Problem, Service, TlsFiles, Token, authority, query};

/// The header of a 401 that tells which service holds a port.
pub(super) const IDENTITY: &str = "ase-server";
/// How long a connection may stay without a request before anything is known of its client.
const FIRST_REQUEST: Duration = Duration::from_secs(30);
/// How long it may stay without a further one. Load balancers, which must be the first to close, wait a minute.
const NEXT_REQUEST: Duration = Duration::from_secs(120);
/// How long requests and subscribers get to finish when the server stops.
const GRACE: Duration = Duration::from_secs(2);

/// Where and for whom a server listens.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ListenOptions {
    /// The host name or address.
    pub address: String,
    /// With 0, the system picks one.
    pub port: u16,
    /// What every request must carry.
    pub token: Token,
    /// The origins whose pages may call the server, or `*` for all. With none, no CORS header is sent.
    pub cors: Vec<String>,
    /// Without these, it speaks plain HTTP.
    pub tls: Option<TlsFiles>,
}

/// A bound socket that is yet to be served.
#[derive(Debug)]
pub struct Listener {
    socket: std::net::TcpListener,
    address: SocketAddr,
    token: Token,
    cors: Option<CorsLayer>,
    tls: Option<RustlsConfig>,
}

/// What outlives a request, such as a subscription, ends with the server through this. Every request carries it.
#[derive(Clone)]
pub(super) struct Lifetime {
    pub(super) stopping: CancellationToken,
    pub(super) tasks: TaskTracker,
}

struct Gate {
    service: Service,
    token: Token,
    lifetime: Lifetime,
}

impl ListenOptions {
    /// Plain HTTP on a free port of loopback, without CORS.
    pub fn new(token: Token) -> Self {
        Self { address: "127.0.0.1".to_owned(), port: 0, token, cors: Vec::new(), tls: None }
    }

    /// Finds the faults that do not depend on the port, so that bad options need not stop a running server.
    pub(crate) fn check(&self) -> Result<(), NetError> {
        cors_layer(&self.cors)?;
        self.tls.as_ref().map(TlsFiles::load).transpose()?;
        Self { port: 0, ..self.clone() }.socket().map(drop)
    }

    fn socket(&self) -> Result<(std::net::TcpListener, SocketAddr), NetError> {
        let bind = || {
            let socket = std::net::TcpListener::bind((self.address.as_str(), self.port))?;
            socket.set_nonblocking(true)?;
            socket.local_addr().map(|address| (socket, address))
        };
        let place = if self.port == 0 { self.address.clone() } else { authority(&self.address, self.port) };
        bind().map_err(|cause| NetError::Listen { place, cause })
    }
}

impl Listener {
    /// Reads the TLS files and binds the socket.
    pub fn bind(options: &ListenOptions) -> Result<Self, NetError> {
        let tls = options.tls.as_ref().map(TlsFiles::load).transpose()?;
        let tls = tls.map(|config| RustlsConfig::from_config(Arc::new(config)));
        let cors = cors_layer(&options.cors)?;
        let (socket, address) = options.socket()?;
        Ok(Self { socket, address, token: options.token.clone(), cors, tls })
    }

    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves the routes until `stop` is cancelled.
    pub(crate) async fn serve(self, service: Service, routes: Router, stop: CancellationToken) -> io::Result<()> {
        let lifetime = Lifetime { stopping: stop.child_token(), tasks: TaskTracker::new() };
        let _subscribers_end_on_drop = lifetime.stopping.clone().drop_guard();
        let no_route = async |method: Method| Problem::not_found(format!("no such route for {method}"));
        let gate = Arc::new(Gate { service, token: self.token, lifetime: lifetime.clone() });
        let routes = routes.fallback(no_route).method_not_allowed_fallback(no_route);
        // Wrapping the router as a whole puts the check before the routing.
        let mut app = Router::new().fallback_service(routes).layer(middleware::from_fn_with_state(gate, admit));
        if let Some(cors) = self.cors {
            app = app.layer(cors);
        }
        let app = app.layer(middleware::map_response(no_content_for_preflight)).into_make_service();

        let handle = axum_server::Handle::new();
        let mut server =
            axum_server::from_tcp(self.socket)?.handle(handle.clone()).first_request_timeout(FIRST_REQUEST);
        server.http_builder().http1().timer(TokioTimer::new()).header_read_timeout(NEXT_REQUEST);
        let serving = async {
            match self.tls {
                Some(tls) => server.acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor)).serve(app).await,
                None => server.acceptor(NoDelayAcceptor).serve(app).await,
            }
        };
        tokio::pin!(serving);
        if let Some(failure) = stop.run_until_cancelled(&mut serving).await {
            return failure;
        }
        handle.graceful_shutdown(Some(GRACE));
        lifetime.tasks.close();
        tokio::join!(serving, tokio::time::timeout(GRACE, lifetime.tasks.wait())).0
    }
}

async fn admit(State(gate): State<Arc<Gate>>, mut request: Request, next: Next) -> Response {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let response = if method == Method::OPTIONS {
        StatusCode::NO_CONTENT.into_response()
    } else if offered_token(&request).is_some_and(|offered| gate.token.is(&offered)) {
        request.extensions_mut().insert(gate.lifetime.clone());
        let response = next.run(request).await;
        response.extensions().get::<Problem>().map(|problem| problem.answer(uri.path())).unwrap_or(response)
    } else {
        let refusal = Problem::new(StatusCode::UNAUTHORIZED, "the bearer token is missing or wrong");
        let headers = [(IDENTITY, gate.service.identity()), ("www-authenticate", "Bearer")];
        // The path is a stranger's too, and may be a token that was pasted with its URL.
        tracing::debug!("{}: {method} without the token: 401", gate.service);
        return (headers, refusal.answer(uri.path())).into_response();
    };
    // The query can hold the token, so it stays out of the log.
    tracing::debug!("{}: {method} {}: {}", gate.service, uri.path(), response.status().as_u16());
    response
}

/// A page cannot set a header on a WebSocket handshake, so the event routes also take the token from the query.
fn offered_token(request: &Request) -> Option<String> {
    let Some(authorization) = request.headers().get(header::AUTHORIZATION) else {
        let segments: Vec<_> = request.uri().path().split('/').collect();
        let is_events = matches!(segments[..], ["", "projects", _, "events"] | ["", "projects", _, "agents", "events"]);
        return query(request.uri(), "token").filter(|_| is_events && request.method() == Method::GET);
    };
    let (scheme, token) = authorization.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
}

async fn no_content_for_preflight(method: Method, mut response: Response) -> Response {
    if method == Method::OPTIONS {
        *response.status_mut() = StatusCode::NO_CONTENT;
    }
    response
}

fn cors_layer(origins: &[String]) -> Result<Option<CorsLayer>, NetError> {
    // A browser sends an origin in one spelling, which a typed one need not have.
    let spelled = |origin: &String| {
        let url = url::Url::parse(origin).ok().filter(|url| url.has_host() && matches!(url.path(), "" | "/"));
        let value = url.and_then(|url| HeaderValue::from_str(&url[..url::Position::BeforePath]).ok());
        let expected = "expected * or <scheme>://<host>[:<port>]";
        value.ok_or_else(|| NetError::Setup(format!("invalid CORS origin {origin:?} ({expected})")))
    };
    let allowed = match origins {
        [] => return Ok(None),
        _ if origins.iter().any(|origin| origin == "*") => AllowOrigin::any(),
        _ => AllowOrigin::list(origins.iter().map(spelled).collect::<Result<Vec<_>, _>>()?),
    };
    let layer = CorsLayer::new()
        .allow_origin(allowed)
        .allow_methods([Method::GET, Method::PUT, Method::POST, Method::PATCH, Method::DELETE])
        .allow_headers([header::AUTHORIZATION, header::CONTENT_TYPE, header::IF_NONE_MATCH, header::IF_MATCH])
        .expose_headers([header::LOCATION, header::ETAG])
        .max_age(Duration::from_secs(86400));
    Ok(Some(layer))
}
