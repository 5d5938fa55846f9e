//! One isolate as other threads see it: the calls that it owes an answer, and its end.
//!
//! Three kinds of thread meet here. Callers add calls, the isolate's `thread` runs them, and the `watchdog` enforces
//! their deadlines. None holds the lock while JavaScript or an embedder's code runs.

mod children;
mod exception;
mod fatal;
mod memory;
mod natives;
mod thread;
mod value;
mod watchdog;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use ase_runtime_core::deno_core::parking_lot::{Condvar, Mutex};
use ase_runtime_core::deno_core::v8;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::builder::Settings;
use crate::host::{Answer, Outbound};
use crate::{Caller, Error, Location, Warning};

/// How long a cancelled call may go on holding the thread.
const CANCELLATION_GRACE: Duration = Duration::from_secs(1);

/// A call, in a form that can be made again.
pub(crate) struct Request {
    pub(crate) module: Arc<str>,
    pub(crate) export: String,
    /// Absent when the export is only read.
    pub(crate) arguments: Option<Box<dyn Outbound + Sync>>,
    pub(crate) wants_result: bool,
    pub(crate) limit: Duration,
    pub(crate) context: Option<Arc<dyn Any + Send + Sync>>,
}

pub(crate) enum Outcome {
    Finished(Result<Value, Error>),
    /// The isolate was lost to this fault of other code.
    CutOff(Error),
}

pub(crate) struct Isolate {
    settings: Arc<Settings>,
    state: Mutex<State>,
    wake_watchdog: Condvar,
    inbox: mpsc::UnboundedSender<Message>,
    ended: CancellationToken,
    /// Fires when the isolate has been torn down, or never will be.
    gone: CancellationToken,
}

type CallId = u64;

enum Message {
    Begin(CallId),
    /// An async host function has finished.
    Answer {
        ticket: f64,
        answer: Answer,
    },
    End,
}

#[derive(Default)]
struct State {
    calls: BTreeMap<CallId, Pending>,
    next_id: CallId,
    /// The calls with lower ids are the setup. They run one after the other, and before all others.
    setup_count: CallId,
    /// Present while the isolate's thread lives.
    engine: Option<Engine>,
    /// When the thread last left its event loop's wait, unless it is waiting now.
    busy_since: Option<Instant>,
    /// The call whose function is running its first, synchronous part.
    entered: Option<CallId>,
    /// What V8 was running when the watchdog last asked.
    sampled: Option<Suspect>,
    /// What is waiting for a child process, and since when.
    blocked: Option<(Suspect, SystemTime)>,
    /// When the watchdog looks next.
    alarm: Option<Instant>,
    /// The shortest limit that any call has had.
    shortest_limit: Duration,
    end: Option<Error>,
}

struct Engine {
    handle: v8::IsolateHandle,
    thread: children::ThreadId,
}

struct Pending {
    request: Arc<Request>,
    /// Absent for a setup call.
    reply: Option<oneshot::Sender<Outcome>>,
    /// Absent until the call begins, and while its clock is stopped.
    deadline: Option<Instant>,
    /// The time that is left, while the clock is stopped.
    time_left: Option<Duration>,
    /// Set once the call has had a fresh limit because other code held the thread.
    was_extended: bool,
    cancellation: CancellationToken,
}

impl Pending {
    fn resume(&mut self) {
        if let Some(left) = self.time_left.take() {
            self.deadline = Some(Instant::now() + left);
        }
    }
}

/// The code that holds the thread.
#[derive(Clone, Default)]
struct Suspect {
    call: Option<CallId>,
    location: Option<Location>,
}

