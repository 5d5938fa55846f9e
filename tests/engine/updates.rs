//! `ctx.update` and the calls that read tasks.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// Runs the body of a hook `start`, and returns what it returns.
fn run(sandbox: &Sandbox, body: &str) -> Value {
    let options = sandbox.hooks(&format!("async start(ctx) {{ note(await (async () => {{ {body} }})()) }}"));
    sandbox.drain("true", &options);
    serde_json::from_str::<Value>(sandbox.lines("notes").last().unwrap()).unwrap()[0].take()
}

#[test]
fn an_update_is_seen_by_the_next_read() {
    let sandbox = Sandbox::new();
    sandbox.task("t", "Status: SHELVED\nTags: a:1, b, c:1, c:2\nOld: x\nChangeset: branch:cs-{id}\nSource: nonsense");
    let seen = run(
        &sandbox,
        "await ctx.update('t', { attach: [{ kind: 'n', data: 'one' }, { kind: 'n', mime: 'Application/JSON', data: '{}' }] })
         const done = await ctx.update(await ctx.task('t'), {
             keys: { Old: null, New: ' y ' },
             tags: { add: ['a:2', 'd'], remove: ['b', 'c:1'] },
             attach: [{ kind: 'n', data: 'two\\n', desc: 'second' }, { kind: 'n', data: '', replace: false }],
         })
         const [task] = await ctx.tasks()
         return [done, task.keys.Old, task.keys.New, task.tags, await ctx.attachments(task), await ctx.plan('t'),
             ctx.flow(task, 'Changeset'), ctx.flow(task, 'Target'),
             await ctx.update('gone', {}), await ctx.task('gone'), await ctx.plan('gone'), await ctx.attachments('gone')]",
    );
    let (text, by) = ("text/plain; charset=utf-8; kind=\"n\"", "attached by agent \"w\"");
    let attachments = json!([
        { "type": "application/json; kind=\"n\"", "desc": by, "data": "{}" },
        { "type": text, "desc": "second", "data": "two\n" },
        { "type": text, "desc": by, "data": "" },
    ]);
    let (plan, flow) = ("#   TASK: Work on t\n\nThe plan.\n", json!({ "type": "branch", "name": "cs-t" }));
    assert_eq!(
        seen,
        json!([true, null, "y", ["a:2", "c:2", "d"], attachments, plan, flow, null, false, null, null, []])
    );
}

#[test]
fn a_refused_or_empty_update_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.task("t", "Status: SHELVED\nSame: x\nTags: a");
    let before = sandbox.task_text("t");
    let errors = run(
        &sandbox,
        "await ctx.update('t', { keys: { Same: 'x', Absent: null }, tags: { add: ['a'], remove: ['b'] } })
         const refusal = (id, change) => ctx.update(id, change).then(() => 'accepted', (error) => error.message)
         return Promise.all([
             refusal('t', { keys: { Fine: 'x', status: 'CLOSED' } }),
             refusal('t', { keys: { 'My-Key': 'x' } }),
             refusal('t', { keys: { Note: 'x\\nStatus: CLOSED' } }),
             refusal('t', { tags: { add: ['a,b'] } }),
             refusal('t', { tags: { remove: ['ase-agent-w:active'] } }),
             refusal('t', { attach: [{ kind: 'agent', data: '' }] }),
             refusal('t', { attach: [{ kind: 'usage', mime: 'application/yaml', data: '' }] }),
             refusal('t', { attach: [{ kind: 'k', mime: 'text/plain; kind=edit', data: '' }] }),
             refusal('../t', {}),
             refusal('t', { tags: { add: Array(257).fill('a') } }),
             refusal('t', { attach: [{ kind: 'k', data: 'x'.repeat(33 << 20) }] }),
         ])",
    );
    let causes = [
        "\"status\" is reserved",
        "\"My-Key\" is invalid",
        "\"Note\" has a line break",
        "\"a,b\" is invalid",
        "agent's own",
        "\"agent\" is reserved",
        "\"usage\" is reserved",
        "MIME type",
        "id must match",
        "at most 256 tags",
        "the limit is 32 MiB",
    ];
    for (error, cause) in errors.as_array().unwrap().iter().zip(causes) {
        assert!(error.as_str().unwrap().contains(cause), "{error} lacks {cause}");
    }
    assert_eq!(sandbox.task_text("t"), before);
}

#[test]
fn concurrent_updates_of_one_task_all_arrive() {
    let sandbox = Sandbox::new();
    sandbox.task("t", "Status: SHELVED");
    let body = "await Promise.all(Array.from({ length: 40 }, (_, n) => ctx.update('t', { tags: { add: ['n' + n] } })))
                return (await ctx.task('t')).tags.length";
    assert_eq!(run(&sandbox, body), 40);
}

#[test]
fn an_update_that_only_the_form_sets_apart_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.task("t", "Status: SHELVED");
    let body = "const change = { keys: { Effort: 'S', After: 'a,b' } }
                const version = () => String(fs.statSync('.ase/task/TASK-t.md', { bigint: true }).ctimeNs)
                await ctx.update('t', change)
                const first = version()
                await new Promise((resolve) => setTimeout(resolve, 20))
                await ctx.update('t', change)
                return version() === first";
    assert_eq!(run(&sandbox, body), true);
    assert!(sandbox.key("t", "Effort").starts_with("S "));
}
