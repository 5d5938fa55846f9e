//! What the engine reads from a loaded definition: rendered prompts, follow-ups, models and identity.

use std::time::SystemTime;

use proptest::prelude::*;

use super::*;
use crate::hooks::Job;
use crate::task::{FlowDefaults, Summary, Task};
use crate::tool::Prompt;

fn load(source: &Source, options: &[(&str, &str)]) -> Result<Definition, DefinitionError> {
    let overrides = options.iter().fold(Overrides::default(), |overrides, (key, value)| overrides.set(key, *value));
    futures::executor::block_on(Definition::load(source, &LoadOptions { overrides, ..LoadOptions::default() }))
}

fn builtin(kind: &str, mode: &str, options: &[(&str, &str)]) -> Definition {
    load(&Source::Builtin { kind: kind.into(), mode: Some(mode.into()) }, options).unwrap()
}

fn task(keys: &[(&str, &str)]) -> Summary {
    let mut task = Task::new("FOO#12".parse().unwrap(), "# TASK: Mend {id}");
    keys.iter().for_each(|(key, value)| task.header.set(*key, *value));
    task.summary(SystemTime::UNIX_EPOCH)
}

/// The prompt and the follow-ups that apply, each as one string.
fn prompts(definition: &Definition, keys: &[(&str, &str)], job: &Job) -> Result<Vec<String>, String> {
    let values = TemplateValues { task: &task(keys), flows: &FlowDefaults::default(), params: &definition.params, job };
    let followups = definition.followups.iter().filter(|followup| followup.applies(&values).unwrap());
    let templates = [&definition.prompt].into_iter().chain(followups.map(|followup| &followup.prompt));
    let rendered = templates.map(|template| match template.render(&values).map_err(|error| error.to_string())? {
        Prompt::Skill { skill, args } => Ok(format!("/{skill} {args}")),
        Prompt::Text { text } => Ok(text),
    });
    rendered.collect()
}

fn render(template: &str, keys: &[(&str, &str)]) -> Result<String, String> {
    let job = Job { dir: "/w".into(), request: " look\n  here ".into(), ..Job::default() };
    Ok(prompts(&builtin("editor", "edit", &[("prompt-text", template)]), keys, &job)?.remove(0))
}

#[test]
fn placeholders_and_conditionals() {
    let keys = [("Source", "branch:dev"), ("Changeset", "branch:t/{id}"), ("After", "a, b")];
    for (template, expected) in [
        ("{id}|{title}|{prompt}|{workdir}|{source-dir}", "FOO#12|Mend {id}|look here|/w|"),
        ("{changeset} {changeset-type} {changeset-name}", "branch:t/FOO-12 branch t/FOO-12"),
        ("{target} {target-type} {target-name}", "source branch dev"),
        ("{key:After}|{key:after}", "a, b|"),
        ("{{{id}}}", "{FOO#12}"),
        ("{?id:{id}}", "FOO#12"),
        ("{?id:{{a: b}} }", "{a: b} "),
        ("{?key:After:x}{?key:Group:y}{?key:Group=:z}", "xz"),
        ("{?source-type=branch: b}{?source-type=worktree: w}\n", " b\n"),
    ] {
        assert_eq!(render(template, &keys).unwrap(), expected);
    }
}

#[test]
fn an_invalid_flow_value_matters_only_once_it_is_parsed() {
    let keys = [("Source", "nonsense")];
    assert_eq!(render("{source}{?source-dir:{source-name}}", &keys).unwrap(), "nonsense");
    assert!(render("{?source-type:x}", &keys).unwrap_err().contains("invalid Source value"));
}

#[test]
fn a_prompt_file_loses_its_byte_order_mark_and_carriage_returns() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}Do {id}\r\n\r\nnow\r\n").unwrap();
    let definition = builtin("editor", "edit", &[("prompt-file", file.path().to_str().unwrap())]);
    assert_eq!(prompts(&definition, &[], &Job::default()).unwrap(), ["Do FOO#12\n\nnow\n"]);
}

