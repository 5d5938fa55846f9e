// Runs last into the snapshot. V8 compiles a function at its first call, and the snapshot keeps the result, so
// what nearly every script does is done once here. Nothing may be kept of the machine that builds.
import { core } from "ext:core/mod.js";
import { startNode } from "ext:host/bootstrap.js";
import { createDriver } from "ase:driver";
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
for (const name of ["process", "Buffer", "setTimeout"]) Reflect.get(globalThis, name);

const driver = createDriver({ invoke() {} }, [[0, true]]);
void driver.functions[0]();
driver.answer(0, [true, Object.create(null)]);
// These fail on their missing arguments, when they have been compiled and have done nothing.
for (const start of [driver.run, Reflect.get(globalThis, "__start")]) new Promise((resolve) => resolve(start())).catch(() => {});

startNode({ node: "node", pid: 0, ppid: 0, v8: "" });
process.argv.fill("");
process.removeAllListeners("warning");
core.loadExtScript("ext:deno_node/internal_binding/node_options.ts").setOptionSourceExecArgv([]);
