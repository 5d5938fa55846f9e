//! The table of options. The flags, the keys of files, the help, the schema and the reference page all come from it.

use std::fmt;

use super::Criterion;
use crate::task::{Lifecycle, State};
use crate::workdir::WorkdirKind;

/// The groups whose options a file can also nest: `state: { incoming: X }` is `state-incoming: X`.
pub(crate) const GROUPS: [&str; 10] =
    ["state", "tag", "assign", "request", "prompt", "prepare", "success", "verdict", "attach", "finish"];

/// The options of this group are the fields of one entry of the list `followup`.
pub(super) const FOLLOWUP: &str = "followup";

/// The keys of a file that hold more than an option can.
pub(super) const SECTIONS: [(&str, &str); 6] = [
    ("definition", "The definition to extend: a file, relative to this one, or builtin:<kind>[-<mode>]"),
    ("params", "The agent's own parameters, which --params sets"),
    (FOLLOWUP, "Further prompts to run after the main one, in the same job"),
    ("agents", "Sub-agents that the tool can delegate to"),
    ("skills", "Skills that the tool can use, written inline"),
    ("hooks", "Functions that steer the agent; TypeScript and JavaScript only"),
];

/// One row of the table.
#[derive(Debug)]
pub(super) struct OptionSpec {
    /// The flag without its dashes, and the flat key of a file.
    pub(super) name: &'static str,
    pub(super) shape: Shape,
    pub(super) scope: Scope,
    pub(super) help: &'static str,
    /// The default, in words. Empty if there is none.
    pub(super) default: &'static str,
}

/// How many values an option takes, and what they are called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Flag,
    One(&'static str),
    Many(&'static str),
}

/// The agents that can have an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    Any,
    Phase,
    /// Phase agents that are not unclaimed.
    Claiming,
    /// Those, and request agents.
    Assigning,
    Request,
}

macro_rules! options {
    ($($key:ident $name:literal $shape:expr, $scope:ident, $default:literal, $help:literal;)*) => {
        /// Names a row of the table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum Key { $($key),* }

        impl Key {
            pub(super) const ALL: &[Key] = &[$(Key::$key),*];

            pub(super) fn spec(self) -> &'static OptionSpec {
                use Shape::*;
                match self {
                    $(Key::$key => {
                        &OptionSpec { name: $name, shape: $shape, scope: Scope::$scope, help: $help, default: $default }
                    })*
                }
            }
        }
    };
}

