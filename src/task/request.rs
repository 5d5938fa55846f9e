//! Requests: prompts attached to a task, whose state a tag mirrors.

use super::{Attachment, Lifecycle, Task, timestamp};
use crate::text::{collapse, is_word, shorten};

/// The built-in agent kinds. Their tags are taken, so no request can have one of these names.
pub(crate) const BUILTIN_KINDS: [&str; 9] =
    ["rebooter", "condenser", "griller", "implementer", "qualifier", "integrator", "editor", "estimator", "researcher"];

const MIME: &str = "text/plain";

/// A valid name of a kind of request, such as `edit`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RequestName(String);

/// Where a request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Running,
    Waiting,
    Failed,
}

impl RequestName {
    /// Checks a name. The error says what is wrong with it.
    pub(crate) fn parse(name: &str) -> Result<Self, String> {
        let lower = |c: char| c.is_ascii_lowercase();
        if !is_word(name, lower, |c| lower(c) || c.is_ascii_digit() || c == '-') {
            Err(format!("request name \"{name}\" must be lower-case letters, digits and dashes, a letter first"))
        } else if name.ends_with("-running") || name.ends_with("-failed") {
            Err(format!("request name \"{name}\" must not end in \"-running\" or \"-failed\""))
        } else if BUILTIN_KINDS.contains(&name) {
            Err(format!("request name \"{name}\" is taken by a built-in agent kind"))
        } else if name == Attachment::LOG_KIND {
            Err(format!("request name \"{name}\" is taken by the processing log"))
        } else {
            Ok(Self(name.to_owned()))
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// The tag that mirrors the state of these requests.
    pub(crate) fn tag(&self) -> String {
        format!("ase-agent-{}", if self.0 == "edit" { "editor" } else { &self.0 })
    }

    /// The attachment kind of a request at this stage.
    pub(crate) fn kind(&self, stage: Stage) -> String {
        match stage {
            Stage::Running => format!("{}-running", self.0),
            Stage::Waiting => self.0.clone(),
            Stage::Failed => format!("{}-failed", self.0),
        }
    }

    /// The position of the oldest request at this stage among the attachments.
    pub(crate) fn find(&self, task: &Task, stage: Stage) -> Option<usize> {
        let kind = self.kind(stage);
        task.attachments.iter().position(|attachment| attachment.is(MIME, &kind))
    }

    /// Attaches a waiting request in place of the failed ones. The error says why the task takes none.
    pub(crate) fn add(&self, task: &mut Task, prompt: &str, lifecycle: Lifecycle) -> Result<(), String> {
        let (name, prompt) = (&self.0, prompt.trim());
        if let Some(state) = task.header.state(lifecycle).filter(|state| lifecycle.is_finished(*state)) {
            return Err(format!("task \"{}\" is finished (status \"{state}\")", task.id));
        }
        if self.find(task, Stage::Running).is_some() {
            return Err(format!("a \"{name}\" request of task \"{}\" is being processed", task.id));
        }
        let (description, data) = match prompt {
            "" if name == "edit" => return Err("an \"edit\" request needs a prompt".into()),
            "" => (format!("{name} request without prompt"), String::new()),
            _ => (collapse(prompt), format!("{prompt}\n")),
        };
        let failed = self.kind(Stage::Failed);
        task.attachments.retain(|attachment| !attachment.is(MIME, &failed));
        task.attachments.push(Attachment::new(MIME, name, Some(&shorten(&description, 60)), data));
        self.mirror(task);
        Ok(())
    }

    /// Moves the request at `position` to a stage. The parameters replace those after its kind.
    pub(crate) fn advance(&self, task: &mut Task, position: usize, stage: Stage, parameters: &[(&str, &str)]) {
        let kind = self.kind(stage);
        let attachment = &mut task.attachments[position];
        attachment.set_type(MIME, &[&[("kind", kind.as_str())], parameters].concat());
        attachment.set("Modified", timestamp());
        self.mirror(task);
    }

    /// Marks the request at `position` as failed.
    pub(crate) fn fail(&self, task: &mut Task, position: usize, reason: &str) {
        task.attachments[position].set("Desc", format!("failed ({})", collapse(reason)));
        self.advance(task, position, Stage::Failed, &[]);
    }

    /// Derives the tag from the requests anew, as the last tag.
    pub(crate) fn mirror(&self, task: &mut Task) {
        let tag = self.tag();
        task.header.remove_tag(&tag);
        let values = [(Stage::Running, "active"), (Stage::Waiting, "pending"), (Stage::Failed, "failed")];
        if let Some((_, value)) = values.iter().find(|(stage, _)| self.find(task, *stage).is_some()) {
            task.header.set_tag(&format!("{tag}:{value}"));
        }
    }
}
