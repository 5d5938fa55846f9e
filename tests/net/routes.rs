//! Every route of the task store server, over each back end.

use serde_json::{Value, json};

use super::wire::Peer;
use super::{STORE, plan, serve, serve_project};
use crate::support::Sandbox;

const TASK: &str = "/projects/p/tasks/t1";
const USAGE_TYPE: &str = "application/yaml; kind=\"usage\"";

/// What every back end must pass. Each check finds the project `p` registered and empty.
pub const CHECKS: &[fn(Peer)] =
    &[whole_tasks, conditions, patches, header_parts, attachment_parts, usage, listings, concurrent_parts, projects];

#[test]
fn files_serve_every_route() {
    let sandbox = Sandbox::new();
    let (_server, peer) = serve_project(&sandbox, "");
    check_all(peer);
}

pub fn check_all(peer: Peer) {
    for check in CHECKS {
        for id in ids(&peer.get("/projects/p/tasks")) {
            peer.call(&format!("DELETE /projects/p/tasks/{}", id.replace('#', "%23"))).is(204);
        }
        check(peer);
    }
}

fn ids(listing: &Value) -> Vec<String> {
    listing["tasks"].as_array().unwrap().iter().map(|entry| entry["id"].as_str().unwrap().to_owned()).collect()
}

fn put(peer: Peer, id: &str, header: Value) {
    peer.send(&format!("PUT /projects/p/tasks/{id}"), plan("Title", header)).is(201);
}

fn whole_tasks(peer: Peer) {
    let missing = json!({
        "type": "about:blank", "title": "Not Found", "status": 404, "detail": "no task \"t1\" in project \"p\"",
        "instance": TASK
    });
    assert_eq!(peer.call(&format!("GET {TASK}?x=1")).is(404).json(), missing);
    let put = |body| peer.send(&format!("PUT {TASK}"), body);
    let tag = "a6336ef1787600acfed0d7b7bdcbf7cbeb3848b6";
    let created = put(json!({ "header": {}, "body": "" })).is(201);
    assert_eq!(created.json(), json!({ "id": "t1", "status": "OPEN", "tag": tag }));
    assert_eq!(peer.call(&format!("GET {TASK}")).header("ETag"), Some(&*format!("\"{tag}\"")));

    let header = json!({ "Zeta": " z ", "Tags": ["a", "", "b:c"], "Alpha": "a", "Status": "shelved", "After": [] });
    let attachment = json!([{ "Data": "hi\r\n", "Type": "text/plain" }]);
    let saved = put(json!({ "header": header, "body": "x\r\n\r\n", "attachment": attachment })).is(200).json();
    let loaded = peer.call(&format!("GET {TASK}")).is(200);
    let header = json!({
        "Type": "text/vnd.ase.task", "Id": "t1", "After": [], "Status": "SHELVED", "Tags": ["a", "b:c"],
        "Zeta": "z", "Alpha": "a"
    });
    let attachment = json!([{ "Type": "text/plain", "Data": "hi\n" }]);
    assert_eq!(loaded.json(), json!({ "header": header, "body": "x\n", "attachment": attachment }));
    assert!(loaded.text().find("Zeta") < loaded.text().find("Alpha"), "clients hash unknown keys in this order");
    assert_eq!(loaded.header("ETag"), Some(&*saved["tag"].to_string()));

    for body in [json!({ "header": {} }), json!({ "header": [], "body": "" }), json!([{}, ""]), Value::Null] {
        put(body).is(400);
    }
    for header in [
        json!({ "Id": "t2" }),
        json!({ "Status": "PLANNED" }),
        json!({ "Tags": "a" }),
        json!({ "Tags": ["a,b"] }),
        json!({ "Kind": 1 }),
        json!({ "Kind": "a\nStatus: CLOSED" }),
        json!({ "No key": "x" }),
    ] {
        assert_eq!(put(plan("x", header)).is(422).json()["title"], "Unprocessable Content");
    }
    put(json!({ "header": {}, "body": "```\n" })).is(422);
    peer.send("PUT /projects/p/tasks/..%2Fx", plan("x", json!({}))).is(422);
    peer.send("PUT /projects/none/tasks/..%2Fx", plan("x", json!({}))).is(404);
    assert_eq!(peer.get(TASK), loaded.json());
    peer.call(&format!("DELETE {TASK}")).is(204);
    peer.call(&format!("DELETE {TASK}")).is(404);
}

