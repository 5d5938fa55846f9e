//! TypeScript that is more than annotations.

use ase_runtime::SourceKeys;
use serde_json::{Value, json};

use crate::support::{Project, place, script};

#[tokio::test]
async fn syntax_with_a_meaning_at_run_time_works_and_keeps_positions() {
    let (_project, module) = script(
        "enum Colour { Red, Green }
const enum Size { Big = 'big' }
namespace Shapes { export const sides = 4 }
class Point { constructor(public x: number, private readonly y = 2) {} }
export const all = [Colour.Green, Colour[0], Size.Big, Shapes.sides, new Point(<number>1)]
export function fail(_: Colour): never { throw new RangeError('no') }
export function spin(_: Colour) { while (true) {} }",
    )
    .await;
    assert_eq!(module.get::<Value>("all").await.unwrap(), json!([1, "Red", "big", 4, { "x": 1, "y": 2 }]));
    assert_eq!(place(&module.call::<()>("fail", ()).await.unwrap_err()), "main.mts:6:48");
    let error = module.call::<()>("spin", ()).timeout(crate::support::SHORT).await.unwrap_err();
    assert!(place(&error).starts_with("main.mts:7:"), "{error:?}");
}

#[tokio::test]
async fn decorators_work() {
    let (_project, module) = script(
        "const twice = (method: () => number) => () => 2 * method()
         class Shape { @twice sides(): number { return 2 } }
         export const sides = new Shape().sides()",
    )
    .await;
    assert_eq!(module.get::<u8>("sides").await.unwrap(), 4);
}

#[tokio::test]
async fn commonjs_typescript_works_and_keeps_positions() {
    let project = Project::new(&[
        ("main.mts", "export { default as kit } from './kit.cts'; export { plain } from './plain.cts'"),
        ("plain.cts", "const n: number = 1; exports.plain = n"),
        (
            "kit.cts",
            "import path = require('node:path')\nenum E { A = 5 }\n\
             export = { name: path.basename(__filename), a: E.A, fail() { throw new Error('no') } }",
        ),
    ]);
    let module = project.load("main.mts").await.unwrap();
    assert_eq!(module.get::<Value>("").await.unwrap(), json!({ "kit": { "name": "kit.cts", "a": 5 }, "plain": 1 }));
    assert_eq!(place(&module.call::<()>("kit.fail", ()).await.unwrap_err()), "kit.cts:3:68");
}

#[tokio::test]
async fn files_as_people_save_them_load() {
    let source = "\u{feff}#!/usr/bin/env node\r\nexport const n: number = 1\r\nexport const fail = () => null!.x\r\n";
    let project = Project::new(&[("ä b#%/MAIN.MTS", source)]);
    let module = project.load("ä b#%/MAIN.MTS").await.unwrap();
    let error = module.call::<()>("fail", ()).await.unwrap_err();
    assert_eq!(place(&error), "MAIN.MTS:3:33");
    assert_eq!(error.location().unwrap().source_line.as_deref(), Some("export const fail = () => null!.x"));
}

#[test]
fn keys_are_found_where_they_are_spelled() {
    let source = "const hooks = { ready() {} }\nexport default {\n  state: { 'success': 1 },\n  success: 2, hooks, list: [{ a: 1 }, { a: 2 }] } as X";
    let project = Project::new(&[("main.ts", source)]);
    let keys = SourceKeys::read(&project.path("main.ts"));
    let find = |path: &[&str]| keys.locate(path).map(|location| (location.line, location.column));
    assert_eq!(find(&["state", "success"]), Some((3, 12)));
    assert_eq!(find(&["success"]), Some((4, 3)));
    assert_eq!(find(&["hooks", "ready"]), Some((1, 17)));
    assert_eq!(find(&["list", "0", "a"]), Some((4, 31)));
    assert_eq!(find(&["absent"]), None);
}
