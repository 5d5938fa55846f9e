// The servers that the checks talk to, all on loopback. Prints their URLs as JSON.
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import path from "node:path";
import zlib from "node:zlib";
import { WebSocketServer } from "ws";

/** The local ports of the proxy's outgoing connections. */
const proxied = new Set();

/** @type {http.RequestListener} */
async function answer(request, response) {
  const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
  const body = Buffer.concat(await request.toArray()).toString();
  const json = (value, status = 200, headers = {}) =>
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));
  const { "content-type": type, authorization, host } = request.headers;
  switch (pathname) {
    case "/echo":
      return json({ method: request.method, query: String(searchParams), type, authorization, body });
    case "/route":
      return response.end(proxied.has(request.socket.remotePort) ? "proxied" : "direct");
    case "/redirect":
      return response.writeHead(302, { location: "/echo?redirected" }).end();
    case "/gzip":
      return response.writeHead(200, { "content-encoding": "gzip" }).end(zlib.gzipSync("packed"));
    case "/cookies":
      return response.writeHead(204, { "set-cookie": ["a=1", "b=2"] }).end();
    case "/mirror":
      return response.writeHead(200, { "content-type": type }).end(body);
    case "/endless":
      return response.write("first");
    case "/silent":
      return;
    case "/repos/o/r/issues":
      if (request.method === "POST") return json({ number: 3, ...JSON.parse(body), authorization }, 201);
      if (searchParams.has("page")) return json([{ number: 2 }]);
      return json([{ number: 1 }], 200, { link: `<http://${host}${pathname}?page=2>; rel="next"` });
    default:
      return json({ message: "Not Found" }, 404);
  }
}

const plain = http.createServer(answer);
const secure = https.createServer({ key: fs.readFileSync("key.pem"), cert: fs.readFileSync("certificate.pem") }, answer);
for (const server of [plain, secure]) {
  new WebSocketServer({ server }).on("connection", (socket) => {
    socket.on("message", (data, binary) => socket.send(data, { binary }));
  });
}

/**
 * Connects the proxy to one of the two servers above, and to nothing else.
 * @param {string} url
 */
function connect(url) {
  const server = Number(new URL(url).port) === secure.address().port ? secure : plain;
  const socket = net.connect(server.address().port, "127.0.0.1", () => {
    const port = socket.localPort;
    proxied.add(port);
    socket.on("close", () => proxied.delete(port));
  });
  return socket.on("error", () => {});
}

const proxy = http.createServer((request, response) => {
  const options = { method: request.method, headers: request.headers, createConnection: () => connect(request.url) };
  request.pipe(http.request(request.url, options, (reply) => reply.pipe(response.writeHead(reply.statusCode))));
});
proxy.on("connect", (request, client) => {
  client.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
  client.pipe(connect(`http://${request.url}`)).pipe(client);
});

const listen = async (server, scheme) => {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `${scheme}://127.0.0.1:${server.address().port}`;
};
console.log(JSON.stringify({
  PLAIN: await listen(plain, "http"),
  SECURE: await listen(secure, "https"),
  PROXY: await listen(proxy, "http"),
  AUTHORITY: path.resolve("authority.pem"),
}));
