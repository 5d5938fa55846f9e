//! The world goes wrong under a running agent: it says so, loses nothing, and goes on when the cause is gone.

use nix::sys::signal::Signal;

use super::{CLOSER, NOTING, WAITING};
use crate::support::Sandbox;

#[test]
fn what_a_person_edits_during_the_job_stays() {
    let sandbox = Sandbox::new();
    ["edited", "deleted"].iter().for_each(|id| sandbox.task(id, ""));
    let agent = sandbox.watch(WAITING, &format!("{CLOSER} -o -p 2"));
    ["edited.began", "deleted.began"].iter().for_each(|file| sandbox.await_file(file));
    let text = sandbox
        .task_text("edited")
        .replace("The plan.", "A new plan.")
        .replace("ase-agent-w:active", "urgent\nOwner: kim");
    sandbox.write(".ase/task/TASK-edited.md", text.replace('\n', "\r\n"));
    sandbox.sh("rm .ase/task/TASK-deleted.md; touch go");
    agent.finish().success().says("deleted: task vanished meanwhile");
    assert_eq!(
        (sandbox.state("edited"), sandbox.key("edited", "Owner")),
        ("CLOSED|urgent, ase-agent-w|".into(), "kim".into())
    );
    assert!(sandbox.task_text("edited").contains("A new plan.") && !sandbox.exists(".ase/task/TASK-deleted.md"));
}

#[test]
fn a_settling_that_fails_frees_its_slot_and_is_made_up_for() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    let agent = sandbox.watch(WAITING, CLOSER);
    sandbox.await_file("a.began");
    let claimed = sandbox.task_text("a");
    sandbox.write(".ase/task/TASK-a.md", [claimed.as_bytes(), b"caf\xe9\n"].concat());
    sandbox.write("go", "");
    agent.wait_for("settling the task failed, and is tried again");
    sandbox.task("b", "");
    sandbox.await_state("b", "CLOSED|ase-agent-w|");
    sandbox.write(".ase/task/TASK-a.md", claimed);
    sandbox.await_state("a", "CLOSED|ase-agent-w|");
    agent.stop(Signal::SIGTERM).success();
    assert_eq!(sandbox.task_text("a").matches("claimed task").count(), 1);
}

#[test]
fn a_task_that_cannot_be_saved_does_not_hold_up_the_others() {
    let sandbox = Sandbox::new();
    let broken = "---\nType: text/vnd.ase.task\n---\n# TASK: Broken\n```\nnever closed\n";
    sandbox.write(".ase/task/TASK-a.md", broken);
    ["b", "c"].iter().for_each(|id| sandbox.task(id, ""));
    let run = sandbox.drain(NOTING, CLOSER);
    assert_eq!((sandbox.lines("ran").join(" "), sandbox.task_text("a")), ("b c".into(), broken.into()));
    assert_eq!(run.stdout.matches("task \"a\" not claimed").count(), 1, "{}", run.stdout);
}

#[test]
fn work_resumes_after_the_store_and_the_state_directory_were_deleted() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    let agent = sandbox.watch(WAITING, CLOSER);
    sandbox.write("go", "");
    sandbox.await_state("a", "CLOSED|ase-agent-w|");
    sandbox.sh("rm -rf go .ase/task ~/.local ~/Library");
    sandbox.task("b", "");
    sandbox.await_file("b.began");
    // The run has made its files anew, and is seen to be alive by them.
    sandbox.named("other", NOTING, &format!("{CLOSER} -o --tag-name ase-agent-w --assign-name w")).finish().success();
    assert!(sandbox.tool_runs("b") && !sandbox.exists("ran"));
    sandbox.write("go", "");
    sandbox.await_state("b", "CLOSED|ase-agent-w|");
    agent.stop(Signal::SIGTERM).success();
}

#[test]
fn a_one_shot_agent_gives_up_on_a_store_that_stays_away() {
    let sandbox = Sandbox::new();
    ["a", "b"].iter().for_each(|id| sandbox.task(id, ""));
    let agent = sandbox.watch("mv .ase/task .ase/away; touch .ase/task", &format!("{CLOSER} -o"));
    agent.finish().failure().says("checking the task store failed");
    sandbox.sh("rm .ase/task; mv .ase/away .ase/task");
    sandbox.drain("true", CLOSER);
    assert_eq!(["a", "b"].map(|id| sandbox.state(id)), ["CLOSED|ase-agent-w|"; 2]);
}

#[test]
fn a_task_with_no_room_for_another_attachment_is_settled_without_its_log() {
    let sandbox = Sandbox::new();
    sandbox.task("t", "Status: OPEN");
    sandbox.write(".ase/task/TASK-t.md", sandbox.task_text("t") + &*"---\nType: a\nData: x\n".repeat(10_000));
    sandbox.drain("true", CLOSER).says("without its processing log").says("at most 10000 attachments");
    assert_eq!(sandbox.state("t"), "CLOSED|ase-agent-w|");
}

#[cfg(target_os = "linux")]
#[test]
fn a_task_that_arrives_while_the_watcher_overflows_is_found() {
    let sandbox = Sandbox::new();
    (0..100).for_each(|number| sandbox.task(&format!("done{number}"), "Status: CLOSED"));
    let agent = sandbox.watch(NOTING, CLOSER);
    sandbox.task("before", "");
    sandbox.await_state("before", "CLOSED|ase-agent-w|");

    agent.signal(Signal::SIGSTOP);
    let queue: usize = sandbox.read("/proc/sys/fs/inotify/max_queued_events").trim().parse().unwrap();
    let names = ["one", "other"].map(|name| sandbox.root.join(".ase/task").join(name));
    std::fs::write(&names[0], "").unwrap();
    (0..queue).for_each(|number| std::fs::rename(&names[number % 2], &names[1 - number % 2]).unwrap());
    sandbox.task("unannounced", "");
    agent.signal(Signal::SIGCONT);
    sandbox.await_state("unannounced", "CLOSED|ase-agent-w|");
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_watcher_the_store_is_checked_periodically() {
    let sandbox = Sandbox::new();
    // In a user namespace of its own, a process can take inotify away from itself alone.
    let deprived = |command: &str| {
        let script = format!("echo 0 > /proc/sys/user/max_inotify_instances && exec {command}");
        let mut command = sandbox.command(which::which("unshare").unwrap());
        command.args(["--map-root-user", "sh", "-c", &script]);
        command
    };
    if !deprived("true").status().unwrap().success() {
        return eprintln!("skipped: this system allows no user namespaces");
    }
    let start = format!("ase agent adhoc start -f -n w --tool-command true {CLOSER}");
    let agent = crate::support::Running::start(&mut deprived(&start), &sandbox.base);
    agent.wait_for("so it is checked periodically instead");
    sandbox.task("t", "");
    sandbox.await_state("t", "CLOSED|ase-agent-w|");
}
