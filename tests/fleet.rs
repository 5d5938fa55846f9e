//! `ase agent fleet`, with real members.

use nix::sys::signal::Signal;

use crate::support::daemons::{Daemons, command_line, is_running, send};
use crate::support::{Sandbox, eventually};

const TWO_AGENTS: &str = "\
default: { tool-command: cat, timeout: 20m }
worker:
second-opinion:
    kind: adhoc
    timeout: 5m
    state: { incoming: CLOSED }
    prompt: { text: '--look at {id}' }
";

fn project(fleet: &str) -> Daemons {
    let sandbox = Sandbox::new();
    sandbox.program("claude", "cat >/dev/null");
    sandbox
        .write(".ase/agents/worker.yaml", "state: { incoming: OPEN, success: CLOSED }\nprompt: { text: 'Do {id}' }\n");
    sandbox.write(".ase/fleet.yaml", fleet);
    Daemons(sandbox)
}

#[test]
fn a_fleet_is_started_inspected_and_stopped() {
    let project = project(TWO_AGENTS);
    assert_eq!(project.ase("agent fleet status").failure().stdout, "fleet: not running\n");
    project.ase("agent fleet stop").success();
    project.ase("agent fleet log").success().says("no log file");

    project.ase("agent fleet start").success().says("fleet: started");
    let pids @ [fleet, worker, second] = ["fleet", "worker", "second-opinion"].map(|name| project.pid(name));
    let expected = format!(
        "fleet: running (pid {fleet}, configuration \"{}/.ase/fleet.yaml\")\n  worker (worker): running (pid {worker})\n  \
         second-opinion (adhoc): running (pid {second})\n",
        project.root.display()
    );
    assert_eq!(project.ase("agent fleet status").success().stdout, expected);
    let status: serde_json::Value = project.ase("agent fleet status --json").success().stdout.parse().unwrap();
    assert_eq!((&status["ready"], &status["members"][1]["pid"]), (&true.into(), &second.into()));
    project.ase("agent fleet start").success().says("already running");
    project.ase("agent fleet start -f").failure().says("already running");

    project.task("a", "Status: OPEN");
    eventually("both have had the task", || project.state("a").contains("ase-agent-second-opinion|"));
    project.ase("agent fleet stop").success().says("fleet: stopped");
    assert!(!pids.into_iter().any(is_running) && !project.exists(".ase/agent/fleet.yaml"));

    let log =
        project.ase("agent fleet log").success().says("timeout: 20m").says("timeout: 5m").says("--look at a").stdout;
    let prefixes = ["fleet          | ase: [", "worker         | ase: [", "second-opinion | ase: ["];
    assert!(log.lines().all(|line| prefixes.iter().any(|prefix| line.starts_with(prefix))), "{log}");
    assert!(prefixes.iter().all(|prefix| log.contains(prefix)) && !project.exists(".ase/agent/worker.log"));
}

#[test]
fn a_member_that_exits_in_any_way_is_restarted() {
    let project = project(&format!("fleet: {{ foreground: true }}\n{TWO_AGENTS}"));
    let fleet = project.spawn("agent fleet start");
    fleet.wait_for("all members are up");
    send(project.pid("worker"), Signal::SIGKILL);
    fleet.wait_for("\"worker\" exited (signal SIGKILL); restarting it in 1s");
    eventually("it is back", || project.ase("agent worker status").code == Some(0));
    project.ase("agent worker stop").success();
    fleet.wait_for("\"worker\" exited (code 0); restarting it in 2s");
    fleet.wait_for("restart 2)");
    project.ase("agent fleet status").success().says("restarted 2 times");

    // A restarted agent reads its definition anew, and a broken one leaves the others running.
    eventually("it is back", || project.ase("agent worker status").code == Some(0));
    project.write(".ase/agents/worker.yaml", "{");
    project.ase("agent worker stop").success();
    eventually("it waits", || {
        project.ase("agent fleet status").stdout.contains("worker (worker): awaiting its restart")
    });
    project.ase("agent adhoc status -n second-opinion").success();
    fleet.stop(Signal::SIGHUP).success().says("second-opinion: terminated").says("fleet: terminated");
}

#[test]
fn a_further_signal_ends_members_at_once() {
    let project = project("worker: { tool-command: 'exec stubborn 2>/dev/null' }");
    project.program("stubborn", "trap 'touch asked' TERM; echo working; while test -d .ase; do sleep 0.1; done");
    project.task("a", "Status: OPEN");
    let fleet = project.spawn("agent fleet start -f");
    fleet.wait_for(": working");
    fleet.signal(Signal::SIGINT);
    eventually("the tool was asked to end", || project.exists("asked"));
    fleet.stop(Signal::SIGINT).success();
    assert_eq!(project.key("a", "Tags"), "ase-agent-worker:active");
}

