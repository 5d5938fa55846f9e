//! The npm package of types and the JSON Schema, held to the table of options by the real `tsc` and `ajv`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use ase_host::definition::{Kinds, json_schema};
use ase_host::hooks::Hook;
use ase_host::task::State;
use serde_json::{Value, json};

use super::{faults, project};
use crate::support::Finished;

/// Node.js and the packages of `package.json`.
pub(super) struct Node(PathBuf);

impl Node {
    /// `scripts/test` provides both. A plain `cargo test` has to do without.
    pub(super) fn find() -> Option<Self> {
        let node = std::env::var_os("ASE_TEST_NODE").map(|node| Self(node.into()));
        node.or_else(|| {
            eprintln!("skipped: this test needs Node.js, which scripts/test provides");
            None
        })
    }

    fn run(&self, dir: &Path, program: &Path, args: &[&str]) -> Finished {
        let path = std::env::join_paths([self.0.parent().unwrap(), Path::new("/usr/bin"), Path::new("/bin")]).unwrap();
        let mut command = Command::new(program);
        Finished::of(command.args(args).current_dir(dir).env_clear().env("PATH", path).env("HOME", dir))
    }

    pub(super) fn tsc(&self, dir: &Path, args: &[&str]) -> Finished {
        self.run(dir, &checkout("node_modules/.bin/tsc"), args)
    }

    fn npm(&self, dir: &Path, args: &[&str]) {
        self.run(dir, &self.0.with_file_name("npm"), &[args, &["--offline", "--no-update-notifier"]].concat())
            .success();
    }
}

fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[test]
fn the_packed_types_accept_definitions_refuse_mistakes_and_match_the_table() {
    let Some(node) = Node::find() else { return };
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    std::fs::write(dir.join("package.json"), "{}").unwrap();
    node.npm(dir, &["pack", checkout("types").to_str().unwrap()]);
    let alias = concat!("@rse/ase@file:ase-host-types-", env!("CARGO_PKG_VERSION"), ".tgz");
    node.npm(dir, &["install", "--no-audit", alias]);

    std::fs::write(dir.join("usage.mts"), include_str!("usage.mts")).unwrap();
    std::fs::write(dir.join("table.mts"), assertions_of_the_table()).unwrap();
    node.tsc(dir, &["--strict", "--noEmit", "--module", "nodenext", "usage.mts", "table.mts"]).success();

    let script = r#"import { defineAgent } from "@rse/ase"; console.log(defineAgent({ title: "same" }).title)"#;
    node.run(dir, &node.0, &["--input-type=module", "-e", script]).success().says("same");
    assert!(dir.join("node_modules/@rse/ase/agent.schema.json").exists());
}

