// What Node.js has and this host lacks. Each must fail with a message that names it.
import { once } from "node:events";
import inspector from "node:inspector";
import module from "node:module";
import { Worker } from "node:worker_threads";
import { differs, write } from "../harness.mjs";

const require = module.createRequire(import.meta.url);

const absent = (name, action) => differs(`${name} is not supported`, async (folder) => {
  try {
    await action(folder);
    return "works";
  } catch (error) {
    return error.message.replace(`${folder}/`, "");
  }
});

export default {
  "Worker": absent("Worker (node:worker_threads)", () => once(new Worker("", { eval: true }), "exit")),
  "an import of node:sqlite": absent("node:sqlite", () => import("node:sqlite")),
  "require of node:sqlite": absent("node:sqlite", () => require("node:sqlite")),
  "a native addon": absent("The native addon a.node", (folder) => (write(folder, { "a.node": "" }), require(`${folder}/a.node`))),
  "node:test": absent("node:test", () => require("node:test").test("a", () => {})),
  "an inspector session": absent("node:inspector", () => new inspector.Session().connect()),
  "an inspector port": absent("node:inspector", () => (inspector.open(0, "127.0.0.1"), inspector.close())),
  "module.registerHooks": absent("module.registerHooks()", () => module.registerHooks({}).deregister()),
  "module.register": absent("module.register()", () => module.register("data:text/javascript,")),
};
