//! Defaults, base definitions and overrides.

use std::sync::Arc;

use ase_host::definition::{Definition, LoadOptions, Overrides, Source};
use ase_host::hooks::{Hook, Hooks};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{block_on, faults, load, origin, project, value};

#[track_caller]
fn assert_values(definition: &Definition, expected: Value) {
    for (key, expected) in expected.as_object().unwrap() {
        assert_eq!(value(definition, key), *expected, "{key}");
    }
}

#[test]
fn defaults_only_annotate() {
    let dir = project(&[]);
    let phase = load(dir.path(), "adhoc -n Lint --state-incoming shelved --prompt-skill s").unwrap();
    assert_values(
        &phase,
        json!({
            "type": "phase", "workdir": "project", "lifecycle": ["solo", "team", "enterprise"],
            "state-activity": "SHELVED", "state-success": "SHELVED", "state-failure": "SHELVED", "state-passed": "SHELVED",
            "tag-name": "ase-agent-lint", "tag-success": "ase-agent-lint", "tag-failure": "ase-agent-lint",
            "assign-name": "Lint", "assign-success": "none", "prompt-args": "{id}", "success-criterion": ["exit", "clean"],
        }),
    );
    let request = load(dir.path(), "adhoc -n lint --type request --prompt-skill s").unwrap();
    assert_values(
        &request,
        json!({
            "request-name": "lint", "request-done": "processed", "tag-name": "ase-agent-lint", "assign-failure": "previous",
            "prompt-args": "{id}: {prompt}", "success-criterion": ["clean", "changed"], "state-activity": null,
        }),
    );
    let line = "adhoc --prompt-text x --state-incoming PLANNED --state-activity IMPLEMENTING --state-success previous \
                --verdict-label V --state-verdict A=STALLED --state-verdict B=DRAFTED --tag-retry";
    assert_values(
        &load(dir.path(), line).unwrap(),
        json!({
            "lifecycle": ["enterprise"], "state-phase": "IMPLEMENTING", "verdict-allow": ["A", "B"], "tag-failure": "none",
        }),
    );
}

#[test]
fn each_part_merges_in_its_own_way() {
    let base = "
state: { incoming: OPEN }
serial: true
title: Base
tag: { require: [a, b], exclude: c, failure: none }
prompt: { skill: s, args: base }
params: { level: { default: 1.10, allow: [1.10, 007] }, other: True }
followup: [{ text: one }, { file: next.md }]
skills: [{ name: x, description: base, content: c }, { name: y, description: base, content: c }]
agents: [{ name: helper, maxTurns: 3, background: true }]";
    let derived = "
definition: lib/base.YML
serial: false
title: null
tag: { exclude: [], retry: true }
prompt-skill: t
params: { level: 007 }
skills: [{ name: x, description: derived, content: c }]";
    let dir = project(&[("lib/base.YML", base), ("lib/next.md", "two"), ("a.yaml", derived)]);

    let merged = load(dir.path(), "a --tag-require z --params other=a=b").unwrap();
    assert_values(
        &merged,
        json!({
            "serial": false, "title": "Base", "tag-require": ["z"], "tag-exclude": [], "tag-retry": true,
            "prompt-skill": "t", "prompt-args": "base", "params.level": "007", "params.other": "a=b",
            "followup.2.file": "next.md",
        }),
    );
    let skills: Vec<_> = merged.skills().iter().map(|skill| (&*skill.name, &*skill.description)).collect();
    assert_eq!(skills, [("y", "base"), ("x", "derived")]);
    assert_eq!((merged.subagents()[0].max_turns, merged.subagents()[0].background), (Some(3.0), Some(true)));
    let origins = ["title", "prompt-skill", "tag-require", "workdir"].map(|key| origin(&merged, key));
    assert_eq!(origins, [".ase/agents/lib/base.YML:4:1", ".ase/agents/a.yaml:6:1", "command line", "default"]);
    let files = ["a.yaml", "lib/base.YML", "lib/next.md"].map(|name| dir.path().join(".ase/agents").join(name));
    assert_eq!(merged.files(), files);

    let line = "a --prompt-text t --tag-failure ase-agent-a:bad --followup-skill k --followup-when 1 --followup-args '--x y' \
                --followup-when 2 --followup-text z --followup-session resume";
    assert_values(
        &load(dir.path(), line).unwrap(),
        json!({
            "prompt-skill": null, "prompt-args": null, "tag-retry": null, "params.other": "true",
            "followup.1.skill": "k", "followup.1.args": "--x y", "followup.1.when": ["1", "2"], "followup.1.session": null,
            "followup.2.text": "z", "followup.2.session": "resume", "followup.2.file": null,
        }),
    );
    assert!(faults(dir.path(), "a --params level=7")[0].contains("(expected one of: 1.10, 007)"));
}

