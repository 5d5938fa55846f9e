//! Phase and unclaimed agents: what they take, how they judge, and how they leave a task.

use nix::sys::signal::Signal;

use super::{CLOSER, NOTING, WAITING};
use crate::support::Sandbox;

#[test]
fn takes_only_the_tasks_meant_for_it_in_natural_order() {
    let sandbox = Sandbox::new();
    for (id, keys) in [
        ("t10", "Tags: web:eu"),
        ("t9", "Status: open\nTags: web\nAssignee: w"),
        ("shelved", "Status: SHELVED\nTags: web"),
        ("foreign", "Status: PLANNED\nTags: web"),
        ("tagged", "Tags: web, ase-agent-w:old"),
        ("theirs", "Tags: web\nAssignee: kim"),
        ("plain", ""),
        ("excluded", "Tags: web, risk:high"),
        ("t11", "Tags: web, risk:low"),
    ] {
        sandbox.task(id, keys);
    }
    sandbox
        .drain(NOTING, &format!("{CLOSER} --tag-require web --tag-exclude risk:high"))
        .says("w: observing \"OPEN\" tasks without tag \"ase-agent-w\" and unassigned or assigned to \"w\"")
        .says("w[1]: t9: task processed successfully (status \"OPEN\" → \"CLOSED\", tag \"ase-agent-w\")")
        .says("no more dispatchable tasks -- terminated");
    assert_eq!(sandbox.lines("ran"), ["t9", "t10", "t11"]);
    assert_eq!(sandbox.state("t10"), "CLOSED|web:eu, ase-agent-w|");
}

#[test]
fn settles_by_the_table() {
    let states = "--state-incoming PLANNED --state-activity IMPLEMENTING --prompt-text {id}";
    let moved = |state: &str| format!("ase task status t: {state}");
    let targets = "--state-success IMPLEMENTED --state-failure STALLED";
    let verdicts = "--verdict-label V --state-verdict NO=DRAFTED --state-verdict YES=QUALIFIED --state-failure STALLED";
    for (tool, options, expected) in [
        ("true".into(), "", "PLANNED|ase-agent-w|"),
        ("true".into(), targets, "IMPLEMENTED|ase-agent-w|"),
        ("false".into(), targets, "STALLED|ase-agent-w|"),
        ("echo '  ERROR: no' >&2".into(), targets, "STALLED|ase-agent-w|"),
        ("false".into(), "--success-criterion clean --state-success IMPLEMENTED", "IMPLEMENTED|ase-agent-w|"),
        ("true".into(), "--tag-success ase-agent-w:ok --assign-success kim", "PLANNED|ase-agent-w:ok|kim"),
        ("false".into(), "--tag-failure ase-agent-w:no --assign-failure previous", "PLANNED|ase-agent-w:no|w"),
        ("true".into(), "--state-success IMPLEMENTED --tag-success none", "IMPLEMENTED||"),
        ("echo '**V**: NO'".into(), verdicts, "DRAFTED|ase-agent-w:no|"),
        ("echo 'V: YES'; false".into(), verdicts, "STALLED|ase-agent-w|"),
        ("echo 'V: MAYBE'".into(), &format!("{verdicts} --success-criterion verdict"), "STALLED|ase-agent-w|"),
        ("echo 'V: ACTIVE'".into(), "--verdict-label V", "PLANNED|ase-agent-w|"),
        (
            "echo 'status: ok'".into(),
            &format!("{targets} --success-match '(?<=status:)\\W*ok'"),
            "IMPLEMENTED|ase-agent-w|",
        ),
        ("echo 'status: no'".into(), &format!("{targets} --success-match 'status:\\W*ok'"), "STALLED|ase-agent-w|"),
        ("true".into(), &format!("{targets} --success-criterion status"), "STALLED|ase-agent-w|"),
        (moved("IMPLEMENTED") + "; false", targets, "IMPLEMENTED|ase-agent-w|"),
        (
            moved("IMPLEMENTED"),
            &format!("{targets} --finish-success false --assign-failure kim"),
            "IMPLEMENTED|ase-agent-w:failed|",
        ),
        ("true".into(), &format!("{targets} --finish-success false"), "STALLED|ase-agent-w|"),
        (moved("CANCELLED"), targets, "CANCELLED|ase-agent-w|"),
        (moved("PLANNED"), "--state-success IMPLEMENTED --state-failure previous", "IMPLEMENTED|ase-agent-w|"),
        ("ase task assign t: kim".into(), "--assign-success lee", "PLANNED|ase-agent-w|kim"),
        ("sleep 999".into(), &format!("{targets} --timeout 1s"), "STALLED|ase-agent-w|"),
    ] as [(String, &str, &str); 22]
    {
        let sandbox = Sandbox::with_lifecycle("enterprise");
        sandbox.task("t", "Status: PLANNED\nAssignee: w");
        let run = sandbox.drain(&tool, &format!("{states} {options}"));
        assert_eq!(sandbox.state("t"), expected, "{tool} with {options}:\n{}", run.stdout);
    }
}

