// The part of the `Deno` namespace that the extension crates call. User code never sees it.
import { core, internals } from "ext:core/mod.js";
import { op_host_usage } from "ext:core/ops";
import { host } from "ext:host/host.js";

/** @type {Record<string, any>} */
export const Deno = internals.Deno = {};

const load = core.loadExtScript;

/**
 * Adds exports of an extension script to the namespace. The script loads on first use.
 * @param {string} script
 * @param {string} names Separated by white space.
 */
function expose(script, names) {
  for (const name of names.split(/\s+/)) {
    Object.defineProperty(Deno, name, { get: () => load(script)[name] });
  }
}

expose("ext:deno_fs/30_fs.js", `chmod chmodSync chown chownSync copyFile copyFileSync cwd link linkSync lstat
  lstatSync mkdir mkdirSync open openSync readDir readDirSync readLink readLinkSync readTextFile realPath
  realPathSync remove removeSync rename renameSync stat statSync symlink symlinkSync utime utimeSync writeTextFile`);
expose("ext:deno_os/30_os.js", "env gid hostname loadavg networkInterfaces osRelease systemMemoryInfo uid");
expose("ext:deno_process/40_process.js", "kill");
expose("ext:deno_net/01_net.js", "resolveDns");
expose("ext:deno_web/01_console.js", "inspect");
expose("ext:host/watch.js", "watchFs");

// Ops name the class of their errors. An op whose class is not registered throws `undefined`.
/** @type {Record<string, Function>} */
const errors = { BadResource: core.BadResource, Interrupted: core.Interrupted, NotCapable: core.NotCapable };
for (const name of `AddrInUse AddrNotAvailable AlreadyExists BrokenPipe Busy ConnectionAborted ConnectionRefused
  ConnectionReset FilesystemLoop Http InvalidData IsADirectory NetworkUnreachable NotADirectory NotConnected NotFound
  NotSupported PermissionDenied TimedOut UnexpectedEof WouldBlock WriteZero`.split(/\s+/)) {
  errors[name] = { [name]: class extends Error {} }[name];
  errors[name].prototype.name = name;
  core.registerErrorClass(name, errors[name]);
}
for (const kind of `Abort Data IndexSize InvalidAccess InvalidCharacter InvalidState Network NotSupported Operation
  QuotaExceeded Syntax TypeMismatch`.split(/\s+/)) {
  core.registerErrorBuilder(`DOMException${kind}Error`, (/** @type {string} */ message) => {
    return new (load("ext:deno_web/01_dom_exception.js").DOMException)(message, `${kind}Error`);
  });
}

/** @returns {Float64Array} User and system time in microseconds, and peak resident bytes. */
function usage() {
  const values = new Float64Array(3);
  op_host_usage(values);
  return values;
}

/**
 * @param {string} what
 * @returns {never}
 */
function unsupported(what) {
  throw Object.assign(new Error(`${what} is not supported`), { code: "ERR_FEATURE_UNAVAILABLE_ON_PLATFORM" });
}

/**
 * Scripts tell network failures apart by `error.cause.code`, and deno_fetch has only a text.
 * @param {string} text
 */
function describeFetchFailure(text) {
  const number = /\(os error (\d+)\)/.exec(text)?.[1];
  const code = number ? load("ext:deno_node/internal_binding/uv.ts").errorMap.get(-number)?.[0]
    : text.includes("failed to lookup address") && "ENOTFOUND";
  return Object.assign(new Error(text), code && { code });
}

/** @type {EventTarget | undefined} */
let events;
Object.defineProperty(Deno, "events", {
  get: () => events ??= new (load("ext:deno_web/02_event.js").EventTarget)(),
});

Object.assign(Deno, {
  errors,
  args: [],
  noColor: true,
  consoleSize: () => ({ columns: 80, rows: 24 }),
  cpuUsage: () => ({ user: usage()[0], system: usage()[1] }),
  memoryUsage: () => ({ ...core.memoryUsage(), rss: usage()[2] }),
  describeFetchFailure,
  unsupported,
  test: () => unsupported("node:test"),
  host,
  exit: host.exit,
  // Signals belong to the embedder. A script may listen for them, and hears none.
  addSignalListener() {},
  removeSignalListener() {},
});
