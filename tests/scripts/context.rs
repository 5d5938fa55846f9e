//! What hooks are given: their arguments, `ctx` and `console`.

use ase_host::hooks::{Hook, Readiness};
use tokio_util::sync::CancellationToken;

use super::{Embedded, START, project};

const ASSERT: &str = "import assert from 'node:assert/strict'";

/// Runs these statements as the hook `ready` of the task `a`.
async fn check(statements: &str) -> Embedded {
    let embedded = Embedded::new(ASSERT, &format!("async ready(task, ctx) {{ {statements}; return true }}")).await;
    let answer = embedded.hook(Hook::Ready).ready(&embedded.tasks[0], &embedded.context).await;
    assert_eq!(answer, Ok(Readiness::Ready));
    embedded
}

#[tokio::test]
async fn facts_and_tasks_are_plain_and_frozen() {
    check(
        "assert.deepEqual(task, { id: 'a', title: 'Work on a', status: 'OPEN', tags: ['one', 'two:2'],
             keys: { Tags: 'one, two:2', Source: 'branch:a' } })
         const { agent, params, lifecycle, dryRun, flow } = ctx
         assert.deepEqual([agent, params, lifecycle.name, lifecycle.states[0], dryRun],
             [{ name: 'x', kind: 'x', mode: 'x', tag: 'ase-agent-x' }, { level: 'high' }, 'solo', 'OPEN', false])
         assert([task, task.keys, task.tags, ctx, agent, params, lifecycle, lifecycle.states].every(Object.isFrozen))
         assert.deepEqual(flow(task, 'Target'), { type: 'branch', name: 'a' })
         assert.equal(flow({ ...task, keys: { Source: 'nonsense' } }, 'Source'), null)
         assert.throws(() => flow(task, 'source'), /unknown key \"source\"/)
         assert.throws(() => flow('a', 'Source'), /expected a task/)",
    )
    .await;
}

#[tokio::test]
async fn an_unchanged_task_keeps_its_object() {
    check(
        "const [a, b] = await ctx.tasks()
         assert.equal(a, task)
         for (let count = 0; count < 300; count++) {
             assert.equal(await ctx.update(a, { keys: { Count: `${count}` } }), true)
             const now = await ctx.tasks()
             assert.deepEqual([now[0].keys.Count, now[1] === b, now[0] === await ctx.task('a')], [`${count}`, true, true])
         }
         assert.equal(a.keys.Count, undefined)
         for (const id of ['c', 'no id', undefined]) assert.equal(await ctx.task(id), null)",
    )
    .await;
}

#[tokio::test]
async fn updates_plans_and_attachments() {
    check(
        "await ctx.update('b', { keys: { Source: null }, tags: { add: ['two:3'], remove: ['one'] },
             attach: [{ kind: 'note', data: 'ü\\n' }] })
         assert.deepEqual([(await ctx.task('b')).tags, (await ctx.task('b')).keys.Source], [['two:3'], undefined])
         assert.deepEqual(await ctx.attachments('b'),
             [{ type: 'text/plain; charset=utf-8; kind=\"note\"', desc: 'attached by agent \"x\"', data: 'ü\\n' }])
         assert.match(await ctx.plan(task), /Work on a/)
         assert.deepEqual([await ctx.plan('c'), await ctx.attachments('c'), await ctx.update('c', {})], [null, [], false])
         await assert.rejects(ctx.plan('../a'), /id must match/)
         await assert.rejects(ctx.update(task, { keys: { status: 'CLOSED' } }), { message: 'update: key \"status\" is reserved' })
         await assert.rejects(ctx.update(task, { keys: { Count: 1 } }), /^Error: update: .*keys.Count.*expected a string/)
         await assert.rejects(ctx.update(task, { key: {} }), /^Error: update: .*unknown field `key`/)",
    )
    .await;
}

#[tokio::test]
async fn exec() {
    let embedded = check(
        "const script = 'cat; echo \"$A ${HOME-unset} $1\" >&2; touch here; exit 3'
         const options = { cwd: '.ase', env: { A: 1, HOME: undefined }, input: Buffer.from('in\\n') }
         assert.deepEqual(await ctx.exec('sh', ['-c', script, 'sh', 5], options), { code: 3, stdout: 'in', stderr: '1 unset 5' })
         assert.equal((await ctx.exec('true')).code, 0)
         assert.equal((await ctx.exec('no-such-program')).code, -1)
         await assert.rejects(ctx.exec('echo', 'text'), /exec: arguments\\[1\\].*expected a sequence/)",
    )
    .await;
    assert!(embedded.sandbox.exists(".ase/here"));
}

