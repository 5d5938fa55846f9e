//! The lock of a local store, against the npm package `proper-lockfile` and against holders that die or freeze.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use nix::sys::signal::Signal;

use super::{entries, node};
use crate::support::{Running, Sandbox, eventually};

/// Adds lines to a task as @rse/ase writes: reading and replacing the file under the lock.
const COMPETITOR: &str = "
    const fs = require('node:fs'), lockfile = require('proper-lockfile'), file = '.ase/task/TASK-a.md'
    const options = { realpath: false, retries: { retries: 5000, minTimeout: 1, maxTimeout: 20 } }
    ;(async () => {
        let count = 0
        do {
            const release = await lockfile.lock('.ase/task', options)
            const text = fs.readFileSync(file, 'utf8').replace('The plan.', `line ${count++}\\nThe plan.`)
            console.log('holding')
            await new Promise(resolve => setTimeout(resolve, 5))
            fs.writeFileSync(`${file}.1`, text)
            fs.renameSync(`${file}.1`, file)
            await release()
            await new Promise(resolve => setTimeout(resolve, 10))
        } while (!fs.existsSync('done'))
        console.log(`wrote ${count}`)
    })()";

#[test]
fn no_update_is_lost_between_us_and_proper_lockfile() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    let competitor = Running::start(node(&sandbox).args(["-e", COMPETITOR]), &sandbox.base);
    competitor.wait_for("holding");
    let writer = |name| format!("for n in $(seq 15); do ase task request a {name} \"request $n\"; done");
    sandbox.sh(&format!("{} & {}; wait $!; touch done", writer("first"), writer("second")));
    let output = competitor.finish().success().stdout;
    let text = sandbox.task_text("a");
    assert!(output.ends_with(&format!("wrote {}\n", text.matches("\nline ").count())), "{output}{text}");
    assert_eq!(text.matches("\n    request ").count(), 30);
    assert_eq!(entries(&sandbox, ".ase"), "task");
}

fn foreign_lock(sandbox: &Sandbox, touched: SystemTime) -> File {
    fs::create_dir(sandbox.root.join(".ase/task.lock")).unwrap();
    let lock = File::open(sandbox.root.join(".ase/task.lock")).unwrap();
    lock.set_modified(touched).unwrap();
    lock
}

fn has_draft(sandbox: &Sandbox) -> bool {
    entries(sandbox, ".ase/task").contains(".ase-draft-")
}

/// Each of these waits out the ten seconds of the protocol, so they do it side by side.
#[test]
fn locks_go_stale_by_the_protocol() {
    std::thread::scope(|scope| {
        scope.spawn(a_lock_that_is_kept_fresh_is_respected_and_the_wait_ends_with_a_message);
        scope.spawn(an_abandoned_lock_is_broken_even_after_the_clock_was_set_back);
        scope.spawn(a_holder_that_was_suspended_loses_its_lock_and_decides_anew);
    });
}

fn a_lock_that_is_kept_fresh_is_respected_and_the_wait_ends_with_a_message() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    let lock = foreign_lock(&sandbox, SystemTime::now());
    let waiter = sandbox.spawn("task delete a");
    assert_eq!(sandbox.ase("task list").success().stdout, "a\n");
    eventually("the waiter gives up", || {
        lock.set_modified(SystemTime::now()).unwrap();
        !waiter.output().is_empty()
    });
    waiter.finish().failure().says("another process keeps the lock");
    assert_eq!(
        (entries(&sandbox, ".ase"), entries(&sandbox, ".ase/task")),
        ("task task.lock".into(), "TASK-a.md".into())
    );
}

fn an_abandoned_lock_is_broken_even_after_the_clock_was_set_back() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    let hour = Duration::from_secs(3600);
    for (touched, name) in [(SystemTime::now() - hour, "past"), (SystemTime::now() + hour, "future")] {
        foreign_lock(&sandbox, touched);
        sandbox.ase(&format!("task assign a {name}")).success();
        assert_eq!((sandbox.key("a", "Assignee").as_str(), entries(&sandbox, ".ase").as_str()), (name, "task"));
    }
}

#[test]
fn a_change_made_during_the_wait_for_the_lock_is_not_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    foreign_lock(&sandbox, SystemTime::now() + Duration::from_secs(1));
    let waiter = sandbox.spawn("task assign a ada");
    eventually("the save waits", || has_draft(&sandbox));
    sandbox.task("a", "Status: SHELVED");
    fs::remove_dir(sandbox.root.join(".ase/task.lock")).unwrap();
    waiter.finish().success();
    assert_eq!(sandbox.state("a"), "SHELVED||ada");
}

