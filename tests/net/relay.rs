//! The relay's wire format.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::wire::TOKEN;
use super::{RELAY, serve};
use crate::support::Sandbox;

pub fn announcement(name: &str, tasks: &[&str], lines: &[&str]) -> Value {
    let lines: Vec<_> = lines.iter().map(|msg| json!({ "time": 5, "level": "info", "task": "", "msg": msg })).collect();
    json!({
        "kind": "adhoc", "name": name, "mode": name, "host": "box", "pid": 4242, "cwd": "/srv", "user": "", "uid": -1,
        "started": 1, "state": if tasks.is_empty() { "waiting" } else { "busy" }, "tasks": tasks, "usage": null,
        "lines": lines
    })
}

fn messages(presence: &Value) -> Vec<&str> {
    presence["recent"].as_array().unwrap().iter().map(|line| line["msg"].as_str().unwrap()).collect()
}

#[test]
fn presences_are_listed_and_followed() {
    let sandbox = Sandbox::new();
    let (server, relay) = serve(&sandbox, RELAY, "");
    assert_eq!(relay.get("/projects/p/agents"), json!({ "agents": [] }));
    relay.send("PUT /projects/p/agents/a.1", announcement("a", &[], &["one"])).is(204);
    assert_eq!(relay.get("/agents"), json!({ "projects": [{ "id": "p", "agents": 1 }] }));

    let first = relay.get("/projects/p/agents")["agents"][0].clone();
    let mut expected = announcement("a", &[], &["one"]);
    expected["recent"] = expected.as_object_mut().unwrap().remove("lines").unwrap();
    (expected["id"], expected["since"], expected["beat"]) =
        (json!("a.1"), first["beat"].clone(), first["beat"].clone());
    assert_eq!(first, expected);

    let mut board = relay.subscribe(&format!("/projects/p/agents/events?token={TOKEN}")).unwrap();
    assert_eq!(board.frame(), json!({ "reset": true, "agents": { "a.1": first } }));
    relay.send("PUT /projects/other/agents/b", announcement("b", &[], &[])).is(204);
    relay.send("PUT /projects/p/agents/a.1", announcement("a", &[], &["two"])).is(204);
    let second = board.frame()["agents"]["a.1"].clone();
    assert_eq!((messages(&second), &second["since"]), (vec!["two"], &first["since"]));
    relay.send("PUT /projects/p/agents/a.1", announcement("a", &["T7"], &[])).is(204);
    let third = board.frame()["agents"]["a.1"].clone();
    assert_eq!((&third["state"], &third["since"]), (&json!("busy"), &third["beat"]));
    assert_eq!(messages(&relay.get("/projects/p/agents")["agents"][0]), ["one", "two"]);

    relay.call("DELETE /projects/p/agents/a.1").is(204);
    relay.call("DELETE /projects/p/agents/a.1").is(204);
    assert_eq!(board.frame(), json!({ "removed": ["a.1"] }));
    assert_eq!(relay.get("/agents"), json!({ "projects": [{ "id": "other", "agents": 1 }] }));
    server.stop(Signal::SIGHUP).success();
    assert_eq!(board.receive(), Err(Some(1001)));
}

#[test]
fn only_the_last_lines_are_kept_and_long_ones_are_cut() {
    let sandbox = Sandbox::new();
    let (_server, relay) = serve(&sandbox, RELAY, "");
    let lines: Vec<_> = (0..130).map(|number| format!("{number:<600}")).collect();
    let lines: Vec<_> = lines.iter().map(String::as_str).collect();
    relay.send("PUT /projects/p/agents/events", announcement("a", &[], &lines)).is(204);
    relay.send("PUT /projects/p/agents/events", announcement("a", &[], &["last"])).is(204);
    let listing = relay.get("/projects/p/agents");
    let kept = messages(&listing["agents"][0]);
    assert_eq!((kept.len(), kept[0], kept[99]), (100, &*format!("{:<499}…", 31), "last"));
}

#[test]
fn bad_requests_are_refused() {
    let sandbox = Sandbox::new();
    let (_server, relay) = serve(&sandbox, RELAY, "");
    let valid = || announcement("a", &[], &[]);
    relay.send("PUT /projects/p.q/agents/a", valid()).is(422);
    relay.send("PUT /projects/p/agents/-a", valid()).is(422);
    relay.send(&format!("PUT /projects/p/agents/{}", "a".repeat(129)), valid()).is(422);
    relay.send("PUT /projects/p/agents/a", json!({ "kind": "adhoc" })).is(422);
    relay.send("PUT /projects/p/agents/a", json!([])).is(400);
    relay.send("PUT /projects/p/agents/a", json!({ "title": "x".repeat(1 << 20) })).is(413);
    relay.call("GET /projects/p/agents/events").is(426);
    relay.call("GET /projects").is(404);
    assert_eq!(relay.raw("GET /agents", &[], b"").is(401).header("ASE-Server"), Some("relay"));
    assert_eq!(relay.subscribe("/projects/p/agents/events?token=wrong").err(), Some(401));
    assert_eq!(relay.get("/agents"), json!({ "projects": [] }));
}

#[test]
fn subscribers_are_bounded_in_number_and_in_what_they_send() {
    let sandbox = Sandbox::new();
    let (_server, relay) = serve(&sandbox, RELAY, "");
    let subscribe = || relay.subscribe("/projects/p/agents/events");
    let mut boards: Vec<_> = (0..64).map(|_| subscribe().unwrap()).collect();
    assert_eq!(subscribe().err(), Some(429));
    assert_eq!(boards[0].frame(), json!({ "reset": true, "agents": {} }));
    boards[0].send(&"x".repeat(5000));
    assert!(boards[0].receive().is_err());
    crate::support::eventually("the seat is free", || subscribe().is_ok());
}
