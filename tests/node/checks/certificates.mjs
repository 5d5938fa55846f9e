// With NODE_EXTRA_CA_CERTS.
import https from "node:https";
import tls from "node:tls";
import { echo, request } from "../harness.mjs";

const { SECURE } = process.env;

export default {
  "fetch": async () => (await fetch(`${SECURE}/route`)).text(),
  "node:https": () => request(https, `${SECURE}/route`),
  "a WebSocket": () => echo(SECURE, "a"),
  "the public roots stay": () => [tls.getCACertificates("extra").length, tls.getCACertificates().length > 100],
};
