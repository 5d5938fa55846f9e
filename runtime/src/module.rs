//! Loaded modules, and calls of their functions.

use std::any::Any;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::builder::LONGEST_TIMEOUT;
use crate::host::{Outbound, convert};
use crate::isolate::Request;
use crate::{Arguments, Error, Runtime};

/// A loaded module. It stays valid when its isolate is replaced: it is then loaded again.
///
/// Exports are named by a path with dots, such as `"greet"` or `"default.hooks.ready"`.
#[derive(Clone, Debug)]
pub struct Module {
    runtime: Runtime,
    specifier: Arc<str>,
}

impl Module {
    /// Reads an export, waiting for it if it is a promise. The empty path gives all exports, and a missing export
    /// reads as `null`.
    pub fn get<R: DeserializeOwned>(&self, export: &str) -> Call<R> {
        self.request(export, None)
    }

    /// Calls an exported function, as a method of the object that holds it, and waits for its result.
    /// Ask for `()` to ignore the result, whatever it is.
    pub fn call<R: DeserializeOwned>(&self, function: &str, arguments: impl Arguments + Serialize) -> Call<R> {
        self.request(function, Some(Box::new(arguments)))
    }

    pub(crate) fn new(runtime: Runtime, specifier: &str) -> Self {
        Self { runtime, specifier: specifier.into() }
    }

    fn request<R>(&self, export: &str, arguments: Option<Box<dyn Outbound + Sync>>) -> Call<R> {
        let request = Request {
            module: self.specifier.clone(),
            export: export.into(),
            arguments,
            wants_result: size_of::<R>() != 0,
            limit: self.runtime.settings().timeout,
            context: None,
        };
        Call { runtime: self.runtime.clone(), request, cancellation: None, is_setup: false, result: PhantomData }
    }
}

/// A call that is made when it is awaited. Dropping the future cancels it.
#[must_use = "a call does nothing until it is awaited"]
pub struct Call<R> {
    runtime: Runtime,
    request: Request,
    cancellation: Option<CancellationToken>,
    is_setup: bool,
    result: PhantomData<fn() -> R>,
}

impl<R> Call<R> {
    /// Replaces the runtime's time limit for this call. The time counts from when the function begins, and not
    /// while another call holds the thread in `execSync` or the like.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.request.limit = limit.min(LONGEST_TIMEOUT);
        self
    }

    /// Ends the call with [`Error::Cancelled`] as soon as the token fires. A script that still holds the thread a
    /// second later is terminated.
    pub fn cancel_on(mut self, token: CancellationToken) -> Self {
        self.cancellation = Some(token);
        self
    }

    /// Attaches a value that host functions and sinks get from [`Caller::context`](crate::Caller::context).
    pub fn context(mut self, context: Arc<impl Any + Send + Sync>) -> Self {
        self.request.context = Some(context);
        self
    }

    /// If the call succeeds, every later isolate repeats it before any other call. This is for functions that set up
    /// state, such as a connection.
    pub fn repeat_on_restart(mut self) -> Self {
        self.is_setup = true;
        self
    }
}

impl<R: DeserializeOwned + 'static> IntoFuture for Call<R> {
    type Output = Result<R, Error>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { runtime, request, cancellation, is_setup, .. } = self;
        let request = Arc::new(request);
        Box::pin(async move {
            let work = runtime.perform(&request);
            let value = match cancellation {
                Some(token) => token.run_until_cancelled(work).await.ok_or(Error::Cancelled)??,
                None => work.await?,
            };
            if is_setup {
                runtime.add_setup(request);
            }
            convert("result", value).map_err(Error::Value)
        })
    }
}
