//! All that an agent is handed.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{AgentError, Reload};
use crate::Environment;
use crate::definition::Definition;
use crate::hooks::ContextOptions;
use crate::log::{Log, Observer};
use crate::project::{Prices, Project};
use crate::store::{Catalog, TaskStore};
use crate::task::{FlowDefaults, Lifecycle};
use crate::tool::Tool;
use crate::workdir::{Checkout, WorkspaceOptions};

/// What an agent works by, on and with. Make it with [`new`](Self::new), then set what is to differ.
#[derive(Clone)]
pub struct AgentOptions {
    /// What the agent does.
    pub definition: Definition,
    /// Where its tasks are.
    pub store: Arc<dyn TaskStore>,
    /// What works on its prompts.
    pub tool: Arc<dyn Tool>,
    /// How many jobs run at once. By default 1, and always 1 for a serial definition.
    pub parallel: usize,
    /// How long one run of the tool may take. By default an hour.
    pub timeout: Duration,
    /// How long a hook, a command that it runs, and the preparing or finishing of a job may take. By default 240 s.
    pub hook_timeout: Duration,
    /// Whether the agent ends when it finds nothing more to do. By default it waits for more.
    pub one_shot: bool,
    /// The tool's budget, as the first log line is to show it.
    pub budget_label: Option<String>,
    /// Another working copy or repository than the project's.
    pub checkout: Checkout,
    /// Who follows the agent's events.
    pub observers: Vec<Arc<dyn Observer>>,
    /// How to load the definition again when one of its files changes. By default they are not watched.
    pub reload: Option<Arc<dyn Reload>>,
    /// The store with an index that is already being filled, for the first start.
    pub(crate) catalog: Option<Arc<Catalog>>,
    pub(super) state_dir: PathBuf,
    /// Absent if usage is not booked.
    pub(super) prices: Option<Prices>,
    root: PathBuf,
    dir: PathBuf,
    flows: FlowDefaults,
    environment: Environment,
}

impl AgentOptions {
    /// The options of an agent in a project. Commands, Git and `ctx.exec` get the variables of `environment`.
    pub fn new(
        definition: Definition,
        store: Arc<dyn TaskStore>,
        tool: Arc<dyn Tool>,
        project: &Project,
        environment: Environment,
    ) -> Self {
        Self {
            definition,
            store,
            tool,
            parallel: 1,
            timeout: Duration::from_secs(3600),
            hook_timeout: ContextOptions::DEFAULT_LIMIT,
            one_shot: false,
            budget_label: None,
            checkout: Checkout::default(),
            observers: Vec::new(),
            reload: None,
            catalog: None,
            state_dir: project.user_dirs().state.clone(),
            prices: project.config().telemetry.enabled.then(|| project.config().telemetry.prices.clone()),
            root: project.root().to_owned(),
            dir: project.dir().to_owned(),
            flows: project.config().flow_defaults.clone(),
            environment,
        }
    }

    /// Checks the checkout, and that the definition runs under the project's model, which it returns. It changes nothing.
    pub async fn check(&self) -> Result<Lifecycle, AgentError> {
        crate::workdir::check(&self.workspace())?;
        let project = self.store.lifecycle().await?;
        self.definition.check_lifecycle(project).map_err(|fault| AgentError::Lifecycle { project, fault })?;
        Ok(project)
    }

    pub(super) fn slots(&self) -> usize {
        if self.definition.serial { 1 } else { self.parallel.max(1) }
    }

    pub(super) fn log(&self) -> Log {
        Log::new(&self.definition.agent.name, self.observers.clone())
    }

    pub(super) fn context(&self, lifecycle: Lifecycle, dry_run: bool) -> ContextOptions {
        ContextOptions {
            flows: self.flows.clone(),
            dir: self.dir.clone(),
            environment: self.definition.workdir.environment(self.environment.clone()),
            limit: self.hook_timeout,
            dry_run,
            ..self.definition.context(lifecycle)
        }
    }

    pub(super) fn workspace(&self) -> WorkspaceOptions {
        let definition = &self.definition;
        WorkspaceOptions {
            kind: definition.workdir,
            root: self.root.clone(),
            checkout: self.checkout.clone(),
            store_is_local: self.store.key().strip_prefix("ase:").is_some_and(|path| !path.starts_with("//")),
            agent_name: definition.agent.name.clone(),
            role: definition.role.clone(),
            serial: self.slots() == 1,
            wants_source_dir: definition.prompt.mentions_source_dir(),
            snapshot_kind: definition.attach_changeset.clone(),
            commit: definition.finish_commit,
            flows: self.flows.clone(),
            environment: self.environment.clone(),
            state_dir: self.state_dir.clone(),
            limit: self.hook_timeout,
            log: self.log(),
        }
    }
}
