//! What each hook of a script is given, and what its answers and errors lead to.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{NOTING, WAITING};
use crate::support::Sandbox;

fn notes(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.lines("notes").iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn all_hooks_run_in_order_with_their_arguments() {
    let sandbox = Sandbox::new();
    sandbox.task("p", "Status: INTEGRATED");
    sandbox.task("t", "After: p\nTags: a, b:c");
    let options = sandbox.hooks(
        "start: (ctx) => note('start', ctx.agent, ctx.lifecycle, ctx.dryRun, ctx.signal instanceof AbortSignal),
         order: (tasks) => (note('order', tasks), tasks),
         passes: (pred, succ) => void note('passes', pred.id, pred.status, succ.id),
         ready: (task) => (note('ready', Object.isFrozen(task.keys)), true),
         prepare: (task, job) => note('prepare', task.tags, job),
         prompt: (_, prompt) => void note('prompt', prompt),
         model: (_, model) => void note('model', model),
         verdict: (task, result) => void note('verdict', task.status, task.keys.Status, result),
         success: () => (note('success'), 'not yet'),
         settle: (_, outcome) => void note('settle', outcome),
         finish: (_, outcome, job) => note('finish', outcome.success, job.request),
         stop: (ctx) => note('stop', ctx.signal.aborted)",
    );
    sandbox.drain(
        "ase task status t: SHELVED 2>/dev/null; echo 'V: YES'",
        &format!("{options} --verdict-label V --model m"),
    );
    let result = json!({ "ok": true, "output": ["V: YES"], "verdict": "YES" });
    let keys = json!({ "Type": "text/vnd.ase.task", "Id": "t", "After": "p", "Tags": "a, b:c" });
    let job = json!({ "dir": sandbox.root, "dirs": [], "sourceDir": "", "changesetWorktree": "", "request": "" });
    let agent = json!({ "name": "w", "kind": "adhoc", "mode": "w", "tag": "ase-agent-w" });
    let expected = json!([
        ["start", agent, { "name": "solo", "states": ["OPEN", "SHELVED", "CLOSED", "CANCELLED"] }, false, true],
        ["passes", "p", "CLOSED", "t"],
        ["order", [{ "id": "t", "title": "Work on t", "status": "OPEN", "keys": keys, "tags": ["a", "b:c"] }]],
        ["ready", true],
        ["prepare", ["a", "b:c"], job],
        ["prompt", { "text": "t" }],
        ["model", "m"],
        ["verdict", "SHELVED", null, result],
        ["success"],
        ["settle", { "success": false, "reasons": ["not yet"], "result": result }],
        ["finish", false, ""],
        ["stop", false],
    ]);
    assert_eq!(Value::from(notes(&sandbox)), expected);
}

#[test]
fn answers_and_errors_settle_the_task_as_the_manual_says() {
    let (closed, shelved, open) = ("CLOSED|ase-agent-w|", "SHELVED|ase-agent-w|", "||");
    let fails = "() { throw new Error('boom') }";
    for (hooks, state, report) in [
        (format!("order{fails}"), "CLOSED|ase-agent-w:yes|", "hook \"order\" failed: boom"),
        ("order: () => ['nobody', 7]".into(), open, "no more dispatchable"),
        ("ready: () => 'the tide'".into(), open, "task \"t\" waits for the tide"),
        ("ready: () => 1".into(), open, "no more dispatchable"),
        (format!("ready{fails}"), open, "waits for the fixing of its failed hook \"ready\" (boom)"),
        (
            format!("prepare{fails}, settle: (_, o) => ({{ assignee: o.reasons.length + 'x' }})"),
            "SHELVED|ase-agent-w|1x",
            "w.mts:3:",
        ),
        ("prompt: () => ' '".into(), shelved, "hook \"prompt\" failed"),
        ("prompt: () => ({ skill: 'a b' })".into(), shelved, "hook \"prompt\" failed"),
        ("model: () => 4".into(), shelved, "hook \"model\" failed"),
        ("verdict: () => ' no '".into(), "CLOSED|ase-agent-w:no|", "successfully"),
        ("verdict: () => ''".into(), closed, "successfully"),
        ("verdict: () => 'failed'".into(), closed, "verdict \"FAILED\" is not accepted"),
        ("verdict: () => 'a-b'".into(), closed, "hook \"verdict\" failed"),
        (format!("verdict{fails}"), closed, "hook \"verdict\" failed: boom"),
        ("success() {}".into(), shelved, "criterion \"hook\" not met: hook \"success\" not met"),
        (format!("success{fails}"), shelved, "not met: hook \"success\" failed: boom"),
        ("settle: () => ({ state: 'cancelled', tag: null, assignee: 'kim' })".into(), "CANCELLED||kim", "untagged"),
        (
            "settle: () => ({ state: 'SHELVED', tag: 'active' })".into(),
            "CLOSED|ase-agent-w:yes|",
            "tag value \"active\" is invalid",
        ),
        ("settle: () => ({ state: 'previous' })".into(), "CLOSED|ase-agent-w:yes|", "no state of the \"solo\" model"),
        ("settle: () => ({ state: 'OPEN', tag: null })".into(), "CLOSED|ase-agent-w:yes|", "taken again without end"),
        (format!("settle: () => ({{ tag: 'x' }}), finish{fails}"), shelved, "hook \"finish\" failed: boom"),
        (
            format!("success: () => false, settle: () => ({{ tag: 'x' }}), finish{fails}"),
            "SHELVED|ase-agent-w:x|",
            "boom",
        ),
        (format!("stop{fails}"), "CLOSED|ase-agent-w:yes|", "hook \"stop\" failed: boom"),
    ] as [(String, &str, &str); 23]
    {
        let sandbox = Sandbox::new();
        sandbox.task("t", "");
        let run = sandbox.drain("echo V: YES", &format!("{} --verdict-label V", sandbox.hooks(&hooks))).says(report);
        assert_eq!(sandbox.state("t"), state, "{hooks}:\n{}", run.stdout);
    }
}

#[test]
fn a_failed_start_refuses_the_start_and_skips_stop() {
    let sandbox = Sandbox::new();
    sandbox.task("t", "");
    let options = sandbox.hooks("start() { throw new Error('no database') }, stop: () => note('stop')");
    sandbox.watch(NOTING, &options).finish().failure().says("hook \"start\" failed: no database");
    assert!(sandbox.state("t") == "||" && !sandbox.exists("notes"));
}

#[test]
fn order_and_passes_decide_the_sequence() {
    let sandbox = Sandbox::new();
    [
        ("a", ""),
        ("b", ""),
        ("c", "After: x"),
        ("d", "After: y"),
        ("e", "After: z"),
        ("x", "Status: SHELVED"),
        ("y", "Status: CLOSED"),
        ("z", "Status: CLOSED"),
    ]
    .iter()
    .for_each(|(id, keys)| sandbox.task(id, keys));
    let options = sandbox.hooks(
        "order: (tasks) => tasks.toReversed().flatMap((task) => [task.id, task]),
         passes(pred) { if (pred.id === 'z') throw new Error('boom'); return pred.id === 'x' }",
    );
    let run = sandbox.drain(NOTING, &options);
    assert_eq!(sandbox.lines("ran"), ["c", "b", "a"]);
    assert_eq!(run.stdout.matches("hook \"passes\" failed: boom").count(), 1, "{}", run.stdout);
}

#[test]
fn ready_is_asked_again_when_another_task_changes() {
    let sandbox = Sandbox::new();
    sandbox.task("t", "");
    let options = sandbox.hooks("ready: async (_, ctx) => (await ctx.task('gate')) ? true : 'the gate'");
    let agent = sandbox.watch(NOTING, &options);
    agent.wait_for("waits for the gate");
    sandbox.task("gate", "Status: CLOSED");
    sandbox.await_state("t", "CLOSED|ase-agent-w|");
    assert_eq!(agent.stop(Signal::SIGTERM).stdout.matches("waits for the gate").count(), 1);
}

#[test]
fn a_one_shot_agent_sees_what_hooks_release_and_ends_although_they_keep_writing() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "Tags: wait");
    sandbox.task("b", "");
    let options = sandbox.hooks(
        "async ready(task, ctx) {
             if (task.id === 'a') return true
             await ctx.update('a', { tags: { remove: ['wait'] } })
             await ctx.update(task, { keys: { Asked: crypto.randomUUID() } })
             return 'ever'
         }",
    );
    sandbox.drain(NOTING, &format!("{options} --tag-exclude wait"));
    assert_eq!(sandbox.lines("ran"), ["a"]);
}

