//! The isolate's own thread: it boots V8, begins calls, and keeps the event loop turning.

use std::cell::RefCell;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use ase_runtime_core::deno_core::error::CoreError;
use ase_runtime_core::deno_core::{self, JsRuntime, SourceMapper, serde_v8, v8};
use ase_runtime_core::loader::{Loader, LoaderOptions};
use ase_runtime_core::seams::async_context;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::children::ThreadId;
use super::memory::Gauge;
use super::{CallId, Engine, Isolate, Message, Suspect, exception, fatal, natives};
use crate::host::{Answer, Body};
use crate::image::IMAGE;
use crate::{Error, Exception, Warning};

/// V8 keeps JavaScript to the first megabyte. The rest is for the parser, which recurses with the source's nesting.
const STACK_SIZE: usize = 64 << 20;

const TEARDOWN_PATIENCE: Duration = Duration::from_secs(2);

/// What native functions and interrupts find in the isolate's slot.
pub(super) struct Local {
    pub(super) isolate: Arc<Isolate>,
    pub(super) loader: Rc<Loader>,
    pub(super) source_mapper: Rc<RefCell<SourceMapper>>,
    pub(super) has_own_directory: bool,
    context: v8::Global<v8::Context>,
    gauge: Arc<Gauge>,
}

impl Local {
    pub(super) fn of(isolate: &v8::Isolate) -> Rc<Self> {
        isolate.get_slot::<Rc<Self>>().expect("the slot is filled before any script runs").clone()
    }

    pub(super) fn suspect(&self, scope: &mut v8::PinScope) -> Suspect {
        Suspect { call: async_context::current(scope), location: exception::current_location(scope, self) }
    }

    pub(super) fn enforce_memory_limit(&self, scope: &mut v8::PinScope) {
        if self.gauge.is_exhausted(scope) {
            let Suspect { call, location } = self.suspect(scope);
            self.isolate.lose(Error::OutOfMemory { limit: self.isolate.settings.memory_limit, location }, call);
        }
    }
}

/// Gives an interrupt a scope. `work` must run no JavaScript.
///
/// # Safety
/// Only for the pointer that V8 passes to an interrupt callback, during that callback, or a moment as safe.
pub(super) unsafe fn in_interrupt(isolate: v8::UnsafeRawIsolatePtr, work: impl FnOnce(&mut v8::PinScope, &Local)) {
    // SAFETY: the isolate is live and entered on this thread.
    let mut isolate = unsafe { v8::Isolate::from_raw_isolate_ptr(isolate) };
    let local = Local::of(&isolate);
    v8::scope!(let scope, &mut isolate);
    let context = v8::Local::new(scope, &local.context);
    work(&mut v8::ContextScope::new(scope, context), &local);
}

/// The thread first waits until `predecessor` is gone, so that the setup finds ports and locks free again.
pub(super) fn spawn(
    isolate: Arc<Isolate>,
    inbox: UnboundedReceiver<Message>,
    predecessor: Option<CancellationToken>,
) -> std::io::Result<()> {
    let thread = std::thread::Builder::new().name("script".into()).stack_size(STACK_SIZE);
    let main = move || {
        let _gone = isolate.gone.drop_guard_ref();
        let outcome = catch_unwind(AssertUnwindSafe(|| run(&isolate, inbox, predecessor)));
        if let Err(problem) = outcome.unwrap_or_else(|_| Err("its thread panicked".into())) {
            isolate.lose(Error::Engine(problem.to_string()), None);
        }
    };
    thread.spawn(main).map(drop)
}

fn run(
    isolate: &Arc<Isolate>,
    mut inbox: UnboundedReceiver<Message>,
    predecessor: Option<CancellationToken>,
) -> Result<(), Box<dyn std::error::Error>> {
    let has_own_directory = detach_directory();
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = tokio.block_on(async {
        if let Some(predecessor) = predecessor {
            // One that takes longer is stuck, and is left behind.
            let _ = tokio::time::timeout(TEARDOWN_PATIENCE, predecessor.cancelled()).await;
        }
        let mut script = Script::boot(isolate, has_own_directory)?;
        poll_fn(|context| script.turn(context, &mut inbox)).await;
        Ok(())
    });
    // A file operation that never ends must not keep this thread.
    tokio.shutdown_background();
    result
}

/// Gives this thread, and those that it starts, their own current directory and umask. Only Linux can, and not in
/// every container.
fn detach_directory() -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no pointer and affects only this thread.
    return unsafe { libc::unshare(libc::CLONE_FS) } == 0;
    #[cfg(not(target_os = "linux"))]
    false
}

/// The live isolate, and the functions of `driver.js`.
struct Script {
    run: v8::Global<v8::Function>,
    answer: v8::Global<v8::Function>,
    /// Taken from the inbox for the next turn.
    next: Option<Message>,
    local: Rc<Local>,
    runtime: JsRuntime,
}

