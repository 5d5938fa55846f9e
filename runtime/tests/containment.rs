//! Faults of a script cost the guilty call and nothing else.

use ase_runtime::{Error, Module, Warning};

use crate::support::{Project, SHORT, place, script, until};

const SOURCE: &str = "
import child from 'node:child_process'
import fs from 'node:fs'
import net from 'node:net'
import { createRequire } from 'node:module'
const require = createRequire(import.meta.url)
const sleep = (ms: number) => new Promise((done) => setTimeout(done, ms))
const spin = () => { for (;;); }
let starts = 0
export function start() { starts++; console.log('start') }
export const evaluate = (code: string) => eval(`(async () => { ${code} })()`)
export async function healthy() {
    await sleep(1); await new Promise(setImmediate); await fs.promises.stat('/')
    return starts
}";

async fn started() -> (Project, Module) {
    let project = Project::new(&[("main.mts", SOURCE), ("spin.mjs", "for (;;);"), ("spin.cjs", "for (;;);")]);
    let module = project.builder().memory_limit(64 << 20).build().load(project.path("main.mts")).await.unwrap();
    module.call::<()>("start", ()).repeat_on_restart().await.unwrap();
    (project, module)
}

/// Each piece of code must fail as `expected` says, run only once, and leave a restarted, working script.
async fn check_fatal(codes: &[&str], limit: std::time::Duration, expected: fn(&Error) -> bool) {
    let (project, module) = started().await;
    for (index, code) in codes.iter().enumerate() {
        let code = format!("console.log('ran'); {code}");
        let error = module.call::<serde_json::Value>("evaluate", (code.clone(),)).timeout(limit).await.unwrap_err();
        assert!(expected(&error), "{code}: {error:?}");
        assert_eq!(module.call::<u8>("healthy", ()).await.unwrap(), 1, "{code}");
        assert_eq!((project.count_printed("ran"), project.count_printed("start")), (index + 1, index + 2), "{code}");
    }
}

/// Long enough for a busy machine to reach the fault, which for these tests must come before the limit does.
const ROOMY: std::time::Duration = std::time::Duration::from_secs(2);
const AMPLE: std::time::Duration = std::time::Duration::from_secs(60);

fn is_timeout(error: &Error) -> bool {
    matches!(error, Error::TimedOut { .. })
}

#[tokio::test]
async fn loops_are_terminated() {
    let codes = [
        "spin()",
        "try { spin() } finally { spin() }",
        "for (;;) await null",
        "/^(a+)+$/.test('a'.repeat(50) + 'b')",
        "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)",
        "return { get a() { spin() } }",
        "throw Object.defineProperty(new Error(), 'message', { get: spin })",
    ];
    check_fatal(&codes, SHORT, is_timeout).await;
}

#[tokio::test]
async fn loops_in_later_turns_are_blamed_on_their_call() {
    let codes = [
        "await sleep(1); spin()",
        "await fs.promises.stat('/'); spin()",
        "setTimeout(spin); setTimeout(spin); await sleep(1e6)",
        "setImmediate(spin); await sleep(1e6)",
        "process.nextTick(spin); await sleep(1e6)",
        "child.spawn('echo').stdout.on('data', spin); await sleep(1e6)",
    ];
    check_fatal(&codes, ROOMY, is_timeout).await;
}

#[tokio::test]
async fn loops_in_imports_are_terminated() {
    let codes = ["await import('./spin.mjs')", "require('./spin.mjs')", "await import('./spin.cjs')"];
    check_fatal(&codes, ROOMY, is_timeout).await;
}

#[tokio::test]
async fn loading_has_a_limit_too() {
    let project = Project::new(&[("loop.mts", "\nfor (;;);"), ("hang.mts", "await new Promise(() => {})")]);
    let runtime = project.builder().timeout(ROOMY).build();
    let error = runtime.load(project.path("loop.mts")).await.unwrap_err();
    assert!(is_timeout(&error) && place(&error).starts_with("loop.mts:2:"), "{error:?}");
    assert!(is_timeout(&runtime.load(project.path("hang.mts")).await.unwrap_err()));
}

