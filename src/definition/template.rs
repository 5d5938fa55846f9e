//! Templates: text with placeholders and conditionals, parsed once and rendered for each job.

use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexMap;

use super::fault::Problem;
use super::{PromptUse, params};
use crate::hooks::Job;
use crate::task::{FlowDefaults, FlowKey, InvalidFlow, Summary};
use crate::text::{collapse, is_word, shorten};

/// A template whose syntax is right.
#[derive(Clone, Debug, Default)]
pub(crate) struct Template(Arc<[Part]>);

/// What the placeholders of a template stand for in one job.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TemplateValues<'a> {
    /// The task as it was before the claim.
    pub(crate) task: &'a Summary,
    pub(crate) flows: &'a FlowDefaults,
    pub(crate) params: &'a IndexMap<String, String>,
    pub(crate) job: &'a Job,
}

/// A fault in a template.
#[derive(Debug)]
pub(super) struct TemplateError {
    /// Where in the template, in bytes.
    pub(super) bytes: std::ops::Range<usize>,
    pub(super) problem: Problem,
}

/// What the definition offers to its templates.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) params: &'a IndexMap<String, String>,
    pub(super) has_request: bool,
}

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Value(Placeholder),
    Conditional { subject: Placeholder, equals: Option<String>, body: Template },
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Placeholder {
    Id,
    Title,
    Prompt,
    Flow(FlowKey),
    FlowType(FlowKey),
    FlowName(FlowKey),
    Workdir,
    SourceDir,
    ChangesetWorktree,
    Key(String),
    Param(String),
}

const PLACEHOLDERS: [(&str, Placeholder); 15] = [
    ("id", Placeholder::Id),
    ("title", Placeholder::Title),
    ("prompt", Placeholder::Prompt),
    ("source", Placeholder::Flow(FlowKey::Source)),
    ("source-type", Placeholder::FlowType(FlowKey::Source)),
    ("source-name", Placeholder::FlowName(FlowKey::Source)),
    ("changeset", Placeholder::Flow(FlowKey::Changeset)),
    ("changeset-type", Placeholder::FlowType(FlowKey::Changeset)),
    ("changeset-name", Placeholder::FlowName(FlowKey::Changeset)),
    ("target", Placeholder::Flow(FlowKey::Target)),
    ("target-type", Placeholder::FlowType(FlowKey::Target)),
    ("target-name", Placeholder::FlowName(FlowKey::Target)),
    ("workdir", Placeholder::Workdir),
    ("source-dir", Placeholder::SourceDir),
    ("changeset-worktree", Placeholder::ChangesetWorktree),
];

const BRACES: &str = "for a literal brace, write \"{{\" or \"}}\"";

impl Template {
    pub(super) fn parse(source: &str, scope: Scope<'_>) -> Result<Self, TemplateError> {
        Parser { source, rest: source, scope }.parts(None)
    }

    /// Fills in the values as they are: nothing is quoted, and nothing is expanded twice.
    pub(crate) fn render(&self, values: &TemplateValues<'_>) -> Result<String, InvalidFlow> {
        let mut text = String::new();
        for part in &*self.0 {
            match part {
                Part::Text(literal) => text += literal,
                Part::Value(placeholder) => text += &placeholder.value(values)?,
                Part::Conditional { subject, equals, body } => {
                    let value = subject.value(values)?;
                    if equals.as_ref().map_or(!value.is_empty(), |expected| *expected == value) {
                        text += &body.render(values)?;
                    }
                }
            }
        }
        Ok(text)
    }

    pub(super) fn mentions_source_dir(&self) -> bool {
        self.0.iter().any(|part| match part {
            Part::Text(_) => false,
            Part::Value(placeholder) => *placeholder == Placeholder::SourceDir,
            Part::Conditional { subject, body, .. } => *subject == Placeholder::SourceDir || body.mentions_source_dir(),
        })
    }

    /// Whether the template needs the prompt of a request, can do without it, or never looks at it.
    pub(super) fn prompt_use(&self) -> PromptUse {
        let uses = self.0.iter().map(|part| match part {
            Part::Value(Placeholder::Prompt) => PromptUse::Required,
            Part::Conditional { subject: Placeholder::Prompt, equals: None, .. } => PromptUse::Optional,
            Part::Conditional { subject: Placeholder::Prompt, body, .. } => body.prompt_use().max(PromptUse::Optional),
            Part::Conditional { body, .. } => body.prompt_use(),
            Part::Text(_) | Part::Value(_) => PromptUse::Ignored,
        });
        uses.max().unwrap_or(PromptUse::Ignored)
    }
}

