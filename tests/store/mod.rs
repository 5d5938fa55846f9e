//! Task files, the stores, the configuration and `ase task`.

mod commands;
mod configuration;
pub mod contract;
#[cfg(feature = "postgres")]
mod drain;
mod format;
mod local;
mod locks;
mod model;
#[cfg(feature = "postgres")]
mod postgres;
mod watching;

use std::process::Command;
use std::time::Duration;

use ase_host::store::{Changed, Watch};
use ase_host::task::{Task, TaskId};

use crate::support::Sandbox;

/// Node.js, with the packages of `package.json`.
fn node(sandbox: &Sandbox) -> Command {
    let node = std::env::var_os("ASE_TEST_NODE").unwrap_or("node".into());
    let mut command = sandbox.command(which::which(node).expect("these tests need Node.js"));
    command.env("NODE_PATH", concat!(env!("CARGO_MANIFEST_DIR"), "/node_modules"));
    command
}

/// The names in a directory of the project, sorted and separated by spaces.
fn entries(sandbox: &Sandbox, dir: &str) -> String {
    let names =
        sandbox.root.join(dir).read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    Vec::from_iter(std::collections::BTreeSet::from_iter(names)).join(" ")
}

fn id(text: &str) -> TaskId {
    text.parse().unwrap()
}

/// A task titled `Work on <id>`.
fn task(name: &str, keys: &[(&str, &str)]) -> Task {
    Task { header: keys.iter().copied().collect(), ..Task::new(id(name), format!("#   TASK: Work on {name}\n")) }
}

/// The limit only keeps a broken test from hanging.
async fn in_time<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(90), future)
        .await
        .unwrap_or_else(|_| panic!("waited in vain until {what}"))
}

fn covers(changed: &Changed, name: &str) -> bool {
    match changed {
        Changed::Tasks(ids) => ids.contains(&id(name)),
        Changed::Unknown => true,
    }
}

/// Waits as an idle agent does, until the watch has woken it and has named the task.
async fn woken_for(watch: &dyn Watch, name: &str) {
    let follow = async {
        watch.wait().await;
        while !watch.take().await.is_ok_and(|changed| covers(&changed, name)) {
            watch.wait().await;
        }
    };
    in_time(&format!("the watch reports {name}"), follow).await;
}
