//! The frames of the task store server.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::wire::{Peer, Subscription, TOKEN};
use super::{plan, serve_project};
use crate::support::Sandbox;

const ALL: [&str; 3] = ["header", "body", "attachment"];

fn updated(id: &str, status: &str, parts: &[&str]) -> Value {
    json!({ "updated": { id: { "status": status, "title": "Zoom", "parts": parts } } })
}

/// The frames that precede the answer to a barrier.
pub fn frames_until_now(subscription: &mut Subscription) -> Vec<Value> {
    subscription.send(r#"{"sync":7}"#);
    std::iter::from_fn(|| Some(subscription.frame())).take_while(|frame| frame["synced"] != 7).collect()
}

pub fn each_cause_has_its_frame(peer: Peer) {
    let mut all = peer.subscribe("/projects/p/events").unwrap();
    let mut filtered = peer.subscribe(&format!("/projects/p/events?tasks=t2,%239&token={TOKEN}")).unwrap();
    all.send("ignored");
    let mut check = |request: &str, body, expected: &[Value]| {
        let answer = peer.send(&request.replacen(' ', " /projects/p", 1), body);
        assert!(answer.status() < 300, "{answer:?}");
        assert_eq!(frames_until_now(&mut all), expected, "{request}");
    };
    let added = |id: &str| json!({ "added": { id: { "status": "OPEN", "title": "Zoom" } } });
    check("PUT /tasks/t1", plan("Zoom", json!({})), &[added("t1")]);
    check("PUT /tasks/t2", plan("Zoom", json!({ "After": ["t1"] })), &[added("t2")]);
    check("PUT /tasks/t1", plan("Zoom", json!({ "Kind": "CRAFTING" })), &[updated("t1", "OPEN", &ALL)]);
    check("PUT /tasks/t1/body", json!({ "body": "# TASK: Zoom\nmore" }), &[updated("t1", "OPEN", &["body"])]);
    let note = json!({ "Type": "text/plain", "Data": "x" });
    check("POST /tasks/t1/attachment", note, &[updated("t1", "OPEN", &["attachment"])]);
    let renamed = json!({ "added": added("t3")["added"], "deleted": ["t1"] });
    check("PATCH /tasks/t1", json!({ "id": "t3" }), &[renamed, updated("t2", "OPEN", &["header"])]);
    check("DELETE /tasks/t2", Value::Null, &[json!({ "deleted": ["t2"] })]);
    check("PATCH /tasks/t3", json!({ "status": "CLOSED" }), &[updated("t3", "CLOSED", &["header"])]);
    let switch = json!({ "lifecycle": "team", "idscheme": "seq" });
    check("PUT ", switch.clone(), &[updated("t3", "IMPLEMENTED", &["header"]), switch.clone()]);
    check("DELETE /tasks?age=0h", Value::Null, &[json!({ "deleted": ["t3"] })]);
    check("GET /tasks", Value::Null, &[]);

    let expected = [added("t2"), updated("t2", "OPEN", &["header"]), json!({ "deleted": ["t2"] }), switch];
    assert_eq!(frames_until_now(&mut filtered), expected);
    peer.call("DELETE /projects/p").is(204);
    assert_eq!(all.receive(), Err(Some(1001)));
}

#[test]
fn files_announce_each_cause() {
    let sandbox = Sandbox::new();
    let (_server, peer) = serve_project(&sandbox, "");
    each_cause_has_its_frame(peer);
}

#[test]
fn changes_behind_the_servers_back_are_announced_unasked() {
    let sandbox = Sandbox::new();
    let (server, peer) = serve_project(&sandbox, "");
    let mut board = peer.subscribe("/projects/p/events").unwrap();
    let write = |status| {
        sandbox.write(
            "../tasks/p/TASK-t1.md",
            format!("---\nType: text/vnd.ase.task\nStatus: {status}\n---\n# TASK: Zoom"),
        )
    };
    write("OPEN");
    assert_eq!(board.frame(), json!({ "added": { "t1": { "status": "OPEN", "title": "Zoom" } } }));
    frames_until_now(&mut board);
    let file = write("shelved");
    assert_eq!(board.frame(), updated("t1", "SHELVED", &ALL));
    frames_until_now(&mut board);
    std::fs::remove_file(file).unwrap();
    assert_eq!(board.frame(), json!({ "deleted": ["t1"] }));
    frames_until_now(&mut board);
    server.stop(Signal::SIGTERM).success();
    assert_eq!(board.receive(), Err(Some(1001)));
}

#[test]
fn handshakes_are_refused_with_their_cause() {
    let sandbox = Sandbox::new();
    let (_server, peer) = serve_project(&sandbox, "");
    assert_eq!(peer.subscribe("/projects/p/events?token=wrong").err(), Some(401));
    assert_eq!(peer.subscribe("/projects/none/events").err(), Some(404));
    assert_eq!(peer.subscribe("/projects/p/events?tasks=a%20b").err(), Some(422));
    peer.call("GET /projects/p/events").is(426);
    let _boards: Vec<_> = (0..1024).map_while(|_| peer.subscribe("/projects/p/events").ok()).collect();
    assert_eq!(peer.subscribe("/projects/p/events").err(), Some(429));
}
