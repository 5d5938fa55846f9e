//! Finding kinds, and who their agents are.

use ase_host::definition::{KindOrigin, Kinds};
use serde_json::json;

use super::{faults, load, project, value};

#[test]
fn the_project_shadows_the_user_and_both_the_built_in_kinds() {
    let names = ["qualifier.mjs", "a.cjs", "a.YAML", "a.mts", "my agent.yaml", "fleet.yml", "adhoc.js"];
    let ignored = ["notes.md", "tsconfig.json", "env.d.ts", "b.cts", "folder.ts/c.yaml"];
    let dir = project(&names.iter().chain(&ignored).map(|name| (*name, "throw 1")).collect::<Vec<_>>());
    let user = project(&[("qualifier.yaml", ""), ("mine.yaml", "")]);
    let kinds = Kinds::discover(Some(dir.path()), Some(&user.path().join(".ase")));

    let own: Vec<_> =
        kinds.iter().filter_map(|kind| Some((kind.origin, kind.file.as_ref()?.file_name()?.to_str()?))).collect();
    assert_eq!(
        own,
        [(KindOrigin::Project, "a.YAML"), (KindOrigin::Project, "qualifier.mjs"), (KindOrigin::User, "mine.yaml")]
    );
    let qualifier = kinds.get("qualifier").unwrap();
    assert_eq!(
        qualifier.shadows.iter().map(|kind| kind.origin).collect::<Vec<_>>(),
        [KindOrigin::User, KindOrigin::Builtin]
    );
    assert!(qualifier.arguments().iter().all(|flag| !["mode", "definition"].contains(&flag.get_id().as_str())));

    let skipped = ["a.mts", "a.cjs", "adhoc.js", "fleet.yml", "my agent.yaml"];
    assert_eq!(kinds.warnings().len(), skipped.len(), "{:#?}", kinds.warnings());
    for (warning, name) in kinds.warnings().iter().zip(skipped) {
        assert!(warning.contains(&format!("/{name}\": ")), "{warning}");
    }
    assert!(kinds.check_name("a", "mine").is_err() && kinds.check_name("mine", "mine").is_ok());
}

#[test]
fn built_in_kinds_have_their_modes_and_flags() {
    let describe = |kind: &ase_host::definition::Kind| {
        let has_mode = kind.arguments().iter().any(|flag| flag.get_id() == "mode");
        format!("{} {} mode={has_mode} repo={}\n", kind.name, kind.modes().join(","), kind.has_checkout())
    };
    insta::assert_snapshot!(Kinds::default().iter().map(describe).collect::<String>(), @r"
    rebooter reboot mode=false repo=false
    condenser condense mode=false repo=false
    griller grill mode=false repo=false
    researcher phase,request mode=true repo=true
    estimator phase,request mode=true repo=false
    editor edit mode=false repo=true
    implementer implement,draft mode=true repo=true
    qualifier judge,qualify mode=true repo=true
    integrator squash,merge,rebase mode=true repo=true
    adhoc  mode=false repo=true
    ");
}

#[test]
fn identity_depends_on_how_a_definition_is_started() {
    let dir = project(&[("judge.yaml", "definition: builtin:qualifier")]);
    let identity = |line| json!(load(dir.path(), line).unwrap().agent());
    let agent = |name, kind, mode, tag| json!({ "name": name, "kind": kind, "mode": mode, "tag": tag });
    let tag = "ase-agent-qualifier";
    assert_eq!(identity("qualifier -m qualify --assign-name x"), agent("qualifier", "qualifier", "qualify", tag));
    assert_eq!(identity("judge --assign-name x"), agent("judge", "judge", "x", tag));
    assert_eq!(identity("adhoc -n r -D builtin:qualifier-qualify"), agent("r", "adhoc", "r", tag));
    assert_eq!(identity("rebooter -n Two"), agent("Two", "rebooter", "reboot", "ase-agent-two"));
    assert_eq!(identity("editor"), agent("editor", "editor", "edit", "ase-agent-editor"));
    assert!(faults(dir.path(), "qualifier -n judge")[0].contains("another kind"));
}

#[test]
fn built_in_definitions_that_extend_others_say_what_they_should() {
    let dir = project(&[]);
    for (line, key, expected) in [
        ("rebooter", "success-criterion", json!(["status"])),
        ("griller", "success-criterion", json!(["exit", "clean"])),
        ("griller", "assign-required", json!(true)),
        ("researcher", "workdir", json!("source")),
        ("researcher", "tag-failure", json!("none")),
        ("qualifier", "state-verdict", json!(null)),
        ("qualifier -m qualify", "state-verdict", json!(["APPROVE=QUALIFIED", "REJECT=DECLINED"])),
        ("integrator -m rebase", "serial", json!(true)),
        ("integrator -m merge", "success-match", json!([r"status:\W*plan integrated\b"])),
        ("implementer -m draft", "params.lint", json!(null)),
    ] {
        assert_eq!(value(&load(dir.path(), line).unwrap(), key), expected, "{line}: {key}");
    }
}
