//! Loads and drops a TypeScript definition 1,000 times, calls a hook 1,000,000 times, and fails unless the memory
//! of the process stays flat.
//!
//! Run it with `cargo run --release --example endurance`.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context as _, Result, ensure};
use ase_host::definition::{Definition, LoadOptions, Source};
use ase_host::hooks::{Context, Hook, Readiness};
use ase_host::store::MemoryStore;
use ase_host::task::{Lifecycle, Task};

const DEFINITION: &str = r#"
const ready = (task: { id: string }) => task.id !== ""
export default {
    state: { incoming: "OPEN" }, prompt: { text: "do {id}" },
    hooks: { ready },
}"#;

const TASKS: usize = 10_000;

/// What the second half of a run may add: less than four isolates, or 64 bytes for each of 500,000 calls.
const ALLOWED_GROWTH_MIB: f64 = 30.0;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    run(1_000, 1_000_000).await
}

/// Does the given numbers of load-and-drop rounds and of calls.
pub async fn run(rounds: u32, calls: u32) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("endurance.mts");
    std::fs::write(&file, DEFINITION)?;
    let load = async || Definition::load(&Source::File(file.clone()), &LoadOptions::default()).await;

    let definition = load().await?;
    let context = context(&definition)?;
    let tasks = context.tasks().await?;
    let ask = async |definition: &Definition, number: u32| {
        let hooks = definition.hooks().get(Hook::Ready).context("no hook")?;
        ensure!(hooks.ready(&tasks[number as usize % TASKS], &context).await? == Readiness::Ready);
        Ok(())
    };
    repeat("load, call and drop", rounds, async |number| ask(&load().await?, number).await).await?;
    repeat("ready", calls, async |number| ask(&definition, number).await).await
}

/// Compares the memory after the second half of the repetitions with that after the first.
async fn repeat(what: &str, count: u32, step: impl AsyncFn(u32) -> Result<()>) -> Result<()> {
    let (began, mut halfway) = (Instant::now(), 0.0);
    for number in 0..count {
        step(number).await?;
        if number == count / 2 {
            halfway = resident_mib()?;
        }
    }
    let (each, end) = (began.elapsed() / count, resident_mib()?);
    println!("{what}, {count} times: {each:.1?} each; {halfway:.0} MiB halfway, {end:.0} MiB at the end");
    ensure!(end - halfway < ALLOWED_GROWTH_MIB, "the memory grows");
    Ok(())
}

fn resident_mib() -> Result<f64> {
    let (mut system, own) = (sysinfo::System::new()?, sysinfo::Pid::from_u32(std::process::id()));
    system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[own]), false);
    Ok(system.process(own).context("no such process")?.memory() as f64 / f64::from(1 << 20))
}

fn context(definition: &Definition) -> Result<Context> {
    let store = MemoryStore::new(Lifecycle::Solo);
    for number in 0..TASKS {
        let mut task = Task::new(format!("t{number}").parse()?, format!("# TASK: Work on t{number}\n"));
        task.header.set("Status", "OPEN");
        store.insert(task);
    }
    Ok(Context::new(definition.context(Lifecycle::Solo), Arc::new(store)))
}
