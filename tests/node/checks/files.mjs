// node:fs and node:path.
import { once } from "node:events";
import fs from "node:fs";
import fsp from "node:fs/promises";
import path from "node:path";
import readline from "node:readline";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { failure, write } from "../harness.mjs";

/** A check in a folder with a few files. `at` makes a path in it. */
const inTree = (check) => (folder) => {
  write(folder, { "a.txt": "one\ntwo\r\nthree", "d/b.md": "ü", "d/e/c.md": "", link: "->a.txt" });
  return check((name = "") => path.join(folder, name));
};
const fails = (action) => inTree((at) => failure(() => action(at), "errno", "syscall", "path", "message"));

/** Repeats `change` until `seen` settles, because a watch may take a moment to begin. */
async function provoke(change, seen) {
  const timer = setInterval(change, 20);
  return seen.finally(() => clearInterval(timer));
}

/** The name in the first event of a watch that is about `name`. */
const watched = (target, options, name, change) => inTree(async (at) => {
  const watcher = fs.watch(at(target), options);
  const seen = new Promise((resolve) => watcher.on("change", (_, file) => file === name && resolve(file)));
  return provoke(() => change(at), seen).finally(() => watcher.close());
});

export default {
  "readFile": inTree(async (at) => [fs.readFileSync(at("d/b.md")), await fsp.readFile(at("a.txt"), "utf8"), await promisify(fs.readFile)(new URL(`file://${at("link")}`), "hex")]),
  "writeFile and appendFile": inTree(async (at) => {
    fs.writeFileSync(at("n"), "a", { mode: 0o600 });
    await fsp.appendFile(at("n"), Buffer.from("b"));
    return [fs.readFileSync(at("n"), "utf8"), fs.statSync(at("n")).mode];
  }),
  "existsSync and access": inTree(async (at) => [fs.existsSync(at("link")), fs.existsSync(at("x")), await fsp.access(at("d"), fs.constants.R_OK)]),
  "stat and lstat": inTree(async (at) => [fs.statSync(at("link")).size, (await fsp.lstat(at("link"))).isSymbolicLink(), fs.statSync(at("x"), { throwIfNoEntry: false }), typeof fs.statSync(at(), { bigint: true }).mtimeNs]),
  "readdir": inTree(async (at) => [fs.readdirSync(at(), { recursive: true }).sort(), (await fsp.readdir(at("d"), { withFileTypes: true })).map((entry) => [entry.name, entry.isDirectory(), entry.parentPath]).sort()]),
  "opendir": inTree(async (at) => (await Array.fromAsync(await fsp.opendir(at("d")), (entry) => entry.name)).sort()),
  "glob": inTree(async (at) => [fs.globSync("**/*.md", { cwd: at() }).sort(), await Array.fromAsync(fsp.glob("*.txt", { cwd: at() }))]),
  "mkdir": inTree(async (at) => [fs.mkdirSync(at("x/y"), { recursive: true }), await fsp.mkdir(at("d"), { recursive: true })]),
  "mkdtemp": inTree(async (at) => (await fsp.mkdtemp(at("t-"))).length),
  "rm": inTree(async (at) => (await fsp.rm(at("d"), { recursive: true }), fs.rmSync(at("x"), { force: true }), fs.readdirSync(at()).sort())),
  "cp, copyFile and rename": inTree(async (at) => {
    await fsp.cp(at("d"), at("f"), { recursive: true });
    fs.copyFileSync(at("a.txt"), at("f/a"));
    await fsp.rename(at("f/e"), at("f/g"));
    return fs.readdirSync(at("f"), { recursive: true }).sort();
  }),
  "links": inTree(async (at) => (fs.linkSync(at("a.txt"), at("h")), [fs.readlinkSync(at("link")), await fsp.realpath(at("link")), fs.statSync(at("h")).nlink])),
  "chmod, utimes and truncate": inTree(async (at) => {
    fs.chmodSync(at("a.txt"), 0o751);
    await fsp.truncate(at("a.txt"), 2);
    await fsp.utimes(at("a.txt"), 1, new Date(2000));
    const { mode, mtime, size } = fs.statSync(at("a.txt"));
    return [mode, mtime, size];
  }),
  "descriptors": inTree((at) => {
    const [fd, buffer] = [fs.openSync(at("a.txt"), "r+"), Buffer.alloc(3)];
    return [fs.writeSync(fd, "X", 1), fs.readSync(fd, buffer, 0, 3, 0), buffer, fs.fsyncSync(fd), fs.closeSync(fd)];
  }),
  "a FileHandle": inTree(async (at) => {
    await using handle = await fsp.open(at("a.txt"));
    return [(await handle.stat()).size, await Array.fromAsync(handle.readLines())];
  }),
  "a FileHandle's web stream ends with it": inTree(async (at) => {
    const handle = await fsp.open(at("a.txt"));
    const stream = handle.readableWebStream();
    await handle.close();
    return (await stream.getReader().read()).done;
  }),
  "file streams": inTree(async (at) => (await pipeline(fs.createReadStream(at("a.txt"), { start: 4 }), fs.createWriteStream(at("n"))), fs.readFileSync(at("n"), "utf8"))),
  "lines of a file": inTree((at) => Array.fromAsync(readline.createInterface({ input: fs.createReadStream(at("a.txt")), crlfDelay: Infinity }))),
  "a missing file": fails((at) => fs.readFileSync(at("x"))),
  "a missing file, with promises": fails((at) => fsp.stat(at("x"))),
  "a missing folder": fails((at) => fsp.readdir(at("x"))),
  "a file that exists": fails((at) => fsp.writeFile(at("a.txt"), "", { flag: "wx" })),
  "a folder that exists": fails((at) => fs.mkdirSync(at("d"))),
  "a folder that is not empty": fails((at) => fsp.rmdir(at("d"))),
  "a folder as a file": inTree((at) => failure(() => fs.readFileSync(at("d")))),
  "a file as a folder": fails((at) => fs.readdirSync(at("a.txt"))),
  "a path of the wrong type": () => failure(() => fs.readFileSync({}), "message"),
  "an aborted read": inTree((at) => failure(() => fsp.readFile(at("a.txt"), { signal: AbortSignal.abort() }))),
  "watching a folder": watched("", {}, "n", (at) => fs.writeFileSync(at("n"), "a")),
  "watching a file": watched("a.txt", {}, "a.txt", (at) => fs.appendFileSync(at("a.txt"), "a")),
  "watching a tree": watched("", { recursive: true }, "d/e/c.md", (at) => fs.appendFileSync(at("d/e/c.md"), "a")),
  "a removal is a rename": inTree(async (at) => {
    const watcher = fs.watch(at("d/e"));
    const seen = new Promise((resolve) => watcher.on("change", (kind, file) => kind === "rename" && resolve(file)));
    const change = () => (fs.writeFileSync(at("d/e/c.md"), ""), fs.rmSync(at("d/e/c.md")));
    return provoke(change, seen).finally(() => watcher.close());
  }),
  "watching with promises": inTree((at) => provoke(() => fs.writeFileSync(at("d/e/c.md"), "a"), (async () => {
    for await (const { filename } of fsp.watch(at("d/e"))) if (filename === "c.md") return filename;
  })())),
  "an aborted watch": inTree((at) => failure(() => Array.fromAsync(fsp.watch(at(), { signal: AbortSignal.timeout(10) })))),
  "a watch closes on its signal": inTree((at) => once(fs.watch(at(), { signal: AbortSignal.timeout(10) }), "close")),
  "watching a missing file": inTree((at) => failure(() => fs.watch(at("x")), "syscall", "path")),
  "watchFile": inTree((at) => provoke(() => fs.appendFileSync(at("a.txt"), "a"), new Promise((resolve) => {
    fs.watchFile(at("a.txt"), { interval: 5 }, (now, before) => (fs.unwatchFile(at("a.txt")), resolve(now.size > before.size)));
  }))),
  "path": () => [path.join("a", "../..", "b/"), path.resolve("x"), path.relative("/a/b", "/a/c"), path.parse("/a/b.tar.gz"), path.win32.join("C:", "a"), path.matchesGlob("a/b.ts", "**/*.ts")],
};
