//! The fuzz target for task files.

use std::time::SystemTime;

use super::syntax::trim;
use super::{Attachment, Lifecycle, Summary, Task, TaskId};

/// The input is a task file. Each `^` after it begins an edit, whose first character says where its text goes.
pub(crate) fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let mut parts = input.split('^');
    let file = parts.next().unwrap_or_default();
    let lifecycle = Lifecycle::ALL[file.len() % Lifecycle::ALL.len()];
    let id: TaskId = "T1".parse().expect("a valid id");
    let parse = |text: &str| Task::parse(id.clone(), text, lifecycle);
    let Ok(mut task) = parse(file) else { return };

    if !file.contains('\r') {
        let from_windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
        assert_eq!(parse(&from_windows).as_ref(), Ok(&task), "a byte order mark and CRLF change nothing");
    }
    for (end, _) in file.match_indices('\n').step_by(1 + file.len() / 64) {
        if let Some(summary) = Summary::parse_start(&id, &file[..=end], lifecycle, SystemTime::UNIX_EPOCH) {
            assert_eq!(summary, task.summary(SystemTime::UNIX_EPOCH), "a listing agrees with the whole file");
        }
    }

    parts.for_each(|part| edit(&mut task, part));
    let given = task.clone();
    if task.normalise(lifecycle).is_err() {
        return;
    }
    assert_eq!(words(&task), words(&given), "normalising loses no content");
    let mut twice = task.clone();
    assert_eq!(twice.normalise(lifecycle).map(|()| &twice), Ok(&task), "normalising is idempotent");

    let text = task.text();
    let read = parse(&text).expect("what is written can be read");
    assert_eq!(read, task, "no key or attachment is forged, changed or lost in {text:?}");
    assert_eq!(read.text(), text, "saving again changes nothing");
    assert_eq!(read.full_tag(), task.full_tag(), "the entity tag survives");
    assert_eq!(stray_lines(&read), stray_lines(&task), "the lines that are no keys are kept");
}

fn edit(task: &mut Task, part: &str) {
    let mut characters = part.chars();
    let (place, text) = (characters.next(), characters.as_str());
    let (key, value) = text.split_once('=').unwrap_or(("Note", text));
    match (place, task.attachments.last_mut()) {
        (Some('b'), _) => text.clone_into(&mut task.body),
        (Some('h'), _) => task.header.set(key, value),
        (Some('t'), _) => task.header.set_tag(text),
        (Some('r'), _) => drop(task.header.remove(text)),
        (Some('k'), Some(attachment)) => attachment.set(key, value),
        (Some('d'), Some(attachment)) => attachment.set("Data", text),
        (Some('x'), Some(attachment)) => drop(attachment.remove(text)),
        _ => task.attachments.push([("Type", "text/plain"), ("Data", text)].into_iter().collect()),
    }
}

/// The words of the plan and of each attachment's content.
fn words(task: &Task) -> Vec<Vec<&str>> {
    let texts = task.attachments.iter().filter_map(Attachment::data).chain([task.body.as_str()]);
    texts.map(|text| text.split_whitespace().collect()).collect()
}

fn stray_lines(task: &Task) -> Vec<&str> {
    let blocks = task.attachments.iter().map(|attachment| &attachment.keys).chain([&task.header.keys]);
    let mut lines: Vec<_> =
        blocks.flat_map(|keys| keys.stray_lines()).flat_map(|stray| stray.text.lines().map(trim)).collect();
    lines.sort_unstable();
    lines
}
