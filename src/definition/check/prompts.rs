//! The rules for the prompt and its follow-ups.

use std::path::Path;

use super::super::fault::Problem;
use super::super::layer::{Given, Layer, Settings};
use super::super::options::{FOLLOWUP, Key, SESSIONS};
use super::super::template::{Scope, Template};
use super::super::{Followup, Origin, PromptTemplate, PromptUse, load};
use super::{Checker, Manner, not_blank};
use crate::hooks::Hook;
use crate::tool::Prompt;

/// The options that make up a prompt: its skill, text, file and arguments.
type PromptKeys = [Key; 4];

const MAIN: PromptKeys = [Key::PromptSkill, Key::PromptText, Key::PromptFile, Key::PromptArgs];
const FURTHER: PromptKeys = [Key::FollowupSkill, Key::FollowupText, Key::FollowupFile, Key::FollowupArgs];

impl Checker<'_> {
    pub(super) fn prompt(&mut self) -> Option<PromptTemplate> {
        if self.settings.has(Key::PromptSkill) {
            let args = if self.manner == Manner::Request { "{id}: {prompt}" } else { "{id}" };
            self.settings.default_to(Key::PromptArgs, [args]);
        }
        if !is_any_meant(&self.settings, MAIN) {
            let problem = format!("a prompt is required: give this, {} or {}", Key::PromptText, Key::PromptFile);
            self.refuse(Key::PromptSkill, problem);
        }
        self.prompt_template(MAIN)
    }

    pub(super) fn followups(&mut self) -> Vec<Followup> {
        let mut followups = Vec::new();
        for entry in self.layer.followups.iter().flatten() {
            if !is_any_meant(&entry.settings, FURTHER) {
                self.faults.push(Problem::new("needs \"skill\", \"text\" or \"file\"").at(FOLLOWUP, &entry.origin));
            }
            // A follow-up is read like a definition of its own.
            let outer = std::mem::replace(&mut self.settings, entry.settings.clone());
            let prompt = self.prompt_template(FURTHER);
            let session =
                self.one(Key::FollowupSession, |text| Problem::choose("session", text, SESSIONS, |name| name));
            let conditions = entry.settings.values(Key::FollowupWhen).iter();
            let conditions = conditions.filter_map(|given| self.template(Key::FollowupWhen, given)).collect();
            self.settings = outer;
            followups.extend(prompt.map(|prompt| Followup { prompt, resume: session == Some("resume"), conditions }));
        }
        followups
    }

    fn prompt_template(&mut self, [skill_key, text_key, file_key, args_key]: PromptKeys) -> Option<PromptTemplate> {
        let given: Vec<_> = [skill_key, text_key, file_key].into_iter().filter(|key| self.settings.has(*key)).collect();
        for key in given.iter().skip(1) {
            self.refuse(*key, format!("not allowed together with {}", given[0]));
        }
        if !given.is_empty() && self.settings.has(args_key) && !self.settings.is_meant(skill_key) {
            self.refuse(args_key, format!("allowed only with {skill_key}"));
        }
        let key = *given.first()?;
        let value = self.settings.values(key)[0].clone();
        if key == skill_key {
            let skill = self.one(key, skill_name);
            let args = self.settings.values(args_key).first().cloned();
            let args = args.map_or(Some(Template::default()), |args| self.template(args_key, &args));
            return Some(PromptTemplate::Skill { skill: skill?, args: args? });
        }
        let text = if key == file_key { self.prompt_file(key, &value)? } else { value };
        // A follow-up that is blank is skipped.
        if !key.is_followup()
            && let Err(problem) = not_blank(&text.text, "a prompt")
        {
            self.refuse_value(key, &text.origin, problem);
        }
        self.template(key, &text).map(PromptTemplate::Text)
    }

    fn prompt_file(&mut self, key: Key, path: &Given) -> Option<Given> {
        let file = load::locate(&self.settings.0[&key].dir, Path::new(&path.text));
        let name = load::shown(&file, self.current_dir);
        let text =
            load::read_text(&file, &name).map_err(|problem| self.refuse_value(key, &path.origin, problem)).ok()?;
        self.files.push(file);
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Some(Given { origin: Origin::of_file(name, &text), text })
    }

    fn template(&mut self, key: Key, Given { text, origin }: &Given) -> Option<Template> {
        let scope = Scope { params: &self.params, has_request: self.manner == Manner::Request };
        let parsed = Template::parse(text, scope);
        parsed.map_err(|error| self.refuse_value(key, &origin.narrow(text, error.bytes), error.problem)).ok()
    }
}

/// What a request agent makes of the prompt of a request.
pub(super) fn use_of_request(prompt: Option<&PromptTemplate>, followups: &[Followup], layer: &Layer) -> PromptUse {
    // These hooks get the prompt in their `job`.
    if [Hook::Prepare, Hook::Prompt, Hook::Model, Hook::Finish].iter().any(|hook| layer.hook_origins.contains_key(hook))
    {
        return PromptUse::Required;
    }
    let main = prompt.map_or(PromptUse::Ignored, |prompt| prompt.template().prompt_use());
    followups.iter().map(Followup::prompt_use).fold(main, PromptUse::max)
}

fn is_any_meant(settings: &Settings, [skill, text, file, _]: PromptKeys) -> bool {
    [skill, text, file].iter().any(|key| settings.is_meant(*key))
}

fn skill_name(text: &str) -> Result<String, Problem> {
    if Prompt::is_skill_name(text) {
        return Ok(text.to_owned());
    }
    let problem = Problem::invalid(text, "<skill> or <plugin>:<skill>, of letters, digits, \"_\", \".\" and \"-\"");
    Err(match text.strip_prefix(['/', '$']).filter(|name| Prompt::is_skill_name(name)) {
        Some(name) => problem.meant(name),
        None => problem,
    })
}
