//! The fleet file, read into the options that each section stands for. Their meaning is checked by whoever takes them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::{FLEET, RELAY};
use crate::definition::GROUPS;
use crate::text::is_word;
use crate::workdir::Checkout;
use crate::yaml::{self, Entry, Node, Position, Value, YamlError};

const DEFAULT: &str = "default";
const RELAY_KEYS: &[&str] = &["address", "port", "token", "cors", "tls-cert", "tls-key"];
const DEFAULT_KEYS: &[&str] = &[
    "tool",
    "tool-command",
    "parallel",
    "timeout",
    "repo",
    "tempdir",
    "agent-relay",
    "model",
    "budget",
    "hook-timeout",
    "hook-memory",
];
/// Options of `start` that the fleet sets itself, or that would end a member at once.
const RESERVED_KEYS: &[&str] = &["name", "one-shot", "foreground", "help", "dry-run", "json"];
/// A section that has one of a pair takes neither from `default`.
const ALTERNATIVES: [[&str; 2]; 2] = [["tool", "tool-command"], ["repo", "cwd"]];
/// The fields of which each follow-up has exactly one.
const FOLLOWUP_PROMPTS: [&str; 3] = ["skill", "text", "file"];

/// A fleet file.
#[derive(Debug)]
pub(crate) struct Config {
    /// As messages name it.
    pub(crate) file: PathBuf,
    pub(crate) foreground: bool,
    pub(crate) relay: Option<Section>,
    defaults: Vec<Setting>,
    pub(crate) agents: Vec<Section>,
}

/// The section of an agent or of the relay.
#[derive(Debug)]
pub(crate) struct Section {
    pub(crate) name: String,
    pub(crate) position: Position,
    pub(crate) kind: String,
    pub(crate) kind_position: Position,
    pub(crate) settings: Vec<Setting>,
}

/// One occurrence of an option. A flag has no value.
#[derive(Clone, Debug)]
pub(crate) struct Setting {
    pub(crate) key: String,
    pub(crate) value: Option<String>,
    pub(crate) position: Position,
}

impl Config {
    /// Reads the text of `file`. Relative paths in it start from `dir`.
    pub(crate) fn parse(file: &Path, dir: &Path, text: &str) -> Result<Self, YamlError> {
        let root = yaml::parse(file, text)?;
        let sections = map(&root).ok_or_else(|| root.error(file, expected("a mapping of sections", &root)))?;
        let mut config =
            Self { file: file.to_owned(), foreground: false, relay: None, defaults: Vec::new(), agents: Vec::new() };
        for (name, entry) in sections.into_iter().flatten() {
            let reader = Reader { file, dir, section: name, settings: Vec::new(), seen: HashMap::new() };
            match name.as_str() {
                FLEET => config.foreground = reader.foreground(&entry.node)?,
                RELAY => config.relay = Some(reader.section(entry, Some(RELAY_KEYS))?),
                DEFAULT => config.defaults = reader.section(entry, Some(DEFAULT_KEYS))?.settings,
                _ => config.agents.push(reader.section(entry, None)?),
            }
        }
        if config.agents.is_empty() {
            return Err(YamlError::new(file, &Position::default(), "the fleet has no agent section"));
        }
        let mut settings = config.defaults.iter().chain(config.agents.iter().flat_map(|agent| &agent.settings));
        match settings.find(|setting| setting.key == "agent-relay") {
            Some(setting) if config.relay.is_some() => {
                let message = "\"agent-relay\" cannot be used together with a \"relay\" section";
                Err(YamlError::new(file, &setting.position, message))
            }
            _ => Ok(config),
        }
    }