#[test]
fn an_interrupt_ends_the_tools_and_puts_their_tasks_back() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT] {
        let sandbox = Sandbox::with_lifecycle("enterprise");
        sandbox.task("a", "Status: DRAFTED\nTags: x\nAssignee: w");
        sandbox.task("b", "Status: PLANNING");
        sandbox.task("c", "Status: DRAFTED");
        let options =
            "--state-incoming DRAFTED --state-incoming PLANNING --state-activity PLANNING --prompt-text {id} -p 2";
        let agent = sandbox.watch(WAITING, options);
        ["a.began", "b.began"].iter().for_each(|file| sandbox.await_file(file));
        assert_eq!(sandbox.state("a"), "PLANNING|x, ase-agent-w:active|w");
        agent
            .stop(signal)
            .success()
            .says("task released (status \"PLANNING\" → \"DRAFTED\", untagged)")
            .says("w[2]: b:");
        assert_eq!(["a", "b", "c"].map(|id| sandbox.state(id)), ["DRAFTED|x|w", "PLANNING||", "DRAFTED||"]);
        assert!(!sandbox.tool_runs("a") && !sandbox.tool_runs("b") && !sandbox.exists("c.began"));
    }
}

#[test]
fn commands_get_the_task_as_variables_and_never_as_code() {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".ase/task/TASK-#7.md",
        "---\nType: text/vnd.ase.task\nChangeset: branch:cs-{id}\n---\n# TASK: $(touch pwned) 'x\n",
    );
    sandbox.write("w.yaml", "params: { my-level: low }\n");
    let commands =
        "--prepare-run 'env > before; echo said so' --finish-success 'env > after' --finish-failure 'touch failed'";
    sandbox.drain("true", &format!("-D w.yaml --params my-level=a=b {CLOSER} {commands}")).says("w[1]: #7: said so");
    let workdir = format!("ASE_AGENT_WORKDIR={}", sandbox.root.display());
    let variables = [
        "ASE_TASK_ID=#7",
        "ASE_TASK_TITLE=$(touch pwned) 'x",
        "ASE_TASK_SOURCE=worktree",
        "ASE_TASK_CHANGESET=branch:cs-7",
        "ASE_TASK_TARGET=source",
        "ASE_AGENT_NAME=w",
        "ASE_AGENT_PARAM_MY_LEVEL=a=b",
        &workdir,
    ];
    for variable in variables.map(str::to_owned) {
        assert!(
            sandbox.lines("before").contains(&variable) && sandbox.lines("after").contains(&variable),
            "{variable}"
        );
    }
    assert!(
        sandbox.read("after").contains("ASE_TASK_STATUS=OPEN\n") && !sandbox.read("before").contains("ASE_TASK_STATUS")
    );
    assert!(!sandbox.exists("pwned") && !sandbox.exists("failed") && !sandbox.read("before").contains("ASE_HEADLESS"));
}

#[test]
fn a_failed_preparing_skips_the_tool_but_not_the_failure_command() {
    for (command, report) in
        [("exit 3", "command \"exit 3\" failed: exit code 3"), ("sleep 999", "preparing the job timed out after 2s")]
    {
        let sandbox = Sandbox::new();
        sandbox.task("t", "");
        let commands =
            format!("--prepare-run '{command}' --prepare-run 'touch second' --finish-failure 'touch failed'");
        sandbox.drain(NOTING, &format!("{CLOSER} {commands} --hook-timeout 2s")).says(report);
        assert_eq!(sandbox.state("t"), "SHELVED|ase-agent-w|");
        assert!(sandbox.exists("failed") && !sandbox.exists("second") && !sandbox.exists("ran"));
    }
}

#[test]
fn a_task_to_retry_is_held_off_also_from_a_second_slot() {
    let sandbox = Sandbox::new();
    ["a", "b", "c"].iter().for_each(|id| sandbox.task(id, ""));
    let options = "--state-incoming OPEN --prompt-text {id} --tag-retry -p 2";
    sandbox.drain(&format!("{NOTING}; false"), options).says("held off from its retry for 60s");
    assert_eq!((sandbox.lines("ran").len(), sandbox.state("a")), (3, "OPEN||".into()));
}

