//! Choosing a tool, and why a choice can be refused.

use std::fmt;
use std::str::FromStr;

use super::{Finding, SkillSpec, SubagentDefinition};
use crate::Environment;

/// The budget of an invocation, in US dollars, if none is given.
const DEFAULT_BUDGET: f64 = 20.0;

/// What [`open`](super::open) needs.
#[derive(Clone, Debug, Default)]
pub struct ToolOptions {
    /// The program.
    pub choice: ToolChoice,
    /// What one invocation may cost.
    pub budget: Budget,
    /// The definition's `agents`.
    pub subagents: Vec<SubagentDefinition>,
    /// The definition's `skills`.
    pub skills: Vec<SkillSpec>,
    /// The program's variables. `PATH` finds it, and `TMPDIR` takes the files of sub-agents and skills.
    pub environment: Environment,
    /// Whether a missing program is an error. A dry run needs none.
    pub must_exist: bool,
}

/// The program that does the work.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ToolChoice {
    /// Claude Code.
    #[default]
    Claude,
    /// OpenAI's Codex CLI.
    Codex,
    /// GitHub's Copilot CLI.
    Copilot,
    /// A shell command that reads the prompt on its standard input and prints plain text.
    Command(String),
}

/// What one invocation may cost. It is read from `none`, or from digits with an optional fraction.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Budget {
    /// 20 US dollars with claude and copilot. The others get no limit.
    #[default]
    Unset,
    /// No limit.
    Unlimited,
    /// This many US dollars.
    Usd(f64),
}

/// Why there is no tool.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ToolError {
    /// The name is not that of a tool.
    #[error("unknown tool {0:?}: expected claude, codex or copilot")]
    UnknownTool(String),
    /// The program is not installed.
    #[error("agent tool \"{0}\" not found in $PATH: install it, or choose another with --tool or --tool-command")]
    NotFound(String),
    /// The command is blank.
    #[error("--tool-command is empty")]
    EmptyCommand,
    /// The text is no budget.
    #[error("invalid budget {0:?}: expected US dollars, such as 5 or 2.50, or \"none\"")]
    InvalidBudget(String),
    /// codex was given a budget.
    #[error("--budget cannot be used with codex, which has no spending limit")]
    BudgetUnsupported,
    /// copilot was given less than its smallest limit.
    #[error("--budget {0} is too low for copilot, whose smallest limit is 0.30 (30 credits)")]
    BudgetTooLow(f64),
    /// Sub-agents or skills are invalid, or ask for a restriction that the tool cannot enforce.
    #[error("{}", .0.iter().map(Finding::to_string).collect::<Vec<_>>().join("\n"))]
    Refused(Vec<Finding>),
}

impl ToolChoice {
    /// `claude`, `codex`, `copilot` or `command`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Copilot => "copilot",
            Self::Command(_) => "command",
        }
    }
}

impl FromStr for ToolChoice {
    type Err = ToolError;

    fn from_str(text: &str) -> Result<Self, ToolError> {
        let mut named = [Self::Claude, Self::Codex, Self::Copilot].into_iter();
        named
            .find(|tool| tool.name().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| ToolError::UnknownTool(text.into()))
    }
}

impl Budget {
    /// What this comes to with a tool: never [`Unset`](Self::Unset), and never zero dollars.
    pub fn with(self, tool: &ToolChoice) -> Self {
        match (self, tool) {
            (Self::Unset, ToolChoice::Claude | ToolChoice::Copilot) => Self::Usd(DEFAULT_BUDGET),
            (Self::Usd(usd), _) if usd > 0.0 => self,
            _ => Self::Unlimited,
        }
    }

    pub(super) fn usd(self) -> Option<f64> {
        if let Self::Usd(usd) = self { Some(usd) } else { None }
    }
}

impl FromStr for Budget {
    type Err = ToolError;

    fn from_str(text: &str) -> Result<Self, ToolError> {
        let typed = text.trim();
        if typed.eq_ignore_ascii_case("none") {
            return Ok(Self::Unlimited);
        }
        let digit = |c: char| c.is_ascii_digit();
        let plain = typed.splitn(2, '.').all(|part| crate::text::is_word(part, digit, digit));
        match typed.parse::<f64>() {
            Ok(usd) if plain && usd.is_finite() => Ok(if usd > 0.0 { Self::Usd(usd) } else { Self::Unlimited }),
            _ => Err(ToolError::InvalidBudget(text.to_owned())),
        }
    }
}

/// `$20` or `none`.
impl fmt::Display for Budget {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unset => formatter.write_str("default"),
            Self::Unlimited => formatter.write_str("none"),
            Self::Usd(usd) => write!(formatter, "${usd}"),
        }
    }
}
