// Checks the links of the page that each task names, and moves the task on by the result.
import type { AgentDefinition, AgentHookTask } from "@rse/ase"

const priority = (task: AgentHookTask): number => Number(task.keys.Priority ?? 0)
const broken = (output: readonly string[]): string[] => output.flatMap((line) => /^broken: (.*)/.exec(line)?.[1] ?? [])

export default {
    title: "Check the links of a page",
    state: { incoming: "IMPLEMENTING", success: "IMPLEMENTED", failure: "STALLED", verdict: ["FINE=IMPLEMENTED", "BROKEN=STALLED"] },
    tag: { failure: "ase-agent-links:failed" },
    prompt: { text: "{key:Page}" },
    hooks: {
        // The most urgent task goes first.
        order: (tasks) => tasks.toSorted((a, b) => priority(b) - priority(a)),

        // A page is checked once it exists and nobody is planning to change it.
        async ready(task, ctx) {
            const page = task.keys.Page ?? ""
            if ((await ctx.exec("test", ["-f", page])).code !== 0) return `its page ${page} to be written`
            const rival = (await ctx.tasks()).find((other) => other.status === "PLANNING" && other.keys.Page === page)
            return rival ? `the plan of "${rival.id}" for the same page` : true
        },

        // The tool reads one page per line, and a task may name further ones.
        prompt: (task) => [task.keys.Page, ...(task.keys.Also?.split(/,\s*/) ?? [])].join("\n") + "\n",

        verdict: (_task, result) => (broken(result.output).length > 0 ? "BROKEN" : "FINE"),

        // The findings go into the task. If the tool could not even check, the task needs a new plan.
        async settle(task, outcome, ctx) {
            const links = broken(outcome.result.output)
            const findings = outcome.success ? `${links.length} broken ${links.join(" ")}` : outcome.result.output.join(" ")
            await ctx.update(task, { keys: { Findings: findings } })
            return outcome.success ? undefined : { state: "PLANNING" }
        },
    },
} satisfies AgentDefinition
