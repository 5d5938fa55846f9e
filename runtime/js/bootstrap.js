// Runs once, at build time, into the snapshot. `__start` runs in every isolate.
import { core, internals } from "ext:core/mod.js";
import { Deno } from "ext:host/deno.js";
import { createDriver } from "ase:driver";
import { connect, reportException } from "ext:host/host.js";
import { windowOrWorkerGlobalScope } from "ext:runtime/98_global_scope_shared.js";

/** @type {Record<string, any>} */
const globals = globalThis;

core.defineGlobalProperties(globalThis, windowOrWorkerGlobalScope);

// Every built-in module adds its name here while the snapshot is being made.
globals.__evaluated = [];

/**
 * @typedef {object} Facts
 * @property {string} node The path of Node.js.
 * @property {number} pid
 * @property {number} ppid
 * @property {[specifier: string, url: string][]} provided
 * @property {Parameters<typeof createDriver>[1]} signatures
 * @property {string} v8
 */

/**
 * @param {Facts} facts
 * @param {import("./host.js").Natives} natives
 */
globals.__start = ({ provided, signatures, ...facts }, natives) => {
  for (const name of ["Deno", "__bootstrap", "__evaluated", "__start", "__warm"]) delete globals[name];
  const { run, answer, functions, uncaught } = createDriver(natives, signatures);
  Object.defineProperty(globalThis, Symbol.for("ase:host"), { value: functions });
  connect({ ...natives, uncaught }, provided);
  startNode(facts);
  return [run, answer, reportException];
};

/**
 * Tells the built-in modules about this process. A second call replaces what the first has set.
 * @param {Omit<Facts, "provided" | "signatures">} facts
 */
export function startNode({ node, pid, ppid, v8 }) {
  const version = { v8 };
  // No module is the main one: a script's `if (isMain)` part must not run when it is imported.
  // deno_node takes a missing `build` to mean that a snapshot is being made.
  Object.assign(Deno, { build: core.build, mainModule: undefined, pid, ppid, version });
  // Without this, `WebAssembly.compileStreaming` makes deno_core panic.
  core.setWasmStreamingCallback((/** @type {unknown[]} */ ...values) => {
    core.loadExtScript("ext:deno_fetch/26_fetch.js").handleWasmStreaming(...values);
  });
  // Scripts start `process.execPath` to run Node.js, and this program is none.
  Deno.execPath = () => node;
  // node:process and node:module read this when they load.
  internals.__nodeBootstrapArgs = {
    argv0: "node",
    denoArgs: [],
    denoVersion: version,
    runningOnMainThread: true,
    usesLocalNodeModulesDir: true,
  };
  internals.__nodeProcessBootstrapped = false;
  internals.__bootstrapNodeProcess("node", [], version, "");
}

/**
 * Loads everything once, so that the build can record its code cache.
 * @param {string} folder One that may be written to.
 */
globals.__warm = (folder) => {
  globals.__start({ node: "node", pid: 0, ppid: 0, provided: [], signatures: [] }, { print() {}, uncaught() {} });
  for (const name of Object.keys(windowOrWorkerGlobalScope)) Reflect.get(globalThis, name);
  const { builtinModules, createRequire } = core.createLazyLoader("node:module")();
  const require = createRequire(`${folder}/`);
  process.noDeprecation = true;
  for (const name of builtinModules) if (name !== "node:sqlite") require(name);
  // What has run is in the cache too, and every CommonJS package runs this.
  require("fs").mkdirSync(`${folder}/node_modules/warm`, { recursive: true });
  require("fs").writeFileSync(`${folder}/node_modules/warm/index.js`, "require('./index.js')");
  require("warm");
};