fn conditions(peer: Peer) {
    let put = |condition: &str, body| peer.send_with(&format!("PUT {TASK}"), &[condition], body);
    let titled = |title| plan(title, json!({}));
    put("If-Match: \"0\"", titled("a")).is(412);
    let first = put("If-None-Match: *", titled("a")).is(201).json()["tag"].clone();
    put("If-None-Match: *", titled("b")).is(412);
    put("If-Match: *", titled("b")).is(412);
    put("If-Match: \"0\"", json!({ "no": "plan" })).is(412);
    put(&format!("If-Match: W/\"{}-gzip\"", first.as_str().unwrap()), titled("b")).is(200);
    put(&format!("If-Match: {first}"), titled("c")).is(412);
    assert_eq!(peer.get(&format!("{TASK}/body")), json!({ "body": "#   TASK: b\n" }));
}

fn patches(peer: Peer) {
    put(peer, "t1", json!({}));
    put(peer, "t2", json!({ "After": ["t1"] }));
    let patch = |body| peer.send(&format!("PATCH {TASK}"), body);
    patch(json!({})).is(400);
    patch(json!({ "status": "PLANNED" })).is(422);
    patch(json!({ "id": "a b" })).is(422);
    patch(json!({ "id": "t2", "status": "CLOSED" })).is(409);
    patch(json!({ "id": "t3", "status": "PLANNED" })).is(422);
    let shelved = patch(json!({ "status": "shelved" })).is(200).json();
    assert_eq!(shelved, json!({ "id": "t1", "status": "SHELVED", "from": "OPEN" }));
    let renamed = patch(json!({ "id": "#3", "status": "CLOSED" })).is(200).json();
    assert_eq!(renamed, json!({ "id": "#3", "status": "CLOSED", "from": "SHELVED", "references": 1 }));
    patch(json!({ "status": "OPEN" })).is(404);
    patch(json!({ "id": "t4" })).is(404);
    assert_eq!(peer.get("/projects/p/tasks/t2/header/key/After"), json!({ "value": ["#3"] }));
    peer.send("PATCH /projects/p/tasks/%233", json!({ "status": "OPEN" })).is(422);
    peer.call("DELETE /projects/p/tasks/%233/header/key/Status").is(422);
}

fn header_parts(peer: Peer) {
    put(peer, "t1", json!({ "Kind": "CRAFTING" }));
    let key = |method: &str, key: &str, body| peer.send(&format!("{method} {TASK}/header/key/{key}"), body);
    let replaced = peer.send(&format!("PUT {TASK}/header"), json!({ "Status": "SHELVED" })).is(200);
    assert_eq!(replaced.json(), json!({ "id": "t1", "status": "SHELVED" }));
    key("GET", "Kind", Value::Null).is(404);
    assert_eq!(
        key("PUT", "Tags", json!({ "value": [" a "] })).is(201).json(),
        json!({ "key": "Tags", "value": ["a"] })
    );
    key("PUT", "Tags", json!({ "value": ["a", "b"] })).is(200);
    key("PUT", "Tags", json!({})).is(400);
    key("PUT", "Id", json!({ "value": "t2" })).is(422);
    key("GET", "x1", Value::Null).is(422);
    key("DELETE", "Id", Value::Null).is(422);
    key("DELETE", "Kind", Value::Null).is(404);
    key("DELETE", "Status", Value::Null).is(204);
    let header = json!({ "Type": "text/vnd.ase.task", "Id": "t1", "Tags": ["a", "b"] });
    assert_eq!(peer.get(&format!("{TASK}/header")), header);
    let content = peer.call(&format!("GET {TASK}/header/content")).is(200);
    assert_eq!(content.header("Content-Type"), Some("text/plain; charset=utf-8"));
    assert_eq!(content.text(), "Type:      text/vnd.ase.task\nId:        t1\nTags:      a, b\n");
    peer.send(&format!("PUT {TASK}/body"), json!({ "body": "new" })).is(204);
    peer.send(&format!("PUT {TASK}/body"), json!({ "body": "---\nType: x\n" })).is(422);
    assert_eq!(peer.get(&format!("{TASK}/body")), json!({ "body": "new\n" }));
    peer.send("PUT /projects/p/tasks/none/body", json!({ "body": "new" })).is(404);
}

