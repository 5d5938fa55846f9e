//! The definitions in `examples/`, and the examples of @rse/ase's manual that need no Git, as they are written.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use super::NOTING;
use crate::support::{Finished, Sandbox};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");

fn with_definitions() -> Sandbox {
    let sandbox = Sandbox::with_lifecycle("enterprise");
    sandbox
        .sh(&format!("git init -q; git commit -q --allow-empty -m start; cp -R '{EXAMPLES}/definitions' .ase/agents"));
    sandbox
}

#[test]
fn the_demo_leaves_its_tasks_in_different_states() {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("cp -R '{EXAMPLES}/link-check/.' ."));
    sandbox.ase("agent links start --foreground --one-shot --tool-command 'sh check-links.sh'").success();
    let left = |id| format!("{id}: {} {}", sandbox.state(id), sandbox.key(id, "Findings"));
    let expected = [
        "guide: STALLED|ase-agent-links:broken| 1 broken options.md",
        "changes: PLANNING|ase-agent-links:failed| ERROR: docs/changes.md is empty",
        "install: IMPLEMENTED|ase-agent-links:fine| 0 broken",
        "options: IMPLEMENTING|| ",
        "faq: IMPLEMENTING|| ",
    ];
    assert_eq!(["guide", "changes", "install", "options", "faq"].map(left), expected);
}

#[test]
fn the_test_gate_spends_no_token_on_failing_tests() {
    let sandbox = with_definitions();
    let run = |id, tests: &str| {
        sandbox.task(id, "Status: IMPLEMENTED");
        let tool = format!("touch {id}; echo VERDICT: APPROVE");
        sandbox.ase(&format!("agent test-gate start -f -o --tool-command '{tool}' --params 'tests={tests}'")).success();
        (sandbox.state(id), sandbox.exists(id))
    };
    assert_eq!(run("red", "echo 1 failed; false"), ("DECLINED||".into(), false));
    assert!(sandbox.task_text("red").contains("    1 failed\n"));
    assert_eq!(run("green", "true"), ("QUALIFIED||".into(), true));
    sandbox.task("branch", "Status: IMPLEMENTED\nChangeset: branch:b");
    sandbox.ase("agent test-gate try branch").success().says("it waits for a changeset that is no branch");
}

#[test]
fn priority_orders_and_limits_the_work_in_progress() {
    let sandbox = with_definitions();
    for (id, priority) in [("a", "low"), ("b", "High"), ("c", "odd"), ("d", "urgent")] {
        sandbox.task(id, &format!("Status: PLANNED\nPriority: {priority}"));
    }
    let tool = "echo $ASE_TASK_ID >> ../ran; ase task status $ASE_TASK_ID: IMPLEMENTED";
    let run = sandbox.ase(&format!("agent priority start -f -o --tool-command '{tool}'"));
    run.success().says("task \"a\" waits for room (3 in progress)");
    assert_eq!(sandbox.lines("../ran"), ["d", "b", "c"]);
}

#[test]
fn the_webhook_hears_of_a_failure_but_not_of_a_trial() {
    let sandbox = with_definitions();
    sandbox.task("t", "Status: IMPLEMENTED");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let run = |args| Finished::of(sandbox.ase_command(args).env("WEBHOOK_URL", &url)).success();
    let server = std::thread::spawn(move || {
        let mut connection = BufReader::new(listener.accept().unwrap().0);
        let head: Vec<_> =
            connection.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        connection.read_exact(&mut body).unwrap();
        connection.get_mut().write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
        String::from_utf8(body).unwrap()
    });
    run("agent webhook try t --exit 1 --effects --params tests=true")
        .says("would post: t (Work on t) failed: agent tool");
    run("agent webhook start -f -o --tool-command true --params tests=false");
    assert_eq!(server.join().unwrap(), r#"{"text":"t (Work on t) failed: hook \"prepare\" failed: the tests fail"}"#);
}

#[test]
fn the_manuals_workflow_agent_runs_in_the_background() {
    let sandbox = Sandbox::with_lifecycle("enterprise");
    sandbox.program("claude", "cat >> ran");
    sandbox.task("t", "Status: PLANNED\nTags: workflow");
    sandbox.task("other", "Status: PLANNED");
    let start = "agent adhoc start -n workflow --state-incoming PLANNED --tag-require workflow \
                 --prompt-skill my-workflow --prompt-args \"{id}\"";
    sandbox.ase(start).success();
    sandbox.await_state("t", "PLANNED|workflow, ase-agent-workflow|");
    sandbox.ase("agent adhoc stop -n workflow").success();
    assert_eq!(sandbox.read("ran"), "/my-workflow t");
}

#[test]
fn the_built_ins_that_need_no_git_run_end_to_end() {
    let sandbox = Sandbox::with_lifecycle("enterprise");
    let run =
        |command: &str, tool: &str| sandbox.ase(&format!("agent {command} -f -o --tool-command \"{tool}\"")).success();
    for (kind, tool) in [("rebooter", "ase task status t: DRAFTED"), ("condenser", "true"), ("griller", "true")] {
        sandbox.task("t", &format!("Status: DRAFTED\nAssignee: {kind}"));
        run(&format!("{kind} start"), tool).says("task processed successfully");
        assert_eq!(sandbox.state("t"), "DRAFTED||");
    }
    sandbox.task("t", "Status: PLANNED");
    let estimate =
        "sed 's/^Status:/Effort: S\\nStatus:/' .ase/task/TASK-t.md | ase task save t; echo status: effort estimated";
    run("estimator start", &format!("{NOTING}; {estimate}"));
    assert_eq!((sandbox.lines("ran").len(), sandbox.state("t")), (1, "PLANNED||".into()));
    assert!(sandbox.key("t", "Effort").starts_with("S "));
    sandbox.ase("task request t estimate").success();
    run("estimator start --mode request", estimate).says("task estimated successfully");
}
