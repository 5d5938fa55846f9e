//! The thread that enforces deadlines, and finds out whom to blame when the isolate's thread does not come back.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ase_runtime_core::deno_core::parking_lot::MutexGuard;
use ase_runtime_core::deno_core::v8;

use super::{Isolate, State, Suspect, thread};
use crate::Error;

/// How long a busy thread gets to become free before it counts as held.
const PATIENCE: Duration = Duration::from_millis(200);

/// How many times [`PATIENCE`] a thread gets to react to V8's requests before it counts as stuck in a system call.
const ATTEMPTS: u32 = 10;

pub(super) fn spawn(isolate: Arc<Isolate>) -> std::io::Result<()> {
    std::thread::Builder::new().name("script-watchdog".into()).spawn(move || watch(&isolate)).map(drop)
}

fn watch(isolate: &Isolate) {
    let mut state = isolate.state.lock();
    while state.end.is_none() {
        match state.alarm {
            None => isolate.wake_watchdog.wait(&mut state),
            Some(alarm) if alarm > Instant::now() => drop(isolate.wake_watchdog.wait_until(&mut state, alarm)),
            Some(_) => {
                inspect(isolate, &mut state);
                let held_too_long = state.busy_since.map(|since| since + stray_limit(isolate, &state));
                state.alarm = state.calls.values().filter_map(|call| call.deadline).chain(held_too_long).min();
            }
        }
    }
    // A termination is used up once it has unwound the stack, and the event loop may then enter another loop.
    for _ in 0..ATTEMPTS {
        isolate.wake_watchdog.wait_while_for(&mut state, |state| state.engine.is_some(), PATIENCE);
        let Some(engine) = &state.engine else { break };
        engine.handle.terminate_execution();
    }
}

fn inspect(isolate: &Isolate, state: &mut MutexGuard<State>) {
    let now = Instant::now();
    let is_overdue = |deadline: Option<Instant>| deadline.is_some_and(|deadline| deadline <= now);
    let stray_limit = stray_limit(isolate, state);
    let is_held_too_long = is_overdue(state.busy_since.map(|since| since + stray_limit));
    if !is_held_too_long && !state.calls.values().any(|call| is_overdue(call.deadline)) {
        return;
    }
    if let Some(Suspect { call, location }) = find_holder(isolate, state) {
        let fault = match call.and_then(|id| state.calls.get(&id)) {
            Some(holder) if !is_overdue(holder.deadline) => None,
            Some(holder) if holder.reply.as_ref().is_some_and(|reply| reply.is_closed()) => Some(Error::Cancelled),
            Some(holder) => Some(Error::TimedOut { limit: holder.request.limit, location }),
            None => is_held_too_long.then_some(Error::TimedOut { limit: stray_limit, location }),
        };
        if let Some(fault) = fault {
            return MutexGuard::unlocked(state, || isolate.lose(fault, call));
        }
        // The holder is within its rights, and the others were only waiting for it.
        for blocked in state.calls.values_mut().filter(|call| is_overdue(call.deadline) && !call.was_extended) {
            (blocked.deadline, blocked.was_extended) = (Some(now + blocked.request.limit), true);
        }
    }
    let overdue = state.calls.iter().filter(|(_, call)| is_overdue(call.deadline));
    for (id, limit) in overdue.map(|(id, call)| (*id, call.request.limit)).collect::<Vec<_>>() {
        MutexGuard::unlocked(state, || isolate.finish(id, Err(Error::TimedOut { limit, location: None })));
    }
}

/// Code that belongs to no call may hold the thread no longer than the most impatient call may.
fn stray_limit(isolate: &Isolate, state: &State) -> Duration {
    state.calls.values().map(|call| call.request.limit).fold(isolate.settings.timeout, Duration::min)
}

/// The code that holds the isolate's thread, or `None` if the thread is free or soon becomes so.
fn find_holder(isolate: &Isolate, state: &mut MutexGuard<State>) -> Option<Suspect> {
    let since = state.busy_since?;
    state.sampled = None;
    state.engine.as_ref()?.handle.request_interrupt(sample, std::ptr::null_mut());
    for _ in 0..ATTEMPTS {
        isolate.wake_watchdog.wait_while_for(state, |state| state.end.is_none(), PATIENCE);
        if state.end.is_some() || state.busy_since != Some(since) {
            return None;
        }
        if let Some(suspect) = state.blocked.clone().map(|(suspect, _)| suspect).or(state.sampled.take()) {
            return Some(suspect);
        }
    }
    Some(Suspect { call: state.entered, location: None })
}

unsafe extern "C" fn sample(isolate: v8::UnsafeRawIsolatePtr, _: *mut c_void) {
    // SAFETY: V8 calls this as an interrupt of `isolate`.
    unsafe {
        thread::in_interrupt(isolate, |scope, local| {
            let suspect = local.suspect(scope);
            local.isolate.state.lock().sampled = Some(suspect);
        });
    }
}
