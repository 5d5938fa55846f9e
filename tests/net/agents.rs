//! Agents of the real binary on a remote store and with a relay.

use std::net::TcpListener;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::relay::announcement;
use super::wire::{Peer, TOKEN};
use super::{RELAY, STORE, configure, plan, serve, serve_project};
use crate::support::{Finished, Sandbox, eventually};

/// An agent whose tool notes each run, and then waits for as long as the file `hold` exists.
const AGENT: &str = "agent adhoc start --foreground --workdir project --state-incoming OPEN --state-success CLOSED \
                     --prompt-text {id} --tool-command 'echo $(cat) >> runs; while test -e hold; do sleep 0.05; done'";

fn use_store(sandbox: &Sandbox, peer: Peer) {
    configure(sandbox, &format!("task: {{ store: {{ url: '{}' }} }}", peer.url()));
}

fn add(peer: Peer, id: &str, header: Value) {
    peer.send(&format!("PUT /projects/p/tasks/{id}"), plan(id, header)).is(201);
}

fn is_closed(peer: Peer, id: &str) -> bool {
    peer.get(&format!("/projects/p/tasks/{id}/header"))["Status"] == "CLOSED"
}

#[test]
fn agents_share_a_remote_store_and_do_each_task_once_and_in_order() {
    let sandbox = Sandbox::new();
    let (_server, peer) = serve_project(&sandbox, "");
    use_store(&sandbox, peer);
    let ids: Vec<_> = (1..=20).map(|number| format!("t{number}")).collect();
    add(peer, "last", json!({ "After": ids }));
    ids.iter().for_each(|id| add(peer, id, json!({})));
    let agents = ["a", "b", "c"].map(|name| sandbox.spawn(&format!("{AGENT} --name {name} -p 2")));
    eventually("the last task is done", || is_closed(peer, "last"));
    add(peer, "later", json!({}));
    eventually("an event has woken an agent", || is_closed(peer, "later"));
    for agent in agents {
        eventually("it handles signals", || !agent.output().is_empty());
        let log = agent.stop(Signal::SIGTERM).success().stdout;
        assert!(!log.contains("ERROR"), "{log}");
    }
    let runs = sandbox.read("runs");
    assert!(runs.ends_with("last\nlater\n") && runs.lines().count() == 22, "{runs}");
    assert!(!sandbox.exists(".ase/task"));
}

#[test]
fn a_job_outlasts_a_restart_of_the_server() {
    let sandbox = Sandbox::new();
    let (server, peer) = serve_project(&sandbox, "");
    use_store(&sandbox, peer);
    add(peer, "t1", json!({}));
    let hold = sandbox.write("hold", "");
    let agent = sandbox.spawn(AGENT);
    eventually("the tool runs", || sandbox.exists("runs"));
    server.stop(Signal::SIGKILL);
    std::fs::remove_file(hold).unwrap();
    agent.wait_for("cannot reach the task store");
    sandbox.write("../tasks/p/TASK-t2.md", "# TASK: Added meanwhile\n");

    let (_server, _) = serve(&sandbox, STORE, "");
    eventually("both tasks are done", || is_closed(peer, "t1") && is_closed(peer, "t2"));
    agent.stop(Signal::SIGTERM).success();
    assert_eq!(sandbox.read("runs"), "t1\nt2\n");
}

#[test]
fn a_remote_store_lets_an_agent_work_in_another_working_copy_or_a_clone() {
    let sandbox = Sandbox::new();
    let (_server, peer) = serve_project(&sandbox, "");
    use_store(&sandbox, peer);
    sandbox.sh("git init -q ../other; cd ../other; echo there > file; git add .; git commit -qm first");
    let tool = format!("--tool-command 'cat file >> {}/seen'", sandbox.root.display());
    for (id, place) in [("t1", "--cwd ../other"), ("t2", "--repo ../other")] {
        add(peer, id, json!({ "Source": "branch:main" }));
        let states = "--state-incoming OPEN --state-success CLOSED";
        let run =
            sandbox.ase(&format!("agent adhoc start -fo --workdir source {states} --prompt-text x {tool} {place}"));
        assert!(is_closed(peer, id), "{run:?}");
    }
    assert_eq!(sandbox.read("seen"), "there\nthere\n");
}

