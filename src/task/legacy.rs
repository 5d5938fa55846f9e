//! Converts the older forms of a task file as they are read.

use super::State::*;
use super::syntax::{BLANKS, Lines, after_task_heading, trim};
use super::{Attachment, Header, Lifecycle, State, TaskId};

/// For a file without a header that has a task heading: moves its key lines to the header, and returns its plan.
pub(super) fn convert_heading(text: &str, header: &mut Header) -> Option<String> {
    let (position, title) =
        Lines::new(text).enumerate().find_map(|(position, line)| Some((position, heading(line)?)))?;
    let mut rest = String::new();
    for (_, line) in Lines::new(text).enumerate().filter(|(other, _)| *other != position) {
        match glyph_line(line) {
            Some((key, value)) if header.get(key).is_none() => header.set(key, value),
            _ if rest.is_empty() && trim(line).is_empty() => {}
            _ => rest.extend([line, "\n"]),
        }
    }
    Some(format!("#   TASK: {title}\n\n{rest}"))
}

/// Replaces the keys of older formats by those of today.
pub(super) fn convert_keys(header: &mut Header, lifecycle: Lifecycle) {
    if (header.get("Type").is_none() || header.get("Properties").is_some())
        && let Some(state) = header.get("Status").and_then(|status| translate(status, lifecycle))
    {
        header.set("Status", state.name());
    }
    if header.get("Properties").is_some() {
        let properties = header.list("Properties").filter(|item| !item.eq_ignore_ascii_case("none")).map(|item| {
            let is_grilled = item.eq_ignore_ascii_case("grilled");
            if is_grilled { "grilled:specification, grilled:design, grilled:verification" } else { item }
        });
        let tags = header.tags().chain(properties).collect::<Vec<_>>().join(", ");
        header.remove("Properties");
        if !tags.is_empty() {
            header.set("Tags", tags);
        }
    }
    if let Some(branch) = header.remove("Branch")
        && !matches!(branch.as_str(), "" | "current")
        && header.get("Changeset").is_none()
    {
        header.set("Changeset", format!("branch:{branch}"));
    }
}

pub(super) fn convert_attachment(attachment: &mut Attachment) {
    const OLD_KIND: &str = "kind=\"preflight\"";
    if attachment.has_mime("text/x-diff") && attachment.content_type().contains(OLD_KIND) {
        attachment.set("Type", attachment.content_type().replace(OLD_KIND, "kind=\"draft\""));
    }
}

/// The title on a line `# TASK: title` or `# TASK <id>: title`.
fn heading(line: &str) -> Option<&str> {
    let (named, title) = after_task_heading(line)?.split_once(':')?;
    let id = named.trim_matches(BLANKS);
    (id.is_empty() || (named.starts_with(BLANKS) && id.parse::<TaskId>().is_ok())).then(|| trim(title))
}

fn glyph_line(line: &str) -> Option<(&'static str, &str)> {
    [('⎈', "Created"), ('⚙', "Modified"), ('☯', "Kind")].into_iter().find_map(|(glyph, key)| {
        let value = line.strip_prefix(glyph)?.trim_start_matches(BLANKS).strip_prefix(key)?.strip_prefix(':')?;
        Some((key, trim(value)))
    })
}

fn translate(status: &str, lifecycle: Lifecycle) -> Option<State> {
    let in_enterprise = match status {
        "DRAFTED" | "REJECTED" => Drafted,
        "APPROVED" => Planned,
        "DEFERRED" => Shelved,
        "STARTED" => Implementing,
        "BLOCKED" => Stalled,
        "COMPLETED" => Integrated,
        _ => return None,
    };
    Some(lifecycle.adapt(in_enterprise))
}
