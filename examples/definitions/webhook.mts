// Works on open tasks, and posts to a chat's webhook when one fails. The URL is a secret, so it is a variable.
import { defineAgent } from "@rse/ase"

const url = process.env.WEBHOOK_URL

export default defineAgent({
    state: { incoming: "OPEN", success: "CLOSED", failure: "SHELVED" },
    prompt: { text: "Do the task in .ase/task/TASK-{id}.md." },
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
