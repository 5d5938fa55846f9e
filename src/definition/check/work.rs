//! The rules for how tasks are taken and settled: tags, assignees and requests.

use super::super::fault::Problem;
use super::super::options::Key;
use super::super::{ByResult, Handover, Origin, Phase, PromptUse, Request, Target, Unclaimed, Work};
use super::states::States;
use super::{Checker, Manner, not_blank};
use crate::hooks::{Hook, TagValue};
use crate::task::Lifecycle;
use crate::task::request::RequestName;
use crate::text::collapse;

pub(super) const TAG_PREFIX: &str = "ase-agent-";
pub(super) const ASSIGNEE_RULE: &str =
    "a name of letters, digits, \"_\", \".\", \"@\" and \"-\", a letter or digit first";
const WORD_RULE: &str = "lower-case letters, digits, \"_\", \".\" and \"-\"";

impl Checker<'_> {
    /// The way of working, the agent's tag, and the models that it runs under.
    pub(super) fn work(&mut self, prompt: PromptUse) -> (Option<Work>, Option<String>, Vec<Lifecycle>) {
        let states = if self.manner == Manner::Claiming { self.states() } else { None };
        let lifecycles = self.lifecycles(states.as_ref().map(|states| states.activity));
        if self.manner == Manner::Request {
            let request = self.request(prompt);
            let tag = request.as_ref().map(|request| request.name.tag());
            return (request.map(Work::Request), tag, lifecycles);
        }
        self.settings.default_to(Key::TagName, [format!("{TAG_PREFIX}{}", self.identity.name.to_lowercase())]);
        let tag = self.one(Key::TagName, tag_name);
        let values = tag.as_deref().and_then(|tag| self.tag_values(tag));
        let work = match self.manner {
            Manner::Unclaimed => self.unclaimed(values).map(Work::Unclaimed),
            _ => self.phase(states, values).map(Work::Phase),
        };
        (work, tag, lifecycles)
    }

    fn phase(&mut self, states: Option<States>, tag: Option<ByResult<TagValue>>) -> Option<Phase> {
        let handover = self.handover("none")?;
        let States { incoming, activity, target, phase, passed, verdict_targets } = states?;
        let (tag, assignment_required) = (tag?, self.settings.has(Key::AssignRequired));
        let returns = match target.success {
            Target::Previous => true,
            Target::State(state) => incoming.contains(&state),
        };
        // Before the claim, a task that must be assigned to the agent was assigned to the agent.
        let is_handed_away = match &handover.success {
            Handover::Nobody => true,
            Handover::Previous => false,
            Handover::To(who) => Some(who.as_str()) != self.settings.text(Key::AssignName),
        };
        if returns && !(assignment_required && is_handed_away) {
            self.refuse_endless_work(&tag);
        }
        Some(Phase { incoming, activity, target, phase, passed, verdict_targets, tag, assignment_required, handover })
    }

    fn unclaimed(&mut self, tag: Option<ByResult<TagValue>>) -> Option<Unclaimed> {
        let (incoming, tag) = (self.incoming(), tag?);
        self.refuse_endless_work(&tag);
        Some(Unclaimed { incoming, tag })
    }

    /// For an agent that would find a task again after a success, unless it is tagged.
    fn refuse_endless_work(&mut self, tag: &ByResult<TagValue>) {
        if tag.success != TagValue::Untagged || self.settings.is_meant(Key::AttachSkip) || self.layer.ready_guards {
            return;
        }
        let hint = match self.layer.hook_origins.contains_key(&Hook::Ready) {
            true => "the hook \"ready\" guards against that only if its own definition says \"tag-success: none\"",
            false => {
                "use another --state-success, --attach-skip, a hook \"ready\", or --assign-required with a handover"
            }
        };
        let problem = Problem::new("with \"none\", a task that succeeded would be taken again without end");
        self.refuse(Key::TagSuccess, problem.hint(hint));
    }

    fn request(&mut self, prompt: PromptUse) -> Option<Request> {
        let name = if self.settings.is_meant(Key::RequestName) {
            self.one(Key::RequestName, |text| Ok(RequestName::parse(text)?))
        } else {
            self.settings.default_to(Key::RequestName, [&self.identity.name]);
            let fault = |message| {
                let hint = "the agent's name is also that of its requests, unless --request-name is given";
                self.faults.push(Problem::new(message).hint(hint).at("name", &Origin::COMMAND_LINE));
            };
            RequestName::parse(&self.identity.name).map_err(fault).ok()
        };
        if let Some(tag) = name.as_ref().map(RequestName::tag) {
            self.settings.default_to(Key::TagName, [&tag]);
            if self.settings.text(Key::TagName).is_some_and(|given| given != tag) {
                self.refuse(Key::TagName, format!("the tag of a request agent follows from its requests: \"{tag}\""));
            }
        }
        self.settings.default_to(Key::RequestDone, ["processed"]);
        let done = self.one(Key::RequestDone, |text| not_blank(&collapse(text), "a word"));
        let handover = self.handover("previous");
        Some(Request { name: name?, done: done?, prompt, handover: handover? })
    }

    fn handover(&mut self, default: &str) -> Option<ByResult<Handover>> {
        let [success, failure] = [Key::AssignSuccess, Key::AssignFailure].map(|key| {
            self.settings.default_to(key, [default]);
            let rule = format!("\"none\", \"previous\" or {ASSIGNEE_RULE}");
            self.one(key, |text| Handover::parse(text).ok_or_else(|| Problem::invalid(text, &rule)))
        });
        Some(ByResult { success: success?, failure: failure? })
    }

    fn tag_values(&mut self, tag: &str) -> Option<ByResult<TagValue>> {
        let retries = self.settings.has(Key::TagRetry);
        if retries && self.settings.has(Key::TagFailure) {
            self.refuse(Key::TagRetry, format!("not allowed together with {}", Key::TagFailure));
        }
        self.settings.default_to(Key::TagSuccess, [tag]);
        self.settings.default_to(Key::TagFailure, [if retries { "none" } else { tag }]);
        let [success, failure] =
            [Key::TagSuccess, Key::TagFailure].map(|key| self.one(key, |text| tag_value(text, tag)));
        Some(ByResult { success: success?, failure: failure? })
    }
}

