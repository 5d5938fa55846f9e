//! Values on their way in and out.

use serde_json::{Value, json};

use crate::support::script;

const EVALUATE: &str = "export const evaluate = (code: string, value: unknown) => eval(code)";

#[tokio::test]
async fn data_comes_back_unchanged_and_is_ordinary_inside() {
    let (_project, module) = script(EVALUATE).await;
    let data = json!({ "a": [1, -2, 0.5, null, true, { "__proto__": "ü😀\0" }], "": u64::MAX, "z": i64::MIN, "7": {} });
    assert_eq!(module.call::<Value>("evaluate", ("value", data.clone())).await.unwrap(), data);
    let is_plain = "[value, value.a[5]].every((part) => Object.getPrototypeOf(part) === Object.prototype)";
    assert!(module.call::<bool>("evaluate", (is_plain, data)).await.unwrap());
}

#[tokio::test]
async fn collections_and_proxies_are_read_as_data() {
    let (_project, module) = script(EVALUATE).await;
    let code = "[new Map([[1, 2]]), new Set('a'), Buffer.from('a'), new Date(0), new Proxy([1], {}), { get a() { return 1 } }]";
    let expected = json!([{ "1": 2 }, ["a"], [97], "1970-01-01T00:00:00.000Z", [1], { "a": 1 }]);
    assert_eq!(module.call::<Value>("evaluate", (code,)).await.unwrap(), expected);
}

#[tokio::test]
async fn hostile_results_are_refused_and_can_be_ignored() {
    let (_project, module) = script(EVALUATE).await;
    for (code, expected) in [
        ("Symbol()", "result: a symbol is not data"),
        ("({ a: [1, 2n ** 64n] })", "result.a[1]: a BigInt beyond 64 bits is not data"),
        ("[NaN]", "result[0]: a number that is not finite is not data"),
        ("const a = {}; a.b = [a]; a", "result.b[0]: an object that contains itself is not data"),
        ("({ get a() { throw new Error('getter') } })", "Error: getter"),
        ("new Proxy({}, { ownKeys() { throw new Error('trap') } })", "Error: trap"),
        ("const make = () => ({ get next() { return make() } }); make()", "result: nested deeper than 100 levels"),
        ("new Array(4e9)", "result: more than 4000000 values"),
        ("const row = Array(1e6); Array(3.5e6).fill(row)", "result: more than 4000000 values"),
        ("'x'.repeat(2 ** 28 + 1)", "result: more than 268435456 characters of text"),
    ] {
        assert_eq!(module.call::<Value>("evaluate", (code,)).await.unwrap_err().to_string(), expected);
        module.call::<()>("evaluate", (code,)).await.unwrap();
    }
}

#[tokio::test]
async fn a_wrong_type_names_its_place() {
    #[derive(Debug, serde::Deserialize, PartialEq)]
    struct Answer {
        flags: Vec<bool>,
    }
    let (_project, module) = script(EVALUATE).await;
    let error = module.call::<Answer>("evaluate", ("({ flags: [true, 'no'] })",)).await.unwrap_err();
    assert_eq!(error.to_string(), "result.flags[1]: invalid type: string \"no\", expected a boolean");
    let error = module.call::<u8>("evaluate", ("300",)).await.unwrap_err();
    assert_eq!(error.to_string(), "result: invalid value: integer `300`, expected u8");
}
