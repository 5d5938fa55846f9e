//! How a task is left when its job has ended. Pure functions from a task and an ending to an edit.

use super::criteria::{self, ERROR_REPORTED, Judgement, TOOL_FAILED};
use crate::definition::{ByResult, Definition, Handover, Phase, Request, Target, Work};
use crate::hooks::{Hook, Settlement, TagValue};
use crate::log::Level;
use crate::store::Claim;
use crate::task::request::Stage;
use crate::task::{Header, Lifecycle, State, Task};

/// How a job ended.
#[derive(Clone, Debug, Default)]
pub(super) struct Ending {
    pub(super) interrupted: bool,
    /// What went wrong in preparing or finishing.
    pub(super) failure: Option<String>,
    /// Whether that was in finishing, so that work may be left half done.
    pub(super) finishing_failed: bool,
    pub(super) tool_ok: bool,
    pub(super) tool_reported_failure: bool,
    pub(super) error_reported: bool,
    pub(super) judgements: Vec<Judgement>,
    pub(super) verdict: String,
    pub(super) overrides: Overrides,
}

/// The checked answer of the hook `settle`.
#[derive(Clone, Debug, Default)]
pub(super) struct Overrides {
    pub(super) state: Option<State>,
    pub(super) tag: Option<TagValue>,
    pub(super) handover: Option<Handover>,
}

/// What the settling did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Settled {
    pub(super) level: Level,
    pub(super) message: String,
    /// Whether the job left no tag and no result, so that the task would be taken again at once.
    pub(super) needs_hold_off: bool,
}

/// All that the settling of one task goes by.
pub(super) struct Settling<'a> {
    pub(super) definition: &'a Definition,
    pub(super) lifecycle: Lifecycle,
    pub(super) claim: &'a Claim,
    pub(super) ending: &'a Ending,
}

impl Ending {
    pub(super) fn succeeded(&self) -> bool {
        self.failure.is_none() && self.judgements.iter().all(|judgement| judgement.unmet.is_none())
    }

    pub(super) fn reasons(&self) -> Vec<String> {
        self.failure
            .iter()
            .chain(self.judgements.iter().filter_map(|judgement| judgement.unmet.as_ref()))
            .cloned()
            .collect()
    }
}

