//! Sub-agents and inline skills: the rules of each field, and what each tool is handed.

use ase_host::tool::{Finding, SubagentDefinition, ToolError};
use serde_json::{Value, json};

use super::*;

fn with(options: ToolOptions, agents: Value, skills: Value) -> ToolOptions {
    let (subagents, skills) = (serde_json::from_value(agents).unwrap(), serde_json::from_value(skills).unwrap());
    ToolOptions { subagents, skills, ..options }
}

/// An object with further fields.
fn extended(mut base: Value, fields: &Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

fn agent(fields: &Value) -> Value {
    extended(json!({ "name": "checker", "systemPrompt": "Check." }), fields)
}

fn style(fields: &Value) -> Value {
    extended(json!({ "name": "style", "description": "House style", "content": "Be brief." }), fields)
}

/// The fields that refuse the start, each with a `!`, or else those that are warned of.
fn judged(tool: &str, agents: Value, skills: Value) -> String {
    let options = with(options(tool), agents, skills);
    let general = tool::check(&options.subagents, &options.skills).warnings;
    let (findings, mark): (Vec<Finding>, _) = match tool::open(options) {
        Ok((_, warnings)) => ([general, warnings].concat(), ""),
        Err(ToolError::Refused(faults)) => (faults, "!"),
        Err(other) => panic!("{other}"),
    };
    findings.iter().map(|finding| format!("{mark}{}", finding.path[2..].join("."))).collect::<Vec<_>>().join(" ")
}

impl Rig {
    fn hand_over(&self, tool: &str, agents: Value, skills: Value, prompt: &Prompt) {
        assert_eq!(
            self.run(&*tool::open(with(self.options(tool), agents, skills)).unwrap().0, prompt).0,
            Exit::Code(0)
        );
    }
}

#[test]
fn restrictions_refuse_the_start_and_other_fields_get_one_warning() {
    for (fields, expected) in [
        (json!({ "allowTools": ["*"], "maxTurns": 0, "memory": false, "background": false }), ["", "", "", ""]),
        (json!({ "allowTools": ["Read"] }), ["", "", "!allowTools", "!allowTools"]),
        (json!({ "allowTools": ["Bash(git:*)"] }), ["!allowTools.0", "!allowTools.0", "!allowTools", "!allowTools"]),
        (json!({ "denyTools": ["Bash"] }), ["", "denyTools", "!denyTools", "!denyTools"]),
        (json!({ "denyTools": ["Bash(rm:*)"] }), ["denyTools", "denyTools", "!denyTools", "!denyTools"]),
        (json!({ "denyTools": ["Edit, Write"] }), ["!denyTools.0"; 4]),
        (json!({ "denyTools": ["Wirte"] }), ["!denyTools.0"; 4]),
        (
            json!({ "skills": [style(&json!({ "disallowedTools": ["Bsah(rm:*)"] }))] }),
            ["!skills.0.disallowedTools.0"; 4],
        ),
        (json!({ "allowTools": ["Raed", "Lookup"] }), ["allowTools.0", "allowTools.0", "!allowTools", "!allowTools"]),
        (json!({ "maxTurns": 3 }), ["", "!maxTurns", "!maxTurns", "!maxTurns"]),
        (json!({ "isolation": "worktree" }), ["", "!isolation", "!isolation", "!isolation"]),
        (json!({ "background": true }), ["", "background", "", "background"]),
        (json!({ "memory": "user" }), ["", "memory", "memory", "memory"]),
        (json!({ "memory": { "namespace": "x" } }), ["memory"; 4]),
        (json!({ "thinking": "off" }), ["thinking", "", "thinking", ""]),
        (json!({ "observer": "nobody", "observerMessage": "Hi." }), ["observer"; 4]),
        (json!({ "name": "a.b" }), ["", "", "!name", ""]),
        (json!({ "name": "../a" }), ["!name"; 4]),
        (json!({ "skills": [style(&json!({ "allowedTools": ["Read"] }))] }), {
            ["", "skills.0.allowedTools", "skills.0.allowedTools", "skills.0.allowedTools"]
        }),
        (json!({ "skills": [style(&json!({ "disallowedTools": ["Read"] }))] }), {
            ["", "!skills.0.disallowedTools", "!skills.0.disallowedTools", "!skills.0.disallowedTools"]
        }),
    ] {
        let found =
            ["claude", "copilot", "codex", "command"].map(|tool| judged(tool, json!([agent(&fields)]), json!([])));
        assert_eq!(found, expected, "{fields}");
    }
    let refused = tool::open(with(options("codex"), json!([agent(&json!({ "maxTurns": 3 }))]), json!([])));
    let message = "agents[0].maxTurns: sub-agent \"checker\" has maxTurns, a restriction that codex cannot enforce";
    assert_eq!(refused.err().unwrap().to_string(), message);
}

#[test]
fn names_are_unique_but_a_skill_may_be_shared() {
    let (plain, other) = (style(&json!({})), style(&json!({ "content": "Other." })));
    assert_eq!(judged("claude", json!([{ "name": "a" }, { "name": "A" }]), json!([])), "!name");
    assert_eq!(judged("claude", json!([]), json!([plain, plain])), "!name");
    assert_eq!(judged("claude", json!([{ "name": "a", "skills": [plain] }]), json!([plain])), "");
    assert_eq!(judged("claude", json!([{ "name": "a", "skills": [other] }]), json!([plain])), "!skills.0.name");
}

#[test]
fn files_stay_within_their_folder() {
    let judge = |paths: &[&str]| {
        let files = Vec::from_iter(paths.iter().map(|path| json!({ "path": path, "content": "" })));
        judged("claude", json!([]), json!([style(&json!({ "files": files }))]))
    };
    assert_eq!(judge(&["a", "./b/c", "b/../d", "b//e"]), "");
    for path in ["../a", "a/../../b", "/etc/a", "", ".", "a/", "a/..", "..\\a", "a\nb", "skill.md", "SKILL.md/a"] {
        assert_eq!(judge(&[path]), "!files.0.path", "{path:?}");
    }
    for paths in [["a", "./A"], ["a", "a/b"], ["a/b", "a"]] {
        assert_eq!(judge(&paths), "!files.1.path", "{paths:?}");
    }
}

#[test]
fn inert_rules_are_announced() {
    let is_inert =
        |field: &str, entry: &str| !judged("claude", json!([]), json!([style(&json!({ field: [entry] }))])).is_empty();
    for entry in ["Read", "mcp__a", "mcp__a__*", "mcp__a__get_*", "mcp__a__get", "Bash(git:*)", "Read(//a/b/**)"] {
        assert!(!is_inert("allowedTools", entry) && !is_inert("disallowedTools", entry), "{entry}");
    }
    for entry in ["*", "mcp__*", "WebFetch(domain:example.com)", "Bash(", "--flag"] {
        assert!(is_inert("allowedTools", entry) && is_inert("disallowedTools", entry), "{entry}");
    }
    for entry in ["Write(//a/**)", "Read(*.env)"] {
        assert!(is_inert("allowedTools", entry) && !is_inert("disallowedTools", entry), "{entry}");
    }
}

#[test]
fn scalars_may_come_as_typed_and_unknown_fields_are_refused() {
    let read = |fields| serde_json::from_value::<SubagentDefinition>(agent(&fields)).map_err(|error| error.to_string());
    let typed = read(json!({ "maxTurns": "5", "background": "True", "model": { "id": "big" }, "denyTools": null }));
    assert_eq!(typed, read(json!({ "maxTurns": 5, "background": true, "model": "big" })));
    assert_eq!(read(json!({ "maxTurns": ".inf" })).unwrap().max_turns, Some(f64::INFINITY));
    assert_eq!(read(json!({ "maxTurns": "many" })).unwrap_err(), "expected a number, found \"many\"");
    assert!(read(json!({ "denyTool": ["Bash"] })).unwrap_err().contains("unknown field `denyTool`"));
}

#[test]
fn claude_gets_each_field() {
    let rig = Rig::new();
    let agents = json!([
        {
            "name": "full", "whenToUse": "Long.", "whenToUseLean": "Short.", "systemPrompt": "Check.",
            "allowTools": ["Read", "Agent"], "denyTools": ["Task"], "model": "big", "thinking": "minimal",
            "skills": [style(&json!({ "disallowedTools": ["*", "web_fetch"] }))], "maxTurns": 2.5, "background": true,
            "isolation": "worktree", "memory": { "scope": "user" }, "observer": "bare", "observerMessage": "Look.",
        },
        { "name": "bare", "allowTools": ["*"], "maxTurns": -1, "observer": "full", "observerMessage": " " },
        {
            "name": "watched", "systemPrompt": "Work.", "denyTools": ["*"],
            "observer": "bare", "observerMessage": "Look.",
        },
    ]);
    rig.hand_over("claude", agents, json!([]), &text("Go."));
    assert!(rig.args().starts_with("--agents PACK/agents.json --plugin-dir PACK "));
    assert!(rig.args().contains(" --allowedTools Skill(run:style) -p "));
    let expected = json!({
        "full": {
            "description": "Short.",
            "prompt": "Check.\n\nYou cannot save memories: nothing that you note outlasts this run.",
            "tools": ["Read", "Agent"], "disallowedTools": ["Task", "WebFetch", "Agent", "Write", "Edit"],
            "skills": ["run:style"], "model": "big", "effort": "low", "maxTurns": 2, "memory": "user",
            "background": true, "isolation": "worktree",
        },
        "bare": { "description": "bare", "prompt": "Carry out the task that you are given, and report the result." },
        "watched": {
            "description": "watched", "prompt": "Work.", "tools": [], "observer": "bare", "observerMessage": "Look.",
        },
    });
    assert_eq!(rig.recorded("pack/agents.json").parse::<Value>().unwrap(), expected);
}

#[test]
fn copilot_gets_the_allowed_tools_less_the_denied() {
    let rig = Rig::new();
    for (allowed, denied, tools) in [
        (json!(["Read", "Bash", "Agent"]), json!(["Task"]), r#"["Read","Bash"]"#),
        (json!(["Edit", "Write", "view"]), json!(["Write"]), r#"["Read"]"#),
        (json!(["Edit", "Write"]), json!(["Edit"]), r#"["create"]"#),
        (json!(["Bash", "Grep"]), json!(["Bash(rm:*)"]), r#"["Grep"]"#),
        (json!(["mcp__a", "mcp__b__x", "mcp__c__x"]), json!(["mcp__a__drop", "mcp__b"]), r#"["c/x"]"#),
        (json!(["*"]), json!(["*"]), "[]"),
        (
            json!(null),
            json!(["Edit", "Write", "Bash", "web", "Agent"]),
            r#"["Read","Grep","Glob","Skill","TodoWrite"]"#,
        ),
    ] {
        let agents = json!([agent(&json!({ "allowTools": allowed, "denyTools": denied }))]);
        rig.hand_over("copilot", agents, json!([]), &text("Go."));
        let file = rig.recorded("pack/agents/checker.md");
        assert!(file.contains(&format!("\ntools: {tools}\n")), "{allowed} - {denied}: {file}");
    }
}

#[test]
fn codex_gets_roles_and_a_list_of_skills() {
    let rig = Rig::new();
    let fields =
        json!({ "whenToUse": "Say \"it's\".", "model": "big", "thinking": "high", "skills": [style(&json!({}))] });
    rig.hand_over("codex", json!([agent(&fields)]), json!([style(&json!({}))]), &text("Go."));
    let settings: toml::Table = rig
        .recorded("args")
        .lines()
        .filter(|arg| arg.starts_with("agents."))
        .collect::<Vec<_>>()
        .join("\n")
        .parse()
        .unwrap();
    let role = json!({ "description": "Say \"it's\".", "config_file": "PACK/agents/checker.toml" });
    assert_eq!(json!(settings), json!({ "agents": { "checker": role } }));
    let instructions =
        "Check.\n\n<skill name=\"style\">\nBase directory for this skill: PACK/skills/style\n\nBe brief.\n</skill>";
    assert_eq!(
        json!(rig.recorded("pack/agents/checker.toml").parse::<toml::Table>().unwrap()),
        json!({ "developer_instructions": instructions, "model": "big", "model_reasoning_effort": "high" })
    );
    assert!(rig.recorded("prompt").ends_with("\n- style: House style (PACK/skills/style/SKILL.md)\n</skills>"));
}

#[test]
fn the_prompt_can_name_an_inline_skill_and_task_text_stays_outside_it() {
    let rig = Rig::new();
    let files = json!([{ "path": "ref/a.md", "content": "In ${CLAUDE_PLUGIN_ROOT}." }]);
    let skills =
        json!([style(&json!({ "name": "ase-own", "content": "See ${SKILL_ROOT} for $ARGUMENTS.", "files": files }))]);
    for tool in ["claude", "copilot", "codex", "command"] {
        rig.hand_over(tool, json!([agent(&json!({}))]), skills.clone(), &skill("ase-own", "TASKTEXT ${SKILL_ROOT}"));
        let files = match tool {
            "command" => "## Attachments\n\n### ref/a.md\n\nIn PACK/skills/ase-own.",
            _ => "Files of this skill, in PACK/skills/ase-own:\n- ref/a.md",
        };
        let expected = format!(
            "<skill name=\"ase-own\">\nBase directory for this skill: PACK/skills/ase-own\n\n\
             See PACK/skills/ase-own for $ARGUMENTS.\n\n{files}\n</skill>\n\n\
             Follow the skill \"ase-own\" above, with these arguments: TASKTEXT ${{SKILL_ROOT}}"
        );
        assert_eq!(rig.recorded("prompt"), expected);
        assert_eq!(rig.recorded("pack/skills/ase-own/ref/a.md"), "In PACK/skills/ase-own.");
        assert_eq!(rig.sandbox.sh("grep -rl TASKTEXT ../pack ../args || true"), "");
        assert!(rig.recorded("mode").starts_with("drwx------"));
        assert_eq!(rig.sandbox.sh("ls -A ../tmp; ls -A"), ".ase\n.git");
    }
    assert!(rig.recorded("env").contains("ASE_PLUGIN_DIR=PACK\n"));
}

#[test]
fn claude_applies_the_rules_of_a_skill_and_takes_its_body_as_text() {
    let rig = Rig::new();
    let fields = json!({
        "description": "a --- b", "content": "awk $1 $ARGUMENTS $HOME !`date`",
        "allowedTools": ["Bash(git log:*)", "Write(//a)"], "disallowedTools": ["edit", "*"],
    });
    rig.hand_over("claude", json!([]), json!([style(&fields)]), &skill("style", ""));
    assert!(rig.args().contains("--allowedTools Skill(run:style) Bash(git log:*) -p "));
    assert!(rig.args().contains("--disallowedTools AskUserQuestion Edit --"));
    let expected = r#"---
name: "style"
description: "a -\u002d- b"
allowed-tools: ["Bash(git log:*)"]
disallowed-tools: ["Edit"]
---
awk \$1 \$ARGUMENTS $HOME \!`date`
"#;
    assert_eq!(rig.recorded("pack/skills/style/SKILL.md"), expected);

    rig.hand_over("claude", json!([]), json!([style(&json!({ "allowedTools": ["Read", "*"] }))]), &skill("style", ""));
    assert!(!rig.args().contains("--allowedTools"));
}

#[test]
fn files_are_delivered_inline_up_to_a_cap_where_they_cannot_be_opened() {
    let rig = Rig::new();
    let file = |path, content: &str| json!({ "path": path, "content": content });
    let files = json!([file("a", "${SKILL_ROOT}"), file("b", &"ü".repeat(50_000)), file("c", "last")]);
    rig.hand_over("copilot", json!([]), json!([style(&json!({ "baseDir": "/base", "files": files }))]), &text("Go."));
    let body = rig.recorded("pack/skills/style/SKILL.md");
    assert!(
        body.contains("---\nBase directory for this skill: /base\n\nBe brief.\n\n## Attachments\n\n### a\n\n/base\n")
    );
    assert_eq!(body.matches('ü').count(), 49_995);
    assert!(
        body.contains("[5 of 50000 characters left out") && body.contains("### c\n\n\n[4 of 4 characters left out")
    );

    let blind = json!({ "allowTools": [], "skills": [style(&json!({ "files": [file("a", "Text.")] }))] });
    rig.hand_over("claude", json!([agent(&blind)]), json!([]), &text("Go."));
    assert!(rig.recorded("pack/skills/style/SKILL.md").ends_with("### a\n\nText.\n"));
}

#[test]
fn a_follow_up_finds_the_skills_where_they_were() {
    let rig = Rig::new();
    let tool = tool::open(with(rig.options("claude"), json!([]), json!([style(&json!({}))]))).unwrap().0;
    let [first, second] = [(); 2].map(|()| (rig.run(&*tool, &text("Go.")), rig.sandbox.read("../args")));
    assert_eq!(first, second);
}
