//! `ase agent <kind> start|restart|status|log|stop`, as the manual describes them.

use std::io::Read;
use std::process::Stdio;

use nix::sys::signal::Signal;

use crate::support::daemons::{Daemons, command_line, is_running, send};
use crate::support::{Finished, Running, Sandbox, eventually};

const OPEN: &str = "--state-incoming OPEN --prompt-text 'Do {id}'";

/// A project with the kind `worker`, and a `claude` that succeeds.
fn project() -> Daemons {
    let sandbox = Sandbox::new();
    sandbox.program("claude", "cat >/dev/null");
    sandbox
        .write(".ase/agents/worker.yaml", "state: { incoming: OPEN, success: CLOSED }\nprompt: { text: 'Do {id}' }\n");
    Daemons(sandbox)
}

#[test]
fn an_agent_is_started_inspected_and_stopped() {
    let project = project();
    assert_eq!(project.ase("agent worker status").failure().stdout, "agent worker: not running\n");
    project.ase("agent worker stop").success().says("agent worker: not running");
    project.ase("agent worker log").success().says("no log file");

    project.ase("agent worker start --tool-command cat").success().says("agent worker: started (pid ");
    let pid = project.pid("worker");
    assert!(project.read(".ase/agent/worker.yaml").contains("kind: worker"));
    assert_eq!(project.ase("agent worker status").success().stdout, format!("agent worker: running (pid {pid})\n"));
    let status: serde_json::Value = project.ase("agent worker status --json").success().stdout.parse().unwrap();
    assert_eq!(status, serde_json::json!({ "name": "worker", "kind": "worker", "running": true, "pid": pid }));

    project.ase("agent worker start").success().says(&format!("already running (pid {pid})"));
    project.ase("agent worker start --foreground").failure().says("already running");
    project.task("a", "Status: OPEN");
    eventually("the task is closed", || project.key("a", "Status") == "CLOSED");

    project.ase("agent worker stop").success().says("agent worker: stopped");
    assert!(!is_running(pid) && !project.exists(".ase/agent/worker.yaml"));
    project.ase("agent worker log").success().says("[INFO]: worker[1]: a: claimed task");
    let last = project.ase("agent worker log -n 1").success().stdout;
    let format = r"^ase: \[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}\]: \[INFO\]: worker: terminated\n$";
    assert!(regex::Regex::new(format).unwrap().is_match(&last), "{last}");
    assert_eq!(project.sh("git init -q; git status --porcelain -uall .ase/agent/"), "");
}

#[test]
fn names_tell_agents_apart() {
    let project = project();
    project.ase(&format!("agent adhoc start -n one {OPEN}")).success();
    project.ase("agent adhoc status -n one").success();
    project.ase("agent adhoc status").failure().says("agent adhoc: not running");
    eventually("it has logged", || project.ase("agent adhoc log --name one").stdout.contains("one: observing"));

    project.ase("agent worker start -n one").failure().says("name taken by a running adhoc agent");
    project.ase("agent worker status -n one").failure().says("not running (name taken by a running adhoc agent, pid ");
    project.ase("agent worker stop -n one").success();
    assert!(is_running(project.pid("one")));
    for name in ["../x", "fleet", "relay", "worker", "implementer", "_a", &"a".repeat(65)] {
        for action in ["start", "stop", "status", "log"] {
            project.ase(&format!("agent adhoc {action} --name {name}")).failure().says("--name");
        }
    }
}

#[test]
fn bad_options_are_refused_before_anything_is_written() {
    let project = project();
    project.task("a", "Status: OPEN");
    let before = project.task_text("a");
    for (options, message) in [
        ("--parallel 0", "--parallel"),
        ("-p -1", "--parallel"),
        ("-T 10", "--timeout"),
        ("--hook-timeout 0s", "--hook-timeout"),
        ("--hook-memory 1", "--hook-memory"),
        ("-t emacs", "--tool"),
        ("-t codex", "not found in $PATH"),
        ("-t claude --tool-command cat", "--tool-command"),
        ("-B lots", "--budget"),
        ("--json", "--dry-run"),
        ("-D other.yaml", "unexpected argument '-D'"),
        ("--mode x", "--mode"),
        ("--state-incoming NOWHERE", "--state-incoming"),
        ("--lifecycle team --state-incoming PLANNING --state-success PLANNING", "--lifecycle"),
        ("--workdir source --repo https://localhost/r.git", "--repo"),
        ("--cwd .", "--cwd"),
    ] {
        for mode in ["", "-f"] {
            project.ase(&format!("agent worker start {mode} {options}")).failure().says(message);
        }
    }
    project.ase("agent rebooter start --repo r").failure().says("unexpected argument '--repo'");
    project.ase("agent worker log -n 0").failure().says("--lines");
    Finished::of(project.ase_command("agent worker start").env("ASE_TOOL", "ed")).failure().says("$ASE_TOOL");
    assert_eq!(project.task_text("a"), before);
    assert!(!project.exists(".ase/agent/worker.log") && !project.exists(".ase/agent/worker.yaml"));
}

