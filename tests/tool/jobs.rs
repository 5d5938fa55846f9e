//! Whole jobs of the real binary: what of a tool's stream decides a task.

use super::*;

const JUDGE: &str = "\
state: { incoming: OPEN, success: CLOSED, failure: SHELVED }
tag: { failure: 'ase-agent-judge:failed' }
verdict: { label: REVIEW VERDICT }
prompt: { skill: review }
skills:
  - { name: review, description: Reviews, content: 'Keep {id} and 1.10 as they are.' }
agents:
  - name: '007'
    maxTurns: 0
";

/// Runs the judge on one task with a tool that plays this script, and returns the task's state.
fn judged(rig: &Rig, tool: &str, script: &str) -> String {
    rig.sandbox.task("T1", "Status: OPEN");
    rig.sandbox.write(".ase/agents/judge.yaml", JUDGE);
    rig.sandbox.write("../script", format!("streams='{}/tests/tool/streams'; {script}", env!("CARGO_MANIFEST_DIR")));
    rig.sandbox.ase(&format!("agent judge start --foreground --one-shot --tool {tool}")).success();
    rig.sandbox.state("T1")
}

#[test]
fn only_the_main_agent_of_a_successful_run_gives_the_verdict() {
    let rig = Rig::new();
    rig.sandbox.sh("rm -r .git");
    for (tool, script, state) in [
        ("codex", r#"cat "$streams/codex-warning.jsonl""#, "CLOSED|ase-agent-judge:approve|"),
        ("claude", r#"cat "$streams/claude-denied.jsonl""#, "SHELVED|ase-agent-judge:failed|"),
        // The sub-agent's REJECT comes last.
        ("claude", r#"for word in APPROVE REJECT; do grep $word "$streams/claude-subagent.jsonl"; done"#, {
            "CLOSED|ase-agent-judge:approve|"
        }),
        ("copilot", r#"for word in APPROVE REJECT; do grep $word "$streams/copilot-subagent.jsonl"; done"#, {
            "CLOSED|ase-agent-judge:approve|"
        }),
    ] {
        assert_eq!(judged(&rig, tool, script), state, "{script}");
        assert!(rig.recorded("prompt").contains("\nKeep {id} and 1.10 as they are.\n"));
    }
}

#[test]
fn a_restriction_that_cannot_be_enforced_changes_no_task() {
    let sandbox = Rig::new().sandbox;
    sandbox.task("T1", "Status: OPEN");
    sandbox.write(".ase/agents/judge.yaml", format!("{JUDGE}    denyTools: [Write]\n"));
    let before = sandbox.task_text("T1");
    let start = sandbox.ase("agent judge start --foreground --one-shot --tool codex");
    start.failure().says("sub-agent \"007\" has denyTools, a restriction that codex cannot enforce");
    assert_eq!(sandbox.task_text("T1"), before);
}

#[test]
fn the_exit_status_counts_though_the_agent_s_parent_ignored_the_ends_of_children() {
    use std::os::unix::process::CommandExt;

    use nix::sys::signal::{SigHandler, Signal, signal};

    let sandbox = Sandbox::new();
    sandbox.task("T1", "Status: OPEN");
    sandbox.write(".ase/agents/plain.yaml", "state: { incoming: OPEN, success: CLOSED }\nprompt: { text: x }\n");
    let mut command = sandbox.ase_command("agent plain start --foreground --one-shot --tool-command true");
    // SAFETY: setting a signal's disposition is allowed between `fork` and `exec`.
    unsafe { command.pre_exec(|| Ok(signal(Signal::SIGCHLD, SigHandler::SigIgn).map(drop)?)) };
    crate::support::Finished::of(&mut command).success();
    assert_eq!(sandbox.key("T1", "Status"), "CLOSED");
}
