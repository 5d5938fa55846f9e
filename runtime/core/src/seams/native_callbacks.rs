//! Catches what a script throws in a callback that deno_node calls from Rust, such as a server's `connection`.
//!
//! Those calls have no `TryCatch`, so V8 would print the error on standard output and forget it.

use deno_core::v8;

struct Reporter(v8::Global<v8::Function>, v8::Global<v8::Context>);

/// Has every exception that reaches V8's top level passed to `report`.
pub(crate) fn report_throws(scope: &mut v8::PinScope, report: v8::Local<v8::Function>) {
    let reporter = Reporter(v8::Global::new(scope, report), v8::Global::new(scope, scope.get_current_context()));
    scope.set_slot(std::rc::Rc::new(reporter));
    scope.add_message_listener(listen);
}

extern "C" fn listen(message: v8::Local<v8::Message>, exception: v8::Local<v8::Value>) {
    v8::callback_scope!(unsafe scope, message);
    v8::scope!(let scope, scope);
    let Some(reporter) = scope.get_slot::<std::rc::Rc<Reporter>>().cloned() else { return };
    let context = v8::Local::new(scope, &reporter.1);
    let scope = &mut v8::ContextScope::new(scope, context);
    let receiver = v8::undefined(scope).into();
    v8::Local::new(scope, &reporter.0).call(scope, receiver, &[exception]);
}