impl Placeholder {
    fn value<'a>(&self, values: &TemplateValues<'a>) -> Result<Cow<'a, str>, InvalidFlow> {
        let TemplateValues { task, flows, params, job } = *values;
        Ok(match self {
            Self::Id => task.id.as_str().into(),
            Self::Title => task.title.as_str().into(),
            Self::Prompt => collapse(&job.request).into(),
            Self::Flow(key) => flows.raw(task, *key).into(),
            Self::FlowType(key) => flows.resolve(task, *key)?.type_name().into(),
            Self::FlowName(key) => flows.resolve(task, *key)?.name().to_owned().into(),
            Self::Workdir => job.dir.to_string_lossy(),
            Self::SourceDir => job.source_dir.to_string_lossy(),
            Self::ChangesetWorktree => job.changeset_worktree.as_str().into(),
            Self::Key(key) => task.header.get(key).unwrap_or_default().into(),
            Self::Param(name) => params.get(name).map_or("", String::as_str).into(),
        })
    }
}

struct Parser<'a> {
    source: &'a str,
    rest: &'a str,
    scope: Scope<'a>,
}

impl<'a> Parser<'a> {
    /// Reads to the end of the text, or to that of the conditional which opened at `conditional`.
    fn parts(&mut self, conditional: Option<usize>) -> Result<Template, TemplateError> {
        let mut parts = Vec::new();
        loop {
            let text = self.until(&['{', '}']);
            if !text.is_empty() {
                parts.push(Part::Text(text.to_owned()));
            }
            let start = self.source.len() - self.rest.len();
            if self.eat("{{") || self.eat("}}") {
                parts.push(Part::Text(self.source[start..=start].to_owned()));
            } else if self.eat("{?") {
                if conditional.is_some() {
                    return Err(self.error(start, Problem::new("a conditional cannot be inside another")));
                }
                parts.push(self.conditional(start)?);
            } else if self.eat("{") {
                let name = self.until(&['{', '}', '\n']);
                if !self.eat("}") {
                    return Err(self.error(start, Problem::new("a placeholder is not closed").hint(BRACES)));
                }
                parts.push(Part::Value(self.placeholder(name).map_err(|problem| self.error(start, problem))?));
            } else {
                return match (self.eat("}"), conditional) {
                    (true, Some(_)) | (false, None) => Ok(Template(parts.into())),
                    (true, None) => Err(self.error(start, Problem::new("a \"}\" closes nothing").hint(BRACES))),
                    (false, Some(opened)) => Err(self.error(opened, Problem::new("a conditional is not closed"))),
                };
            }
        }
    }

    fn conditional(&mut self, start: usize) -> Result<Part, TemplateError> {
        let condition = self.rest;
        let _ = self.eat("key:") || self.eat("param:");
        self.until(&[':', '=', '}']);
        let name = &condition[..condition.len() - self.rest.len()];
        let equals = self.eat("=").then(|| self.until(&[':', '}']).to_owned());
        if !self.eat(":") {
            let problem = Problem::new("a conditional lacks its \":\"");
            return Err(self.error(start, problem.hint("write {?name:text} or {?name=value:text}")));
        }
        let subject = self.placeholder(name).map_err(|problem| self.error(start, problem))?;
        Ok(Part::Conditional { subject, equals, body: self.parts(Some(start))? })
    }

    fn placeholder(&self, name: &str) -> Result<Placeholder, Problem> {
        let is_key = |key| is_word(key, |c| c.is_ascii_alphabetic(), |c| c.is_ascii_alphanumeric() || c == '-');
        let unknown = || Problem::new(format!("unknown placeholder \"{{{}}}\"", shorten(name, 40)));
        match name.split_once(':') {
            Some(("key", key)) if is_key(key) => Ok(Placeholder::Key(key.to_owned())),
            Some(("key", _)) => Err(unknown().hint("a key has letters, digits and dashes, a letter first")),
            Some(("param", param)) if self.scope.params.contains_key(param) => Ok(Placeholder::Param(param.to_owned())),
            Some(("param", param)) => Err(params::undeclared(param, self.scope.params.keys())),
            _ if name == "prompt" && !self.scope.has_request => {
                Err(Problem::new("\"{prompt}\" exists only for the type \"request\""))
            }
            _ => match PLACEHOLDERS.into_iter().find(|(known, _)| *known == name) {
                Some((_, placeholder)) => Ok(placeholder),
                None => Err(unknown().hint(BRACES).suggest(name, PLACEHOLDERS.map(|(known, _)| known))),
            },
        }
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).inspect(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, ends: &[char]) -> &'a str {
        let (text, rest) = self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
        self.rest = rest;
        text
    }

    /// An error about all that was read since `start`.
    fn error(&self, start: usize, mut problem: Problem) -> TemplateError {
        problem.message += &format!(" (at position {})", self.source[..start].chars().count() + 1);
        TemplateError { bytes: start..self.source.len() - self.rest.len(), problem }
    }
}
