//! The Rust side of a script's world: who is calling, and the functions that a script may call.

use std::any::Any;
use std::pin::Pin;
use std::sync::Arc;

use ase_runtime_core::deno_core::{serde_v8, v8};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

/// The call on whose behalf a script is running, followed across `await`, timers and ticks.
#[derive(Clone)]
pub struct Caller {
    pub(crate) context: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) cancellation: CancellationToken,
    pub(crate) isolate_end: CancellationToken,
}

impl Caller {
    /// What [`Call::context`](crate::Call::context) attached, if it is a `T`. Code that outlives its call has none.
    pub fn context<T: Any>(&self) -> Option<&T> {
        self.context.as_deref()?.downcast_ref()
    }

    /// Fires when nobody waits for the answer any more: the call timed out or was cancelled, or the isolate is gone.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.cancellation
    }

    /// Fires when the isolate is gone. This is for work that serves the script beyond one call.
    pub fn isolate_end(&self) -> &CancellationToken {
        &self.isolate_end
    }
}

/// How grave a line of `console` output is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// `console.log`, `info`, `debug`, `table` and the like.
    Info,
    /// `console.warn` and a failed `console.assert`.
    Warning,
    /// `console.error` and `console.trace`.
    Error,
}

/// The failure of a host function. The script gets an `Error` with its message.
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

/// An argument list: `()`, `(a,)`, `(a, b)` and so on, up to eight.
pub trait Arguments: Send + Sync + 'static {
    /// The length of the list.
    const COUNT: usize;
}

macro_rules! arguments {
    ($($count:literal: ($($name:ident)*),)*) => {$(
        impl<$($name: Send + Sync + 'static),*> Arguments for ($($name,)*) {
            const COUNT: usize = $count;
        }
    )*};
}

arguments! {
    0: (), 1: (A), 2: (A B), 3: (A B C), 4: (A B C D), 5: (A B C D E), 6: (A B C D E F), 7: (A B C D E F G),
    8: (A B C D E F G H),
}

/// A Rust value on its way into the isolate.
pub(crate) trait Outbound: Send {
    fn to_script<'s>(&self, scope: &mut v8::PinScope<'s, '_>) -> serde_v8::Result<v8::Local<'s, v8::Value>>;
}

impl<T: Serialize + Send> Outbound for T {
    fn to_script<'s>(&self, scope: &mut v8::PinScope<'s, '_>) -> serde_v8::Result<v8::Local<'s, v8::Value>> {
        serde_v8::to_v8(scope, self)
    }
}

pub(crate) type Answer = Result<Box<dyn Outbound>, HostError>;
type PendingAnswer = Pin<Box<dyn Future<Output = Answer> + Send>>;

pub(crate) struct HostFunction {
    pub(crate) name: String,
    pub(crate) arity: usize,
    pub(crate) body: Body,
}

pub(crate) enum Body {
    Sync(Arc<dyn Fn(Caller, Value) -> Answer + Send + Sync>),
    Async(Arc<dyn Fn(Caller, Value) -> PendingAnswer + Send + Sync>),
}

/// Reads the argument array that a script passed to the function `name`.
pub(crate) fn read_arguments<A: Arguments + DeserializeOwned>(name: &str, array: Value) -> Result<A, String> {
    convert(&format!("{name}: arguments"), if A::COUNT == 0 { Value::Null } else { array })
}

/// Gives a script's value its Rust type. An error names the part of `subject` that does not fit.
pub(crate) fn convert<T: DeserializeOwned>(subject: &str, value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = error.path().to_string();
        let separator = if path.starts_with('[') { "" } else { "." };
        let path = if path == "." { String::new() } else { format!("{separator}{path}") };
        format!("{subject}{path}: {}", error.inner())
    })
}
