// The test gate, but it posts to a chat's webhook when a job fails. The URL is a secret, so it is a variable.
import { env } from "node:process"
import { defineAgent } from "@rse/ase"

const url = env.WEBHOOK_URL

export default defineAgent({
    // Any other definition can stand here, such as "builtin:implementer".
    definition: "./test-gate.mts",
    hooks: {
        start(ctx) {
            if (!url && !ctx.dryRun) throw new Error("set WEBHOOK_URL")
        },

        async finish(task, outcome, _job, ctx) {
            // After an interrupt the task is put back, which is no failure.
            if (outcome.success || ctx.signal.aborted) return
            const text = `${task.id} (${task.title}) failed: ${outcome.reasons.join("; ")}`
            if (!url || ctx.dryRun) return ctx.log("info", `would post: ${text}`)
            const headers = { "content-type": "application/json" }
            const response = await fetch(url, { method: "POST", headers, body: JSON.stringify({ text }), signal: ctx.signal })
            if (!response.ok) throw new Error(`the webhook answered ${response.status}`)
        },
    },
})