#[test]
fn the_use_of_a_requests_prompt() {
    use PromptUse::*;
    let prompt_use = |definition: Definition| match definition.work {
        Work::Request(request) => request.prompt,
        other => panic!("{other:?}"),
    };
    for (text, followup, when, expected) in [
        ("{id}", "a", "b", Ignored),
        ("{?prompt:{prompt}}", "a", "b", Optional),
        ("{?prompt=x:y}", "a", "b", Optional),
        ("{?prompt=x:{prompt}}", "a", "b", Required),
        ("{?id:{prompt}}", "a", "b", Required),
        ("{id}", "{prompt}", "b", Required),
        ("{id}", "a", "{prompt}", Optional),
    ] {
        let options = [("prompt-text", text), ("followup-text", followup), ("followup-when", when)];
        assert_eq!(prompt_use(builtin("editor", "edit", &options)), expected, "{options:?}");
    }
    let builtins = [("editor", "edit"), ("researcher", "request"), ("estimator", "request")];
    assert_eq!(builtins.map(|(kind, mode)| prompt_use(builtin(kind, mode, &[]))), [Required, Optional, Ignored]);
}

#[test]
fn the_implementers_followups_depend_on_its_parameters_and_the_changeset() {
    let job = Job { changeset_worktree: "w".into(), ..Job::default() };
    let plain = builtin("implementer", "implement", &[]);
    assert_eq!(prompts(&plain, &[], &job).unwrap(), ["/ase-task-implement --next DONE --worktree w FOO#12"]);

    let thorough = builtin("implementer", "implement", &[("params", "review=true"), ("params", "lint=true")]);
    let expected = [
        "/ase-task-implement --next DONE --changeset worktree --worktree w FOO#12",
        "/ase-repo-review --auto --branch b --staged --unstaged",
        "/ase-code-lint --auto --no-changelog --unstaged --worktree w",
    ];
    assert_eq!(prompts(&thorough, &[("Changeset", "branch:b")], &job).unwrap(), expected);
    assert_eq!(prompts(&thorough, &[("Changeset", "attachment:a")], &job).unwrap().len(), 1);

    let blank = builtin("editor", "edit", &[("followup-text", " {key:None}\n"), ("followup-text", "next")]);
    assert_eq!(prompts(&blank, &[], &job).unwrap()[1..], ["next"]);
    assert!(blank.prompt.mentions_source_dir() && !plain.prompt.mentions_source_dir());
}

#[test]
fn the_model_follows_the_effort() {
    for (choice, effort, expected) in [
        ("one", "XL", Some("one")),
        ("S=a, *=b", "S 1f2e", Some("a")),
        ("S=a, *=b", "XS", Some("b")),
        ("S=a", "", None),
        ("", "S", None),
    ] {
        let model = builtin("editor", "edit", &[("model", choice)]).model;
        assert_eq!(model.for_task(&task(&[("Effort", effort)])), expected);
        assert_eq!(model.to_string(), choice.replace(' ', ""));
    }
}

#[test]
fn runs_are_kept_by_kind_or_by_tag() {
    let options = [("assign-name", "ann")];
    let own = builtin("implementer", "draft", &options);
    assert_eq!((&*own.role, &*own.runs_folder), ("implementer", "agent-implementer"));
    let derived = load(&Source::Adhoc(Some("builtin:implementer-draft".into())), &options).unwrap();
    assert_eq!((&*derived.role, &*derived.runs_folder), ("ann", "agent-tag-implementer-draft"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn escaped_text_and_values_come_out_verbatim(text in "[{}?:=a é\n]{0,12}", value in "[{}?:=id é]{1,12}") {
        let escaped = text.replace('{', "{{").replace('}', "}}");
        let rendered = render(&format!("{escaped}{{key:K}}{{?id:{escaped}.}}"), &[("K", &value)]);
        prop_assert_eq!(rendered, Ok(format!("{text}{value}{text}.")));
    }

    #[test]
    fn any_template_is_rendered_or_refused_with_a_position(template in "x([{}?:=é\n]|id|key:|param:|\\{\\?){0,12}") {
        match load(&Source::Adhoc(Some("builtin:editor".into())), &[("prompt-text", &template)]) {
            Ok(_) => prop_assert!(render(&template, &[]).unwrap().starts_with('x')),
            Err(error) => prop_assert!(error.to_string().contains("(at position ")),
        }
    }
}
