//! `After` keys and epics.

use nix::sys::signal::Signal;

use super::{CLOSER, NOTING};
use crate::support::Sandbox;

#[test]
fn a_predecessor_passes_by_its_state_and_tag() {
    let sandbox = Sandbox::with_lifecycle("enterprise");
    let cases = [
        ("Status: DRAFTED", false),
        ("Status: IMPLEMENTED", false),
        ("Status: IMPLEMENTED\nTags: ase-agent-w", true),
        ("Status: IMPLEMENTED\nTags: ase-agent-w:approve", true),
        ("Status: IMPLEMENTED\nTags: ase-agent-w:active", false),
        ("Status: IMPLEMENTED\nTags: ase-agent-w:failed", false),
        ("Status: DECLINED", false),
        ("Status: QUALIFIED", true),
        ("Status: QUALIFIED\nTags: ase-agent-w:active", false),
        ("Status: INTEGRATED\nTags: ase-agent-w:active", true),
        ("Status: CLOSED", true),
        ("Status: CANCELLED", false),
    ];
    for (number, (keys, _)) in cases.iter().enumerate() {
        sandbox.task(&format!("p{number}"), keys);
        sandbox.task(&format!("s{number}"), &format!("Status: PLANNED\nAfter: p{number}, nobody"));
    }
    let states = "--state-incoming PLANNED --state-success IMPLEMENTED --state-passed QUALIFIED --prompt-text {id}";
    let run = sandbox.drain(NOTING, states).says("task \"s0\" waits for its predecessors \"p0\" (DRAFTED)");
    assert_eq!(run.stdout.matches("task \"s0\"").count(), 2, "{}", run.stdout);
    run.says("unknown predecessor \"nobody\"").says("cancelled predecessor \"p11\"");
    let passed = cases.iter().enumerate().filter(|(_, case)| case.1).map(|(number, _)| format!("s{number}"));
    assert_eq!(sandbox.lines("ran"), passed.collect::<Vec<_>>());
}

#[test]
fn a_chain_is_worked_off_from_its_far_end_and_an_epic_comes_last() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "Group: a");
    sandbox.task("dropped", "Group: a\nStatus: CANCELLED");
    (1..4).for_each(|number| sandbox.task(&format!("t{number}"), &format!("Group: a\nAfter: t{}", number + 1)));
    sandbox.task("t4", "");
    sandbox.drain(NOTING, &format!("{CLOSER} -p 3"));
    assert_eq!(sandbox.lines("ran"), ["t4", "t3", "t2", "t1", "a"]);
}

#[test]
fn a_cycle_is_named_once_and_left_to_a_person() {
    let sandbox = Sandbox::new();
    [("a", "b"), ("b", "c"), ("c", "a"), ("d", "c")]
        .iter()
        .for_each(|(id, after)| sandbox.task(id, &format!("After: {after}")));
    let agent = sandbox.watch(NOTING, CLOSER);
    agent.wait_for("in a cycle: \"a\" → \"b\" → \"c\" → \"a\"");
    sandbox.ase("task delete b").success();
    sandbox.await_state("d", "CLOSED|ase-agent-w|");
    assert_eq!(agent.stop(Signal::SIGTERM).stdout.matches("in a cycle").count(), 1);
    assert_eq!(sandbox.lines("ran"), ["a", "c", "d"]);
}

#[test]
fn a_cycle_of_thousands_is_reported_in_a_short_line() {
    let sandbox = Sandbox::new();
    (0..3000).for_each(|number| sandbox.task(&format!("t{number}"), &format!("After: t{}", (number + 1) % 3000)));
    sandbox.drain(NOTING, CLOSER).says("\"t9\" → (2990 more) → \"t0\"");
}

#[test]
fn a_predecessor_that_falls_back_during_ready_holds_the_claim_up() {
    let sandbox = Sandbox::new();
    sandbox.task("first", "Status: CLOSED");
    sandbox.task("second", "After: first");
    let reopen = "ready: () => (fs.writeFileSync('.ase/task/TASK-first.md', '---\\nType: text/vnd.ase.task\\nStatus: SHELVED\\n---\\n'), true)";
    sandbox.drain(NOTING, &sandbox.hooks(reopen)).says("waits for its predecessors \"first\" (SHELVED)");
    assert!(!sandbox.exists("ran"));
}
