// Resolution, formats and the errors of `import` and `require`.
import fs from "node:fs";
import { builtinModules, createRequire, isBuiltin } from "node:module";
import { pathToFileURL } from "node:url";
import { differs, failure, write } from "../harness.mjs";

/** A check that writes the files and gives the default export of the first. */
const loads = (files) => async (folder) => {
  write(folder, files);
  return (await import(pathToFileURL(`${folder}/${Object.keys(files)[0]}`))).default;
};
const fails = (files) => (folder) => failure(() => loads(files)(folder));
const imports = (specifier, files) => ({ "main.mjs": `export { default } from "${specifier}"`, ...files });
const requires = (specifier, files) => ({ "main.cjs": `module.exports = require("${specifier}")`, ...files });
const text = (value) => `export default "${value}"`;

const dual = {
  "node_modules/p/package.json": {
    name: "p",
    exports: {
      ".": { deno: "./deno.mjs", browser: "./deno.mjs", import: "./esm.mjs", require: "./cjs.cjs" },
      "./sync": { "module-sync": "./esm.mjs", default: "./cjs.cjs" },
      "./parts/*": "./lib/*.mjs",
      "./parts/secret": null,
      "./outside": "../outside.mjs",
    },
  },
  "node_modules/p/deno.mjs": text("deno"),
  "node_modules/p/esm.mjs": text("esm"),
  "node_modules/p/cjs.cjs": "module.exports = 'cjs'",
  "node_modules/p/lib/a.mjs": text("a"),
};
const internal = {
  "package.json": { name: "me", exports: "./b.mjs", imports: { "#a": { node: "./a.mjs" }, "#x/*": "./*.cjs", "#p": "p" } },
  "a.mjs": text("a"),
  "b.mjs": text("b"),
  "c.cjs": "module.exports = 'c'",
  ...dual,
};
const pnpm = {
  "node_modules/a": "->.pnpm/a@1/node_modules/a",
  "node_modules/.pnpm/a@1/node_modules/b": "->../../b@1/node_modules/b",
  "node_modules/.pnpm/a@1/node_modules/a/package.json": { exports: { import: "./i.mjs", require: "./i.cjs" } },
  "node_modules/.pnpm/a@1/node_modules/a/i.mjs": "import b from 'b'; export default [b, import.meta.url]",
  "node_modules/.pnpm/a@1/node_modules/a/i.cjs": "module.exports = [require('b'), __filename]",
  "node_modules/.pnpm/b@1/node_modules/b/index.js": "module.exports = __filename",
};
const namespace = (source, more) => loads({ "main.mjs": "import * as m from './m.cjs'; export default { ...m }", "m.cjs": source, ...more });
const json = { "d.json": { a: [1] } };
const wasm = "0061736d010000000105016000017f03020100070501016600000a06010400412a0b";

