//! The grammar of permission rules: `Read`, `mcp__server__get_*`, `Bash(git:*)`, `Read(//folder/**)`.

/// The tools that take a path.
const PATH_TOOLS: [&str; 7] = ["Read", "Edit", "Write", "MultiEdit", "NotebookEdit", "Glob", "Grep"];

/// The other common built-in tools, as claude spells them.
const OTHER_TOOLS: [&str; 7] = ["Bash", "Agent", "Task", "Skill", "WebFetch", "WebSearch", "TodoWrite"];

/// Which of a skill's two lists an entry is on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum List {
    Allow,
    Deny,
}

/// Whether the text is one name, with or without a pattern in parentheses.
pub(super) fn is_entry(entry: &str) -> bool {
    split(entry).is_some()
}

/// Why the entry has no effect on this list, if it has none.
pub(super) fn why_inert(entry: &str, list: List) -> Option<&'static str> {
    let effective = match split(entry) {
        Some(("*", None)) if list == List::Allow => return Some("voids the whole list"),
        Some((name, None)) => !name.contains('*') || is_namespace_pattern(name),
        Some(("Bash", Some(_))) => true,
        Some((name, Some(_))) if list == List::Deny => PATH_TOOLS.contains(&name),
        Some(("Read", Some(path))) => is_folder_pattern(path),
        _ => false,
    };
    (!effective).then_some(if list == List::Allow { "grants nothing" } else { "refuses nothing" })
}

/// The entries of a list that have an effect.
pub(super) fn effective(entries: &[String], list: List) -> Vec<&str> {
    let entries = entries.iter().map(|entry| entry.trim());
    if list == List::Allow && entries.clone().any(|entry| entry == "*") {
        return Vec::new();
    }
    entries.filter(|entry| why_inert(entry, list).is_none()).map(spelled).collect()
}

/// A built-in tool's name as claude spells it, whatever its letter case and underscores. Any other text stays as it is.
pub(super) fn spelled(name: &str) -> &str {
    builtin_at(0, name).unwrap_or(name)
}

/// The built-in tool whose name is one slip of the finger away from that of the entry.
pub(super) fn mistyped(entry: &str) -> Option<&'static str> {
    let (name, _) = split(entry)?;
    builtin_at(1, name).filter(|_| builtin_at(0, name).is_none())
}

fn builtin_at(distance: usize, name: &str) -> Option<&'static str> {
    let name = name.replace('_', "").to_ascii_lowercase();
    let mut tools = PATH_TOOLS.into_iter().chain(OTHER_TOOLS);
    tools.find(|tool| strsim::osa_distance(&name, &tool.to_ascii_lowercase()) == distance)
}

/// The tool's name and the pattern.
pub(super) fn split(entry: &str) -> Option<(&str, Option<&str>)> {
    let entry = entry.trim();
    let (name, pattern) = match entry.split_once('(') {
        Some((name, rest)) => (name, Some(rest.strip_suffix(')').filter(|pattern| !pattern.trim().is_empty())?)),
        None => (entry, None),
    };
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_.-*/".contains(c);
    (crate::text::is_word(name, |c| c.is_ascii_alphanumeric() || c == '*', allowed)
        && !entry.contains(char::is_control))
    .then_some((name, pattern))
}

/// `mcp__server__*` or `mcp__server__get_*`: one server must be named.
fn is_namespace_pattern(name: &str) -> bool {
    let fixed = name.strip_suffix('*').filter(|fixed| !fixed.contains('*'));
    fixed.and_then(|fixed| fixed.strip_prefix("mcp__")?.split_once("__")).is_some_and(|(server, _)| !server.is_empty())
}

/// `//absolute/folder/**`.
fn is_folder_pattern(path: &str) -> bool {
    path.strip_prefix("//").and_then(|path| path.strip_suffix("/**")).is_some_and(|folder| !folder.contains('*'))
}
