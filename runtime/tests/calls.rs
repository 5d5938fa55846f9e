//! Loading modules, reading exports and calling functions.

use std::time::Duration;

use ase_runtime::{CancellationToken, Error, Level, Module, Runtime, Warning};
use serde_json::{Value, json};

use crate::support::{Project, SHORT, script, until};

#[tokio::test]
async fn reads_exports_and_calls_methods() {
    let (_project, module) = script(
        "export const later = Promise.resolve(7)
         export default { factor: 3, nested: { list: [1] }, async times(n: number) { return n * this.factor } }",
    )
    .await;
    assert_eq!(module.get::<Value>("default").await.unwrap(), json!({ "factor": 3, "nested": { "list": [1] } }));
    assert_eq!(module.get::<u8>("later").await.unwrap(), 7);
    assert_eq!(module.get::<Option<u8>>("absent.too").await.unwrap(), None);
    assert_eq!(module.call::<u8>("default.times", (2,)).await.unwrap(), 6);
    let error = module.call::<()>("default.factor", ()).await.unwrap_err();
    assert_eq!(error.to_string(), "the module exports no function \"default.factor\"");
}

#[tokio::test]
async fn modules_of_one_runtime_share_their_imports() {
    let user = "import { count } from './count.mjs'; export const next = () => ++count.value";
    let project = Project::new(&[("a.mts", user), ("b.mts", user), ("count.mjs", "export const count = { value: 0 }")]);
    let runtime = project.builder().build();
    for (name, expected) in [("a.mts", 1), ("b.mts", 2), ("a.mts", 3)] {
        let module = runtime.load(project.path(name)).await.unwrap();
        assert_eq!(module.call::<u8>("next", ()).await.unwrap(), expected);
    }
    assert_eq!(runtime.loaded_files(), ["a.mts", "b.mts", "count.mjs"].map(|name| project.path(name)));
}

#[tokio::test]
async fn calls_interleave() {
    let (_project, module) = script(
        "const { promise, resolve } = Promise.withResolvers(); export const wait = () => promise, release = resolve",
    )
    .await;
    let (waited, released) = tokio::join!(module.call::<u8>("wait", ()), module.call::<()>("release", (5,)));
    assert_eq!((waited.unwrap(), released.unwrap()), (5, ()));
}

#[tokio::test]
async fn timers_run_between_calls() {
    let (project, _module) = script("setInterval(() => console.log('tick'), 1).unref()").await;
    until(|| project.count_printed("tick") > 3).await;
}

#[tokio::test]
async fn console_output_has_levels() {
    let (project, _module) = script(
        "import process from 'node:process'; import { info } from 'node:console'
         process.stdout; console.log('%d', 1, { a: 'b' }); console.warn('w'); console.error('e\\nf'); info('i')",
    )
    .await;
    let expected = [(Level::Info, "1 { a: 'b' }"), (Level::Warning, "w"), (Level::Error, "e\nf"), (Level::Info, "i")];
    assert_eq!(*project.printed.lock().unwrap(), expected.map(|(level, text)| (level, text.to_owned())));
}

#[tokio::test]
async fn provided_modules_win_over_installed_ones() {
    let project = Project::new(&[
        ("node_modules/@team/kit/index.js", "exports.from = 'disk'"),
        ("a.mts", "export { from } from '@team/kit'"),
        ("b.cjs", "exports.from = require('@team/kit').from"),
    ]);
    for name in ["a.mts", "b.cjs"] {
        let runtime = project.builder().module("@team/kit", "export const from = 'host'").build();
        assert_eq!(runtime.load(project.path(name)).await.unwrap().get::<String>("from").await.unwrap(), "host");
    }
}

#[tokio::test]
async fn a_call_that_only_waits_too_long_keeps_the_isolate() {
    let (project, module) = script("console.log('loaded'); export const never = () => new Promise(() => {})").await;
    let error = module.call::<()>("never", ()).timeout(SHORT).await.unwrap_err();
    assert!(matches!(error, Error::TimedOut { limit: SHORT, location: None }), "{error:?}");
    module.get::<()>("never").timeout(Duration::MAX).await.unwrap();
    assert_eq!(project.count_printed("loaded"), 1);
}

#[tokio::test]
async fn cancellation_ends_a_call_that_loops() {
    let (project, module) = script("export function spin() { console.log('in'); for (;;); }; export const n = 1").await;
    let token = CancellationToken::new();
    let cancel = async {
        until(|| project.count_printed("in") == 1).await;
        token.cancel();
    };
    let (result, ()) = tokio::join!(module.call::<()>("spin", ()).cancel_on(token.clone()), cancel);
    assert!(matches!(result, Err(Error::Cancelled)), "{result:?}");
    assert_eq!(module.get::<u8>("n").await.unwrap(), 1);
    assert_eq!(project.count_printed("in"), 1);
    until(|| matches!(project.warnings.lock().unwrap()[..], [Warning::IsolateLost(Error::Cancelled)])).await;
}

#[test]
fn handles_cross_threads() {
    fn check<T: Send + Sync + Clone + 'static>() {}
    let _ = (check::<Runtime>, check::<Module>, check::<Error>);
    let threads = (0..4).map(|number: u8| {
        std::thread::spawn(move || {
            // Made outside any executor.
            let runtime = Runtime::builder()
                .async_function("own", move |_, ()| async move { Ok(number) })
                .module("main", "export { own } from 'ase:host'")
                .build();
            let call = async { runtime.import("main").await?.call::<u8>("own", ()).await };
            tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(call).unwrap()
        })
    });
    let results: Vec<_> = threads.collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect();
    assert_eq!(results, [0, 1, 2, 3]);
}