#[tokio::test]
async fn memory_is_bounded() {
    let codes = [
        "const all = []; for (;;) all.push({ a: [all.length] })",
        "const all = []; for (;;) all.push(1.5)",
        "const all = new Map(); for (;;) all.set(all.size, `${all.size}`)",
        "globalThis.kept = new Array(3e7).fill(1.5); return 1",
        "const all = []; for (;;) all.push(Buffer.alloc(1e7, 1))",
        "const all = []; for (;;) all.push(new TextEncoder().encode('x'.repeat(1e6)))",
        "const all = []; for (;;) all.push(new SharedArrayBuffer(1e7))",
        "return new Uint8Array(4e9).fill(1).length",
        "await sleep(1); 'x'.repeat(2e8).split('')",
    ];
    check_fatal(&codes, AMPLE, |error| matches!(error, Error::OutOfMemory { .. })).await;
}

#[tokio::test]
async fn the_smallest_memory_limit_still_runs_a_script() {
    let project = Project::new(&[("main.mts", SOURCE)]);
    let module = project.builder().memory_limit(0).build().load(project.path("main.mts")).await.unwrap();
    assert_eq!(module.call::<u8>("healthy", ()).await.unwrap(), 0);
}

#[tokio::test]
async fn garbage_does_not_count_against_the_limit() {
    let (project, module) = started().await;
    let code = "const kept = Buffer.alloc(3e7); for (let i = 0; i < 50; i++) Buffer.alloc(1e7); return kept.length";
    assert_eq!(module.call::<u32>("evaluate", (code,)).await.unwrap(), 30_000_000);
    assert_eq!(project.count_printed("start"), 1);
}

#[tokio::test]
async fn exit_and_abort_end_only_the_call() {
    let codes = [
        "try { process.exit(3) } catch { return 'caught' }",
        "setTimeout(() => process.exit(3)); await sleep(1e6)",
        "process.reallyExit(3)",
    ];
    check_fatal(&codes, AMPLE, |error| matches!(error, Error::Exited { code: 3, .. })).await;
    check_fatal(&["process.abort()"], AMPLE, |error| matches!(error, Error::Aborted { .. })).await;
}

#[tokio::test]
async fn a_blocked_thread_loses_its_children() {
    let (project, module) = started().await;
    let pid_file = project.path("pid");
    let code = format!(
        "await sleep(1); child.execSync('sleep 999 & echo $! > {}; wait'); console.log('on')",
        pid_file.display()
    );
    assert!(is_timeout(&module.call::<()>("evaluate", (code,)).timeout(ROOMY).await.unwrap_err()));
    let pid = std::fs::read_to_string(pid_file).unwrap().trim().parse().unwrap();
    until(|| {
        let mut system = sysinfo::System::new().unwrap();
        system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[pid]), true);
        system.process(pid).is_none_or(|process| process.status() == sysinfo::ProcessStatus::Zombie)
    })
    .await;
    assert_eq!(module.call::<u8>("healthy", ()).await.unwrap(), 1);
    assert_eq!(project.count_printed("on"), 0);
}

#[tokio::test]
async fn a_thread_stuck_in_a_system_call_is_left_behind() {
    let project = Project::new(&[]);
    assert!(std::process::Command::new("mkfifo").arg(project.path("pipe")).status().unwrap().success());
    check_fatal(&[&format!("fs.readFileSync({:?})", project.path("pipe"))], SHORT, is_timeout).await;
}

#[tokio::test]
async fn innocent_calls_are_made_once_more() {
    let (project, module) = started().await;
    let innocent = "console.log('innocent'); await sleep(50); return starts";
    let (innocent, guilty) = tokio::join!(
        biased;
        module.call::<u8>("evaluate", (innocent.replace("sleep(50)", &waits_for_restart(&project)),)).timeout(ROOMY),
        module.call::<()>("evaluate", (format!("fs.writeFileSync({:?}, ''); spin()", project.path("lost")),)).timeout(ROOMY * 3 / 2),
    );
    assert!(is_timeout(&guilty.unwrap_err()));
    assert_eq!((innocent.unwrap(), project.count_printed("innocent")), (1, 2));
}

