// With HTTP_PROXY, but without NODE_USE_ENV_PROXY.
import http from "node:http";
import { differs, request } from "../harness.mjs";

const url = `${process.env.PLAIN}/route`;

export default {
  "fetch": differs("proxied", async () => (await fetch(url)).text()),
  "node:http": () => request(http, url),
};