/// Starts a command that takes the lock and then waits, because its `PROJECT.yaml` is a pipe. Returns its other end.
fn stuck_holder(sandbox: &Sandbox, command: &str) -> (Running, File) {
    let pipe = sandbox.root.join(".ase/task/PROJECT.yaml");
    nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let holder = sandbox.spawn(command);
    let end = File::options().write(true).open(&pipe).unwrap();
    fs::remove_file(pipe).unwrap();
    assert_eq!(entries(sandbox, ".ase"), "task task.lock");
    assert_eq!(entries(sandbox, ".ase/task.lock"), "");
    (holder, end)
}

#[test]
fn the_lock_of_a_killed_process_of_ours_is_broken_without_waiting_for_it_to_go_stale() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    let (holder, _end) = stuck_holder(&sandbox, "task rename a b");
    holder.stop(Signal::SIGKILL);
    sandbox.ase("--log-level debug task rename a c").success().says("no process holds it");
    assert_eq!(
        (entries(&sandbox, ".ase"), entries(&sandbox, ".ase/task")),
        ("task".into(), "PROJECT.yaml TASK-c.md".into())
    );
}

/// macOS renames no directory without write permission.
#[cfg(target_os = "linux")]
#[test]
fn an_agent_reuses_one_lock_directory_and_leaves_none_behind() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    let hook = r#"async start(ctx) {
        const inodes = new Set()
        for (const count of ["1", "2", "3"]) {
            await ctx.update("a", { keys: { Count: count } })
            inodes.add(fs.fstatSync(fs.openSync(".ase/task.spare.lock")).ino)
        }
        console.log(`directories: ${inodes.size}, locked: ${fs.existsSync(".ase/task.lock")}`)
    }"#;
    let definition = format!("{{ state: {{ incoming: 'SHELVED' }}, prompt: {{ text: 'x' }}, hooks: {{ {hook} }} }}");
    sandbox.write(".ase/agents/w.mjs", format!("import fs from 'node:fs'; export default {definition}"));
    sandbox.ase("agent w start -f -o --tool-command true").success().says("directories: 1, locked: false");
    assert!(!entries(&sandbox, ".ase").contains(".lock"));
}

#[cfg(target_os = "linux")]
#[test]
fn an_old_spare_becomes_a_fresh_lock_and_is_used_up() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    sandbox.sh("mkdir -m 555 .ase/task.spare.lock; touch -t 200101010000 .ase/task.spare.lock");
    let (holder, end) = stuck_holder(&sandbox, "task rename a b");
    let touched = sandbox.root.join(".ase/task.lock").metadata().unwrap().modified().unwrap();
    assert!(
        touched
            > sandbox.root.join(".ase/task/TASK-a.md").metadata().unwrap().modified().unwrap() - Duration::from_secs(1)
    );
    drop(end);
    holder.finish().success();
    assert_eq!(entries(&sandbox, ".ase"), "task");
}

#[test]
fn what_is_no_directory_is_neither_used_as_a_lock_nor_removed() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    sandbox.sh("echo kept > .ase/task.spare.lock; chmod 444 .ase/task.spare.lock");
    sandbox.ase("task assign a ada").success();
    assert_eq!(sandbox.sh("cat .ase/task.spare.lock"), "kept");
    nix::unistd::mkfifo(&sandbox.root.join(".ase/task.lock"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    sandbox.ase("task assign a bob").failure().says("cannot lock").says("Not a directory");
    assert_eq!(sandbox.key("a", "Assignee"), "ada");
}

fn a_holder_that_was_suspended_loses_its_lock_and_decides_anew() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    let (holder, end) = stuck_holder(&sandbox, "task rename a b");
    holder.signal(Signal::SIGSTOP);
    sandbox.ase("task assign a ada").success();

    let next = foreign_lock(&sandbox, SystemTime::now() + Duration::from_secs(1));
    drop(end);
    holder.signal(Signal::SIGCONT);
    holder.wait_for("was taken by another process");
    assert!(sandbox.exists(".ase/task.lock") && !sandbox.exists(".ase/task/TASK-b.md"));
    next.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    holder.finish().success();
    assert_eq!(sandbox.state("b"), "||ada");
}
