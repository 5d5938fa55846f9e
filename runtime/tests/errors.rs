//! Errors name the user's file, line and column.

use ase_runtime::Error;

use crate::support::{Project, place, script};

#[tokio::test]
async fn a_report_shows_the_source() {
    let (project, module) = script("type T = 1\nexport function f(_: T) {\n\tthrow new TypeError('bad')\n}").await;
    let report = module.call::<()>("f", ()).await.unwrap_err().report();
    assert_eq!(
        report.replace(project.path("").to_str().unwrap(), "/"),
        "TypeError: bad\n --> /main.mts:3:8\n3 | \tthrow new TypeError('bad')\n  | \t      ^\n    \
         at Module.f (file:///main.mts:3:8)"
    );
}

#[tokio::test]
async fn what_the_embedder_imports_is_checked_as_a_script_s_import_is() {
    let project = Project::new(&[("data.json", "{}")]);
    let runtime = project.builder().build();
    let unknown = runtime.import("node:nope").await.unwrap_err().to_string();
    assert!(unknown.contains("No such built-in module"), "{unknown}");
    let untyped = runtime.load(project.path("data.json")).await.unwrap_err().to_string();
    assert!(untyped.contains("needs the import attribute"), "{untyped}");
}

#[tokio::test]
async fn load_failures_have_a_place() {
    let project = Project::new(&[
        ("types.mts", "const a: number = 1\nconst b: = 2"),
        ("module.mjs", "\nexport const b = ;"),
        ("common.cjs", "\n\nexports.b = ;"),
        ("detected.js", "export const b = ;"),
        ("imports.mts", "import './types.mts'"),
        ("requires.cjs", "require('./common.cjs')"),
        ("twice.mts", "let a: 1\nlet a: 2"),
        ("absent.mts", "\nimport 'absent-package'"),
        ("absent-file.mts", "\n\nimport \"./nothing.mjs\""),
        ("link.mts", "import { nothing } from 'node:path'\nnothing()"),
        ("throws.mts", "await 1\nJSON.parse('{')"),
        ("package.mts", "import fail from 'kit'\nfail()"),
        ("node_modules/kit/index.js", "module.exports = () => { throw new Error('deep') }"),
    ]);
    for (file, expected_place, expected_text) in [
        ("types.mts", "types.mts:2:10", "SyntaxError: "),
        ("module.mjs", "module.mjs:2:18", "SyntaxError: "),
        ("common.cjs", "common.cjs:3:13", "SyntaxError: "),
        ("detected.js", "detected.js:1:18", "SyntaxError: "),
        ("imports.mts", "types.mts:2:10", "SyntaxError: "),
        ("requires.cjs", "common.cjs:3:13", "SyntaxError: "),
        ("twice.mts", "twice.mts:2:5", "already been declared"),
        ("absent.mts", "absent.mts:2:8", "absent-package"),
        ("absent-file.mts", "absent-file.mts:3:8", "nothing.mjs"),
        ("link.mts", "link.mts:1:10", "nothing"),
        ("throws.mts", "throws.mts:2:6", "JSON"),
        ("package.mts", "package.mts:2:1", "Error: deep"),
    ] {
        let error = project.load(file).await.unwrap_err();
        assert_eq!(place(&error), expected_place, "{file}: {error:?}");
        assert!(error.to_string().contains(expected_text), "{file}: {error}");
    }
    assert!(project.warnings.lock().unwrap().is_empty(), "{:?}", project.warnings);
    assert!(matches!(project.load("none.mts").await, Err(Error::Read { .. })));
    assert!(matches!(project.load("node_modules").await, Err(Error::Read { .. })));
}

#[tokio::test]
async fn brackets_cannot_overflow_the_parser() {
    let nested = |levels| format!("export const f = {}1{}", "[".repeat(levels), "]".repeat(levels));
    let quoted = format!("export const f = '{}'", "[".repeat(1000));
    let project = Project::new(&[("deep.mts", &nested(100_000)), ("fits.mts", &nested(500)), ("text.mts", &quoted)]);
    let error = project.load("deep.mts").await.unwrap_err();
    assert_eq!(place(&error), "deep.mts:1:518");
    assert!(error.to_string().contains("nested more than 500 levels"), "{error}");
    project.load("fits.mts").await.unwrap();
    project.load("text.mts").await.unwrap();
}

#[tokio::test]
async fn anything_can_be_thrown() {
    let (_project, module) = script("export function raise(code: string) { throw eval(code) }").await;
    for (code, expected) in [
        ("'text'", "text"),
        ("undefined", "undefined"),
        ("({ code: 5n })", "{ code: 5n }"),
        ("Symbol('s')", "Symbol(s)"),
        ("new Error('outer', { cause: new Error('inner') })", "Error: outer: inner"),
        ("const e = new Error('ring'); e.cause = e", "Error: ring"),
        ("Object.defineProperty(new Error(), 'message', { get() { throw 1 } })", "a value that cannot be read"),
        ("const { proxy, revoke } = Proxy.revocable({}, {}); revoke(); proxy", "a value that cannot be read"),
        ("(function f() { f() })()", "RangeError: Maximum call stack size exceeded"),
    ] {
        assert_eq!(module.call::<()>("raise", (code,)).await.unwrap_err().to_string(), expected);
    }
}
