//! The client of the task store, against our server and against one without our additions.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ase_host::Environment;
use ase_host::net::Client;
use ase_host::store::{Changed, Condition, ManagedStore, Purge, RemoteStore, Settings, StoreError, TaskStore, Watch};
use ase_host::task::{Task, TaskId};
use nix::sys::signal::Signal;
use serde_json::json;
use tokio_tungstenite::tungstenite;

use super::wire::{Packet, Peer, TOKEN};
use super::{STORE, plan, serve, serve_project};
use crate::store::contract;
use crate::support::Sandbox;

pub fn connect(peer: Peer) -> RemoteStore {
    connect_to(peer, "p")
}

pub fn connect_to(peer: Peer, project: &str) -> RemoteStore {
    let client = Client::new(peer.url().parse().unwrap(), TOKEN.parse().unwrap(), &Environment::default());
    RemoteStore::new(client.unwrap(), Settings { project: project.into(), ..Settings::default() }).unwrap()
}

fn id(text: &str) -> TaskId {
    text.parse().unwrap()
}

/// Takes until the watch can name what changed, and returns whether it could not at first.
async fn settle(watch: &dyn Watch) -> bool {
    let mut was_unknown = false;
    let quiet = async {
        while watch.take().await.unwrap() == Changed::Unknown {
            was_unknown = true;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(90), quiet).await.unwrap();
    was_unknown
}

/// Writes through `writer` and checks that each next take of a watch at `reader` knows of it.
pub async fn takes_are_never_stale(writer: Peer, reader: Peer) {
    let watch = connect(reader).watch().await.unwrap();
    assert!(settle(&*watch).await);
    let (writer, mut named) = (connect(writer), 0);
    for round in 0..60 {
        let task = id(&format!("w{}", round / 3));
        match round % 3 {
            2 => assert!(writer.delete(&task).await.unwrap()),
            _ => writer.save(Task::new(task.clone(), format!("{round}")), Condition::Always).await.unwrap(),
        }
        if let Changed::Tasks(ids) = watch.take().await.unwrap() {
            assert!(ids.contains(&task) && ids.len() <= 2, "round {round}: {ids:?}");
            named += 1;
        }
    }
    assert!(named > 0, "each take led to a whole listing");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_client_and_the_server_keep_the_contract() {
    let sandbox = Sandbox::new();
    let (_server, peer) = serve(&sandbox, STORE, "");
    contract::check(async |project| Arc::new(connect_to(peer, project)) as _).await;
}

#[test]
fn a_project_moves_to_a_server_and_back() {
    let sandbox = Sandbox::new();
    let (_server, peer) = serve(&sandbox, STORE, "");
    super::configure(&sandbox, "task: { lifecycle: team }");
    sandbox.task("#1", "Status: IMPLEMENTED");
    sandbox.write(".ase/task/TASK-t2.md", "---\nType: text/vnd.ase.task\n---\n---\nType: image/png\nFile: a/b&c.png\n");
    sandbox.write(".ase/task/a/b&c.png", [0, 255]);
    let before = sandbox.sh("ase task load '#1'; ase task load t2");
    sandbox.ase(&format!("task copy ase:./.ase/task {}", peer.url())).success().says("copied 2 tasks");
    sandbox.sh("rm -r .ase/task");
    super::configure(&sandbox, &format!("task: {{ store: {{ url: '{}' }} }}", peer.url()));
    assert_eq!(sandbox.sh("ase task load '#1'; ase task load t2"), before);
    assert_eq!(sandbox.sh("ase task lifecycle; ase task rename t2 t3; ase task list"), "team\nt3");
    sandbox.ase(&format!("task copy {} ase:back", peer.url())).success();
    assert_eq!(std::fs::read(sandbox.root.join("back/a/b&c.png")).unwrap(), [0, 255]);
    for name in ["../outside", "/outside", "TASK-t9.md", "PROJECT.yaml"] {
        peer.send(&format!("PUT /projects/p/files?name={name}"), json!("content")).is(422);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_take_knows_of_writes_through_another_server_on_the_same_files() {
    let (first, second) = (Sandbox::new(), Sandbox::new());
    let (_first, writer) = serve_project(&first, "");
    let (_second, reader) = serve(&second, STORE, &format!("--basedir {}/tasks", first.base.display()));
    takes_are_never_stale(writer, reader).await;
    writer.send("PUT /projects/p/tasks/t1", plan("Shared", json!({}))).is(201);
    super::routes::append_concurrently(&[writer, reader, writer, reader]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reconnect_wakes_the_waiter_and_resynchronises() {
    let sandbox = Sandbox::new();
    let (server, peer) = serve_project(&sandbox, "");
    let store = connect(peer);
    let watch = store.watch().await.unwrap();
    settle(&*watch).await;
    server.stop(Signal::SIGKILL);
    assert_eq!(watch.take().await.unwrap(), Changed::Unknown);
    assert!(matches!(store.list().await, Err(StoreError::Unavailable(reason)) if reason.contains("cannot reach")));

    sandbox.write("../tasks/p/TASK-t1.md", "# TASK: Meanwhile\n");
    let (_server, _) = serve(&sandbox, STORE, "");
    tokio::time::timeout(Duration::from_secs(90), watch.wait()).await.unwrap();
    assert!(settle(&*watch).await);
    assert_eq!(connect(peer).list().await.unwrap()[0].title, "Meanwhile");
}

/// Stands in front of our server as one that knows none of our additions, takes 1 MiB, and is late with all events.
fn plain_server(ours: Peer) -> Peer {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let answer = move |mut stream: TcpStream| {
        let mut start = [0; 22];
        if stream.peek(&mut start).is_ok() && start == *b"GET /projects/p/events" {
            let mut socket = tungstenite::accept(stream).unwrap();
            while socket.read().is_ok() {}
            return;
        }
        let Some(request) = Packet::read(&mut stream) else { return };
        assert!(!request.first_line.contains("ids="));
        let line = request.first_line.trim_end_matches(" HTTP/1.1").replace("finished-age", "unknown");
        let kept = ["Authorization", "Content-Type", "If-Match", "If-None-Match"];
        let headers: Vec<_> =
            kept.iter().filter_map(|name| Some(format!("{name}: {}", request.header(name)?))).collect();
        let (status, body) = if request.body.len() > 1 << 20 {
            (413, br#"{"title":"Content Too Large"}"#.to_vec())
        } else {
            let response = ours.raw(&line, &headers.iter().map(String::as_str).collect::<Vec<_>>(), &request.body);
            (response.status(), response.body)
        };
        let head = format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
        stream.write_all(&[head.as_bytes(), &body].concat()).unwrap();
    };
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| drop(std::thread::spawn(move || answer(stream))))
    });
    Peer { port }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_without_our_additions_is_listed_and_never_purged_of_unfinished_tasks() {
    let sandbox = Sandbox::new();
    let (_server, ours) = serve(&sandbox, STORE, "--basedir ../tasks");
    let store = connect(plain_server(ours));
    let watch = store.watch().await.unwrap();
    for (name, status, days) in [("old", "CLOSED", 5), ("open", "OPEN", 5), ("young", "CLOSED", 1)] {
        let mut task = Task::new(id(name), "# TASK: Title");
        task.header.set("Status", status);
        store.save(task, Condition::Absent).await.unwrap();
        assert_eq!(watch.take().await.unwrap(), Changed::Unknown);
        let file = std::fs::File::open(sandbox.base.join(format!("tasks/p/TASK-{name}.md"))).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_hours(24 * days)).unwrap();
    }
    let chosen = store.summaries(&[id("open"), id("none")]).await.unwrap();
    assert_eq!(chosen.iter().map(|task| task.id.as_str()).collect::<Vec<_>>(), ["open"]);
    assert_eq!(store.purge(Duration::from_hours(25), Purge::Finished).await.unwrap(), [id("old")]);

    let loaded = store.load(&id("open")).await.unwrap().unwrap();
    let large = Task { body: "x".repeat(1 << 20), ..loaded.clone() };
    assert!(matches!(store.save(large, Condition::Unchanged(&loaded)).await, Err(StoreError::TooLarge(_))));
}
