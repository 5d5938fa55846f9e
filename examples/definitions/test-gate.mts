// Reviews a task only if the tests pass. A task whose tests fail is declined with their output, and costs no token.
import { defineAgent } from "@rse/ase"

export default defineAgent({
    title: "Run the tests, then review",
    workdir: "changeset-read",
    state: {
        incoming: "IMPLEMENTED",
        activity: "QUALIFYING",
        failure: "DECLINED",
        success: "QUALIFIED",
        verdict: ["APPROVE=QUALIFIED", "REJECT=DECLINED"],
    },
    params: { tests: { desc: "the shell command that runs the tests", default: "npm test" } },
    prompt: {
        text: "Review the staged changes against `ase task load '{id}'`. End with VERDICT: APPROVE or VERDICT: REJECT.",
    },
    verdict: { label: "VERDICT" },
    success: { criterion: ["exit", "clean", "verdict"] },
    attach: { output: "review" },
    hooks: {
        // This workdir does not check a branch out, so the tests would run on other code.
        ready: (task, ctx) => ctx.flow(task, "Changeset")?.type !== "branch" || "a changeset that is no branch",

        // `prepare` runs after the claim and before the tool. Each report replaces the one before it.
        async prepare(task, _job, ctx) {
            const { code, stdout, stderr } = await ctx.exec("sh", ["-c", ctx.params.tests])
            const data = `${stdout}\n${stderr}`.trim().split("\n").slice(-200).join("\n")
            await ctx.update(task, { attach: [{ kind: "tests", desc: `exit code ${code}`, data }] })
            if (code !== 0) throw new Error("the tests fail")
        },

        // With the agent's tag, a task that has been reworked would not be taken again.
        settle: () => ({ tag: null }),
    },
})
