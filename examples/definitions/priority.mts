// The built-in implementer, but urgent tasks go first, and it pauses while too much work awaits its review.
import { defineAgent, type AgentHookTask } from "@rse/ase"

const RANKS = ["urgent", "high", "normal", "low"]
const IN_PROGRESS = ["IMPLEMENTING", "IMPLEMENTED", "QUALIFYING"]

function rank(task: AgentHookTask): number {
    const given = RANKS.indexOf(task.keys.Priority?.toLowerCase() ?? "")
    return given >= 0 ? given : RANKS.indexOf("normal")
}

export default defineAgent({
    definition: "builtin:implementer",
    params: { limit: { desc: "how many tasks may be in progress", default: 3 } },
    hooks: {
        // The sort is stable, so tasks of one rank stay in natural order.
        order: (tasks) => tasks.toSorted((a, b) => rank(a) - rank(b)),

        // This replaces the implementer's own `ready`, so tasks no longer wait for an estimate. Its `passes` stays.
        async ready(task, ctx) {
            const busy = (await ctx.tasks()).filter((other) => IN_PROGRESS.includes(other.status))
            return busy.length < Number(ctx.params.limit) || rank(task) === 0 || `room (${busy.length} in progress)`
        },
    },
})
