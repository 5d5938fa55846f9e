//! The store in a real PostgreSQL: the contract, leases, restarts, the schema and TLS.

use std::collections::HashSet;
use std::sync::Arc;

use ase_host::Environment;
use ase_host::store::{Changed, Claim, Condition, ManagedStore, PostgresProjects, Projects, StoreError};

use super::{contract, id, in_time, task, woken_for};
use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::{Finished, Sandbox};

async fn open(url: &str, project: &str) -> Arc<dyn ManagedStore> {
    PostgresProjects::connect(url, &Environment::default()).await.unwrap().open(project).unwrap()
}

fn claim(name: &str) -> Claim {
    Claim { name: name.into(), tag: "tag".into(), assignee: String::new(), status: Some("OPEN".into()) }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_database_keeps_the_contract() {
    let postgres = Postgres::start();
    let url = postgres.url();
    // All of these find the database without a schema.
    futures::future::join_all((0..6).map(|_| open(&url, "first"))).await;
    assert_eq!(postgres.sql("SELECT count(*) FROM ase_migrations"), "1");

    contract::check(async |project| open(&url, project).await).await;
    contract::check_projects(&PostgresProjects::connect(&url, &Environment::default()).await.unwrap()).await;

    postgres.sql("INSERT INTO ase_migrations VALUES (99)");
    let refusal = PostgresProjects::connect(&url, &Environment::default()).await.err().unwrap();
    assert!(refusal.to_string().contains("the schema has version 99"), "{refusal}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lease_has_one_holder_and_fences_the_one_before() {
    let postgres = Postgres::start();
    let store = open(&format!("{}?lease=3600", postgres.url()), "p").await;
    let leases = async |run, tag| store.leases(run, tag).await.unwrap().unwrap();
    let (first, second, a) = (leases("first", "tag").await, leases("second", "tag").await, id("a"));
    store.save(task("a", &[]), Condition::Absent).await.unwrap();
    let loaded = store.load(&a).await.unwrap().unwrap();

    assert!(first.acquire(&a, &claim("old")).await.unwrap() && first.acquire(&a, &claim("new")).await.unwrap());
    assert!(!second.acquire(&a, &claim("other")).await.unwrap());
    assert!(leases("third", "other-tag").await.acquire(&a, &claim("other")).await.unwrap());
    second.release(&a).await.unwrap();
    assert_eq!(second.adopt(&[]).await.unwrap(), []);

    postgres.sql("UPDATE ase_leases SET expires = now() WHERE run = 'first'");
    assert!(!second.acquire(&a, &claim("other")).await.unwrap());
    assert_eq!(second.adopt(&[]).await.unwrap(), [(a.clone(), claim("new"))]);
    assert!(matches!(first.save(task("a", &[("By", "first")]), &loaded).await, Err(StoreError::LeaseLost(_))));
    in_time("the holder knows", first.lost(&a)).await;
    second.save(task("a", &[("By", "second")]), &loaded).await.unwrap();

    assert_eq!(first.adopt(&["second".into()]).await.unwrap().len(), 1);
    first.release(&a).await.unwrap();
    assert_eq!(postgres.sql("SELECT run FROM ase_leases"), "third");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lease_is_renewed_and_is_given_up_when_the_database_is_gone() {
    let mut postgres = Postgres::start();
    let store = open(&format!("{}?lease=6", postgres.url()), "p").await;
    let (leases, a) = (store.leases("run", "tag").await.unwrap().unwrap(), id("a"));
    assert!(leases.acquire(&a, &claim("name")).await.unwrap());
    let expiry = || postgres.sql("SELECT expires FROM ase_leases");
    let first = expiry();
    crate::support::eventually("the lease is renewed", || expiry() > first);
    postgres.crash();
    in_time("the lease is lost", leases.lost(&a)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watch_sees_slow_transactions_and_outlasts_a_restart() {
    let mut postgres = Postgres::start();
    let (store, writer) = (open(&postgres.url(), "p").await, open(&postgres.url(), "p").await);
    writer.save(task("slow", &[]), Condition::Absent).await.unwrap();
    let watch = store.watch().await.unwrap();
    let just = |name| Changed::Tasks(HashSet::from([id(name)]));

    // This transaction begins before a later one, ends after it, and has its notification left out.
    let (other, driver) = tokio_postgres::connect(&postgres.url(), tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(driver);
    other.batch_execute("BEGIN; UPDATE ase_changes SET writer = pg_current_xact_id()").await.unwrap();
    writer.save(task("quick", &[]), Condition::Absent).await.unwrap();
    assert_eq!(watch.take().await.unwrap(), just("quick"));
    other.batch_execute("COMMIT").await.unwrap();
    assert_eq!(watch.take().await.unwrap(), just("slow"));
    assert_eq!(watch.take().await.unwrap(), Changed::Tasks(HashSet::new()));

    postgres.crash();
    assert!(watch.take().await.unwrap_err().is_transient() && store.list().await.unwrap_err().is_transient());
    postgres.launch();
    woken_for(&*watch, "whatever-was-missed").await;
    writer.save(task("late", &[]), Condition::Absent).await.unwrap();
    woken_for(&*watch, "late").await;
    assert_eq!(store.list().await.unwrap().len(), 3);
}

#[test]
fn a_project_moves_into_a_database_and_back() {
    let (postgres, sandbox) = (Postgres::start(), Sandbox::with_lifecycle("team"));
    sandbox.ase("task idscheme 'seq:#%d'").success();
    sandbox.task("#1", "Status: IMPLEMENTED");
    let attachments = "---\nType: image/png\nFile: grid.png\n---\nType: application/yaml; kind=\"usage\"\nData: |4+\n    time: { ai: 3 }\n";
    sandbox.write(
        ".ase/task/TASK-#2.md",
        format!("---\nType: text/vnd.ase.task\nAfter: #1\n---\n\nPlan\n\n{attachments}"),
    );
    sandbox.write(".ase/task/grid.png", [0, 255]);
    sandbox.task("#9", "");
    sandbox.ase("task delete '#9'").success();
    let before = sandbox.ase("task load '#2'").success().stdout;

    let to_database = format!("task copy ase:.ase/task {} --project tiles", postgres.url());
    let copied = sandbox.ase(&to_database).success().says("copied 2 tasks");
    assert!(!copied.stderr.contains(PASSWORD));
    sandbox.ase(&to_database).success();
    sandbox.write(".ase/config.yaml", postgres.project_config("tiles", ""));
    assert_eq!(sandbox.ase("task load '#2'").success().stdout, before);
    assert_eq!(sandbox.sh("ase task lifecycle; ase task newid; ase task list"), "team\n#10\n#2");

    sandbox.ase("task status '#2' stalled").success();
    sandbox.ase(&to_database).failure().says("already has a different task \"#2\"");
    sandbox.ase(&format!("task copy {} ase:back", postgres.url())).success();
    assert_eq!(sandbox.read("back/TASK-#2.md"), sandbox.ase("task load '#2'").stdout);
    assert_eq!(std::fs::read(sandbox.root.join("back/grid.png")).unwrap(), [0, 255]);
    assert_eq!(
        sandbox.read("back/PROJECT.yaml"),
        "id: \"tiles\"\nlifecycle: \"team\"\nidscheme: \"seq:#%d\"\nseqmark: 10\n"
    );
}

#[test]
fn tls_and_passwords_follow_the_url() {
    let (mut postgres, sandbox) = (Postgres::start(), Sandbox::new());
    let list = |url: &str, password: &str| {
        sandbox.write(".ase/config.yaml", format!("project:\n  id: p\n  task:\n    store:\n      url: {url}\n"));
        let finished = Finished::of(sandbox.ase_command("task list").env("PGPASSWORD", password));
        assert!(!finished.stderr.contains("hush"), "{}", finished.stderr);
        finished
    };
    let (url, bare) = (postgres.url(), postgres.url().replace(&format!(":{PASSWORD}"), ""));
    list(&bare, PASSWORD).success();
    list(&bare, "hush-wrong").failure().says("password authentication failed");
    list(&format!("{url}?sslmode=require"), "").failure().says("TLS");
    list(&format!("{url}?sslmode=maybe"), "").failure().says("\"sslmode\" must be");
    // This spelling of the test's own server is not taken for loopback.
    list(&format!("{bare}?hostaddr=::ffff:127.0.0.1"), PASSWORD)
        .failure()
        .says("config.yaml:5:12")
        .says("would send $PGPASSWORD");
    let unencrypted = |mode: &str| {
        list(&format!("{bare}?hostaddr=::ffff:127.0.0.1&sslmode=disable"), "");
        let variables = [("PGPASSWORD", PASSWORD), ("PGHOST", "::ffff:127.0.0.1"), ("PGSSLMODE", mode)];
        Finished::of(sandbox.ase_command("task list").envs(variables))
    };
    unencrypted("").failure().says("would send $PGPASSWORD");
    unencrypted("disable").success();
    list(&format!("{url}?hostaddr=::ffff:127.0.0.1"), "").failure().says("must prove its name");

    let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    sandbox.write("own.pem", own.cert.pem());
    sandbox.write("other.pem", rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap().cert.pem());
    postgres.write("server.crt", &own.cert.pem());
    postgres.write("server.key", &own.signing_key.serialize_pem());
    postgres.write("pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n");
    postgres.configure("ssl = on");
    postgres.crash();
    postgres.launch();
    let named = url.replace("127.0.0.1", "localhost");
    for (url, parameters, works) in [
        (&url, "", true),
        (&url, "sslmode=disable", false),
        (&url, "sslmode=require", true),
        (&url, "sslmode=require&sslrootcert=other.pem", false),
        (&url, "sslmode=verify-ca&sslrootcert=own.pem", true),
        (&url, "sslmode=verify-full&sslrootcert=own.pem", false),
        (&named, "sslmode=verify-full&sslrootcert=own.pem", true),
        (&named, "sslmode=verify-full", false),
    ] {
        let finished = list(&format!("{url}?{parameters}"), "");
        assert_eq!(finished.code == Some(0), works, "{parameters}: {}", finished.stderr);
    }
}
