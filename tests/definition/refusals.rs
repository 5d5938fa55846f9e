//! Every rule: what breaks it gets exactly one fault, which names the option, and its near neighbours pass.

use super::{faults, load, project};

/// Options, the option that is blamed, and a part of the message. `PHASE`, `UNCLAIMED` and `REQUEST` are valid starts.
const REFUSED: &str = r#"
adhoc --prompt-text x                                | state-incoming    | is required
adhoc --prompt-text x --state-incoming ''            | state-incoming    | is required
adhoc --state-incoming OPEN                          | prompt-skill      | a prompt is required
PHASE -n 'a b'                                       | name              | a name of at most 64
PHASE -n ../x                                        | name              | a letter or digit first
PHASE -n relay                                       | name              | reserved
PHASE -n fleet                                       | name              | reserved
PHASE -n griller                                     | name              | another kind
qualifier -n adhoc                                   | name              | another kind
qualifier --mode jugde                               | mode              | (expected one of: judge, qualify); did you mean "judge"?
adhoc -D builtin:qualifier-jugde                     | definition        | builtin:integrator-rebase); did you mean "builtin:qualifier-judge"?
adhoc -D qualifier                                   | definition        | did you mean "builtin:qualifier"?
adhoc -D a.cts                                       | definition        | must end in one of
adhoc -D gone.yaml                                   | definition        | cannot read "gone.yaml"
PHASE --type Request                                 | type              | did you mean "request"?
PHASE --workdir sorce                                | workdir           | did you mean "source"?
PHASE --lifecycle Solo                               | lifecycle         | did you mean "solo"?
PHASE --lifecycle solo --lifecycle team              | state-incoming    | OPEN is no state of the lifecycle model "team"
PHASE --model 'S=a,s=b'                              | model             | unknown size "s"
PHASE --model 'S=a,S=b'                              | model             | given twice
PHASE --model 'S=a b'                                | model             | expected <size>=<model>
PHASE --model 'S=a,b'                                | model             | expected <size>=<model>
PHASE --params a=b                                   | params            | "a" is not declared
PHASE --params a                                     | params            | <name>=<value>
implementer --params lint=yes                        | params            | (whether to lint the changes afterwards): unknown value "yes"
implementer --params effortwait=false                | params            | did you mean "effort-wait"?

adhoc --prompt-text x --state-incoming OPNE          | state-incoming    | did you mean "OPEN"?
adhoc --prompt-text x --state-incoming previous      | state-incoming    | allowed only in
PHASE --state-incoming SHELVED                       | state-incoming    | several states need
PHASE --state-activity previous                      | state-activity    | allowed only in
PHASE --state-phase DONE                             | state-phase       | unknown state
PHASE --state-passed QUALIFIED                       | state-passed      | no lifecycle model has QUALIFIED
PHASE --state-success PLANNED                        | state-success     | no lifecycle model has PLANNED
PHASE --state-activity CLOSED                        | state-incoming    | OPEN cannot be reached from CLOSED
adhoc --prompt-text x --state-incoming CLOSED --state-activity OPEN       | state-incoming | OPEN cannot be reached from CLOSED
adhoc --prompt-text x --state-incoming IMPLEMENTED --state-failure STALLED | state-failure | model "team"
PHASE --state-verdict OK=CLOSED                      | state-verdict     | needs "--verdict-label" or the hook
PHASE --verdict-label V --state-verdict ok=closed    | state-verdict     | did you mean "OK=CLOSED"?
PHASE --verdict-label V --state-verdict OK           | state-verdict     | <VERDICT>=<STATE>
PHASE --verdict-label V --state-verdict OK=PREVIOUS  | state-verdict     | allowed only in
PHASE --verdict-label V --state-verdict OK=PLANNED   | state-verdict     | no lifecycle model has
PHASE --verdict-label V --state-verdict FAILED=OPEN  | state-verdict     | reserved
qualifier --state-verdict ACCEPT=QUALIFIED           | state-verdict     | not among those of "--verdict-allow"
PHASE --verdict-allow OK                             | verdict-allow     | needs "--verdict-label" or the hook
PHASE --verdict-label V --verdict-allow Ok           | verdict-allow     | did you mean "OK"?
PHASE --verdict-label V --verdict-allow ACTIVE       | verdict-allow     | reserved
PHASE --verdict-label ' '                            | verdict-label     | a label

