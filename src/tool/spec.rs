//! Sub-agents and skills as a definition declares them. The shapes are those of `@sema-agent/core`.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// An agent that the tool's main agent can delegate to.
///
/// Unknown fields are refused, because a mistyped restriction must not go unnoticed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a sub-agent, as an object with a name")]
pub struct SubagentDefinition {
    /// Unique among the sub-agents.
    pub name: String,
    /// Tells the model when to pick it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when_to_use: Option<String>,
    /// A shorter text for the same, which is preferred.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when_to_use_lean: Option<String>,
    /// The only tools that it may use, delegation included. Unset or `["*"]` means all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_tools: Option<Vec<String>>,
    /// The tools that it may not use, even if they are allowed.
    #[serde(default, deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub deny_tools: Vec<String>,
    /// The skills that it starts with.
    #[serde(default, deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<SkillSpec>,
    /// Whether it always runs in the background.
    #[serde(default, deserialize_with = "flag", skip_serializing_if = "Option::is_none")]
    pub background: Option<bool>,
    /// Where it works, unless in the job's directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    /// Its model, given as a name or as an object with an `id`. Unset means the caller's.
    #[serde(default, deserialize_with = "model", skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Its thinking level, such as `high`. Unset means the caller's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<String>,
    /// Its instructions. They are no template, so no text of a task gets into them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<String>,
    /// The most turns that it may take. A number that is not positive and finite is ignored.
    #[serde(default, deserialize_with = "number", skip_serializing_if = "Option::is_none")]
    pub max_turns: Option<f64>,
    /// Its long-term memory: `user`, `project` or `local`, or an object with that as its `scope`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Value>,
    /// Whether it can save memories. With `false`, it is told that it cannot.
    #[serde(default, deserialize_with = "flag", skip_serializing_if = "Option::is_none")]
    pub memory_persistence_capable: Option<bool>,
    /// The sub-agent that watches it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observer: Option<String>,
    /// Added to each report that the observer gets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observer_message: Option<String>,
}

/// How a sub-agent's changes are kept apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    /// In a Git worktree of its own.
    Worktree,
}

/// A skill that needs no plugin.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[serde(expecting = "a skill, as an object with a name, a description and content")]
pub struct SkillSpec {
    /// Unique among the skills.
    pub name: String,
    /// Tells the model when to use it.
    pub description: String,
    /// Its instructions. They are no template, so no text of a task gets into them.
    pub content: String,
    /// Permission rules for what may run without asking once it is active.
    #[serde(default, deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub allowed_tools: Vec<String>,
    /// Permission rules for what is refused once it is active.
    #[serde(default, deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub disallowed_tools: Vec<String>,
    /// The files that come with it.
    #[serde(default, deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<SkillFile>,
    /// What `${SKILL_ROOT}` and `${CLAUDE_PLUGIN_ROOT}` stand for. Unset means the folder that it is written to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_dir: Option<String>,
}

/// A file that comes with a skill.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a file, as an object with a path and content")]
pub struct SkillFile {
    /// Relative to the skill's folder, which it must not leave.
    pub path: String,
    /// Its text.
    pub content: String,
}

/// A list, for which `null` means none.
fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// A value that may be `null`. YAML scalars arrive as the text that was typed, so `read` also meets strings.
fn optional<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    read: impl FnOnce(&Value) -> Option<T>,
) -> Result<Option<T>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(None),
        value => read(&value).map(Some).ok_or_else(|| Error::custom(format!("expected {expected}, found {value}"))),
    }
}

fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<bool>, D::Error> {
    optional(deserializer, "true or false", |value| {
        value.as_bool().or_else(|| value.as_str()?.to_ascii_lowercase().parse().ok())
    })
}

fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    optional(deserializer, "a number", |value| {
        // YAML spells the numbers that are not finite `.inf` and `.nan`.
        let typed =
            || value.as_str().map(|text| text.to_ascii_lowercase().replace(".inf", "inf").replace(".nan", "nan"));
        value.as_f64().or_else(|| typed()?.parse().ok())
    })
}

fn model<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    optional(deserializer, "the name of a model, or an object with it as \"id\"", |value| {
        Some(value.get("id").or_else(|| value.get("model")).unwrap_or(value).as_str()?.to_owned())
    })
}
