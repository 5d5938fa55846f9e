//! Definitions in TypeScript and JavaScript as layers, and the manual's forms of them.

use serde_json::json;

use super::{faults, load, origin, project, value};

#[test]
fn scripts_and_yaml_extend_each_other() {
    let top = r#"
        import type { AgentDefinition } from "@rse/ase"
        import { tags } from "./lib/tags.mts"
        export default async (): Promise<AgentDefinition> => ({
            definition: "lib/middle.yaml",
            "tag-require": tags,
            title: undefined,
            params: { rounds: 3, lint: true },
            agents: [{ name: "reader", maxTurns: Infinity, model: { id: "small" }, background: true }],
            hooks: { ready: () => true }
        })"#;
    let dir = project(&[
        ("a.mts", top),
        ("lib/tags.mts", "export const tags: string[] = ['x', 'y']"),
        ("lib/middle.yaml", "definition: base.cjs\ntitle: Middle"),
        ("lib/base.cjs", "module.exports = { definition: 'builtin:implementer', hooks: { ready() {}, stop() {} } }"),
    ]);
    let definition = load(dir.path(), "a").unwrap();
    let values = ["tag-require", "title", "params.rounds", "params.lint"].map(|key| value(&definition, key));
    assert_eq!(values, [json!(["x", "y"]), json!("Middle"), json!("3"), json!("true")]);
    let origins = ["hooks.ready", "hooks.stop", "hooks.passes"].map(|key| origin(&definition, key));
    assert_eq!(origins, [".ase/agents/a.mts:10:22", ".ase/agents/lib/base.cjs:1:76", "builtin:implementer-implement"]);
    assert_eq!(definition.subagents()[0].model.as_deref(), Some("small"));
    assert_eq!(definition.files().len(), 4, "{:?}", definition.files());
}

#[test]
fn only_a_ready_hook_that_was_written_for_it_guards_an_untagged_task() {
    let dir = project(&[
        (
            "own.mjs",
            "export default { 'state-incoming': 'OPEN', 'prompt-text': 'x', 'tag-success': 'none', hooks: { ready() {} } }",
        ),
        ("kept.yaml", "definition: own.mjs\ntitle: Kept"),
        ("replaced.mjs", "export default { definition: 'own.mjs', hooks: { ready() {} } }"),
        ("late.mjs", "export default { 'state-incoming': 'OPEN', 'prompt-text': 'x', hooks: { ready() {} } }"),
    ]);
    let is_refused = |line| faults(dir.path(), line).iter().any(|fault| fault.contains("without end"));
    assert_eq!(["own", "kept", "replaced", "late --tag-success none"].map(is_refused), [false, false, true, true]);
}

#[test]
fn all_faults_of_a_script_are_shown_at_their_keys() {
    let script = "\u{feff}export default {\r
    type: 'request', /* 😀 */ workdir: 'sauce',\r
    serial: 'true',\r
    prompt: { txt: 'x' },\r
    hooks: { redy() {}, passes() {} }\r
}";
    insta::assert_snapshot!(faults(project(&[("a.ts", script)]).path(), "a").join("\n"), @r#"
    .ase/agents/a.ts:2:30: option "--workdir": unknown kind "sauce" (expected one of: project, source, changeset, changeset-read, target); did you mean "source"?
    .ase/agents/a.ts:3:5: option "--serial": expected true or false, without quotes, found "true"
    .ase/agents/a.ts:4:15: option "--definition": unknown key of "prompt": "txt" (expected one of: skill, args, text, file); did you mean "text"?
    .ase/agents/a.ts:5:14: key "hooks": unknown hook "redy" (expected one of: start, order, passes, ready, prepare, prompt, model, verdict, success, settle, finish, stop); did you mean "ready"?
    .ase/agents/a.ts:5:25: key "hooks": the hook "passes" is allowed only for "--type" phase
    "#);
}

#[test]
fn what_is_no_data_is_refused_rather_than_lost() {
    for (option, message) in [
        ("success: { match: [/done/] }", "\"success.match.0\" cannot be a RegExp"),
        ("params: new Map([['a', 1]])", "\"params\" cannot be a Map"),
        ("tag: Promise.resolve({ require: 'a' })", "\"tag\" cannot be a promise"),
        ("ready() {}", "\"ready\" cannot be a function"),
    ] {
        let script = format!("export default {{ definition: 'builtin:editor',\n{option} }}");
        let found = faults(project(&[("a.mjs", &script)]).path(), "a");
        assert!(found[0].starts_with(".ase/agents/a.mjs:2:") && found[0].contains(message), "{found:?}");
    }
}

#[test]
fn what_is_no_data_hides_no_other_fault() {
    let script = "export default {
    state: { incoming: 'OPEN' }, prompt: { text: 'x' },
    ready() {},
    success: { match: [/done/, '('] },
    workdir: 'sauce',
    hooks: { finish: 3, redy() {} }
}";
    let found = faults(project(&[("a.mjs", script)]).path(), "a");
    let places: Vec<_> =
        found.iter().filter_map(|fault| fault.split(": ").next()?.split_once(':')).map(|it| it.1).collect();
    assert_eq!(places, ["3:5", "4:24", "4:32", "5:5", "6:14", "6:25"], "{found:#?}");
}