PHASE --tag-name review                              | tag-name          | did you mean "ase-agent-review"?
PHASE --tag-name ase-agent-X                         | tag-name          | did you mean "ase-agent-x"?
PHASE --tag-name ase-agent-x:y                       | tag-name          | "ase-agent-" and a word
REQUEST --tag-name ase-agent-x                       | tag-name          | follows from its requests: "ase-agent-adhoc"
PHASE --tag-success ase-agent-other                  | tag-success       | would take the task again
PHASE --tag-success ase-agent-adhoc:active           | tag-success       | reserved
PHASE --tag-failure ase-agent-adhoc:Bad              | tag-failure       | lower-case
PHASE --tag-success none                             | tag-success       | without end
PHASE --tag-success none --state-activity SHELVED --state-success previous | tag-success | without end
PHASE --tag-success none --assign-success bob        | tag-success       | without end
rebooter --assign-success previous                   | tag-success       | without end
rebooter --assign-success rebooter                   | tag-success       | without end
UNCLAIMED --tag-success none                         | tag-success       | without end
implementer --tag-success none --state-success PLANNED | tag-success     | only if its own definition says
PHASE --tag-retry --tag-failure none                 | tag-retry         | not allowed together with "--tag-failure"
PHASE --tag-require a,b                              | tag-require       | one tag
PHASE --tag-exclude ''                               | tag-exclude       | one tag
PHASE --assign-name 'a b'                            | assign-name       | a name of
PHASE --assign-success _a                            | assign-success    | a name of
REQUEST --assign-failure ''                          | assign-failure    | a name of

REQUEST --request-name Lint                          | request-name      | lower-case
REQUEST --request-name a-running                     | request-name      | must not end in
REQUEST --request-name a-failed                      | request-name      | must not end in
REQUEST --request-name editor                        | request-name      | built-in agent kind
REQUEST -n my_agent                                  | name              | unless --request-name is given
REQUEST --request-done ''                            | request-done      | a word
PHASE --request-name a                               | request-name      | only for "--type" request
UNCLAIMED --request-done a                           | request-done      | only for "--type" request

PHASE --prompt-skill a                               | prompt-text       | not allowed together with "--prompt-skill"
PHASE --prompt-file a                                | prompt-file       | not allowed together with "--prompt-text"
PHASE --prompt-args a                                | prompt-args       | only with "--prompt-skill"
PHASE --prompt-text ' '                              | prompt-text       | a prompt
editor --prompt-skill /lint                          | prompt-skill      | did you mean "lint"?
editor --prompt-skill a:b:c                          | prompt-skill      | <plugin>:<skill>
editor --prompt-file gone.md                         | prompt-file       | cannot read "gone.md"
editor --prompt-args 'é {tilte}'                     | prompt-args       | (at position 3); did you mean "title"?
PHASE --prompt-text '{prompt}'                       | prompt-text       | only for the type "request"
PHASE --prompt-text '{?prompt:x}'                    | prompt-text       | only for the type "request"
PHASE --prompt-text '{?param:a:x}'                   | prompt-text       | "a" is not declared
PHASE --prompt-text '{key:1}'                        | prompt-text       | unknown placeholder
PHASE --prompt-text '{}'                             | prompt-text       | unknown placeholder
PHASE --prompt-text '{id'                            | prompt-text       | not closed
PHASE --prompt-text 'id}'                            | prompt-text       | closes nothing
PHASE --prompt-text '{?id:x}}'                       | prompt-text       | a conditional is not closed
PHASE --prompt-text '{?id}'                          | prompt-text       | lacks its ":"
PHASE --prompt-text '{?id:{?title:x}}'               | prompt-text       | inside another
PHASE --followup-args a                              | followup-args     | must come after
PHASE --followup-when a --followup-text b            | followup-when     | must come after
PHASE --followup-text a --followup-args b            | followup-args     | only with "--followup-skill"
PHASE --followup-skill a --followup-args b --followup-args c | followup-args | given twice
PHASE --followup-text a --followup-session resum     | followup-session  | did you mean "resume"?
PHASE --followup-text a --followup-when '{x}'        | followup-when     | unknown placeholder
PHASE --followup-skill 'a b'                         | followup-skill    | <plugin>:<skill>
PHASE --followup-file gone.md                        | followup-file     | cannot read

