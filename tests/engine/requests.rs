//! Request agents.

use nix::sys::signal::Signal;

use super::{NOTING, WAITING};
use crate::support::Sandbox;

const LINT: &str = "--type request --request-name lint --request-done linted";
const EDITING: &str = "sed 's/The plan/The better plan/' .ase/task/TASK-t.md | ase task save t 2>/dev/null";

fn requested(keys: &str, prompts: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with_lifecycle("enterprise");
    sandbox.task("t", &format!("Status: PLANNED\n{keys}"));
    for prompt in prompts {
        sandbox.ase(&format!("task request t lint {prompt}")).success();
    }
    sandbox
}

#[test]
fn requests_are_processed_oldest_first_and_leave_no_trace_but_the_log() {
    let sandbox = requested("Assignee: kim\nTags: x\nAfter: t", &["'first \n one'", "second"]);
    sandbox
        .drain(NOTING, &format!("{LINT} --prompt-text {{prompt}} --success-criterion exit"))
        .says("claimed lint request (status \"PLANNED\", assigned to \"w\" instead of \"kim\")")
        .says("task linted successfully (request removed)");
    assert_eq!(
        (sandbox.lines("ran").join("/"), sandbox.state("t")),
        ("first one/second".into(), "PLANNED|x|kim".into())
    );
    assert!(!sandbox.task_text("t").contains("kind=\"lint"));
}

#[test]
fn a_failed_request_names_the_first_reason_that_applies() {
    for (tool, options, reason) in [
        ("true", "", "plan not changed"),
        ("false", "", "agent tool failed"),
        ("echo '▶ ERROR: x'; false", "--success-criterion exit", "skill reported an error"),
        (EDITING, "--success-match ^done", "no output line matching \"^done\""),
        ("false", "--prepare-run false", "preparing command \"false\" failed"),
        (EDITING, "--finish-success false", "finishing command \"false\" failed"),
    ] {
        let sandbox = requested("", &["x"]);
        sandbox.drain(tool, &format!("{LINT} --prompt-text x --assign-failure lee {options}"));
        let text = sandbox.task_text("t");
        let block = format!("kind=\"lint-failed\"\nDesc:      failed ({reason}, see attachment \"agent\")\n");
        assert!(text.contains(&block), "{reason}:\n{text}");
        assert_eq!(sandbox.state("t"), "PLANNED|ase-agent-lint:failed|lee");
    }
}

#[test]
fn a_request_waits_for_work_in_progress() {
    let sandbox = requested("Tags: ase-agent-other:active", &["x"]);
    let options = format!("{LINT} --prompt-text x");
    sandbox.drain(NOTING, &options).says("waits for its tag \"ase-agent-other:active\" to be released");
    sandbox.ase("task status t: IMPLEMENTING").success();
    sandbox.drain(NOTING, &options).says("waits for its status \"IMPLEMENTING\" to change");
    sandbox.sh("ase task load t | sed 's/ase-agent-other:active, //; s/IMPLEMENTING/CANCELLED/' | ase task save t");
    sandbox.drain(NOTING, &options);
    assert!(
        sandbox.task_text("t").contains("failed (task is finished, status \"CANCELLED\")") && !sandbox.exists("ran")
    );
}

#[test]
fn an_empty_prompt_is_refused_only_where_it_is_needed() {
    let sandbox = requested("", &["", "next"]);
    sandbox.drain(NOTING, &format!("{LINT} --prompt-text {{prompt}} --success-criterion exit"));
    assert!(sandbox.task_text("t").contains("failed (empty prompt)"));
    sandbox.ase("task request t lint").success();
    sandbox.drain(NOTING, &format!("{LINT} --prompt-text 'all{{?prompt: {{prompt}}}}' --success-criterion exit"));
    assert_eq!((sandbox.lines("ran").join("/"), sandbox.state("t")), ("next/all".into(), "PLANNED||".into()));
}

#[test]
fn an_interrupted_request_is_requested_again_unless_the_plan_was_saved() {
    for (first, state) in [("true", "PLANNED|ase-agent-lint:pending|kim"), (EDITING, "PLANNED||kim")] {
        let sandbox = requested("Assignee: kim", &["x"]);
        let agent = sandbox.watch(&format!("{first}; {WAITING}"), &format!("{LINT} --prompt-text {{id}}"));
        sandbox.await_file("t.began");
        assert_eq!(sandbox.state("t"), "PLANNED|ase-agent-lint:active|w");
        assert!(sandbox.task_text("t").contains("kind=\"lint-running\"; agent=\"w\"; assignee=\"kim\"; host=\""));
        agent.stop(Signal::SIGTERM).success();
        assert_eq!(sandbox.state("t"), state);
        assert!(!sandbox.task_text("t").contains("agent=\"w\""));
    }
}

#[test]
fn what_the_claim_tidies_in_a_file_is_no_change_of_the_plan() {
    let sandbox = Sandbox::new();
    let header = "Type: text/vnd.ase.task\nTags: ase-agent-lint:pending";
    let request = "Type: text/plain; charset=utf-8; kind=\"lint\"\nData: go";
    sandbox
        .write(".ase/task/TASK-t.md", format!("---\n{header}\n---\n# TASK: Converted twice\r\r\n\n---\n{request}\n"));
    sandbox.drain("true", &format!("{LINT} --prompt-text {{prompt}}")).says("plan not changed");
    assert_eq!(sandbox.key("t", "Tags"), "ase-agent-lint:failed");
}
