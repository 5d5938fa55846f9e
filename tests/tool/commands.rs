//! What a program is started with, and how it ends.

use ase_host::tool::Budget;

use super::*;

const CLAUDE: &str = "-p --output-format stream-json --verbose --disallowedTools AskUserQuestion \
                      --permission-mode auto --permission-prompts none";
const COPILOT: &str = "--allow-all-tools --no-ask-user --no-color --output-format json";
const CODEX: &str = "--json --approve-for-me --color never";

#[test]
fn the_prompt_goes_to_the_standard_input_whatever_it_holds() {
    let rig = Rig::new();
    let prompt = format!("--help $(touch pwned) {}", "x".repeat(300_000));
    for (name, args) in [
        ("claude", format!("--max-budget-usd 20 {CLAUDE}")),
        ("copilot", format!("--max-ai-credits 2000 {COPILOT}")),
        ("codex", format!("exec {CODEX} -")),
        ("command", String::new()),
    ] {
        assert_eq!(rig.run(&*rig.open(name), &text(&prompt)), (Exit::Code(0), vec![]));
        assert_eq!(rig.args(), args);
        assert!(rig.recorded("prompt") == prompt && !rig.sandbox.exists("pwned"));
        assert!(rig.recorded("env").contains("ASE_HEADLESS=true\n"));
        assert!(!rig.sandbox.exists("../pack"));
    }
}

#[test]
fn directories_model_budget_and_session_are_passed_on() {
    let rig = Rig::new();
    let granted = ["/a".into(), rig.sandbox.root.clone(), "/b".into(), "/a".into()];
    let common = "--add-dir /a --add-dir /b --model big";
    for (name, budget, args) in [
        ("claude", Budget::Usd(2.5), format!("{common} --max-budget-usd 2.5 --resume S {CLAUDE}")),
        ("claude", Budget::Unlimited, format!("{common} --resume S {CLAUDE}")),
        ("copilot", Budget::Usd(0.55), format!("{common} --max-ai-credits 55 --resume=S {COPILOT}")),
        ("copilot", Budget::Usd(0.291), format!("{common} --max-ai-credits 30 --resume=S {COPILOT}")),
        ("codex", Budget::Unset, format!("exec {common} {CODEX} resume S -")),
        ("command", Budget::Usd(3.0), String::new()),
    ] {
        let tool = tool::open(ToolOptions { budget, ..rig.options(name) }).unwrap().0;
        rig.run_with(&*tool, &text("Go."), |it| (it.granted, it.model, it.resume) = (&granted, Some("big"), Some("S")));
        assert_eq!(rig.args(), args);
    }
    for variable in ["ASE_TASK_ID=T-1\n", "ASE_MODEL=big\n", "ASE_BUDGET_USD=3\n", "ASE_ADD_DIRS=/a\n/b\n"] {
        assert!(rig.recorded("env").contains(variable), "{variable}");
    }
}

#[test]
fn a_command_does_not_see_the_values_of_an_outer_job() {
    let rig = Rig::new();
    let environment = rig.sandbox.environment().with("ASE_MODEL", "outer");
    rig.run(&*tool::open(ToolOptions { environment, ..rig.options("command") }).unwrap().0, &text("Go."));
    assert!(!rig.recorded("env").contains("ASE_MODEL") && !rig.recorded("env").contains("ASE_BUDGET_USD"));
}

#[test]
fn codex_works_in_a_project_without_git() {
    let rig = Rig::new();
    rig.sandbox.sh("rm .git/HEAD");
    rig.run(&*rig.open("codex"), &text("Go."));
    assert_eq!(rig.args(), format!("exec --skip-git-repo-check {CODEX} -"));
}

#[test]
fn each_tool_has_its_way_to_invoke_a_skill() {
    let rig = Rig::new();
    for (name, skill_name, args, prompt) in [
        ("claude", "ase-task-review", "T-1", "/ase:ase-task-review T-1"),
        ("claude", "ase-x:y", "", "/ase-x:y"),
        ("claude", "own", "a  b", "/own a  b"),
        ("copilot", "ase-task-review", "T-1", "/ase-task-review T-1"),
        ("codex", "ase-task-review", "T-1", "$ase-task-review T-1"),
        ("command", "own", "", "/own"),
    ] {
        rig.run(&*rig.open(name), &skill(skill_name, args));
        assert_eq!(rig.recorded("prompt"), prompt);
    }
}

#[test]
fn describing_needs_no_program() {
    let (task, prompt, cancel) = ("T-1".parse().unwrap(), skill("own", "a\n$(b) `c`"), CancellationToken::new());
    let mut invocation = Invocation::new(&task, &prompt, "/".as_ref(), Duration::MAX, &cancel);
    invocation.model = Some("a b");
    let described = tool::open(options("copilot")).unwrap().0.describe(&invocation);
    assert_eq!(described, format!(r#"copilot --model 'a b' --max-ai-credits 2000 {COPILOT} <<< "/own a \$(b) \`c\`""#));
}

#[test]
fn bad_options_are_refused() {
    let nowhere = ase_host::Environment::default().with("PATH", "/absent");
    for (options, message) in [
        (ToolOptions { must_exist: true, environment: nowhere, ..options("codex") }, "\"codex\" not found in $PATH"),
        (ToolOptions { budget: Budget::Unlimited, ..options("codex") }, "--budget cannot be used with codex"),
        (ToolOptions { budget: Budget::Usd(0.29), ..options("copilot") }, "--budget 0.29 is too low for copilot"),
        (ToolOptions { choice: ToolChoice::Command(" ".into()), ..options("") }, "--tool-command is empty"),
    ] {
        assert!(tool::open(options).err().unwrap().to_string().contains(message), "{message}");
    }
}

#[test]
fn budgets_are_read_as_people_type_them() {
    for (typed, shown) in [("5", "$5"), (" 2.50 ", "$2.5"), ("None", "none"), ("0.0", "none")] {
        assert_eq!(typed.parse::<Budget>().unwrap().to_string(), shown);
    }
    for typed in ["", "-1", "1e3", "inf", "$5", "2,50", ".5", "1.2.3"] {
        assert!(typed.parse::<Budget>().is_err(), "{typed}");
    }
}

#[test]
fn the_standard_error_is_output_too() {
    let rig = Rig::new();
    rig.sandbox.write("../script", r"printf '\033[31munknown option\033[0m' >&2; exit 2");
    let expected = (Exit::Code(2), vec![ToolEvent::Output("unknown option".into())]);
    assert_eq!(rig.run(&*rig.open("claude"), &text("Go.")), expected);
}

#[test]
fn a_cancelled_tool_has_its_say_and_has_not_failed() {
    let rig = Rig::new();
    let script = r#"bye() { echo '{"type":"abort"}'; echo bye; exit 0; }; trap bye TERM
        sh -c 'echo cancel me; exec sleep 600' & wait"#;
    rig.sandbox.write("../script", script);
    let said = ["cancel me", "bye"].map(|line| ToolEvent::Output(line.into()));
    assert_eq!(rig.run(&*rig.open("copilot"), &text("Go.")), (Exit::Cancelled, said.into()));
}

#[test]
fn a_tool_that_runs_too_long_is_ended() {
    let rig = Rig::new();
    rig.sandbox.write("../script", "sleep 600");
    let (exit, _) = rig.run_with(&*rig.open("codex"), &text("Go."), |it| it.timeout = Duration::from_millis(100));
    assert_eq!(exit, Exit::TimedOut);
}
