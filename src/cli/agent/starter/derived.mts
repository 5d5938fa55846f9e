// ase agent $KIND check              shows all values and where they come from, or all faults
// ase agent $KIND start --dry-run    shows which tasks it would take, and their prompts
// ase agent $KIND start              runs it
import { defineAgent } from "@rse/ase"

export default defineAgent({
    // Each option and hook below replaces the one of this definition.
    definition: "$BASE",

    // Take only the tasks that have this tag.
    // tag: { require: "$KIND" },

    // Run this in the working directory before each prompt.
    // prepare: { run: "npm ci" },

    hooks: {
        finish(task, outcome, _job, ctx) {
            if (!outcome.success) ctx.log("warning", `${task.title}: ${outcome.reasons.join(", ")}`)
        }
    }
})
