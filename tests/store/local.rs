//! The store in a directory: odd files, other writers, and a disk that fails.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::SystemTime;

use ase_host::store::{Condition, LocalStore, StoreError, TaskStore};
use ase_host::task::Summary;

use super::{entries, id, task};
use crate::support::{Finished, Sandbox};

pub(super) fn store_of(sandbox: &Sandbox) -> LocalStore {
    LocalStore::new(sandbox.root.join(".ase/task"))
}

#[test]
fn reading_writes_nothing_and_writing_leaves_only_tasks() {
    let sandbox = Sandbox::new();
    sandbox.sh("ase task list; ase task load a; ase task lifecycle; ase task idscheme");
    sandbox.ase("task delete a").failure();
    assert_eq!(entries(&sandbox, ".ase"), "");
    sandbox.sh("echo Plan | ase task save a");
    assert_eq!(
        (entries(&sandbox, ".ase"), entries(&sandbox, ".ase/task")),
        ("task".into(), "PROJECT.yaml TASK-a.md".into())
    );
    assert_eq!(sandbox.read(".ase/task/PROJECT.yaml"), "id: \"project\"\nlifecycle: \"solo\"\nidscheme: \"slug\"\n");
}

#[tokio::test]
async fn a_listing_agrees_with_loading_whatever_the_files_are_like() {
    let sandbox = Sandbox::new();
    let long = "A line of the plan, which goes on and on: é.\n".repeat(400);
    let head = "---\nType: text/vnd.ase.task\n";
    let texts = [
        format!("{head}---\n# TASK: early\n{long}"),
        format!("{head}---\n{long}# TASK: late\n"),
        format!("{head}Effort: M\n---\n# TASK: estimated\n{long}"),
        format!("{head}Note: {}\nStatus: CLOSED\n---\n# TASK: long header\n", "x".repeat(9000)),
        format!("{head}---\nNo title.\n---\nType: a\nData: x\n# TASK: not in the plan\n"),
        "---\nStatus: COMPLETED\nProperties: a\n---\n# TASK: older".into(),
        "# TASK a: oldest\n".into(),
    ];
    for (number, text) in texts.iter().cycle().take(300).enumerate() {
        sandbox.write(format!(".ase/task/TASK-t{number}.md"), text);
    }
    for no_task in ["TASK-folder.md/x", "TASK-a b.md", "TASK-a.md.1234", "task-a.md"] {
        sandbox.write(format!(".ase/task/{no_task}"), "Plan");
    }
    let store = store_of(&sandbox);
    sandbox.write(".ase/task/TASK-empty.md", "");
    nix::unistd::mkfifo(&store.dir().join("TASK-pipe.md"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    symlink("TASK-loop.md", store.dir().join("TASK-loop.md")).unwrap();

    let listed = store.list().await.unwrap();
    assert_eq!(listed.len(), 300);
    for summary in listed {
        assert_eq!(store.load(&summary.id).await.unwrap().unwrap().summary(summary.saved), summary);
    }
    for name in ["empty", "pipe", "loop", "folder", &"x".repeat(300)] {
        assert_eq!(store.load(&id(name)).await.unwrap(), None);
    }
}

#[test]
fn an_unreadable_file_is_never_rewritten_and_holds_back_only_its_successors() {
    let sandbox = Sandbox::new();
    let latin1 = b"---\nType: text/vnd.ase.task\n---\n\n#   TASK: Caf\xe9\n";
    let path = sandbox.write(".ase/task/TASK-bad.md", latin1);
    sandbox.task("good", "");
    sandbox.task("next", "After: bad");
    let agent = "agent adhoc start -f --one-shot --state-incoming OPEN --state-success CLOSED --prompt-text go";
    let run = sandbox.ase(&format!("{agent} --tool-command true")).success();
    assert_eq!(run.stderr.matches("TASK-bad.md: line 5 is not UTF-8").count(), 1, "{}", run.stderr);
    assert_eq!([sandbox.key("good", "Status"), sandbox.key("next", "Status")], ["CLOSED", ""]);

    sandbox.ase("task list -v").success().says("bad\tUNREADABLE");
    for command in ["status bad closed", "rename bad other", "lifecycle team", "rename good bad"] {
        sandbox.ase(&format!("task {command}")).failure().says("bad");
    }
    sandbox.ase("task purge --all 0h").success();
    assert_eq!(fs::read(path).unwrap(), latin1);
}

#[test]
fn odd_lines_are_kept_and_named_once() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "Status: OPEN\ndue-date: Friday\ntags: x");
    let run = sandbox.ase("task status a shelved").success().says("so write \"Tags\"");
    assert_eq!(run.stderr.matches("TASK-a.md: line 5 is not \"Key: value\"").count(), 1, "{}", run.stderr);
    assert!(sandbox.task_text("a").contains("Status:    SHELVED\ndue-date: Friday\ntags:      x\n"));
    sandbox.write(".ase/task/TASK-b.md", "---\n---\nPlan\n--- \nType: text/plain\nData: x\n");
    sandbox.ase("task load b").success().says("TASK-b.md: a line \"---\" has blanks around it");
}

