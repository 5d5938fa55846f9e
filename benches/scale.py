#!/usr/bin/env python3
"""Times commands and `ctx` calls at a usual size and at ten times that, and an idle agent's wake-up.

Usage: scale.py --ase PATH [--node PATH] [--postgres URL] [CASE...]
Figures are medians of three interleaved runs: whole-process wall time and peak memory. `--postgres` names an empty database.
"""
import argparse, contextlib, json, os, shutil, socket, statistics, subprocess, sys, tempfile, time
from collections.abc import Callable, Iterator
from pathlib import Path

BODY = "-   [ ] DOM: **Item**: a line of a plan, about as long as real ones are.\n\n" * 25
AGENT = ["agent", "bench", "start", "--foreground", "--one-shot", "--tool-command", "true"]
# Projects stay until the end. After many deletions, ext4 without a journal is slow to create files for a while.
SCRATCH = tempfile.TemporaryDirectory()


class Project:
    def __init__(self, scratch: Path, ase: str) -> None:
        self.root, self.ase = scratch, ase
        self.env = {"PATH": f"{scratch}/bin:/usr/bin:/bin", "HOME": str(scratch / "home")}
        for folder in (".ase/task", ".ase/agents", "bin", "home"):
            (scratch / folder).mkdir(parents=True)
        self.hooks("")

    def task(self, name: str, keys: str = "Status:    OPEN\n", rest: str = "") -> None:
        text = f"---\nType:      text/vnd.ase.task\nId:        {name}\n{keys}---\n\n#   TASK: Work on {name}\n\n{BODY}{rest}"
        (self.root / f".ase/task/TASK-{name}.md").write_text(text)

    def tasks(self, count: int, status: str = "OPEN") -> "Project":
        for number in range(count):
            self.task(f"t{number}", f"Status:    {status}\n")
        return self

    def hooks(self, hooks: str) -> list[str]:
        (self.root / ".ase/agents/bench.mts").write_text(
            f'export default {{ state: {{ incoming: "OPEN", success: "CLOSED" }}, prompt: {{ text: "do {{id}}" }}, hooks: {{ {hooks} }} }}')
        return AGENT

    def run(self, args: list[str]) -> tuple[float, float]:
        began = time.perf_counter()
        done = subprocess.run(["/usr/bin/time", "-f", "%M", "-o", "rss", self.ase, *args], cwd=self.root, env=self.env,
                              stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - began
        if done.returncode != 0 and args[-1] != "status":
            sys.exit(f"ase {' '.join(args)} failed:\n{done.stderr[-2000:]}")
        return seconds * 1000, int((self.root / "rss").read_text().split()[-1]) / 1024

    def use_store(self, url: str) -> None:
        """Moves the tasks into another store."""
        settings = f"project:\n  id: bench{time.time_ns()}\n"
        (self.root / ".ase/config.yaml").write_text(settings)
        self.run(["task", "copy", "ase:./.ase/task", url])
        (self.root / ".ase/config.yaml").write_text(f"{settings}  task:\n    store:\n      url: {json.dumps(url)}\n")


def over_tasks(*args: str) -> Callable[[Project, int], list[str]]:
    return lambda project, size: project.tasks(size) and list(args)


def each_task(call: str) -> Callable[[Project, int], list[str]]:
    hook = f"async start(ctx) {{ for (const task of await ctx.tasks()) await {call} }}"
    return lambda project, size: project.tasks(size, "CLOSED").hooks(hook)


def stream(project: Project, megabytes: int) -> list[str]:
    event = json.dumps({"type": "assistant", "message": {"content": [{"type": "text", "text": "word " * 180}]}}) + "\n"
    (project.root / "stream").write_text(event * (10**7 // len(event)))
    (project.root / "bin/claude").write_text(f"#!/bin/sh\ncat{' stream' * (megabytes // 10)}\n")
    (project.root / "bin/claude").chmod(0o755)
    return project.tasks(1) and [*AGENT[:-2], "--verdict-label", "VERDICT", "--success-match", "word$"]


def attachment(project: Project, megabytes: int) -> list[str]:
    return project.tasks(1, "CLOSED").hooks(f"""async start(ctx) {{
        await ctx.update("t0", {{ attach: [{{ kind: "big", data: ("x".repeat(99) + "\\n").repeat({megabytes}e4) }}] }})
        if ((await ctx.attachments("t0"))[0].data.length !== {megabytes}e6) throw new Error("not read back") }}""")


def chain(project: Project, length: int) -> list[str]:
    for number in range(length):
        project.task(f"t{number}", f"After:     t{number + 1}\n" if number + 1 < length else "")
    return AGENT


# name: (the usual size, its unit, what fills the project and gives the arguments)
CASES: dict[str, tuple[int, str, Callable[[Project, int], list[str]]]] = {
    "task list": (1000, "tasks", over_tasks("task", "list", "--verbose")),
    "task status": (1000, "tasks", over_tasks("task", "status", "t1:", "SHELVED")),
    "task load": (1000, "tasks", over_tasks("task", "load", "t1")),
    "task assign": (1000, "tasks", over_tasks("task", "assign", "t1:", "ada")),
    "task request": (1000, "tasks", over_tasks("task", "request", "t1", "review", "Look at it")),
    "task delete": (1000, "tasks", over_tasks("task", "delete", "t1")),
    "task rename": (1000, "tasks", over_tasks("task", "rename", "t1", "other")),
    "task newid": (1000, "tasks", over_tasks("task", "newid", "A new task")),
    "task idscheme": (1000, "tasks", over_tasks("task", "idscheme", "seq")),
    "task purge": (1000, "tasks", over_tasks("task", "purge", "--all", "0h")),
    "task lifecycle": (1000, "tasks", over_tasks("task", "lifecycle", "team")),
    "task copy": (1000, "tasks", over_tasks("task", "copy", "ase:./.ase/task", "ase:./copy")),
    "agent list": (1000, "tasks", over_tasks("agent", "list")),
    "agent ps": (1000, "tasks", over_tasks("agent", "ps")),
    "check": (1000, "tasks", over_tasks("agent", "bench", "check")),
    "status": (1000, "tasks", over_tasks("agent", "bench", "status")),
    "--dry-run": (1000, "tasks", over_tasks("agent", "bench", "start", "--dry-run")),
    "try": (1000, "tasks", over_tasks("agent", "bench", "try", "t1")),
    "ctx.task": (1000, "calls", each_task("ctx.task(task.id)")),
    "ctx.plan": (1000, "calls", each_task("ctx.plan(task)")),
    "ctx.attachments": (1000, "calls", each_task("ctx.attachments(task)")),
    "ctx.flow, ctx.log": (1000, "calls", each_task('ctx.log("info", ctx.flow(task, "Target").type)')),
    "ctx.update": (1000, "calls", each_task('ctx.update(task, { keys: { Seen: "yes" } })')),
    "ctx.exec": (1000, "calls", each_task('ctx.exec("true")')),
    "tool stream": (100, "MB", stream),
    "attachment": (1, "MB", attachment),
    "After chain": (500, "jobs", chain),
    "drain": (200, "jobs", over_tasks(*AGENT)),
}
STORE_CASES = ["task list", "drain"]


def scratch_project(ase: str) -> Project:
    return Project(Path(tempfile.mkdtemp(dir=SCRATCH.name)), ase)


@contextlib.contextmanager
def running(project: Project, args: list[str], ready: str) -> Iterator[subprocess.Popen]:
    log = project.root / "log"
    with log.open("w") as output:
        process = subprocess.Popen([project.ase, *args], cwd=project.root, env=project.env, stdout=output, stderr=output)
    try:
        while ready not in log.read_text():
            if process.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.02)
        yield process
    finally:
        process.terminate()
        process.wait()


def measure(ase: str, case: str, size: int, store: str | None) -> tuple[float, float]:
    project = scratch_project(ase)
    args = CASES[case][2](project, size)
    if store:
        project.use_store(store)
    os.sync()
    return project.run(args)


def growth(ase: str, case: str, label: str = "", store: str | None = None) -> None:
    size, unit, _ = CASES[case]
    rounds = [(*measure(ase, case, size, store), *measure(ase, case, size * 10, store)) for _ in range(3)]
    ms, mib, more_ms, more_mib = map(statistics.median, zip(*rounds))
    print(f"| {case}{label} | {size:,} {unit} | {ms:.0f} ms, {mib:.0f} MiB | {more_ms:.0f} ms, {more_mib:.0f} MiB "
          f"| {more_ms / ms:.1f}x, {more_mib / mib:.1f}x |", flush=True)


def wake(ase: str, size: int) -> None:
    """From renaming a task into place until the tool opens a pipe; then the CPU time of ten idle seconds."""
    project = scratch_project(ase)
    project.tasks(size, "CLOSED").hooks("ready: () => true")
    os.mkfifo(project.root / "pipe")
    os.sync()
    with running(project, [*AGENT[:4], "--tool-command", ": > pipe"], "observing") as agent:
        samples = []
        for number in range(31):
            time.sleep(0.1)
            (project.root / "draft").write_text("---\nType: text/vnd.ase.task\n---\n\n#   TASK: New\n")
            began = time.perf_counter()
            (project.root / "draft").rename(project.root / f".ase/task/TASK-new{number}.md")
            (project.root / "pipe").read_text()
            samples.append((time.perf_counter() - began) * 1000)
        time.sleep(1)
        # Nanoseconds by thread. Idle threads end, and take their count with them.
        used = lambda: {f: int(f.read_text().split()[0]) for f in Path(f"/proc/{agent.pid}/task").glob("*/schedstat")}
        before = used()
        time.sleep(10)
        idle = sum(now - before.get(thread, 0) for thread, now in used().items()) / 1e8
        print(f"wake-up among {size:,} tasks: {statistics.median(samples[1:]):.1f} ms; idle: {idle:.3f}% of a core", flush=True)


def node_listing(ase: str, node: str) -> None:
    project = scratch_project(ase)
    project.tasks(1000, "CLOSED").hooks("""async start(ctx) {
        const times = []
        for (let i = 0; i < 11; i++) { const began = performance.now(); await ctx.tasks(); times.push(performance.now() - began) }
        console.log(times.sort((a, b) => a - b)[5]) }""")
    command = [node, str(Path(__file__).resolve().with_name("baseline.mjs")), ".ase/agents/bench.mts"]
    listing = float(subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True).stdout)
    print(f"Node, 100 ms of quiet and one listing of 1,000 tasks: {100 + listing:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ase", type=os.path.abspath, required=True)
    parser.add_argument("--node", type=shutil.which)
    parser.add_argument("--postgres")
    parser.add_argument("cases", nargs="*", default=[*CASES, "server", "postgres", "wake"], metavar="CASE")
    args = parser.parse_args()
    print("| Case | Usual size | At that size | At ten times | Growth |\n|---|---|---|---|---|")
    for case in filter(CASES.__contains__, args.cases):
        growth(args.ase, case)
    if "server" in args.cases:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        serve = ["task", "store", "start", "--foreground", "--port", str(port), "--token", "bench"]
        with running(scratch_project(args.ase), serve, str(port)):
            for case in STORE_CASES:
                growth(args.ase, case, ", server", f"ase://127.0.0.1:{port}/bench")
    if "postgres" in args.cases and args.postgres:
        for case in STORE_CASES:
            growth(args.ase, case, ", PostgreSQL", args.postgres)
    if "wake" in args.cases:
        for size in (100, 1000, 100_000):
            wake(args.ase, size)
        if args.node:
            node_listing(args.ase, args.node)


if __name__ == "__main__":
    with SCRATCH:
        main()