impl Isolate {
    /// Starts the two threads. A failure to do so shows as the outcome of every call.
    pub(crate) fn start(settings: Arc<Settings>, setup: &[Arc<Request>], predecessor: Option<&Self>) -> Arc<Self> {
        let (inbox, messages) = mpsc::unbounded_channel();
        let state = State { setup_count: setup.len() as CallId, shortest_limit: settings.timeout, ..State::default() };
        let (state, ended, gone) = (Mutex::new(state), CancellationToken::new(), CancellationToken::new());
        let isolate = Arc::new(Self { settings, state, wake_watchdog: Condvar::new(), inbox, ended, gone });
        for request in setup {
            isolate.add(&mut isolate.state.lock(), request, None);
        }
        let thread = thread::spawn(isolate.clone(), messages, predecessor.map(|isolate| isolate.gone.clone()));
        if let Err(error) = thread.and_then(|()| watchdog::spawn(isolate.clone())) {
            isolate.lose(Error::Engine(format!("cannot start a thread: {error}")), None);
        }
        isolate
    }

    pub(crate) fn is_over(&self) -> bool {
        self.state.lock().end.is_some()
    }

    pub(crate) async fn perform(&self, request: &Arc<Request>) -> Outcome {
        /// Cancels the call when its caller stops waiting. Harmless after the answer.
        struct Waiting<'a>(&'a Isolate, CallId);
        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.abandon(self.1);
            }
        }
        let (reply, answer) = oneshot::channel();
        let _waiting = {
            let mut state = self.state.lock();
            if let Some(cause) = &state.end {
                return Outcome::CutOff(cause.clone());
            }
            Waiting(self, self.add(&mut state, request, Some(reply)))
        };
        answer.await.unwrap_or(Outcome::CutOff(Error::Cancelled))
    }

    /// Ends the isolate because its runtime is dropped. It is torn down in the background.
    pub(crate) fn close(&self) {
        let is_blocked = self.state.lock().blocked.is_some();
        self.end(Error::Cancelled, is_blocked);
    }

    fn add(&self, state: &mut State, request: &Arc<Request>, reply: Option<oneshot::Sender<Outcome>>) -> CallId {
        let id = state.next_id;
        state.next_id += 1;
        if state.calls.range(..state.setup_count).next().is_none() {
            self.send(Message::Begin(id));
        }
        let (request, cancellation) = (request.clone(), self.ended.child_token());
        state.shortest_limit = state.shortest_limit.min(request.limit);
        if let Some(since) = state.busy_since {
            self.set_alarm(state, since + request.limit);
        }
        let call = Pending { request, reply, deadline: None, time_left: None, was_extended: false, cancellation };
        state.calls.insert(id, call);
        id
    }

    fn send(&self, message: Message) {
        // The thread is gone only after the isolate's end, which answers every call.
        let _ = self.inbox.send(message);
    }

    /// Wakes the watchdog only if it would sleep too long, which for a run of like calls is once.
    fn set_alarm(&self, state: &mut State, time: Instant) {
        if state.alarm.is_none_or(|alarm| time < alarm) {
            state.alarm = Some(time);
            self.wake_watchdog.notify_one();
        }
    }

    /// Starts the call's clock, unless it was cancelled in the queue.
    fn begin(&self, id: CallId) -> Option<Arc<Request>> {
        let mut state = self.state.lock();
        let call = state.calls.get_mut(&id)?;
        let (request, deadline) = (call.request.clone(), Instant::now() + call.request.limit);
        call.deadline = Some(deadline);
        state.entered = Some(id);
        self.set_alarm(&mut state, deadline);
        Some(request)
    }

    fn finish(&self, id: CallId, result: Result<Value, Error>) {
        let mut state = self.state.lock();
        let Some(call) = state.calls.remove(&id) else { return };
        if call.reply.is_none() && result.is_ok() {
            let released = if id + 1 < state.setup_count { 1 } else { usize::MAX };
            state.calls.keys().take(released).for_each(|next| self.send(Message::Begin(*next)));
        }
        drop(state);
        if matches!(result, Err(Error::TimedOut { .. })) {
            call.cancellation.cancel();
        }
        match (call.reply, result) {
            (Some(reply), result) => drop(reply.send(Outcome::Finished(result))),
            (None, Err(error)) => self.lose(Error::Restart(Box::new(error)), None),
            (None, Ok(_)) => {}
        }
    }

    /// Keeps a call that has begun on the watchdog's list, in case it never lets go of the thread.
    fn abandon(&self, id: CallId) {
        let mut state = self.state.lock();
        let Some(call) = state.calls.get_mut(&id) else { return };
        call.resume();
        let Some(deadline) = call.deadline else { return drop(state.calls.remove(&id)) };
        let (deadline, cancellation) = (deadline.min(Instant::now() + CANCELLATION_GRACE), call.cancellation.clone());
        (call.deadline, call.was_extended) = (Some(deadline), true);
        self.set_alarm(&mut state, deadline);
        drop(state);
        cancellation.cancel();
    }

    /// Notes that the thread waits for a child process. If it does so for a call, whose limit bounds the wait, the
    /// clocks of the others stop: parallel calls that each run a command would else use up each other's time.
    fn block(&self, suspect: Suspect) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        if let Some(holder) = suspect.call.filter(|id| state.calls.contains_key(id)) {
            for (_, call) in
                state.calls.iter_mut().filter(|(id, call)| **id != holder && !call.cancellation.is_cancelled())
            {
                if let Some(deadline) = call.deadline.take() {
                    call.time_left = Some(deadline.saturating_duration_since(now));
                }
            }
        }
        state.blocked = Some((suspect, SystemTime::now()));
    }

    fn unblock(&self) {
        let mut state = self.state.lock();
        state.blocked = None;
        state.calls.values_mut().for_each(Pending::resume);
        if let Some(earliest) = state.calls.values().filter_map(|call| call.deadline).min() {
            self.set_alarm(&mut state, earliest);
        }
    }

    fn caller(&self, id: Option<CallId>) -> Caller {
        let state = self.state.lock();
        self.caller_of(id.and_then(|id| state.calls.get(&id)))
    }

    fn caller_of(&self, call: Option<&Pending>) -> Caller {
        Caller {
            context: call.and_then(|call| call.request.context.clone()),
            cancellation: call.map_or(&self.ended, |call| &call.cancellation).clone(),
            isolate_end: self.ended.clone(),
        }
    }

    fn warn(&self, caller: &Caller, warning: Warning) {
        natives::shield(|| (self.settings.warnings)(caller, warning));
    }

    /// Gives the isolate up. The guilty call fails with `fault`, and all others are cut off.
    fn lose(&self, fault: Error, guilty: Option<CallId>) {
        let Some(calls) = self.end(fault.clone(), true) else { return };
        let culprit = guilty.and_then(|id| calls.get(&id));
        let caller = self.caller_of(culprit);
        let is_setup = culprit.is_some_and(|call| call.reply.is_none());
        let fault = if is_setup { Error::Restart(Box::new(fault)) } else { fault };
        self.warn(&caller, Warning::IsolateLost(fault.clone()));
        for (id, reply) in calls.into_iter().filter_map(|(id, call)| Some((id, call.reply?))) {
            let fault = fault.clone();
            drop(reply.send(if guilty == Some(id) { Outcome::Finished(Err(fault)) } else { Outcome::CutOff(fault) }));
        }
    }

    /// Stops the script and returns the unanswered calls, unless the isolate has ended before.
    fn end(&self, cause: Error, with_children: bool) -> Option<BTreeMap<CallId, Pending>> {
        let mut state = self.state.lock();
        if state.end.is_some() {
            return None;
        }
        state.end = Some(cause);
        // Termination comes first, or the script would go on when the child that it waits for dies.
        // The lock keeps the thread from exiting, which would hand its children to another.
        if let Some(engine) = &state.engine {
            engine.handle.terminate_execution();
            if with_children {
                children::end(engine.thread, state.blocked.as_ref().map(|(_, since)| *since));
            }
        }
        let calls = std::mem::take(&mut state.calls);
        drop(state);
        self.ended.cancel();
        self.send(Message::End);
        self.wake_watchdog.notify_one();
        Some(calls)
    }
}