#[tokio::test]
async fn a_save_keeps_links_and_modes_and_attached_files_stay_inside() {
    let sandbox = Sandbox::new();
    let (store, target) = (store_of(&sandbox), sandbox.write("elsewhere.md", "Plan\n"));
    fs::set_permissions(&target, PermissionsExt::from_mode(0o660)).unwrap();
    sandbox.write(".ase/task/inside.txt", "in");
    symlink(&target, store.dir().join("TASK-a.md")).unwrap();
    store.save(task("a", &[("Phase", "1")]), Condition::Always).await.unwrap();
    assert!(sandbox.read("elsewhere.md").contains("Phase:     1"));
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o660);

    let outside = target.to_str().unwrap();
    for (name, expected) in
        [("inside.txt", Some("in")), ("../../elsewhere.md", None), (outside, None), ("TASK-a.md", None), (".", None)]
    {
        let mut task = task("b", &[]);
        task.attachments.push([("Type", "text/plain"), ("File", name)].into_iter().collect());
        assert_eq!(store.attached_file(&task, 0).await.unwrap(), expected.map(Vec::from), "{name}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_that_is_being_written_is_neither_used_nor_replaced() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    let store = store_of(&sandbox);
    let watch = store.watch().await.unwrap();
    let mut writer = File::create(store.dir().join("TASK-a.md")).unwrap();
    writer.write_all(b"---\nType: text/vnd.ase.task\n---\n\n#   TASK: Half").unwrap();

    assert!(store.list().await.unwrap().iter().map(Summary::is_unreadable).eq([true]));
    let a = id("a");
    let (loaded, saved) = tokio::join!(store.load(&a), store.save(task("a", &[]), Condition::Always));
    assert!(matches!((loaded, saved), (Err(StoreError::Unavailable(_)), Err(StoreError::Unavailable(_)))));

    writer.write_all(b" and half\n").unwrap();
    drop(writer);
    super::woken_for(&*watch, "a").await;
    assert_eq!(store.load(&a).await.unwrap().unwrap().title(), "Half and half");
}

#[tokio::test]
async fn a_deleted_store_is_empty_and_an_old_version_does_not_come_back() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    let store = store_of(&sandbox);
    let loaded = store.load(&id("a")).await.unwrap().unwrap();
    fs::remove_dir_all(sandbox.root.join(".ase")).unwrap();
    assert!(matches!(store.save(task("a", &[]), Condition::Unchanged(&loaded)).await, Err(StoreError::Conflict(_))));
    assert!(store.list().await.unwrap().is_empty() && !sandbox.exists(".ase"));
    store.save(task("b", &[]), Condition::Absent).await.unwrap();
    assert_eq!(entries(&sandbox, ".ase/task"), "PROJECT.yaml TASK-b.md");
}

#[tokio::test]
async fn the_draft_of_a_killed_process_is_removed_once_it_is_old() {
    let sandbox = Sandbox::new();
    sandbox.write(".ase/task/.ase-draft-new", "x");
    File::open(sandbox.write(".ase/task/.ase-draft-old", "x")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let store = store_of(&sandbox);
    store.list().await.unwrap();
    store.save(task("a", &[]), Condition::Absent).await.unwrap();
    assert_eq!(entries(&sandbox, ".ase/task"), ".ase-draft-new PROJECT.yaml TASK-a.md");
}

#[test]
fn a_write_that_finds_no_room_loses_nothing() {
    let sandbox = Sandbox::new();
    sandbox.sh("seq 2000 | ase task save a; printf -- '---\\nAfter: a\\n---\\n' | ase task save b");
    let before = [sandbox.task_text("a"), sandbox.task_text("b")];
    // A limit on the size of files fails a write halfway, as a full disk does.
    let cramped = |command: &str| {
        Finished::of(sandbox.command("/bin/sh").args(["-c", &format!("trap '' XFSZ; ulimit -f 2; ase task {command}")]))
    };
    for command in ["status a closed", "rename a c"] {
        cramped(command).failure().says("cannot write").says("TASK-a.md: File too large");
    }
    assert_eq!([sandbox.task_text("a"), sandbox.task_text("b")], before);
    assert_eq!(
        (entries(&sandbox, ".ase"), entries(&sandbox, ".ase/task")),
        ("task".into(), "PROJECT.yaml TASK-a.md TASK-b.md".into())
    );
    sandbox.ase("task status a closed").success();
}

#[test]
fn a_read_only_store_can_be_read_and_says_why_it_cannot_be_written() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    let run = |command| Finished::of(heeding_modes(&mut sandbox.ase_command(command)));
    for (dir, complaint) in [(".ase/task", "cannot write"), (".ase", "cannot lock")] {
        sandbox.sh(&format!("chmod 555 {dir}"));
        assert_eq!(run("task list").success().stdout, "a\n");
        run("task status a closed").failure().says(complaint).says("Permission denied");
        sandbox.sh(&format!("chmod 755 {dir}"));
    }
    run("task status a closed").success();
}

/// Has the modes of files bind the command even when the tests run as root.
fn heeding_modes(command: &mut Command) -> &mut Command {
    let give_up_override = || {
        #[cfg(target_os = "linux")]
        // SAFETY: the call takes plain numbers. Capability 1 is `CAP_DAC_OVERRIDE`, which other users lack anyway.
        unsafe {
            libc::prctl(libc::PR_CAPBSET_DROP, 1 as libc::c_ulong);
        }
        Ok(())
    };
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(give_up_override) }
}
