//! Times hook calls from Rust beside the same calls inside V8, and `ctx` calls beside the bare system calls.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context as _, Result, ensure};
use ase_host::Environment;
use ase_host::definition::{Definition, LoadOptions, Source};
use ase_host::hooks::{Context, ContextOptions, Hook, Hooks, Readiness, Update};
use ase_host::store::{Condition, LocalStore, MemoryStore, TaskStore};
use ase_host::task::{Lifecycle, Task};

const TASKS: usize = 10_000;
const SPAWNS: usize = 500;
const SAVES: usize = 300;
const ROUNDS: usize = 7;

/// `prompt` runs the loop that its text names, and answers with the milliseconds.
const DEFINITION: &str = r#"
const ready = (task) => task.id !== ""
const passes = (pred, succ) => pred.status === succ.status
const order = (tasks) => tasks.toReversed()
const loops = {
    ready: (tasks) => tasks.filter(ready).length,
    passes: (tasks) => tasks.filter((task, at) => passes(task, tasks.at(at - 1))).length,
    order: (tasks) => order(tasks).length,
    async exec(_, ctx, count) { while (count--) await ctx.exec("true") },
    async update(_, ctx, count) { while (count--) await ctx.update("t0", { keys: { Count: `${count}` } }) },
}
async function prompt(_task, { skill, args }, _job, ctx) {
    const tasks = await ctx.tasks(), began = performance.now()
    await loops[skill](tasks, ctx, Number(args))
    return String(performance.now() - began)
}
export default { state: { incoming: "OPEN" }, prompt: { text: "x" }, hooks: { ready, passes, order, prompt } }"#;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let file = scratch.path().join("bench.mjs");
    fs::write(&file, DEFINITION)?;
    let definition = Definition::load(&Source::File(file), &LoadOptions::default()).await?;
    let hooks = definition.hooks().get(Hook::Ready).context("no hooks")?;
    let options = ContextOptions { environment: Environment::of_process(), ..definition.context(Lifecycle::Solo) };

    let memory = MemoryStore::new(Lifecycle::Solo);
    for number in 0..TASKS {
        memory.insert(Task::new(format!("t{number}").parse()?, "# TASK: Work\n"));
    }
    let context = Context::new(options.clone(), Arc::new(memory));
    let tasks = context.tasks().await?;
    let pairs: Vec<_> = tasks.iter().cloned().zip(tasks.iter().cloned().cycle().skip(1)).collect();

    println!("| {TASKS} tasks | From Rust | Inside V8 |\n|---|---|---|");
    let ready = async || {
        for task in &tasks {
            ensure!(hooks.ready(task, &context).await? == Readiness::Ready);
        }
        Ok(())
    };
    row("`ready`, one call each", [&mut timed(ready), &mut inside(hooks, &context, "ready", 0)]).await?;
    let passes = async || holds(hooks.passes(&pairs, &context).await.iter().all(|answer| *answer == Ok(Some(true))));
    row("`passes`, all pairs", [&mut timed(passes), &mut inside(hooks, &context, "passes", 0)]).await?;
    let order = async || holds(hooks.order(&tasks, &context).await?.len() == TASKS);
    row("`order`", [&mut timed(order), &mut inside(hooks, &context, "order", 0)]).await?;

    let local = LocalStore::new(scratch.path().join("tasks"));
    let task = Task::new("t0".parse()?, "A line of a plan.\n".repeat(100));
    local.save(task.clone(), Condition::Absent).await?;
    let context = Context::new(options, Arc::new(local));

    println!("\n| Calls | From a script | From Rust | Bare system calls |\n|---|---|---|---|");
    let exec = async || {
        for _ in 0..SPAWNS {
            ensure!(context.exec("true", &[], Default::default()).await.code == 0);
        }
        Ok(())
    };
    let spawn = async || (0..SPAWNS).try_for_each(|_| holds(Command::new("true").output()?.status.success()));
    let name = format!("{SPAWNS} `exec`");
    row(&name, [&mut inside(hooks, &context, "exec", SPAWNS), &mut timed(exec), &mut timed(spawn)]).await?;
    let update = async || {
        for count in 0..SAVES {
            let keys = [("Count".to_owned(), Some(count.to_string()))].into();
            ensure!(context.update(&task.id, &Update { keys, ..Update::default() }).await?);
        }
        Ok(())
    };
    let save = async || (0..SAVES).try_for_each(|_| bare_save(scratch.path(), task.body.as_bytes()));
    let name = format!("{SAVES} `update`");
    row(&name, [&mut inside(hooks, &context, "update", SAVES), &mut timed(update), &mut timed(save)]).await
}

fn holds(condition: bool) -> Result<()> {
    ensure!(condition, "the work was not done");
    Ok(())
}

/// The least that a durable save under the lock takes.
fn bare_save(folder: &Path, text: &[u8]) -> Result<()> {
    fs::create_dir(folder.join("lock"))?;
    let mut draft = File::create(folder.join("draft"))?;
    draft.write_all(text)?;
    draft.sync_all()?;
    fs::rename(folder.join("draft"), folder.join("saved"))?;
    File::open(folder)?.sync_all()?;
    Ok(fs::remove_dir(folder.join("lock"))?)
}

/// Something that can be run again and again, and says how many milliseconds it took.
#[ase_host::async_trait(?Send)]
trait Timed {
    async fn run(&mut self) -> Result<f64>;
}

#[ase_host::async_trait(?Send)]
impl<F: AsyncFnMut() -> Result<f64>> Timed for F {
    async fn run(&mut self) -> Result<f64> {
        self().await
    }
}

fn timed(mut work: impl AsyncFnMut() -> Result<()>) -> impl Timed {
    async move || {
        let began = Instant::now();
        work().await?;
        Ok(began.elapsed().as_secs_f64() * 1000.0)
    }
}

fn inside(hooks: &dyn Hooks, context: &Context, name: &str, count: usize) -> impl Timed {
    use ase_host::tool::Prompt;
    let prompt = Prompt::Skill { skill: name.into(), args: count.to_string() };
    async move || match hooks.prompt(&context.tasks().await?[0], &prompt, &Default::default(), context).await? {
        Some(Prompt::Text { text }) => Ok(text.parse()?),
        other => anyhow::bail!("no time: {other:?}"),
    }
}

/// Prints the medians of interleaved rounds.
async fn row<const N: usize>(name: &str, mut columns: [&mut dyn Timed; N]) -> Result<()> {
    let mut samples = [[0.0; ROUNDS]; N];
    for round in 0..ROUNDS {
        for (column, samples) in columns.iter_mut().zip(&mut samples) {
            samples[round] = column.run().await?;
        }
    }
    samples.iter_mut().for_each(|samples| samples.sort_by(f64::total_cmp));
    println!("| {name} | {} |", samples.map(|samples| format!("{:.2} ms", samples[ROUNDS / 2])).join(" | "));
    Ok(())
}