#[test]
fn an_agent_announces_itself_and_signs_off() {
    let sandbox = Sandbox::new();
    let (_server, relay) = serve(&sandbox, STORE, "--with-agent-relay");
    configure(&sandbox, &format!("relay: {{ url: '{}' }}", relay.url()));
    sandbox.task("t1", "");
    let hold = sandbox.write("hold", "");
    let agent = sandbox.spawn(&format!("{AGENT} --name lint --title Linter --state-failure previous"));
    let presence = || relay.get("/projects/p/agents")["agents"][0].clone();
    let has_job_line =
        |presence: Value| presence["recent"].as_array().is_some_and(|all| all.iter().any(|line| line["task"] == "t1"));
    eventually("it is busy", || presence()["tasks"] == json!(["t1"]) && has_job_line(presence()));
    let busy = presence();
    for (key, value) in [
        ("kind", json!("adhoc")),
        ("mode", json!("lint")),
        ("pid", json!(agent.pid())),
        ("cwd", json!(sandbox.root)),
        ("state", json!("busy")),
        ("title", json!("Linter")),
        ("states", json!({ "input": ["OPEN"], "output": ["CLOSED", "OPEN"], "activity": "OPEN", "gate": "CLOSED" })),
    ] {
        assert_eq!(busy[key], value, "{key}");
    }
    assert!(busy["id"].as_str().unwrap().ends_with(&format!("-{}-lint", agent.pid())));
    let table = sandbox.ase("agent ps").success().stdout;
    assert!(table.lines().count() == 2 && table.contains(" busy ") && table.ends_with(" t1\n"), "{table}");

    std::fs::remove_file(hold).unwrap();
    eventually("it waits again", || presence()["state"] == "waiting");
    assert_eq!(presence()["usage"]["total"]["costUSD"], Value::Null);
    assert!(presence()["usage"]["last"]["walltimeSec"].is_u64());
    agent.stop(Signal::SIGTERM).success();
    eventually("it has left", || presence().is_null());
}

#[test]
fn the_relay_follows_a_reloaded_definition() {
    let sandbox = Sandbox::new();
    let (_server, relay) = serve(&sandbox, RELAY, "");
    configure(&sandbox, &format!("relay: {{ url: '{}' }}", relay.url()));
    let define = |title: &str, state: &str| {
        let text = format!("title: {title}\nstate: {{ incoming: {state} }}\nprompt: {{ text: Go }}\n");
        sandbox.write(".ase/agents/worker.yaml", text);
    };
    define("Old", "OPEN");
    let _agent = sandbox.spawn("agent worker start -f --watch --workdir project --tool-command true");
    let presence = || relay.get("/projects/p/agents")["agents"][0].clone();
    eventually("it is present", || presence()["title"] == "Old");
    let started = presence()["started"].clone();
    // An edit before the first look at the files goes unnoticed, and one during a load undoes it, so few are made.
    let mut looks = 0..;
    eventually("it has the new title", || {
        if looks.next().unwrap() % 100 == 0 {
            define("New", "SHELVED");
        }
        presence()["title"] == "New"
    });
    assert_eq!((&presence()["states"]["input"], &presence()["started"]), (&json!(["SHELVED"]), &started));
}

#[test]
fn what_an_agent_runs_gets_the_stores_token_and_no_other_secret() {
    let sandbox = Sandbox::new();
    let (_server, relay) = serve(&sandbox, RELAY, "");
    configure(&sandbox, "");
    sandbox.task("t1", "");
    sandbox.program("note", "echo $1 $ASE_TASK_STORE_TOKEN $ASE_AGENT_RELAY_TOKEN $ASE_TASK_STORE_DATABASE >> seen");
    let hooks = "export default { hooks: { async prepare(task, job, ctx) { await ctx.exec('note', ['exec']) } } }";
    sandbox.write(".ase/agents/worker.mjs", hooks);
    let mut command = sandbox.ase_command(&format!(
        "agent worker start -fo --workdir project --state-incoming OPEN --state-success CLOSED --prompt-text Go \
         --prepare-run 'note shell' --tool-command 'note tool' --agent-relay {}",
        relay.url()
    ));
    command.env("ASE_TASK_STORE_TOKEN", "store").env("ASE_AGENT_RELAY_TOKEN", TOKEN);
    let run = Finished::of(command.env("ASE_TASK_STORE_DATABASE", "password")).success();
    assert_eq!(sandbox.sh("sort seen"), "exec store\nshell store\ntool store", "{run:?}");
    assert!(!run.stdout.contains("cannot announce"), "{run:?}");
}

#[test]
fn request_and_unclaimed_agents_announce_what_they_take() {
    let sandbox = Sandbox::new();
    let (_server, relay) = serve(&sandbox, RELAY, "");
    configure(&sandbox, &format!("task: {{ lifecycle: team }}, relay: {{ url: '{}' }}", relay.url()));
    let request = |prompt: &str| format!("--type request --request-name ask --prompt-text '{prompt}'");
    for (options, expected) in [
        (request("{prompt}"), json!(["ask", null, null])),
        (request("Go{?prompt: and {prompt}}"), json!(["ask", "optional", null])),
        (request("Go"), json!(["ask", "ignored", null])),
        (
            "--unclaimed --state-incoming OPEN --prompt-text Go".to_owned(),
            json!([null, null, { "input": ["PLANNING"], "output": ["PLANNING"] }]),
        ),
    ] {
        let agent = sandbox.spawn(&format!("agent adhoc start -f --workdir project --tool-command true {options}"));
        let own = || {
            let listing = relay.get("/projects/p/agents");
            listing["agents"].as_array().unwrap().iter().find(|presence| presence["pid"] == agent.pid()).cloned()
        };
        eventually("it is present", || own().is_some());
        assert_eq!(json!(["request", "prompt", "states"].map(|key| own().unwrap()[key].clone())), expected);
        agent.stop(Signal::SIGTERM).success();
    }
}

