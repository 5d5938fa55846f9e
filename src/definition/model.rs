//! The checked definition that the engine runs. One that exists is valid.

use std::path::PathBuf;

use indexmap::IndexMap;

use super::structured::Places;
use super::{Fault, Followup, ModelChoice, PromptTemplate, Resolved};
use crate::hooks::{AgentInfo, ContextOptions, HookSet, TagValue};
use crate::task::request::{RequestName, Stage};
use crate::task::{AttachmentSpec, Lifecycle, State};
use crate::tool::{Finding, SkillSpec, SubagentDefinition};
use crate::workdir::WorkdirKind;

/// All that decides what an agent does, with defaults filled in and every rule checked.
#[derive(Clone, Debug)]
pub struct Definition {
    pub(crate) agent: AgentInfo,
    /// The kind of a built-in agent, else the assign name. It ends the names of temporary worktrees.
    pub(crate) role: String,
    /// The folder of its run records.
    pub(crate) runs_folder: String,
    pub(crate) title: String,
    pub(crate) description: String,
    pub(crate) work: Work,
    pub(crate) workdir: WorkdirKind,
    /// The models that it runs under.
    pub(crate) lifecycles: Vec<Lifecycle>,
    pub(crate) serial: bool,
    pub(crate) assign_name: String,
    pub(crate) required_tags: Vec<String>,
    pub(crate) excluded_tags: Vec<String>,
    pub(crate) params: IndexMap<String, String>,
    pub(crate) prepare_commands: Vec<String>,
    pub(crate) prompt: PromptTemplate,
    pub(crate) followups: Vec<Followup>,
    pub(crate) model: ModelChoice,
    pub(crate) subagents: Vec<SubagentDefinition>,
    pub(crate) skills: Vec<SkillSpec>,
    pub(crate) criteria: Vec<Criterion>,
    pub(crate) matches: Vec<Pattern>,
    pub(crate) verdict_label: Option<String>,
    /// Empty if any word will do.
    pub(crate) allowed_verdicts: Vec<String>,
    pub(crate) attach_output: Option<String>,
    pub(crate) attach_expect: Option<AttachmentSpec>,
    pub(crate) attach_skip: Option<AttachmentSpec>,
    pub(crate) attach_changeset: Option<String>,
    pub(crate) finish_commit: bool,
    pub(crate) finish_command: ByResult<Option<String>>,
    pub(crate) hooks: HookSet,
    pub(crate) files: Vec<PathBuf>,
    pub(super) resolved: Vec<Resolved>,
    pub(super) warnings: Vec<String>,
    pub(super) places: Places,
}

/// How tasks are selected, claimed and settled.
#[derive(Clone, Debug)]
pub(crate) enum Work {
    Phase(Phase),
    Unclaimed(Unclaimed),
    Request(Request),
}

/// Tasks are claimed by their status and moved on.
#[derive(Clone, Debug)]
pub(crate) struct Phase {
    /// Not empty.
    pub(crate) incoming: Vec<State>,
    pub(crate) activity: State,
    pub(crate) target: ByResult<Target>,
    pub(crate) phase: State,
    pub(crate) passed: State,
    pub(crate) verdict_targets: IndexMap<String, State>,
    pub(crate) tag: ByResult<TagValue>,
    pub(crate) assignment_required: bool,
    pub(crate) handover: ByResult<Handover>,
}

/// Tasks are selected by their status, and only ever tagged.
#[derive(Clone, Debug)]
pub(crate) struct Unclaimed {
    /// Not yet adapted to the project's model.
    pub(crate) incoming: Vec<State>,
    pub(crate) tag: ByResult<TagValue>,
}

/// The requests attached to tasks are processed.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) name: RequestName,
    /// The word for a processed task in the log.
    pub(crate) done: String,
    pub(crate) prompt: PromptUse,
    pub(crate) handover: ByResult<Handover>,
}

/// What a request agent makes of the prompt of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PromptUse {
    Ignored,
    Optional,
    Required,
}

/// One value for a job that succeeded, and one for a job that failed.
#[derive(Clone, Debug, Default)]
pub(crate) struct ByResult<T> {
    pub(crate) success: T,
    pub(crate) failure: T,
}

/// The state that a settled task goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    State(State),
    /// The one that it was claimed from.
    Previous,
}

/// Who a settled task is assigned to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Handover {
    Nobody,
    /// Its assignee before the claim.
    Previous,
    To(String),
}

