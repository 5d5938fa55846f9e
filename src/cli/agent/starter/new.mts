// ase agent $KIND check              shows all values, or all faults
// ase agent $KIND start --dry-run    shows which tasks it would take, and their prompts
// ase agent $KIND start              runs it
import { defineAgent } from "@rse/ase"

export default defineAgent({
    title: "Review plans",

    // It takes each task in this state once, and marks it with a tag. `success` and `failure` would move the task on.
    state: { incoming: "$STATE" },

    // `--params focus=security` sets this.
    params: {
        focus: { desc: "what the review looks for", default: "gaps and risks" }
    },

    // A template. `skill` and `args`, or `file`, can take the place of `text`.
    prompt: { text: "Review the plan of task {id}, \"{title}\", for {param:focus}. Change no file.\n\n" },

    // The answer is kept in the task.
    attach: { output: "review" },

    // In the order in which they run: start, order, passes, ready, prepare, prompt, model, verdict, success, settle,
    // finish, stop.
    hooks: {
        // `true` takes the task, `false` skips it, and a string says what it waits for.
        async ready(task, ctx) {
            const plan = await ctx.plan(task)
            return plan?.trim() ? true : "a plan"
        },

        // What a hook returns replaces the prompt above.
        async prompt(task, prompt, _job, ctx) {
            return "text" in prompt ? prompt.text + (await ctx.plan(task)) : prompt
        }
    }
})
