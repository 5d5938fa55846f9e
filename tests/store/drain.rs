//! Agents that share nothing but a database drain its tasks, while some are killed and the database crashes.
//!
//! `ASE_TEST_FULL_SIZE=1` makes it 16 agents and 5,000 tasks on a database that waits for the disk. With
//! `--nocapture` it prints the throughput.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ase_host::Environment;
use ase_host::store::{Condition, PostgresProjects, Projects};
use futures::{StreamExt, TryStreamExt};

use super::task;
use crate::support::postgres::Postgres;
use crate::support::{Running, Sandbox, eventually};

/// Records each write that claims, settles or releases a task, and the run that had the lease at that moment.
const AUDIT: &str = "
    CREATE TABLE audit (number serial, task text, step text, run text);
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO audit (task, step, run) VALUES (NEW.id, CASE
            WHEN position(':active' IN NEW.header) > 0 THEN 'claim'
            WHEN position('CLOSED' IN NEW.header) > 0 THEN 'settle'
            ELSE 'release' END, (SELECT run FROM ase_leases WHERE task = NEW.id));
        RETURN NULL;
    END $$;
    CREATE TRIGGER audit AFTER UPDATE ON ase_tasks FOR EACH ROW WHEN (OLD.header <> NEW.header) EXECUTE FUNCTION audit()";

/// Notes its run, and whether the tool of another living agent still works on the task. The first run of `t3` kills
/// its own agent, so that at least one death is sure to leave a claim behind.
const TOOL: &str = r#"
    read -r id
    echo "$$ $PPID" >> "runs/$id"
    while read -r tool agent; do
        if [ "$tool" != $$ ] && kill -0 "$tool" 2>/dev/null && kill -0 "$agent" 2>/dev/null; then echo "$id" >> overlaps; fi
    done < "runs/$id"
    if [ "$id" = t3 ] && mkdir struck 2>/dev/null; then kill -9 $PPID; fi
    case $id in *0) sleep 0.1; esac"#;

#[tokio::test(flavor = "multi_thread")]
async fn every_task_is_settled_once_whatever_dies() {
    let is_full_size = std::env::var_os("ASE_TEST_FULL_SIZE").is_some();
    let (agent_count, task_count, kills) = if is_full_size { (16, 5000, 20) } else { (4, 150, 3) };
    let (mut postgres, sandbox) = (Postgres::start(), Sandbox::new());
    let store = PostgresProjects::connect(&postgres.url(), &Environment::default()).await.unwrap().open("p").unwrap();
    let saves = futures::stream::iter(0..task_count)
        .map(|number| store.save(task(&format!("t{number}"), &[]), Condition::Absent));
    saves.buffer_unordered(8).try_collect::<()>().await.unwrap();
    drop(store);
    postgres.sql(AUDIT);
    if is_full_size {
        postgres.configure("fsync = on");
        postgres.sql("SELECT pg_reload_conf()");
    }
    sandbox.write(".ase/config.yaml", postgres.project_config("p", "lease=6"));
    sandbox.write("runs/.keep", "");

    let start = |number: usize| {
        let options = "--state-incoming OPEN --state-success CLOSED --prompt-text {id} --tag-name ase-agent-drain";
        let mut command = sandbox.ase_command(&format!("agent adhoc start -f --name agent{number} {options}"));
        command.args(["--tool-command", TOOL]).env("ASE_STATE_DIR", sandbox.base.join(format!("state{number}")));
        Running::start(&mut command, &sandbox.base)
    };
    let began = Instant::now();
    let mut agents: Vec<_> = (0..agent_count).map(start).collect();
    // The files of the tool tell the progress without costing the database a connection.
    let begun = || std::fs::read_dir(sandbox.root.join("runs")).unwrap().count() - 1;
    let pass = |share: usize| eventually("more tasks are begun", || begun() >= share || slowly());
    for kill in 0..kills {
        pass(task_count * (kill + 1) / (kills + 2));
        if kill == kills / 2 {
            postgres.crash();
            postgres.launch();
        }
        // Dropping the old agent kills it.
        agents[kill % agent_count] = start(agent_count + kill);
    }
    pass(task_count);
    let all_begun = began.elapsed().as_secs_f64();
    let left =
        "SELECT (SELECT count(*) FROM ase_tasks WHERE position('CLOSED' IN header) = 0), count(*) FROM ase_leases";
    eventually("all tasks are closed and no lease is left", || postgres.sql(left) == "0|0" || slowly());
    let seconds = began.elapsed().as_secs_f64();
    drop(agents);

    let audit = postgres.sql("SELECT task, step, run FROM audit ORDER BY number");
    let mut histories = BTreeMap::<_, Vec<_>>::new();
    for row in audit.lines().map(|row| row.split('|').collect::<Vec<_>>()) {
        histories.entry(row[0]).or_default().push((row[1], row[2]));
    }
    assert_eq!(histories.len(), task_count);
    for (id, history) in &histories {
        let steps: Vec<_> = history.iter().map(|(step, _)| *step).collect();
        let attempts = history.len().div_ceil(2);
        assert_eq!(steps.join(" "), "claim release ".repeat(attempts - 1) + "claim settle", "{id}");
        assert!(
            matches!(history[..], [.., (_, claimer), (_, settler)] if claimer == settler && !settler.is_empty()),
            "{id}"
        );
        assert!((1..=attempts).contains(&sandbox.read(format!("runs/{id}")).lines().count()), "{id}");
    }
    assert!(histories["t3"].len() >= 4);
    assert!(!sandbox.exists("overlaps"), "{}", sandbox.read("overlaps"));
    let (recovered, rate) = (audit.matches("|release|").count(), task_count as f64 / all_begun);
    println!("{task_count} tasks: {rate:.0} a second, {recovered} claims recovered, all settled after {seconds:.1} s");
}

/// Keeps a condition that is costly to check from taking the processor away from the agents.
fn slowly() -> bool {
    std::thread::sleep(Duration::from_millis(100));
    false
}