impl Script {
    fn boot(isolate: &Arc<Isolate>, has_own_directory: bool) -> Result<Self, CoreError> {
        let settings = &isolate.settings;
        let (provided, files) = (settings.modules.clone(), settings.files.clone());
        let (built_in_bytecode, cache_dir) = (IMAGE.code_cache, settings.cache_dir.clone());
        let loader = Rc::new(Loader::new(LoaderOptions { built_in_bytecode, cache_dir, provided, files }));
        let gauge = Gauge::new(settings.memory_limit);
        let mut runtime = ase_runtime_core::boot(IMAGE, loader.clone(), gauge.create_params())?;
        let (source_mapper, context) = (runtime.source_mapper(), runtime.main_context());
        let local =
            Rc::new(Local { isolate: isolate.clone(), loader, source_mapper, has_own_directory, context, gauge });
        runtime.v8_isolate().set_slot(local.clone());
        local.gauge.watch(&mut runtime);
        // The next call is work to wait for. Without this, the loop would count as finished or stalled between calls.
        runtime.op_state().borrow().external_ops_tracker.ref_op();

        let [run, answer] = {
            deno_core::scope!(scope, runtime);
            let functions = settings.functions.iter();
            let signatures = functions.map(|function| (function.arity, matches!(function.body, Body::Async(_))));
            let natives = natives::create(scope);
            let driver = ase_runtime_core::start(scope, &local.loader, natives, &signatures.collect::<Vec<_>>())?;
            driver.map(|function| v8::Global::new(scope, function))
        };
        fatal::guard(runtime.v8_isolate());
        let handle = runtime.v8_isolate().thread_safe_handle();
        isolate.state.lock().engine = Some(Engine { handle, thread: ThreadId::current() });
        Ok(Self { run, answer, next: None, local, runtime })
    }

    /// Takes one message and turns the event loop once. Ready when the isolate has ended.
    fn turn(&mut self, context: &mut Context, inbox: &mut UnboundedReceiver<Message>) -> Poll<()> {
        let isolate = self.local.isolate.clone();
        {
            let (mut state, now) = (isolate.state.lock(), Instant::now());
            if state.end.is_some() {
                return Poll::Ready(());
            }
            state.busy_since = Some(now);
            let earliest_fault = now + state.shortest_limit;
            isolate.set_alarm(&mut state, earliest_fault);
        }
        if let Some(message) = self.next.take().or_else(|| receive(inbox, context)) {
            // Looking ahead spares a turn that would find nothing.
            self.next = receive(inbox, context).inspect(|_| context.waker().wake_by_ref());
            match message {
                Message::Begin(id) => self.begin(id),
                Message::Answer { ticket, answer } => self.answer(ticket, answer),
                Message::End => context.waker().wake_by_ref(),
            }
        }
        if !isolate.is_over()
            && let Poll::Ready(Err(error)) = self.runtime.poll_event_loop(context, Default::default())
            && !isolate.is_over()
        {
            let exception = Exception { name: None, message: error.to_string(), stack: Vec::new(), location: None };
            isolate.warn(&isolate.caller(None), Warning::Uncaught(exception));
            self.runtime.v8_isolate().cancel_terminate_execution();
            context.waker().wake_by_ref();
        }
        deno_core::scope!(scope, self.runtime);
        self.local.enforce_memory_limit(scope);
        // deno_core leaves the context of a dynamic import in place, and unrelated callbacks would inherit it.
        async_context::enter(scope, None);
        isolate.state.lock().busy_since = None;
        if !isolate.is_over() {
            self.local.loader.save_bytecode(scope);
        }
        Poll::Pending
    }

    fn begin(&mut self, id: CallId) {
        let isolate = &self.local.isolate;
        let Some(request) = isolate.begin(id) else { return };
        deno_core::scope!(scope, self.runtime);
        let arguments = request.arguments.as_ref().map(|arguments| arguments.to_script(scope)).transpose();
        let head = serde_v8::to_v8(scope, (id, &*request.module, &request.export, request.wants_result));
        match head.and_then(|head| Ok([head, arguments?.unwrap_or_else(|| v8::undefined(scope).into())])) {
            Ok(arguments) => {
                async_context::enter(scope, Some(id));
                call(scope, &self.run, &arguments);
                async_context::enter(scope, None);
            }
            Err(error) => isolate.finish(id, Err(Error::Value(format!("arguments: {error}")))),
        }
        isolate.state.lock().entered = None;
    }

    fn answer(&mut self, ticket: f64, answer: Answer) {
        deno_core::scope!(scope, self.runtime);
        let arguments = [v8::Number::new(scope, ticket).into(), natives::answer_to_script(scope, answer)];
        call(scope, &self.answer, &arguments);
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        fatal::release();
        self.local.isolate.state.lock().engine = None;
        self.local.isolate.wake_watchdog.notify_one();
        self.runtime.v8_isolate().remove_slot::<Rc<Local>>();
    }
}

fn receive(inbox: &mut UnboundedReceiver<Message>, context: &mut Context) -> Option<Message> {
    if let Poll::Ready(message) = inbox.poll_recv(context) { message } else { None }
}

/// Calls a function of the driver, which fails only by being terminated.
fn call<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    function: &v8::Global<v8::Function>,
    arguments: &[v8::Local<'s, v8::Value>],
) {
    let receiver = v8::undefined(scope).into();
    v8::Local::new(scope, function).call(scope, receiver, arguments);
}
