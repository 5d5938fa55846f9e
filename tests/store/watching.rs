//! Following the changes of a directory.

use std::fs;
use std::os::unix::fs::symlink;

use ase_host::store::{Changed, TaskStore};

use super::local::store_of;
use super::{covers, woken_for};
use crate::support::Sandbox;

#[tokio::test]
async fn every_way_to_change_a_file_is_seen_at_once() {
    let sandbox = Sandbox::new();
    ["a", "untouched"].iter().for_each(|name| sandbox.task(name, ""));
    let watch = store_of(&sandbox).watch().await.unwrap();
    for (script, name) in [
        ("echo more >> TASK-a.md", "a"),
        ("cp TASK-a.md TASK-b.md", "b"),
        ("mv TASK-b.md ../b", "b"),
        ("mv ../b TASK-c.md", "c"),
        (": > TASK-c.md", "c"),
        ("rm TASK-a.md", "a"),
    ] {
        sandbox.sh(&format!("cd .ase/task; {script}"));
        let changed = watch.take().await.unwrap();
        assert!(covers(&changed, name) && changed != Changed::Unknown, "{script}: {changed:?}");
    }
}

#[tokio::test]
async fn the_directory_can_come_go_and_be_replaced() {
    let sandbox = Sandbox::new();
    fs::remove_dir(sandbox.root.join(".ase")).unwrap();
    let watch = store_of(&sandbox).watch().await.unwrap();
    for script in ["true", "rm -r .ase/task", "mv .ase/task .ase/old", "mv .ase aside"] {
        sandbox.sh(script);
        sandbox.task("a", "");
        woken_for(&*watch, "a").await;
        sandbox.task("b", "");
        woken_for(&*watch, "b").await;
    }
}

#[tokio::test]
async fn a_task_that_is_a_link_is_followed() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    let store = store_of(&sandbox);
    symlink(sandbox.write("soft.md", "Plan"), store.dir().join("TASK-soft.md")).unwrap();
    fs::hard_link(sandbox.write("hard.md", "Plan"), store.dir().join("TASK-hard.md")).unwrap();
    let watch = store.watch().await.unwrap();
    store.list().await.unwrap();
    for name in ["soft", "hard"] {
        watch.take().await.unwrap();
        sandbox.sh(&format!("echo more >> {name}.md"));
        assert!(covers(&watch.take().await.unwrap(), name));
        sandbox.sh(&format!("echo again >> {name}.md"));
        woken_for(&*watch, name).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn more_events_than_the_system_keeps_lose_no_change() {
    let sandbox = Sandbox::new();
    ["a", "b"].iter().for_each(|name| sandbox.task(name, ""));
    let store = store_of(&sandbox);
    let watch = store.watch().await.unwrap();
    let limit: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    // Equal events in a row would be merged.
    let files = ["TASK-a.md", "TASK-b.md"].map(|name| fs::File::open(store.dir().join(name)).unwrap());
    let mode = files[0].metadata().unwrap().permissions();
    files.iter().cycle().take(limit + 1).for_each(|file| file.set_permissions(mode.clone()).unwrap());
    sandbox.task("late", "");
    assert_eq!(watch.take().await.unwrap(), Changed::Unknown);
    sandbox.task("later", "");
    woken_for(&*watch, "later").await;
}
