//! The agent: it selects tasks, claims them, runs a job for each and settles them.
//!
//! The decisions are pure functions (`select`, `predecessors`, `criteria`, `settle`), which the real run and the
//! rehearsals of [`dry_run`] and [`try_task`] share.

mod agent;
mod call;
mod claim;
mod conclude;
mod criteria;
mod dispatch;
mod job;
mod ledger;
mod options;
mod output;
mod pauses;
mod predecessors;
mod queue;
mod recovery;
mod rehearsal;
mod reload;
mod runs;
mod select;
mod settle;
#[cfg(test)]
mod tests;
mod usage;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use agent::{Agent, AgentError};
pub use criteria::Judgement;
pub use options::AgentOptions;
pub use rehearsal::{Answer, Forecast, HookCall, Planned, Refusal, TaskDiff, Trial, dry_run, try_task};
pub use reload::Reload;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use self::ledger::Ledger;
use self::usage::Bookkeeper;
use crate::definition::Definition;
use crate::hooks::{Context, Hook};
use crate::log::Log;
use crate::store::Catalog;
use crate::sync::locked;
use crate::task::Lifecycle;
use crate::tool::Tool;

/// What the loop, the jobs and the recovery of one definition share.
struct Engine {
    definition: Definition,
    tool: Arc<dyn Tool>,
    timeout: Duration,
    lifecycle: Lifecycle,
    catalog: Arc<Catalog>,
    ledger: Ledger,
    bookkeeper: Bookkeeper,
    context: Context,
    log: Log,
    interrupt: CancellationToken,
    /// Asks for a dispatch.
    wake: Notify,
    repairing: tokio::sync::Mutex<()>,
    /// Whether a hook has outstayed an interrupt.
    hook_is_stuck: AtomicBool,
    /// The calls so far, in a rehearsal.
    hook_calls: Option<Mutex<Vec<HookCall>>>,
}

impl Engine {
    /// Checks the definition against the project. A rehearsal records nothing outside the store that it is given.
    async fn new(options: &AgentOptions, interrupt: CancellationToken, rehearsal: bool) -> Result<Self, AgentError> {
        let AgentOptions { definition, store, .. } = options;
        let lifecycle = options.check().await?;
        let ledger = match rehearsal {
            true => Ledger::unrecorded(&options.state_dir),
            false => Ledger::open(definition, &**store, &options.state_dir).await?,
        };
        let catalog = options.catalog.clone().unwrap_or_else(|| Arc::new(Catalog::new(store.clone())));
        let log = options.log();
        Ok(Self {
            definition: definition.clone(),
            tool: options.tool.clone(),
            timeout: options.timeout,
            lifecycle,
            context: Context::of_agent(
                options.context(lifecycle, rehearsal),
                catalog.clone(),
                log.clone(),
                interrupt.clone(),
            ),
            catalog,
            ledger,
            bookkeeper: Bookkeeper::new(options.prices.clone()),
            log,
            interrupt,
            wake: Notify::new(),
            repairing: tokio::sync::Mutex::default(),
            hook_is_stuck: AtomicBool::new(false),
            hook_calls: rehearsal.then(Mutex::default),
        })
    }

    async fn start_hook(&self) -> Result<(), AgentError> {
        let Some(call) = self.hook(Hook::Start, &self.context) else { return Ok(()) };
        call.run(call.hooks.start(&call.context)).await.map_err(AgentError::Start)
    }

    async fn stop_hook(&self) {
        let signal = CancellationToken::new();
        let Some(call) = self.hook(Hook::Stop, &self.context.with_signal(signal.clone())) else { return };
        if let Err(error) = call.run(call.hooks.stop(&call.context)).await {
            self.log.warning(call::failure(Hook::Stop, &error));
        }
        signal.cancel();
    }

    /// Ends an agent whose states no longer mean what they did. A store that is away is reported by the dispatch.
    async fn check_lifecycle(&self) -> Result<(), AgentError> {
        match self.catalog.store().lifecycle().await {
            Ok(now) if now != self.lifecycle => Err(AgentError::LifecycleChanged(now)),
            _ => Ok(()),
        }
    }
}

/// A duration as an option would give it.
fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        seconds if seconds > 3600 && seconds.is_multiple_of(3600) => format!("{}h", seconds / 3600),
        seconds if seconds > 240 && seconds.is_multiple_of(60) => format!("{}m", seconds / 60),
        seconds => format!("{seconds}s"),
    }
}
