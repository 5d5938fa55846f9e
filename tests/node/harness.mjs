// Runs one file of `checks/` and writes what each check gave to `outcomes.json`.
import fs from "node:fs";
import path from "node:path";
import { inspect } from "node:util";

const PATIENCE = 60_000;

/** @param {unknown} value */
const show = (value) => inspect(value, { depth: 8, sorted: true, breakLength: Infinity, maxArrayLength: null });

/**
 * Each check gets an empty folder, and returns the value to compare.
 * @param {string} topic
 */
export async function run(topic) {
  const checks = (await import(`./checks/${topic}.mjs`)).default;
  const outcomes = {};
  for (const [name, check] of Object.entries(checks)) {
    const folder = path.resolve("work", String(Object.keys(outcomes).length));
    fs.mkdirSync(folder, { recursive: true });
    let timer;
    const late = new Promise((_, reject) => timer = setTimeout(() => reject(new Error("no result")), PATIENCE));
    const outcome = await Promise.race([late, (async () => check(folder))()]).then(
      (value) => ({ value: show(value), threw: false }),
      (error) => ({ value: show(error), threw: true }),
    );
    clearTimeout(timer);
    outcomes[name] = { ...outcome, ours: "ours" in check ? show(check.ours) : undefined };
  }
  fs.writeFileSync("outcomes.json", JSON.stringify(outcomes));
}

/**
 * Marks a known difference: the check gives `ours` here, and something else under Node.js.
 * @param {unknown} ours
 * @param {(folder: string) => unknown} check
 */
export const differs = (ours, check) => Object.assign(check, { ours });

/**
 * What `action` throws: its name, its code and the named properties. It is a fault if it throws nothing.
 * @param {() => unknown} action
 * @param {string[]} properties
 */
export async function failure(action, ...properties) {
  try {
    await action();
  } catch (error) {
    return ["name", "code", ...properties].map((key) => key.split(".").reduce((value, part) => value?.[part], error));
  }
  throw new Error("nothing was thrown");
}

/**
 * Writes files. An object is written as JSON, and a text that starts with `->` makes a symbolic link.
 * @param {string} folder
 * @param {Record<string, string | object>} files
 */
export function write(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    const file = path.join(folder, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    if (content.startsWith?.("->")) fs.symlinkSync(content.slice(2), file);
    else fs.writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content));
  }
}

/**
 * The answer to a request of `node:http` or `node:https`.
 * @param {typeof import("node:http")} client
 * @param {string} url
 * @param {import("node:https").RequestOptions & { body?: string }} options
 */
export const request = (client, url, { body, ...options } = {}) => new Promise((resolve, reject) => {
  const read = async (response) => [response.statusCode, Buffer.concat(await response.toArray()).toString()];
  client.request(url, options, (response) => resolve(read(response))).on("error", reject).end(body);
});

/**
 * The first answer of a WebSocket to `message`, and how it closed.
 * @param {string} url
 * @param {string | Uint8Array} message
 */
export const echo = (url, message) => new Promise((resolve, reject) => {
  const socket = Object.assign(new WebSocket(url.replace("http", "ws"), "chat"), { binaryType: "arraybuffer" });
  socket.addEventListener("error", () => reject(new Error("the WebSocket failed")));
  socket.addEventListener("open", () => socket.send(message));
  socket.addEventListener("message", ({ data }) => {
    socket.addEventListener("close", ({ code, reason }) => resolve([data, socket.protocol, code, reason]));
    socket.close(4000, "done");
  });
});
