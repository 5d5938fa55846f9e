// Reviews a task only if the tests pass. A task whose tests fail is declined with their output, and costs no token.
import { defineAgent } from "@rse/ase"

export default defineAgent({
    title: "Run the tests, then review",
    state: {
        incoming: "IMPLEMENTED",
        activity: "QUALIFYING",
        success: "QUALIFIED",
        failure: "DECLINED",
        verdict: "REJECT=DECLINED",
    },
    tag: { failure: "ase-agent-test-gate:failed" },
    prompt: { text: "Review the changes of task {id} ({title}). End with VERDICT: APPROVE or VERDICT: REJECT." },
    verdict: { label: "VERDICT", allow: ["APPROVE", "REJECT"] },
    success: { criterion: ["exit", "verdict"] },
    params: { tests: { desc: "the shell command that runs the tests", default: "npm test" } },
    hooks: {
        // `prepare` runs after the claim and before the tool, and never under `--dry-run`.
        async prepare(task, _job, ctx) {
            const { code, stdout, stderr } = await ctx.exec("sh", ["-c", ctx.params.tests])
            if (code === 0) return
            const data = `${stdout}\n${stderr}`.trim().split("\n").slice(-200).join("\n")
            await ctx.update(task, { attach: [{ kind: "tests", desc: `${ctx.params.tests}: exit code ${code}`, data }] })
            throw new Error("the tests fail")
        },
    },
})