#[test]
fn the_tool_defaults_to_the_environment_and_options_reach_the_engine() {
    let project = project();
    project.program("copilot", "cat >/dev/null");
    project
        .ase("agent worker start -fo")
        .success()
        .says("(tool: claude, parallel: 1, timeout: 60m, budget: $20, one-shot)");
    let mut command = project.ase_command("agent worker start -fo -p 2 -p 3 -T 90s -B none");
    Finished::of(command.env("ASE_TOOL", "copilot"))
        .success()
        .says("(tool: copilot, parallel: 3, timeout: 90s, budget: none,");
}

#[test]
fn a_skill_that_cannot_open_the_store_is_refused() {
    let project = project();
    let url = format!("postgres:///tasks?host={}/no-database", project.base.display());
    project.write(".ase/config.yaml", format!("project: {{ id: demo, task: {{ store: {{ url: '{url}' }} }} }}"));
    for options in
        ["--prompt-skill ase-task-edit", "--prompt-skill ase:ase-task-edit", "--followup-skill ase-code-lint"]
    {
        project.ase(&format!("agent worker start {options}")).failure().says("put `ase task store start` in front");
    }
    assert!(!project.ase("agent worker start --prompt-skill my-skill").failure().stderr.contains("in front"));
}

#[test]
fn watch_takes_up_a_good_edit_and_outlasts_a_broken_one() {
    let project = project();
    let agent = project.spawn("agent worker start -f --watch --tool-command cat --state-success SHELVED");
    agent.wait_for("observing");
    // An edit that comes before the first look at the files would go unnoticed, so it is repeated.
    eventually("the fault is reported", || {
        project.write(".ase/agents/worker.yaml", "state: { incoming: NOWHERE }");
        agent.output().contains("the last good one stays")
    });
    project.write(".ase/agents/worker.yaml", "state: { incoming: OPEN }\nprompt: { text: 'Now {id}' }\n");
    agent.wait_for("definition reloaded");
    project.task("a", "Status: OPEN");
    eventually("the options still apply", || project.key("a", "Status") == "SHELVED");
    agent.stop(Signal::SIGINT).success().says("Now a");
}

#[test]
fn a_project_is_required() {
    let sandbox = Sandbox::new();
    std::fs::remove_dir(sandbox.root.join(".ase")).unwrap();
    for command in [&format!("adhoc start --tool-command cat {OPEN}"), "adhoc status", "fleet init"] {
        sandbox.ase(&format!("agent {command}")).failure().says("no project");
    }
    assert!(!sandbox.exists(".ase"));
}

#[test]
fn a_failing_start_shows_the_end_of_its_log() {
    let project = project();
    project.write(".ase/agent/picky.log", "a line of an earlier run\n");
    let hooks = "hooks: { start() { throw new Error('no database') } }";
    project.write(".ase/agents/picky.mjs", format!("export default {{ definition: './worker.yaml', {hooks} }}"));
    let failed = project.ase("agent picky start").failure().says("exited during startup (code 1)").says("no database");
    assert!(!failed.stderr.contains("earlier run"), "{}", failed.stderr);
    project.ase("agent picky status").failure();
}

#[test]
fn restart_validates_first_and_starts_what_does_not_run() {
    let project = project();
    project.ase("agent worker restart").success().says("started");
    let first = project.pid("worker");
    project.ase("agent worker restart --state-success NOWHERE").failure();
    project.ase("agent worker restart -t codex").failure();
    assert!(is_running(first));
    project.ase("agent worker restart -p 2").success();
    assert!(!is_running(first) && is_running(project.pid("worker")));
    eventually("the new options hold", || project.read(".ase/agent/worker.log").contains("parallel: 2"));
}

#[test]
fn an_agent_can_be_stopped_whatever_became_of_its_files() {
    let project = project();
    project.ase("agent worker start").success();
    project.write(".ase/config.yaml", "project: [");
    project.write(".ase/agents/worker.yaml", "{");
    project.ase("agent worker status").success();
    project.sh("rm .ase/agents/worker.yaml");
    project.ase("agent worker stop").success().says("stopped");
    project.ase("agent worker stop").failure().says("unknown kind of agent \"worker\"");
}

