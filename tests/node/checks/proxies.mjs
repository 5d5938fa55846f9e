// With HTTP_PROXY, HTTPS_PROXY, NO_PROXY=localhost and NODE_USE_ENV_PROXY=1.
import http from "node:http";
import https from "node:https";
import { request } from "../harness.mjs";

const { PLAIN, SECURE } = process.env;
const EXEMPT = PLAIN.replace("127.0.0.1", "localhost");
const route = async (server) => (await fetch(`${server}/route`)).text();

export default {
  "fetch": () => route(PLAIN),
  "fetch with TLS": () => route(SECURE),
  "fetch of an exempt host": () => route(EXEMPT),
  "node:http": () => request(http, `${PLAIN}/route`),
  "node:https": () => request(https, `${SECURE}/route`),
  "node:http to an exempt host": () => request(http, `${EXEMPT}/route`, { family: 4 }),
};