fn attachment_parts(peer: Peer) {
    put(peer, "t1", json!({}));
    let at = |method: &str, rest: &str, body| peer.send(&format!("{method} {TASK}/attachment{rest}"), body);
    let get = |rest: &str| peer.get(&format!("{TASK}/attachment{rest}"));
    let log = |data| json!({ "Type": "text/plain; kind=\"log\"", "Data": data });
    at("POST", "", json!({ "Type": "image/png", "File": "../../outside.png" })).is(201);
    let added = at("POST", "?append=true", log("a\n")).is(201);
    assert_eq!(
        (added.json(), added.header("Location")),
        (json!({ "index": 1 }), Some(&*format!("{TASK}/attachment/1")))
    );
    assert_eq!(at("POST", "?append=false&append=true", log("b\n")).is(200).json(), json!({ "index": 1 }));
    assert_eq!(at("POST", "", log("c")).is(201).json(), json!({ "index": 2 }));
    at("POST", "", json!({ "Type": "text/plain" })).is(422);
    at("POST", "?append=true", json!({ "Type": "text/plain; kind=\"log\"", "Data": "x", "File": "x" })).is(422);

    let found = json!([{ "index": 1, "attachment": log("a\nb\n") }, { "index": 2, "attachment": log("c") }]);
    assert_eq!(get("?type=TEXT/plain"), json!({ "found": found }));
    assert_eq!(get("?type=text/plain;%20kind=%22LOG%22"), json!({ "found": found }));
    assert_eq!(get("?type=text/plain;"), json!({ "found": [] }));
    let content = at("GET", "/1/content", Value::Null).is(200);
    assert_eq!((&*content.text(), content.header("Content-Type")), ("a\nb\n", Some("text/plain; kind=\"log\"")));
    at("GET", "/0/content", Value::Null).is(404);
    at("GET", "/3", Value::Null).is(404);
    at("GET", "/-1", Value::Null).is(422);

    let changed = at("PUT", "/0/key/Data", json!({ "value": "x" })).is(201);
    assert_eq!(changed.json(), json!({ "key": "Data", "value": "x" }));
    assert_eq!(get("/0"), json!({ "Type": "image/png", "Data": "x" }));
    at("PUT", "/0/key/Desc", json!({ "value": "d" })).is(201);
    at("PUT", "/0/key/Desc", json!({ "value": "e" })).is(200);
    assert_eq!(get("/0/key/Desc"), json!({ "value": "e" }));
    at("DELETE", "/0/key/Desc", Value::Null).is(204);
    at("DELETE", "/0/key/Desc", Value::Null).is(404);
    at("DELETE", "/0/key/Data", Value::Null).is(422);
    at("PUT", "/2", log("d")).is(204);
    at("DELETE", "/0", Value::Null).is(204);
    assert_eq!(get(""), json!([log("a\nb\n"), log("d")]));
}

