//! After any fault of a script, the agent goes on to the next task and leaves none claimed.

use nix::sys::signal::Signal;

use super::{START, project};
use crate::support::{Sandbox, eventually};

const PREAMBLE: &str = "import { execSync } from 'node:child_process'; import fs from 'node:fs'; \
                        const sleep = (ms) => new Promise((done) => setTimeout(done, ms)); \
                        const spin = () => { for (;;); }; let started = false";

/// Runs an agent whose `prepare` does this for the task `a`. Its `start` must have run for `b` to succeed.
fn run(code: &str, flags: &str) -> (Sandbox, String) {
    let hooks = format!(
        "start() {{ started = true }}, success: () => started,
         async prepare(task, job, ctx) {{ if (task.id === 'a') {{ {code} }} }}"
    );
    let sandbox = project(PREAMBLE, &hooks);
    let finished = sandbox.ase(&format!("{START} {flags}")).success();
    assert_eq!(sandbox.state("b"), "CLOSED|ase-agent-x|", "{code}: {}", finished.stdout);
    (sandbox, finished.stdout)
}

fn check_fails(code: &str, flags: &str, message: &str) -> Sandbox {
    let (sandbox, output) = run(code, flags);
    assert!(output.contains(&format!("hook \"prepare\" failed: {message}")), "{code}: {output}");
    assert!(output.contains("x.mts:"), "{code}: {output}");
    assert!(sandbox.state("a").starts_with("OPEN|") && !sandbox.state("a").contains(":active"), "{code}: {output}");
    sandbox
}

/// The cases mostly wait, so they run side by side.
fn check_time_out(codes: &[&str]) {
    std::thread::scope(|threads| {
        for code in codes {
            threads.spawn(|| check_fails(code, "--hook-timeout 4s", "timed out after 4s"));
        }
    });
}

fn is_gone(sandbox: &Sandbox, pid_file: &str) -> bool {
    sandbox.sh(&format!("ps -o stat= -p $(cat {pid_file}) | grep -v Z || true")).is_empty()
}

#[test]
fn loops_in_a_hook() {
    check_time_out(&["spin()", "await ctx.tasks(); spin()", "await new Promise(() => {})"]);
}

#[test]
fn loops_in_a_timer_or_a_pattern() {
    check_time_out(&["setTimeout(spin); await sleep(1e6)", "/^(a+)+$/.test('a'.repeat(50) + 'b')"]);
}

#[test]
fn commands_end_with_the_hook_that_waits_for_them() {
    for code in
        ["execSync('echo $$ > pid; exec sleep 999')", "await ctx.exec('sh', ['-c', 'echo $$ > pid; exec sleep 999'])"]
    {
        let sandbox = check_fails(code, "--hook-timeout 4s", "timed out after 4s");
        eventually("the command is gone", || is_gone(&sandbox, "pid"));
    }
}

#[test]
fn exhaustion_and_exits() {
    for (code, message) in [
        ("const all = []; for (;;) all.push({ a: [1] })", "ran out of memory (the limit is 64 MiB)"),
        ("const all = []; for (;;) all.push(Buffer.alloc(1e7, 1))", "ran out of memory (the limit is 64 MiB)"),
        ("(function deeper() { deeper() })()", "RangeError: Maximum call stack size exceeded"),
        ("process.exit(0)", "called process.exit(0)"),
        ("process.abort()", "called process.abort()"),
        ("return { get then() { throw new Error('getter') } }", "getter"),
        ("return new Proxy({}, { get() { throw new Error('trap') } })", "trap"),
    ] {
        check_fails(code, "--hook-memory 64M", message);
    }
}

#[test]
fn harmless_oddities() {
    for (code, warning) in [
        ("Promise.reject(new Error('stray')); await sleep(5)", "uncaught Error: stray"),
        ("setTimeout(() => { throw new Error('stray') }); await sleep(5)", "uncaught Error: stray"),
        ("const ring = [Symbol(), 5n]; ring.push(ring); return ring", ""),
        ("try { process.chdir('/'); process.umask(0o777) } catch {}", ""),
        ("setInterval(() => {}, 1); (await import('node:net')).createServer().listen(0, '127.0.0.1')", ""),
        ("process.exitCode = 7", ""),
    ] {
        let (sandbox, output) = run(code, "");
        assert_eq!(sandbox.state("a"), "CLOSED|ase-agent-x|", "{code}: {output}");
        assert!(output.contains(warning) && output.contains("x.mts:") != warning.is_empty(), "{code}: {output}");
    }
}

