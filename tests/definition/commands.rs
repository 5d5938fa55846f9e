//! `ase agent init`, `list` and `check`.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::editors::Node;
use crate::support::{Finished, Sandbox};

fn parse(finished: Finished) -> Value {
    serde_json::from_str(&finished.stdout).unwrap()
}

#[test]
fn starters_are_valid_and_work_on_a_task() {
    let sandbox = Sandbox::with_lifecycle("enterprise");
    sandbox.task("a", "Status: DRAFTED");
    for (kind, flags) in [("script", ""), ("plain", "--yaml")] {
        sandbox.ase(&format!("agent init {kind} {flags}")).success().says(&format!("wrote .ase/agents/{kind}."));
        sandbox.ase(&format!("agent {kind} start -f -o --tool-command cat --params focus=typos")).success();
        assert!(sandbox.task_text("a").contains("\"Work on a\", for typos"), "{}", sandbox.task_text("a"));
        sandbox.ase(&format!("agent init {kind}-2 {flags} --from builtin:qualifier")).success();
        sandbox.ase(&format!("agent {kind}-2 check")).success().says("builtin:qualifier-judge:");
    }
    assert_eq!(sandbox.state("a"), "DRAFTED|ase-agent-script, ase-agent-plain|");
    assert_eq!(sandbox.ase("agent list").success().stderr, "");
    assert_eq!(sandbox.read(".ase/agents/.editor/agent.schema.json"), include_str!("../../types/agent.schema.json"));
}

#[test]
fn an_editor_can_check_a_starter_without_npm() {
    let Some(node) = Node::find() else { return };
    let sandbox = Sandbox::new();
    sandbox.ase("agent init a").success();
    sandbox.ase("agent init b --from builtin:editor").success();
    sandbox.write(".ase/agents/lib/c.mts", "import { readFileSync } from 'node:fs'\nreadFileSync('a')");
    sandbox.sh(concat!("cp '", env!("CARGO_MANIFEST_DIR"), "'/examples/definitions/* .ase/agents"));
    node.tsc(&sandbox.root, &["-p", ".ase/agents"]).success();
    sandbox.write(".ase/agents/a.mts", sandbox.read(".ase/agents/a.mts").replace("incoming:", "incomming:"));
    node.tsc(&sandbox.root, &["-p", ".ase/agents"]).says("'incomming' does not exist");
}

#[test]
fn init_overwrites_nothing_of_the_user() {
    let sandbox = Sandbox::new();
    sandbox.write(".ase/agents/a.yml", "mine");
    sandbox.write(".ase/agents/tsconfig.json", "mine");
    for (arguments, message) in [
        ("a", "exists already"),
        ("editor", "--from builtin:editor"),
        ("fleet", "reserved"),
        ("../a", "a name of at most 64"),
        ("b --from builtin:nobody", "builtin:editor-edit"),
    ] {
        sandbox.ase(&format!("agent init {arguments}")).failure().says(message);
    }
    assert_eq!(sandbox.sh("ls -A .ase/agents"), "a.yml\ntsconfig.json");
    sandbox.ase("agent init b").success();
    assert_eq!(sandbox.read(".ase/agents/tsconfig.json"), "mine");
}

#[test]
fn list_shows_origins_and_running_agents_and_runs_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write(".ase/agents/editor.mjs", "import fs from 'node:fs'; fs.writeFileSync('ran', '')");
    sandbox.write(".ase/agents/idle.yaml", "{ state-incoming: OPEN, prompt-text: x }");
    sandbox.write(".ase/agents/no good.yaml", "");
    let agent = sandbox.spawn("agent idle start -f -n one --tool-command cat");
    agent.wait_for("observing");

    let kinds = parse(sandbox.ase("agent list --json").success().says("no good.yaml"));
    assert_eq!(
        [&kinds[0]["name"], &kinds[0]["origin"], &kinds[0]["shadows"][0]["origin"]],
        ["editor", "project", "builtin"]
    );
    assert_eq!(
        [&kinds[0]["running"], &kinds[1]["running"]],
        [&json!([]), &json!([{ "name": "one", "pid": agent.pid() }])]
    );
    sandbox
        .ase("agent list")
        .success()
        .says(".ase/agents/editor.mjs")
        .says("shadows built-in")
        .says(&format!("one (pid {})", agent.pid()));
    assert!(!sandbox.exists("ran"));
    agent.stop(Signal::SIGTERM).success();
}