#[tokio::test]
async fn waiting_for_the_command_of_another_call_costs_no_time() {
    let (project, module) = started().await;
    let waiting = "await new Promise((done) => globalThis.release = done); return starts";
    let (innocent, holder) = tokio::join!(
        biased;
        module.call::<u8>("evaluate", (waiting,)).timeout(ROOMY),
        module.call::<()>("evaluate", ("child.execSync('sleep 5'); release()",)).timeout(AMPLE),
    );
    holder.unwrap();
    assert_eq!((innocent.unwrap(), project.count_printed("start")), (1, 1));

    let (forgotten, _) = tokio::join!(
        biased;
        module.call::<u8>("evaluate", (waiting,)).timeout(SHORT),
        module.call::<()>("evaluate", ("child.execSync('sleep 1')",)).timeout(AMPLE),
    );
    assert!(is_timeout(&forgotten.unwrap_err()));
}

/// An expression that waits for ever, unless the file `lost` exists.
fn waits_for_restart(project: &Project) -> String {
    format!("sleep(fs.existsSync({:?}) ? 0 : 1e6)", project.path("lost"))
}

#[tokio::test]
async fn a_call_that_is_cut_off_twice_fails() {
    let (project, module) = started().await;
    let exits = async {
        for round in 1..=2 {
            until(|| project.count_printed("waiting") == round).await;
            module.call::<()>("evaluate", ("process.exit(1)",)).await.unwrap_err();
        }
    };
    let (result, ()) =
        tokio::join!(module.call::<()>("evaluate", ("console.log('waiting'); await sleep(1e6)",)), exits);
    assert_eq!(
        result.unwrap_err().to_string(),
        "was cut off twice, the second time by other code: called process.exit(1)"
    );
}

#[tokio::test]
async fn a_stray_loop_fails_no_call() {
    let (project, module) = started().await;
    module.call::<()>("evaluate", ("setTimeout(() => { console.log('stray'); spin() })",)).await.unwrap();
    until(|| project.count_printed("stray") == 1).await;
    assert_eq!(module.call::<u8>("healthy", ()).timeout(ROOMY).await.unwrap(), 1);
    assert!(matches!(project.warnings.lock().unwrap()[..], [Warning::IsolateLost(Error::TimedOut { .. })]));
}

#[tokio::test]
async fn a_stray_loop_is_ended_without_any_call() {
    let code = "const server = (await import('node:net')).createServer(() => { for (;;); }).listen(0, '127.0.0.1', async () => {
        (await import('node:net')).connect(server.address().port, '127.0.0.1') })";
    let project = Project::new(&[("main.mjs", code)]);
    let _module = project.builder().timeout(ROOMY * 2).build().load(project.path("main.mjs")).await.unwrap();
    until(|| matches!(project.warnings.lock().unwrap()[..], [Warning::IsolateLost(_)])).await;
}

#[tokio::test]
async fn a_failed_restart_is_reported_and_tried_again() {
    let (project, module) = script(
        "import fs from 'node:fs'
         export const start = () => fs.readFileSync(`${import.meta.dirname}/main.mts.ok`), exit = process.exit, n = 1",
    )
    .await;
    let flag = project.path("main.mts.ok");
    std::fs::write(&flag, "").unwrap();
    module.call::<()>("start", ()).repeat_on_restart().await.unwrap();
    std::fs::remove_file(&flag).unwrap();
    module.call::<()>("exit", ()).await.unwrap_err();
    assert!(matches!(module.get::<u8>("n").await, Err(Error::Restart(_))));
    assert_eq!(project.warnings.lock().unwrap().len(), 2, "one for the exit, and one for the only restart");
    std::fs::write(&flag, "").unwrap();
    assert_eq!(module.get::<u8>("n").await.unwrap(), 1);
}

