// Node's globals. Each loads its script on first use.
import { core } from "ext:core/mod.js";
import "ext:host/deno.js";
import { createConsole } from "ext:host/host.js";

/** @param {string} name */
const script = (name) => () => core.loadExtScript(`ext:deno_${name}.js`);
const loadProcess = core.createLazyLoader("node:process");
/** @type {[load: () => Record<string, unknown>, names: string][]} */
const sources = [
  [script("web/00_url"), "URL URLSearchParams"],
  [script("web/01_broadcast_channel"), "BroadcastChannel"],
  [script("web/01_dom_exception"), "DOMException QuotaExceededError"],
  [script("web/01_urlpattern"), "URLPattern"],
  [script("web/02_event"), "CloseEvent CustomEvent ErrorEvent Event EventTarget MessageEvent"],
  [script("web/03_abort_signal"), "AbortController AbortSignal"],
  [script("web/05_base64"), "atob btoa"],
  [script("web/06_streams"), `ByteLengthQueuingStrategy CountQueuingStrategy ReadableByteStreamController
    ReadableStream ReadableStreamBYOBReader ReadableStreamBYOBRequest ReadableStreamDefaultController
    ReadableStreamDefaultReader TransformStream TransformStreamDefaultController WritableStream
    WritableStreamDefaultController WritableStreamDefaultWriter`],
  [script("web/08_text_encoding"), "TextDecoder TextDecoderStream TextEncoder TextEncoderStream"],
  [script("web/09_file"), "Blob File"],
  [script("web/13_message_port"), "MessageChannel MessagePort structuredClone"],
  [script("web/14_compression"), "CompressionStream DecompressionStream"],
  [loadPerformance, `performance Performance PerformanceEntry PerformanceMark PerformanceMeasure
    PerformanceObserver PerformanceObserverEntryList`],
  [script("fetch/20_headers"), "Headers"],
  [script("fetch/21_formdata"), "FormData"],
  [script("fetch/23_request"), "Request"],
  [script("fetch/23_response"), "Response"],
  [script("fetch/26_fetch"), "fetch"],
  [core.createLazyLoader("ext:deno_websocket/01_websocket.js"), "WebSocket"],
  [() => core.loadExtScript("ext:host/navigator.js"), "navigator Navigator"],
  [loadCrypto, "crypto Crypto CryptoKey SubtleCrypto"],
  [core.createLazyLoader("node:buffer"), "Buffer"],
  [core.createLazyLoader("node:timers"), "clearImmediate clearInterval clearTimeout setImmediate setInterval setTimeout"],
  [() => ({ process: loadProcess().default }), "process"],
  [() => ({ console: console ??= createConsole() }), "console"],
];

let timed = false;
/** @type {Console | undefined} */
let console;

function loadPerformance() {
  const exports = script("web/15_performance")();
  if (!timed) exports.setTimeOrigin();
  timed = true;
  return exports;
}

function loadCrypto() {
  // Brands CryptoKey for node:crypto, so it must come first.
  core.loadExtScript("ext:deno_node/internal/crypto/constants.ts");
  return script("crypto/00_crypto")();
}

/** @type {Record<string, PropertyDescriptor>} */
export const windowOrWorkerGlobalScope = { global: core.propWritable(globalThis) };
for (const [load, names] of sources) {
  for (const name of names.split(/\s+/)) {
    const pick = (/** @type {Record<string, unknown>} */ exports) => exports[name];
    windowOrWorkerGlobalScope[name] = core.propNonEnumerableLazyLoaded(pick, load);
  }
}
