//! `start --dry-run` and `try`.

use serde_json::{Value, json};

use crate::support::Sandbox;

const DEFINITION: &str = "import fs from 'node:fs'
export default {
    state: { incoming: 'OPEN', success: 'CLOSED', verdict: 'NO=SHELVED' },
    prompt: { text: 'do {title}' }, verdict: { label: 'V' }, model: 'm',
    prepare: { run: 'touch command' }, finish: { success: 'touch command' },
    hooks: {
        order: (tasks) => tasks.filter((task) => task.id !== 'omitted').reverse(),
        async ready(task, ctx) {
            console.log('asked')
            await ctx.update(task, { keys: { Dry: String(ctx.dryRun) } })
            return task.id === 'unready' ? 'the tide' : true
        },
        prepare: () => fs.writeFileSync('effect', ''),
        prompt: (_, prompt) => prompt.text + '!',
        settle: () => ({ assignee: 'kim' }),
    },
}";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".ase/agents/w.mts", DEFINITION);
    for (id, keys) in [
        ("a", ""),
        ("b", ""),
        ("closed", "Status: CLOSED"),
        ("later", "After: a"),
        ("omitted", ""),
        ("tagged", "Tags: ase-agent-w"),
        ("theirs", "Assignee: kim"),
        ("unready", ""),
    ] {
        sandbox.task(id, keys);
    }
    sandbox
}

/// Runs a command that must change no task and have no effect.
fn json_of(sandbox: &Sandbox, command: &str) -> Value {
    let before = sandbox.sh("cat .ase/task/*");
    let run = sandbox.ase(command).success().says("update of task");
    assert_eq!(sandbox.sh("cat .ase/task/*"), before);
    assert!(!sandbox.exists("command") && !sandbox.exists("effect"));
    serde_json::from_str(&run.stdout).unwrap()
}

#[test]
fn a_dry_run_says_what_would_be_claimed_and_why_not() {
    let sandbox = project();
    let tasks = json_of(&sandbox, "agent w start --dry-run --json");
    let causes: Vec<_> =
        tasks.as_array().unwrap().iter().map(|task| json!([task["id"], task["refusal"]["cause"]])).collect();
    let expected = json!([
        ["unready", "ready"],
        ["b", null],
        ["a", null],
        ["closed", "state"],
        ["later", "predecessor"],
        ["omitted", "order"],
        ["tagged", "tag"],
        ["theirs", "assignee"]
    ]);
    assert_eq!(Value::from(causes), expected);
    assert_eq!(tasks[1]["runs"][0]["prompt"], json!({ "text": "do Work on b!" }));
    assert!(tasks[1]["runs"][0]["command"].as_str().unwrap().starts_with("claude --model"), "{tasks}");
    sandbox
        .ase("agent w start --dry-run")
        .success()
        .says("do Work on b!")
        .says("it waits for its predecessors \"a\" (OPEN)");
}

#[test]
fn try_runs_the_whole_job_on_a_copy() {
    let sandbox = project();
    let trial = json_of(&sandbox, "agent w try a --output 'V: NO' --json");
    let hooks: Vec<_> = trial["hooks"].as_array().unwrap().iter().map(|call| call["hook"].as_str().unwrap()).collect();
    assert_eq!(hooks, ["order", "ready", "prompt", "settle"]);
    assert_eq!(trial["skipped"], json!(["prepare"]));
    let settled = ["success", "verdict", "status", "tags", "assignee"].map(|field| trial[field].clone());
    assert_eq!(json!(settled), json!([true, "NO", "SHELVED", ["ase-agent-w:no"], "kim"]));
    assert!(trial["changes"][0]["diff"].as_str().unwrap().contains("+Dry:       true\n"), "{trial}");

    let failed = json_of(&sandbox, "agent w try a --exit 2 --json");
    assert_eq!(
        failed["criteria"],
        json!([{ "criterion": "exit", "unmet": "agent tool failed" }, { "criterion": "clean", "unmet": null }])
    );
    assert_eq!(json_of(&sandbox, "agent w try unready --json")["refusal"]["reason"], "it waits for the tide");

    sandbox.write("answer", "\u{feff}V: NO\r\n");
    sandbox.ase("agent w try a --output-file answer --effects").success().says("+Status:    SHELVED");
    assert!(sandbox.exists("effect") && !sandbox.exists("command"));
    assert_eq!(sandbox.ase("agent w try a -l warning").success().says("not run without --effects").stderr, "");
    sandbox.ase("agent w try nobody").failure().says("no task \"nobody\"");
}

#[test]
fn what_a_script_prints_stays_out_of_the_json() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    let script = "import { execSync } from 'node:child_process'
        process.stdout.write('from the script\\n')
        execSync('echo from its child', { stdio: 'inherit' })
        export default { state: { incoming: 'OPEN' }, prompt: { text: 'x' }, hooks: { success: () => true } }";
    sandbox.write(".ase/agents/w.mjs", script);
    let [check, dry_run, trial] = ["check", "start --dry-run", "try a"].map(|command| {
        let run = sandbox.ase(&format!("agent w {command} --json")).success();
        assert!(run.stderr.contains("from the script\nfrom its child\n"), "{}", run.stderr);
        serde_json::from_str::<Value>(&run.stdout).unwrap()
    });
    assert_eq!(json!([check["valid"], dry_run[0]["claimed"], trial["hooks"][0]["result"]]), json!([true, true, true]));
}