fn usage(peer: Peer) {
    let totals = |cost: f64| {
        let data = format!(
            "time:   {{ ai: 1, hr: 0, real: 2 }}\ntoken:  {{ cread: 3, cwrite: 4, input: 5, output: 6 }}\n\
             cost:   {{ ai: {cost}, hr: 0 }}\n"
        );
        json!({ "Type": USAGE_TYPE, "Created": "2026-03-02 09:15", "Modified": "2026-03-02 09:40", "Data": data })
    };
    let with = |attachment| json!({ "header": {}, "body": "", "attachment": [attachment] });
    let put = |tag: &str, body| peer.send_with(&format!("PUT {TASK}"), &[&format!("If-Match: \"{tag}\"")], body);
    let (entity_tag, full_tag) =
        ("a6336ef1787600acfed0d7b7bdcbf7cbeb3848b6", "c1860a2ab8cdff37c3db70df6de3f7b4aac5c14c");
    peer.send(&format!("PUT {TASK}"), json!({ "header": {}, "body": "" })).is(201);
    put(entity_tag, with(totals(9.0))).is(200);
    assert_eq!(peer.get(&format!("{TASK}/attachment")), json!([]));
    assert_eq!(put(full_tag, with(totals(0.5))).is(200).json()["tag"], entity_tag);
    put(full_tag, with(totals(9.0))).is(412);
    put(entity_tag, json!({ "header": {}, "body": "" })).is(200);

    peer.send(&format!("POST {TASK}/attachment"), totals(9.0)).is(422);
    peer.send(&format!("PUT {TASK}/attachment/0"), json!({ "Type": "text/plain", "Data": "" })).is(422);
    peer.send(&format!("PUT {TASK}/attachment/0/key/Data"), json!({ "value": "" })).is(422);
    peer.call(&format!("DELETE {TASK}/attachment/0")).is(422);
    peer.send(&format!("POST {TASK}/attachment"), json!({ "Type": "text/plain", "Data": "" })).is(201);
    peer.send(&format!("PUT {TASK}/attachment/1/key/Type"), json!({ "value": format!(" {USAGE_TYPE}") })).is(422);
    let entry = peer.get("/projects/p/tasks?fields=usage")["tasks"][0].clone();
    assert_eq!((&entry["usage"]["cost.ai"], &entry["usage"]["token.output"]), (&json!(0.5), &json!(6)));
    assert_eq!(entry["usagePeriod"], json!({ "created": "2026-03-02 09:15", "modified": "2026-03-02 09:40" }));
}

fn listings(peer: Peer) {
    put(peer, "a10", json!({ "Status": "CLOSED" }));
    put(peer, "a2", json!({ "Tags": ["x"] }));
    put(peer, "%231", json!({ "Status": "SHELVED" }));
    let list = |query: &str| peer.get(&format!("/projects/p/tasks{query}"));
    assert_eq!(ids(&list("")), ["#1", "a2", "a10"]);
    assert_eq!(ids(&list("?exclude=finished&include=none&fields=none")), ["#1", "a2"]);
    assert_eq!(ids(&list("?include=shelved&include=open,closed")), ["a2", "a10"]);
    assert_eq!(ids(&list("?ids=a10,gone,%231,a10")), ["#1", "a10"]);
    let entry = list("")["tasks"][1].clone();
    assert_eq!(entry, json!({ "id": "a2", "status": "OPEN", "title": "Title", "mtime": entry["mtime"] }));
    assert!(jiff::civil::DateTime::strptime("%Y-%m-%d %H:%M", entry["mtime"].as_str().unwrap()).is_ok());
    assert_eq!(list("?fields=header")["tasks"][1]["header"]["Tags"], json!(["x"]));
    peer.call("GET /projects/p/tasks?include=nonsense").is(422);
    peer.call("GET /projects/p/tasks?fields=body").is(422);

    peer.call("DELETE /projects/p/tasks").is(400);
    peer.call("DELETE /projects/p/tasks?age=3x").is(400);
    assert_eq!(peer.call("DELETE /projects/p/tasks?age=1h").is(200).json(), json!({ "purged": [] }));
    assert_eq!(peer.call("DELETE /projects/p/tasks?finished-age=0h").is(200).json(), json!({ "purged": ["a10"] }));
    assert_eq!(peer.call("DELETE /projects/p/tasks?age=0h").is(200).json(), json!({ "purged": ["#1", "a2"] }));
}

fn concurrent_parts(peer: Peer) {
    put(peer, "t1", json!({}));
    append_concurrently(&[peer; 4]);
}

/// Appends ten lines through each peer at once, and checks that none is lost.
pub fn append_concurrently(peers: &[Peer]) {
    let append = |peer: Peer| {
        let line = json!({ "Type": "text/plain", "Data": "line\n" });
        assert!(peer.send(&format!("POST {TASK}/attachment?append=true"), line).status() < 300);
    };
    std::thread::scope(|scope| {
        for peer in peers {
            scope.spawn(move || (0..10).for_each(|_| append(*peer)));
        }
    });
    assert_eq!(peers[0].get(&format!("{TASK}/attachment/0"))["Data"], "line\n".repeat(10 * peers.len()));
}

