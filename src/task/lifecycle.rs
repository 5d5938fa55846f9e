//! The three lifecycle models and their states.

use std::fmt;

use State::*;

/// A model: the states that the tasks of a project go through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Lifecycle {
    /// One phase, from `OPEN` to `CLOSED`.
    #[default]
    Solo,
    /// Planning and implementation.
    Team,
    /// Planning, implementation, qualification and integration.
    Enterprise,
}

macro_rules! states {
    ($($state:ident $name:literal),*) => {
        /// A state of at least one model.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum State {
            $(#[doc = concat!("`", $name, "`")] $state),*
        }

        impl State {
            /// The states of all models.
            pub const ALL: &[State] = &[$($state),*];

            /// The name in upper case.
            pub fn name(self) -> &'static str {
                match self {
                    $($state => $name),*
                }
            }
        }
    };
}

states!(
    Open "OPEN", Drafted "DRAFTED", Shelved "SHELVED", Planning "PLANNING", Planned "PLANNED", Stalled "STALLED",
    Implementing "IMPLEMENTING", Implemented "IMPLEMENTED", Declined "DECLINED", Qualifying "QUALIFYING",
    Qualified "QUALIFIED", Deferred "DEFERRED", Integrating "INTEGRATING", Integrated "INTEGRATED", Closed "CLOSED",
    Cancelled "CANCELLED"
);

impl State {
    /// The state of this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|state| state.name().eq_ignore_ascii_case(name.trim()))
    }
}

impl Lifecycle {
    /// All models.
    pub const ALL: [Self; 3] = [Self::Solo, Self::Team, Self::Enterprise];

    /// The model of exactly this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|model| model.name() == name)
    }

    /// The name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Solo => "solo",
            Self::Team => "team",
            Self::Enterprise => "enterprise",
        }
    }

    /// The states, in the order that "at or after" compares.
    #[rustfmt::skip]
    pub fn states(self) -> &'static [State] {
        match self {
            Self::Solo => &[Open, Shelved, Closed, Cancelled],
            Self::Team => &[Planning, Shelved, Implementing, Stalled, Implemented, Cancelled],
            Self::Enterprise => &[
                Drafted, Shelved, Planning, Planned, Stalled, Implementing, Implemented, Declined, Qualifying,
                Qualified, Deferred, Integrating, Integrated, Cancelled,
            ],
        }
    }

    /// What an absent or empty status means.
    pub fn initial(self) -> State {
        self.states()[0]
    }

    /// The state of this name, in any letter case, if the model has it.
    pub fn state(self, name: &str) -> Option<State> {
        State::named(name).filter(|state| self.states().contains(state))
    }

    /// Like [`state`](Self::state). The error lists the states.
    pub(crate) fn expect_state(self, name: &str) -> Result<State, String> {
        self.state(name).ok_or_else(|| {
            let states = self.states().iter().map(|state| state.name()).collect::<Vec<_>>().join(", ");
            format!(
                "status {:?} is not a state of the \"{self}\" task lifecycle model (expected one of: {states})",
                name.trim().to_uppercase()
            )
        })
    }

    /// The states that one step leads to.
    pub fn transitions(self, from: State) -> &'static [State] {
        match (self, from) {
            (Self::Solo, Open) => &[Shelved, Closed, Cancelled],
            (Self::Solo, Shelved) => &[Open, Cancelled],
            (Self::Team, Planning) => &[Shelved, Implementing, Cancelled],
            (Self::Team, Shelved) => &[Planning, Cancelled],
            (Self::Team, Implementing) => &[Planning, Stalled, Implemented, Cancelled],
            (Self::Team, Stalled) => &[Implementing, Cancelled],
            (Self::Enterprise, Drafted) => &[Shelved, Planning, Cancelled],
            (Self::Enterprise, Shelved) => &[Drafted, Cancelled],
            (Self::Enterprise, Planning) => &[Drafted, Shelved, Planned, Cancelled],
            (Self::Enterprise, Planned) => &[Stalled, Implementing, Cancelled],
            (Self::Enterprise, Stalled) => &[Planned, Cancelled],
            (Self::Enterprise, Implementing) => &[Drafted, Planned, Stalled, Implemented, Cancelled],
            (Self::Enterprise, Implemented) => &[Declined, Qualifying, Cancelled],
            (Self::Enterprise, Declined) => &[Implemented, Cancelled],
            (Self::Enterprise, Qualifying) => &[Drafted, Planned, Implemented, Declined, Qualified, Cancelled],
            (Self::Enterprise, Qualified) => &[Deferred, Integrating, Cancelled],
            (Self::Enterprise, Deferred) => &[Qualified, Cancelled],
            (Self::Enterprise, Integrating) => &[Drafted, Planned, Qualified, Deferred, Integrated, Cancelled],
            _ => &[],
        }
    }

    /// Judges a change between two statuses in upper case, which need not be states of the model.
    pub(crate) fn check_change(self, from: &str, to: &str) -> Result<(), String> {
        if from == to {
            return Ok(());
        }
        let target = self.expect_state(to)?;
        if self.state(from).is_none_or(|origin| self.reaches(origin, target)) {
            return Ok(());
        }
        Err(format!("status \"{to}\" is not reachable from status \"{from}\" in the \"{self}\" task lifecycle model"))
    }

    /// What a state of this model becomes when the project switches to another. Finished stays finished.
    pub(crate) fn convert(self, state: State, to: Self) -> State {
        to.adapt(if self.is_finished(state) && state != Cancelled { Closed } else { state })
    }

    /// Whether there is no way out of the state.
    pub fn is_finished(self, state: State) -> bool {
        self.states().iter().rev().take(2).any(|last| *last == state)
    }

    /// Whether someone works on a task in this state, so that requests wait.
    pub fn is_activity(self, state: State) -> bool {
        match self {
            Self::Solo => false,
            Self::Team => state == Implementing,
            Self::Enterprise => matches!(state, Planning | Implementing | Qualifying | Integrating),
        }
    }

    /// Whether transitions lead from one state to the other. In each model, every unfinished state reaches all.
    pub fn reaches(self, from: State, to: State) -> bool {
        from == to || (self.states().contains(&to) && !self.is_finished(from))
    }

    /// Whether `state` is `gate` or follows it in the model's order.
    pub fn is_at_or_after(self, state: State, gate: State) -> bool {
        self.states().iter().skip_while(|earlier| **earlier != gate).any(|later| *later == state)
    }

    /// The state of this model that comes closest to a state of any model.
    pub fn adapt(self, state: State) -> State {
        match (self, state) {
            _ if self.states().contains(&state) => state,
            (Self::Team, Declined) => Implementing,
            (_, Implemented | Qualifying | Qualified | Deferred | Integrating | Integrated | Closed) => match self {
                Self::Solo => Closed,
                Self::Team => Implemented,
                Self::Enterprise => Integrated,
            },
            _ => self.initial(),
        }
    }
}

impl std::str::FromStr for Lifecycle {
    type Err = String;

    /// Takes a name in any letter case.
    fn from_str(name: &str) -> Result<Self, String> {
        Self::named(&name.trim().to_ascii_lowercase())
            .ok_or_else(|| format!("{name:?} is no task lifecycle model (expected solo, team or enterprise)"))
    }
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl fmt::Display for Lifecycle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