#[tokio::test]
async fn a_restart_finds_its_port_free() {
    let (project, module) = script(
        "import { once } from 'node:events'; import http from 'node:http'
         export async function listen(port: number) {
             const server = http.createServer().listen(port, '127.0.0.1'); await once(server, 'listening')
             console.log('listening')
         }
         export const exit = process.exit, n = 1",
    )
    .await;
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    module.call::<()>("listen", (port,)).repeat_on_restart().await.unwrap();
    module.call::<()>("exit", ()).await.unwrap_err();
    assert_eq!(module.get::<u8>("n").await.unwrap(), 1);
    assert_eq!((project.count_printed("listening"), project.warnings.lock().unwrap().len()), (2, 1));
}

#[tokio::test]
async fn stray_errors_are_warnings() {
    let (project, module) = started().await;
    let codes = [
        "Promise.reject(new Error('stray'))",
        "setTimeout(() => { throw new Error('stray') })",
        "setImmediate(() => { throw new Error('stray') })",
        "process.nextTick(() => { throw new Error('stray') })",
        "queueMicrotask(() => { throw new Error('stray') })",
        "fs.stat('/', () => { throw new Error('stray') })",
        "AbortSignal.timeout(1).onabort = () => { throw new Error('stray') }",
        "const server = net.createServer(() => { server.close(); throw new Error('stray') })
         server.listen(0, '127.0.0.1', () => net.connect(server.address().port, '127.0.0.1').on('error', () => {}))",
        "process.once('uncaughtException', () => { throw new Error('stray') }); setTimeout(() => { throw 1 })",
    ];
    for code in codes {
        module.call::<()>("evaluate", (format!("{code}; await sleep(5)"),)).await.unwrap();
        until(|| !project.warnings.lock().unwrap().is_empty()).await;
        assert_eq!(module.call::<u8>("healthy", ()).await.unwrap(), 1, "{code}");
        let warnings: Vec<_> = project.warnings.lock().unwrap().drain(..).map(|warning| warning.to_string()).collect();
        assert_eq!(warnings, ["uncaught Error: stray"], "{code}");
    }
    let handled =
        "const seen = new Promise((done) => process.once('unhandledRejection', done)); Promise.reject(5); return seen";
    assert_eq!(module.call::<u8>("evaluate", (handled,)).await.unwrap(), 5);
    assert_eq!((project.count_printed("start"), project.warnings.lock().unwrap().len()), (1, 0));
}

#[tokio::test]
async fn the_directory_signals_and_engine_stay_the_embedders() {
    let (project, module) = started().await;
    let before = std::env::current_dir().unwrap();
    let code = format!("process.chdir({:?}); return fs.promises.readFile('spin.mjs', 'utf8')", project.path(""));
    match module.call::<String>("evaluate", (code,)).await {
        Ok(text) => assert_eq!(text, "for (;;);"),
        Err(error) => assert!(error.to_string().contains("not supported on this system"), "{error}"),
    }
    assert_eq!(std::env::current_dir().unwrap(), before);

    module.call::<()>("evaluate", ("process.on('SIGUSR2', () => {})",)).await.unwrap();
    // SAFETY: all zeroes is a valid `sigaction`, and without a new action the call only reads.
    let handler = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGUSR2, std::ptr::null(), &mut action);
        action.sa_sigaction
    };
    assert_eq!(handler, libc::SIG_DFL);

    let code = "const imports = await Promise.allSettled(['ext:core/ops', 'ext:core/mod.js', 'ext:host/host.js'].map((name) => import(name)))
        return [typeof Deno, typeof __bootstrap, ...imports.map(({ status }) => status)].join()";
    assert_eq!(
        module.call::<String>("evaluate", (code,)).await.unwrap(),
        "undefined,undefined,rejected,rejected,rejected"
    );
}