/// Something that must hold for a job to succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Criterion {
    Exit,
    Clean,
    Changed,
    Verdict,
    Attachment,
    Status,
}

/// A JavaScript regular expression.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub(crate) source: String,
    pub(crate) regex: regress::Regex,
}

impl Definition {
    /// The options of a context for its hooks under a model: in the current directory, with no environment variables.
    pub fn context(&self, lifecycle: Lifecycle) -> ContextOptions {
        let request_kinds = match &self.work {
            Work::Request(work) => {
                [Stage::Waiting, Stage::Running, Stage::Failed].map(|stage| work.name.kind(stage)).into()
            }
            _ => Vec::new(),
        };
        ContextOptions {
            agent: self.agent.clone(),
            params: self.params.clone(),
            request_kinds,
            lifecycle,
            flows: Default::default(),
            dir: ".".into(),
            environment: Default::default(),
            limit: ContextOptions::DEFAULT_LIMIT,
            dry_run: false,
        }
    }

    /// Who the agent is.
    pub fn agent(&self) -> &AgentInfo {
        &self.agent
    }

    /// One line on what it does, or empty.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// A few lines on what it does, or empty.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The lifecycle models that it runs under.
    pub fn lifecycles(&self) -> &[Lifecycle] {
        &self.lifecycles
    }

    /// Where its jobs work.
    pub fn workdir(&self) -> WorkdirKind {
        self.workdir
    }

    /// Whether it runs only one job at a time.
    pub fn is_serial(&self) -> bool {
        self.serial
    }

    /// The values of its parameters.
    pub fn params(&self) -> &IndexMap<String, String> {
        &self.params
    }

    /// The hooks of all its layers.
    pub fn hooks(&self) -> &HookSet {
        &self.hooks
    }

    /// The sub-agents to hand to the tool.
    pub fn subagents(&self) -> &[SubagentDefinition] {
        &self.subagents
    }

    /// The skills to hand to the tool.
    pub fn skills(&self) -> &[SkillSpec] {
        &self.skills
    }

    /// Every file that it was made from: definitions, their imports and prompt files.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Every value that is in force, and where it came from.
    pub fn resolved(&self) -> &[Resolved] {
        &self.resolved
    }

    /// What it says that has no effect. Its author should be told.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Places what [`tool::open`](crate::tool::open) has found in its sub-agents and skills in their files.
    pub fn locate(&self, findings: Vec<Finding>) -> Vec<Fault> {
        findings.into_iter().map(|finding| self.places.locate(finding)).collect()
    }
}

impl<T> ByResult<T> {
    pub(crate) fn of(&self, success: bool) -> &T {
        if success { &self.success } else { &self.failure }
    }
}

impl Handover {
    /// Reads `none`, `previous` or a name.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        match text {
            "none" => Some(Self::Nobody),
            "previous" => Some(Self::Previous),
            name => is_assignee(name).then(|| Self::To(name.to_owned())),
        }
    }
}

impl Criterion {
    pub(crate) const ALL: [Self; 6] =
        [Self::Exit, Self::Clean, Self::Changed, Self::Verdict, Self::Attachment, Self::Status];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Exit => "exit",
            Self::Clean => "clean",
            Self::Changed => "changed",
            Self::Verdict => "verdict",
            Self::Attachment => "attachment",
            Self::Status => "status",
        }
    }
}

/// Whether an agent can have this name as an assignee.
pub(crate) fn is_assignee(name: &str) -> bool {
    crate::text::is_word(name, |c| c.is_ascii_alphanumeric(), |c| c.is_ascii_alphanumeric() || "_.@-".contains(c))
}

/// Whether the text is an upper-case word that is no reserved value of a tag.
pub(crate) fn is_verdict(word: &str) -> bool {
    !matches!(word, "" | "ACTIVE" | "FAILED") && word.bytes().all(|byte| byte.is_ascii_uppercase())
}

/// The folder for the run records of a built-in agent.
pub(crate) fn runs_folder_of_kind(kind: &str) -> String {
    format!("agent-{kind}")
}

/// The folder for those of any other agent: `agent-tag-<word>` for the tag `ase-agent-<word>`.
pub(crate) fn runs_folder_of_tag(tag: &str) -> String {
    tag.replacen("ase-agent-", "agent-tag-", 1)
}
