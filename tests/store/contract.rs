//! What every store must do. A back end joins with one test that calls [`check`].

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ase_host::store::{
    Condition, LocalProjects, LocalStore, MAX_TASK_BYTES, ManagedStore, MemoryStore, Projects, Purge, Register,
    StoreError,
};
use ase_host::task::{Attachment, Booking, IdRequest, Lifecycle, Task, TaskId};

use super::{covers, id, task, woken_for};

type Store = Arc<dyn ManagedStore>;

#[tokio::test(flavor = "multi_thread")]
async fn the_memory_store_keeps_the_contract() {
    let stores = Mutex::new(HashMap::<String, Store>::new());
    let new = || Arc::new(MemoryStore::new(Lifecycle::Solo)) as Store;
    check(async |project| stores.lock().unwrap().entry(project.into()).or_insert_with(new).clone()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_local_store_keeps_the_contract() {
    let dir = tempfile::tempdir().unwrap();
    let projects = LocalProjects::new(dir.path());
    check(async |project| projects.open(project).unwrap()).await;
    check_projects(&projects).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_that_reach_a_directory_by_different_links_exclude_each_other() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("tasks")).unwrap();
    let linked = |name| {
        std::os::unix::fs::symlink("tasks", dir.path().join(name)).unwrap();
        Arc::new(LocalStore::new(dir.path().join(name))) as Store
    };
    let clients = [linked("one"), linked("other")];
    // Whoever comes to this lock finds it stale, and removes it.
    let lock = dir.path().join("tasks.lock");
    std::fs::create_dir(&lock).unwrap();
    std::fs::File::open(&lock).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    competing_writers(clients).await;
    assert!(!lock.exists());
}

/// `open` returns a new client of the named project, which at first is empty and follows the `solo` model.
pub async fn check(open: impl AsyncFn(&str) -> Store) {
    saving_and_loading(open("saving").await, open("saving").await).await;
    conditions(open("conditions").await).await;
    refusals(open("refusals").await).await;
    usage(open("usage").await).await;
    competing_writers([open("competing").await, open("competing").await]).await;
    watching(open("watching").await, open("watching").await).await;
    switching(open("switching").await).await;
    renaming(open("renaming").await).await;
    numbering_and_purging(open("numbering").await).await;
}

pub async fn check_projects(projects: &dyn Projects) {
    let names = async || projects.list().await.unwrap().into_iter().map(|(name, _)| name).collect::<Vec<_>>();
    let store = projects.open("late").unwrap();
    assert_eq!(store.registration().await.unwrap(), None);
    let create = |lifecycle| Register { lifecycle: Some(lifecycle), id_scheme: None, create_only: true };
    assert_eq!(store.register(create(Lifecycle::Team)).await.unwrap().before, None);
    assert_eq!(store.register(create(Lifecycle::Solo)).await.unwrap().now.lifecycle, Lifecycle::Team);
    assert!(names().await.is_sorted() && names().await.contains(&"late".into()));

    let mut attached = task("a", &[]);
    attached.attachments.push([("Type", "image/png"), ("File", "images/a.png")].into_iter().collect());
    put(&store, attached.clone()).await;
    assert_eq!(store.attached_file(&attached, 0).await.unwrap(), None);
    store.put_file("images/a.png", vec![0, 255]).await.unwrap();
    assert_eq!(store.attached_file(&attached, 0).await.unwrap(), Some(vec![0, 255]));

    assert!(store.unregister().await.unwrap() && !store.unregister().await.unwrap());
    assert!(!names().await.contains(&"late".into()));
    assert_eq!(ids(&store).await, ["a"]);
    assert!(projects.open("../late").is_err());
}

async fn put(store: &Store, task: Task) {
    store.save(task, Condition::Always).await.unwrap();
}

async fn get(store: &Store, name: &str) -> Task {
    store.load(&id(name)).await.unwrap().unwrap()
}

async fn key(store: &Store, name: &str, key: &str) -> String {
    get(store, name).await.header.get(key).unwrap_or_default().to_owned()
}

async fn ids(store: &Store) -> Vec<String> {
    let mut ids: Vec<_> = store.list().await.unwrap().into_iter().map(|task| task.id).collect();
    ids.sort();
    ids.iter().map(TaskId::to_string).collect()
}

async fn saving_and_loading(store: Store, other: Store) {
    assert_eq!(store.key(), other.key());
    assert!(ids(&store).await.is_empty() && store.load(&id("#7")).await.unwrap().is_none());
    let mut new =
        task("#7", &[("Zeta", " z "), ("Alpha", "a"), ("Status", "shelved"), ("Tags", "a,, b"), ("Effort", "S")]);
    new.body += "\r\nü \0\r\n\n\n";
    new.attachments.push(Attachment::new("text/plain", "note", None, "---\nType: x\n\0\n\n"));
    put(&store, new.clone()).await;

    let loaded = get(&other, "#7").await;
    assert_eq!(loaded.body, "#   TASK: Work on #7\n\nü \0\n");
    assert_eq!(loaded.attachments, new.attachments);
    let hash = loaded.header.get("Effort").unwrap().strip_prefix("S ").unwrap();
    let expected = "Type:      text/vnd.ase.task\nId:        #7\nStatus:    SHELVED\nEffort:    S {hash}\n\
                    Tags:      a, b\nZeta:      z\nAlpha:     a\n";
    assert_eq!(loaded.header.text(), expected.replace("{hash}", hash));

    for summaries in [other.list().await.unwrap(), other.summaries(&[id("none"), id("#7")]).await.unwrap()] {
        let [summary] = &summaries[..] else { panic!("{summaries:?}") };
        assert_eq!(*summary, loaded.summary(summary.saved));
    }
    put(&store, Task { body: "Another plan.".into(), ..loaded }).await;
    assert_eq!(key(&other, "#7", "Effort").await, "");
    assert!(store.delete(&id("#7")).await.unwrap() && !other.delete(&id("#7")).await.unwrap());
    assert!(ids(&other).await.is_empty());
}

async fn conditions(store: Store) {
    let is_conflict =
        async |condition| matches!(store.save(task("a", &[]), condition).await, Err(StoreError::Conflict(_)));
    store.save(task("a", &[("Phase", "1")]), Condition::Absent).await.unwrap();
    let first = get(&store, "a").await;
    let first_tag = first.entity_tag();
    assert!(is_conflict(Condition::Absent).await);
    store.save(task("a", &[("Phase", "2")]), Condition::Unchanged(&first)).await.unwrap();
    assert!(is_conflict(Condition::Unchanged(&first)).await && is_conflict(Condition::Tag(&first_tag)).await);
    store.save(task("a", &[("Phase", "3")]), Condition::Tag(&get(&store, "a").await.entity_tag())).await.unwrap();
    let last = get(&store, "a").await;
    assert_eq!(last.header.get("Phase"), Some("3"));
    store.delete(&id("a")).await.unwrap();
    assert!(is_conflict(Condition::Unchanged(&last)).await);
    assert!(ids(&store).await.is_empty());
}

async fn refusals(store: Store) {
    put(&store, task("a", &[("Status", "CLOSED")])).await;
    let before = get(&store, "a").await;
    let changed = |change: &dyn Fn(&mut Task)| {
        let mut task = before.clone();
        change(&mut task);
        task
    };
    for (bad, reason) in [
        (changed(&|task| task.header.set("Status", "OPEN")), "not reachable"),
        (changed(&|task| drop(task.header.remove("Status"))), "not reachable"),
        (changed(&|task| task.header.set("Status", "PLANNED")), "not a state"),
        (changed(&|task| task.header.set("Phase", "x\nStatus: OPEN")), "line break"),
        (changed(&|task| task.header.set("My-Key", "x")), "My-Key"),
        (changed(&|task| task.header.set("Id", "b")), "Id"),
        (changed(&|task| task.header.set("Effort", "huge")), "Effort"),
        (changed(&|task| task.body += "---\nType: text/plain\n"), "would begin an attachment"),
        (changed(&|task| task.body += "```\n"), "fence in line 2"),
        (changed(&|task| task.attachments.push([("Type", "text/plain")].into_iter().collect())), "exactly one"),
    ] {
        let result = store.save(bad, Condition::Unchanged(&before)).await;
        assert!(
            matches!(&result, Err(StoreError::Invalid(message)) if message.contains(reason)),
            "{reason}: {result:?}"
        );
    }
    let huge = changed(&|task| task.body = "x".repeat(MAX_TASK_BYTES));
    assert!(matches!(store.save(huge, Condition::Always).await, Err(StoreError::TooLarge(_))));
    assert_eq!(get(&store, "a").await, before);
}

async fn usage(store: Store) {
    let booked = |mut task: Task| {
        task.book_usage(&Booking { ai_minutes: 2, ..Booking::default() });
        task
    };
    let minutes = async || get(&store, "a").await.attachments.iter().map(|own| own.usage_totals()[0].1).sum::<f64>();
    put(&store, booked(task("a", &[]))).await;
    assert_eq!(minutes().await, 0.0);

    let unbooked = get(&store, "a").await;
    store.save(booked(unbooked.clone()), Condition::Unchanged(&unbooked)).await.unwrap();
    let lost_booking = store.save(booked(unbooked.clone()), Condition::Unchanged(&unbooked)).await;
    assert!(matches!(lost_booking, Err(StoreError::Conflict(_))));
    store.save(unbooked.clone(), Condition::Tag(&unbooked.entity_tag())).await.unwrap();
    put(&store, booked(get(&store, "a").await)).await;
    assert_eq!(minutes().await, 2.0);

    let loaded = get(&store, "a").await;
    store.save(booked(loaded.clone()), Condition::Tag(&loaded.full_tag())).await.unwrap();
    assert_eq!(minutes().await, 4.0);
}

async fn competing_writers(clients: [Store; 2]) {
    put(&clients[0], task("a", &[("Count", "0")])).await;
    let count = async |store: Store| {
        let mut won = 0;
        while won < 10 {
            let loaded = get(&store, "a").await;
            let next = loaded.header.get("Count").unwrap().parse::<u32>().unwrap() + 1;
            match store.save(task("a", &[("Count", &next.to_string())]), Condition::Unchanged(&loaded)).await {
                Err(StoreError::Conflict(_)) => {}
                result => won += result.map(|()| 1).unwrap(),
            }
        }
        store.save(task("once", &[]), Condition::Absent).await.is_ok()
    };
    let writers = clients.iter().cycle().take(4).map(|store| tokio::spawn(count(store.clone())));
    let created = futures::future::try_join_all(writers).await.unwrap();
    assert_eq!(created.iter().filter(|created| **created).count(), 1);
    assert_eq!(key(&clients[1], "a", "Count").await, "40");
}

async fn watching(store: Store, other: Store) {
    let watch = store.watch().await.unwrap();
    watch.take().await.unwrap();
    put(&other, task("first", &[])).await;
    woken_for(&*watch, "first").await;
    for round in 0..30 {
        let (name, writer) = (format!("t{}", round % 4), if round % 2 == 0 { &store } else { &other });
        if round % 5 == 4 {
            assert!(writer.delete(&id(&name)).await.unwrap());
        } else {
            put(writer, task(&name, &[("Round", &round.to_string())])).await;
        }
        assert!(covers(&watch.take().await.unwrap(), &name), "round {round}");
    }
    other.rename(&id("first"), &id("last")).await.unwrap();
    let changed = watch.take().await.unwrap();
    assert!(covers(&changed, "first") && covers(&changed, "last"));
}

async fn switching(store: Store) {
    let switch = async |lifecycle| {
        store.register(Register { lifecycle: Some(lifecycle), ..Register::default() }).await.unwrap().now.lifecycle
    };
    assert_eq!(switch(Lifecycle::Team).await, Lifecycle::Team);
    for (name, status) in [("done", "IMPLEMENTED"), ("stuck", "STALLED")] {
        put(&store, task(name, &[("Status", status)])).await;
    }
    put(&store, task("new", &[])).await;
    let statuses = async || {
        [key(&store, "done", "Status").await, key(&store, "stuck", "Status").await, key(&store, "new", "Status").await]
    };
    switch(Lifecycle::Enterprise).await;
    assert_eq!(statuses().await, ["INTEGRATED", "STALLED", ""]);
    switch(Lifecycle::Solo).await;
    assert_eq!(statuses().await, ["CLOSED", "OPEN", ""]);
    assert_eq!(store.lifecycle().await.unwrap(), Lifecycle::Solo);
}

async fn renaming(store: Store) {
    put(&store, task("epic", &[("Group", "epic"), ("Status", "CLOSED")])).await;
    put(&store, task("member", &[("Group", "epic")])).await;
    put(&store, task("next", &[("After", "epics, epic, member")])).await;
    assert!(matches!(store.rename(&id("epic"), &id("next")).await, Err(StoreError::Exists(_))));
    assert!(matches!(store.rename(&id("none"), &id("free")).await, Err(StoreError::Missing(_))));
    assert_eq!(store.rename(&id("epic"), &id("saga")).await.unwrap().len(), 2);
    assert_eq!(ids(&store).await, ["member", "next", "saga"]);
    for (name, own_key, value) in [
        ("saga", "Id", "saga"),
        ("saga", "Group", "saga"),
        ("member", "Group", "saga"),
        ("next", "After", "epics, saga, member"),
    ] {
        assert_eq!(key(&store, name, own_key).await, value);
    }
}

async fn numbering_and_purging(store: Store) {
    let next = async |title: &str| {
        store.new_id(IdRequest { title: title.into(), ..IdRequest::default() }).await.map(|(_, id)| id.to_string())
    };
    put(&store, task("cache-tiles", &[])).await;
    assert_eq!(next("Cache tiles for a day").await.unwrap(), "cache-tiles-2");
    assert!(matches!(next("42").await, Err(StoreError::Invalid(_))));

    store.register(Register { id_scheme: "seq:#%d".parse().ok(), ..Register::default() }).await.unwrap();
    assert_eq!([next("").await.unwrap(), next("").await.unwrap()], ["#1", "#2"]);
    put(&store, task("#7", &[])).await;
    store.delete(&id("#7")).await.unwrap();
    assert_eq!(next("").await.unwrap(), "#8");

    put(&store, task("#20", &[("Status", "CANCELLED")])).await;
    assert_eq!(store.purge(Duration::from_secs(3600), Purge::All).await.unwrap(), []);
    assert_eq!(store.purge(Duration::ZERO, Purge::Finished).await.unwrap(), [id("#20")]);
    assert_eq!(next("").await.unwrap(), "#21");
    assert_eq!(store.purge(Duration::ZERO, Purge::All).await.unwrap(), [id("cache-tiles")]);
}
