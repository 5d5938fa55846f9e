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

#[path = "../examples/pricing.rs"]
mod pricing;

#[test]
fn the_example_runs() {
    pricing::main().unwrap();
}