#[test]
fn a_stray_loop_fails_no_task_and_repeats_no_tool() {
    let hooks = "start() { started = true },
        prepare(task) { if (task.id === 'a') setTimeout(spin) },
        async success() { await sleep(10); return started }";
    let sandbox = project(PREAMBLE, hooks);
    let line = "agent x start --foreground --one-shot --tool-command 'echo >> runs' --hook-timeout 4s";
    sandbox.ase(line).success().says("the script will be loaded again: timed out after 4s");
    assert_eq!(
        [sandbox.key("a", "Status"), sandbox.key("b", "Status"), sandbox.read("runs")],
        ["CLOSED", "CLOSED", "\n\n"]
    );
}

#[test]
fn a_parallel_job_survives_the_fault_of_another() {
    let hooks = "async prepare(task) {
        if (task.id === 'a') { await both.promise; fs.writeFileSync('lost', ''); process.exit(1) }
        if (!fs.existsSync('lost')) { both.resolve(); await sleep(1e6) }
    }";
    let sandbox = project(&format!("{PREAMBLE}; const both = Promise.withResolvers()"), hooks);
    sandbox.ase(&format!("{START} --parallel 2")).success();
    assert_eq!([sandbox.key("a", "Status"), sandbox.key("b", "Status")], ["OPEN", "CLOSED"]);
}

#[test]
fn a_ctx_refuses_use_after_its_hook_timed_out() {
    let hooks = "async ready(task, ctx) {
        if (task.id === 'b') return late.promise
        await new Promise((done) => ctx.signal.onabort = done)
        await ctx.update(task, { keys: { Late: 'yes' } }).catch(({ message }) => console.log(message))
        late.resolve(true)
    }";
    let sandbox = project("const late = Promise.withResolvers()", hooks);
    sandbox.ase(&format!("{START} --hook-timeout 4s")).success().says("this ctx cannot be used any more");
    assert_eq!([sandbox.key("a", "Late"), sandbox.key("b", "Status")], ["", "CLOSED"]);
}

#[test]
fn an_interrupt_ends_the_agent_whatever_a_hook_does() {
    let codes = ["spin()", "execSync('echo $$ > pid; exec sleep 999')", "await new Promise(() => {})"];
    std::thread::scope(|threads| {
        for code in codes {
            threads.spawn(move || {
                let handlers = "process.on('SIGTERM', spin); process.on('SIGINT', spin)";
                let hooks = format!("async prepare() {{ {handlers}; console.log('stuck'); {code} }}, stop() {{}}");
                let sandbox = project(PREAMBLE, &hooks);
                let agent = sandbox.spawn("agent x start --foreground --tool-command cat");
                agent.wait_for("hook: stuck");
                let has_child = code.contains("pid");
                eventually("the command runs", || !has_child || sandbox.exists("pid"));
                agent.stop(Signal::SIGTERM);
                assert!(!sandbox.state("a").contains(":active"), "{code}: {}", sandbox.task_text("a"));
                eventually("the command is gone", || !has_child || is_gone(&sandbox, "pid"));
            });
        }
    });
}

#[test]
fn an_interrupt_ends_a_blocked_command_also_without_a_later_hook() {
    let code = "execSync('echo $$ > pid; exec sleep 999')";
    for (preamble, hooks) in [("", format!("prepare() {{ {code} }}")), (code, String::new())] {
        let sandbox = project(&format!("{PREAMBLE}; {preamble}"), &hooks);
        let agent = sandbox.spawn("agent x start --foreground --tool-command cat");
        eventually("the command runs", || sandbox.exists("pid") && !sandbox.read("pid").is_empty());
        agent.stop(Signal::SIGTERM);
        eventually("the command is gone", || is_gone(&sandbox, "pid"));
    }
}

