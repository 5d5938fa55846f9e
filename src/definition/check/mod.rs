//! Checks merged layers against every rule, and turns them into a [`Definition`].

mod judging;
mod prompts;
mod states;
mod work;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::fault::{MAX_FAULTS, Problem};
use super::layer::{Given, Layer, Settings};
use super::options::{Key, Scope, TYPES};
use super::structured::{Located, Place, Places};
use super::{
    ByResult, Definition, DefinitionError, Fault, ModelChoice, Origin, Resolved, is_assignee, params,
    runs_folder_of_kind, runs_folder_of_tag,
};
use crate::hooks::{AgentInfo, Hook, HookSet};
use crate::text::collapse;
use crate::tool;
use crate::workdir::WorkdirKind;

/// Who the agent is, as far as that does not follow from options.
pub(super) struct Identity {
    pub(super) name: String,
    pub(super) kind: String,
    /// Only an agent of a built-in kind has one.
    pub(super) mode: Option<&'static str>,
    /// The topmost file, which is where a missing option is missing.
    pub(super) top: Origin,
}

/// How an agent gets its tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Manner {
    Claiming,
    Unclaimed,
    Request,
}

/// Reads options as their types. A value that is refused is recorded and then treated as absent, and checking goes on.
struct Checker<'a> {
    /// Defaults are filled in as they become known, so in the end this is the resolved definition.
    settings: Settings,
    layer: &'a Layer,
    identity: &'a Identity,
    current_dir: &'a Path,
    manner: Manner,
    params: IndexMap<String, String>,
    files: Vec<PathBuf>,
    faults: Vec<Fault>,
}

/// `files` are those that were read so far, and `faults` those that were found in them.
pub(super) fn definition(
    layer: Layer,
    identity: Identity,
    current_dir: &Path,
    files: Vec<PathBuf>,
    mut faults: Vec<Fault>,
) -> Result<Definition, DefinitionError> {
    let given_params = params::resolve(&layer.params, layer.settings.values(Key::Params), &mut faults);
    let params = given_params.iter().map(|(name, value)| (name.clone(), value.text.clone())).collect();
    let (settings, manner) = (layer.settings.clone(), Manner::Claiming);
    let mut checker =
        Checker { settings, layer: &layer, identity: &identity, current_dir, manner, params, files, faults };
    match checker.definition(&given_params) {
        Some(definition) if checker.faults.is_empty() => Ok(definition),
        _ => {
            checker
                .faults
                .sort_by(|a, b| (a.origin.file(), a.origin.position()).cmp(&(b.origin.file(), b.origin.position())));
            Err(DefinitionError(checker.faults))
        }
    }
}

