// The yardstick: the least work that a JavaScript runtime must do to run a definition the way
// @rse/ase does: list the store on every dispatch, save under the
// lock directory with fsync and rename, spawn the tool. It validates nothing, logs nothing and
// loads no package, so it is faster than the original. Runs under Node, Deno and Bun.
//
// Usage, in a project: <runtime> baseline.mjs <definition file>
import { spawn } from "node:child_process"
import fs from "node:fs"
import { pathToFileURL } from "node:url"

const STORE = ".ase/task"
const TAG = "ase-agent-bench"
const fileOf = (id) => `${STORE}/TASK-${id}.md`
let natural

function locked (work) {
    fs.mkdirSync(`${STORE}.lock`)
    try { return work() } finally { fs.rmdirSync(`${STORE}.lock`) }
}

function read (id) {
    const text = fs.readFileSync(fileOf(id), "utf8")
    const end = text.indexOf("\n---\n")
    const keys = {}
    for (const line of text.slice(4, end).split("\n")) {
        const colon = line.indexOf(":")
        keys[line.slice(0, colon)] = line.slice(colon + 1).trim()
    }
    const rest = text.slice(end)
    const title = /^#\s+TASK:\s*(.*)$/m.exec(rest)?.[1] ?? ""
    return { id, title, status: keys.Status, keys, tags: keys.Tags ? keys.Tags.split(", ") : [], rest }
}

const list = () => locked(() => {
    const ids = fs.readdirSync(STORE).filter((name) => /^TASK-.*\.md$/.test(name)).map((name) => name.slice(5, -3))
    if (ids.length > 1)
        ids.sort(natural ??= new Intl.Collator("en", { numeric: true }).compare)
    return ids.map(read)
})

const save = (id, keys, appendix = "") => locked(() => {
    const task = read(id)
    const header = Object.entries({ ...task.keys, ...keys }).filter(([ , value ]) => value !== null)
        .map(([ key, value ]) => `${key}: `.padEnd(11) + value).join("\n")
    const fd = fs.openSync(`${fileOf(id)}.tmp`, "w")
    fs.writeSync(fd, `---\n${header}${task.rest}${appendix}`)
    fs.fsyncSync(fd)
    fs.closeSync(fd)
    fs.renameSync(`${fileOf(id)}.tmp`, fileOf(id))
    return true
})

const exec = (cmd, args = []) => new Promise((resolve) => {
    const child = spawn(cmd, args, { stdio: [ "ignore", "pipe", "pipe" ] })
    const result = { stdout: "", stderr: "" }
    child.stdout.on("data", (chunk) => { result.stdout += chunk })
    child.stderr.on("data", (chunk) => { result.stderr += chunk })
    child.on("close", (code) => resolve({ ...result, code }))
})

const ctx = {
    exec,
    tasks:  async () => list(),
    update: async (task, change) => save(task.id ?? task, change.keys)
}
const { default: { state, hooks } } = await import(pathToFileURL(process.argv[2]).href)

async function next () {
    let tasks = list().filter((task) => task.status === state.incoming && !task.tags.includes(TAG))
    if (tasks.length > 0 && hooks.order)
        tasks = await hooks.order(tasks, ctx)
    for (const task of tasks)
        if (await hooks.ready?.(task, ctx) ?? true)
            return task
}

await hooks.start?.(ctx)
for (let task; (task = await next());) {
    save(task.id, { Tags: `${TAG}:active`, Assignee: "bench" })
    const prompt = await hooks.prompt?.(task, { text: `do ${task.id}` }, {}, ctx)
    const { code, stdout } = await exec("claude", [ "-p", prompt ?? task.id ])
    const output = stdout.trim().split("\n").flatMap((line) => JSON.parse(line).message?.content[0].text ?? [])
    const result = { ok: code === 0, output, verdict: "" }
    await hooks.verdict?.(task, result, ctx)
    const settled = await hooks.settle?.(task, { success: result.ok, reasons: [], result }, ctx)
    save(task.id, { Status: settled?.state ?? state.success, Tags: TAG, Assignee: null },
        `---\nType:      text/plain; charset=utf-8; kind="agent"\nData:      |4+\n    ${output.join(" ")}\n`)
}
