// What a script has without importing it.
import { differs, failure } from "../harness.mjs";

const bytes = (text) => new TextEncoder().encode(text);
const hex = (buffer) => Buffer.from(buffer).toString("hex");
const types = (names) => Object.fromEntries(names.split(/\s+/).map((name) => [name, typeof globalThis[name]]));

export default {
  "what is defined": () => types(`AbortController AbortSignal Blob BroadcastChannel Buffer CloseEvent CompressionStream
    Crypto CryptoKey CustomEvent DOMException Event EventTarget File FormData Headers MessageChannel MessageEvent
    Navigator PerformanceObserver QuotaExceededError ReadableStream Request Response TextDecoderStream TransformStream URL
    URLPattern URLSearchParams WebAssembly WebSocket WritableStream atob clearImmediate console crypto fetch global navigator
    performance process queueMicrotask setImmediate structuredClone`),
  "what is not defined": () => types("Deno Bun window self document location addEventListener __bootstrap require __dirname"),
  "a global can be replaced": () => {
    const original = fetch;
    globalThis.fetch = () => "mock";
    return [fetch(), (globalThis.fetch = original).name];
  },
  "navigator": () => [navigator.userAgent.replace(/\d+/, ""), navigator.platform, navigator.language, navigator.languages, navigator.hardwareConcurrency > 0],
  "navigator.locks": () => navigator.locks.request("a", (lock) => lock.name),
  "the order of callbacks": () => new Promise((resolve) => setImmediate(() => {
    const order = [];
    setImmediate(() => resolve([...order, "immediate"]));
    Promise.resolve().then(() => order.push("promise"));
    queueMicrotask(() => order.push("microtask"));
    process.nextTick(() => order.push("tick"));
  })),
  "a timer's arguments and handle": () => new Promise((resolve) => {
    const timer = setTimeout((...values) => resolve([values, timer.hasRef(), typeof +timer, typeof timer.refresh]), 1, "a", 2);
  }),
  "an interval is cleared": () => new Promise((resolve) => {
    let count = 0;
    const timer = setInterval(() => ++count === 3 && (clearInterval(timer), setTimeout(() => resolve(count), 10)), 1);
  }),
  "URL": () => new URL("../ü?a=b c#d", "https://u:p@bücher.example:443/x/y/").href,
  "an invalid URL": () => failure(() => new URL("nope"), "input"),
  "URL.parse and canParse": () => [URL.parse("nope"), URL.canParse("/a", "file:///")],
  "URLSearchParams": () => [String(new URLSearchParams({ a: "1 2", b: "ü&" })), [...new URLSearchParams("?a=1&a=2")]],
  "URLPattern": () => ({ ...new URLPattern({ pathname: "/t/:id" }).exec("https://a.example/t/7").pathname.groups }),
  "Buffer encodings": () => ["hex", "base64", "base64url", "latin1", "utf16le"].map((name) => Buffer.from("aü€?>").toString(name)),
  "Buffer numbers and searching": () => {
    const buffer = Buffer.concat([Buffer.alloc(4, 1), Buffer.from("abc")]);
    return [buffer.readUInt32BE(), buffer.indexOf("bc"), buffer.subarray(4), JSON.stringify(buffer), Buffer.byteLength("€")];
  },
  "a Buffer out of range": () => failure(() => Buffer.alloc(1).readUInt16LE(), "message"),
  "TextDecoder": () => [new TextDecoder("utf-16le").decode(Uint8Array.of(97, 0)), new TextDecoder().decode(Uint8Array.of(0xef, 0xbb, 0xbf, 0xff))],
  "atob and btoa": async () => [atob(btoa("ÿa")), await failure(() => btoa("€"))],
  "structuredClone": () => structuredClone({ map: new Map([[1, new Set([2n])]]), date: new Date(0), pattern: /a/g, bytes: bytes("a") }),
  "structuredClone of a function": () => failure(() => structuredClone(() => {})),
  "AbortSignal.timeout and any": async () => {
    const signal = AbortSignal.any([AbortSignal.timeout(1), new AbortController().signal]);
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
    return failure(() => signal.throwIfAborted());
  },
  "EventTarget": () => {
    const [target, seen] = [new EventTarget(), []];
    target.addEventListener("a", (event) => seen.push(event.detail), { once: true });
    for (const detail of [1, 2]) target.dispatchEvent(new CustomEvent("a", { detail }));
    return seen;
  },
  "MessageChannel": () => new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.addEventListener("message", ({ data }) => (port1.close(), resolve(data)));
    port1.start();
    port2.postMessage({ a: 1 });
  }),
  "Blob and File": async () => [await new Blob(["a", bytes("b")]).slice(1).text(), new File(["ü"], "a.txt").size],
  "Headers": () => [...new Headers([["B", "1"], ["a", "2"], ["b", "3"]])],
  "Request and Response": async () => [await new Request("https://a.example", { method: "POST", body: "a" }).text(), await Response.json({ a: 1 }).json()],
  "web streams": () => Array.fromAsync(ReadableStream.from(["a", "b"]).pipeThrough(new TextEncoderStream()).pipeThrough(new TextDecoderStream())),
  "CompressionStream": () => new Response(new Blob(["aaa"]).stream().pipeThrough(new CompressionStream("gzip")).pipeThrough(new DecompressionStream("gzip"))).text(),
  "WebAssembly from a response": async () => {
    const response = (type) => new Response(Buffer.from("0061736d01000000", "hex"), { headers: { "content-type": type } });
    const [name] = await failure(() => WebAssembly.compileStreaming(response("text/plain")));
    return [name, await WebAssembly.compileStreaming(response("application/wasm")) instanceof WebAssembly.Module];
  },
  "random values": () => [/^[\da-f-]{36}$/.test(crypto.randomUUID()), crypto.getRandomValues(new Uint8Array(32)).some(Boolean)],
  "subtle.digest": async () => hex(await crypto.subtle.digest("SHA-256", bytes("a"))),
  "subtle.sign": async () => {
    const key = await crypto.subtle.importKey("raw", bytes("k"), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
    return hex(await crypto.subtle.sign("HMAC", key, bytes("a")));
  },
  "a failure of subtle": () => failure(() => crypto.subtle.importKey("raw", bytes("k"), "AES-GCM", false, ["encrypt"])),
  "performance": () => [Math.abs(performance.timeOrigin + performance.now() - Date.now()) < 60_000, performance.measure("m", { start: 1, end: 3 }).duration],
  "Intl dates": () => new Intl.DateTimeFormat("de-DE", { dateStyle: "full", timeStyle: "short", timeZone: "Asia/Tokyo" }).format(0),
  "Intl numbers, lists and order": () => [(1234.5).toLocaleString("de"), new Intl.ListFormat("en").format(["a", "b", "c"]), ["b10", "b9", "ä"].sort(new Intl.Collator("de", { numeric: true }).compare)],
  "Intl.Segmenter": () => [...new Intl.Segmenter().segment("a👩‍💻")].length,
  "recent language features": async () => [Object.groupBy([1, 2, 3], (n) => n % 2), new Set([1]).union(new Set([2])), RegExp.escape("a.b"), await Promise.try(() => 1), Uint8Array.fromHex("ff").toBase64()],
  "using": () => {
    const order = [];
    {
      using _resource = { [Symbol.dispose]: () => order.push("disposed") };
      order.push("used");
    }
    return order;
  },
  "the file of a call site": differs(import.meta.filename, () => {
    const original = Error.prepareStackTrace;
    Error.prepareStackTrace = (_, sites) => sites;
    const [site] = new Error().stack;
    Error.prepareStackTrace = original;
    return site.getFileName();
  }),
  "the console's methods": () => "assert count debug dir error group info log table time trace warn".split(" ").map((name) => typeof console[name]),
  "localStorage": differs(false, () => "localStorage" in globalThis),
};
