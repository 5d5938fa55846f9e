//! Reads the tree of a definition file, YAML or script, into a layer.

use std::path::Path;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;

use super::fault::{MAX_FAULTS, Problem, closest};
use super::layer::{FollowupEntry, Given, Layer, Setting, Settings};
use super::options::{FOLLOWUP, GROUPS, Key, SECTIONS, Shape};
use super::params::Declaration;
use super::structured::Located;
use super::{Fault, Origin};
use crate::text::shorten;
use crate::yaml::{Entry, Node, Position};

/// Reads one file, and goes on after a fault so as to find them all.
pub(super) struct Reader<'a> {
    pub(super) file: &'a Origin,
    /// The folder of the file.
    pub(super) dir: &'a Path,
    pub(super) faults: &'a mut Vec<Fault>,
}

impl Reader<'_> {
    /// The layer, and the base definition that it names.
    pub(super) fn layer(&mut self, entries: &IndexMap<String, Entry>) -> (Layer, Option<Given>) {
        let (mut layer, mut base) = (Layer::default(), None);
        for (name, entry) in entries {
            if self.faults.len() >= MAX_FAULTS {
                break;
            }
            let node = &entry.node;
            match name.as_str() {
                "definition" => base = self.text(name, node),
                "params" => layer.params = self.params(node),
                FOLLOWUP => layer.followups = (!node.is_null()).then(|| self.followups(node)),
                "agents" => layer.subagents = self.structured(name, node),
                "skills" => layer.skills = self.structured(name, node),
                "hooks" if node.is_null() => {}
                "hooks" => {
                    let problem = Problem::new("a YAML file cannot have hooks");
                    self.fault(name, &entry.key, problem.hint("put them into a .mts file that extends this one"));
                }
                group if GROUPS.contains(&group) => self.group(&mut layer.settings, group, node),
                _ => match Key::flat().find(|key| key.name() == name) {
                    Some(key) => self.option(&mut layer.settings, key, entry),
                    None => self.unknown_key(&mut layer.settings, name, &entry.key),
                },
            }
        }
        (layer, base)
    }

    fn unknown_key(&mut self, settings: &mut Settings, name: &str, position: &Position) {
        let known = || Key::flat().map(Key::name).chain(GROUPS).chain(SECTIONS.map(|(section, _)| section));
        let mut problem = Problem::new(format!("unknown key {:?}", shorten(name, 80)));
        if Key::named(name).is_some() {
            problem = problem.hint("in a file, follow-ups are a list: followup: [{ skill: …, args: … }]");
        } else if ["name", "tool", "tool-command", "parallel", "timeout", "budget", "mode", "repo"].contains(&name) {
            problem = problem.hint(format!("--{name} belongs to a start or to a fleet, not to a definition"));
        } else if let Some(meant) = closest(name, known()) {
            problem = problem.meant(meant);
            self.spoil(settings, meant, position);
        }
        self.fault("definition", position, problem);
    }

    /// Marks an option, or all of a group, as meant but refused.
    fn spoil(&self, settings: &mut Settings, name: &str, position: &Position) {
        for key in Key::named(name).into_iter().chain(Key::of_group(name).map(|(_, key)| key)) {
            settings.spoil(key, &self.file.at(position));
        }
    }

    fn group(&mut self, settings: &mut Settings, group: &str, node: &Node) {
        let fields = Key::of_group(group);
        let Some(entries) = node.as_map() else {
            if !node.is_null() {
                let names: Vec<_> = fields.map(|(name, _)| name).collect();
                let problem = Problem::new(format!("{group:?} must be a mapping, found {}", node.describe()));
                self.fault("definition", &node.position, problem.hint(format!("its keys are: {}", names.join(", "))));
                self.spoil(settings, group, &node.position);
            }
            return;
        };
        for (name, entry) in entries {
            if self.faults.len() >= MAX_FAULTS {
                break;
            }
            match Problem::choose(&format!("key of {group:?}:"), name, fields.clone(), |(name, _)| name) {
                Ok((_, key)) => self.option(settings, key, entry),
                Err(problem) => {
                    self.fault("definition", &entry.key, problem);
                    if let Some(meant) = closest(name, fields.clone().map(|(name, _)| name)) {
                        self.spoil(settings, &format!("{group}-{meant}"), &entry.key);
                    }
                }
            }
        }
    }

    fn option(&mut self, settings: &mut Settings, key: Key, entry: &Entry) {
        let (name, node) = (key.name(), &entry.node);
        if node.is_null() {
            return;
        }
        if settings.0.get(&key).is_some_and(|earlier| !earlier.spoiled) {
            return self.fault(name, &entry.key, "given both flat and nested".into());
        }
        let known = self.faults.len();
        let values = match key.spec().shape {
            Shape::Flag => self.flag(name, node).and_then(|_| self.scalar(name, node)).into_iter().collect(),
            Shape::One(_) => self.text(name, node).into_iter().collect(),
            Shape::Many(_) if key == Key::FollowupWhen => self.many(name, node, Self::scalar),
            Shape::Many(_) => self.many(name, node, Self::text),
        };
        let (origin, spoiled) = (self.file.at(&entry.key), self.faults.len() > known);
        settings.0.insert(key, Setting { values, origin, dir: self.dir.to_owned(), spoiled });
    }

    fn followups(&mut self, node: &Node) -> Vec<FollowupEntry> {
        let entries = items(node).iter().map(|item| {
            let mut settings = Settings::default();
            if item.is_null() {
                self.expected(FOLLOWUP, item, "a mapping");
                self.spoil(&mut settings, FOLLOWUP, &item.position);
            }
            self.group(&mut settings, FOLLOWUP, item);
            FollowupEntry { settings, origin: self.file.at(&item.position) }
        });
        entries.collect()
    }

    fn params(&mut self, node: &Node) -> IndexMap<String, Declaration> {
        if !node.is_null() && node.as_map().is_none() {
            self.expected("params", node, "a mapping from names to declarations");
        }
        let entries = node.as_map().into_iter().flatten();
        entries.map(|(name, entry)| (name.clone(), self.declaration(name, entry))).collect()
    }

    fn declaration(&mut self, name: &str, entry: &Entry) -> Declaration {
        let mut declaration = Declaration { origin: self.file.at(&entry.key), ..Declaration::default() };
        let Some(fields) = entry.node.as_map() else {
            if entry.node.as_str().is_none() {
                let problem =
                    format!("the parameter {name:?} needs a default or a mapping, found {}", entry.node.describe());
                self.fault("params", &entry.key, problem.into());
            } else {
                declaration.default = self.scalar("params", &entry.node);
            }
            return declaration;
        };
        for (field, Entry { key, node }) in fields {
            match field.as_str() {
                "desc" => declaration.description = self.text("params", node).map(|given| given.text),
                "default" => declaration.default = self.scalar("params", node),
                "required" => declaration.required = self.flag("params", node),
                "allow" => declaration.allowed = (!node.is_null()).then(|| self.many("params", node, Self::scalar)),
                _ => self.fault("params", key, Problem::unknown("field", field, Declaration::FIELDS)),
            }
        }
        declaration
    }

    fn structured<T: DeserializeOwned>(&mut self, key: &str, node: &Node) -> Vec<Located<T>> {
        if !node.is_null() && node.as_list().is_none() {
            self.expected(key, node, "a list");
        }
        let items = node.as_list().into_iter().flatten().map(|item| Located::read(key, item, self.file));
        items.filter_map(|item| item.map_err(|fault| self.faults.push(*fault)).ok()).collect()
    }

    /// One value, or a list of them.
    fn many(&mut self, option: &str, node: &Node, read: fn(&mut Self, &str, &Node) -> Option<Given>) -> Vec<Given> {
        let values = items(node).iter().filter_map(|item| {
            if item.is_null() {
                self.expected(option, item, "text or a number");
            }
            read(self, option, item)
        });
        values.collect()
    }

    fn flag(&mut self, option: &str, node: &Node) -> Option<bool> {
        if node.as_bool().is_none() && !node.is_null() {
            self.expected(option, node, "true or false, without quotes");
        }
        node.as_bool()
    }

    /// Text or a number. A boolean here is more likely a misunderstanding than the word.
    fn text(&mut self, option: &str, node: &Node) -> Option<Given> {
        let Some(flag) = node.as_bool() else { return self.scalar(option, node) };
        let problem = Problem::new(format!("expected text, found the boolean {flag}"));
        self.fault(option, &node.position, problem.hint("if you mean the word, put it in quotes"));
        None
    }

    /// Text, a number or a boolean.
    fn scalar(&mut self, option: &str, node: &Node) -> Option<Given> {
        let text = node.as_bool().map(|flag| flag.to_string()).or_else(|| node.as_str().map(str::to_owned));
        if text.is_none() && !node.is_null() {
            let mut problem = Problem::new(format!("expected a single value, found {}", node.describe()));
            if node.as_map().is_some() {
                problem = problem.hint("text that starts with \"{\" or contains \": \" needs quotes");
            }
            self.fault(option, &node.position, problem);
        }
        Some(Given { text: text?, origin: self.file.at(&node.position) })
    }

    fn expected(&mut self, option: &str, node: &Node, what: &str) {
        self.fault(option, &node.position, format!("expected {what}, found {}", node.describe()).into());
    }

    fn fault(&mut self, option: &str, position: &Position, problem: Problem) {
        self.faults.push(problem.at(option, &self.file.at(position)));
    }
}

/// One value stands for a list of one.
fn items(node: &Node) -> &[Node] {
    node.as_list().unwrap_or(std::slice::from_ref(node))
}
