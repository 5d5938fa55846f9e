// fetch, WebSocket and the network modules, against servers on loopback.
import dns from "node:dns/promises";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import https from "node:https";
import net from "node:net";
import { text } from "node:stream/consumers";
import tls from "node:tls";
import { differs, echo, failure, request } from "../harness.mjs";

const { PLAIN, SECURE, CLOSED, AUTHORITY } = process.env;
const ca = fs.readFileSync(AUTHORITY);
const json = async (path, options) => (await fetch(PLAIN + path, options)).json();

/** Gives `use` the URL of the server, for as long as it runs. */
async function serving(server, use) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return use(`http://127.0.0.1:${server.address().port}`).finally(() => server.close());
}

export default {
  "fetch": () => json("/echo?a=1", { headers: { authorization: "Bearer t" } }),
  "fetch with a body": () => json("/echo", { method: "PUT", body: new URLSearchParams({ a: "ü" }) }),
  "fetch with a streamed body": () => json("/echo", { method: "POST", body: new Blob(["a"]).stream(), duplex: "half" }),
  "fetch with a form": async () => {
    const body = new FormData();
    body.set("file", new File(["content"], "a.txt"));
    const file = (await (await fetch(`${PLAIN}/mirror`, { method: "POST", body })).formData()).get("file");
    return [file.name, await file.text()];
  },
  "a status": async () => {
    const { ok, status, statusText, headers } = await fetch(`${PLAIN}/absent`);
    return [ok, status, statusText, headers.get("Content-Type")];
  },
  "a redirect": async () => {
    const [followed, kept] = [await fetch(`${PLAIN}/redirect`), await fetch(`${PLAIN}/redirect`, { redirect: "manual" })];
    return [followed.redirected, followed.url, kept.status, kept.headers.get("location")];
  },
  "a compressed answer": async () => (await fetch(`${PLAIN}/gzip`)).text(),
  "cookies": async () => (await fetch(`${PLAIN}/cookies`)).headers.getSetCookie(),
  "a streamed answer": async () => {
    for await (const chunk of (await fetch(`${PLAIN}/endless`)).body) return Buffer.from(chunk);
  },
  "fetch of data:": async () => (await fetch("data:text/plain;base64,YQ==")).text(),
  "many requests at once": () => Promise.all(Array.from({ length: 20 }, async (_, n) => (await json(`/echo?n=${n}`)).query)),
  "fetch with a timeout": () => failure(() => fetch(`${PLAIN}/silent`, { signal: AbortSignal.timeout(20) })),
  "a refused fetch": () => failure(() => fetch(CLOSED), "message", "cause.code"),
  "fetch trusts no unknown authority": () => failure(() => fetch(`${SECURE}/echo`), "message"),
  "the code of an unknown authority": differs(["TypeError", undefined, undefined], () => failure(() => fetch(`${SECURE}/echo`), "cause.code")),
  "node:http": () => request(http, `${PLAIN}/echo`, { method: "POST", body: "a", auth: "u:p" }),
  "a refused node:http": () => failure(() => request(http, CLOSED), "syscall", "port"),
  "node:https with its own authority": () => request(https, `${SECURE}/echo`, { ca }),
  "node:https trusts no unknown authority": () => failure(() => request(https, `${SECURE}/echo`)),
  "node:https checks the name": () => failure(() => request(https, `${SECURE}/echo`, { ca, servername: "other.example" })),
  "node:https without checks": () => request(https, `${SECURE}/route`, { rejectUnauthorized: false }),
  "the public roots": () => [tls.rootCertificates.length > 100, tls.rootCertificates.some((pem) => pem.includes("MIIFazCCA1OgAwIBAgIRAIIQz7DSQONZRGPgu2OCiwAw"))],
  "a server of node:http": () => serving(http.createServer((incoming, response) => incoming.pipe(response)), async (url) => (await fetch(url, { method: "POST", body: "back" })).text()),
  "a port in use": () => serving(net.createServer(), (url) => failure(() => once(net.createServer().listen(Number(new URL(url).port), "127.0.0.1"), "listening"))),
  "node:http2": () => serving(http2.createServer((incoming, response) => response.end(incoming.url)), async (url) => {
    const session = http2.connect(url);
    return text(session.request({ ":path": "/two" })).finally(() => session.close());
  }),
  "a TCP socket": () => serving(net.createServer((socket) => socket.pipe(socket)), (url) => text(net.connect(Number(new URL(url).port), "127.0.0.1").end("a"))),
  "a Unix socket": async () => {
    const server = net.createServer((socket) => socket.end("local"));
    await once(server.listen("work/socket"), "listening");
    return text(net.connect("work/socket")).finally(() => server.close());
  },
  "looking up localhost": () => dns.lookup("localhost", { family: 4 }),
  "a WebSocket with text": () => echo(PLAIN, "ü"),
  "a WebSocket with bytes": async () => new Uint8Array((await echo(PLAIN, Uint8Array.of(1, 2)))[0]),
  "a refused WebSocket": () => failure(() => echo(CLOSED, ""), "message"),
  "a WebSocket trusts no unknown authority": () => failure(() => echo(SECURE, ""), "message"),
};
