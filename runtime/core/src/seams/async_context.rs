//! Marks the code that runs on behalf of one call, across `await`, timers and ticks.
//!
//! V8 carries one value along with every continuation. deno_core keeps a plain object there, and its
//! `AsyncVariable` (the base of `AsyncLocalStorage`) copies unknown properties along, so ours survives.

use deno_core::v8;

const KEY: deno_core::FastStaticString = deno_core::ascii_str!("call");

/// Marks everything that runs from now on, and all that it schedules, as part of `call`, or of no call.
pub fn enter(scope: &mut v8::PinScope, call: Option<u64>) {
    let context = match call.zip(KEY.v8_string(scope).ok()) {
        Some((call, key)) => {
            let (prototype, call) = (v8::null(scope).into(), v8::Number::new(scope, call as f64).into());
            v8::Object::with_prototype_and_properties(scope, prototype, &[key.into()], &[call]).into()
        }
        None => v8::undefined(scope).into(),
    };
    scope.set_continuation_preserved_embedder_data(context);
}

/// The call that the running code belongs to. Runs no JavaScript, so an interrupt may ask.
pub fn current(scope: &mut v8::PinScope) -> Option<u64> {
    let context = scope.get_continuation_preserved_embedder_data().try_cast::<v8::Object>().ok()?;
    let key = KEY.v8_string(scope).ok()?;
    Some(context.get(scope, key.into())?.try_cast::<v8::Number>().ok()?.value() as u64)
}
