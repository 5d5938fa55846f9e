//! Servers in front of a real PostgreSQL.

use std::sync::Arc;

use nix::sys::signal::Signal;
use serde_json::json;

use super::client::{connect_to, takes_are_never_stale};
use super::wire::Peer;
use super::{STORE, events, plan, routes, serve};
use crate::store::contract;
use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::{Running, Sandbox, eventually};

fn serve_database(sandbox: &Sandbox, postgres: &Postgres) -> (Running, Peer) {
    serve(sandbox, STORE, &format!("--module postgres --database {} --log-level debug", postgres.url()))
}

#[test]
fn a_database_serves_every_route_and_event() {
    let (postgres, sandbox) = (Postgres::start(), Sandbox::new());
    let (_server, peer) = serve_database(&sandbox, &postgres);
    peer.call("PUT /projects/p").is(201);
    events::each_cause_has_its_frame(peer);
    peer.send("PUT /projects/p", json!({ "lifecycle": "solo", "idscheme": "slug" })).is(201);
    routes::check_all(peer);
}

#[tokio::test(flavor = "multi_thread")]
async fn two_servers_on_one_database_act_as_one() {
    let (postgres, sandboxes) = (Postgres::start(), [Sandbox::new(), Sandbox::new()]);
    let [(_first, first), (_second, second)] = sandboxes.each_ref().map(|sandbox| serve_database(sandbox, &postgres));
    contract::check(async |project| Arc::new(connect_to(first, project)) as _).await;
    takes_are_never_stale(first, second).await;

    let mut board = second.subscribe("/projects/p/events").unwrap();
    events::frames_until_now(&mut board);
    first.send("PUT /projects/p/tasks/t1", plan("Shared", json!({}))).is(201);
    assert_eq!(board.frame(), json!({ "added": { "t1": { "status": "OPEN", "title": "Shared" } } }));
    first.send("PUT /projects/p", json!({ "idscheme": "seq" })).is(200);
    assert_eq!(board.frame(), json!({ "idscheme": "seq" }));
    routes::append_concurrently(&[first, second, first, second]);
}

#[test]
fn a_server_outlasts_its_database_and_logs_no_password() {
    let (mut postgres, sandbox) = (Postgres::start(), Sandbox::new());
    let (server, peer) = serve_database(&sandbox, &postgres);
    peer.call("PUT /projects/p").is(201);
    let mut board = peer.subscribe("/projects/p/events").unwrap();
    postgres.crash();
    assert!(!peer.call("GET /projects/p").is(500).text().contains("127.0.0.1"));
    board.send(r#"{"sync":1}"#);
    assert_eq!(board.receive(), Err(Some(1001)));
    let refusal = sandbox.ase("task store restart").failure().stderr;

    postgres.launch();
    eventually("it answers again", || peer.call("GET /projects/p").status() == 200);
    let mut board = peer.subscribe("/projects/p/events").unwrap();
    peer.send("PUT /projects/p/tasks/t1", plan("Late", json!({}))).is(201);
    assert_eq!(board.frame()["added"]["t1"]["title"], "Late");
    let log = server.stop(Signal::SIGTERM).success().stdout;
    assert!(!log.contains(PASSWORD) && !refusal.contains(PASSWORD), "{log}{refusal}");
}