#[test]
fn only_commands_that_need_the_definition_run_it() {
    let project = project();
    let script =
        "import fs from 'node:fs'; fs.writeFileSync('ran', ''); export default { definition: './worker.yaml' }";
    project.write(".ase/agents/script.mjs", script);
    for command in ["script status", "script stop", "script log", "script start --help", "--help", "worker start -fo"] {
        project.ase(&format!("agent {command}"));
    }
    assert!(!project.exists("ran"));
    project.ase("agent script start -fo").success();
    assert!(project.exists("ran"));
}

#[test]
fn the_state_of_a_killed_agent_counts_for_nothing() {
    let project = project();
    project.ase("agent worker start").success();
    let pid = project.pid("worker");
    send(pid, Signal::SIGKILL);
    eventually("it has gone", || !is_running(pid));
    project.ase("agent worker status").failure();
    project.ase("agent worker start").success().says("started");
    project.ase("agent worker stop").success();

    // The id is that of a living process now, but the start time is not.
    let mut bystander = project.command("sleep").arg("600").spawn().unwrap();
    let state = format!("kind: worker\npid: {}\nstart: Mon Jan  1 00:00:07 2001\n", bystander.id());
    project.write(".ase/agent/worker.yaml", state);
    let stopped = project.ase("agent worker stop");
    let survived = bystander.try_wait().unwrap().is_none();
    bystander.kill().and_then(|()| bystander.wait()).unwrap();
    stopped.success().says("not running");
    assert!(survived && !project.exists(".ase/agent/worker.yaml"));
}

#[test]
fn of_simultaneous_starts_one_runs() {
    let project = project();
    let starts: Vec<_> = (0..4).map(|_| project.spawn("agent worker start")).collect();
    let outputs: Vec<_> = starts.into_iter().map(|start| start.finish().stdout).collect();
    assert_eq!(outputs.iter().filter(|output| output.contains("worker: started")).count(), 1, "{outputs:?}");
    project.ase("agent worker status").success();
}

#[test]
fn each_signal_puts_the_task_back() {
    let project = project();
    project.task("a", "Status: OPEN");
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT] {
        let agent = project.spawn("agent worker start -f --tool-command 'echo working; exec sleep 600'");
        agent.wait_for(": working");
        agent.stop(signal).success().says("worker: terminated");
        assert_eq!(project.state("a"), "OPEN||");
        assert!(!project.exists(".ase/agent/worker.yaml"));
    }
}

#[test]
fn a_second_signal_exits_at_once() {
    let project = project();
    project.task("a", "Status: OPEN");
    // It outlasts SIGTERM, and ends with the project's folder.
    project.program("stubborn", "trap 'touch asked' TERM; echo working; while test -d .ase; do sleep 0.1; done");
    let agent = project.spawn("agent worker start -f --tool-command 'exec stubborn 2>/dev/null'");
    agent.wait_for(": working");
    agent.signal(Signal::SIGTERM);
    eventually("the tool was asked to end", || project.exists("asked"));
    assert_eq!(agent.stop(Signal::SIGINT).code, Some(130));
}

#[test]
fn an_interrupt_ends_a_start_that_hangs() {
    let project = project();
    let hang = "fs.writeFileSync('hanging', ''); for (;;) {}";
    for script in [
        hang.to_owned(),
        format!("export default {{ definition: './worker.yaml', hooks: {{ start() {{ {hang} }} }} }}"),
    ] {
        project.write(".ase/agents/stuck.mjs", format!("import fs from 'node:fs'; {script}"));
        let agent = project.spawn("agent stuck start -f");
        eventually("it hangs", || project.exists("hanging"));
        agent.stop(Signal::SIGINT).success();
        project.sh("rm hanging");
        assert!(!project.exists(".ase/agent/stuck.yaml") && !project.exists(".ase/agent/stuck.yaml.lock"));
    }
}

#[test]
fn the_limits_of_hooks_apply_to_loading() {
    let project = project();
    project.write(".ase/agents/slow.mjs", "for (;;) {}");
    project.ase("agent slow start -f --hook-timeout 1s").failure().says("slow.mjs");
    project
        .write(".ase/agents/large.mjs", "new ArrayBuffer(200 << 20); export default { definition: './worker.yaml' }");
    project.ase("agent large start -fo").success();
    project.ase("agent large start -fo --hook-memory 64M").failure().says("large.mjs");
}

#[test]
fn a_closed_output_stops_no_agent() {
    let project = project();
    project.task("a", "Status: OPEN");
    for command in ["agent worker start -fo --tool-command cat", "agent --help", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut child = project.ase_command(command).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
        let mut errors = String::new();
        child.stderr.take().unwrap().read_to_string(&mut errors).unwrap();
        assert_eq!((child.wait().unwrap().code(), errors.as_str()), (Some(0), ""));
    }
    assert_eq!(project.key("a", "Status"), "CLOSED");
}

