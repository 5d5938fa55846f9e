//! Which [`Context`] stands behind each `ctx` that a script holds.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::sync::CancellationToken;

use crate::hooks::Context;

/// The number by which a `ctx` names its call.
pub(super) type ScopeId = u64;

#[derive(Default)]
pub(super) struct Scopes(Mutex<State>);

#[derive(Default)]
struct State {
    next: ScopeId,
    running: HashMap<ScopeId, Running>,
    /// The calls that were given up. Their code may still be running, and must have no more effect.
    expired: HashSet<ScopeId>,
    /// Serves a `ctx` whose hook has returned, such as the one that `start` keeps for a timer.
    agent: Option<Arc<Context>>,
    has_lost_isolate: bool,
}

struct Running {
    context: Arc<Context>,
    ended: CancellationToken,
}

/// A running call. It expires when dropped, unless [`Scope::complete`] came first.
pub(super) struct Scope<'a> {
    pub(super) id: ScopeId,
    scopes: &'a Scopes,
    is_complete: bool,
}

impl Scopes {
    pub(super) fn open(&self, context: &Arc<Context>) -> Scope<'_> {
        let agent = context.outside_job().unwrap_or(context).clone();
        let mut state = self.lock();
        let id = state.next;
        state.next += 1;
        state.running.insert(id, Running { context: context.clone(), ended: CancellationToken::new() });
        state.agent = Some(agent);
        Scope { id, scopes: self, is_complete: false }
    }

    /// The context for a use of the `ctx` of this call.
    pub(super) fn context(&self, id: ScopeId) -> Result<Arc<Context>, &'static str> {
        let state = self.lock();
        let running = state.running.get(&id).map(|running| &running.context);
        let context = running.or(state.agent.as_ref()).filter(|_| !state.expired.contains(&id));
        context.cloned().ok_or("this ctx cannot be used any more: its hook has run out of time")
    }

    /// The context outside any job, once a hook has been called.
    pub(super) fn agent(&self) -> Option<Arc<Context>> {
        self.lock().agent.clone()
    }

    pub(super) fn note_loss(&self) {
        self.lock().has_lost_isolate = true;
    }

    /// Whether an isolate was lost, or failed to restart, since this was last asked.
    pub(super) fn take_loss(&self) -> bool {
        std::mem::take(&mut self.lock().has_lost_isolate)
    }

    /// Whether the `signal` of this call is aborted.
    pub(super) fn is_aborted(&self, id: ScopeId) -> bool {
        self.context(id).map_or(true, |context| context.signal().is_cancelled())
    }

    /// Waits until the call's signal is aborted or the call ends, and says whether it was the former.
    pub(super) async fn aborted(&self, id: ScopeId) -> bool {
        let running = self.lock().running.get(&id).map(|running| (running.context.clone(), running.ended.clone()));
        if let Some((context, ended)) = running {
            ended.run_until_cancelled(context.signal().cancelled()).await;
            return context.signal().is_cancelled() || self.context(id).is_err();
        }
        self.is_aborted(id)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Scope<'_> {
    pub(super) fn complete(mut self) {
        self.is_complete = true;
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        let mut state = self.scopes.lock();
        if !self.is_complete {
            state.expired.insert(self.id);
        }
        if let Some(running) = state.running.remove(&self.id) {
            running.ended.cancel();
        }
    }
}