#[test]
fn one_member_that_fails_to_start_stops_all() {
    let project = project(TWO_AGENTS);
    project.ase("agent worker start").success();
    let own = project.pid("worker");
    let failed = project.ase("agent fleet start").failure();
    failed.says("member \"worker\" exited during startup (code 1)").says(&format!("already running (pid {own})"));
    project.ase("agent fleet status").failure();
    project.ase("agent adhoc status -n second-opinion").failure();
    assert!(is_running(own));
}

#[test]
fn orphans_are_ended_by_the_next_start_or_stop() {
    let project = project(TWO_AGENTS);
    project.ase("agent fleet start").success();
    for command in ["start", "stop"] {
        let (fleet, worker) = (project.pid("fleet"), project.pid("worker"));
        send(fleet, Signal::SIGKILL);
        eventually("the supervisor has gone", || !is_running(fleet));
        project.ase("agent fleet status").failure();
        assert!(is_running(worker));
        project.ase(&format!("agent fleet {command}")).success().says("stopping orphaned member \"worker\"");
        assert!(!is_running(worker));
    }
    assert!(!project.exists(".ase/agent/fleet.yaml"));
}

#[test]
fn restart_validates_before_it_stops() {
    let project = project(TWO_AGENTS);
    project.ase("agent fleet restart").success();
    let first = project.pid("fleet");
    project.write(".ase/fleet.yaml", "worker: { parallel: none }");
    project.ase("agent fleet restart").failure();
    project.ase("agent fleet start").failure();
    assert!(is_running(first));
    project.write(".ase/fleet.yaml", "worker:");
    project.ase("agent fleet restart").success();
    assert!(!is_running(first) && !project.ase("agent fleet status").success().stdout.contains("second"));
}

#[test]
fn paths_start_from_the_fleet_file() {
    let project = project("");
    project.write("teams/a/base.yaml", "state: { incoming: OPEN }\nparams: { tone: plain }\n");
    project.write("teams/a/prompt.md", "Be {param:tone} about {id}");
    project.write("teams/a/more.md", "And then more");
    let section = "kind: adhoc, definition: base.yaml, prompt: { file: prompt.md }, params: { tone: kind }";
    let text = format!("\u{feff}a: {{ {section},\r\n  followup: {{ file: more.md }}, tool-command: cat }}\r\n");
    project.write("teams/a/fleet.yaml", text);
    project.task("t", "Status: OPEN");
    let fleet = project.spawn("agent fleet start -f -c teams/a/fleet.yaml");
    fleet.wait_for("task processed successfully");
    fleet.stop(Signal::SIGTERM).success().says("Be kind about t").says("And then more");
}

#[test]
fn a_prompt_too_long_for_a_command_line_reaches_its_member() {
    let prompt = "100% \"quoted\" $HOME\n--serial ".repeat(40_000);
    let section = serde_json::json!({ "worker": { "prompt-text": prompt, "tool-command": "cat > prompt.txt" } });
    let project = project(&section.to_string());
    project.task("a", "Status: OPEN");
    project.ase("agent fleet start").success();
    eventually("the task is closed", || project.key("a", "Status") == "CLOSED");
    assert!(project.read("prompt.txt").trim_end() == prompt.trim_end());
}

#[test]
fn faults_are_reported_by_line_and_nothing_is_spawned() {
    let project = project("");
    project.write(".ase/agents/broken.yaml", "prompt: { text: x }\nstate: { incoming: NOWHERE }\n");
    let serial = "{ kind: worker, serial: true, tag-name: ase-agent-x }";
    for (text, place, message) in [
        ("", "fleet.yaml: ", "no agent section"),
        ("worker: [", "fleet.yaml:", ""),
        ("worker:\nworker:", ":2:1:", "given twice"),
        ("worker:\n\nreviewer:", ":3:1:", "unknown kind \"reviewer\" (known: "),
        ("a:\n  kind: wroker", ":2:3:", "unknown kind \"wroker\""),
        ("worker:\neditor: { kind: worker }", ":2:1:", "another kind"),
        ("'a b': { kind: worker }", ":1:1:", "--name"),
        ("worker:\n  paralel: 2", ":2:3:", "did you mean \"parallel\"?"),
        ("worker:\n  definition: x.yaml", ":2:3:", "\"definition\""),
        ("worker:\n  title: true", ":2:3:", "needs a value"),
        ("worker:\n  serial: yes", ":2:3:", "expected true or false"),
        ("worker:\n  tool: [claude, codex]", ":2:18:", "one value"),
        ("default:\n  timeout: 10\nworker:", ":2:3:", "--timeout"),
        ("default:\n  serial: true\nworker:", ":2:3:", "allowed: tool,"),
        ("worker:\n  tool: codex", ":1:1:", "not found in $PATH"),
        ("worker:\n  state:\n    success: NOWHERE", ":3:5:", "--state-success"),
        ("worker:\nbroken:", ":2:1:", "broken.yaml:2:"),
        ("qualifier:", ":1:1:", "--lifecycle"),
        (&format!("a: {serial}\nb: {serial}"), ":2:1:", "only one serial agent with the tag \"ase-agent-x\""),
    ] {
        project.write(".ase/fleet.yaml", text);
        project.ase("agent fleet start").failure().says(place).says(message);
    }
    project.write(".ase/config.yaml", "project: { task: { lifecycle: enterprise } }");
    project.sh("git init -q; git commit -qm Start --allow-empty");
    project.write(".ase/fleet.yaml", "integrator:\nb: { kind: integrator, tag-name: ase-agent-b, tag-success: ase-agent-b, tag-failure: ase-agent-b }");
    project.ase("agent fleet start").failure().says("only one agent of the kind \"integrator\"");
    project.ase("agent fleet start -c none.yaml").failure().says("none.yaml");
    assert!(!project.exists(".ase/agent/fleet.log"));
}

