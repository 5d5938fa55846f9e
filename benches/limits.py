#!/usr/bin/env python3
"""Tries the limits of docs/limits.md on the real binary, under a cap on memory and CPU time.

Usage: limits.py --ase PATH [WORD...]
Each case runs at a tenth of a size that is allowed, at that size, and far above it. It fails if a run ends the wrong way
or hits a cap, or if the CPU time grows much faster than the input. A WORD selects the cases that have it in their name.
"""
import argparse, json, string, subprocess, sys, tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

sys.dont_write_bytecode = True
from scale import AGENT, Project

MIB = 1 << 20
CPU_SECONDS, MEMORY = 60, 3072 * MIB
CHECK = ["agent", "bench", "check", "--tool-command", "true"]
VALID = "state: { incoming: OPEN, success: CLOSED }\nprompt: { text: x }\n"
Setup = Callable[[Project, int], list[str]]


class Case(NamedTuple):
    setup: Setup
    allowed: int
    above: int = 0
    refusal: str = ""
    """What a run above the limit says, in its output or its task."""
    fault: str = ""
    """What is wrong with the input at any size."""


def write(project: Project, name: str, text: str) -> None:
    (project.root / name).write_text(text)


def word(number: int) -> str:
    """A different word of letters for each number."""
    return "K" + "".join(string.ascii_lowercase[int(digit)] for digit in str(number))


def definition(text: Callable[[int], str]) -> Setup:
    def setup(project: Project, size: int) -> list[str]:
        (project.root / ".ase/agents/bench.mts").unlink()
        write(project, ".ase/agents/bench.yaml", text(size))
        return CHECK
    return setup


def chain(project: Project, length: int) -> list[str]:
    for number in range(2, length + 1):
        write(project, f"{number}.yaml", f"definition: {number + 1}.yaml\n" if number < length else VALID)
    return definition(lambda _: "definition: ../../2.yaml\n")(project, 0)