options! {
    Title "title" One("text"), Any, "",
        "One line for task boards, of at most 80 characters";
    Description "description" One("text"), Any, "",
        "A few lines for task boards, of at most 600 characters";
    Type "type" One("type"), Any, "phase",
        "Whether the agent takes tasks by their status or works off the requests attached to them";
    Workdir "workdir" One("kind"), Any, "project",
        "Where a job works";
    Lifecycle "lifecycle" Many("model"), Any, "each that has all the given states",
        "A lifecycle model that the agent may run under";
    Serial "serial" Flag, Any, "",
        "Run one job at a time, whatever --parallel says";
    Unclaimed "unclaimed" Flag, Phase, "",
        "Work on tasks without claiming them, and change only their tag";
    Model "model" One("model"), Any, "the tool's own",
        "The tool's model, or one for each Effort, as in \"XS=small,*=large\"";
    Params "params" Many("name=value"), Any, "",
        "The value of a parameter that the definition declares";

    StateIncoming "state-incoming" Many("state"), Phase, "",
        "The state of the tasks to take. Required; several need --state-activity or --unclaimed";
    StateActivity "state-activity" One("state"), Claiming, "the incoming state",
        "The state of a task while its job runs";
    StateSuccess "state-success" One("state"), Claiming, "the first incoming state",
        "The state after a success, or \"previous\" for the one that the task came from";
    StateFailure "state-failure" One("state"), Claiming, "the first incoming state",
        "The state after a failure, or \"previous\"";
    StatePhase "state-phase" One("state"), Claiming, "the success state; for \"previous\", the activity state",
        "The state that shows the phase as done when the tool itself moves the task there";
    StatePassed "state-passed" One("state"), Claiming, "the phase state",
        "The first state in which a task no longer holds up its successors";
    StateVerdict "state-verdict" Many("VERDICT=STATE"), Claiming, "",
        "The state after a success with this verdict";

    TagName "tag-name" One("tag"), Any, "ase-agent-<name>",
        "The agent's tag, ase-agent-<word>. A task that has it is not taken again";
    TagSuccess "tag-success" One("tag"), Phase, "the agent's tag",
        "The tag after a success: the agent's tag, that tag with \":<value>\", or \"none\"";
    TagFailure "tag-failure" One("tag"), Phase, "the agent's tag",
        "The tag after a failure, in the same forms";
    TagRequire "tag-require" Many("tag"), Any, "",
        "Take only tasks that have this tag";
    TagExclude "tag-exclude" Many("tag"), Any, "",
        "Take no task that has this tag";
    TagRetry "tag-retry" Flag, Phase, "",
        "Leave a failed task untagged, and try it again after a delay that grows from a minute to an hour";

    AssignName "assign-name" One("who"), Any, "the agent's name",
        "The assignee that the agent acts as";
    AssignRequired "assign-required" Flag, Claiming, "",
        "Take only tasks that are assigned to the agent, and no unassigned ones";
    AssignSuccess "assign-success" One("who"), Assigning, "none; for requests, previous",
        "Who gets the task after a success: a name, \"none\" or \"previous\"";
    AssignFailure "assign-failure" One("who"), Assigning, "none; for requests, previous",
        "Who gets the task after a failure: a name, \"none\" or \"previous\"";

    RequestName "request-name" One("name"), Request, "the agent's name",
        "The name of the requests to work off";
    RequestDone "request-done" One("word"), Request, "processed",
        "What the log calls a task whose request is done";

    PromptSkill "prompt-skill" One("name"), Any, "",
        "The skill to invoke, as <skill> or <plugin>:<skill>";
    PromptArgs "prompt-args" One("template"), Any, "{id}; for requests, {id}: {prompt}",
        "The arguments of that skill";
    PromptText "prompt-text" One("template"), Any, "",
        "The prompt itself, in place of a skill";
    PromptFile "prompt-file" One("file"), Any, "",
        "A file that holds the template of the prompt";

    FollowupSkill "followup-skill" One("name"), Any, "",
        "A follow-up that invokes this skill";
    FollowupText "followup-text" One("template"), Any, "",
        "A follow-up with this prompt";
    FollowupFile "followup-file" One("file"), Any, "",
        "A follow-up whose template is in this file";
    FollowupArgs "followup-args" One("template"), Any, "",
        "The arguments of the follow-up's skill";
    FollowupSession "followup-session" One("session"), Any, "fresh",
        "Whether the follow-up starts a conversation or continues the one before it";
    FollowupWhen "followup-when" Many("template"), Any, "",
        "Skip the follow-up if this renders as nothing or as \"false\"";

    PrepareRun "prepare-run" Many("command"), Any, "",
        "A shell command to run in the working directory before the prompt. If it fails, the job fails";

    SuccessCriterion "success-criterion" Many("criterion"), Any, "exit, clean; for requests, clean, changed",
        "Something that must hold for a job to succeed";
    SuccessMatch "success-match" Many("regex"), Any, "",
        "A JavaScript regular expression that some line of the output must match";

    VerdictLabel "verdict-label" One("label"), Any, "",
        "The text in the output that comes before the verdict, an upper-case word";
    VerdictAllow "verdict-allow" Many("VERDICT"), Any, "those of --state-verdict, else any",
        "A word that counts as a verdict";

    AttachOutput "attach-output" One("kind"), Any, "",
        "Keep the tool's output in the task, as an attachment of this kind";
    AttachExpect "attach-expect" One("spec"), Any, "",
        "The attachment that the criterion \"attachment\" looks for, as <kind> or <mime>;<kind>";
    AttachSkip "attach-skip" One("spec"), Phase, "",
        "Take no task that has such an attachment";
    AttachChangeset "attach-changeset" One("kind"), Any, "",
        "Keep the diff of the work in the task, as an attachment of this kind. Needs the workdir changeset or target";

    FinishCommit "finish-commit" Flag, Any, "",
        "Commit the work to a branch changeset and publish it. Needs the workdir changeset";
    FinishSuccess "finish-success" One("command"), Any, "",
        "A shell command to run after a success. If it fails, the job fails";
    FinishFailure "finish-failure" One("command"), Any, "",
        "A shell command to run after a failure";
}

