// What must hold with the real CLIs. Words in capitals are markers that are looked for in the model's requests.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Project, eventually } from "./project.mjs";

const APPROVED = "CLOSED|ase-agent-judge:approve";
const FAILED = "SHELVED|ase-agent-judge:failed";

const CHECKER = { name: "checker", systemPrompt: "CHECKER_PROMPT" };
const STYLE = {
  name: "style",
  description: "STYLE_DESCRIPTION --- in short",
  content: "STYLE_BODY keeps $1, $ARGUMENTS and !`echo this` as text. See ${SKILL_ROOT}/rules.md.",
  files: [{ path: "rules.md", content: "STYLE_RULES" }],
};
const STYLE_START = "STYLE_BODY keeps $1, $ARGUMENTS and ";
/** The main agent must not be done before its sub-agent has begun. */
const WAIT_AND_APPROVE = { unless: "CHECKER_PROMPT", delay: 5000, text: "**REVIEW VERDICT**: **APPROVE**" };

/** How the model calls on the sub-agent and the skill in each tool, and with which model that works offline. */
const TOOLS = {
  claude: {
    // Auto mode lets no sub-agent start without a check on the model's server. This model has no auto mode.
    model: "claude-haiku-4-5",
    otherModel: "claude-sonnet-5-6",
    others: { maxTurns: 3, memory: "user", background: true },
    limits: { allowTools: ["Read", "Bash", "Agent"], denyTools: ["Bash", "Agent"] },
    toolsLeft: ["Read"],
    delegate: { name: "Agent", input: { subagent_type: "checker", description: "Check", prompt: "Check it." } },
    loadSkill: { tool: { name: "Skill", input: { skill: "run:style", args: "one two" } } },
  },
  copilot: {
    model: "claude-sonnet-4.6",
    otherModel: "claude-opus-4.6",
    others: {},
    limits: { allowTools: ["Read", "Bash", "Agent"], denyTools: ["Bash", "Agent"] },
    toolsLeft: ["view"],
    delegate: {
      name: "task",
      input: { agent_type: "run:checker", name: "check", description: "Check", prompt: "Check it.", mode: "sync" },
    },
    loadSkill: { tool: { name: "skill", input: { skill: "style" } } },
  },
  codex: {
    // Only the newer models are told of roles in their first request.
    model: "gpt-6.2-sol",
    otherModel: "gpt-5.5",
    others: { background: true },
    limits: {},
    toolsLeft: undefined,
    delegate: {
      name: "spawn_agent",
      namespace: "collaboration",
      input: { agent_type: "checker", task_name: "check", message: "Check it.", fork_turns: "none" },
    },
    loadSkill: { shell: 'cat "$TMPDIR"/ase-job-*/skills/style/SKILL.md' },
  },
};

/**
 * @param {{ text: string } | undefined} request
 * @param {string[]} texts
 */
function assertCarries(request, ...texts) {
  for (const text of texts) assert(request?.text.includes(text), `the request lacks ${text}`);
}

