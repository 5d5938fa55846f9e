//! What each hook may return.

use ase_host::hooks::{Hook, Job, Outcome, ToolResult};
use ase_host::tool::Prompt;

use super::Embedded;

/// Has the hook return the value of each expression in turn, and compares the answer or the start of the error.
async fn check(hook: Hook, cases: &[(&str, &str)]) {
    let expressions: Vec<_> = cases.iter().map(|(expression, _)| format!("() => ({expression})")).collect();
    let preamble = format!("const cases = [{}]\nconst ring = {{}}; ring.ring = ring", expressions.join(",\n"));
    let embedded = Embedded::new(&preamble, &format!("{}: () => cases.shift()()", hook.name())).await;
    let (hooks, context, task) = (embedded.hook(hook), &embedded.context, &embedded.tasks[0]);
    let (job, result, prompt) = (Job::default(), ToolResult::default(), Prompt::Text { text: "old".into() });
    macro_rules! show {
        ($answer:expr) => {
            $answer.map_or_else(|error| format!("! {error}"), |answer| format!("{answer:?}"))
        };
    }
    for (expression, expected) in cases {
        let answer = match hook {
            Hook::Order => show!(hooks.order(&embedded.tasks, context).await),
            Hook::Passes => show!(hooks.passes(&[(task.clone(), task.clone())], context).await.remove(0)),
            Hook::Ready => show!(hooks.ready(task, context).await),
            Hook::Prepare => show!(hooks.prepare(task, &job, context).await),
            Hook::Prompt => show!(hooks.prompt(task, &prompt, &job, context).await),
            Hook::Model => show!(hooks.model(task, "old", &job, context).await),
            Hook::Verdict => show!(hooks.verdict(task, &result, context).await),
            Hook::Success => show!(hooks.success(task, &result, context).await),
            Hook::Settle => show!(hooks.settle(task, &Outcome::default(), context).await),
            other => unreachable!("{other:?} returns nothing"),
        };
        assert_eq!(answer, *expected, "{hook:?} returning {expression}");
    }
}

#[tokio::test]
async fn order() {
    let cases = [
        ("['b', { id: 'a' }, 5, null, 'no id', Symbol(), { id: 1n }]", r#"[TaskId("b"), TaskId("a")]"#),
        ("new Proxy(['a'], {})", r#"[TaskId("a")]"#),
        ("undefined", "! expected an array of tasks or ids, got undefined"),
        ("new Set(['a'])", "! expected an array of tasks or ids, got an object"),
        ("[{ get id() { throw new Error('getter') } }]", "! getter"),
    ];
    check(Hook::Order, &cases).await;
}

#[tokio::test]
async fn passes() {
    let cases = [
        ("true", "Some(true)"),
        ("false", "Some(false)"),
        ("1", "None"),
        ("Promise.resolve(true)", "None"),
        ("null.x", "! TypeError: Cannot read properties of null (reading 'x')"),
    ];
    check(Hook::Passes, &cases).await;
}

#[tokio::test]
async fn each_pair_of_passes_has_its_own_answer() {
    let embedded = Embedded::new("", "passes(a, b) { if (a === b) throw new Error(a.id); return a.id < b.id }").await;
    let pairs = [(0, 1), (0, 0), (1, 0), (1, 1)].map(|(a, b)| (embedded.tasks[a].clone(), embedded.tasks[b].clone()));
    let answers = embedded.hook(Hook::Passes).passes(&pairs, &embedded.context).await;
    assert!(answers[1].clone().unwrap_err().details.unwrap().contains("x.mts:3:35"), "{answers:?}");
    let answers: Vec<_> = answers.into_iter().map(|answer| answer.map_err(|error| error.message)).collect();
    assert_eq!(answers, [Ok(Some(true)), Err("a".into()), Ok(Some(false)), Err("b".into())]);
}

#[tokio::test]
async fn ready_and_success() {
    let odd = ["false", "''", "undefined", "1", "Symbol()", "5n", "ring", "new Proxy({}, {})"];
    let cases = [("true", "Ready"), ("'CI'", r#"Wait("CI")"#), ("Promise.reject('text')", "! text")];
    check(Hook::Ready, &[&cases[..], &odd.map(|value| (value, "Skip"))].concat()).await;
    let cases = [("true", "None"), ("'why'", r#"Some("why")"#), ("Promise.reject(new Error('a\\n  b'))", "! a b")];
    check(Hook::Success, &[&cases[..], &odd.map(|value| (value, r#"Some("")"#))].concat()).await;
    check(Hook::Prepare, &odd.map(|value| (value, "()"))).await;
}

#[tokio::test]
async fn prompt() {
    let cases = [
        ("undefined", "None"),
        ("' new '", r#"Some(Text { text: " new " })"#),
        ("{ text: 'new', ring }", r#"Some(Text { text: "new" })"#),
        ("{ skill: 'kit:do' }", r#"Some(Skill { skill: "kit:do", args: "" })"#),
        ("{ skill: 'do', args: '-a' }", r#"Some(Skill { skill: "do", args: "-a" })"#),
        ("null", "! expected { skill, args }, { text }, a string or undefined, got null"),
        ("' \\n'", "! the text of the prompt is blank"),
        ("{ text: 'a', args: '' }", r#"! "text" cannot be given with "skill" or "args""#),
        ("{}", r#"! expected a string as "text" or "skill", got undefined"#),
        ("{ skill: 'a b' }", r#"! "a b" is no name of a skill"#),
        ("{ skill: 'do', args: 1n }", r#"! expected a string as "args", got a bigint"#),
        ("'x'.repeat(2 ** 28 + 1)", "! result: more than 268435456 characters of text"),
    ];
    check(Hook::Prompt, &cases).await;
}

#[tokio::test]
async fn model_and_verdict() {
    let shared = [("undefined", "None"), ("''", r#"Some("")"#), ("null", "! expected a string or undefined, got null")];
    check(Hook::Model, &[&shared[..], &[("' big '", r#"Some("big")"#)]].concat()).await;
    check(Hook::Verdict, &[&shared[..], &[("Symbol()", "! expected a string or undefined, got a symbol")]].concat())
        .await;
}

#[tokio::test]
async fn settle() {
    let cases = [
        ("undefined", "Settlement { state: None, tag: None, assignee: None }"),
        ("{ tag: null, state: undefined }", "Settlement { state: None, tag: Some(Untagged), assignee: None }"),
        (
            "{ state: 'closed', tag: 'ok', assignee: 'none' }",
            r#"Settlement { state: Some("closed"), tag: Some(Value("ok")), assignee: Some("none") }"#,
        ),
        ("null", "! expected an object or undefined, got null"),
        ("ring", r#"! unknown field "ring" (expected one of: state, tag, assignee)"#),
        ("{ state: null }", r#"! expected a string as "state", got null"#),
        ("{ tag: false }", r#"! expected a string or null as "tag", got a boolean"#),
    ];
    check(Hook::Settle, &cases).await;
}