#[test]
fn check_shows_each_value_with_its_origin() {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".ase/agents/lib/base.yaml",
        "type: request\nprompt:\n  text: |\n    Lint the code of task {id} with an eye on: {prompt}\n",
    );
    sandbox.write(
        ".ase/agents/lint.yaml",
        "definition: lib/base.yaml\nparams: { level: high }\nfollowup: { text: Again }\n",
    );
    insta::assert_snapshot!(sandbox.ase("agent lint check --serial").success().stdout, @r#"
    type               request                 .ase/agents/lib/base.yaml:1:1
    workdir            project                 default
    lifecycle          solo, team, enterprise  default
    serial             true                    command line
    tag-name           ase-agent-lint          default
    assign-name        lint                    default
    assign-success     previous                default
    assign-failure     previous                default
    request-name       lint                    default
    request-done       processed               default
    prompt-text        "Lint the code of task {id} with an eye on: {prompt}\n"
                                               .ase/agents/lib/base.yaml:3:3
    success-criterion  clean, changed          default
    followup.1.text    Again                   .ase/agents/lint.yaml:3:13
    params.level       high                    .ase/agents/lint.yaml:2:18

    agent lint: valid
    "#);

    let report = parse(sandbox.ase("agent lint check --json -n two").success());
    assert_eq!([&report["valid"], &report["agent"]["tag"]], [&json!(true), &json!("ase-agent-two")]);
    let origin = json!({ "source": "file", "file": ".ase/agents/lib/base.yaml", "line": 1, "column": 1 });
    assert_eq!(report["values"][0], json!({ "key": "type", "value": "request", "origin": origin }));
}

#[test]
fn check_and_start_report_all_faults() {
    let sandbox = Sandbox::new();
    sandbox.task("t", "Status: OPEN");
    let before = sandbox.task_text("t");
    sandbox.write(".ase/agents/a.yaml", "state: { incoming: OPNE }\nprompt: { text: '{idd}' }\n");
    for command in ["check", "start --tool-command cat", "start -f -o --tool-command cat"] {
        let refused = sandbox.ase(&format!("agent a {command}")).failure();
        refused.says(".ase/agents/a.yaml:1:20").says("did you mean \"OPEN\"?").says("2 | prompt: { text: '{idd}' }");
    }
    assert_eq!(sandbox.task_text("t"), before);

    let report = parse(sandbox.ase("agent a check --json").failure());
    assert_eq!(report["valid"], false);
    assert_eq!(
        [&report["faults"][1]["option"], &report["faults"][1]["origin"]["line"]],
        [&json!("prompt-text"), &json!(2)]
    );
    let report = parse(sandbox.ase("agent qualifier check --json").failure());
    assert!(report["faults"][0]["message"].as_str().unwrap().contains("solo"), "{report}");
}

#[test]
fn check_places_what_the_chosen_tool_cannot_do() {
    let sandbox = Sandbox::new();
    sandbox.write(".ase/agents/base.yaml", "definition: builtin:editor\nagents:\n  - name: reader\n    maxTurns: 3\n");
    sandbox.write(".ase/agents/a.yaml", "definition: base.yaml\nagents:\n  - name: thinker\n    memory: user\n");
    sandbox.ase("agent a check --tool claude").success();
    sandbox.ase("agent a check --tool codex").failure().says(".ase/agents/base.yaml:4:15").says("codex cannot enforce");
    sandbox.write(".ase/agents/base.yaml", "definition: builtin:editor");
    sandbox.ase("agent a check --tool codex").success().says(".ase/agents/a.yaml:4:13");
}

#[test]
fn check_points_at_what_rules_out_the_projects_model() {
    let sandbox = Sandbox::with_lifecycle("team");
    sandbox.write(".ase/agents/a.yaml", "prompt-text: x\nstate-incoming: IMPLEMENTED\nstate-success: QUALIFIED");
    let fault = &parse(sandbox.ase("agent a check --json").failure())["faults"][0];
    assert_eq!(json!([fault["option"], fault["origin"]["line"]]), json!(["lifecycle", 3]));
    sandbox.ase("agent a start --dry-run").failure().says("a.yaml:3:").says("use the project's states (PLANNING, ");
    sandbox.ase("agent editor check --lifecycle solo").failure().says("switch the project with `ase task lifecycle");
}
