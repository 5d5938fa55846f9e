//! Whether a job met its success criteria.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use super::output::Output;
use crate::definition::{Criterion, Definition, Work};
use crate::hooks::ToolResult;
use crate::task::{Lifecycle, Task};

pub(super) const TOOL_FAILED: &str = "agent tool failed";
pub(super) const ERROR_REPORTED: &str = "skill reported an error";

/// One criterion, as it was judged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Judgement {
    /// The name of a success criterion, or `match`, or `hook`.
    pub criterion: &'static str,
    /// Why it is not met, unless it is.
    pub unmet: Option<String>,
}

/// What the criteria are judged on.
pub(super) struct Evidence<'a> {
    pub(super) result: &'a ToolResult,
    pub(super) output: &'a Output<'a>,
    /// The task right after the claim.
    pub(super) claimed: &'a Task,
    /// The task now, unless it is gone.
    pub(super) current: Option<&'a Task>,
}

/// Judges every criterion and pattern of the definition, in order.
pub(super) fn judge(definition: &Definition, lifecycle: Lifecycle, evidence: &Evidence<'_>) -> Vec<Judgement> {
    let Evidence { result, output, claimed, current } = *evidence;
    let unless = |met: bool, reason: &str| (!met).then(|| reason.to_owned());
    let criteria = definition.criteria.iter().map(|criterion| {
        let unmet = match criterion {
            Criterion::Exit => unless(result.ok, TOOL_FAILED),
            Criterion::Clean => unless(output.clean, ERROR_REPORTED),
            Criterion::Changed => changed(claimed, current).unmet,
            Criterion::Verdict => unless(!result.verdict.is_empty(), "no verdict"),
            Criterion::Attachment => definition.attach_expect.as_ref().and_then(|spec| {
                let mut matching = current.iter().flat_map(|task| &task.attachments).filter(|new| spec.matches(new));
                let old = claimed.attachments.iter().filter(|old| spec.matches(old));
                let old: HashSet<_> = old.map(|old| BTreeMap::from_iter(old.iter())).collect();
                let met = matching.any(|new| !old.contains(&BTreeMap::from_iter(new.iter())));
                unless(met, &format!("no new or changed attachment \"{spec}\""))
            }),
            Criterion::Status => match &definition.work {
                Work::Phase(work) => {
                    let met = current.is_some_and(|task| task.header.state(lifecycle) == Some(work.phase));
                    unless(met, &format!("status not \"{}\"", work.phase))
                }
                _ => None,
            },
        };
        Judgement { criterion: criterion.name(), unmet }
    });
    let matches = definition.matches.iter().map(|pattern| {
        let met = !output.unmatched.iter().any(|unmatched| unmatched.source == pattern.source);
        Judgement { criterion: "match", unmet: unless(met, &format!("no output line matching \"{}\"", pattern.source)) }
    });
    criteria.chain(matches).collect()
}

/// Judges whether the plan, or a key other than those of the bookkeeping, differs from the time of the claim.
pub(super) fn changed(claimed: &Task, current: Option<&Task>) -> Judgement {
    fn content(task: &Task) -> (&str, HashMap<&str, &str>) {
        let keys = task.header.iter().filter(|(key, _)| !["Status", "Tags", "Assignee", "Modified"].contains(key));
        (&task.body, keys.collect())
    }
    let met = current.is_some_and(|current| content(current) != content(claimed));
    Judgement { criterion: Criterion::Changed.name(), unmet: (!met).then(|| "plan not changed".to_owned()) }
}
