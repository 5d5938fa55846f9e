//! Holds the generated files to the table of options. `UPDATE_GENERATED=1 cargo test generated` writes them anew.

use std::fmt::Write;
use std::path::Path;

use super::builtin::{Builtin, KINDS};
use super::options::{Key, SECTIONS, Shape};
use super::{Definition, LoadOptions, Source, json_schema};

/// All of a page after this line is generated.
const MARK: &str = "<!-- Generated from here on: UPDATE_GENERATED=1 cargo test generated -->\n";

#[test]
fn the_generated_schema_is_current() {
    check("types/agent.schema.json", |_| serde_json::to_string_pretty(&json_schema()).unwrap() + "\n");
}

#[test]
fn the_generated_option_tables_are_current() {
    let mut page = "\n## Keys that only files have\n\n| Key | Meaning |\n|---|---|\n".to_owned();
    for (name, help) in SECTIONS {
        writeln!(page, "| `{name}` | {} |", escape(help)).unwrap();
    }
    for group in Key::ALL.chunk_by(|a, b| a.heading() == b.heading()) {
        writeln!(page, "\n## {}\n\n| Option | Meaning | Notes |\n|---|---|---|", group[0].heading()).unwrap();
        for key in group {
            let spec = key.spec();
            let short = key.short().map(|short| format!("-{short}, ")).unwrap_or_default();
            let value = match (spec.shape, key.choices().as_slice()) {
                (Shape::Flag, _) => String::new(),
                (Shape::One(value) | Shape::Many(value), []) => format!(" <{value}>"),
                (_, choices) => format!(" {}", choices.join("\\|")),
            };
            let (help, notes) = (escape(spec.help), escape(&spec.notes().join("; ")));
            writeln!(page, "| `{short}--{}{value}` | {help} | {notes} |", spec.name).unwrap();
        }
    }
    check_page("docs/options.md", &page);
}

#[tokio::test]
async fn the_generated_builtin_tables_are_current() {
    let mut page = "\n## Kinds\n\n| Kind | Purpose | Modes, the default first | `--repo`, `--tempdir` |\n".to_owned();
    page += "|---|---|---|---|\n";
    for kind in KINDS {
        let modes: Vec<_> = kind.mode_names().collect();
        let checkout = if kind.has_checkout { "yes" } else { "no" };
        writeln!(page, "| `{}` | {} | {} | {checkout} |", kind.name, kind.summary, modes.join(", ")).unwrap();
    }
    page += "\n## Definitions\n\n| Definition | Takes | Workdir | Skill | What it does |\n|---|---|---|---|---|\n";
    for builtin in Builtin::all() {
        let source = Source::Builtin { kind: builtin.kind.into(), mode: Some(builtin.mode.into()) };
        let definition = Definition::load(&source, &LoadOptions::default()).await.unwrap();
        let takes = match &definition.work {
            super::Work::Phase(phase) => phase.incoming[0].to_string(),
            super::Work::Unclaimed(unclaimed) => format!("{}, unclaimed", unclaimed.incoming[0]),
            super::Work::Request(request) => format!("`{}` requests", request.name.as_str()),
        };
        let name = format!("{}-{}", builtin.kind, builtin.mode);
        let Definition { workdir, prompt, description, .. } = &definition;
        let (link, skill) = (format!("[{name}](../src/definition/builtin/{name}.yaml)"), prompt.skill().unwrap());
        writeln!(page, "| {link} | {takes} | {workdir} | `{skill}` | {description} |").unwrap();
    }
    check_page("docs/builtins.md", &page);
}

pub(crate) fn escape(text: &str) -> String {
    text.replace('<', "\\<").replace('*', "\\*")
}

pub(crate) fn check_page(file: &str, generated: &str) {
    check(file, |old| format!("{}{MARK}{generated}", old.split_once(MARK).expect("the page has the mark").0));
}

fn check(file: &str, generate: impl Fn(&str) -> String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    let old = std::fs::read_to_string(&path).unwrap();
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        return std::fs::write(path, generate(&old)).unwrap();
    }
    assert!(old == generate(&old), "{file} is out of date; run: UPDATE_GENERATED=1 cargo test generated");
}
