//! The settling against the tables of `docs/agents.md`. The oracle works on the options as a user writes them.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{TAG, definition, seeded};
use crate::definition::Definition;
use crate::engine::Judgement;
use crate::engine::settle::{Ending, Settled, Settling};
use crate::hooks::{Settlement, TagValue};
use crate::store::{Claim, Condition, admit};
use crate::task::request::{RequestName, Stage};
use crate::task::{Lifecycle, State, Task};

const TAGS: &[&str] = &["ase-agent-w", "ase-agent-w:x", "ase-agent-w:failed", "none"];
const HANDOVERS: &[&str] = &["none", "previous", "lee", "w"];
const RUN: &str = "run-1";

/// The options by result, each as `[failure, success]`, and all that happened during a job.
#[derive(Clone, Debug)]
struct Case {
    lifecycle: Lifecycle,
    tags: [&'static str; 2],
    handovers: [&'static str; 2],
    assignee_before: &'static str,
    assignee_now: &'static str,
    tags_now: &'static str,
    interrupted: bool,
    criteria_met: bool,
    failed_stage: Option<&'static str>,
    verdict: &'static str,
    hook_tag: Option<&'static str>,
    hook_assignee: Option<&'static str>,
}

prop_compose! {
    fn case()(
        lifecycle in select(&Lifecycle::ALL[..]),
        tags in [select(TAGS), select(TAGS)],
        handovers in [select(HANDOVERS), select(HANDOVERS)],
        assignees in (select(&["", "w"][..]), select(&["w", "w", "kim", ""][..])),
        tags_now in select(&["ase-agent-w:active", "a, ase-agent-w:active, ase-agent-wx, ase-agent-w", "a:active"][..]),
        interrupted in prop::bool::weighted(0.25),
        criteria_met in prop::bool::weighted(0.7),
        failed_stage in select(&[None, None, None, Some("preparing"), Some("finishing")][..]),
        verdict in select(&["", "GOOD", "OTHER"][..]),
        hook_tag in prop::option::weighted(0.3, select(TAGS)),
        hook_assignee in prop::option::weighted(0.3, select(HANDOVERS)),
    ) -> Case {
        let (assignee_before, assignee_now) = assignees;
        Case {
            lifecycle, tags, handovers, assignee_before, assignee_now, tags_now, interrupted, criteria_met,
            failed_stage, verdict, hook_tag, hook_assignee,
        }
    }
}

impl Case {
    fn succeeded(&self) -> bool {
        self.criteria_met && self.failed_stage.is_none()
    }

    fn tag_by_result(&self) -> String {
        match self.hook_tag {
            Some(tag) => tag.into(),
            None if self.succeeded() && !self.verdict.is_empty() => format!("{TAG}:{}", self.verdict.to_lowercase()),
            None => self.tags[usize::from(self.succeeded())].into(),
        }
    }

    fn handover_by_result(&self, success: bool) -> &'static str {
        self.hook_assignee.unwrap_or(self.handovers[usize::from(success)])
    }

    fn assignee_after(&self, handover: &'static str) -> &'static str {
        match handover {
            _ if self.assignee_now != "w" => self.assignee_now,
            "none" => "",
            "previous" => self.assignee_before,
            name => name,
        }
    }

    fn task(&self, status: &str) -> Task {
        let keys = format!("Status: {status}\nAssignee: {}\nTags: {}\nNote: n", self.assignee_now, self.tags_now);
        let text = format!("---\nType: text/vnd.ase.task\n{keys}\n---\n# TASK: t\n---\nType: text/plain\nData: d\n");
        Task::parse("t".parse().unwrap(), &text, self.lifecycle).unwrap()
    }

    /// Settles the task, and checks what holds for every sort of agent. `None` means that the hook's answer is refused.
    fn settle(
        &self,
        definition: &Definition,
        from: Option<State>,
        hook_state: Option<State>,
        [claimed, before]: [&Task; 2],
    ) -> Option<(Task, Settled)> {
        let status = from.map(|state| state.to_string());
        let claim = Claim { name: "w".into(), tag: TAG.into(), assignee: self.assignee_before.into(), status };
        let mut ending = Ending {
            interrupted: self.interrupted,
            failure: self.failed_stage.map(|stage| format!("{stage} failed")),
            finishing_failed: self.failed_stage == Some("finishing"),
            judgements: vec![Judgement { criterion: "exit", unmet: (!self.criteria_met).then(|| "unmet".into()) }],
            verdict: self.verdict.into(),
            ..Ending::default()
        };
        let tag = self.hook_tag.map(|tag| match tag.split_once(':') {
            Some((_, value)) => TagValue::Value(value.into()),
            None if tag == "none" => TagValue::Untagged,
            None => TagValue::Plain,
        });
        let answer = Settlement {
            state: hook_state.map(|it| it.to_string()),
            tag,
            assignee: self.hook_assignee.map(Into::into),
        };
        let lifecycle = self.lifecycle;
        ending.overrides = Settling { definition, lifecycle, claim: &claim, ending: &ending }.check(answer).ok()?;
        let mut task = before.clone();
        let settled = Settling { definition, lifecycle, claim: &claim, ending: &ending }.apply(&mut task, claimed, RUN);

        assert_eq!(tags(&task, false), tags(before, false), "the tags of others stay");
        assert_eq!((&task.body, task.header.get("Note")), (&before.body, Some("n")), "the edits of others stay");
        assert_eq!(task.attachments[0], before.attachments[0], "the attachments of others stay");
        admit(task.clone(), Some(before), Condition::Unchanged(before), lifecycle).expect("a store takes the result");
        Some((task, settled))
    }
}

/// The agent's own tags or the others, joined, or `none`.
fn tags(task: &Task, own: bool) -> String {
    let tags: Vec<_> = task.header.tags().filter(|tag| (tag.split(':').next() == Some(TAG)) == own).collect();
    if tags.is_empty() { "none".into() } else { tags.join(", ") }
}

fn standing(task: &Task) -> (&str, String, &str) {
    (task.header.get("Status").unwrap(), tags(task, true), task.header.assignee())
}

/// Follows the model's transitions one by one.
fn is_reachable(lifecycle: Lifecycle, from: State, to: State) -> bool {
    let mut seen = vec![from];
    for position in 0.. {
        let Some(&state) = seen.get(position) else { break };
        let new: Vec<_> = lifecycle.transitions(state).iter().filter(|next| !seen.contains(next)).collect();
        seen.extend(new);
    }
    seen.contains(&to)
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn a_phase_is_settled_by_the_table_whatever_status_it_is_found_in(
        case in case(),
        picks in any::<[Index; 8]>(),
        returns in [prop::bool::weighted(0.3), prop::bool::weighted(0.3)],
        has_hook_state in prop::bool::weighted(0.3),
    ) {
        let states = case.lifecycle.states();
        let [first, from, activity] = [0, 1, 2].map(|at| *picks[at].get(&states[..states.len() - 2]));
        let [failure, success, phase, good, hook_state] = [3, 4, 5, 6, 7].map(|at| *picks[at].get(states));
        let targets = [(returns[0], failure), (returns[1], success)].map(|(returns, to)| (!returns).then_some(to));
        let name = |target: Option<State>| target.map_or("previous", State::name);
        let definition = definition(&[
            ("lifecycle", case.lifecycle.name()), ("state-incoming", first.name()), ("state-incoming", from.name()),
            ("state-activity", activity.name()), ("state-phase", phase.name()),
            ("state-failure", name(targets[0])), ("state-success", name(targets[1])),
            ("verdict-label", "VERDICT"), ("state-verdict", &format!("GOOD={good}")), ("attach-skip", "done"),
            ("tag-failure", case.tags[0]), ("tag-success", case.tags[1]),
            ("assign-failure", case.handovers[0]), ("assign-success", case.handovers[1]),
        ]).unwrap();
        let hook_state = has_hook_state.then_some(hook_state);
        let by_verdict = (case.succeeded() && case.verdict == "GOOD").then_some(good);
        let target = hook_state.or(by_verdict).or(targets[usize::from(case.succeeded())]).unwrap_or(from);
        let (tag, handover) = (case.tag_by_result(), case.handover_by_result(case.succeeded()));

        for status in states.iter().map(|state| state.name()).chain(["UNKNOWN"]) {
            let is = |state: State| state.name() == status;
            let held = is(activity) || (returns.contains(&true) && (is(first) || is(from)));
            let leads_on = State::named(status).is_some_and(|state| is_reachable(case.lifecycle, state, target));
            let rows = [
                (held && case.interrupted, (from.name(), "none", "previous")),
                (held && leads_on, (target.name(), &tag, handover)),
                (held, (status, "ase-agent-w:failed", "none")),
                (is(phase) && case.failed_stage == Some("finishing"), (status, "ase-agent-w:failed", "none")),
                (case.interrupted, (status, if case.tags[1] == "none" { "none" } else { TAG }, "previous")),
                (true, (status, &tag, handover)),
            ];
            let (_, (new_status, tag, handover)) = rows.into_iter().find(|(applies, _)| *applies).unwrap();

            let before = case.task(status);
            let (task, settled) = case.settle(&definition, Some(from), hook_state, [&before, &before]).unwrap();
            prop_assert_eq!(standing(&task), (new_status, tag.into(), case.assignee_after(handover)), "in {}", status);
            prop_assert!(!task.header.has_tag_value(TAG, "active"));
            prop_assert_eq!(settled.needs_hold_off, tag == "none" && !case.succeeded() && !case.interrupted);
        }
    }

    #[test]
    fn an_unclaimed_task_only_gets_its_tag(case in case()) {
        let status = case.lifecycle.initial().name();
        let definition = definition(&[
            ("unclaimed", ""), ("state-incoming", status), ("attach-skip", "done"),
            ("tag-failure", case.tags[0]), ("tag-success", case.tags[1]),
        ]).unwrap();
        let before = case.task(status);
        let outcome = case.settle(&definition, None, None, [&before, &before]);
        prop_assert_eq!(outcome.is_none(), case.hook_assignee.is_some());
        if let Some((task, _)) = outcome {
            let tag = if case.interrupted { tags(&before, true) } else { case.tag_by_result() };
            prop_assert_eq!(standing(&task), (status, tag, case.assignee_now));
        }
    }

    #[test]
    fn a_request_is_removed_failed_or_requested_again(
        case in case(),
        [plan_changed, has_vanished, another_waits] in any::<[bool; 3]>(),
    ) {
        let definition = definition(&[
            ("type", "request"), ("assign-failure", case.handovers[0]), ("assign-success", case.handovers[1]),
        ]).unwrap();
        let (status, name) = (case.lifecycle.initial().name(), RequestName::parse("w").unwrap());
        let mut claimed = case.task(status);
        (0..=u8::from(another_waits)).for_each(|_| name.add(&mut claimed, "do", case.lifecycle).unwrap());
        name.advance(&mut claimed, 1, Stage::Running, &[("run", RUN)]);
        let mut before = claimed.clone();
        before.body += if plan_changed { "more\n" } else { "" };
        before.attachments.retain(|attachment| !has_vanished || attachment.parameter("run").is_none());

        let outcome = case.settle(&definition, None, None, [&claimed, &before]);
        prop_assert_eq!(outcome.is_none(), case.hook_tag.is_some());
        if let Some((task, _)) = outcome {
            let done = case.succeeded() && (plan_changed || !case.interrupted);
            let left = (!done && !has_vanished).then_some(if case.interrupted { "w" } else { "w-failed" });
            let expected: Vec<_> = left.into_iter().chain(another_waits.then_some("w")).collect();
            let kinds: Vec<_> = task.attachments.iter().filter_map(|it| it.parameter("kind")).collect();
            prop_assert_eq!(&kinds, &expected);
            let tag = match expected[..] {
                [] => "none",
                ["w-failed"] => "ase-agent-w:failed",
                _ => "ase-agent-w:pending",
            };
            let handover = if case.interrupted && !done { "previous" } else { case.handover_by_result(done) };
            prop_assert_eq!(standing(&task), (status, tag.into(), case.assignee_after(handover)));
        }
    }
}
