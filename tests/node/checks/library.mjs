// The built-in modules that compute.
import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { Console } from "node:console";
import crypto from "node:crypto";
import channels from "node:diagnostics_channel";
import EventEmitter, { on, once } from "node:events";
import { performance } from "node:perf_hooks";
import querystring from "node:querystring";
import readline from "node:readline/promises";
import { PassThrough, Readable, Transform } from "node:stream";
import { json, text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { StringDecoder } from "node:string_decoder";
import timers from "node:timers/promises";
import url from "node:url";
import util from "node:util";
import v8 from "node:v8";
import vm from "node:vm";
import { isMainThread } from "node:worker_threads";
import zlib from "node:zlib";
import { differs, failure } from "../harness.mjs";

const signs = (type, options, hash) => () => {
  const pem = { publicKeyEncoding: { type: "spki", format: "pem" }, privateKeyEncoding: { type: "pkcs8", format: "pem" } };
  const { publicKey, privateKey } = crypto.generateKeyPairSync(type, { ...options, ...pem });
  const signature = crypto.sign(hash, Buffer.from("a"), privateKey);
  return ["a", "b"].map((data) => crypto.verify(hash, Buffer.from(data), publicKey, signature));
};

export default {
  "a failed assertion": () => failure(() => assert.deepEqual({ a: 1 }, { a: 2 }), "message", "operator"),
  "assert.rejects and match": async () => [await assert.rejects(Promise.reject(new TypeError("a")), TypeError), await failure(() => assert.match("a", /b/), "message")],
  "AsyncLocalStorage": () => {
    const storage = new AsyncLocalStorage();
    return Promise.all([1, 2].map((id) => storage.run(id, async () => (await timers.setTimeout(3 - id), storage.getStore()))));
  },
  "a Console of one's own": () => {
    const stream = new PassThrough();
    const console = new Console(stream);
    console.group("%s has %d", "a", 2, { b: [1] });
    console.table([{ a: 1 }]);
    return String(stream.read());
  },
  "hashes": () => ["md5", "sha1", "sha256", "sha512", "sha3-256"].map((name) => crypto.createHash(name).update("ü").digest("base64")),
  "an HMAC": () => [crypto.createHmac("sha256", "k").update("a").digest("hex"), crypto.timingSafeEqual(Buffer.from("a"), Buffer.from("b"))],
  "derived keys": async () => [crypto.pbkdf2Sync("a", "s", 9, 8, "sha256"), await util.promisify(crypto.scrypt)("a", "s", 8, { N: 16 })],
  "AES-GCM": () => {
    const cipher = crypto.createCipheriv("aes-256-gcm", Buffer.alloc(32), Buffer.alloc(12));
    return [cipher.update("secret"), cipher.final(), cipher.getAuthTag()];
  },
  "an RSA signature": signs("rsa", { modulusLength: 1024 }, "sha256"),
  "an ECDSA signature": signs("ec", { namedCurve: "P-256" }, "sha256"),
  "an Ed25519 signature": signs("ed25519", {}, null),
  "random bytes": () => [crypto.randomBytes(5).length, crypto.randomInt(3, 4), crypto.randomUUID().length],
  "diagnostics_channel": () => new Promise((resolve) => (channels.subscribe("c", resolve), channels.channel("c").publish(1))),
  "events": async () => {
    const emitter = new EventEmitter();
    const [first, all] = [once(emitter, "a"), on(emitter, "a", { close: ["end"] })];
    for (const name of ["a", "a", "end"]) emitter.emit(name, name);
    return [await first, await Array.fromAsync(all), await failure(() => emitter.emit("error", 1))];
  },
  "perf_hooks": () => performance.now() > 0,
  "querystring": () => [querystring.parse("a=1&a=2&b=%C3%BC"), querystring.stringify({ a: [1, "b c"] })],
  "a question of readline": () => {
    const input = new PassThrough();
    const answer = readline.createInterface({ input }).question("?");
    input.end("yes\n");
    return answer;
  },
  "a pipeline": () => pipeline(Readable.from(["a", "b"]), new Transform({ transform: (chunk, _, done) => done(null, `${chunk}!`) }), text),
  "a broken pipeline": () => failure(() => pipeline(Readable.from(["a"]), new Transform({ transform: (_, __, done) => done(new RangeError()) }), text)),
  "stream helpers": () => Readable.from([1, 2, 3]).map((n) => n * 2).filter((n) => n > 2).toArray(),
  "web streams and Node's": () => json(Readable.fromWeb(Readable.toWeb(Readable.from([Buffer.from("[1]")])))),
  "StringDecoder": () => {
    const decoder = new StringDecoder();
    return [[0xe2, 0x82], [0xac]].map((part) => decoder.write(Buffer.from(part)));
  },
  "timers with promises": async () => [await timers.setTimeout(1, "a"), await failure(() => timers.setTimeout(60_000, 0, { signal: AbortSignal.timeout(1) }))],
  "file URLs": () => [url.pathToFileURL("/a b#ü").href, url.fileURLToPath("file:///a%20b"), url.domainToASCII("bücher.example")],
  "inspect": () => util.inspect({ map: new Map([[{}, Array(2)]]), symbol: Symbol("s"), deep: { a: { b: { c: 1 } } }, instance: new (class A { x = -0; })(), f() {}, promise: Promise.resolve(1) }),
  "inspect of a URL": differs(false, () => util.inspect(new URL("https://a.example/?b")).includes("searchParams")),
  "inspect of bytes and control characters": differs([false, "'\\x1b'"], () => [util.inspect(new ArrayBuffer(1)).includes("[byteLength]"), util.inspect("\x1b")]),
  "format": () => util.format("%s %d %i %j %o %%", "a", "1.5", 2.5, { a: 1 }, [1], "rest"),
  "parseArgs": () => util.parseArgs({ args: ["-v", "--name=a", "b"], options: { v: { type: "boolean", short: "v" }, name: { type: "string" } }, allowPositionals: true }),
  "text helpers": () => [util.stripVTControlCharacters("\x1b[31ma\x1b[0m"), encodeURI(util.styleText("bold", "a", { validateStream: false })), { ...util.parseEnv("A=1") }],
  "comparing and types": () => [util.isDeepStrictEqual([NaN], [NaN]), util.types.isPromise(Promise.resolve()), util.types.isProxy(new Proxy({}, {}))],
  "v8.serialize": () => v8.deserialize(v8.serialize(new Map([[1, Buffer.from("a")]]))),
  "vm": () => [vm.runInNewContext("a * 2 + typeof process", { a: 2 }), new vm.Script("1 + 1").runInThisContext()],
  "a timeout of vm": () => failure(() => vm.runInNewContext("for (;;);", {}, { timeout: 10 })),
  "isMainThread": () => isMainThread,
  "gzip, Brotli and Zstandard": async () => [zlib.gunzipSync(await util.promisify(zlib.gzip)("a")), zlib.brotliDecompressSync(zlib.brotliCompressSync("b")), zlib.zstdDecompressSync(zlib.zstdCompressSync("c")), zlib.crc32("d")],
  "a zlib stream": () => pipeline(Readable.from(["a".repeat(1e5)]), zlib.createDeflate(), zlib.createInflate(), text).then((all) => all.length),
  "damaged gzip": () => failure(() => zlib.gunzipSync(Buffer.from("nonsense"))),
};
