//! Layers: what one file, one built-in definition or the command line says, and how a layer covers those below it.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Origin;
use super::options::{Key, Shape};
use super::params::Declaration;
use super::structured::Located;
use crate::hooks::{Hook, Hooks};
use crate::tool::{SkillSpec, SubagentDefinition};

/// The values of one layer, or of several merged ones. Their form is right; their meaning is not checked yet.
#[derive(Default)]
pub(super) struct Layer {
    pub(super) settings: Settings,
    pub(super) params: IndexMap<String, Declaration>,
    pub(super) followups: Option<Vec<FollowupEntry>>,
    pub(super) subagents: Vec<Located<SubagentDefinition>>,
    pub(super) skills: Vec<Located<SkillSpec>>,
    /// The lowest first.
    pub(super) hooks: Vec<Arc<dyn Hooks>>,
    pub(super) hook_origins: IndexMap<Hook, Origin>,
    /// Whether the layer that has the hook `ready` also says `tag-success: none`, and so was written to guard that.
    pub(super) ready_guards: bool,
}

/// The options that were given.
#[derive(Clone, Debug, Default)]
pub(super) struct Settings(pub(super) BTreeMap<Key, Setting>);

/// The values of one option. A flag has the value `true` or `false`.
#[derive(Clone, Debug, Default)]
pub(super) struct Setting {
    pub(super) values: Vec<Given>,
    pub(super) origin: Origin,
    /// What a relative path among the values starts from.
    pub(super) dir: PathBuf,
    /// The option was meant but has been refused already, so its lack of a value is no further fault.
    pub(super) spoiled: bool,
}

/// One value as it was written.
#[derive(Clone, Debug)]
pub(super) struct Given {
    pub(super) text: String,
    pub(super) origin: Origin,
}

/// The `followup-*` options of one follow-up.
#[derive(Clone, Debug)]
pub(super) struct FollowupEntry {
    pub(super) settings: Settings,
    pub(super) origin: Origin,
}

impl Layer {
    pub(super) fn add_hooks(&mut self, hooks: Arc<dyn Hooks>, origin: impl Fn(Hook) -> Origin) {
        let defined = Hook::ALL.iter().filter(|hook| hooks.defines(**hook));
        self.hook_origins.extend(defined.map(|hook| (*hook, origin(*hook))));
        self.hooks.push(hooks);
    }

    /// Lays `upper` over this layer. Options and follow-ups are replaced; the other parts merge by name.
    pub(super) fn cover_with(&mut self, upper: Self) {
        if upper.hook_origins.contains_key(&Hook::Ready) {
            self.ready_guards = upper.settings.text(Key::TagSuccess) == Some("none");
        }
        self.hooks.extend(upper.hooks);
        self.hook_origins.extend(upper.hook_origins);

        for key in upper.settings.0.keys().filter(|key| upper.settings.has(**key)) {
            self.settings.0.retain(|lower, _| !key.alternatives().contains(lower));
        }
        self.settings.0.extend(upper.settings.0);

        for (name, declaration) in upper.params {
            self.params.entry(name).or_default().extend(declaration);
        }
        self.followups = upper.followups.or(self.followups.take());
        replace_by_name(&mut self.subagents, upper.subagents, |subagent| &subagent.name);
        replace_by_name(&mut self.skills, upper.skills, |skill| &skill.name);
    }
}

/// A name that one layer repeats stays repeated, so that the check finds it.
fn replace_by_name<T>(lower: &mut Vec<Located<T>>, upper: Vec<Located<T>>, name: impl Fn(&T) -> &String) {
    let replaced: HashSet<_> = upper.iter().map(|item| name(&item.value)).collect();
    lower.retain(|item| !replaced.contains(name(&item.value)));
    lower.extend(upper);
}

impl Settings {
    pub(super) fn values(&self, key: Key) -> &[Given] {
        self.0.get(&key).map_or(&[], |setting| &setting.values)
    }

    pub(super) fn text(&self, key: Key) -> Option<&str> {
        self.values(key).first().map(|given| given.text.as_str())
    }

    /// Whether the option is in force. A false flag and an empty list are not.
    pub(super) fn has(&self, key: Key) -> bool {
        self.text(key).is_some_and(|text| key.spec().shape != Shape::Flag || text == "true")
    }

    /// Whether the option is in force, or would be but for a fault that is known.
    pub(super) fn is_meant(&self, key: Key) -> bool {
        self.has(key) || self.0.get(&key).is_some_and(|setting| setting.spoiled)
    }

    pub(super) fn spoil(&mut self, key: Key, origin: &Origin) {
        self.0.entry(key).or_insert_with(|| Setting { origin: origin.clone(), spoiled: true, ..Setting::default() });
    }

    /// Gives the option these values, unless it was given.
    pub(super) fn default_to(&mut self, key: Key, values: impl IntoIterator<Item = impl ToString>) {
        self.0.entry(key).or_insert_with(|| {
            let values = values.into_iter().map(|text| Given { text: text.to_string(), origin: Origin::default() });
            Setting { values: values.collect(), ..Setting::default() }
        });
    }
}
