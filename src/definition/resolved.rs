//! A definition as a person wants to see it: each value, and where it came from.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::Origin;
use super::layer::{Given, Layer, Settings};
use super::options::{FOLLOWUP, Key, Shape};
use crate::hooks::Hook;

/// One value of a checked definition.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Resolved {
    /// An option such as `state-incoming`, or a path such as `params.severity`, `followup.1.args` or `hooks.ready`.
    pub key: String,
    /// A string, a list of strings, or a boolean. A hook, sub-agent or skill that exists is `true`.
    pub value: Value,
    /// The topmost layer that gave it.
    pub origin: Origin,
}

impl Resolved {
    /// `settings` are those of `layer`, with the defaults filled in.
    pub(super) fn all(settings: &Settings, params: &IndexMap<String, Given>, layer: &Layer) -> Vec<Self> {
        let mut all: Vec<_> = options(settings, |key| key.name().to_owned()).collect();
        for (number, entry) in (1..).zip(layer.followups.iter().flatten()) {
            let name = |key: Key| key.name().replace(&format!("{FOLLOWUP}-"), &format!("{FOLLOWUP}.{number}."));
            all.extend(options(&entry.settings, name));
        }
        let mut add = |section: &str, name: &str, value: Value, origin: Origin| {
            all.push(Self { key: format!("{section}.{name}"), value, origin });
        };
        for (name, given) in params {
            add("params", name, given.text.as_str().into(), given.origin.clone());
        }
        for subagent in &layer.subagents {
            add("agents", &subagent.value.name, true.into(), subagent.place.origin_of(&[]));
        }
        for skill in &layer.skills {
            add("skills", &skill.value.name, true.into(), skill.place.origin_of(&[]));
        }
        for (hook, origin) in Hook::ALL.iter().filter_map(|hook| layer.hook_origins.get_key_value(hook)) {
            add("hooks", hook.name(), true.into(), origin.clone());
        }
        all
    }
}

fn options(settings: &Settings, name: impl Fn(Key) -> String) -> impl Iterator<Item = Resolved> {
    settings.0.iter().filter(|(key, _)| **key != Key::Params).map(move |(&key, setting)| {
        let value = match key.spec().shape {
            Shape::Flag => settings.has(key).into(),
            Shape::One(_) => settings.text(key).into(),
            Shape::Many(_) => setting.values.iter().map(|given| given.text.as_str()).collect(),
        };
        Resolved { key: name(key), value, origin: setting.origin.clone() }
    })
}