#[test]
fn the_log_level_spares_the_lines_of_agents() {
    let project = project();
    assert_eq!(project.ase("-l warning agent worker stop").success().stderr, "");
    let mut command = project.ase_command("agent worker start -fo --log-level error");
    let finished = Finished::of(command.env("ASE_LOG_PREFIX", "w | ")).success().says("observing");
    assert!(finished.stdout.lines().all(|line| line.starts_with("w | ase: [")), "{}", finished.stdout);
}

#[test]
fn secrets_and_plumbing_reach_neither_process_lists_nor_tools() {
    let project = project();
    project.task("a", "Status: OPEN");
    project.ase("agent worker start --repo https://me:s3cret@localhost/r --tool-command 'env > seen'").success();
    assert!(command_line(project.pid("worker")).ends_with(" agent worker start --foreground --name worker"));
    eventually("the task is closed", || project.key("a", "Status") == "CLOSED");
    let seen = project.read("seen");
    assert!(seen.contains("ASE_HEADLESS=true") && !seen.contains("s3cret") && !seen.contains("ASE_LAUNCH"), "{seen}");
}

#[test]
fn log_shows_all_the_last_or_the_coming_lines() {
    let project = project();
    let numbers = |range: std::ops::RangeInclusive<u32>| range.map(|number| format!("{number}\n")).collect::<String>();
    project.write(".ase/agent/worker.log", numbers(1..=30) + "\n");
    assert_eq!(project.ase("agent worker log").success().stdout, numbers(1..=30));
    assert_eq!(project.ase("agent worker log --lines 2").success().stdout, numbers(29..=30));

    let follower = project.spawn("agent worker log -f");
    follower.wait_for("30\n");
    project.sh("cd .ase/agent; echo 31 >> worker.log; mv worker.log worker.log.1; echo 32 > worker.log");
    follower.wait_for("32\n");
    project.sh("echo 33 >> .ase/agent/worker.log");
    follower.wait_for("33\n");
    assert_eq!(follower.stop(Signal::SIGINT).success().stdout, numbers(21..=33));
    assert_eq!(project.ase("agent worker log -n 4").stdout, numbers(30..=33));
}

#[test]
fn logs_stay_bounded_at_the_start_and_while_running() {
    let project = project();
    project.write(".ase/agent/worker.log", (0..200_000).map(|number| format!("old {number}\n")).collect::<String>());
    let flood = format!("seq -f '%g {}' 12000", "x".repeat(1000));
    project.ase(&format!("agent worker start --tool-command \"{flood}\"")).success();
    assert!(project.read(".ase/agent/worker.log").starts_with("old 198000\n"));

    project.task("a", "Status: OPEN");
    eventually("the task is closed", || project.key("a", "Status") == "CLOSED");
    project.ase("agent worker stop").success();
    let log = project.ase("agent worker log").success().says("worker: terminated").stdout;
    assert!(log.len() < 9 << 20, "{} bytes", log.len());
    let numbers = log.lines().filter(|line| line.ends_with("xxx")).map(|line| line.rsplit(' ').nth(1).unwrap());
    let numbers: Vec<u32> = numbers.map(|number| number.parse().unwrap()).collect();
    assert!(numbers.len() > 3000 && numbers.iter().copied().eq(numbers[0]..=12000));
}

#[test]
fn a_terminal_gets_colour_and_a_status_line() {
    let project = project();
    let on_terminal = |no_color: &str| {
        project.task("a", "Status: OPEN");
        let terminal = nix::pty::openpty(None, None).unwrap();
        let mut command = project.ase_command("agent worker start -f --tool-command 'exec sleep 600'");
        let mut child =
            command.envs([("TERM", "xterm"), ("NO_COLOR", no_color)]).stdout(terminal.slave).spawn().unwrap();
        drop(command);
        let (mut screen, mut shown, mut buffer) = (std::fs::File::from(terminal.master), String::new(), [0; 4096]);
        while !shown.contains("1 running: a 0:") {
            let count = screen.read(&mut buffer).unwrap();
            shown += &String::from_utf8_lossy(&buffer[..count]);
        }
        send(child.id(), Signal::SIGINT);
        // Reading fails when the other side is closed.
        let _ = screen.read_to_end(&mut Vec::new());
        assert!(child.wait().unwrap().success());
        shown
    };
    assert!(on_terminal("").contains("\x1b[34m[INFO]"));
    assert!(!on_terminal("1").contains("\x1b[0m"));
    let piped = Running::start(project.ase_command("agent worker start -fo").env("TERM", "xterm"), &project.base);
    assert!(!piped.finish().success().stdout.contains('\x1b'));
}
