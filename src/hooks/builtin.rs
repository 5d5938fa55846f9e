//! The hooks of the built-in definitions. They are native, so those definitions start no JavaScript engine.

use async_trait::async_trait;

use super::{Context, Hook, HookResult, HookTask, Hooks, Readiness, ToolResult};
use crate::task::{Flow, FlowKey, State};

/// The hooks of one built-in definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BuiltinHooks {
    Implementer,
    /// The implementer's mode `draft`.
    Drafter,
    EstimatorPhase,
    EstimatorRequest,
}

#[async_trait]
impl Hooks for BuiltinHooks {
    fn defines(&self, hook: Hook) -> bool {
        match self {
            Self::Implementer | Self::Drafter => matches!(hook, Hook::Passes | Hook::Ready),
            Self::EstimatorPhase => matches!(hook, Hook::Ready | Hook::Success),
            Self::EstimatorRequest => hook == Hook::Success,
        }
    }

    async fn passes(&self, pairs: &[(HookTask, HookTask)], context: &Context) -> Vec<HookResult<Option<bool>>> {
        // A draft implements nothing, so it is the implementer's tag that tells how a predecessor has fared.
        let tag = if *self == Self::Drafter { "ase-agent-implementer" } else { &context.options().agent.tag };
        pairs
            .iter()
            .map(|(predecessor, successor)| Ok(Some(can_build_on(predecessor, successor, tag, context))))
            .collect()
    }

    async fn ready(&self, task: &HookTask, context: &Context) -> HookResult<Readiness> {
        if *self == Self::EstimatorPhase {
            return Ok(if needs_estimate(task, context).await? { Readiness::Ready } else { Readiness::Skip });
        }
        let waits = context.options().params.get("effort-wait").is_some_and(|value| value == "true")
            && !task.header.has_tag("ase-agent-estimator")
            && needs_estimate(task, context).await?;
        let reason = "its effort estimation by the agent \"estimator\"";
        Ok(if waits { Readiness::Wait(reason.to_owned()) } else { Readiness::Ready })
    }

    async fn success(&self, task: &HookTask, _: &ToolResult, context: &Context) -> HookResult<Option<String>> {
        let estimated = context.task(&task.id).await?.is_some_and(|task| task.header.effort().is_some());
        Ok((!estimated).then(|| "task carries no valid \"Effort\" key".to_owned()))
    }
}

/// Whether the predecessor's work is in what the successor starts from: on the very same branch, or integrated.
fn can_build_on(predecessor: &HookTask, successor: &HookTask, implementer_tag: &str, context: &Context) -> bool {
    let is_unsettled = |tag| ["active", "failed"].iter().any(|value| predecessor.header.has_tag_value(tag, value));
    let changeset = context.flow(predecessor, FlowKey::Changeset).filter(|flow| matches!(flow, Flow::Branch(_)));
    let is_stacked = changeset.is_some() && changeset == context.flow(successor, FlowKey::Source);
    match predecessor.status {
        State::Implemented if is_stacked => !is_unsettled(implementer_tag),
        status if is_stacked => context.options().lifecycle.is_at_or_after(status, State::Implemented),
        status => status == State::Integrated && !is_unsettled("ase-agent-integrator"),
    }
}

async fn needs_estimate(task: &HookTask, context: &Context) -> HookResult<bool> {
    if task.header.effort().is_some() || task.is_epic() {
        return Ok(false);
    }
    Ok(context.plan(&task.id).await?.is_some_and(|plan| !plan.trim().is_empty()))
}
