//! The forms that a definition file can take, and what is said about a wrong one.

use ase_host::definition::{Definition, LoadOptions, Source};

use super::{OPTIONS, START, project};
use crate::support::Sandbox;

/// A project whose kind `x` is the file with this extension. `…` in the text stands for sound options.
fn with_file(extension: &str, text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.task("a", "Status: OPEN");
    sandbox.write(format!(".ase/agents/x.{extension}"), text.replace('…', OPTIONS));
    sandbox
}

#[test]
fn every_form_of_definition_works() {
    for (extension, text) in [
        ("ts", "import type { AgentDefinition } from '@rse/ase'\nexport default { … } satisfies AgentDefinition"),
        ("mts", "import { defineAgent } from '@rse/ase'\nenum E { A }\nexport default defineAgent({ … })"),
        ("MJS", "\u{feff}import kit from 'ase-host-types'\r\nexport default async () => kit.defineAgent({ … })\r\n"),
        ("js", "await null\nexport default () => ({ …, hooks: null, title: undefined })"),
        ("js", "module.exports = { … }"),
        ("cjs", "module.exports = require('@rse/ase').defineAgent({ … })"),
        ("cjs", "Object.defineProperty(exports, '__esModule', { value: true })\nexports.default = { … }"),
    ] {
        let sandbox = with_file(extension, text);
        sandbox.ase(START).success();
        assert_eq!(sandbox.key("a", "Status"), "CLOSED", "{text}");
    }
}

#[test]
fn a_wrong_definition_names_its_place_and_changes_no_task() {
    for (text, place, message) in [
        ("export const x = 1", "x.mts", "the file has no default export"),
        ("", "x.mts", "the file has no default export"),
        ("export default () => [1]", "x.mts", "must be an object, or a function that returns one; got an array"),
        ("export default { …,\n  hooks: { redy() {} } }", "x.mts:2:12", "unknown hook \"redy\""),
        ("export default { …,\n  hooks: { ready: undefined } }", "x.mts:2:12", "must be a function, got undefined"),
        ("export default { …,\n  hooks: [] }", "x.mts:2:3", "\"hooks\" must be an object, got an array"),
        ("export default { …,\n  tag: { name: () => 1 } }", "x.mts:2:10", "\"tag.name\" cannot be a function"),
        ("export default { …,\n  /* 😀 */ titel: 'a' }", "x.mts:2:11", "did you mean \"title\"?"),
        ("export default { …,\n  serial: 'true' }", "x.mts:2:3", "expected true or false"),
        ("const tag = {\n  name: 'bad' }\nexport default { …, tag }", "x.mts:2:3", "--tag-name"),
        ("export default { …, title: Symbol() }", "x.mts", "definition.title: a symbol is not data"),
        ("const a: number = 1\nconst b: = 2", "x.mts:2:10", "SyntaxError"),
        ("\nimport '../broken.mts'", "broken.mts:2:7", "RangeError: of the import"),
        ("\nimport 'absent'", "x.mts:2:8", "absent"),
        ("\nprocess.exit(0)", "x.mts:2:9", "the script called process.exit(0)"),
        ("\nfor (;;);", "x.mts:2:", "the script timed out after 3s"),
        ("export default () => new Promise(() => {})", "x.mts", "the script timed out after 3s"),
    ] {
        let sandbox = with_file("mts", text);
        sandbox.write(".ase/broken.mts", "enum E { A }\nthrow new RangeError('of the import')");
        let before = sandbox.task_text("a");
        let limit = if message.contains("timed out") { "3s" } else { "240s" };
        sandbox.ase(&format!("{START} --hook-timeout {limit}")).failure().says(place).says(message);
        assert_eq!(sandbox.task_text("a"), before);
    }
}

#[tokio::test]
async fn scripts_extend_each_other_in_one_isolate() {
    let shared = "import { seen } from '../seen.mjs'";
    let sandbox = project(shared, "start: () => seen.push('base start'), stop: () => console.log(seen.join())");
    sandbox.write(".ase/seen.mjs", "export const seen = []");
    sandbox.write(".ase/agents/y.yaml", "definition: x.mts\n");
    let top =
        format!("{shared}\nexport default {{ definition: 'y.yaml', hooks: {{ start: () => seen.push('top') }} }}");
    let top = sandbox.write(".ase/agents/z.mjs", top);
    sandbox.ase(&START.replace(" x ", " z ")).success().says("hook: top\n");

    let definition = Definition::load(&Source::File(top), &LoadOptions::default()).await.unwrap();
    let names: Vec<_> = definition.files().iter().map(|file| file.file_name().unwrap()).collect();
    assert_eq!(names, ["z.mjs", "seen.mjs", "y.yaml", "x.mts"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn definitions_load_and_answer_on_any_thread() {
    fn is_shareable<T: Send + Sync + 'static>() {}
    is_shareable::<(Definition, LoadOptions, ase_host::hooks::Context, ase_host::definition::DefinitionError)>();
    is_shareable::<(ase_host::engine::Agent, ase_host::engine::AgentOptions, ase_host::engine::AgentError)>();

    let hosts = ["one", "two", "three"].map(|name| {
        tokio::spawn(async move {
            let script = super::Embedded::new(&format!("globalThis.own ??= '{name}'"), "ready: () => own").await;
            let answer = script.hook(ase_host::hooks::Hook::Ready).ready(&script.tasks[0], &script.context).await;
            assert_eq!(answer, Ok(ase_host::hooks::Readiness::Wait(name.into())));
        })
    });
    for host in hosts {
        host.await.unwrap();
    }
}
