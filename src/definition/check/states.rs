//! The rules for states and lifecycle models.

use indexmap::IndexMap;

use super::super::fault::Problem;
use super::super::options::Key;
use super::super::{ByResult, Origin, Target};
use super::{Checker, Manner, distinct, judging};
use crate::task::{Lifecycle, State};

/// The states of an agent that claims tasks.
pub(super) struct States {
    pub(super) incoming: Vec<State>,
    pub(super) activity: State,
    pub(super) target: ByResult<Target>,
    pub(super) phase: State,
    pub(super) passed: State,
    pub(super) verdict_targets: IndexMap<String, State>,
}

/// A state, and where it was given.
struct Mention {
    key: Key,
    state: State,
    origin: Origin,
}

impl Checker<'_> {
    /// The incoming states. It is a fault if there is none.
    pub(super) fn incoming(&mut self) -> Vec<State> {
        if let Some(setting) = self.settings.0.get_mut(&Key::StateIncoming) {
            setting.values.retain(|given| !given.text.trim().is_empty());
        }
        if !self.settings.is_meant(Key::StateIncoming) {
            let problem = Problem::new("is required for \"--type\" phase");
            self.refuse(Key::StateIncoming, problem.hint("name the state of the tasks to take, such as OPEN"));
        }
        distinct(self.many(Key::StateIncoming, state))
    }

    pub(super) fn states(&mut self) -> Option<States> {
        let incoming = self.incoming();
        if incoming.len() > 1 && !self.settings.is_meant(Key::StateActivity) {
            let problem = format!("several states need {} or {}", Key::StateActivity, Key::Unclaimed);
            self.refuse(Key::StateIncoming, problem);
        }
        for key in [Key::StateActivity, Key::StateSuccess, Key::StateFailure] {
            self.settings.default_to(key, incoming.first());
        }
        let activity = self.one(Key::StateActivity, state);
        let (success, failure) = (self.one(Key::StateSuccess, target), self.one(Key::StateFailure, target));
        let succeeded = if let Some(Target::State(state)) = success { Some(state) } else { activity };
        self.settings.default_to(Key::StatePhase, succeeded);
        let phase = self.one(Key::StatePhase, state);
        self.settings.default_to(Key::StatePassed, phase);
        let passed = self.one(Key::StatePassed, state);
        let verdict_targets = self.many(Key::StateVerdict, verdict_target).into_iter().collect();
        let target = ByResult { success: success?, failure: failure? };
        let states = States { incoming, activity: activity?, target, phase: phase?, passed: passed?, verdict_targets };
        Some(states).filter(|states| !states.incoming.is_empty())
    }

    /// The models that the agent runs under. Each has all its states, and leads from one to the next.
    pub(super) fn lifecycles(&mut self, activity: Option<State>) -> Vec<Lifecycle> {
        let mentions = if self.manner == Manner::Claiming { self.mentions() } else { Vec::new() };
        let mut fitting = Lifecycle::ALL.to_vec();
        match self.settings.0.get(&Key::Lifecycle) {
            Some(setting) if setting.values.is_empty() && !setting.spoiled => {
                self.refuse(Key::Lifecycle, "needs at least one model");
            }
            Some(_) => {}
            None => mentions.iter().for_each(|mention| self.narrow(&mut fitting, mention)),
        }
        let is_given = self.settings.0.contains_key(&Key::Lifecycle);
        self.settings.default_to(Key::Lifecycle, fitting);
        let parse = |text: &str| Problem::choose("model", text, Lifecycle::ALL, Lifecycle::name);
        let models = distinct(self.many(Key::Lifecycle, parse));

        for Mention { key, state, origin } in mentions {
            let problem = match models.iter().find(|model| !model.states().contains(&state)) {
                Some(_) if !is_given => None,
                Some(model) => {
                    let problem = Problem::new(format!("{state} is no state of the lifecycle model \"{model}\""));
                    Some(problem.hint(format!("its states are: {}", list(model.states()))))
                }
                None => activity.and_then(|activity| unreachable(&models, key, state, activity)),
            };
            problem.into_iter().for_each(|problem| self.refuse_value(key, &origin, problem));
        }
        models
    }

    /// Keeps the models that have this state too, unless that would leave none.
    fn narrow(&mut self, models: &mut Vec<Lifecycle>, Mention { key, state, origin }: &Mention) {
        let has_state = |model: &Lifecycle| model.states().contains(state);
        if models.iter().any(has_state) {
            return models.retain(has_state);
        }
        let problem = Problem::new(format!("no lifecycle model has {state} together with the other states"));
        self.refuse_value(*key, origin, problem.hint(format!("the states before it fit: {}", list(models))));
    }

    fn mentions(&self) -> Vec<Mention> {
        let values =
            Key::of_group("state").flat_map(|(_, key)| self.settings.values(key).iter().map(move |given| (key, given)));
        let mentions = values.filter_map(|(key, given)| {
            let state = State::named(given.text.rsplit('=').next()?)?;
            Some(Mention { key, state, origin: given.origin.clone() })
        });
        mentions.collect()
    }
}

/// A task goes from an incoming state to the activity state, and from there back or on to a target.
fn unreachable(models: &[Lifecycle], key: Key, state: State, activity: State) -> Option<Problem> {
    let moves: &[_] = match key {
        Key::StateIncoming => &[(state, activity), (activity, state)],
        Key::StateSuccess | Key::StateFailure | Key::StateVerdict => &[(activity, state)],
        _ => &[],
    };
    let mut ways = models.iter().flat_map(|model| moves.iter().map(move |(from, to)| (model, from, to)));
    let (model, from, to) =
        ways.find(|(model, from, to)| model.states().contains(to) && !model.reaches(**from, **to))?;
    let problem = Problem::new(format!("{to} cannot be reached from {from} in the lifecycle model \"{model}\""));
    let remedy = if models.len() > 1 { "; --lifecycle can leave that model out" } else { "" };
    Some(problem.hint(format!("{from} is a finished state there{remedy}")))
}

fn state(text: &str) -> Result<State, Problem> {
    State::named(text).ok_or_else(|| match is_previous(text) {
        true => format!("\"previous\" is allowed only in {} and {}", Key::StateSuccess, Key::StateFailure).into(),
        false => Problem::unknown("state", text, State::ALL.iter().map(|state| state.name())),
    })
}

fn target(text: &str) -> Result<Target, Problem> {
    if is_previous(text) { Ok(Target::Previous) } else { state(text).map(Target::State) }
}

fn is_previous(text: &str) -> bool {
    text.trim().eq_ignore_ascii_case("previous")
}

pub(super) fn verdict_target(text: &str) -> Result<(String, State), Problem> {
    let tidy = text.to_uppercase().replace(char::is_whitespace, "");
    match text.split_once('=') {
        Some((verdict, target)) if text == tidy => Ok((judging::verdict(verdict)?, state(target)?)),
        Some(_) => Err(Problem::invalid(text, "<VERDICT>=<STATE> in upper case").meant(&tidy)),
        None => Err(Problem::invalid(text, "<VERDICT>=<STATE> in upper case")),
    }
}

fn list(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
