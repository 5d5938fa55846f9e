//! The JSON Schema of YAML definitions, for editors. It is made from the table of options.

use serde_json::{Map, Value, json};

use super::builtin::{self, Builtin};
use super::options::{FOLLOWUP, GROUPS, Key, SECTIONS, Shape};

/// The schema (draft 7) of a YAML definition. It knows the keys and the form of each value; the rules between options
/// are left to [`Definition::load`](super::Definition::load).
pub fn json_schema() -> Value {
    let reference = |key: Key| json!({ "$ref": format!("#/definitions/{}", key.name()) });
    let group = |name| object(Key::of_group(name).map(|(field, key)| (field, reference(key))));

    let flat = Key::flat().map(|key| (key.name(), reference(key)));
    let nested = GROUPS.map(|name| (name, described(nullable(group(name)), &format!("The options {name}-*"))));
    let sections = SECTIONS.into_iter().filter_map(|(name, help)| {
        let schema = match name {
            "definition" => base(),
            "params" => params(),
            FOLLOWUP => followups(group(FOLLOWUP)),
            "agents" => list(json!({ "$ref": "#/definitions/subagent" })),
            "skills" => list(json!({ "$ref": "#/definitions/skill" })),
            _ => return None,
        };
        Some((name, described(schema, help)))
    });

    let options = Key::ALL.iter().filter(|key| **key != Key::Params).map(|key| (key.name(), option(*key)));
    let definitions = map(options.chain([("subagent", subagent()), ("skill", skill())]));
    let head = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "title": "An agent definition for ase" });
    let body = object(sections.chain(flat).chain(nested));
    with(with(head, body), json!({ "definitions": definitions }))
}

fn option(key: Key) -> Value {
    let spec = key.spec();
    let value = match (key.choices().as_slice(), key.states().as_slice()) {
        _ if key == Key::FollowupWhen => scalar(),
        ([], []) => text(),
        ([], states) => json!({ "anyOf": [{ "enum": states }, { "type": "string", "pattern": any_case(states) }] }),
        (choices, _) => json!({ "enum": choices }),
    };
    let schema = match spec.shape {
        Shape::Flag => flag(),
        Shape::One(_) => nullable(value),
        Shape::Many(_) => many(value),
    };
    let notes: String = spec.notes().iter().map(|note| format!(" [{note}]")).collect();
    described(schema, &format!("{}{notes}", spec.help))
}

/// A pattern for these words in any letter case, which JSON Schema has no flag for.
fn any_case(words: &[&str]) -> String {
    let letter = |c: char| format!("[{}{}]", c.to_ascii_uppercase(), c.to_ascii_lowercase());
    let words: Vec<String> = words.iter().map(|word| word.chars().map(letter).collect()).collect();
    format!("^({})$", words.join("|"))
}

fn base() -> Value {
    let kinds = builtin::KINDS.iter().map(|kind| format!("{}{}", builtin::PREFIX, kind.name));
    let builtins: Vec<_> = Builtin::all().map(Builtin::reference).chain(kinds).collect();
    let file = json!({ "type": "string", "not": { "type": "string", "pattern": format!("^{}", builtin::PREFIX) } });
    nullable(json!({ "anyOf": [{ "enum": builtins }, file] }))
}

fn params() -> Value {
    let declaration = object([
        ("desc", described(nullable(text()), "What it is for; errors quote this")),
        ("default", described(nullable(scalar()), "Its value unless one is given")),
        ("required", described(flag(), "Whether an empty value is refused")),
        ("allow", described(many(scalar()), "The only values that it takes, beside the empty one")),
    ]);
    json!({
        "type": ["object", "null"],
        "propertyNames": { "pattern": "^[A-Za-z][A-Za-z0-9_-]{0,63}$" },
        "additionalProperties": { "anyOf": [scalar(), declaration] },
    })
}

fn followups(fields: Value) -> Value {
    let has = |field: &str| json!({ "required": [field], "properties": { field: text() } });
    many(with(fields, json!({ "oneOf": (["skill", "text", "file"].map(has)) })))
}

fn subagent() -> Value {
    let words = |help| described(nullable(text()), help);
    let fields = object([
        ("name", described(text(), "Unique among the sub-agents")),
        ("whenToUse", words("Tells the model when to pick it")),
        ("whenToUseLean", words("A shorter text for the same, which is preferred")),
        ("systemPrompt", words("Its instructions")),
        ("allowTools", described(list(text()), "The only tools that it may use; [\"*\"] means all")),
        ("denyTools", described(list(text()), "The tools that it may not use, even if they are allowed")),
        ("skills", described(list(json!({ "$ref": "#/definitions/skill" })), "The skills that it starts with")),
        ("background", described(flag(), "Whether it always runs in the background")),
        ("isolation", described(json!({ "enum": ["worktree", null] }), "Gives it a Git worktree of its own")),
        ("model", described(json!({ "type": ["string", "object", "null"] }), "Its model, if not the caller's")),
        ("thinking", words("Its thinking level, if not the caller's")),
        ("maxTurns", described(json!({ "type": ["number", "null"] }), "The most turns that it may take")),
        ("memory", described(json!({}), "Its long-term memory: user, project or local")),
        ("memoryPersistenceCapable", described(flag(), "Whether it can save memories")),
        ("observer", words("The sub-agent that watches it")),
        ("observerMessage", words("Added to each report that the observer gets")),
    ]);
    with(fields, json!({ "required": ["name"] }))
}

fn skill() -> Value {
    let file = object([
        ("path", described(text(), "Relative to the skill's folder, which it must not leave")),
        ("content", described(text(), "The text of the file")),
    ]);
    let file = with(file, json!({ "required": ["path", "content"] }));
    let fields = object([
        ("name", described(text(), "Unique among the skills")),
        ("description", described(text(), "Tells the model when to use it")),
        ("content", described(text(), "Its instructions")),
        ("allowedTools", described(list(text()), "Permission rules for what may run without asking")),
        ("disallowedTools", described(list(text()), "Permission rules for what is refused")),
        ("files", described(list(file), "The files that come with it")),
        ("baseDir", described(nullable(text()), "What ${SKILL_ROOT} stands for, if not the skill's own folder")),
    ]);
    with(fields, json!({ "required": ["name", "description", "content"] }))
}

fn text() -> Value {
    json!({ "type": ["string", "number"] })
}

fn scalar() -> Value {
    json!({ "type": ["string", "number", "boolean"] })
}

fn flag() -> Value {
    json!({ "type": ["boolean", "null"] })
}

fn list(item: Value) -> Value {
    json!({ "type": ["array", "null"], "items": item })
}

fn many(item: Value) -> Value {
    json!({ "anyOf": [item, list(item.clone())] })
}

/// No value is as good as no key.
fn nullable(schema: Value) -> Value {
    json!({ "anyOf": [schema, { "type": "null" }] })
}

fn object<'a>(properties: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    json!({ "type": "object", "additionalProperties": false, "properties": map(properties) })
}

fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Map<String, Value> {
    entries.into_iter().map(|(name, schema)| (name.to_owned(), schema)).collect()
}

fn described(schema: Value, help: &str) -> Value {
    with(json!({ "description": help }), schema)
}

/// The keywords of both schemas.
fn with(first: Value, second: Value) -> Value {
    [first, second].iter().filter_map(Value::as_object).flat_map(Map::clone).collect::<Map<_, _>>().into()
}