PHASE --prepare-run ' '                              | prepare-run       | a command
PHASE --finish-success ''                            | finish-success    | a command
PHASE --finish-failure ''                            | finish-failure    | a command
PHASE --finish-commit --workdir target               | finish-commit     | needs "--workdir" "changeset"
PHASE --success-criterion exti                       | success-criterion | did you mean "exit"?
PHASE --success-criterion changed                    | success-criterion | only for "--type" request
REQUEST --success-criterion status                   | success-criterion | only for "--type" phase
UNCLAIMED --success-criterion status                 | success-criterion | not allowed with "--unclaimed"
PHASE --success-criterion verdict                    | success-criterion | needs "--verdict-label"
PHASE --success-criterion attachment                 | success-criterion | needs "--attach-expect"
PHASE --success-match '(a'                           | success-match     | invalid regular expression
PHASE --attach-output agent                          | attach-output     | processing log
PHASE --attach-output 'a b'                          | attach-output     | a kind of
editor --attach-output edit                          | attach-output     | one more request
PHASE --attach-output a --attach-expect a            | attach-expect     | every job makes
PHASE --attach-output a --attach-expect 'Text/Plain;a' | attach-expect   | every job makes
PHASE --attach-expect 'text;a'                       | attach-expect     | a MIME type
PHASE --attach-skip 'text/plain;'                    | attach-skip       | a kind of
PHASE --attach-changeset a                           | attach-changeset  | "changeset" or "target"
UNCLAIMED --workdir changeset                        | workdir           | not allowed with "--unclaimed"
UNCLAIMED --workdir target                           | workdir           | not allowed with "--unclaimed"
"#;

const ACCEPTED: &str = r"
PHASE -n A_b-1 --state-incoming open --state-success Previous --serial --serial
PHASE --state-incoming SHELVED --state-activity OPEN
PHASE --tag-success none --state-success CLOSED
PHASE --tag-success none --attach-skip 'text/x-diff; draft'
PHASE --tag-success none --assign-required
PHASE --tag-success none --assign-required --assign-success bob
PHASE --tag-failure none --tag-success ase-agent-adhoc:done
PHASE --attach-output a --attach-expect 'text/markdown;a'
PHASE --success-match '(?<=a)b' --model ' XS=a , *=b '
PHASE --assign-name rebooter
adhoc --prompt-text x --state-incoming IMPLEMENTED --state-failure STALLED --lifecycle enterprise
UNCLAIMED --state-incoming PLANNED --lifecycle team --tag-retry --workdir changeset-read
REQUEST --request-name edit --tag-name ase-agent-editor --tag-require a:b --workdir target
rebooter --tag-retry
estimator --state-incoming DRAFTED
implementer --params effort-wait= --params lint=no --params lint=true
";

fn expand(line: &str) -> String {
    line.replace("UNCLAIMED", "PHASE --unclaimed")
        .replace("PHASE", "adhoc --state-incoming OPEN --prompt-text x")
        .replace("REQUEST", "adhoc --type request --prompt-text x")
}

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().filter(|line| !line.is_empty()).map(|line| line.split(" | ").map(str::trim).collect())
}