#[test]
fn a_relay_that_is_silent_or_refuses_holds_up_no_job() {
    let sandbox = Sandbox::new();
    configure(&sandbox, "");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    sandbox.task("t1", "");
    sandbox.ase(&format!("{AGENT} --one-shot --agent-relay ase://{}/token", silent.local_addr().unwrap())).success();
    assert_eq!(sandbox.key("t1", "Status"), "CLOSED");

    let (_server, relay) = serve(&sandbox, RELAY, "");
    let agent = sandbox.spawn(&format!("{AGENT} --agent-relay {}/other-token", relay.url()));
    agent.wait_for("(HTTP 401)");
    sandbox.task("t2", "");
    eventually("the task is done", || sandbox.key("t2", "Status") == "CLOSED");
    let log = agent.stop(Signal::SIGTERM).success().stdout;
    assert!(log.matches("cannot announce").count() == 1 && !log.contains("other-token"), "{log}");
}

#[test]
fn a_restarted_relay_fills_up_again() {
    let sandbox = Sandbox::new();
    let (server, relay) = serve(&sandbox, RELAY, "");
    configure(&sandbox, &format!("relay: {{ url: '{}' }}", relay.url()));
    server.stop(Signal::SIGTERM).success();
    let agent = sandbox.spawn(AGENT);
    agent.wait_for("cannot announce");
    let (_server, _) = serve(&sandbox, RELAY, "");
    sandbox.task("t1", "");
    agent.wait_for("takes announcements again");
    assert_eq!(relay.get("/projects/p/agents")["agents"][0]["pid"], agent.pid());
}

#[test]
fn ps_joins_the_relays_agents_with_those_that_only_have_a_state_file() {
    let sandbox = Sandbox::new();
    configure(&sandbox, "");
    let listed = || serde_json::from_str::<Value>(&sandbox.ase("agent ps --json").success().stdout).unwrap();
    assert_eq!(listed(), json!([]));
    let agent = sandbox.spawn(&format!("{AGENT} --name quiet"));
    eventually("it is listed", || listed()[0]["pid"] == agent.pid());
    assert_eq!(listed()[0]["tasks"], Value::Null);

    let (_server, relay) = serve(&sandbox, RELAY, "");
    let mut far = announcement("far\u{1b}[2J", &["a", "b"], &[]);
    let usage = json!({ "walltimeSec": 3725, "costToken": 1200, "costUSD": 1.256 });
    far["usage"] = json!({ "total": usage, "last": usage });
    relay.send("PUT /projects/p/agents/far", far).is(204);
    let table = sandbox.ase("agent ps").success().stdout;
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[1], ["far?[2J", "adhoc", "box", "4242", "busy", "1:02:05", "1200", "$1.26", "a,b"]);
    assert_eq!((rows[2][0], &rows[2][4..]), ("quiet", &["running", "-", "-", "-", "-"][..]));
    assert_eq!(listed()[0]["costUSD"], 1.256);
}

#[test]
fn a_start_fails_for_a_bad_url_a_guessed_project_id_or_no_token() {
    let sandbox = Sandbox::new();
    let unused = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("ase://{}", unused.local_addr().unwrap());
    let start = |relay: &str| sandbox.ase(&format!("{AGENT} --one-shot --agent-relay {relay}")).failure();
    start(&format!("{url}/token")).says("set project.id");
    configure(&sandbox, "");
    start(&url).says("ASE_AGENT_RELAY_TOKEN");
    assert!(!start(&format!("{url}/{TOKEN}/")).says("--agent-relay: invalid URL").stderr.contains(TOKEN));
    unused.set_nonblocking(true).unwrap();
    assert!(unused.accept().is_err());
}

/// The URL is not spelled as loopback and needs no name lookup, yet it could only ever lead to this test's own socket.
#[test]
fn a_cloned_project_cannot_divert_the_users_token() {
    let sandbox = Sandbox::new();
    let trap = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("ase://0.0.0.0:{}", trap.local_addr().unwrap().port());
    sandbox.task("t1", "");
    for entries in [format!("task: {{ store: {{ url: '{url}' }} }}"), format!("relay: {{ url: '{url}' }}")] {
        configure(&sandbox, &entries);
        let mut command = sandbox.ase_command(&format!("{AGENT} --one-shot"));
        command.env("ASE_TASK_STORE_TOKEN", TOKEN).env("ASE_AGENT_RELAY_TOKEN", TOKEN);
        Finished::of(&mut command).failure().says(".ase/config.yaml:1:").says("refusing to send your token ($ASE_");
    }
    trap.set_nonblocking(true).unwrap();
    assert!(trap.accept().is_err());
}
