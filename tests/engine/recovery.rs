//! What becomes of the tasks and tools of an agent that was killed.

use nix::sys::signal::Signal;

use super::{NOTING, WAITING};
use crate::support::Sandbox;

const WORK: &str = "--state-incoming PLANNED --state-activity IMPLEMENTING --state-success IMPLEMENTED --prompt-text {id} \
                    --tag-name ase-agent-w";

fn planned() -> Sandbox {
    let sandbox = Sandbox::with_lifecycle("enterprise");
    sandbox.task("t", "Status: PLANNED\nAssignee: w");
    sandbox
}

fn run_files(sandbox: &Sandbox) -> String {
    sandbox.sh("ls -d ~/.local/state/ase/agent-*/*/* ~/Library/*/ase/agent-*/*/* 2>/dev/null || true")
}

#[test]
fn the_next_start_ends_the_orphaned_tool_and_repairs_the_task() {
    for (moved, options, state) in [
        ("IMPLEMENTING", "--tag-require never", "PLANNED||w"),
        ("IMPLEMENTING", "", "IMPLEMENTED|ase-agent-w|"),
        ("IMPLEMENTED", "--tag-success none", "IMPLEMENTED|ase-agent-w|"),
        ("IMPLEMENTED", "--finish-success true", "IMPLEMENTED|ase-agent-w:failed|"),
        ("STALLED", "--finish-success true", "STALLED|ase-agent-w|"),
    ] {
        let sandbox = planned();
        let agent = sandbox.watch(&format!("ase task status t: {moved}; {WAITING}"), WORK);
        sandbox.await_file("t.began");
        agent.stop(Signal::SIGKILL);
        assert!(sandbox.tool_runs("t") && run_files(&sandbox).contains(".json"));
        sandbox.drain(NOTING, &format!("{WORK} {options}")).says("recovered task \"t\"");
        assert_eq!((sandbox.state("t"), sandbox.tool_runs("t"), run_files(&sandbox)), (state.into(), false, "".into()));
    }
}

#[test]
fn a_living_agent_leaves_a_live_run_alone_and_takes_over_from_a_dead_one() {
    let sandbox = planned();
    let first = sandbox.watch(WAITING, WORK);
    sandbox.await_file("t.began");
    let second = sandbox.named("second", NOTING, &format!("{WORK} --assign-name w"));
    second.wait_for("observing");
    assert_eq!((sandbox.state("t"), sandbox.tool_runs("t")), ("IMPLEMENTING|ase-agent-w:active|w".into(), true));
    first.stop(Signal::SIGKILL);
    sandbox.await_state("t", "IMPLEMENTED|ase-agent-w|");
    assert!(!sandbox.tool_runs("t"));
}

#[test]
fn the_request_of_a_dead_run_fails() {
    let sandbox = planned();
    sandbox.ase("task assign t: kim").success();
    sandbox.ase("task request t w go").success();
    let agent = sandbox.watch(WAITING, "--type request --prompt-text {id}");
    sandbox.await_file("t.began");
    agent.stop(Signal::SIGKILL);
    sandbox.drain(NOTING, "--type request --prompt-text {id}");
    assert_eq!((sandbox.state("t"), sandbox.tool_runs("t")), ("PLANNED|ase-agent-w:failed|kim".into(), false));
    assert!(sandbox.task_text("t").contains("failed (w terminated during processing)") && !sandbox.exists("ran"));
}

#[test]
fn a_record_of_rse_ase_is_judged_by_its_process_and_a_reused_pid_is_not_signalled() {
    let sandbox = planned();
    sandbox.drain("true", &format!("{WORK} --tag-require never"));
    sandbox.task("t", "Status: IMPLEMENTING\nAssignee: w\nTags: ase-agent-w:active");
    let bystander = crate::support::Running::start(
        std::os::unix::process::CommandExt::process_group(sandbox.command("sleep").arg("999"), 0),
        &sandbox.base,
    );
    let pid = bystander.pid();
    let folder = sandbox.sh("ls -d ~/.local/state/ase/agent-tag-w/* ~/Library/*/ase/agent-tag-w/* 2>/dev/null || true");
    let record = |start: &str| {
        let process = serde_json::json!({ "pid": pid, "start": start });
        let claim = serde_json::json!({ "name": "w", "tag": "ase-agent-w", "assignee": "kim", "status": "PLANNED" });
        let record =
            serde_json::json!({ "pid": pid, "start": start, "claims": { "t": claim }, "groups": { "t": process } });
        sandbox.write(format!("{folder}/0b5e.json"), record.to_string());
    };
    record(&sandbox.sh(&format!("ps -o lstart= -p {pid}")));
    sandbox.drain(NOTING, WORK);
    assert_eq!(sandbox.state("t"), "IMPLEMENTING|ase-agent-w:active|w");
    record("Mon Jan  1 00:00:00 2001");
    sandbox.drain(NOTING, WORK);
    assert_eq!(sandbox.state("t"), "PLANNED||kim");
    assert_eq!(sandbox.sh(&format!("ps -o stat= -p {pid} | cut -c1")), "S");
}

#[test]
fn a_second_signal_leaves_the_task_to_recovery() {
    let sandbox = planned();
    let agent = sandbox.watch(&format!("trap 'touch warned; trap - TERM' TERM; {WAITING}"), WORK);
    sandbox.await_file("t.began");
    agent.signal(Signal::SIGINT);
    sandbox.await_file("warned");
    assert_eq!(agent.stop(Signal::SIGINT).code, Some(130));
    sandbox.drain(NOTING, WORK);
    assert_eq!(sandbox.state("t"), "IMPLEMENTED|ase-agent-w|");
}

#[test]
fn a_built_in_agent_and_one_derived_from_it_know_each_others_runs() {
    let sandbox = planned();
    sandbox.ase("task request t estimate").success();
    let tool = format!("id=t; {}", WAITING.trim_start_matches("read id; "));
    let built_in = sandbox.spawn(&format!("agent estimator start -f --mode request --tool-command '{tool}'"));
    sandbox.await_file("t.began");
    let derived = || sandbox.drain(NOTING, "-D builtin:estimator-request");
    derived();
    assert_eq!(sandbox.state("t"), "PLANNED|ase-agent-estimate:active|estimator");
    built_in.stop(Signal::SIGKILL);
    derived().says("recovered task \"t\"");
    let left = (sandbox.state("t"), sandbox.tool_runs("t"), run_files(&sandbox));
    assert_eq!(left, ("PLANNED|ase-agent-estimate:failed|w".into(), false, "".into()));
}