    /// The defaults that an agent does not override, of the options that its kind has, and then its own settings.
    pub(crate) fn settings_of<'a>(&'a self, agent: &'a Section, has_option: impl Fn(&str) -> bool) -> Vec<&'a Setting> {
        let is_overridden = |key: &str| match ALTERNATIVES.iter().find(|pair| pair.contains(&key)) {
            Some(pair) => pair.iter().any(|key| agent.get(key).is_some()),
            None => agent.get(key).is_some(),
        };
        let defaults = self.defaults.iter().filter(|setting| has_option(&setting.key) && !is_overridden(&setting.key));
        defaults.chain(&agent.settings).collect()
    }

    /// An error at a place in a section.
    pub(crate) fn error(&self, section: &Section, position: &Position, message: impl AsRef<str>) -> YamlError {
        section_error(&self.file, &section.name, position, message.as_ref())
    }
}

impl Section {
    pub(crate) fn get(&self, key: &str) -> Option<&Setting> {
        self.settings.iter().rfind(|setting| setting.key == key)
    }

    pub(crate) fn value(&self, key: &str) -> Option<&str> {
        self.get(key)?.value.as_deref()
    }
}

impl Setting {
    /// The setting as one word, so that a value which begins with a dash is not taken for an option.
    pub(crate) fn argument(&self) -> String {
        match &self.value {
            Some(value) => format!("--{}={value}", self.key),
            None => format!("--{}", self.key),
        }
    }
}

/// Reads one section.
struct Reader<'a> {
    file: &'a Path,
    dir: &'a Path,
    section: &'a str,
    settings: Vec<Setting>,
    /// The line of each flat key so far.
    seen: HashMap<String, usize>,
}

