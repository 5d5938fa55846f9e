//! Whether a task's own header lets an agent take it. The queue, the claim and the dry run all ask here.

use std::fmt;

use crate::definition::{Definition, Work};
use crate::task::{Header, Lifecycle, State};

/// Why an agent leaves a task alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Obstacle<'a> {
    Status,
    Tagged(&'a str),
    AssignedTo(&'a str),
    Unassigned,
    LacksTag(&'a str),
    ExcludedTag(&'a str),
    NoRequest,
    /// A request waits while someone works on the task.
    InActivity(State),
    /// A request waits while another agent holds the task.
    HeldBy(&'a str),
}

/// The first thing in a header that keeps the agent off the task.
pub(super) fn obstacle<'a>(
    definition: &'a Definition,
    lifecycle: Lifecycle,
    header: &'a Header,
) -> Option<Obstacle<'a>> {
    let tag = &definition.agent.tag;
    if let Work::Request(_) = definition.work {
        if !header.has_tag_value(tag, "pending") {
            return Some(Obstacle::NoRequest);
        }
    } else if !header.state(lifecycle).is_some_and(|state| incoming(definition, lifecycle).any(|own| own == state)) {
        return Some(Obstacle::Status);
    } else if header.has_tag(tag) {
        return Some(Obstacle::Tagged(tag));
    }
    if let Work::Phase(phase) = &definition.work {
        match header.assignee() {
            "" if phase.assignment_required => return Some(Obstacle::Unassigned),
            who if !who.is_empty() && who != definition.assign_name => return Some(Obstacle::AssignedTo(who)),
            _ => {}
        }
    }
    if let Some(tag) = definition.required_tags.iter().find(|tag| !header.has_tag(tag)) {
        return Some(Obstacle::LacksTag(tag));
    }
    if let Some(tag) = definition.excluded_tags.iter().find(|tag| header.has_tag(tag)) {
        return Some(Obstacle::ExcludedTag(tag));
    }
    let Work::Request(_) = definition.work else { return None };
    let activity = header.state(lifecycle).filter(|state| lifecycle.is_activity(*state));
    let holder = || header.tags().find(|tag| tag.starts_with("ase-agent-") && tag.ends_with(":active"));
    activity.map(Obstacle::InActivity).or_else(|| holder().map(Obstacle::HeldBy))
}

/// The states that the agent takes tasks from, in the project's model.
pub(super) fn incoming(definition: &Definition, lifecycle: Lifecycle) -> impl Iterator<Item = State> {
    let states = match &definition.work {
        Work::Phase(phase) => &phase.incoming[..],
        Work::Unclaimed(unclaimed) => &unclaimed.incoming,
        Work::Request(_) => &[],
    };
    states.iter().map(move |state| lifecycle.adapt(*state))
}

/// The tasks that the agent looks for, in words.
pub(super) fn describe(definition: &Definition, lifecycle: Lifecycle) -> String {
    let states: indexmap::IndexSet<_> = incoming(definition, lifecycle).map(|state| format!("\"{state}\"")).collect();
    let (states, tag) = (Vec::from_iter(states).join(" or "), &definition.agent.tag);
    match &definition.work {
        Work::Phase(phase) => {
            let unassigned = if phase.assignment_required { "" } else { "unassigned or " };
            format!("{states} tasks without tag \"{tag}\" and {unassigned}assigned to \"{}\"", definition.assign_name)
        }
        Work::Unclaimed(_) => {
            format!("{states} tasks without tag \"{tag}\" (unclaimed, independent of their assignee and predecessors)")
        }
        Work::Request(_) => format!("tasks tagged with \"{tag}:pending\""),
    }
}

impl Obstacle<'_> {
    /// What the task waits for, if it is meant for this agent and only has to wait.
    pub(super) fn awaited(&self) -> Option<String> {
        match self {
            Self::InActivity(state) => Some(format!("its status \"{state}\" to change")),
            Self::HeldBy(tag) => Some(format!("its tag \"{tag}\" to be released")),
            _ => None,
        }
    }

    /// One word for the kind of obstacle, for programs.
    pub(super) fn cause(&self) -> &'static str {
        match self {
            Self::Status | Self::InActivity(_) => "state",
            Self::Tagged(_) | Self::LacksTag(_) | Self::ExcludedTag(_) | Self::HeldBy(_) => "tag",
            Self::AssignedTo(_) | Self::Unassigned => "assignee",
            Self::NoRequest => "request",
        }
    }
}

impl fmt::Display for Obstacle<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status => write!(formatter, "its status is no incoming state"),
            Self::Tagged(tag) => write!(formatter, "it already carries the tag \"{tag}\""),
            Self::AssignedTo(who) => write!(formatter, "it is assigned to \"{who}\""),
            Self::Unassigned => write!(formatter, "it is not assigned to the agent"),
            Self::LacksTag(tag) => write!(formatter, "it lacks the required tag \"{tag}\""),
            Self::ExcludedTag(tag) => write!(formatter, "it carries the excluded tag \"{tag}\""),
            Self::NoRequest => write!(formatter, "it has no pending request"),
            Self::InActivity(_) | Self::HeldBy(_) => {
                write!(formatter, "it waits for {}", self.awaited().unwrap_or_default())
            }
        }
    }
}