#[test]
fn output_replaces_its_attachment_and_the_log_grows_to_a_bound() {
    let sandbox = Sandbox::new();
    sandbox.task("t", "");
    let options = "--state-incoming OPEN --prompt-text {id} --attach-output report";
    sandbox.drain("echo first; echo ---; echo 'Type: forged'", options);
    assert!(sandbox.task_text("t").contains("Data:      |4+\n    first\n    ---\n    Type: forged\n"));
    sandbox.drain("echo second", &format!("{options} --tag-name ase-agent-again"));
    let text = sandbox.task_text("t");
    assert_eq!((text.matches("kind=\"report\"").count(), text.matches("kind=\"agent\"").count()), (1, 1));
    assert!(text.contains("output of agent \"w\"") && text.contains("    second\n") && !text.contains("    first\n"));
    assert_eq!(text.matches("task processed successfully").count(), 2);

    sandbox.drain("seq 20000", "--state-incoming OPEN --prompt-text {id} --tag-name ase-agent-flood");
    let text = sandbox.task_text("t");
    assert!(text.len() < 300 << 10 && text.contains("earlier lines were cut]") && text.contains(": 20000\n"));
}

#[test]
fn an_expected_attachment_must_be_new_and_one_to_skip_keeps_the_agent_off() {
    let draft = "printf -- '---\\nType: text/x-diff; kind=\"draft\"\\nData: x\\n' >> .ase/task/TASK-$id.md";
    let sandbox = Sandbox::new();
    ["new", "old"].iter().for_each(|id| sandbox.task(id, ""));
    sandbox.sh(&format!("id=old; {draft}"));
    let expect = format!("{CLOSER} --success-criterion attachment --attach-expect 'text/x-diff;draft'");
    let tool = format!("read id; [ $id = old ] || {draft}");
    sandbox.drain(&tool, &format!("{expect} --attach-skip draft"));
    assert_eq!(["new", "old"].map(|id| sandbox.state(id)), ["CLOSED|ase-agent-w|", "||"]);
    sandbox.drain(&tool, &expect).says("not met: no new or changed attachment \"text/x-diff;draft\"");
    assert_eq!(sandbox.state("old"), "SHELVED|ase-agent-w|");
}

#[test]
fn a_required_assignment_is_handed_on() {
    let sandbox = Sandbox::new();
    sandbox.task("mine", "Assignee: bot");
    sandbox.task("free", "");
    let options = "--assign-name bot --assign-required --assign-success kim --tag-success none";
    sandbox.drain(NOTING, &format!("--state-incoming OPEN --prompt-text {{id}} {options}"));
    assert_eq!((sandbox.lines("ran"), sandbox.state("mine")), (vec!["mine".into()], "OPEN||kim".into()));
}

#[test]
fn a_waiting_agent_takes_tasks_as_they_are_saved() {
    let sandbox = Sandbox::new();
    let agent = sandbox.watch(NOTING, CLOSER);
    agent.wait_for("observing");
    sandbox.task("a", "");
    sandbox.task("b", "Status: SHELVED");
    sandbox.await_state("a", "CLOSED|ase-agent-w|");
    sandbox.ase("task status b: OPEN").success();
    sandbox.await_state("b", "CLOSED|ase-agent-w|");
    agent.stop(Signal::SIGTERM).success().says("w: terminated");
}

#[test]
fn competing_agents_process_each_task_once() {
    for extra in [CLOSER, "--unclaimed --state-incoming OPEN --prompt-text {id}"] {
        let sandbox = Sandbox::new();
        (0..30).for_each(|number| sandbox.task(&format!("t{number}"), ""));
        let options = format!("{extra} -o -p 2 --tag-name ase-agent-w --assign-name w");
        for agent in ["a", "b", "c"].map(|name| sandbox.named(name, NOTING, &options)) {
            agent.finish().success();
        }
        assert_eq!((sandbox.lines("ran").len(), sandbox.sh("sort -u ran | wc -l")), (30, "30".into()));
    }
}