#[tokio::test]
async fn the_signal_aborts_a_running_hook_and_one_that_was_kept() {
    let hooks = "start(ctx) { kept = ctx.signal; assert(kept instanceof AbortSignal && !kept.aborted) },
        async ready(_, ctx) {
            const aborted = [kept, ctx.signal].map((signal) => once(signal, 'abort'))
            const { code } = await ctx.exec('sh', ['-c', 'touch began; sleep 999'])
            await Promise.all(aborted)
            return `${code} ${ctx.signal.reason.name}`
        },
        stop(ctx) { assert(!ctx.signal.aborted) }";
    let embedded = Embedded::new(&format!("{ASSERT}; import {{ once }} from 'node:events'; let kept"), hooks).await;
    let interrupt = CancellationToken::new();
    let context = embedded.context.with_signal(interrupt.clone());
    embedded.hook(Hook::Start).start(&context).await.unwrap();
    let began = embedded.sandbox.root.join("began");
    let interrupter = std::thread::spawn(move || {
        crate::support::eventually("the command runs", || began.exists());
        interrupt.cancel();
    });
    let answer = embedded.hook(Hook::Ready).ready(&embedded.tasks[0], &context).await;
    assert_eq!(answer, Ok(Readiness::Wait("-1 AbortError".into())));
    embedded.hook(Hook::Stop).stop(&embedded.context).await.unwrap();
    interrupter.join().unwrap();
}

#[test]
fn all_hooks_run_in_order_with_their_arguments() {
    let hooks =
        "start: () => see('start'), order: (tasks) => (see('order'), tasks.slice(0, 1).filter(({ id }) => id === 'a')),
        ready(task) { see(this.label?.() ?? 'ready'); return true },
        prepare: (task, job) => see('prepare', task.id, job.dir === process.cwd(), Object.isFrozen(job.dirs)),
        prompt: (_, prompt) => (see('prompt', prompt.text), 'VERDICT: GOOD'),
        model: (_, model) => void see('model', model),
        verdict: (_, result) => void see('verdict', result.ok, result.output, Object.isFrozen(result.output)),
        success: () => (see('success'), true),
        settle: (_, outcome) => (see('settle', outcome.success), { state: 'shelved', tag: 'later' }),
        finish: (_, outcome, job, ctx) => see('finish', outcome.reasons.length, typeof job.request, ctx.dryRun),
        stop: () => console.log([...seen].join('; '))";
    let sandbox = project("const seen = new Set(), see = (...parts) => void seen.add(parts.join(' '))", hooks);
    sandbox.ase(START).success().says(
        "start; order; ready; prepare a true true; prompt do a; model ; verdict true VERDICT: GOOD true; success; \
         settle true; finish 0 string false",
    );
    assert_eq!([sandbox.state("a"), sandbox.state("b")], ["SHELVED|ase-agent-x:later|", "OPEN||"]);
}

#[test]
fn console_lines_go_to_the_log_of_their_job() {
    let hooks = "start: () => console.log('of the agent'),
        async prepare(task, _, ctx) {
            await (task.id === 'a' ? both.promise : both.resolve())
            await new Promise((done) => setTimeout(() => done(console.error('console of %s', task.id))))
            ctx.log('warning', `ctx of ${task.id}`)
        }";
    let sandbox = project("const both = Promise.withResolvers(); console.log('of the file')", hooks);
    sandbox.ase(&format!("{START} --parallel 2")).success().says("x: hook: of the agent").says("hook: of the file");
    for (id, other) in [("a", "b"), ("b", "a")] {
        let text = sandbox.task_text(id);
        let line = |words: &str| text.lines().find(|line| line.contains(words)).unwrap_or_default();
        assert!(line(&format!("hook: console of {id}")).contains("[ERROR]"), "{text}");
        assert!(line(&format!("hook: ctx of {id}")).contains("[WARNING]"), "{text}");
        assert!(!text.contains(&format!(" of {other}\n")) && !text.contains("of the"), "{text}");
    }
}

#[test]
fn a_ctx_serves_on_after_its_hook_has_returned() {
    let hooks = "start(ctx) { agent = ctx }, prepare(_, __, ctx) { job = ctx },
        async finish(task) { await agent.update(task, { keys: { Dir: (await job.exec('pwd')).stdout } }) }";
    let sandbox = project("let agent, job", hooks);
    sandbox.ase(START).success();
    assert_eq!(sandbox.key("b", "Dir"), sandbox.root.to_str().unwrap());
}

#[test]
fn what_a_script_puts_into_the_environment_reaches_commands_and_the_tool() {
    let hooks = "start() { process.env.LATE = 'late'; delete process.env.TMPDIR },
        prepare: async (_, __, ctx) => console.log((await ctx.exec('sh', ['-c', 'echo exec $EARLY $LATE ${TMPDIR-gone}'])).stdout)";
    let sandbox = project("process.env.EARLY = 'early'", hooks);
    let line = "agent x start --foreground --one-shot --tool-command 'echo tool $EARLY $LATE'";
    sandbox.ase(line).success().says("exec early late gone").says("tool early late");
}