#[test]
fn exec_runs_without_a_shell_and_never_rejects() {
    let sandbox = Sandbox::new();
    sandbox.write("sub/file", "");
    let options = sandbox.hooks(
        "async start(ctx) {
             note(await ctx.exec('echo', ['$HOME; *']))
             note(await ctx.exec('sh', ['-c', 'cat; ls; echo $A$GIT_TERMINAL_PROMPT >&2; exit 3'], { cwd: 'sub', env: { A: 'a' }, input: 'in ' }))
             note((await ctx.exec('no-such-program')).code, (await ctx.exec('sh', ['-c', 'kill -9 $$'])).stderr)
         }",
    );
    sandbox.drain("true", &options);
    let expected = json!([
        [{ "code": 0, "stdout": "$HOME; *", "stderr": "" }],
        [{ "code": 3, "stdout": "in file", "stderr": "a0" }],
        [-1, "killed by signal 9"],
    ]);
    assert_eq!(Value::from(notes(&sandbox)), expected);
}

#[test]
fn an_interrupt_aborts_the_signal_and_outlasts_hooks_that_ignore_it() {
    let sandbox = Sandbox::new();
    sandbox.task("t", "");
    let options = sandbox.hooks(
        "prepare: (_, __, ctx) => ctx.signal.addEventListener('abort', () => note('aborted')),
         async success(_, __, ctx) { note(ctx.signal.aborted, (await ctx.exec('sleep', ['999'])).code); await new Promise(() => {}) },
         settle() { for (;;); }, finish() { for (;;); }, stop() { for (;;); }",
    );
    let agent = sandbox.watch(WAITING, &options);
    sandbox.await_file("t.began");
    agent.stop(Signal::SIGTERM).success();
    assert_eq!(sandbox.state("t"), "OPEN||");
    assert!(notes(&sandbox).contains(&json!([true, -1])), "{:?}", notes(&sandbox));
}