#[test]
fn calls_of_ctx_that_nobody_awaits_do_not_pile_up_in_the_agent() {
    let code = "while (ctx.exec('sh', ['-c', 'echo >> runs']).code !== 0);";
    let (sandbox, output) = run(code, "--hook-memory 32M");
    assert!(output.contains("ran out of memory"), "{output}");
    assert!(!sandbox.exists("runs") || sandbox.read("runs").len() <= 64);
}

#[test]
fn many_calls_of_ctx_at_once_keep_their_order_and_arguments() {
    let code = "const change = { keys: {} }, all = []
        for (let n = 0; n < 200; n++) {
            change.keys.Half = String(n >= 100)
            all.push(ctx.update(task, change), ctx.task('b').then(({ id }) => id))
        }
        change.keys.Half = 'changed later'
        console.log('answers', (await Promise.all(all)).join('') === 'trueb'.repeat(200))";
    let (sandbox, output) = run(code, "");
    assert!(output.contains("answers true"), "{output}");
    assert_eq!(sandbox.key("a", "Half"), "true");
}

#[test]
fn a_refused_update_that_nobody_awaits_has_its_place() {
    let hooks = "async prepare(task, job, ctx) {\n  ctx.update(task, { keys: { Status: 'x' } }); await sleep(500) }";
    let finished = project(PREAMBLE, hooks).ase(START).success();
    finished.says("uncaught Error: update: key \"Status\" is reserved").says("x.mts:4:7");
}

#[test]
fn no_task_is_claimed_while_the_script_cannot_be_restarted() {
    let locks = "start() { fs.writeFileSync('lock', '', { flag: 'wx' }) }, prepare() { process.exit(1) }";
    let empties = "prepare() { fs.writeFileSync(import.meta.filename, ''); process.exit(1) }";
    for (hooks, cause) in [(locks, "EEXIST"), (empties, "lacks the hook \"prepare\"")] {
        let sandbox = project(PREAMBLE, hooks);
        sandbox.ase(START).failure().says("no task is claimed: the script could not be restarted").says(cause);
        assert_eq!([sandbox.state("a"), sandbox.state("b")], ["OPEN|ase-agent-x|", "OPEN||"]);
    }
}

#[test]
fn an_agent_goes_on_once_its_script_can_be_restarted() {
    let hooks = "start() { fs.writeFileSync('lock', '', { flag: 'wx' }) },
        prepare(task) { if (task.id === 'a') process.exit(1) }";
    let sandbox = project(PREAMBLE, hooks);
    let agent = sandbox.spawn("agent x start --foreground --tool-command cat");
    agent.wait_for("no task is claimed");
    sandbox.sh("rm lock");
    sandbox.task("c", "Status: OPEN");
    eventually("the others are done", || ["b", "c"].iter().all(|id| sandbox.key(id, "Status") == "CLOSED"));
    agent.stop(Signal::SIGTERM);
}

#[test]
fn a_question_that_cost_the_isolate_is_not_asked_at_every_dispatch() {
    let fault = "{ fs.appendFileSync('asked', '.'); process.exit(1) }";
    for (hooks, asked, first) in [
        (format!("ready(task) {{ if (task.id === 'a') {fault} return true }}"), ".", "OPEN"),
        (format!("order() {fault}"), ".", "CLOSED"),
        // Once among all pairs, and once alone.
        (format!("passes(_, task) {{ if (task.id === 'a') {fault} return true }}"), "..", "OPEN"),
    ] {
        let sandbox = project(PREAMBLE, &hooks);
        sandbox.task("a", "Status: OPEN\nAfter: z");
        sandbox.task("b", "Status: OPEN\nAfter: z");
        sandbox.task("z", "Status: CLOSED");
        sandbox.ase(START).success();
        let found = [sandbox.read("asked"), sandbox.key("a", "Status"), sandbox.key("b", "Status")];
        assert_eq!(found, [asked, first, "CLOSED"], "{hooks}");
    }
}