impl Reader<'_> {
    fn foreground(&self, node: &Node) -> Result<bool, YamlError> {
        self.entries(node, Some(&["foreground"]))?;
        let Some(value) = node.get("foreground").filter(|value| !value.is_null()) else { return Ok(false) };
        value.as_bool().ok_or_else(|| self.mistyped("foreground", "true or false", value))
    }

    fn section(mut self, section: &Entry, allowed: Option<&[&str]>) -> Result<Section, YamlError> {
        let mut kind = (self.section, &section.key);
        for (key, Entry { key: position, node }) in self.entries(&section.node, allowed)? {
            match (key.as_str(), &node.value) {
                ("kind" | "followup", Value::Null) => {}
                ("kind", _) => kind = (node.as_str().ok_or_else(|| self.mistyped(key, "a name", node))?, position),
                ("params", Value::Map(params)) => self.params(params)?,
                ("followup", Value::List(entries)) => entries.iter().try_for_each(|entry| self.followup(entry))?,
                ("followup", _) => self.followup(node)?,
                (group, Value::Map(items)) if GROUPS.contains(&group) => {
                    for (item, entry) in items {
                        self.option(&format!("{group}-{item}"), &entry.key, &entry.node)?;
                    }
                }
                ("hooks" | "agents" | "skills", _) => {
                    let message =
                        format!("{key:?} can only be given in a definition file: name one with \"definition\"");
                    return Err(self.error(position, message));
                }
                _ => self.option(key, position, node)?,
            }
        }
        if let Some(setting) = self.settings.iter().find(|setting| RESERVED_KEYS.contains(&&*setting.key)) {
            return Err(self.error(&setting.position, format!("{:?} is not allowed in a fleet", setting.key)));
        }
        Ok(Section {
            name: self.section.to_owned(),
            position: section.key.clone(),
            kind: kind.0.to_owned(),
            kind_position: kind.1.clone(),
            settings: self.settings,
        })
    }

    fn entries<'n>(&self, node: &'n Node, allowed: Option<&[&str]>) -> Result<Vec<(&'n String, &'n Entry)>, YamlError> {
        let entries = map(node).ok_or_else(|| self.error(&node.position, expected("a mapping or nothing", node)))?;
        let entries: Vec<_> = entries.into_iter().flatten().collect();
        if let Some(allowed) = allowed
            && let Some((key, entry)) = entries.iter().find(|(key, _)| !allowed.contains(&key.as_str()))
        {
            return Err(self.error(&entry.key, format!("unknown key {key:?} (allowed: {})", allowed.join(", "))));
        }
        Ok(entries)
    }

    fn option(&mut self, key: &str, position: &Position, node: &Node) -> Result<(), YamlError> {
        if !is_word(key, |c| c.is_ascii_lowercase(), |c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-') {
            let message = format!("malformed key {key:?}: expected a long option in lower case, without its dashes");
            return Err(self.error(position, message));
        }
        if let Some(line) = self.seen.insert(key.to_owned(), position.line) {
            return Err(self.error(position, format!("{key:?} is given both flat and nested (first in line {line})")));
        }
        match node.as_bool() {
            Some(true) => self.settings.push(Setting { key: key.to_owned(), value: None, position: position.clone() }),
            Some(false) => {}
            None => self.values(key, position, node)?,
        }
        Ok(())
    }

    fn values(&mut self, key: &str, position: &Position, node: &Node) -> Result<(), YamlError> {
        let items = match &node.value {
            Value::Null => Vec::new(),
            Value::List(items) => items.iter().map(|item| (item, &item.position)).collect(),
            _ => vec![(node, position)],
        };
        for (item, position) in items {
            let text = item.as_str().ok_or_else(|| self.mistyped(key, "text, a number or a list of them", item))?;
            let value = Some(self.anchored(key, text));
            self.settings.push(Setting { key: key.to_owned(), value, position: position.clone() });
        }
        Ok(())
    }

    fn params(&mut self, params: &IndexMap<String, Entry>) -> Result<(), YamlError> {
        for (name, Entry { key, node }) in params.iter().filter(|(_, entry)| !entry.node.is_null()) {
            if name.contains('=') {
                return Err(self.error(key, format!("malformed parameter name {name:?}")));
            }
            let text = node.as_str().ok_or_else(|| self.mistyped(name, "text, a number, true or false", node))?;
            let value = Some(format!("{name}={}", node.as_bool().map_or(text.to_owned(), |flag| flag.to_string())));
            self.settings.push(Setting { key: "params".to_owned(), value, position: key.clone() });
        }
        Ok(())
    }

    fn followup(&mut self, node: &Node) -> Result<(), YamlError> {
        let fields = node.as_map().ok_or_else(|| self.mistyped("followup", "a mapping or a list of them", node))?;
        let fields = fields.iter().filter(|(_, entry)| !entry.node.is_null());
        // On a command line, the prompt begins an entry and the other fields follow it.
        let (prompt, rest): (Vec<_>, Vec<_>) =
            fields.partition(|(field, _)| FOLLOWUP_PROMPTS.contains(&field.as_str()));
        if prompt.len() != 1 {
            return Err(self.error(&node.position, "a follow-up needs exactly one of \"skill\", \"text\" and \"file\""));
        }
        let mut fields = prompt.into_iter().chain(rest);
        fields.try_for_each(|(field, entry)| self.values(&format!("followup-{field}"), &entry.key, &entry.node))
    }

    /// The value, with a relative path made to start from the directory of the fleet file.
    fn anchored(&self, key: &str, value: &str) -> String {
        let path = || self.dir.join(value).to_string_lossy().into_owned();
        match key {
            _ if value.is_empty() => String::new(),
            "definition" if !value.starts_with("builtin:") => path(),
            "cwd" | "prompt-file" | "followup-file" | "tls-cert" | "tls-key" => path(),
            "repo" => Checkout::anchored_repo(self.dir, value),
            "tempdir" => Checkout::anchored_tempdir(self.dir, value),
            _ => value.to_owned(),
        }
    }

    fn mistyped(&self, key: &str, what: &str, node: &Node) -> YamlError {
        self.error(&node.position, format!("{key:?}: {}", expected(what, node)))
    }

    fn error(&self, position: &Position, message: impl AsRef<str>) -> YamlError {
        section_error(self.file, self.section, position, message.as_ref())
    }
}

