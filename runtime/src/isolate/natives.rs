//! The Rust functions that `driver.js` and the built-in modules call. Scripts never see them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ase_runtime_core::deno_core::futures::FutureExt;
use ase_runtime_core::deno_core::{serde_v8, v8};
use ase_runtime_core::seams::async_context;
use v8::{FunctionCallbackArguments as Arguments, PinScope, ReturnValue};

use super::thread::Local;
use super::{CallId, Message, Suspect, exception, value};
use crate::host::{Answer, Body, HostError};
use crate::{Error, Level, Warning};

/// An object with all the functions of this file.
pub(super) fn create<'s>(scope: &mut PinScope<'s, '_>) -> v8::Local<'s, v8::Object> {
    let object = v8::Object::new(scope);
    macro_rules! add {
        ($($name:literal: $function:ident),*) => {$(
            let name = v8::String::new(scope, $name).expect("the name is short");
            let function = v8::Function::new(scope, $function).expect("nothing terminates the isolate this early");
            object.set(scope, name.into(), function.into());
        )*};
    }
    add!("resolve": resolve, "reject": reject, "missing": missing, "invoke": invoke, "print": print);
    add!("uncaught": uncaught, "exit": exit, "blocking": blocking, "hasOwnDirectory": has_own_directory);
    object
}

/// The pair `[succeeded, value or message]` that the driver unwraps.
pub(super) fn answer_to_script<'s>(scope: &mut PinScope<'s, '_>, answer: Answer) -> v8::Local<'s, v8::Value> {
    let value = answer.and_then(|value| value.to_script(scope).map_err(|error| error.to_string().into()));
    let succeeded = v8::Boolean::new(scope, value.is_ok()).into();
    let value = value.or_else(|error| serde_v8::to_v8(scope, error.to_string()));
    let value = value.unwrap_or_else(|_| v8::undefined(scope).into());
    v8::Array::new_with_elements(scope, &[succeeded, value]).into()
}

fn number(value: v8::Local<v8::Value>) -> Option<f64> {
    Some(value.try_cast::<v8::Number>().ok()?.value())
}

/// Ends the call whose id is the first argument.
fn finish(scope: &mut PinScope, arguments: &Arguments, result: Result<serde_json::Value, Error>) {
    let local = Local::of(scope);
    // A call may return before V8 has served the interrupt that its last allocation asked for.
    local.enforce_memory_limit(scope);
    if let Some(id) = number(arguments.get(0)) {
        local.isolate.finish(id as CallId, result);
    }
}

/// `resolve(id, value)`
fn resolve<'s>(scope: &mut PinScope<'s, '_>, arguments: Arguments<'s>, _: ReturnValue) {
    match value::read(scope, "result", arguments.get(1)) {
        Ok(value) => finish(scope, &arguments, Ok(value)),
        Err(value::Refusal::Unfit(problem)) => finish(scope, &arguments, Err(Error::Value(problem))),
        Err(value::Refusal::Threw) => {}
    }
}

/// `reject(id, description, error)`
fn reject<'s>(scope: &mut PinScope<'s, '_>, arguments: Arguments<'s>, _: ReturnValue) {
    let exception = exception::read(scope, arguments.get(1), arguments.get(2));
    finish(scope, &arguments, Err(Error::Thrown(Box::new(exception))));
}

/// `missing(id, name)`
fn missing(scope: &mut PinScope, arguments: Arguments, _: ReturnValue) {
    let name = arguments.get(1).to_rust_string_lossy(scope);
    finish(scope, &arguments, Err(Error::NoSuchFunction(name)));
}

/// `invoke(index, values, ticket)` returns the answer, or nothing if that will come later under the ticket.
fn invoke<'s>(scope: &mut PinScope<'s, '_>, arguments: Arguments<'s>, mut result: ReturnValue) {
    let isolate = Local::of(scope).isolate.clone();
    let index = number(arguments.get(0));
    let Some(function) = index.and_then(|index| isolate.settings.functions.get(index as usize)) else { return };
    let values = match value::read(scope, format_args!("{}: arguments", function.name), arguments.get(1)) {
        Ok(values) => values,
        Err(value::Refusal::Unfit(problem)) => return result.set(answer_to_script(scope, Err(problem.into()))),
        Err(value::Refusal::Threw) => return,
    };
    // What is left of a lost isolate must not act beside its successor.
    if isolate.is_over() {
        scope.terminate_execution();
        return;
    }
    let caller = isolate.caller(async_context::current(scope));
    let panicked = |_| Err(HostError::from("the host function panicked"));
    match &function.body {
        Body::Sync(body) => {
            let answer = catch_unwind(AssertUnwindSafe(|| body(caller, values))).unwrap_or_else(panicked);
            result.set(answer_to_script(scope, answer));
        }
        Body::Async(body) => {
            let (ticket, inbox) = (number(arguments.get(2)).unwrap_or_default(), isolate.inbox.clone());
            let work = AssertUnwindSafe(body(caller, values)).catch_unwind().map(move |answer| {
                // The isolate may be gone by now.
                let _ = inbox.send(Message::Answer { ticket, answer: answer.unwrap_or_else(panicked) });
            });
            isolate.settings.executor.clone().unwrap_or_else(tokio::runtime::Handle::current).spawn(work);
        }
    }
}

/// `print(level, text)`
fn print<'s>(scope: &mut PinScope<'s, '_>, arguments: Arguments<'s>, _: ReturnValue) {
    let isolate = &Local::of(scope).isolate;
    let level = serde_v8::from_v8(scope, arguments.get(0)).unwrap_or(Level::Info);
    let (text, caller) = (arguments.get(1).to_rust_string_lossy(scope), isolate.caller(async_context::current(scope)));
    shield(|| (isolate.settings.console)(&caller, level, text.strip_suffix('\n').unwrap_or(&text)));
}

/// `uncaught(description, error)`
fn uncaught<'s>(scope: &mut PinScope<'s, '_>, arguments: Arguments<'s>, _: ReturnValue) {
    let isolate = &Local::of(scope).isolate;
    let warning = Warning::Uncaught(exception::read(scope, arguments.get(0), arguments.get(1)));
    isolate.warn(&isolate.caller(async_context::current(scope)), warning);
}

/// `exit(code)`, or an abort without a code.
fn exit(scope: &mut PinScope, arguments: Arguments, _: ReturnValue) {
    let local = Local::of(scope);
    let Suspect { call, location } = local.suspect(scope);
    let fault = match number(arguments.get(0)) {
        Some(code) => Error::Exited { code: code as i32, location },
        None => Error::Aborted { location },
    };
    local.isolate.lose(fault, call);
    scope.terminate_execution();
}

/// `blocking(isWaiting)`
fn blocking(scope: &mut PinScope, arguments: Arguments, _: ReturnValue) {
    let local = Local::of(scope);
    if arguments.get(0).is_true() { local.isolate.block(local.suspect(scope)) } else { local.isolate.unblock() }
}

/// `hasOwnDirectory()`
fn has_own_directory(scope: &mut PinScope, _: Arguments, mut result: ReturnValue) {
    result.set_bool(Local::of(scope).has_own_directory);
}

/// Runs an embedder's sink. A panic that unwound into V8 would abort the process; the panic hook has reported it.
pub(super) fn shield(sink: impl FnOnce()) {
    drop(catch_unwind(AssertUnwindSafe(sink)));
}