#[test]
fn an_unclaimed_agent_only_ever_tags() {
    let sandbox = Sandbox::new();
    sandbox.task("t", "Status: OPEN\nAssignee: kim\nAfter: later");
    sandbox.task("later", "Status: SHELVED");
    let (before, options) = (sandbox.task_text("t"), "--unclaimed --state-incoming PLANNED --prompt-text {id}");
    let agent = sandbox.watch(WAITING, options);
    sandbox.await_file("t.began");
    assert_eq!(sandbox.task_text("t"), before);
    agent.stop(Signal::SIGTERM).success().says("picked task unclaimed (status \"OPEN\")");
    assert_eq!(sandbox.state("t"), "OPEN||kim");
    sandbox.drain("true", options).says("task processed successfully (status \"OPEN\" kept, tag \"ase-agent-w\")");
    assert_eq!(sandbox.state("t"), "OPEN|ase-agent-w|kim");
}

#[test]
fn a_serial_agent_ignores_parallel_and_a_foreign_model_refuses_the_start() {
    let sandbox = Sandbox::new();
    sandbox.drain("true", &format!("{CLOSER} --serial -p 4")).says("\"--parallel\" is ignored").says("parallel: 1");
    let refused = sandbox.watch("true", "--state-incoming PLANNED --prompt-text x").finish().failure();
    refused.says("option \"--lifecycle\": the project has the \"solo\" task lifecycle model");
}

/// A `claude` that notes its arguments and prompt, and fails on the prompt `fail`.
fn scripted_claude(sandbox: &Sandbox) {
    sandbox.program("claude", r#"prompt=$(cat); echo "$prompt: $*" >> ran
        echo '{"type":"system","subtype":"init","session_id":"s1","model":"m"}'
        echo '{"type":"assistant","message":{"content":[{"type":"text","text":"V: '$prompt'"}]}}'
        [ "$prompt" != FAIL ] || { echo '{"type":"result","subtype":"success","is_error":true,"result":"no credit"}'; exit; }
        echo '{"type":"result","subtype":"success","is_error":false,"total_cost_usd":0.25,"duration_api_ms":120000,"usage":{"input_tokens":5,"output_tokens":7}}'"#);
}

#[test]
fn follow_ups_run_in_turn_until_one_fails() {
    let sandbox = Sandbox::new();
    scripted_claude(&sandbox);
    sandbox.task("t", "");
    let followups = "--followup-text TWO --followup-session resume --followup-text NEVER --followup-when {key:Absent} \
                     --followup-text FAIL --followup-text AFTER";
    let run = sandbox
        .ase(&format!("agent adhoc start -f -o -n w {CLOSER} --model XS=small,*=big --verdict-label V {followups}"));
    run.success().says("follow-up 2 of 4 skipped").says("claude: ERROR: no credit");
    let ran = sandbox.lines("ran");
    assert_eq!(ran.iter().map(|line| line.split(':').next().unwrap()).collect::<Vec<_>>(), ["t", "TWO", "FAIL"]);
    assert_eq!(ran.iter().map(|line| line.contains("s1")).collect::<Vec<_>>(), [false, true, false]);
    assert!(ran.iter().all(|line| line.contains("big")), "{ran:?}");
    assert_eq!(sandbox.state("t"), "SHELVED|ase-agent-w|");
}

#[test]
fn usage_is_booked_only_with_telemetry() {
    let sandbox = Sandbox::new();
    scripted_claude(&sandbox);
    sandbox.task("t", "");
    let run = |name| {
        sandbox.ase(&format!("agent adhoc start -f -o -n {name} --state-incoming OPEN --prompt-text x")).success()
    };
    run("a").says("tokens: 7, cost: $0.25");
    assert!(!sandbox.task_text("t").contains("kind=\"usage\""));
    sandbox.write(".ase/config.yaml", "telemetry:\n    enabled: true\n");
    drop((run("b"), run("c")));
    let usage = "time:   { ai: 4, hr: 0, real: 0 }\n    token:  { cread: 0, cwrite: 0, input: 10, output: 14 }\n    cost:   { ai: 0.5, hr: 0 }";
    assert!(sandbox.task_text("t").contains(usage), "{}", sandbox.task_text("t"));
}

#[test]
fn a_task_that_the_tool_puts_back_untagged_is_held_off() {
    let sandbox = Sandbox::with_lifecycle("enterprise");
    sandbox.task("t", "Status: PLANNED");
    let options = "--state-incoming PLANNED --state-activity IMPLEMENTING --state-success IMPLEMENTED \
                   --tag-success none --prompt-text {id}";
    sandbox.drain(&format!("{NOTING}; ase task status t: PLANNED"), options).says("held off from its retry for 60s");
    assert_eq!((sandbox.lines("ran").len(), sandbox.state("t")), (1, "PLANNED||".into()));
}