/// The entries of a node that is a mapping or empty.
fn map(node: &Node) -> Option<Option<&IndexMap<String, Entry>>> {
    (node.is_null() || node.as_map().is_some()).then(|| node.as_map())
}

fn expected(what: &str, node: &Node) -> String {
    format!("expected {what}, found {}", node.describe())
}

fn section_error(file: &Path, section: &str, position: &Position, message: &str) -> YamlError {
    YamlError::new(file, position, format!("section {section:?}: {message}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn arguments(text: &str) -> Result<Vec<String>, String> {
        let config = Config::parse(Path::new("f.yaml"), Path::new("/100%"), text).map_err(|error| error.to_string())?;
        let settings = config.settings_of(&config.agents[0], |key| key != "model");
        Ok(settings.into_iter().map(Setting::argument).collect())
    }

    #[test]
    fn sections_become_arguments() {
        for (text, expected) in [
            ("a:", ""),
            ("a: { serial: true, unclaimed: false, title: ~, one-shot: false }", "--serial"),
            ("a: { state: { incoming: [A, B] }, title: 1.10 }", "--state-incoming=A --state-incoming=B --title=1.10"),
            ("a: { params: { x: True, y: 007, z: ~ } }", "--params=x=true --params=y=007"),
            ("a: { followup: [{ when: false, text: t }] }", "--followup-text=t --followup-when=false"),
            ("default: { tool: codex, model: m, parallel: 2 }\na: { parallel: 3 }", "--tool=codex --parallel=3"),
            ("default: { tool: codex, repo: 'h:r' }\na: { tool-command: cat, cwd: /c }", "--tool-command=cat --cwd=/c"),
            ("a: { definition: 'builtin:editor', repo: 'git@h:r' }", "--definition=builtin:editor --repo=git@h:r"),
            ("a: { definition: d.ts, repo: ../r:s }", "--definition=/100%/d.ts --repo=/100%/../r:s"),
            ("a: { prompt: { file: p }, tempdir: t%p }", "--prompt-file=/100%/p --tempdir=/100%%/t%p"),
        ] {
            assert_eq!(arguments(text).unwrap().join(" "), expected, "{text}");
        }
    }

    #[test]
    fn faults_name_their_place() {
        for (text, expected) in [
            ("- a", "f.yaml:1:1: expected a mapping of sections, found a list"),
            ("relay:", "f.yaml: the fleet has no agent section"),
            ("a: b", "f.yaml:1:4: section \"a\": expected a mapping or nothing, found \"b\""),
            ("relay:\n  prot: 1", "f.yaml:2:3: section \"relay\": unknown key \"prot\" (allowed: address, port,"),
            ("fleet:\n  foreground: yes", "f.yaml:2:15: section \"fleet\": \"foreground\": expected true or false"),
            ("a:\n  <<: x", "f.yaml:2:3: section \"a\": malformed key \"<<\""),
            ("a:\n  title: { a: b }", "f.yaml:2:10: section \"a\": \"title\": expected text"),
            ("a:\n  tag-name: a\n  tag: { name: b }", "f.yaml:3:10: section \"a\": \"tag-name\" is given both"),
            ("a:\n  one-shot: true", "f.yaml:2:3: section \"a\": \"one-shot\" is not allowed in a fleet"),
            ("a:\n  hooks: {}", "f.yaml:2:3: section \"a\": \"hooks\" can only be given in a definition file"),
            ("a:\n  followup: { args: x }", "f.yaml:2:13: section \"a\": a follow-up needs exactly one"),
            ("relay:\na:\n  agent-relay: x", "f.yaml:3:3: \"agent-relay\" cannot be used together"),
        ] {
            let error = arguments(text).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_stays_one_value(text in "[ -~\n\té]{0,40}") {
            let file = format!("a:\n  prompt-text: {}", serde_json::to_string(&text).unwrap());
            prop_assert_eq!(arguments(&file).unwrap(), [format!("--prompt-text={text}")]);
        }
    }
}