fn tag_name(text: &str) -> Result<String, Problem> {
    // `active` is reserved as a value only.
    let is_tag =
        |text: &str| text.strip_prefix(TAG_PREFIX).is_some_and(|word| word == "active" || TagValue::is_value(word));
    if is_tag(text) {
        return Ok(text.to_owned());
    }
    let problem = Problem::invalid(text, &format!("\"{TAG_PREFIX}\" and a word of {WORD_RULE}"));
    let guesses = [text.to_lowercase(), format!("{TAG_PREFIX}{}", text.to_lowercase())];
    Err(match guesses.into_iter().find(|guess| is_tag(guess)) {
        Some(guess) => problem.meant(&guess),
        None => problem,
    })
}

fn tag_value(text: &str, tag: &str) -> Result<TagValue, Problem> {
    match text.split_once(':') {
        None if text == "none" => Ok(TagValue::Untagged),
        None if text == tag => Ok(TagValue::Plain),
        Some((name, value)) if name == tag && TagValue::is_value(value) => Ok(TagValue::Value(value.to_owned())),
        Some((name, "active")) if name == tag => Err("the value \"active\" is reserved for claims".into()),
        Some((name, value)) if name == tag => Err(Problem::invalid(value, &format!("a value of {WORD_RULE}"))),
        _ => {
            let problem = Problem::invalid(text, &format!("\"{tag}\", \"{tag}:<value>\" or \"none\""));
            Err(problem.hint("with any other tag, the agent would take the task again").suggest(text, ["none"]))
        }
    }
}
