//! The program as a whole: help, usage errors, generated files, and the commands that it hands on.

use crate::support::{Finished, Sandbox};

const DEFINITION: &str = "state: { incoming: OPEN }\nprompt: { text: Hello }\n";

#[test]
fn usage_errors_exit_with_1_and_help_with_0() {
    let sandbox = Sandbox::new();
    for command in
        ["", "agent", "agent adhoc", "agent adhoc strat", "agent adhoc start --nope", "-l loud agent", "nope"]
    {
        let finished = sandbox.ase(command).failure();
        assert!(finished.stdout.is_empty() && !finished.stderr.is_empty(), "{command}");
    }
    sandbox.ase("agent implementor start").failure().says("did you mean \"implementer\"?");
    sandbox.ase("agent start").failure().says("ase agent <kind> start");
    sandbox.ase("--version").success().says(env!("CARGO_PKG_VERSION"));
    for command in
        ["agent adhoc start -h", "agent adhoc help start", "agent help adhoc start", "help agent adhoc start"]
    {
        sandbox.ase(command).success().says("--state-incoming").says("-D, --definition").says("-p, --parallel");
    }
    sandbox.ase("agent implementer start --help").success().says("-m, --mode");
}

#[test]
fn the_help_lists_kinds_by_their_origin() {
    let sandbox = Sandbox::new();
    sandbox.write(".ase/agents/ours.yaml", DEFINITION);
    sandbox.write("../home/settings/agents/mine.mts", "throw new Error('never run')");
    let mut command = sandbox.ase_command("agent --help");
    let help = Finished::of(command.env("ASE_CONFIG_DIR", sandbox.home.join("settings"))).success().stdout;
    let order = ["  fleet ", "Kinds of this project", "  ours ", "Kinds of yours", "  mine ", "Built-in", "  adhoc "];
    assert!(order.map(|text| help.find(text).unwrap_or_else(|| panic!("{text} in {help}"))).is_sorted(), "{help}");
}

#[test]
fn our_commands_reserve_no_kind_names() {
    let sandbox = Sandbox::new();
    for name in ["list", "init", "ps", "help", "start"] {
        sandbox.write(format!(".ase/agents/{name}.yaml"), DEFINITION);
        sandbox
            .ase(&format!("agent {name} start -fo --tool-command cat"))
            .success()
            .says(&format!("{name}: observing"));
    }
    sandbox.ase("agent list").success().says("implementer");
    sandbox.write(".ase/agents/fleet.yaml", DEFINITION);
    sandbox.ase("agent list status").failure().says("[WARNING]: skipped the definition file");
}

#[test]
fn unknown_commands_go_to_the_next_program_of_our_name() {
    let sandbox = Sandbox::new();
    sandbox.program("upstream", r#"if [ "$1" = mcp ]; then exec ase service "$2"; fi; printf '<%s>' "$@"; exit 7"#);
    sandbox.sh("mkdir ../other; mv ../bin/upstream ../other/ase");
    let path = format!("{0}/bin:{0}/other", sandbox.base.display());
    let run = |command| Finished::of(sandbox.ase_command(command).env("PATH", &path));
    for (command, seen) in [
        ("hook 'a b' --help", "<hook><a b><--help>"),
        ("task board -x", "<task><board><-x>"),
        ("-l debug --log-file - setup", "<-l><debug><--log-file><-><setup>"),
        ("mcp start", "<service><start>"),
    ] {
        let finished = run(command);
        assert_eq!((finished.code, finished.stdout.as_str()), (Some(7), seen));
    }
    run("agent nope start").failure().says("unknown kind");
    run("task list --nope").failure().says("--nope");
}

#[test]
fn two_copies_hand_no_command_back_and_forth() {
    let sandbox = Sandbox::new();
    // A hard link has a path of its own, as a copy has. The wrapper hides whose it is.
    let copy = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    std::fs::hard_link(env!("CARGO_BIN_EXE_ase"), copy.path().join("ase")).unwrap();
    sandbox.program("wrapper", &format!("echo wrapped; '{}' \"$@\"", env!("CARGO_BIN_EXE_ase")));
    sandbox.sh("mkdir ../other; mv ../bin/wrapper ../other/ase");
    let path = format!("{0}/other:{1}:{0}/bin", sandbox.base.display(), copy.path().display());
    let finished = Finished::of(sandbox.ase_command("mcp").env("PATH", path));
    assert_eq!(finished.failure().says("unrecognized subcommand 'mcp'").stdout, "wrapped\n");
}

#[test]
fn completions_know_kinds_and_options() {
    let sandbox = Sandbox::new();
    sandbox.write(".ase/agents/my-reviewer.yaml", DEFINITION);
    let complete = |words: &str, last: &str| {
        let script = format!(
            "eval \"$(ase completions bash)\"; COMP_WORDS=(ase {words} {last}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _ase ase {last} \"${{COMP_WORDS[COMP_CWORD - 1]}}\"; echo \"${{COMPREPLY[@]}}\""
        );
        Finished::of(sandbox.command("bash").args(["-c", &script])).success().stdout
    };
    assert_eq!(complete("agent", "my"), "my-reviewer\n");
    assert_eq!(complete("agent my-reviewer start", "--state-inc"), "--state-incoming\n");
    assert_eq!(complete("agent fleet", "ini"), "init\n");
    assert_eq!(complete("agent adhoc start --tool", "co"), "codex copilot\n");
    assert_eq!(complete("agent adhoc start --workdir", "so"), "source\n");
    assert_eq!(complete("agent adhoc start --state-incoming", "OP"), "OPEN\n");
    assert_eq!(complete("agent init x --from", "builtin:gr"), "builtin:griller-grill\n");
    for shell in ["zsh", "fish"] {
        sandbox.ase(&format!("completions {shell}")).success().says("my-reviewer");
    }
}

#[test]
fn each_command_has_a_manual_page() {
    let sandbox = Sandbox::new();
    sandbox.ase("manpages man1").success();
    assert!(sandbox.read("man1/ase-agent-adhoc-start.1").contains(r"state\-incoming"));
    assert!(sandbox.read("man1/ase-agent-relay.1").contains("Run the server that agents report to"));
    assert!(
        ["ase", "ase-agent-fleet-start", "ase-task-list"].iter().all(|page| sandbox.exists(format!("man1/{page}.1")))
    );
}