def prompt_file(project: Project, size: int) -> list[str]:
    write(project, "prompt", "{id} {?title:text} " * (size // 19))
    return project.tasks(1) and [*AGENT, "--prompt-file", "prompt"]


def other_file(name: str, text: Callable[[int], str], *args: str) -> Setup:
    return lambda project, size: write(project, name, text(size)) or list(args)


def task(keys: Callable[[int], str] = lambda _: "", rest: Callable[[int], str] = lambda _: "", *options: str) -> Setup:
    return lambda project, size: project.task("t0", keys(size), rest(size)) or [*AGENT, *options]


def attachments(count: int, data: str = "x") -> str:
    return "".join(f'---\nType: text/plain; kind="k"\nDesc: {number}\nData: {data}\nstray\n' for number in range(count))


def save_elided(project: Project, count: int) -> list[str]:
    project.task("t0", "", attachments(count))
    write(project, "input", f"---\nId: t0\n---\n{attachments(count, '[elided: 1 line]')}")
    return ["task", "save", "t0"]


def printing(script: str, *options: str) -> Setup:
    """The tool is a shell script, in which SIZE is the size. Its last line must still be seen."""
    judging = ["--verdict-label", "VERDICT", "--success-match", "FINE$", "--attach-output", "out", *options]

    def setup(project: Project, size: int) -> list[str]:
        write(project, "bin/claude", f"#!/bin/sh\n{script.replace('SIZE', str(size))}\necho; echo VERDICT: FINE\n")
        (project.root / "bin/claude").chmod(0o755)
        return project.tasks(1) and [*AGENT[:-2], *judging]
    return setup


def hook(body: str) -> Setup:
    return lambda project, size: project.tasks(1).hooks(f"async prepare(task, job, ctx) {{ const size = {size}; {body} }}")


def update(change: str) -> Setup:
    each = "const each = (make) => Array.from({ length: size }, (_, n) => make('K' + `${n}`.replace(/./g, (d) => 'abcdefghij'[d])))"
    return hook(f"{each}; await ctx.update(task, {change})")


def returned(value: str) -> Setup:
    return lambda project, size: project.tasks(1).hooks(f"prompt() {{ const size = {size}; return {value} }}")


def repeated(count: int, line: Callable[[int], str]) -> str:
    return "".join(map(line, range(count)))


FILLER = "head -c SIZE /dev/zero | tr '\\0' x"
EVENT = json.dumps({"type": "assistant", "message": {"content": [{"type": "text", "text": "@"}]}}).split("@")
CASES = {
    "definition, bytes": Case(definition(lambda n: VALID + "# comment\n" * (n // 10)), 8 * MIB - 100, 80 * MIB, "larger than 8 MiB"),
    "definition, list items": Case(definition(lambda n: f"{VALID}tag-exclude:\n" + repeated(n, lambda i: f"- t{i}\n")), 100_000),
    "definition, parameters": Case(definition(lambda n: f"{VALID}params:\n" + repeated(n, lambda i: f"  p{i}: x\n")), 50_000),
    "definition, follow-ups": Case(definition(lambda n: f"{VALID}followup:\n" + "- text: x\n" * n), 50_000),
    "definition, sub-agents": Case(definition(lambda n: f"{VALID}agents:\n" + repeated(n, lambda i: f"- {{ name: a{i}, whenToUse: x, systemPrompt: x }}\n")), 20_000),
    "definition, faults on one line": Case(definition(lambda n: "{" + repeated(n, lambda i: f"k{i}: x, ") + "}"), 200_000, fault="first 100 faults"),
    "definition, a long unknown key": Case(definition(lambda n: f"{VALID}? {'k' * n}\n: x\n"), 4 * MIB, fault="unknown"),
    "definition, nesting": Case(definition(lambda n: f"{VALID}title: {'[' * n}{']' * n}"), 63, MIB, "nested", fault="a list"),
    "definition, aliases": Case(definition(lambda n: f"{VALID}title: &a {'x' * 64}\nprepare-run:\n" + "- *a\n" * n), 250_000, MIB, "aliases"),
    "definition, aliases of aliases": Case(definition(lambda n: "a0: &a0 x\n" + repeated(n, lambda i: f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n")), 15, 60, "aliases", fault="unknown"),
    "definition, chain": Case(chain, 100, 5000, "100"),
    "definition, prompt file": Case(prompt_file, 8 * MIB, 80 * MIB, "larger than 8 MiB"),
    "script, bytes": Case(lambda project, n: project.hooks("// comment\n" * (n // 11)) and CHECK, 8 * MIB - 200, 80 * MIB, "larger than 8 MiB"),
    "script, nesting": Case(lambda project, n: project.hooks(f"start() {{ {'[' * n}{']' * n} }}") and CHECK, 490, MIB, "nested"),
    "configuration, bytes": Case(other_file(".ase/config.yaml", lambda n: repeated(n // 16, lambda i: f"key{i:09}: x\n"), "task", "list"), 8 * MIB, 80 * MIB, "larger than 8 MiB"),
    "configuration, nesting": Case(other_file(".ase/config.yaml", lambda n: f"other: {'[' * n}{']' * n}", "task", "list"), 63, MIB, "nested"),
    "task, bytes": Case(task(rest=lambda n: "A line of the plan.\n" * (n // 20)), 31 * MIB, 320 * MIB, "larger than 32 MiB"),
    "task, bytes on standard input": Case(other_file("input", lambda n: "text\n" * (n // 5), "task", "save", "t0"), 31 * MIB, 320 * MIB, "larger than 32 MiB"),
    "task, keys": Case(task(lambda n: repeated(n, lambda i: f"{word(i)}: x\n")), 245, MIB, "at most 256 keys"),
    "task, lines that are no keys": Case(task(lambda n: f"{'K' * n}: x\n" + "x\n" * n), 8 * MIB),
    "task, tags": Case(task(lambda n: "Tags: " + repeated(n, lambda i: f"t{i},") + "\n"), 100_000),
    "task, unknown predecessors": Case(task(lambda n: "After: " + repeated(n, lambda i: f"u{i},") + "\n"), 100_000),
    "task, attachments": Case(task(lambda _: "", attachments, "--attach-expect", "k", "--success-criterion", "attachment", "--state-failure", "CLOSED"), 10_000, 500_000, "at most 10000 attachments"),
    "task, elided attachments": Case(save_elided, 10_000),
    "tool, lines": Case(printing("yes 'A line of output, as long as most are.' | head -c SIZE"), 16 * MIB, 64 * MIB, "lines of output were cut"),
    "tool, one line": Case(printing(FILLER), MIB - 1, 4096 * MIB, "bytes cut"),
    "tool, one line of labels": Case(printing("yes VERDICT | tr -d '\\n' | head -c SIZE"), MIB - 1),
    "tool, one line of decoration": Case(printing("yes = | tr -d '\\n' | head -c SIZE", "--verdict-label", "=="), MIB - 1),
    "tool, one event": Case(printing(f"printf %s '{EVENT[0]}'; {FILLER}; echo '{EVENT[1]}'"), 31 * MIB, 4096 * MIB, "skipped an event"),
    "tool, values in an event": Case(printing("""printf '{"a":['; yes 0, | tr -d '\\n' | head -c SIZE; echo ']}'"""), 30 * MIB),
    "tool, nesting of an event": Case(printing("""printf '{"a":'; for c in [ ]; do yes $c | tr -d '\\n' | head -c SIZE; done; echo }"""), 120, 8 * MIB, "skipped an event"),
    "shell command, output": Case(lambda project, n: project.tasks(1) and [*AGENT, "--prepare-run", f"yes 'A line of a build.' | head -c {n}"], MIB, 4096 * MIB, "cut"),
    "hook, text of a result": Case(returned("{ text: 'x'.repeat(size) }"), 250 * MIB, 500 * MIB, "characters of text"),
    "hook, values of a result": Case(lambda project, n: project.tasks(1).hooks(f"order: ([task]) => Array({n}).fill(task.id)"), 3_999_000, 20_000_000, "4000000 values"),
    "hook, nesting of an argument": Case(hook("let keys = {}; for (let n = 0; n < size; n++) keys = { keys }; await ctx.update(task, keys)"), 90, MIB, "deeper than 100", fault="expected a string"),
    "hook, memory": Case(hook("const all = []; while (all.length < size) all.push(Buffer.alloc(1 << 20, 1))"), 900, 100_000, "memory"),
    "hook, output of exec": Case(hook("const { stderr } = await ctx.exec('head', ['-c', `${size}`, '/dev/zero']); if (stderr) throw stderr"), 99 * MIB, 4096 * MIB, "100 MiB"),
    "hook, log message": Case(hook("ctx.log('info', 'A line of a message.\\n'.repeat(size))"), 20, 500_000, "more lines"),
    "update, keys": Case(update("{ keys: Object.fromEntries(each((key) => [key, 'x'])) }"), 245, 500_000, "at most"),
    "update, tags": Case(update("{ tags: { add: each(String) } }"), 256, 500_000, "at most"),
    "update, attachments": Case(update("{ attach: each((kind) => ({ kind, data: 'x' })) }"), 256, 500_000, "at most"),
    "update, bytes": Case(update("{ attach: [{ kind: 'k', data: 'x'.repeat(size) }] }"), 31 * MIB, 250 * MIB, "limit is 32 MiB"),
}


def measure(ase: str, case: Case, size: int) -> tuple[float, int, str]:
    """The CPU seconds and peak MiB of a run, and what is wrong with it."""
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch), ase)
        write(project, "input", "")
        capped = f'ulimit -t {CPU_SECONDS}; ulimit -d {MEMORY >> 10}; ulimit -c 0; exec timeout -s KILL 600 "$@" < input > output 2>&1'
        command = ["/usr/bin/time", "-f", "%U %S %M", "-o", "used", "sh", "-c", capped, "sh", ase, *case.setup(project, size)]
        code = subprocess.run(command, cwd=scratch, env=project.env).returncode
        user, system, memory = (project.root / "used").read_text().split()[-3:]
        said = (project.root / "output").read_text(errors="replace")
        saved = "".join(file.read_text() for file in project.root.glob(".ase/task/TASK-t0.md"))
    expected = case.refusal if size > case.allowed else case.fault
    if code not in (0, 1):
        problem = f"ended with status {code}"
    elif expected:
        problem = "" if expected in said or expected in saved else f"does not say {expected!r}"
    else:
        problem = "" if code == 0 and ("--one-shot" not in command or "Status:    CLOSED" in saved) else "was not accepted"
    return float(user) + float(system), int(memory) >> 10, problem and f"{size}: {problem}: {said[-400:]!r}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ase", required=True, type=lambda path: str(Path(path).resolve()))
    parser.add_argument("words", nargs="*")
    args = parser.parse_args()
    print("| Case | A tenth | Allowed | Far above |\n|---|---|---|---|")
    failed = False
    for name, case in CASES.items():
        if args.words and not any(word in name for word in args.words):
            continue
        sizes = [size for size in (max(case.allowed // 10, 2), case.allowed, case.above) if size]
        runs = [measure(args.ase, case, size) for size in sizes]
        cells = [f"{size:,}: {seconds:.2f} s, {memory} MiB" for size, (seconds, memory, _) in zip(sizes, runs)]
        print(f"| {name} | {' | '.join([*cells, ''][:3])} |", flush=True)
        problems = [problem for _, _, problem in runs if problem]
        # Ten times the input would take a hundred times as long if the work were quadratic.
        if runs[1][0] > 25 * max(runs[0][0], 0.04):
            problems.append("the time grows faster than the input")
        for problem in problems:
            print(f"FAILED: {name}: {problem}", file=sys.stderr, flush=True)
            failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
