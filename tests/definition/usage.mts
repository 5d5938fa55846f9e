// Compiled against the packed types, and never run. Each mistake is marked, so one that compiles fails the test.
import { defineAgent } from "@rse/ase"
import type * as ase from "@rse/ase"

export const plain = {
    type: "phase",
    lifecycle: "enterprise",
    workdir: "changeset-read",
    state: { incoming: "implemented", activity: "QUALIFYING", verdict: ["APPROVE=QUALIFIED"] },
    "tag-require": ["security"] as const,
    prompt: { skill: "review" },
    followup: [{ text: "Summarize.", session: "resume", when: "{param:severity}" }],
    success: { criterion: ["exit", "verdict"] },
    params: { severity: { default: "HIGH", allow: ["LOW", "HIGH"] }, rounds: 3, strict: false },
    agents: [{ name: "reader", allowTools: ["Read"], model: { id: "small" }, memory: { scope: "user" } }],
    skills: [{ name: "review", description: "Reviews", content: "…", files: [{ path: "a.md", content: "" }] }],
    hooks: {
        start: async (ctx) => ctx.signal.addEventListener("abort", () => ctx.log("info", ctx.agent.name)),
        order: (tasks) => [...tasks].reverse().map((task) => task.id),
        passes: (predecessor) => (predecessor.tags.includes("done") ? true : undefined),
        ready: (task, ctx) => ctx.flow(task, "Changeset")?.type === "branch" || "a branch",
        prepare: (_task, job, ctx) => ctx.exec("npm", ["ci"], { cwd: job.dir, env: { CI: "1" }, input: "" }),
        prompt: (_task, prompt) => ("text" in prompt ? prompt.text : { skill: prompt.skill }),
        model: (task, model) => (task.keys.Effort === "XL" ? "large" : model),
        verdict(_task, result) {
            if (result.output.length === 0) return ""
        },
        success: (_task, result, ctx) => result.output.some((line) => line.includes(ctx.params.anything)),
        settle: async (_task, outcome) => (outcome.success ? undefined : { state: "DECLINED", tag: null }),
        async finish(task, outcome, _job, ctx) {
            if (ctx.dryRun) return
            const attach = [{ kind: "reasons", data: outcome.reasons.join("\n") }]
            await ctx.update(task, { keys: { Owner: null }, tags: { add: ["seen"] }, attach })
        },
        stop: () => {}
    }
} satisfies ase.AgentDefinition

export const lazy: ase.AgentDefinitionExport = async () => plain

export const inferred: ase.AgentDefinitionExport = defineAgent({
    params: { severity: "HIGH", team: { required: true } },
    hooks: {
        ready: (_task, ctx) => ctx.params.severity === ctx.params.team,
        // @ts-expect-error: no such parameter
        success: (_task, _result, ctx) => ctx.params.severty
    }
})

export const inherited = defineAgent({
    definition: "builtin:implementer",
    hooks: { ready: (_task, ctx) => ctx.params["effort-wait"] }
})

const shared: ase.AgentHooks = { order: (tasks: ase.AgentHookTask[], ctx: ase.AgentHookContext) => ctx.params.a ? tasks : [] }
export const reused = [defineAgent({ params: { a: 1 }, hooks: shared }), defineAgent({ hooks: shared }), defineAgent(plain)]

export type Names = [
    ase.AgentType, ase.AgentWorkdir, ase.AgentCriterion, ase.AgentParam, ase.AgentFollowup, ase.AgentHookFlow,
    ase.AgentHookAttachment, ase.AgentHookLevel, ase.AgentHookExec, ase.AgentHookAttach, ase.AgentHookUpdate,
    ase.AgentHookJob, ase.AgentHookPrompt, ase.AgentHookResult, ase.AgentHookOutcome, ase.AgentHookSettlement,
    ase.SubagentDefinition, ase.SkillSpec
]

export const mistakes = [
    // @ts-expect-error: no such key
    defineAgent({ titel: "a" }),
    // @ts-expect-error: no such key in the group
    defineAgent({ state: { incomming: "OPEN" } }),
    // @ts-expect-error: no such workdir
    defineAgent({ workdir: "sauce" }),
    // @ts-expect-error: a flag is a boolean
    defineAgent({ "tag-retry": "yes" }),
    // @ts-expect-error: one value only
    defineAgent({ tag: { name: ["a"] } }),
    // @ts-expect-error: a skill needs its content
    defineAgent({ skills: [{ name: "a", description: "b" }] }),
    // @ts-expect-error: no such hook
    defineAgent({ hooks: { redy: () => true } }),
    // @ts-expect-error: `passes` cannot wait
    defineAgent({ hooks: { passes: async () => true } }),
    // @ts-expect-error: `ready` must answer
    defineAgent({ hooks: { ready: () => {} } }),
    // @ts-expect-error: the tasks are frozen
    defineAgent({ hooks: { order: (tasks) => tasks.sort() } }),
    // @ts-expect-error: no such level
    defineAgent({ hooks: { start: (ctx) => ctx.log("warn", "") } }),
    // @ts-expect-error: no parameter is declared
    defineAgent({ hooks: { start: (ctx) => ctx.params.a } })
]
