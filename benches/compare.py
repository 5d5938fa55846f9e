#!/usr/bin/env python3
"""Times `ase` beside baseline.mjs under Node, Deno and Bun: same definitions, same stores, runs interleaved.

Usage: compare.py [--ase PATH] [--node PATH] [--deno PATH] [--bun PATH] [--runs N] [--json] [--save FILE] [WORKLOAD...]
A runtime that is not given is left out. Figures are medians of whole-process wall time and peak memory.
"""
import argparse, json, os, shutil, statistics, subprocess, sys, tempfile, time
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOOL = """#!/bin/sh
echo '{"type":"assistant","message":{"content":[{"type":"text","text":"done"}]}}'
echo '{"type":"result","subtype":"success","is_error":false,"result":"done"}'
"""
FS = 'import fs from "node:fs"\nimport path from "node:path"\n'
MARK = 'await ctx.exec("touch", [ "ran" ])'
ASK = 'ready: (task: { id: string }) => { console.log("asked", task.id); return false }'
PACKAGES = 'import { z } from "zod"\nimport { parse } from "yaml"\n'
# Where `ase` has no script to run, it starts this kind instead, reads the store and finds nothing to do.
# The peers have only scripts, and run that of `start`.
DECLARATIVE = {"start-yaml": ["plain"], "start-builtin": ["estimator", "--mode", "request"]}
# name: (open tasks, closed tasks, imports, hooks, what proves that the work was done)
WORKLOADS = {
    "start": (1, 0, "", ASK, "asked"),
    "start-node": (1, 0, FS, 'ready: () => { console.log("asked", fs.existsSync(path.join(".ase", "task"))); return false }', "asked"),
    "start-yaml": (1, 0, "", ASK, "asked"),
    "start-builtin": (1, 0, "", ASK, "asked"),
    "start-packages": (1, 0, PACKAGES, 'ready: () => { console.log(z.string().parse(parse("asked"))); return false }', "asked"),
    "scan": (1, 10_000, "", 'ready: async (_: unknown, ctx: any) => { if ((await ctx.tasks()).length === 10001) console.log("asked"); return false }', "asked"),
    "exec": (0, 0, "", f'start: async (ctx: any) => {{ for (let i = 0; i < 500; i++) await ctx.exec("true"); {MARK} }}', "ran"),
    "update": (0, 1, "", f'start: async (ctx: any) => {{ for (let i = 0; i < 300; i++) await ctx.update("c0", {{ keys: {{ Count: `${{i}}` }} }}); {MARK} }}', "ran"),
    "drain": (200, 1_000, "", """order: (tasks: any[]) => tasks.toReversed(), ready: () => true,
        prompt: (task: any) => `do ${task.title}`, verdict: () => undefined, settle: () => ({ state: "CLOSED" })""", "closed"),
}


def make_project(root: Path, workload: str) -> None:
    opened, closed, imports, hooks, _ = WORKLOADS[workload]
    for folder in (".ase/task", ".ase/agents", "bin"):
        (root / folder).mkdir(parents=True)
    body = "-   [ ] DOM: **Item**: a line of a plan, about as long as real ones are.\n\n" * 25
    for task, status in [(f"t{i}", "OPEN") for i in range(opened)] + [(f"c{i}", "CLOSED") for i in range(closed)]:
        (root / f".ase/task/TASK-{task}.md").write_text(
            f"---\nType:      text/vnd.ase.task\nId:        {task}\nStatus:    {status}\n---\n\n#   TASK: Work on {task}\n\n{body}")
    (root / ".ase/agents/bench.mts").write_text(
        f'import type {{ AgentDefinition }} from "@rse/ase"\n{imports}export default {{\n'
        f'    state: {{ incoming: "OPEN", success: "CLOSED" }}, prompt: {{ text: "do {{id}}" }},\n'
        f"    hooks: {{ {hooks} }}\n}} satisfies AgentDefinition\n")
    (root / ".ase/agents/plain.yaml").write_text('state: { incoming: SHELVED }\nprompt: { text: "do {id}" }\n')
    if imports == PACKAGES:
        (root / "node_modules").symlink_to(HERE.parent / "node_modules")
    (root / "bin/claude").write_text(TOOL)
    (root / "bin/claude").chmod(0o755)


def run_once(command: list[str], root: Path, home: Path, workload: str) -> tuple[float, float]:
    env = {"PATH": f"{root}/bin:/usr/bin:/bin", "HOME": str(home), "DENO_NO_UPDATE_CHECK": "1", "DO_NOT_TRACK": "1"}
    (root / "ran").unlink(missing_ok=True)
    said = "asked"
    if workload in DECLARATIVE and command[1] == "agent":
        (kind, *options), said = DECLARATIVE[workload], "no more dispatchable tasks"
        command = [*command[:2], kind, *command[3:], *options]
    began = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", "-o", str(home / "rss"), *command], cwd=root, env=env,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    seconds = time.perf_counter() - began
    proof = {
        "asked": lambda: said in done.stdout,
        "ran": (root / "ran").exists,
        "closed": lambda: all("Status:    CLOSED" in f.read_text() for f in root.glob(".ase/task/TASK-t*.md")),
    }[WORKLOADS[workload][4]]
    if done.returncode != 0 or not proof():
        sys.exit(f"{workload}: {command[0]} did not do the work:\n{done.stdout[-2000:]}")
    return seconds * 1000, int((home / "rss").read_text()) / 1024


def measure(commands: dict[str, list[str]], workload: str, runs: int) -> dict[str, dict[str, float]]:
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as scratch:
        root, home = Path(scratch, "project"), Path(scratch, "home")
        home.mkdir()
        for _ in range(1 + runs * (5 if workload.startswith("start") else 1)):
            for name, command in commands.items():
                if workload == "drain" or not root.exists():
                    shutil.rmtree(root, ignore_errors=True)
                    make_project(root, workload)
                    os.sync()
                samples[name].append(run_once(command, root, home, workload))
    return {name: {"ms": statistics.median(s[0] for s in taken[1:]), "MiB": statistics.median(s[1] for s in taken[1:])}
            for name, taken in samples.items()}


def forget(program: str) -> None:
    """Has the system read a program from the disk again. How much of it a process maps depends on how it was cached."""
    with open(program, "rb") as file:
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for runtime in ("ase", "node", "deno", "bun"):
        parser.add_argument(f"--{runtime}", type=os.path.abspath)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--save", type=Path)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), metavar="WORKLOAD")
    args = parser.parse_args()
    script = [str(HERE / "baseline.mjs"), ".ase/agents/bench.mts"]
    commands = {
        "ase": [args.ase, "agent", "bench", "start", "--foreground", "--one-shot"],
        "node": [args.node, *script],
        "deno": [args.deno, "run", "-A", *script],
        "bun": [args.bun, "--no-install", *script],
    }
    commands = {name: command for name, command in commands.items() if command[0]}
    for command in commands.values():
        forget(command[0])
    results = {}
    for workload in args.workloads:
        results[workload] = row = measure(commands, workload, args.runs)
        if not args.json:
            ratio = lambda name: f" ({row[name]['ms'] / row['ase']['ms']:.1f}x)" if name != "ase" and "ase" in row else ""
            print(f"{workload:14}", " | ".join(f"{n} {r['ms']:.1f} ms {r['MiB']:.0f} MiB{ratio(n)}" for n, r in row.items()), flush=True)
    if args.save:
        args.save.write_text(json.dumps(results))
    if args.json:
        print(json.dumps(results))


if __name__ == "__main__":
    main()