#[track_caller]
fn assert_none(wrong: impl Iterator<Item = String>) {
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// What is wrong with the refusal of a command line, if anything.
fn misjudged(line: &str, option: &str, part: &str) -> Option<String> {
    let found = faults(project(&[]).path(), &expand(line));
    let is_right =
        matches!(&found[..], [fault] if fault.contains(&format!("option \"--{option}\": ")) && fault.contains(part));
    (!is_right).then(|| format!("{line}: {found:#?}"))
}

#[test]
fn each_broken_rule_is_one_fault() {
    assert_none(rows(REFUSED).filter_map(|row| misjudged(row[0], row[1], row[2])));
}

#[test]
fn near_neighbours_pass() {
    let dir = project(&[]);
    assert_none(rows(ACCEPTED).flat_map(|row| faults(dir.path(), &expand(row[0]))));
}

#[test]
fn options_of_another_manner_of_working_are_refused() {
    let claiming = "state-activity state-success state-failure state-phase state-passed state-verdict";
    let claiming: Vec<_> = claiming.split(' ').map(|name| (name, "OPEN")).chain([("assign-required", "")]).collect();
    let phase = [("state-incoming", "OPEN"), ("tag-success", "none"), ("tag-failure", "none"), ("attach-skip", "a")];
    let for_request = claiming.iter().chain(&phase).chain(&[("unclaimed", ""), ("tag-retry", "")]);
    assert_none(
        for_request.filter_map(|(name, value)| misjudged(&format!("REQUEST --{name} {value}"), name, "only for")),
    );
    let unclaimed = claiming.iter().chain(&[("assign-success", "a"), ("assign-failure", "a")]);
    assert_none(
        unclaimed.filter_map(|(name, value)| misjudged(&format!("UNCLAIMED --{name} {value}"), name, "not allowed")),
    );
}

#[test]
fn lengths_count_utf16_units_after_collapsing() {
    let dir = project(&[]);
    for (option, limit) in [("title", 80), ("description", 600)] {
        let fitting = format!("  a  \n b{}", "x".repeat(limit - 3));
        assert_none(faults(dir.path(), &format!("editor --{option} '{fitting}'")).into_iter());
        let long = format!("editor --{option} x{}", "😀".repeat(limit / 2));
        assert_none(misjudged(&long, option, &format!("at most {limit}")).into_iter());
    }
    assert_none(misjudged(&format!("PHASE -n {}", "a".repeat(65)), "name", "at most 64").into_iter());
}

/// The second line of a file that extends the editor, the column of the fault, and a part of the message.
const REFUSED_IN_A_FILE: &str = r#"
tilte: a                                   | 1  | unknown key "tilte"; did you mean "title"?
Title: a                                   | 1  | did you mean "title"?
parallel: 2                                | 1  | belongs to a start
followup-text: a                           | 1  | follow-ups are a list
tag: { requires: a }                       | 8  | did you mean "require"?
prompt: hello                              | 9  | its keys are: skill, args, text, file
title: [a]                                 | 8  | option "--title": expected a single value, found a list
title: { a }                               | 8  | needs quotes
attach-output: true                        | 16 | found the boolean true
serial: yes                                | 9  | option "--serial": expected true or false
serial: "true"                             | 9  | without quotes
tag-require: [a, ~]                        | 18 | found no value
tag-require: [a, [b]]                      | 18 | found a list
lifecycle: []                              | 1  | at least one model
hooks: { ready: a }                        | 1  | a YAML file cannot have hooks
prompt: { text: "a {idd}" }                | 20 | did you mean "id"?
prompt: { text: a, skill: b }              | 11 | not allowed together
params: [a]                                | 9  | expected a mapping
params: { a: }                             | 11 | needs a default or a mapping
params: { 1a: x }                          | 11 | a letter first
params: { a-b: x, A_B: y }                 | 19 | share the variable ASE_AGENT_PARAM_A_B
params: { a: { defualt: x } }              | 16 | did you mean "default"?
params: { a: { required: 1, default: x } } | 26 | true or false
params: { a: { desc: d, required: true } } | 11 | the parameter "a" (d) needs a value
params: { a: { default: x, allow: y } }    | 25 | unknown value "x"
followup: { session: resume }              | 11 | needs "skill", "text" or "file"
followup: [{ skill: a, text: b }]          | 24 | not allowed together
followup: { txt: a }                       | 13 | did you mean "text"?
followup: [a]                              | 12 | must be a mapping
agents: { name: a }                        | 9  | key "agents": expected a list
agents: [{ name: a, denyTool: [Bash] }]    | 21 | did you mean "denyTools"?
agents: [{ name: a, maxTurns: many }]      | 31 | expected a number
agents: [{ name: a, isolation: remote }]   | 32 | worktree
agents: [{ name: a }, { name: a }]         | 31 | the name of an earlier one
agents: [[a]]                              | 10 | expected a sub-agent
skills: [{ name: a, content: b }]          | 10 | missing field "description"
skills: [{ name: a, description: b, content: c, files: [{ path: ../x, content: d }] }] | 65 | within its folder
definition: builtin:editor                 | 1  | given twice
"#;

#[test]
fn faults_in_a_file_name_their_place() {
    assert_none(rows(REFUSED_IN_A_FILE).filter_map(|row| {
        let dir = project(&[("a.yaml", &format!("definition: builtin:editor\n{}\n", row[0]))]);
        let (found, place) = (faults(dir.path(), "a"), format!(".ase/agents/a.yaml:2:{}: ", row[1]));
        let is_right = matches!(&found[..], [fault] if fault.starts_with(&place) && fault.contains(row[2]));
        (!is_right).then(|| format!("{}: {found:#?}", row[0]))
    }));
}

#[test]
fn files_that_hold_no_definition_are_refused() {
    for (text, part) in [("# nothing\n", "the file is empty"), ("- a\n", "found a list"), ("a: [\n", "a.yaml:")] {
        let found = faults(project(&[("a.yaml", text)]).path(), "a");
        assert!(matches!(&found[..], [fault] if fault.contains(part)), "{found:?}");
    }
}

#[test]
fn all_faults_are_shown_at_once() {
    let text = "\u{feff}state:\r\n  incomming: OPEN\r\ntag-name: ase-agent-a\r\ntag: { name: ase-agent-b }\r\nprompt-file: p.md\r\n";
    let dir = project(&[("a.yaml", text), ("p.md", "Look at {id}.\nThen é {titel}.\n")]);
    insta::assert_snapshot!(load(dir.path(), "a --workdir sauce").unwrap_err(), @r#"
    error: option "--workdir": unknown kind "sauce" (expected one of: project, source, changeset, changeset-read, target)
     |
     = help: did you mean "source"?

    error: option "--definition": unknown key of "state": "incomming" (expected one of: incoming, activity, success, failure, phase, passed, verdict)
     --> .ase/agents/a.yaml:2:3
      |
    2 |   incomming: OPEN
      |   ^^^^^^^^^
      |
      = help: did you mean "incoming"?

    error: option "--tag-name": given both flat and nested
     --> .ase/agents/a.yaml:4:8
      |
    4 | tag: { name: ase-agent-b }
      |        ^^^^

    error: option "--prompt-file": unknown placeholder "{titel}" (at position 22)
     --> .ase/agents/p.md:2:8
      |
    2 | Then é {titel}.
      |        ^^^^^^^
      |
      = help: did you mean "title"?
    "#);
}

#[test]
fn a_flood_of_faults_is_cut_short() {
    let keys: String = (0..20_000).map(|number| format!("key{number}: 1\n")).collect();
    let error = load(project(&[("a.yaml", &keys)]).path(), "a").unwrap_err();
    assert!(error.faults().len() < 110 && error.to_string().ends_with("only the first 100 faults are shown"));
    assert_none(
        misjudged(&format!("PHASE --success-match '{}'", "(".repeat(50_000)), "success-match", "invalid").into_iter(),
    );
}

#[test]
fn files_as_windows_saves_them_mean_the_same() {
    let yaml = "\u{feff}definition: builtin:editor\r\n\r\nprepare-run: |\r\n  a\r\n  b\r\nserial: TRUE\r\n";
    let definition = load(project(&[("a.yaml", yaml)]).path(), "a").unwrap();
    assert!(definition.is_serial());
    assert_eq!(super::value(&definition, "prepare-run")[0], "a\nb\n");
}