for (const [tool, { model, otherModel, others, limits, toolsLeft, delegate, loadSkill }] of Object.entries(TOOLS)) {
  test(`${tool}: a task gets its verdict`, async (check) => {
    const project = await Project.create(check, {}, [{ text: "I will run a command.", shell: "echo ITS   OUTPUT" }]);
    const log = project.work(tool);
    assert.equal(project.state(), APPROVED, log);
    assertCarries(project.requests().at(-1), "Review T1.", "ITS OUTPUT");
  });

  test(`${tool}: an API failure fails the task`, async (check) => {
    const project = await Project.create(check, {}, [{ status: 400, repeat: true }]);
    const log = project.work(tool);
    assert.equal(project.state(), FAILED, log);
    assert.match(log, /ERROR: .*The mock rejects this request/);
  });

  test(`${tool}: a stop leaves no process`, async (check) => {
    const project = await Project.create(check, { skills: [STYLE] }, [{ shell: "echo a && sleep 100" }]);
    project.agent("start", "--tool", tool);
    try {
      await eventually(() => project.processes().includes("sleep 100"));
      assert.equal(project.packs().length, 1);
    } finally {
      project.agent("stop");
    }
    assert.deepEqual([project.processes(), project.packs(), project.state()], [[], [], "OPEN|"]);
  });

  test(`${tool}: the sub-agent arrives with its prompt, skill and limits`, async (check) => {
    const checker = { ...CHECKER, whenToUse: "LONG_TEXT", whenToUseLean: "LEAN_TEXT" };
    const project = await Project.create(check, { agents: [{ ...checker, ...limits, skills: [STYLE] }] }, [
      { when: "CHECKER_PROMPT", text: "**REVIEW VERDICT**: **REJECT**" },
      { unless: "CHECKER_PROMPT", tool: delegate },
      WAIT_AND_APPROVE,
    ]);
    const log = project.work(tool, "--model", model);
    const [first, ...later] = project.requests();
    assertCarries(first, "checker", "LEAN_TEXT");
    assert(!first.text.includes("LONG_TEXT") && !first.text.includes("CHECKER_PROMPT"));
    const child = later.find(({ text }) => text.includes("CHECKER_PROMPT"));
    assertCarries(child, STYLE_START);
    assert.equal(child?.body.model, first.body.model);
    if (toolsLeft) assert.deepEqual(child?.body.tools.map((/** @type {any} */ { name }) => name), toolsLeft);
    assert.equal(project.state(), APPROVED, log);
    assert.equal(project.git("status", "--porcelain"), "?? .ase/\n");
  });

  test(`${tool}: a sub-agent has its own model and thinking level`, async (check) => {
    const checker = { ...CHECKER, model: otherModel, thinking: "low", ...others };
    const project = await Project.create(check, { agents: [checker] }, [{ tool: delegate }, WAIT_AND_APPROVE]);
    const log = project.work(tool, "--model", model);
    const child = project.requests().find(({ text }) => text.includes("CHECKER_PROMPT"));
    assert.equal(child?.body.model, otherModel, log);
    assertCarries(child, '"effort":"low"');
  });

  test(`${tool}: the model is told of a skill and can load it`, async (check) => {
    const project = await Project.create(check, { skills: [STYLE] }, [loadSkill]);
    const log = project.work(tool);
    assertCarries(project.requests()[0], STYLE.description);
    assertCarries(project.requests().at(-1), STYLE_START, "!`echo this` as text", "/skills/style/rules.md");
    assert.equal(project.state(), APPROVED, log);
  });

  test(`${tool}: the prompt names an inline skill`, async (check) => {
    const prompt = { skill: "style", args: "TASK_TEXT {id}" };
    const project = await Project.create(check, { skills: [STYLE], prompt });
    const log = project.work(tool);
    assertCarries(project.requests()[0], STYLE_START, "with these arguments: TASK_TEXT T1");
    assert.equal(project.state(), APPROVED, log);
  });

  test(`${tool}: the model is chosen, and follow-ups resume or start afresh`, async (check) => {
    const followup = [{ text: "SECOND_PROMPT", session: "resume" }, { text: "THIRD_PROMPT" }];
    const project = await Project.create(check, { model, followup, skills: [STYLE], agents: [CHECKER] });
    const log = project.work(tool);
    const [first, second, third] = project.requests();
    assert(first.body.model.startsWith(model), first.body.model);
    assertCarries(second, "Review T1.", "SECOND_PROMPT");
    assertCarries(third, "THIRD_PROMPT");
    assert(!third.text.includes("Review T1."));
    // Each of the three had one answer, although the second reports the total of two.
    assert.equal(new Set(log.match(/usage: .*?tokens: [^,]*/g)?.map((line) => line.split("tokens")[1])).size, 1, log);
    assert.equal(project.state(), APPROVED, log);
  });
}

test("claude: a skill's denials hold, whether the prompt or the model calls on it", async (check) => {
  const skills = [{ ...STYLE, disallowedTools: ["Bash(echo no:*)"] }];
  const forbidden = { shell: "echo no way" };
  for (const project of [
    await Project.create(check, { skills, prompt: { skill: "style" } }, [forbidden]),
    await Project.create(check, { skills }, [TOOLS.claude.loadSkill, forbidden]),
  ]) {
    assert.match(project.work("claude"), /permission denied: tool Bash: .*echo no way/);
  }
});

test("claude: an approving answer does not count if auto mode could not check an action", async (check) => {
  const project = await Project.create(check, {}, [{ shell: "git commit --allow-empty -m x" }]);
  assert.match(project.work("claude"), /APPROVE[^]*ERROR: Auto mode could not check/);
  assert.equal(project.state(), FAILED);
});

test("claude: a spent budget fails the task", async (check) => {
  const project = await Project.create(check, {}, [{ shell: "echo hello" }]);
  assert.match(project.work("claude", "--budget", "0.001"), /budget exhausted/);
  assert.equal(project.state(), FAILED);
});

test("copilot: the smallest budget is accepted", async (check) => {
  const project = await Project.create(check);
  assert.match(project.work("copilot", "--budget", "0.30"), /--max-ai-credits 30 /);
  assert.equal(project.state(), APPROVED);
});

test("codex: a project needs no Git", async (check) => {
  const project = await Project.create(check);
  rmSync(join(project.root, ".git"), { recursive: true });
  assert.match(project.work("codex"), /--skip-git-repo-check/);
  assert.equal(project.state(), APPROVED);
});
