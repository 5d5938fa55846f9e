//! Survives the faults of a script that V8 answers by aborting the process: a heap that is full beyond help, and a
//! value larger than V8 can represent.
//!
//! Such an isolate can neither go on nor be torn down, so its thread is left behind for good, with its memory.

use std::cell::Cell;
use std::ffi::c_char;
use std::sync::Once;

use ase_runtime_core::deno_core::v8;
use ase_runtime_core::seams;

use super::Suspect;
use super::thread::{self, Local};
use crate::Error;

thread_local! {
    /// The isolate of this thread, while a script may run in it.
    static GUARDED: Cell<Option<v8::UnsafeRawIsolatePtr>> = const { Cell::new(None) };
}

/// Must be followed by [`release`] before the isolate is dropped.
pub(super) fn guard(isolate: &mut v8::Isolate) {
    static PROCESS: Once = Once::new();
    PROCESS.call_once(|| {
        v8::V8::set_fatal_error_handler(failed_check);
        // SAFETY: V8 is initialised, so it will not set its own function again.
        unsafe { seams::abort::call_before_abort(about_to_abort) };
    });
    isolate.set_oom_error_handler(out_of_memory);
    // SAFETY: `release` forgets the pointer while it is still valid.
    GUARDED.set(Some(unsafe { isolate.as_raw_isolate_ptr() }));
}

pub(super) fn release() {
    GUARDED.set(None);
}

/// Any other failed check is a fault of V8 itself, after which nothing in the process can be trusted.
fn failed_check(_: &str, _: i32, message: &str) {
    if message.starts_with("Fatal JavaScript") { about_to_abort() } else { release() }
}

/// Without a failed check before it, an abort is V8's answer to a size that it cannot represent.
extern "C" fn about_to_abort() {
    if let Some(isolate) = GUARDED.take() {
        // SAFETY: V8 checks a size before it allocates, so the heap is as sound as in an interrupt.
        unsafe { thread::in_interrupt(isolate, |scope, local| leave_behind(local, local.suspect(scope))) }
    }
}

/// The heap must not be touched here, so only a call in its synchronous part can be blamed.
unsafe extern "C" fn out_of_memory(_: *const c_char, _: &v8::OomDetails) {
    if let Some(isolate) = GUARDED.take() {
        // SAFETY: the isolate is this thread's, and only its slot is read.
        let local = Local::of(&unsafe { v8::Isolate::from_raw_isolate_ptr(isolate) });
        let call = local.isolate.state.lock().entered;
        leave_behind(&local, Suspect { call, location: None });
    }
}

fn leave_behind(local: &Local, Suspect { call, location }: Suspect) -> ! {
    local.isolate.lose(Error::OutOfMemory { limit: local.isolate.settings.memory_limit, location }, call);
    local.isolate.gone.cancel();
    loop {
        std::thread::park();
    }
}