/// TypeScript that compiles only if the types have the keys, shapes and choices that the schema has.
fn assertions_of_the_table() -> String {
    let mut code = r#"import type * as ase from "@rse/ase"
        type Same<A, B> = [A] extends [B] ? ([B] extends [A] ? true : false) : false
        type Holds<_ extends true> = never
        type Literal<T> = T extends string ? (string extends T ? never : T) : never
        type Shape<T> = [] extends T ? "many" : true extends T ? "flag" : "one"
        type D = Required<ase.AgentDefinition>
        type All = [
    "#
    .to_owned();
    let mut same = |actual: String, names: Vec<&str>| {
        let names: Vec<_> = names.iter().map(|name| format!("{name:?}")).collect();
        writeln!(code, "Holds<Same<{actual}, {}>>,", names.join(" | ")).unwrap();
    };
    fn keys(object: &Value) -> Vec<&str> {
        object["properties"].as_object().unwrap().keys().map(String::as_str).collect()
    }
    fn choices(schema: &Value) -> Vec<&str> {
        schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
    }

    let schema = json_schema();
    let (top, definitions) = (&schema["properties"], &schema["definitions"]);
    same("keyof D".into(), [keys(&schema), vec!["hooks"]].concat());
    for name in keys(&schema) {
        let (option, group) = (&definitions[name], &top[name]["anyOf"][0]);
        if group.get("properties").is_some() && name != "followup" {
            same(format!("keyof D[{name:?}]"), keys(group));
        } else if !option.is_null() {
            let is_many = option["anyOf"][1].get("items").is_some();
            let shape = if is_many {
                "many"
            } else if option.get("anyOf").is_none() {
                "flag"
            } else {
                "one"
            };
            same(format!("Shape<D[{name:?}]>"), vec![shape]);
            let value = &option["anyOf"][0];
            let choices = [choices(value), choices(&value["anyOf"][0])].concat();
            if !choices.is_empty() {
                same(format!("Literal<D[{name:?}]>"), choices);
            }
        }
    }
    same("keyof ase.AgentFollowup".into(), keys(&top["followup"]["anyOf"][0]));
    same("keyof ase.AgentParam".into(), keys(&top["params"]["additionalProperties"]["anyOf"][1]));
    same("keyof ase.SubagentDefinition".into(), keys(&definitions["subagent"]));
    same("keyof ase.SkillSpec".into(), keys(&definitions["skill"]));
    same("ase.AgentBuiltin".into(), choices(&top["definition"]["anyOf"][0]["anyOf"][0]));
    same("keyof ase.AgentHooks".into(), Hook::ALL.iter().map(|hook| hook.name()).collect());
    same("Literal<ase.AgentState>".into(), State::ALL.iter().map(|state| state.name()).collect());
    code + "]\n"
}

#[test]
fn each_field_of_the_types_has_a_comment() {
    let field = regex::Regex::new(r"^ {4,}(readonly )?\w+\??[:(]|^export (type|interface|function)").unwrap();
    let lines: Vec<_> = include_str!("../../types/index.d.ts").lines().collect();
    let bare = lines.windows(2).filter(|pair| field.is_match(pair[1]) && !pair[0].ends_with(['/', '(']));
    assert_eq!(bare.map(|pair| pair[1]).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_schema_has_the_fields_of_sub_agents_and_skills() {
    for (list, item) in [("agents", "subagent"), ("skills", "skill")] {
        let dir = project(&[("a.yaml", &format!("definition: builtin:editor\n{list}: [{{ _: 1 }}]"))]);
        let fault = faults(dir.path(), "a").remove(0);
        let mut read: Vec<_> = fault.split_once("one of: ").unwrap().1.trim_end_matches(')').split(", ").collect();
        let schema = json_schema();
        let mut described: Vec<_> = schema["definitions"][item]["properties"].as_object().unwrap().keys().collect();
        read.sort_unstable();
        described.sort_unstable();
        assert_eq!(read, described);
    }
}

#[test]
fn a_validator_agrees_with_the_loader() {
    let Some(node) = Node::find() else { return };
    let mut samples: Vec<(Value, bool)> = [
        (
            json!({ "title": 5, "serial": false, "tag": null, "tag-require": "a", "prepare": { "run": ["a", "b"] } }),
            true,
        ),
        (json!({ "state": { "incoming": ["planned"], "failure": "Previous" }, "lifecycle": "enterprise" }), true),
        (json!({ "params": { "a": 1, "b-c": { "desc": "d", "default": true, "allow": [true, "x"] } } }), true),
        (json!({ "followup": { "skill": "a", "args": "b", "when": [true, "{id}"], "session": "resume" } }), true),
        (json!({ "agents": [{ "name": "a", "model": { "id": "m" }, "maxTurns": 0, "denyTools": ["Bash"] }] }), true),
        (json!({ "skills": [{ "name": "a", "description": "b", "content": "c", "files": [] }] }), true),
        (json!({ "titel": "a" }), false),
        (json!({ "title": ["a"] }), false),
        (json!({ "serial": "true" }), false),
        (json!({ "workdir": "sauce" }), false),
        (json!({ "state": { "incomming": "OPEN" } }), false),
        (json!({ "state-activity": "previous" }), false),
        (json!({ "success": { "criterion": ["exit", "ok"] } }), false),
        (json!({ "definition": "builtin:nobody" }), false),
        (json!({ "params": { "1": "a" } }), false),
        (json!({ "params": { "a": null } }), false),
        (json!({ "followup": [{ "skill": "a", "text": "b" }] }), false),
        (json!({ "followup-text": "a" }), false),
        (json!({ "skills": [{ "name": "a" }] }), false),
        (json!({ "hooks": {} }), false),
    ]
    .into();
    for (sample, is_valid) in &mut samples {
        sample.as_object_mut().unwrap().entry("definition").or_insert("builtin:implementer".into());
        let found = faults(project(&[("a.yaml", &sample.to_string())]).path(), "a");
        assert_eq!(found.is_empty(), *is_valid, "{sample}: {found:?}");
    }
    for kind in Kinds::default().iter() {
        for mode in kind.modes() {
            let yaml = std::fs::read_to_string(checkout(&format!("src/definition/builtin/{}-{mode}.yaml", kind.name)));
            samples.push((serde_saphyr::from_str(&yaml.unwrap()).unwrap(), true));
        }
    }
    let script = r#"
        const Ajv = require("ajv")
        const validate = new Ajv({ allowUnionTypes: true, strictTypes: true }).compile(require("./types/agent.schema.json"))
        console.log(JSON.stringify(JSON.parse(process.argv[1]).filter(([sample, isValid]) => validate(sample) !== isValid)))
    "#;
    let misjudged = node.run(&checkout(""), &node.0, &["-e", script, &json!(samples).to_string()]).success();
    assert_eq!(misjudged.stdout.trim(), "[]");
}
