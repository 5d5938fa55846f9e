//! Who may call a server, and with how much: the token, CORS and the size of requests.

use nix::sys::signal::Signal;
use serde_json::json;

use super::wire::TOKEN;
use super::{STORE, serve, serve_project};
use crate::support::Sandbox;

#[test]
fn every_route_needs_the_token_and_none_logs_it() {
    let sandbox = Sandbox::new();
    let (server, peer) = serve_project(&sandbox, "--with-agent-relay --log-level debug");
    let (wrong, right) = (format!("Authorization: Bearer {TOKEN}x"), format!("Authorization: bEARER {TOKEN}"));
    for request in [
        "GET /projects",
        "DELETE /projects/p",
        "PUT /projects/p/tasks/t1",
        "GET /projects/p/tasks/t1/attachment/0/content",
        "GET /projects/p/events",
        "GET /agents",
        "PUT /projects/p/agents/a",
        "POST /no/such/route",
        &format!("GET /{TOKEN}"),
        &format!("GET /projects?token={TOKEN}"),
        &format!("GET /projects/p/tasks/events?token={TOKEN}"),
        &format!("DELETE /projects/p/agents/events?token={TOKEN}"),
    ] {
        for headers in [&[][..], &[&*wrong], &["Authorization: Bearer "], &[&*format!("Authorization: Basic {TOKEN}")]]
        {
            assert_eq!(peer.raw(request, headers, b"").is(401).header("ASE-Server"), Some("task store"), "{request}");
        }
    }
    peer.raw(&format!("GET /projects/p/events?token={TOKEN}"), &[&wrong], b"").is(401);
    peer.subscribe(&format!("/projects/p/events?token={TOKEN}")).unwrap();
    peer.raw("GET /projects/p", &[&right], b"").is(200);
    peer.raw("GET /agents", &[&right], b"").is(200);
    peer.raw("POST /projects/p", &[&right], b"").is(404);
    let log = server.stop(Signal::SIGINT).success().says("GET /projects/p/events: 101").stdout;
    assert!(!log.contains(TOKEN), "{log}");
}

#[test]
fn cors_is_off_unless_origins_are_named() {
    let sandbox = Sandbox::new();
    let (origin, allowed) = ("Origin: https://board.example", "Access-Control-Allow-Origin");
    let (server, peer) = serve(&sandbox, STORE, "");
    assert_eq!(peer.raw("OPTIONS /projects", &[origin], b"").is(204).header(allowed), None);
    peer.call("GET /agents").is(404);
    server.stop(Signal::SIGQUIT).success();

    let (_server, peer) = serve(&sandbox, STORE, "--cors https://Board.example:443/ --cors http://localhost:3000");
    let preflight = peer.raw("OPTIONS /projects/p", &[origin, "Access-Control-Request-Method: PUT"], b"").is(204);
    assert_eq!(preflight.header(allowed), Some("https://board.example"));
    assert_eq!(preflight.header("Access-Control-Max-Age"), Some("86400"));
    let headers = "authorization,content-type,if-none-match,if-match";
    assert_eq!(preflight.header("Access-Control-Allow-Headers"), Some(headers));
    let refusal = peer.raw("GET /projects", &[origin], b"").is(401);
    assert_eq!(refusal.header(allowed), Some("https://board.example"));
    assert_eq!(refusal.header("Access-Control-Expose-Headers"), Some("location,etag"));
    assert_eq!(peer.raw("GET /projects", &["Origin: https://other.example"], b"").header(allowed), None);
}

#[test]
fn bodies_are_json_of_bounded_size_and_depth() {
    let sandbox = Sandbox::new();
    let (_server, peer) = serve_project(&sandbox, "");
    let authorization = format!("Authorization: Bearer {TOKEN}");
    let put = |content_type: &str, body: &[u8]| {
        peer.raw("PUT /projects/p/tasks/t1", &[&authorization, &format!("Content-Type: {content_type}")], body)
    };
    put("text/plain", b"{}").is(415);
    put("application/json", b"{\"header\":").is(400);
    put("application/json", b"{\"header\":{},\"body\":\"\xff\"}").is(400);
    put("application/json", format!("{{\"header\":{{\"A\":{}", "[".repeat(100_000)).as_bytes()).is(400);
    let sized = |size: usize| format!("{{\"header\":{{}},\"body\":\"{}\"}}", "x".repeat(size));
    assert_eq!(put("application/json", sized(32 << 20).as_bytes()).is(413).json()["title"], "Content Too Large");
    put("Application/JSON; charset=utf-8", sized(2 << 20).as_bytes()).is(201);
    assert_eq!(peer.get("/projects/p/tasks")["tasks"][0]["id"], json!("t1"));
}
