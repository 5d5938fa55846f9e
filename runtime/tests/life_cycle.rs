//! Runtimes give back what they took.

use std::sync::Arc;

use ase_runtime::Runtime;

use crate::support::until;

#[tokio::test]
async fn a_dropped_runtime_lets_go_of_everything_though_its_script_is_busy() {
    for code in ["setInterval(() => {}, 1)", "setTimeout(() => { for (;;); })"] {
        let witness = Arc::new(());
        let held = witness.clone();
        let runtime = Runtime::builder().function("hold", move |_, ()| Ok(Arc::strong_count(&held)));
        drop(runtime.module("main", code).build().import("main").await.unwrap());
        until(|| Arc::strong_count(&witness) == 1).await;
    }
}

#[tokio::test]
async fn a_runtime_that_is_dropped_at_once_lets_go_too() {
    Runtime::warm_up();
    let witness = Arc::new(());
    for _ in 0..20 {
        let held = witness.clone();
        drop(Runtime::builder().function("hold", move |_, ()| Ok(Arc::strong_count(&held))).build());
    }
    until(|| Arc::strong_count(&witness) == 1).await;
}

#[tokio::test]
async fn a_script_sees_this_process_and_nothing_of_the_build() {
    let code = "export const facts = [process.pid, process.argv[1], process.listenerCount('warning')]";
    let module = Runtime::builder().module("main", code).build().import("main").await.unwrap();
    let (pid, main, listeners): (u32, String, usize) = module.get("facts").await.unwrap();
    assert_eq!((pid, listeners), (std::process::id(), 1));
    assert_eq!(std::path::Path::new(&main).parent(), Some(&*std::env::current_dir().unwrap()));
}

#[path = "../examples/pricing.rs"]
mod pricing;

#[test]
fn the_example_runs() {
    pricing::main().unwrap();
}
