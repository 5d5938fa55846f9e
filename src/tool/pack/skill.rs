//! The texts that a model gets of an inline skill.

use std::fmt::Write;
use std::path::Path;

use crate::text::collapse;
use crate::tool::check::SKILL_FILE;
use crate::tool::{SkillSpec, SubagentDefinition, ToolChoice, ToolOptions};

/// How many characters of a skill's files are delivered within its text.
const ATTACHMENT_CHARACTERS: usize = 50_000;

/// The prompt that runs a skill. The arguments are task text, so they stand outside it.
pub(in crate::tool) fn invocation(options: &ToolOptions, skill: &SkillSpec, pack_dir: &Path, args: &str) -> String {
    let (skill, name) = (loaded(options, skill, pack_dir), &skill.name);
    match args {
        "" => format!("{skill}\n\nFollow the skill \"{name}\" above."),
        _ => format!("{skill}\n\nFollow the skill \"{name}\" above, with these arguments: {args}"),
    }
}

/// Tells a model where to find skills. It is empty if there are none, and begins with a blank line otherwise.
pub(in crate::tool) fn listing<'a>(skills: impl Iterator<Item = &'a SkillSpec>, pack_dir: &Path) -> String {
    let line = |skill: &SkillSpec| {
        format!("- {}: {} ({})\n", skill.name, collapse(&skill.description), pack_dir.join(file(skill)).display())
    };
    match skills.map(line).collect::<String>() {
        lines if lines.is_empty() => lines,
        lines => format!(
            "\n\n<skills>\nWhen one of these skills fits your work, read its file and follow it.\n{lines}</skills>"
        ),
    }
}

/// The whole skill, for a tool that does not load it by itself.
pub(super) fn loaded(options: &ToolOptions, skill: &SkillSpec, pack_dir: &Path) -> String {
    // The tools announce the folder of a skill that they load, so the body announces only another one.
    let opening = if skill.base_dir.is_none() { announcement(skill, pack_dir) } else { String::new() };
    format!("<skill name=\"{}\">\n{opening}{}\n</skill>", skill.name, body(options, skill, pack_dir).trim_end())
}

/// What follows the front matter in the skill's file.
pub(super) fn body(options: &ToolOptions, skill: &SkillSpec, pack_dir: &Path) -> String {
    let opening = if skill.base_dir.is_some() { announcement(skill, pack_dir) } else { String::new() };
    let files = match &skill.files[..] {
        [] => String::new(),
        files if can_open_files(options, skill) => {
            let lines: String = files.iter().map(|file| format!("\n- {}", file.path)).collect();
            format!("\n\nFiles of this skill, in {}:{lines}", root(skill, pack_dir))
        }
        _ => attachments(skill, pack_dir),
    };
    [opening, with_root(&skill.content, skill, pack_dir), files].concat()
}

/// The text with both placeholders for the skill's directory filled in.
pub(super) fn with_root(text: &str, skill: &SkillSpec, pack_dir: &Path) -> String {
    let root = root(skill, pack_dir);
    let parts = text.split("${SKILL_ROOT}").map(|part| part.replace("${CLAUDE_PLUGIN_ROOT}", &root));
    parts.collect::<Vec<_>>().join(&root)
}

pub(super) fn folder(skill: &SkillSpec) -> String {
    format!("skills/{}", skill.name)
}

pub(super) fn file(skill: &SkillSpec) -> String {
    format!("{}/{SKILL_FILE}", folder(skill))
}

fn root(skill: &SkillSpec, pack_dir: &Path) -> String {
    skill.base_dir.clone().unwrap_or_else(|| pack_dir.join(folder(skill)).display().to_string())
}

fn announcement(skill: &SkillSpec, pack_dir: &Path) -> String {
    format!("Base directory for this skill: {}\n\n", root(skill, pack_dir))
}

/// Nothing is written to a `baseDir`, a command may have no access to files, and a sub-agent may lack the tool.
fn can_open_files(options: &ToolOptions, skill: &SkillSpec) -> bool {
    let can_read = |agent: &SubagentDefinition| {
        super::allowed_tools(agent).is_none_or(|tools| tools.contains(&"Read"))
            && !agent.deny_tools.iter().any(|tool| tool.trim() == "*" || tool.trim().starts_with("Read"))
    };
    let has_it = |agent: &&SubagentDefinition| agent.skills.iter().any(|other| other.name == skill.name);
    skill.base_dir.is_none()
        && !matches!(options.choice, ToolChoice::Command(_))
        && options.subagents.iter().filter(has_it).all(can_read)
}

fn attachments(skill: &SkillSpec, pack_dir: &Path) -> String {
    let mut section = "\n\n## Attachments".to_owned();
    let mut room = ATTACHMENT_CHARACTERS;
    for file in &skill.files {
        let content = with_root(&file.content, skill, pack_dir);
        let length = content.chars().count();
        let shown = length.min(room);
        room -= shown;
        let _ = write!(section, "\n\n### {}\n\n", file.path);
        section.extend(content.chars().take(shown));
        if shown < length {
            let whole = pack_dir.join(folder(skill)).join(&file.path);
            let _ = write!(
                section,
                "\n[{} of {length} characters left out: attachments are limited to {ATTACHMENT_CHARACTERS} in all. \
                 The whole file is {}]",
                length - shown,
                whole.display(),
            );
        }
    }
    section
}
