// `process`, node:os and node:child_process.
import child from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { differs, failure, write } from "../harness.mjs";

const exec = promisify(child.exec);
const execFile = promisify(child.execFile);

export default {
  "the platform": () => [process.platform, process.arch, process.release.name, process.version === `v${process.versions.node}`, "deno" in process.versions],
  "ids and the folder": () => [process.cwd(), process.getuid(), process.getgid(), process.pid > 1, process.ppid > 0],
  "process.env": () => {
    process.env.CHECK = "1";
    const seen = [process.env.HOME, process.env.CHECK, Object.keys(process.env).includes("CHECK"), String(child.execSync("echo $CHECK"))];
    delete process.env.CHECK;
    return [...seen, "CHECK" in process.env];
  },
  "loadEnvFile": (folder) => (write(folder, { env: "LOADED='a b' # c" }), process.loadEnvFile(`${folder}/env`), process.env.LOADED),
  "clocks and usage": () => [typeof process.hrtime.bigint(), process.hrtime().length, process.uptime() > 0, process.cpuUsage().user > 0, process.memoryUsage().heapUsed > 0, process.memoryUsage.rss() > 0],
  "emitWarning": async () => (process.emitWarning("careful", "MyWarning"), (await once(process, "warning"))[0].name),
  "process.binding": () => typeof process.binding("uv").errname,
  "an unhandled rejection reaches its listener": () => new Promise((resolve) => (process.once("unhandledRejection", resolve), Promise.reject("stray"))),
  "an uncaught exception reaches its listener": () => new Promise((resolve) => {
    process.once("uncaughtException", (error) => resolve(error.message));
    setTimeout(() => JSON.parse("{"));
  }),
  "the standard streams": () => [process.stdout.fd, process.stderr.fd, Boolean(process.stdout.isTTY), process.stdout.write("")],
  "signalling a process that is gone": () => failure(() => process.kill(child.spawnSync("true").pid, 0), "syscall"),
  "process.argv names no script": differs(false, () => fs.existsSync(process.argv[1])),
  "os": () => [os.EOL, os.type(), os.release(), os.machine(), os.hostname(), os.homedir(), os.tmpdir(), os.endianness(), os.userInfo().username, os.constants.signals.SIGTERM],
  "os resources": () => [os.totalmem(), os.cpus().length, os.availableParallelism() > 0, os.loadavg().length, os.uptime() > 0, typeof os.networkInterfaces()],
  "execSync": (cwd) => child.execSync("pwd; cat", { cwd, input: "ü", encoding: "utf8" }),
  "execFileSync keeps arguments whole": () => String(child.execFileSync("printf", ["[%s]", "a b", "$HOME", "'"])),
  "a failing execSync": () => failure(() => child.execSync("echo a; echo b >&2; exit 3", { stdio: "pipe" }), "status", "stdout", "stderr", "message"),
  "spawnSync": () => {
    const { status, signal, stdout, stderr } = child.spawnSync("sh", ["-c", "echo $A; echo e >&2; exit 2"], { env: { A: "1", PATH: process.env.PATH } });
    return [status, signal, stdout, stderr];
  },
  "spawnSync of a missing program": () => child.spawnSync("absent-program").error.code,
  "spawnSync with a timeout": () => {
    const { signal, error } = child.spawnSync("sleep", ["60"], { timeout: 20 });
    return [signal, error.code];
  },
  "exec": async () => ({ ...await exec("echo a | tr a b; echo c >&2") }),
  "a failing exec": () => failure(() => exec("echo a; exit 4"), "stdout", "killed", "cmd"),
  "execFile of a missing program": () => failure(() => execFile("absent-program", ["a"]), "syscall", "path", "spawnargs"),
  "execFile with a timeout": () => failure(() => execFile("sleep", ["60"], { timeout: 20 }), "signal", "killed"),
  "execFile past maxBuffer": () => failure(() => execFile("yes", { maxBuffer: 100 })),
  "an aborted execFile": () => failure(() => execFile("sleep", ["60"], { signal: AbortSignal.timeout(20) })),
  "much output": async () => (await execFile("seq", ["300000"], { maxBuffer: 1 << 24 })).stdout.length,
  "spawn with pipes": () => {
    const cat = child.spawn("cat");
    cat.stdin.end("piped");
    return Promise.all([text(cat.stdout), once(cat, "close")]);
  },
  "spawn into a file": async (folder) => {
    await once(child.spawn("echo", ["kept"], { stdio: ["ignore", fs.openSync(`${folder}/log`, "w"), "ignore"] }), "exit");
    return fs.readFileSync(`${folder}/log`, "utf8");
  },
  "killing a child": () => {
    const sleeper = child.spawn("sleep", ["60"]);
    return Promise.all([sleeper.kill("SIGINT"), once(sleeper, "exit")]);
  },
  "killing a detached group": async () => {
    const sleeper = child.spawn("sleep", ["60"], { detached: true });
    await once(sleeper, "spawn");
    process.kill(-sleeper.pid, "SIGKILL");
    return once(sleeper, "exit");
  },
  "process.execPath runs Node.js": () => [fs.realpathSync(process.execPath), String(child.execFileSync(process.execPath, ["-p", "process.version"]))],
  "process.execPath in a shell": () => String(child.execSync(`"${process.execPath}" -e "console.log(1)"`)),
  "fork": async (folder) => {
    write(folder, { "child.mjs": "process.once('message', (m) => process.send([m, process.argv[2]], () => process.disconnect()))" });
    const forked = child.fork(`${folder}/child.mjs`, ["argument"]);
    forked.send({ a: 1 });
    const [[message], exit] = await Promise.all([once(forked, "message"), once(forked, "exit")]);
    return [message, exit];
  },
};