pub(super) const TYPES: [&str; 2] = ["phase", "request"];
pub(super) const SESSIONS: [&str; 2] = ["fresh", "resume"];

impl Key {
    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|key| key.name() == name)
    }

    pub(super) fn name(self) -> &'static str {
        self.spec().name
    }

    /// Its group, and its name within that group.
    pub(super) fn nested(self) -> Option<(&'static str, &'static str)> {
        self.name().split_once('-')
    }

    /// The options of a group, each with its name within it.
    pub(super) fn of_group(group: &str) -> impl Iterator<Item = (&'static str, Key)> + Clone {
        Self::ALL.iter().filter_map(move |key| Some((key.nested().filter(|(own, _)| *own == group)?.1, *key)))
    }

    pub(super) fn is_followup(self) -> bool {
        self.nested().is_some_and(|(group, _)| group == FOLLOWUP)
    }

    /// The options that are keys at the top of a file.
    pub(super) fn flat() -> impl Iterator<Item = Key> + Clone {
        Self::ALL.iter().copied().filter(|key| *key != Self::Params && !key.is_followup())
    }

    pub(super) fn short(self) -> Option<char> {
        (self == Self::Model).then_some('M')
    }

    /// The heading under which the help and the reference list it.
    pub(super) fn heading(self) -> String {
        match self.nested() {
            None => "Definition".to_owned(),
            Some((FOLLOWUP, _)) => "Follow-up".to_owned(),
            Some((group, _)) => group[..1].to_uppercase() + &group[1..],
        }
    }

    /// All its values, if there is a fixed set.
    pub(super) fn choices(self) -> Vec<&'static str> {
        match self {
            Self::Type => TYPES.into(),
            Self::Workdir => WorkdirKind::ALL.map(WorkdirKind::name).into(),
            Self::Lifecycle => Lifecycle::ALL.map(Lifecycle::name).into(),
            Self::SuccessCriterion => Criterion::ALL.map(Criterion::name).into(),
            Self::FollowupSession => SESSIONS.into(),
            _ => Vec::new(),
        }
    }

    /// The states that it takes, in any letter case.
    pub(super) fn states(self) -> Vec<&'static str> {
        let states = State::ALL.iter().map(|state| state.name());
        match self {
            Self::StateSuccess | Self::StateFailure => states.chain(["previous"]).collect(),
            Self::StateIncoming | Self::StateActivity | Self::StatePhase | Self::StatePassed => states.collect(),
            _ => Vec::new(),
        }
    }

    /// The inherited options that it displaces.
    pub(super) fn alternatives(self) -> &'static [Key] {
        match self {
            Self::PromptSkill => &[Self::PromptText, Self::PromptFile],
            Self::PromptText => &[Self::PromptSkill, Self::PromptArgs, Self::PromptFile],
            Self::PromptFile => &[Self::PromptSkill, Self::PromptArgs, Self::PromptText],
            Self::TagRetry => &[Self::TagFailure],
            Self::TagFailure => &[Self::TagRetry],
            _ => &[],
        }
    }
}

/// The flag in quotes, as messages cite it.
impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "\"--{}\"", self.name())
    }
}

impl OptionSpec {
    /// What restricts the option, and its default: the part of the help that follows from the other columns.
    pub(super) fn notes(&self) -> Vec<String> {
        let scope = match self.scope {
            Scope::Any => None,
            Scope::Phase => Some("phase only"),
            Scope::Claiming => Some("phase only, not unclaimed"),
            Scope::Assigning => Some("not unclaimed"),
            Scope::Request => Some("request only"),
        };
        let repeatable = matches!(self.shape, Shape::Many(_)).then_some("repeatable");
        let default = (!self.default.is_empty()).then(|| format!("default: {}", self.default));
        scope.into_iter().chain(repeatable).map(str::to_owned).chain(default).collect()
    }
}
