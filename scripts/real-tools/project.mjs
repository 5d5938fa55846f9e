// A throwaway project with one task, its own home, and a mock model that all three CLIs are pointed at.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { networkInterfaces } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const { ASE_BINARY = "", ASE_REAL_TOOLS = "" } = process.env;
assert(ASE_BINARY && ASE_REAL_TOOLS, "start this through scripts/real-tools/run");
assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "the CLIs must have no network but loopback");

/** Only keeps a broken check from hanging. */
const PATIENCE_MS = 180_000;
const MOCK_MODEL = join(import.meta.dirname, "mock-model.mjs");
const TASK_FILE = "project/.ase/task/TASK-T1.md";
const TASK = "---\nType: text/vnd.ase.task\nId: T1\nStatus: OPEN\n---\n\n#   TASK: Review the change\n\nThe plan.\n";
const REVIEWER = {
  prompt: { text: "Review {id}." },
  state: { incoming: "OPEN", success: "CLOSED", failure: "SHELVED" },
  tag: { failure: "ase-agent-judge:failed" },
  verdict: { label: "REVIEW VERDICT" },
};

export class Project {
  // codex refuses to set itself up in a home below the system's temporary directory.
  base = fs.mkdtempSync(join(ASE_REAL_TOOLS, "check-"));
  root = join(this.base, "project");
  /** @type {Record<string, string>} */
  environment = {};

  /**
   * @param {import("node:test").TestContext} check removes the project when it ends
   * @param {object} definition keys that replace those of a plain reviewing agent
   * @param {object[]} steps the mock model's script
   */
  static async create(check, definition = {}, steps = []) {
    const project = new Project();
    project.write(TASK_FILE, TASK);
    project.write("project/.ase/agents/judge.yaml", JSON.stringify({ ...REVIEWER, ...definition }, null, 2));
    project.write("steps.json", JSON.stringify(steps));
    project.write("requests.jsonl", "");
    fs.mkdirSync(join(project.base, "tmp"));

    const args = [MOCK_MODEL, "--port=0", "--script=steps.json", "--log=requests.jsonl"];
    const mock = spawn(process.execPath, args, { cwd: project.base, stdio: ["ignore", "pipe", "inherit"] });
    check.after(() => {
      mock.kill();
      fs.rmSync(project.base, { recursive: true, maxRetries: 5 });
    });
    const [listening] = await once(mock.stdout, "data");
    project.pointAt(`http://127.0.0.1:${String(listening).trim().split(" ")[1]}`);
    project.git("init", "--quiet");
    return project;
  }

  /** @param {string} url of the mock model */
  pointAt(url) {
    const codexSettings = [
      'model = "gpt-5.5"',
      'model_provider = "mock"',
      "check_for_update_on_startup = false",
      "analytics.enabled = false",
      "feedback.enabled = false",
      // Its sandbox leaves empty folders in each writable root when it is stopped.
      "sandbox_workspace_write.exclude_slash_tmp = true",
      "features = { plugins = false, apps = false }",
      `[model_providers.mock]\nname = "mock"\nbase_url = "${url}/v1"\nenv_key = "MOCK_API_KEY"\nwire_api = "responses"`,
    ];
    this.write("home/.codex/config.toml", codexSettings.join("\n"));
    this.environment = {
      PATH: [join(ASE_REAL_TOOLS, "node_modules/.bin"), dirname(process.execPath), "/usr/bin", "/bin"].join(":"),
      HOME: join(this.base, "home"),
      TMPDIR: join(this.base, "tmp"),
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "dummy",
      CLAUDE_CODE_MAX_RETRIES: "1",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_AUTOUPDATER: "1",
      MOCK_API_KEY: "dummy",
      COPILOT_OFFLINE: "true",
      COPILOT_AUTO_UPDATE: "false",
      COPILOT_MODEL: "claude-sonnet-4.5",
      COPILOT_PROVIDER_TYPE: "anthropic",
      COPILOT_PROVIDER_BASE_URL: url,
      COPILOT_PROVIDER_API_KEY: "dummy",
    };
  }

  /**
   * Runs `ase agent judge …`, which must succeed, and returns what it printed.
   * @param {string[]} args
   */
  agent(...args) {
    /** @type {import("node:child_process").SpawnSyncOptionsWithStringEncoding} */
    const options = { cwd: this.root, env: this.environment, timeout: PATIENCE_MS, encoding: "utf8" };
    const { status, stdout, stderr } = spawnSync(ASE_BINARY, ["agent", "judge", ...args], options);
    if (process.env.ASE_SHOW_LOGS) console.log(stdout + stderr);
    assert.equal(status, 0, stdout + stderr);
    return stdout + stderr;
  }

  /**
   * Processes the task, and returns the log.
   * @param {string} tool
   * @param {string[]} args
   */
  work(tool, ...args) {
    return this.agent("start", "--foreground", "--one-shot", "--tool", tool, ...args);
  }

  /** @param {string[]} args */
  git(...args) {
    return execFileSync("git", args, { cwd: this.root, env: this.environment, encoding: "utf8" });
  }

  /** The task's status and tags. */
  state() {
    const header = fs.readFileSync(join(this.base, TASK_FILE), "utf8").split("\n---")[0];
    return ["Status", "Tags"].map((key) => header.match(new RegExp(`^${key}: *(.*)`, "m"))?.[1] ?? "").join("|");
  }

  /**
   * The requests in which the model was offered tools. The others ask for titles and the like.
   * @returns {{ text: string, body: any }[]}
   */
  requests() {
    const lines = fs.readFileSync(join(this.base, "requests.jsonl"), "utf8").split("\n").filter(Boolean);
    const requests = lines.map((text) => ({ text, body: JSON.parse(text).body }));
    return requests.filter(({ body }) => body.input || body.tools?.length);
  }

  /** The command lines of all processes that work in the project, in whatever process group. */
  processes() {
    return fs.readdirSync("/proc").flatMap((pid) => {
      try {
        const isInside = /^\d+$/.test(pid) && fs.readlinkSync(`/proc/${pid}/cwd`).startsWith(this.root);
        return isInside ? [fs.readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ").trim()] : [];
      } catch {
        return []; // It has ended, or is someone else's.
      }
    });
  }

  /** The private directories of jobs that are still there. */
  packs() {
    return fs.readdirSync(join(this.base, "tmp")).filter((name) => name.startsWith("ase-job-"));
  }

  /**
   * @param {string} path relative to the folder that holds the project and the home
   * @param {string} text
   */
  write(path, text) {
    fs.mkdirSync(dirname(join(this.base, path)), { recursive: true });
    fs.writeFileSync(join(this.base, path), text);
  }
}

/** @param {() => boolean} condition */
export async function eventually(condition) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!condition()) {
    assert(Date.now() < deadline, `waited in vain for ${condition}`);
    await sleep(100);
  }
}