impl Settling<'_> {
    /// Settles `task`, which was `claimed` by the run of this id.
    pub(super) fn apply(&self, task: &mut Task, claimed: &Task, run: &str) -> Settled {
        match &self.definition.work {
            Work::Phase(phase) => self.phase(&mut task.header, phase),
            Work::Request(work) => self.request(task, claimed, work, run),
            Work::Unclaimed(_) if self.ending.interrupted => info("task left untouched (interrupted)".into()),
            Work::Unclaimed(work) => {
                let value = self.tag_value(&work.tag, &self.ending.overrides);
                let tag = set_tag(&mut task.header, &self.claim.tag, &value);
                self.processed(format!("status \"{}\" kept, {tag}", task.header.status(self.lifecycle)), &value)
            }
        }
    }

    fn phase(&self, header: &mut Header, phase: &Phase) -> Settled {
        let Self { lifecycle, claim, ending, .. } = *self;
        let (state, status) = (header.state(lifecycle), header.status(lifecycle));
        let held = is_held(phase, state);
        if ending.interrupted && held {
            return info(release(header, phase, claim));
        }
        let target = self.target(phase, &ending.overrides);
        let in_phase_state = !held && state == Some(phase.phase);
        let stuck = match state {
            Some(state) if held && !lifecycle.reaches(state, target) => Some(format!("\"{target}\" is not reachable")),
            _ => (in_phase_state && ending.finishing_failed).then(|| "finishing failed".to_owned()),
        };
        if let Some(why) = stuck {
            return leave_for_a_person(header, claim, &why, &status);
        }
        let (value, handover) = match &phase.tag.success {
            TagValue::Untagged if ending.interrupted => (TagValue::Untagged, &Handover::Previous),
            _ if ending.interrupted => (TagValue::Plain, &Handover::Previous),
            _ => (self.tag_value(&phase.tag, &ending.overrides), self.handover(&phase.handover, &ending.overrides)),
        };
        let tag = set_tag(header, &claim.tag, &value);
        hand_over(header, claim, handover);
        if held {
            header.set("Status", target.name());
            self.processed(format!("status \"{status}\" → \"{target}\", {tag}"), &value)
        } else if in_phase_state {
            self.processed(format!("status \"{status}\", {tag}"), &value)
        } else {
            let message = format!("task status changed meanwhile to \"{status}\" -- left untouched ({tag})");
            // A tool that puts every task back would keep the agent going without end, even if it succeeds.
            let is_back = value == TagValue::Untagged && state.is_some_and(|state| phase.incoming.contains(&state));
            let settled = self.processed(String::new(), &value);
            let needs_hold_off =
                settled.needs_hold_off || (is_back && !phase.assignment_required && !self.is_guarded());
            Settled { message, needs_hold_off: needs_hold_off && !ending.interrupted, ..settled }
        }
    }

    fn request(&self, task: &mut Task, claimed: &Task, work: &Request, run: &str) -> Settled {
        // The plan may have been saved since the criteria were judged.
        let changed = criteria::changed(claimed, Some(task));
        let mut ending = self.ending.clone();
        ending
            .judgements
            .iter_mut()
            .filter(|old| old.criterion == changed.criterion)
            .for_each(|old| *old = changed.clone());
        let success = ending.succeeded() && (!ending.interrupted || changed.unmet.is_none());
        let released = ending.interrupted && !success;
        let handover = ending.overrides.handover.as_ref().unwrap_or(work.handover.of(success));
        hand_over(&mut task.header, self.claim, if released { &Handover::Previous } else { handover });

        let (name, done) = (work.name.as_str(), &work.done);
        let settled = match running_request(task, work, run) {
            None => warning(format!("{name} request vanished meanwhile")),
            Some(position) if success => {
                task.attachments.remove(position);
                info(format!("task {done} successfully (request removed)"))
            }
            Some(position) if released => {
                work.name.advance(task, position, Stage::Waiting, &[]);
                info(format!("{name} request released (requested again)"))
            }
            Some(position) => {
                let blame = [(ending.error_reported, ERROR_REPORTED), (!ending.tool_ok, TOOL_FAILED)];
                let blame = blame.iter().filter(|(applies, _)| *applies).map(|(_, reason)| (*reason).to_owned());
                let reason =
                    ending.failure.clone().into_iter().chain(blame).chain(ending.reasons()).next().unwrap_or_default();
                work.name.fail(task, position, &format!("{reason}, see attachment \"agent\""));
                warning(format!("task not {done} ({reason}, request marked as failed)"))
            }
        };
        work.name.mirror(task);
        settled
    }

    /// Checks the answer of the hook `settle`. One bad field discards all.
    pub(super) fn check(&self, settlement: Settlement) -> Result<Overrides, String> {
        let Settlement { state, tag, assignee } = settlement;
        let (work, lifecycle) = (&self.definition.work, self.lifecycle);
        let refused = match work {
            Work::Unclaimed(_) if state.is_some() => Some(("state", "an unclaimed")),
            Work::Unclaimed(_) if assignee.is_some() => Some(("assignee", "an unclaimed")),
            Work::Request(_) if state.is_some() => Some(("state", "a request")),
            Work::Request(_) if tag.is_some() => Some(("tag", "a request")),
            _ => None,
        };
        if let Some((field, agent)) = refused {
            return Err(format!("the field \"{field}\" is not allowed for {agent} agent"));
        }
        if let Some(TagValue::Value(value)) = &tag
            && !TagValue::is_value(value)
        {
            return Err(format!(
                "the tag value {value:?} is invalid: expected a lower-case word other than \"active\""
            ));
        }
        let state = state
            .map(|name| lifecycle.state(&name).ok_or(format!("{name:?} is no state of the \"{lifecycle}\" model")));
        let handover = assignee.map(|who| Handover::parse(&who).ok_or(format!("the assignee {who:?} is invalid")));
        let overrides = Overrides { state: state.transpose()?, tag, handover: handover.transpose()? };
        if self.comes_back(&overrides) && !self.comes_back(&Overrides::default()) && !self.is_guarded() {
            return Err("the task would return untagged into an incoming state, and be taken again without end".into());
        }
        Ok(overrides)
    }

    /// Whether the agent would find the settled task dispatchable.
    fn comes_back(&self, overrides: &Overrides) -> bool {
        match &self.definition.work {
            Work::Phase(phase) => {
                let assignee = assignee_after(self.claim, self.handover(&phase.handover, overrides));
                self.tag_value(&phase.tag, overrides) == TagValue::Untagged
                    && phase.incoming.contains(&self.target(phase, overrides))
                    && (!phase.assignment_required || assignee == self.claim.name)
            }
            Work::Unclaimed(work) => self.tag_value(&work.tag, overrides) == TagValue::Untagged,
            Work::Request(_) => false,
        }
    }

    fn is_guarded(&self) -> bool {
        self.definition.attach_skip.is_some() || self.definition.hooks.has(Hook::Ready)
    }

    fn target(&self, phase: &Phase, overrides: &Overrides) -> State {
        let success = self.ending.succeeded();
        let by_verdict = phase.verdict_targets.get(&self.ending.verdict).filter(|_| success);
        overrides.state.or(by_verdict.copied()).unwrap_or(match phase.target.of(success) {
            Target::State(state) => *state,
            Target::Previous => claimed_from(phase, self.claim),
        })
    }

    fn tag_value(&self, configured: &ByResult<TagValue>, overrides: &Overrides) -> TagValue {
        let (success, verdict) = (self.ending.succeeded(), &self.ending.verdict);
        let by_verdict = (success && !verdict.is_empty()).then(|| TagValue::Value(verdict.to_ascii_lowercase()));
        overrides.tag.clone().or(by_verdict).unwrap_or_else(|| configured.of(success).clone())
    }

    fn handover<'a>(&self, configured: &'a ByResult<Handover>, overrides: &'a Overrides) -> &'a Handover {
        overrides.handover.as_ref().unwrap_or(configured.of(self.ending.succeeded()))
    }

    fn processed(&self, details: String, tag: &TagValue) -> Settled {
        if self.ending.succeeded() {
            return info(format!("task processed successfully ({details})"));
        }
        let needs_hold_off = *tag == TagValue::Untagged && !self.ending.interrupted;
        Settled { needs_hold_off, ..warning(format!("task processed unsuccessfully ({details})")) }
    }
}

