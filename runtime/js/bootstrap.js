// Runs once, at build time, into the snapshot. `__start` runs in every isolate.
import { core, internals } from "ext:core/mod.js";
import { Deno } from "ext:host/deno.js";
import { connect, reportException } from "ext:host/host.js";
import { windowOrWorkerGlobalScope } from "ext:runtime/98_global_scope_shared.js";

/** @type {Record<string, any>} */
const globals = globalThis;

core.defineGlobalProperties(globalThis, windowOrWorkerGlobalScope);

// Every built-in module adds its name here while the snapshot is being made.
globals.__evaluated = [];

/**
 * @param {{ node: string, pid: number, ppid: number, provided: [string, string][], target: string, v8: string }} facts
 * @param {import("./host.js").Natives} natives
 */
globals.__start = ({ node, pid, ppid, provided, target, v8 }, natives) => {
  const version = { v8 };
  for (const name of ["Deno", "__bootstrap", "__evaluated", "__start", "__warm"]) delete globals[name];
  connect(natives, provided);
  // deno_node takes a missing `build` to mean that a snapshot is being made.
  core.setBuildInfo(target);
  // No module is the main one: a script's `if (isMain)` part must not run when it is imported.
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
  internals.__bootstrapNodeProcess("node", [], version, "");
  return reportException;
};

/**
 * Loads everything once, so that the build can record its code cache.
 * @param {string} target
 * @param {string} folder One that may be written to.
 */
globals.__warm = (target, folder) => {
  globals.__start({ node: "node", pid: 0, ppid: 0, provided: [], target }, { print() {}, uncaught() {} });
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
