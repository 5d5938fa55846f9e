//! The fuzz target for templates.

use std::time::SystemTime;

use indexmap::IndexMap;

use super::PromptUse;
use super::template::{Scope, Template, TemplateValues};
use crate::hooks::Job;
use crate::task::{FlowDefaults, InvalidFlow, Task};

/// A value that no template of this target contains or compares with.
const MARK: &str = "\0";

/// The input is a template and, after a `^`, a value for its placeholders.
pub(crate) fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input).replace(MARK, "");
    let (source, value) = input.split_once('^').unwrap_or((&input, "{id}"));
    let parse = |source: &str| Template::parse(source, Scope { params: &params(""), has_request: true });

    let escaped = parse(&source.replace('{', "{{").replace('}', "}}")).expect("escaped text is a template");
    assert_eq!(render(&escaped, value, &Job::default()).as_deref(), Ok(source), "escaped text comes out as it was");

    let template = match parse(source) {
        Ok(template) => template,
        Err(error) => {
            let cited = source.get(error.bytes).expect("an error cites whole characters of the template");
            return assert!(cited.starts_with(['{', '}']), "an error begins at a brace, and not at {cited:?}");
        }
    };
    let job = Job { request: "r".into(), source_dir: "/s".into(), ..Job::default() };
    let Ok(text) = render(&template, MARK, &job) else {
        return assert!(source.contains("target-"), "only the type or name of the invalid flow value fails");
    };

    let value = format!("{MARK}{value}{MARK}");
    assert_eq!(render(&template, &value, &job), Ok(text.replace(MARK, &value)), "no value is expanded again");
    let doubled = parse(&format!("{source} {source}")).expect("two templates in a row are a template");
    assert_eq!(render(&doubled, MARK, &job), Ok(format!("{text} {text}")), "a part does not affect the next");

    if template.prompt_use() == PromptUse::Ignored {
        let job = Job { request: String::new(), ..job.clone() };
        assert_eq!(render(&template, MARK, &job).as_ref(), Ok(&text), "an ignored prompt has no effect");
    }
    if !template.mentions_source_dir() {
        let job = Job { source_dir: "".into(), ..job };
        assert_eq!(render(&template, MARK, &job), Ok(text), "a directory that is not mentioned has no effect");
    }
}

fn params(value: &str) -> IndexMap<String, String> {
    [("p".to_owned(), value.to_owned()), ("empty".to_owned(), String::new())].into()
}

/// The title, the key `K` and the parameter `p` have this value.
fn render(template: &Template, value: &str, job: &Job) -> Result<String, InvalidFlow> {
    let mut task = Task::new("T1".parse().expect("a valid id"), "").summary(SystemTime::UNIX_EPOCH);
    task.header = [("K", value), ("Changeset", "branch:t/{id}"), ("Target", "invalid")].into_iter().collect();
    value.clone_into(&mut task.title);
    template.render(&TemplateValues { task: &task, flows: &FlowDefaults::default(), params: &params(value), job })
}