#[test]
fn a_false_flag_displaces_nothing_and_an_empty_list_is_no_option() {
    let dir = project(&[
        ("a.yaml", "definition: builtin:rebooter\ntag-retry: false\nsuccess-criterion: []"),
        ("b.yaml", "definition: builtin:editor\nunclaimed: false\nstate: { verdict: [] }\nhooks:\nverdict:"),
    ]);
    assert_values(&load(dir.path(), "a").unwrap(), json!({ "tag-failure": "none", "success-criterion": [] }));
    assert_eq!(faults(dir.path(), "b"), [""; 0]);
}

#[test]
fn an_inherited_option_is_blamed_where_it_was_given() {
    let dir = project(&[("a.yaml", "definition: builtin:estimator\ntype: request")]);
    let found = faults(dir.path(), "a");
    assert!(found[0].starts_with("builtin:estimator-phase:5:1: option \"--unclaimed\": allowed only"), "{found:?}");
}

#[test]
fn chains_are_finite() {
    let dir = project(&[("a.yaml", "definition: b.yaml"), ("b.yaml", "definition: ../agents/a.yaml")]);
    let found = faults(dir.path(), "a");
    assert!(found[0].contains("cycle: .ase/agents/a.yaml → .ase/agents/b.yaml → "), "{found:?}");

    let files: Vec<_> = (0..100).map(|n| (format!("{n}.yaml"), format!("definition: {}.yaml", n + 1))).collect();
    let files = files.iter().map(|(name, text)| (name.as_str(), text.as_str()));
    let dir =
        project(&files.chain([("100.yaml", "{ type: request, request-name: a, prompt-text: x }")]).collect::<Vec<_>>());
    assert_eq!(faults(dir.path(), "1"), [""; 0]);
    assert!(faults(dir.path(), "0")[0].contains("more than 100 definitions"));
}

struct Only(Hook);

impl Hooks for Only {
    fn defines(&self, hook: Hook) -> bool {
        hook == self.0
    }
}

#[test]
fn hooks_in_rust_take_part_in_the_checks() {
    let check = |base: &str, overrides: Overrides, hook| {
        let options = LoadOptions { overrides, hooks: Some(Arc::new(Only(hook))), ..LoadOptions::default() };
        block_on(Definition::load(&Source::Adhoc(Some(base.into())), &options)).map_err(|error| error.to_string())
    };
    let none = Overrides::default;
    let implementer = check("builtin:implementer", none(), Hook::Ready).unwrap();
    assert_eq!(origin(&implementer, "hooks.passes"), "builtin:implementer-implement");
    assert_eq!(origin(&implementer, "hooks.ready"), "command line");

    check("builtin:editor", none().set("success-criterion", "verdict"), Hook::Verdict).unwrap();
    assert!(check("builtin:editor", none(), Hook::Passes).unwrap_err().contains("only for \"--type\" phase"));
    assert!(check("builtin:estimator", none(), Hook::Passes).unwrap_err().contains("not allowed with \"--unclaimed\""));

    check("builtin:estimator", none(), Hook::Start).unwrap();
    assert!(check("builtin:estimator", none(), Hook::Ready).unwrap_err().contains("without end"));
    check("builtin:estimator", none().set("tag-success", "none"), Hook::Ready).unwrap();

    let error = check("builtin:editor", none().flag("seriall").set("serial", "yes"), Hook::Start).unwrap_err();
    assert!(error.contains("did you mean \"serial\"?") && error.contains("true or false"), "{error}");
}

/// Options that no rule ties to others, each with two values.
fn independent_options() -> [(&'static str, [Value; 2]); 6] {
    [
        ("title", [json!("a: b"), json!("1.10")]),
        ("serial", [json!(true), json!(false)]),
        ("tag-require", [json!(["a", "b"]), json!([])]),
        ("prepare-run", [json!(["x"]), json!(["y", "x"])]),
        ("assign-name", [json!("ann"), json!("bob")]),
        ("finish-failure", [json!("a"), json!("b # c")]),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    /// Each layer has, for each option, a choice (one of the values, null or nothing) and whether it is nested.
    #[test]
    fn the_topmost_value_wins(layers in prop::collection::vec(prop::array::uniform6((0..4usize, any::<bool>())), 1..5)) {
        let (mut files, mut expected) = (Vec::new(), json!({}));
        for (number, choices) in layers.iter().enumerate() {
            let base = number.checked_sub(1).map_or("builtin:editor".to_owned(), |lower| format!("l{lower}.yaml"));
            let mut file = json!({ "definition": base });
            for ((key, values), (choice, is_nested)) in independent_options().into_iter().zip(choices) {
                if let Some(value) = values.get(*choice) {
                    expected[key] = value.clone();
                }
                let value = values.get(*choice).cloned().unwrap_or_default();
                match key.split_once('-') {
                    _ if *choice == 3 => {}
                    Some((group, field)) if *is_nested => file[group][field] = value,
                    _ => file[key] = value,
                }
            }
            files.push((format!("l{number}.yaml"), file.to_string()));
        }
        let dir = project(&files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect::<Vec<_>>());
        assert_values(&load(dir.path(), &format!("l{}", layers.len() - 1)).unwrap(), expected);
    }
}