#[cfg(feature = "net")]
#[test]
fn the_starter_file_of_each_model_runs() {
    let sample = regex::Regex::new("(?m)^#([a-z]|    )").unwrap();
    for (model, member) in [("solo", "estimator"), ("team", "developer"), ("enterprise", "integrator")] {
        let project = Daemons(Sandbox::new());
        project.program("codex", "cat >/dev/null");
        project.write(".ase/config.yaml", format!("project: {{ id: demo, task: {{ lifecycle: {model} }} }}"));
        project.sh("git init -q; git commit -qm Start --allow-empty");
        project.ase("agent fleet init -t codex").success();
        project.ase("agent fleet init").failure().says("--force");
        // The samples are switched on too.
        let text = sample.replace_all(&project.read(".ase/fleet.yaml"), "$1").into_owned();
        project.write(".ase/fleet.yaml", text);
        project.ase("agent fleet start").success();
        project.ase("agent fleet status").success().says("relay (relay): running").says(member).says("lint (adhoc)");
    }
}

#[cfg(feature = "net")]
#[test]
fn init_takes_a_place_a_model_and_force() {
    let project = project("# mine, and longer than nothing");
    project.ase("agent fleet init --force --tool emacs").failure().says("--tool");
    project.ase("agent fleet init --force --lifecycle huge").failure().says("--lifecycle");
    assert!(project.read(".ase/fleet.yaml").starts_with("# mine"));
    project.ase("agent fleet init --force").success().says("set project.id");
    project.sh("git init -q");
    project.ase("agent fleet start").failure().says("fleet.yaml:7:1").says("set project.id");
    assert!(project.read(".ase/fleet.yaml").contains("tool: claude"));
    project.ase("agent fleet init -c new/folder/f.yaml --lifecycle team").success();
    assert!(project.read("new/folder/f.yaml").contains("\ndeveloper:"));
}

#[cfg(feature = "net")]
#[test]
fn the_relay_comes_first_and_its_token_stays_off_command_lines() {
    let project = project("relay: { token: s3cret-token }\nworker:");
    project.write(".ase/config.yaml", "project: { id: demo }");
    project.ase("agent fleet start").success();
    let status: serde_json::Value = project.ase("agent fleet status --json").stdout.parse().unwrap();
    assert_eq!(status["members"][0]["kind"], "relay");
    for member in status["members"].as_array().unwrap() {
        let line = command_line(member["pid"].to_string().parse().unwrap());
        assert!(line.contains("start --foreground") && !line.contains("s3cret"), "{line}");
    }
    project.ase("agent relay status").success();
    eventually("the agent is announced", || project.ase("agent ps").stdout.contains("worker"));
    project.ase("agent fleet stop").success();
    project.ase("agent relay status").failure();
    assert!(!project.read(".ase/agent/fleet.log").contains("s3cret"));

    project.ase("agent relay start").success();
    let refused = project.ase("agent fleet start");
    project.ase("agent relay stop").success();
    refused.failure().says("a relay is already running");
}

#[cfg(feature = "net")]
#[test]
fn the_relay_follows_the_configured_url() {
    let project = project("relay:\nworker:");
    let free_port = || std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let configure =
        |url: &str| project.write(".ase/config.yaml", format!("project: {{ id: demo, relay: {{ url: '{url}' }} }}"));
    let port = free_port();
    configure(&format!("ases://127.0.0.1:{port}/token"));
    project.ase("agent fleet start").failure().says("fleet.yaml:1:1").says("\"tls-cert\" and \"tls-key\"");
    configure("http://127.0.0.1");
    project.ase("agent fleet start").failure().says("project.relay.url");

    configure(&format!("ase://127.0.0.1:{port}/token"));
    project.ase("agent fleet start").success();
    project.ase("agent relay status").success().says(&format!("127.0.0.1:{port}"));
    eventually("the agent is announced", || project.ase("agent ps").stdout.contains("worker"));
    project.write(".ase/fleet.yaml", format!("relay: {{ port: {} }}\nworker:", free_port()));
    project.ase("agent fleet restart").success().says("another port");
    project.write(".ase/fleet.yaml", "worker:\nrelay:\n  port: http");
    project.ase("agent fleet start").failure().says("fleet.yaml:3:3");
}