fn projects(peer: Peer) {
    let lifecycle = json!({
        "name": "solo", "states": ["OPEN", "SHELVED", "CLOSED", "CANCELLED"], "initial": "OPEN",
        "finished": ["CLOSED", "CANCELLED"],
        "transitions": {
            "OPEN": ["SHELVED", "CLOSED", "CANCELLED"], "SHELVED": ["OPEN", "CANCELLED"], "CLOSED": [], "CANCELLED": []
        }
    });
    assert_eq!(peer.get("/projects/p"), json!({ "id": "p", "idscheme": "slug", "seqmark": 0, "lifecycle": lifecycle }));
    peer.call("GET /projects/a").is(404);
    peer.call("GET /projects/a/tasks").is(404);
    peer.call("PUT /projects/..%2Fa").is(422);
    peer.send("PUT /projects/a", json!({ "lifecycle": "duo" })).is(422);
    peer.send("PUT /projects/a", json!({ "idscheme": "seq:x" })).is(422);
    let create = || peer.send_with("PUT /projects/a", &["If-None-Match: *"], json!({ "idscheme": "seq:#%d" }));
    create().is(201);
    create().is(412);

    let next = |project: &str, body| peer.send(&format!("POST /projects/{project}/newid"), body);
    assert_eq!(next("a", json!({ "taken": ["#4"] })).is(200).json(), json!({ "scheme": "seq:#%d", "id": "#5" }));
    assert_eq!(next("p", json!({ "title": "Cache the tiles" })).is(200).json()["id"], "cache-the");
    next("p", json!({ "title": "42" })).is(422);

    put(peer, "t1", json!({ "Status": "CLOSED" }));
    assert_eq!(peer.send("PUT /projects/p", json!({ "lifecycle": "team" })).is(200).json()["idscheme"], "slug");
    assert_eq!(peer.call("PUT /projects/p").is(200).json()["lifecycle"]["name"], "team");
    let projects = json!([
        { "id": "a", "lifecycle": "solo", "idscheme": "seq:#%d", "seqmark": 5 },
        { "id": "p", "lifecycle": "team", "idscheme": "slug", "seqmark": 0 }
    ]);
    assert_eq!(peer.get("/projects"), json!({ "projects": projects }));
    peer.call("DELETE /projects/p").is(204);
    peer.call("DELETE /projects/p").is(404);
    peer.call(&format!("GET {TASK}")).is(404);
    peer.send("PUT /projects/p", json!({ "lifecycle": "team" })).is(201);
    assert_eq!(peer.get(&format!("{TASK}/header/key/Status")), json!({ "value": "IMPLEMENTED" }));
}

#[test]
fn a_solo_server_is_a_window_on_a_local_store() {
    let sandbox = Sandbox::new();
    sandbox.task("t1", "Status: SHELVED");
    sandbox.write(".ase/task/grid.png", [0x89, 0xff]);
    sandbox.write(".ase/secret.png", "secret");
    let (_server, peer) = serve(&sandbox, STORE, "--solo --basedir .ase/task");
    peer.call("PUT /projects/p").is(201);
    assert_eq!(ids(&peer.get("/projects/any/tasks")), ["t1"]);
    assert_eq!(peer.get("/projects")["projects"][0]["id"], "p");
    for file in ["grid.png", "../secret.png"] {
        peer.send(&format!("POST {TASK}/attachment"), json!({ "Type": "image/png", "File": file })).is(201);
    }
    assert_eq!(peer.call(&format!("GET {TASK}/attachment/0/content")).is(200).body, [0x89, 0xff]);
    peer.call(&format!("GET {TASK}/attachment/1/content")).is(404);
    peer.send(&format!("PATCH {TASK}"), json!({ "status": "OPEN" })).is(200);
    assert_eq!(sandbox.key("t1", "Status"), "OPEN");
}