export default {
  "the import condition": loads(imports("p", dual)),
  "the require condition": loads(requires("p", dual)),
  "the module-sync condition": loads({ "main.cjs": "module.exports = require('p/sync').default", ...dual }),
  "an export pattern": loads(imports("p/parts/a", dual)),
  "a scoped package with main": loads(imports("@s/p", { "node_modules/@s/p/package.json": { main: "lib/x" }, "node_modules/@s/p/lib/x.js": "module.exports = 1" })),
  "a package in a folder above": loads({ "a/b/main.mjs": "export { default } from 'p'", ...dual }),
  "a deep import without exports": loads(imports("q/x.js", { "node_modules/q/package.json": {}, "node_modules/q/x.js": "module.exports = 2" })),
  "a conditional #import": loads(imports("#a", internal)),
  "an #import of a package": loads(imports("#p", internal)),
  "an #import pattern for require": loads(requires("#x/c", internal)),
  "a package imports itself": loads(imports("me", internal)),
  "pnpm's links for import": loads(imports("a", pnpm)),
  "pnpm's links for require": loads(requires("a", pnpm)),
  "pnpm hides what is no dependency": fails(imports("b", pnpm)),
  "a workspace package in TypeScript": loads(imports("w", {
    "node_modules/w": "->../packages/w",
    "packages/w/package.json": { type: "module", exports: "./i.ts" },
    "packages/w/i.ts": "export default import.meta.filename as string",
  })),
  "a linked file is one module": loads({ "main.mjs": "import a from './a.mjs'; import b from './b.mjs'; export default a === b", "a.mjs": "export default {}", "b.mjs": "->a.mjs" }),
  "a query makes a new module": loads({ "main.mjs": "import a from './a.mjs?1'; import b from './a.mjs?2#x'; export default [a, b]", "a.mjs": "export default import.meta.url" }),
  "odd characters in a path": loads({ "a b#ü%/main.mjs": "import c from './c d.cjs'; export default [c, import.meta.url, import.meta.dirname]", "a b#ü%/c d.cjs": "module.exports = __filename" }),
  "a file written after a failed import": async (folder) => [await failure(() => import(`${folder}/m.mjs`)), await loads({ "m.mjs": text("late") })(folder)],
  "a package installed after a failed require": async (folder) => {
    const require = createRequire(`${folder}/main.js`);
    const before = await failure(() => require("late"));
    write(folder, { "node_modules/late/index.js": "module.exports = 1" });
    return [before, require("late")];
  },
  "import.meta": loads({ "main.mjs": "const { url, filename, dirname, main } = import.meta; export default { url, filename, dirname, main }" }),
  "import.meta.resolve": loads({ "main.mjs": "export default ['p', './absent.js', 'fs', '#a'].map((s) => import.meta.resolve(s))", ...internal }),
  "import.meta.resolve of a missing package": differs(["TypeError", undefined], fails({ "main.mjs": "import.meta.resolve('absent')" })),
  "top-level await": loads(imports("./a.mjs", { "a.mjs": "export default await new Promise((r) => setTimeout(r, 1, 5))" })),
  "a cycle with live bindings": loads({ "main.mjs": "import { get } from './a.mjs'; export let n = 1; n++; export default get()", "a.mjs": "import { n } from './main.mjs'; export const get = () => n" }),
  "a cycle of require": loads(requires("./a.cjs", { "a.cjs": "exports.a = 1; exports.b = require('./b.cjs')", "b.cjs": "module.exports = { ...require('./a.cjs') }" })),
  "the syntax makes .js a module": loads(imports("./a.js", { "a.js": text("esm") })),
  "import.meta makes .js a module": loads({ "main.mjs": "import './a.js'; export default globalThis.seen", "a.js": "globalThis.seen = typeof import.meta + typeof require" }),
  "await makes .js a module": loads({ "main.mjs": "import './a.js'; export default globalThis.seen", "a.js": "globalThis.seen = await 1 + typeof require" }),
  "the syntax makes .js CommonJS": loads(imports("./a.js", { "a.js": "module.exports = [typeof require, this === exports]; return" })),
  "type: module": loads(imports("./a.js", { "package.json": { type: "module" }, "a.js": "export default typeof module" })),
  "a file without extension": loads(imports("./a", { "package.json": { type: "module" }, a: text("bare") })),
  "a byte order mark, a shebang and CRLF": loads({ "main.mjs": "#!/bin/x\r\nimport a from './a.cjs'\r\nimport b from './b.mjs'\r\nexport default [a, b]", "a.cjs": "\uFEFFmodule.exports = 1", "b.mjs": "\uFEFFexport default 2" }),
  "named exports of CommonJS": namespace("exports.a = 1; Object.defineProperty(exports, 'b', { value: 2, enumerable: true }); exports['c d'] = 3"),
  "re-exports of CommonJS": namespace("module.exports = require('./n')", { "n.js": "const x = 1; module.exports = { x }" }),
  "compiled CommonJS": namespace("Object.defineProperty(exports, '__esModule', { value: true }); exports.default = 1"),
  "CommonJS that exports null": namespace("module.exports = null"),
  "import and require share a module": loads({ "main.cjs": "module.exports = import('./a.cjs').then((a) => a.default === require('./a.cjs'))", "a.cjs": "" }),
  "require of a module": loads({ "main.cjs": "const { a, default: d } = require('./a.mjs'); module.exports = [a, d]", "a.mjs": "export const a = 1; export default 2" }),
  "require marks a module with a default": loads({ "main.cjs": "module.exports = [require('./a.mjs').__esModule, require('./b.mjs').__esModule]", "a.mjs": text("a"), "b.mjs": "export {}" }),
  "require of a module's module.exports": loads(requires("./a.mjs", { "a.mjs": "const a = 7; export { a as 'module.exports' }" })),
  "require of a module that imports CommonJS": loads({ "main.cjs": "module.exports = require('./a.mjs').default", "a.mjs": "import { sep } from 'path'; import b from './b.cjs'; export default [sep, b]", "b.cjs": "module.exports = 1" }),
  "require of a folder": loads(requires("./d", { "d/index.js": "module.exports = [__dirname, module.id, module.loaded]" })),
  "require.resolve and require.cache": loads({ "main.cjs": "const a = require('./a'); delete require.cache[require.resolve('./a')]; module.exports = [a === require('./a'), require.resolve('p'), require.main === module]", "a.js": "", ...dual }),
  "a JSON import": loads({ "main.mjs": "export { default } from './d.json' with { type: 'json' }", ...json }),
  "a dynamic JSON import": loads({ "main.mjs": "export default (await import('./d.json', { with: { type: 'json' } })).default", ...json }),
  "require of JSON": loads(requires("./d", json)),
  "a WebAssembly import": async (folder) => {
    fs.writeFileSync(`${folder}/a.wasm`, wasm, "hex");
    return (await import(`${folder}/a.wasm`)).f();
  },
  "a data: module": async () => (await import("data:text/javascript,import{sep}from'node:path';export default sep%2B1")).default,
  "a data: module in base64": async () => (await import(`data:text/javascript;base64,${btoa(text("b"))}`)).default,
  "data: JSON": async () => (await import("data:application/json,[1]", { with: { type: "json" } })).default,
  "erased types": loads({ "main.mts": "import type { A } from './absent'; import { b, type C } from './b.ts'; export default b<number>(1) satisfies A", "b.ts": "export const b = <T,>(x: T): T[] => [x!]; export type C = 1" }),
  "TypeScript as CommonJS": loads(requires("./a.cts", { "a.cts": "const a: number = 1; module.exports = { a }" })),
  "a stack's place in TypeScript": loads({ "main.mts": "type A = 1\nconst e: Error = new Error()\nexport default /main.mts:\\d+:\\d+/.exec(e.stack!)![0]" }),
  "an enum": differs(1, (folder) => loads({ "main.mts": "enum A { a, b }; export default A.b" })(folder).catch((error) => error.code)),
  "TypeScript in node_modules": differs("t", (folder) => loads(imports("t/i.mts", { "node_modules/t/i.mts": text("t") }))(folder).catch((error) => error.code)),
  "bare and prefixed built-ins are one": async () => [(await import("fs")).default, createRequire("/")("node:fs"), process.getBuiltinModule("fs")].map((other) => other === fs),
  "isBuiltin": () => ["fs", "node:fs/promises", "test", "node:test", "zod"].map(isBuiltin),
  "the usual built-ins load": async () => {
    const names = `assert assert/strict async_hooks buffer child_process cluster console constants crypto dgram
      diagnostics_channel dns dns/promises domain events fs fs/promises http http2 https inspector module net os path
      path/posix path/win32 perf_hooks process querystring readline readline/promises stream stream/consumers
      stream/promises stream/web string_decoder timers timers/promises tls tty url util util/types v8 vm worker_threads
      zlib`.split(/\s+/);
    return Promise.all(names.map(async (name) => [name, builtinModules.includes(name), typeof (await import(name)).default]));
  },

  "a missing file": fails(imports("./absent.mjs")),
  "a missing package": fails(imports("absent-package")),
  "a missing package, dynamically": () => failure(() => import("absent-package")),
  "a missing extension": fails(imports("./a", { "a.js": "" })),
  "a folder": fails(imports("./d", { "d/index.js": "" })),
  "a path that is not exported": fails(imports("p/lib/a.mjs", dual)),
  "a path that is exported as null": fails(imports("p/parts/secret", dual)),
  "an export outside the package": fails(imports("p/outside", dual)),
  "an undefined #import": fails(imports("#absent", internal)),
  "a broken package.json": fails(imports("q", { "node_modules/q/package.json": "{", "node_modules/q/index.js": "" })),
  "an unknown built-in": () => failure(() => import("node:absent")),
  "an unknown scheme": () => failure(() => import("npm:zod")),
  "a private module of the host": () => failure(() => import("ext:core/mod.js")),
  "an unknown extension": fails(imports("./a.txt", { "a.txt": "" })),
  "an unknown data: type": () => failure(() => import("data:text/plain,a")),
  "a relative import from data:": () => failure(() => import("data:text/javascript,import'./a.js'")),
  "JSON without its attribute": fails(imports("./d.json", json)),
  "the JSON attribute on a script": fails({ "main.mjs": "import './a.mjs' with { type: 'json' }", "a.mjs": "" }),
  "broken JSON": fails({ "main.mjs": "import './d.json' with { type: 'json' }", "d.json": "{" }),
  "a missing export": fails({ "main.mjs": "import { b } from './a.mjs'", "a.mjs": "" }),
  "a syntax error": fails({ "main.mjs": "let let" }),
  "a syntax error in CommonJS": fails({ "main.cjs": "a b" }),
  "a syntax error in TypeScript": fails({ "main.mts": "const a: = 1" }),
  "a throw while loading": fails({ "main.mjs": "throw Object.assign(new RangeError(), { code: 'MINE' })" }),
  "require of a missing file": fails(requires("./absent")),
  "require of a missing package": (folder) => failure(() => createRequire(`${folder}/x.js`)("absent-package"), "message", "requireStack"),
  "require of an unknown built-in": fails(requires("node:absent")),
  "require of a path that is not exported": fails(requires("p/lib/a.mjs", dual)),
  "require of a module that awaits": async (folder) => (await fails(requires("./a.mjs", { "a.mjs": "await 1" }))(folder))[1],
  "require of a module with a missing import": differs(["Error", undefined], fails(requires("./a.mjs", { "a.mjs": "import './absent.mjs'" }))),
};
