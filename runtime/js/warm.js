// Runs last into the snapshot. V8 compiles a function at its first call, and the snapshot keeps the result, so
// what nearly every script does is done once here. Nothing may be kept of the machine that builds.
import { core } from "ext:core/mod.js";
import { connect } from "ext:host/host.js";
import fs from "node:fs";
import path from "node:path";

connect(/** @type {any} */ ({ print() {} }), []);
console.log("%s", "text", 1, true, { list: [null] });
console.error("text");

new URL("file:///").pathname = "/";

const file = path.resolve(path.dirname(path.join("/", "dev", "null")), path.basename("null"));
fs.existsSync(file);
fs.readFileSync(file, "utf8");

// The first request to Rust for a module sets up all ops a second time. A plain script is to make none.
core.loadExtScript("ext:deno_node/internal_binding/stream_wrap.ts");
for (const name of ["process", "Buffer", "setTimeout"]) Reflect.get(globalThis, name);