/// Whether the task is where the claim put it, or where a skill that resets it would.
pub(super) fn is_held(phase: &Phase, state: Option<State>) -> bool {
    let returns = [phase.target.success, phase.target.failure].contains(&Target::Previous);
    state.is_some_and(|state| state == phase.activity || (returns && phase.incoming.contains(&state)))
}

/// Undoes a claim, and says so.
pub(super) fn release(header: &mut Header, phase: &Phase, claim: &Claim) -> String {
    let (from, to) = (header.get("Status").unwrap_or_default().to_uppercase(), claimed_from(phase, claim));
    header.set("Status", to.name());
    header.remove_tag(&claim.tag);
    hand_over(header, claim, &Handover::Previous);
    format!("task released (status \"{from}\" → \"{to}\", untagged)")
}

pub(super) fn leave_for_a_person(header: &mut Header, claim: &Claim, why: &str, status: &str) -> Settled {
    let tag = set_tag(header, &claim.tag, &TagValue::Value("failed".into()));
    hand_over(header, claim, &Handover::Nobody);
    let message = format!("task left for a manual intervention ({why}, status \"{status}\", {tag})");
    Settled { level: Level::Error, ..info(message) }
}

/// The position of the request that the run of this id is processing.
pub(super) fn running_request(task: &Task, work: &Request, run: &str) -> Option<usize> {
    let position = work.name.find(task, Stage::Running)?;
    (task.attachments[position].parameter("run").as_deref() == Some(run)).then_some(position)
}

/// Sets or removes the agent's tag, and says which.
pub(super) fn set_tag(header: &mut Header, name: &str, value: &TagValue) -> String {
    let tag = match value {
        TagValue::Untagged => {
            header.remove_tag(name);
            return "untagged".into();
        }
        TagValue::Plain => name.to_owned(),
        TagValue::Value(value) => format!("{name}:{value}"),
    };
    header.set_tag(&tag);
    format!("tag \"{tag}\"")
}

/// Passes the task on, unless someone else has done so.
pub(super) fn hand_over(header: &mut Header, claim: &Claim, handover: &Handover) {
    if header.assignee() == claim.name {
        header.assign(assignee_after(claim, handover));
    }
}

fn assignee_after<'a>(claim: &'a Claim, handover: &'a Handover) -> &'a str {
    match handover {
        Handover::Nobody => "",
        Handover::Previous => &claim.assignee,
        Handover::To(who) => who,
    }
}

fn claimed_from(phase: &Phase, claim: &Claim) -> State {
    let recorded = claim.status.as_deref().and_then(State::named);
    recorded.filter(|state| phase.incoming.contains(state)).unwrap_or(phase.incoming[0])
}

pub(super) fn info(message: String) -> Settled {
    Settled { level: Level::Info, message, needs_hold_off: false }
}

pub(super) fn warning(message: String) -> Settled {
    Settled { level: Level::Warning, ..info(message) }
}