#[test]
fn watch_reloads_between_jobs_and_keeps_the_last_good_definition() {
    let sandbox = Sandbox::new();
    sandbox.write("word.mts", "export const word = 'one'");
    let options = sandbox.hooks("start: () => note('start'), stop: () => note('stop'), prompt: async () => word");
    sandbox.write("w.mts", format!("import {{ word }} from './word.mts'\n{}", sandbox.read("w.mts")));
    let agent = sandbox.watch(NOTING, &format!("{options} --watch"));
    let process = |id| {
        sandbox.task(id, "");
        sandbox.await_state(id, "CLOSED|ase-agent-w|");
    };
    process("a");
    sandbox.write("word.mts", "export { word } from './other.mts'");
    agent.wait_for("does not load, so the last good one stays");
    process("b");
    sandbox.write("other.mts", "export const word = 'two'");
    agent.wait_for("definition reloaded");
    process("c");
    agent.stop(Signal::SIGTERM).success();
    assert_eq!(sandbox.lines("ran"), ["one", "one", "two"]);
    assert_eq!(Value::from(notes(&sandbox)), json!([["start"], ["stop"], ["start"], ["stop"]]));
}

#[test]
fn watch_misses_no_edit_while_a_reload_waits_for_a_job() {
    let sandbox = Sandbox::new();
    let define = |word: &str| {
        let options = sandbox.hooks(&format!("prompt: () => '{word}'"));
        sandbox.write("w.mts", format!("{}fs.writeFileSync('{word}.loaded', '')\n", sandbox.read("w.mts")));
        options
    };
    sandbox.task("a", "");
    let agent = sandbox.watch(&format!("{}; echo $id >> ran", super::WAITING), &format!("{} --watch", define("one")));
    sandbox.await_file("one.began");
    define("two");
    sandbox.await_file("two.loaded");
    // The later edit is to come after the load, though the result must be the same if it does not.
    std::thread::sleep(std::time::Duration::from_millis(300));
    define("three");
    sandbox.task("b", "");
    sandbox.write("go", "");
    agent.wait_for("definition reloaded");
    sandbox.task("c", "");
    sandbox.await_state("c", "CLOSED|ase-agent-w|");
    assert_eq!(sandbox.lines("ran").last().unwrap(), "three");
}

#[test]
fn an_attachment_to_skip_that_arrives_during_ready_prevents_the_claim() {
    let sandbox = Sandbox::new();
    sandbox.task("t", "");
    let options =
        sandbox.hooks("ready: (task, ctx) => ctx.update(task, { attach: [{ kind: 'draft', data: 'of another' }] })");
    sandbox.drain(NOTING, &format!("{options} --attach-skip draft"));
    assert!(!sandbox.exists("ran") && sandbox.task_text("t").contains("of another"));
}

#[test]
fn a_task_that_another_agent_processes_during_a_guarding_ready_is_not_processed_again() {
    let sandbox = Sandbox::new();
    sandbox.task("t", "");
    sandbox.write(
        "w.mjs",
        "export default { tag: { success: 'none' }, hooks: {
             async ready(task, ctx) {
                 if (ctx.agent.name === 'w') await ctx.exec('sh', ['-c', 'touch asked; until [ -e go ]; do sleep 0.05; done'])
                 return !task.keys.Done
             },
             finish: (task, _outcome, _job, ctx) => ctx.update(task, { keys: { Done: 'yes' } }),
         } }",
    );
    let options = "-D w.mjs -o --state-incoming OPEN --prompt-text {id}";
    let slow = sandbox.watch(NOTING, options);
    sandbox.await_file("asked");
    sandbox.named("quick", NOTING, options).finish().success();
    sandbox.write("go", "");
    slow.finish().success();
    assert_eq!(sandbox.lines("ran"), ["t"]);
}