impl Checker<'_> {
    fn definition(&mut self, given_params: &IndexMap<String, Given>) -> Option<Definition> {
        let title = self.one(Key::Title, |text| brief(text, 80)).unwrap_or_default();
        let description = self.one(Key::Description, |text| brief(text, 600)).unwrap_or_default();
        let model = self.one(Key::Model, |text| ModelChoice::parse(text.trim())).unwrap_or_default();
        let ((subagents, subagent_places), (skills, skill_places)) =
            (split(&self.layer.subagents), split(&self.layer.skills));
        let places = Places { subagents: subagent_places, skills: skill_places };
        let findings = tool::check(&subagents, &skills);
        self.faults.extend(findings.faults.into_iter().map(|finding| places.locate(finding)));
        // Nearly every other rule depends on the type.
        self.manner = self.manner()?;
        self.refuse_misplaced_options();
        let workdir = self.workdir();

        self.settings.default_to(Key::AssignName, [&self.identity.name]);
        let assign_name = self.one(Key::AssignName, |text| {
            is_assignee(text).then(|| text.to_owned()).ok_or_else(|| Problem::invalid(text, work::ASSIGNEE_RULE))
        });
        let (required_tags, excluded_tags) = (self.many(Key::TagRequire, any_tag), self.many(Key::TagExclude, any_tag));
        let prepare_commands = self.many(Key::PrepareRun, command);
        let finish_command =
            ByResult { success: self.one(Key::FinishSuccess, command), failure: self.one(Key::FinishFailure, command) };

        let (prompt, followups) = (self.prompt(), self.followups());
        let (work, tag, lifecycles) = self.work(prompts::use_of_request(prompt.as_ref(), &followups, self.layer));
        let verdict_label = self.one(Key::VerdictLabel, |text| not_blank(text, "a label"));
        let allowed_verdicts = self.allowed_verdicts();
        let (criteria, matches) = (self.criteria(), self.many(Key::SuccessMatch, judging::pattern));
        let attach_output = self.attach_output(work.as_ref());
        let attach_expect = self.attach_expect(attach_output.as_deref());
        let attach_skip = self.one(Key::AttachSkip, judging::attachment_spec);
        let attach_changeset = self.one(Key::AttachChangeset, judging::attachment_kind);

        let Identity { name, kind, mode, .. } = self.identity;
        let (assign_name, tag) = (assign_name?, tag?);
        let mut hooks = HookSet::default();
        self.layer.hooks.iter().for_each(|layer| hooks.overlay(layer));
        Some(Definition {
            role: mode.map_or(&assign_name, |_| kind).clone(),
            runs_folder: match mode {
                Some(_) => runs_folder_of_kind(kind),
                None => runs_folder_of_tag(&tag),
            },
            agent: AgentInfo { name: name.clone(), kind: kind.clone(), mode: mode.unwrap_or(&assign_name).into(), tag },
            title,
            description,
            work: work?,
            workdir: workdir?,
            lifecycles,
            serial: self.settings.has(Key::Serial),
            assign_name,
            required_tags,
            excluded_tags,
            params: self.params.clone(),
            prepare_commands,
            prompt: prompt?,
            followups,
            model,
            subagents,
            skills,
            criteria,
            matches,
            verdict_label,
            allowed_verdicts,
            attach_output,
            attach_expect,
            attach_skip,
            attach_changeset,
            finish_commit: self.settings.has(Key::FinishCommit),
            finish_command,
            hooks,
            files: std::mem::take(&mut self.files),
            resolved: Resolved::all(&self.settings, given_params, self.layer),
            warnings: findings.warnings.into_iter().map(|finding| places.locate(finding).to_string()).collect(),
            places,
        })
    }

    fn manner(&mut self) -> Option<Manner> {
        self.settings.default_to(Key::Type, ["phase"]);
        Some(match self.one(Key::Type, |text| Problem::choose("type", text, TYPES, |name| name))? {
            "request" => Manner::Request,
            _ if self.settings.has(Key::Unclaimed) => Manner::Unclaimed,
            _ => Manner::Claiming,
        })
    }

    fn refuse_misplaced_options(&mut self) {
        for &key in Key::ALL {
            if let Some(reason) = self.manner.why_not(key.spec().scope)
                && self.settings.has(key)
            {
                self.refuse(key, reason);
                self.settings.0.remove(&key);
            }
        }
        if let Some(origin) = self.layer.hook_origins.get(&Hook::Passes)
            && let Some(reason) = self.manner.why_not(Scope::Claiming)
        {
            self.faults.push(Problem::new(format!("the hook \"passes\" is {reason}")).at("hooks", origin));
        }
    }

    fn workdir(&mut self) -> Option<WorkdirKind> {
        use WorkdirKind::{Changeset, Target};
        self.settings.default_to(Key::Workdir, [WorkdirKind::Project]);
        let kind = self.one(Key::Workdir, |text| Problem::choose("kind", text, WorkdirKind::ALL, WorkdirKind::name))?;
        let writes = matches!(kind, Changeset | Target);
        if writes && self.manner == Manner::Unclaimed {
            let problem = Problem::new(format!("\"{kind}\" is not allowed with {}", Key::Unclaimed));
            self.refuse(Key::Workdir, problem.hint("another agent could claim the task and write there too"));
        }
        if !writes && self.settings.has(Key::AttachChangeset) {
            self.refuse(Key::AttachChangeset, format!("needs {} \"changeset\" or \"target\"", Key::Workdir));
        }
        if kind != Changeset && self.settings.has(Key::FinishCommit) {
            self.refuse(Key::FinishCommit, format!("needs {} \"changeset\"", Key::Workdir));
        }
        Some(kind)
    }

    fn one<T>(&mut self, key: Key, parse: impl Fn(&str) -> Result<T, Problem>) -> Option<T> {
        self.many(key, parse).pop()
    }

    fn many<T>(&mut self, key: Key, parse: impl Fn(&str) -> Result<T, Problem>) -> Vec<T> {
        let values = self.settings.values(key).to_vec();
        let mut parsed = Vec::new();
        for given in values {
            if self.faults.len() >= MAX_FAULTS {
                break;
            }
            match parse(&given.text) {
                Ok(value) => parsed.push(value),
                Err(problem) => self.refuse_value(key, &given.origin, problem),
            }
        }
        parsed
    }

    /// A fault of the option as a whole, or of its absence.
    fn refuse(&mut self, key: Key, problem: impl Into<Problem>) {
        let origin = self.settings.0.get(&key).map_or(&self.identity.top, |setting| &setting.origin);
        self.faults.push(problem.into().at(key.name(), origin));
    }

    fn refuse_value(&mut self, key: Key, origin: &Origin, problem: Problem) {
        // A default is made from other values, and is wrong only because they are.
        if !origin.is_default() || self.faults.is_empty() {
            self.faults.push(problem.at(key.name(), origin));
        }
    }
}

impl Manner {
    /// Why such an agent cannot have an option of this scope, if so.
    fn why_not(self, scope: Scope) -> Option<&'static str> {
        match (scope, self) {
            (Scope::Phase | Scope::Claiming, Self::Request) => Some("allowed only for \"--type\" phase"),
            (Scope::Claiming | Scope::Assigning, Self::Unclaimed) => Some("not allowed with \"--unclaimed\""),
            (Scope::Request, Self::Claiming | Self::Unclaimed) => Some("allowed only for \"--type\" request"),
            _ => None,
        }
    }
}

fn split<T: Clone>(items: &[Located<T>]) -> (Vec<T>, Vec<Arc<Place>>) {
    items.iter().map(|item| (item.value.clone(), item.place.clone())).unzip()
}

fn brief(text: &str, limit: usize) -> Result<String, Problem> {
    let text = collapse(text);
    match text.encode_utf16().count() {
        length if length > limit => Err(format!("has {length} characters, but at most {limit} are allowed").into()),
        _ => Ok(text),
    }
}

fn not_blank(text: &str, what: &str) -> Result<String, Problem> {
    if text.trim().is_empty() { Err(Problem::invalid(text, what)) } else { Ok(text.to_owned()) }
}

fn command(text: &str) -> Result<String, Problem> {
    not_blank(text, "a command")
}

fn any_tag(text: &str) -> Result<String, Problem> {
    if text.is_empty() || text.contains(|c: char| c.is_whitespace() || c == ',') {
        return Err(Problem::invalid(text, "one tag, without blanks or commas"));
    }
    Ok(text.to_owned())
}

/// The values in their order, each only once.
fn distinct<T: PartialEq>(values: Vec<T>) -> Vec<T> {
    values.into_iter().fold(Vec::new(), |mut kept, value| {
        if !kept.contains(&value) {
            kept.push(value);
        }
        kept
    })
}
