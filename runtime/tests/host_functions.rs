//! Rust functions that scripts call.

use std::sync::Arc;

use ase_runtime::{Error, HostError, Module};
use serde_json::{Value, json};

use crate::support::{Project, SHORT};

async fn load(builder: ase_runtime::Builder) -> Module {
    let source = "import * as host from 'ase:host'; export const evaluate = (code) => eval(code)";
    builder.module("main", source).build().import("main").await.unwrap()
}

#[tokio::test]
async fn functions_take_and_give_values_and_errors() {
    let builder = Project::new(&[])
        .builder()
        .function("add", |_, (a, b): (i32, Option<i32>)| Ok(a + b.unwrap_or(10)))
        .function("panic", |_, ()| -> Result<(), _> { panic!("on purpose") })
        .async_function("wrap", |_, (value,): (Value,)| async move { Ok(json!({ "value": value })) })
        .async_function("fail", |_, ()| async { Err::<(), HostError>("refused".into()) });
    let module = load(builder).await;
    let code = "host.wrap([host.add(1, 2, 3), host.add(1)])";
    assert_eq!(module.call::<Value>("evaluate", (code,)).await.unwrap(), json!({ "value": [3, 11] }));
    for (code, expected) in [
        ("host.fail()", "Error: refused"),
        ("host.panic()", "Error: the host function panicked"),
        ("host.add('1')", "Error: add: arguments[0]: invalid type: string \"1\", expected i32"),
        ("host.wrap(Symbol())", "Error: wrap: arguments[0]: a symbol is not data"),
    ] {
        assert_eq!(module.call::<()>("evaluate", (code,)).await.unwrap_err().to_string(), expected);
    }
}

#[tokio::test]
async fn the_context_follows_its_call() {
    let module =
        load(Project::new(&[]).builder().function("who", |caller, ()| Ok(caller.context::<u8>().copied()))).await;
    let code = "(async () => {
        const { AsyncLocalStorage } = await import('node:async_hooks'), seen = [host.who()]
        for (const later of [setTimeout, setImmediate, process.nextTick, queueMicrotask]) {
            seen.push(await new Promise((done) => later(() => done(host.who()))))
        }
        await (await import('node:fs/promises')).stat('/')
        return [...seen, new AsyncLocalStorage().run(0, host.who)]
    })()";
    let call = |who: u8| module.call::<Vec<Option<u8>>>("evaluate", (code,)).context(Arc::new(who));
    let (first, second) = tokio::join!(call(1), call(2));
    assert_eq!((first.unwrap(), second.unwrap()), (vec![Some(1); 6], vec![Some(2); 6]));
}

#[tokio::test]
async fn a_function_learns_that_its_call_timed_out() {
    let (report, mut reports) = tokio::sync::mpsc::unbounded_channel();
    let builder = Project::new(&[]).builder().async_function("wait", move |caller, ()| {
        let report = report.clone();
        async move {
            caller.cancellation().cancelled().await;
            Ok(report.send("cancelled")?)
        }
    });
    let module = load(builder).await;
    let result = module.call::<()>("evaluate", ("host.wait()",)).timeout(SHORT).await;
    assert!(matches!(result, Err(Error::TimedOut { .. })), "{result:?}");
    assert_eq!(reports.recv().await, Some("cancelled"));
}
