"""What the agent adds to start-up and to each step, beside the other agents."""

import contextlib
import sys
from statistics import median

from tests.benchmarks import peers
from tests.benchmarks.processes import RpcProcess, Server, expect
from tests.benchmarks.report import Row, number, table, under, within

_OURS = "chimera-lsp"
_HTTPX = "bare httpx loop"
_FILE_BYTES = 4096
_DONE = {"text": "Done."}


def _bare_pygls(bench, folder):
    command = [sys.executable, "-P", peers.DRIVERS / "bare_pygls.py"]
    with RpcProcess(command, folder, bench.folder()) as process:
        return process.initialize(), process.peak_mib()


def start(bench):
    """Start to the `initialize` reply."""
    folder = bench.folder()
    ours, bare = [], []
    for _ in range(1 + 4 * bench.rounds):
        bare.append(_bare_pygls(bench, folder)[0])
        with bench.server(folder) as server:
            ours.append(server.start_ms)
    # The first round compiles and caches.
    yield within(
        "Start to `initialize` reply", median(ours[1:]), median(bare[1:]), "bare pygls", 1.15
    )


def _write_files(folder, count):
    """All different, so that no agent skips a read or takes it for a loop."""
    paths = [folder / f"module_{index}.py" for index in range(count)]
    for path in paths:
        lines = "".join(f"value_{n} = compute({n}, 'a line of ordinary code')\n" for n in range(99))
        path.write_text(f"# first line of {path.stem}.\n{lines}"[: _FILE_BYTES - 1] + "\n")
    return paths


def _reads(paths, tool="read_file", parameter="path"):
    return [*({"tool": tool, "arguments": {parameter: str(path)}} for path in paths), _DONE]


def _record_of_reads(model, paths, who=_OURS):
    record = model.record()
    did_read = f"first line of {paths[-1].stem}." in record["last"]
    expect(did_read and len(record["step_ms"]) == len(paths), f"{who} did not read every file.")
    return record


@contextlib.contextmanager
def _ours(model, folder, home):
    with Server(model, folder, home) as server:
        server.turn()
        yield server


def steps(bench):
    """200 steps that each read a 4 KB file, beside the peers: time, memory and request size."""
    agents = {
        _OURS: _ours,
        _HTTPX: peers.bare_httpx,
        peers.CHIMERA_RUN: peers.chimera_run,
        peers.PYDANTIC_AI: peers.pydantic_ai,
        peers.OPENCODE: peers.opencode,
    }
    folder = bench.folder()
    paths = _write_files(folder, 200)
    runs = {name: [] for name in agents}
    extends = []
    for _ in range(bench.rounds):
        for name, agent in agents.items():
            script = _reads(paths, "read", "filePath") if name == peers.OPENCODE else _reads(paths)
            bench.model.script(script, keep_requests=name == _OURS)
            with agent(bench.model, folder, bench.folder()) as process:
                peak = process.peak_mib()
            record = _record_of_reads(bench.model, paths, name)
            times, first_kb = record["step_ms"], record["sizes"][0] / 1000
            runs[name].append((median(times[:20]), median(times), peak, first_kb))
            if name == _OURS:
                extends.append(record["extends"])
    figures = {name: [median(column) for column in zip(*runs[name], strict=True)] for name in runs}
    bench.tables.append(
        table(
            ("Agent", "Step ms, 20 steps", "Step ms, 200 steps", "Peak MiB", "First request KB"),
            [(name, *map(number, row)) for name, row in figures.items()],
        )
    )
    ours, floor = figures.pop(_OURS), figures.pop(_HTTPX)
    for column, count in enumerate((20, 200)):
        theirs, best = min((row[column], name) for name, row in figures.items())
        yield within(f"Overhead per step, {count} steps", ours[column], theirs, best, 1 / 3)
    yield within("Overhead per step, 200 steps", ours[1], floor[1], _HTTPX, 1.5)
    bare_mib = _bare_pygls(bench, folder)[1]
    yield within("Peak memory, 200 steps", ours[2], bare_mib, "bare pygls", 2, "MiB")
    yield under("First request, default tools", ours[3], 8, "KB")
    verdict = "yes" if all(extends) else "no"
    yield Row("Each request extends the one before", verdict, "", "yes", all(extends))


def long(bench):
    """How time and memory grow from 200 steps to 2,000."""
    folder = bench.folder()
    paths = _write_files(folder, 2000)
    marks = []
    with bench.server(folder) as server:
        for part in (paths[:1], paths[1:200], paths[200:]):
            bench.model.script(_reads(part))
            server.turn()
            record = _record_of_reads(bench.model, part)
            marks.append((median(record["step_ms"][-20:]), server.peak_mib(), record["sizes"][-1]))
    (_, idle_mib, _), (early_ms, early_mib, early_size), (late_ms, late_mib, late_size) = marks
    growth = late_size / early_size
    measure = "Step 2,000, with the growth in bytes sent as target"
    yield within(measure, late_ms, early_ms, "step 200", growth)
    measure = "Memory added by step 2,000, with the same target"
    yield within(measure, late_mib - idle_mib, early_mib - idle_mib, "step 200", growth, "MiB")


def rules(bench):
    """What 90 permission rules add to a step."""
    folder = bench.folder()
    many = {
        decision: [
            rule
            for index in range(10)
            for rule in (
                f"bash(tool{index} {decision} *)",
                f"read({decision}{index}/**)",
                f"edit({decision}{index}/*.py)",
            )
        ]
        for decision in ("allow", "ask", "deny")
    }
    judged = {"permissions": many | {"allow": [*many["allow"], "bash(echo *)"]}}
    paths = _write_files(folder, 100)
    echoes = [
        {"tool": "bash", "arguments": {"command": f"echo {n} && echo ok"}} for n in range(100)
    ]
    for name, script in (("read", _reads(paths)), ("command", [*echoes, _DONE])):
        plain, ruled = [], []
        for _ in range(bench.rounds):
            for settings, times in (({"mode": "auto"}, plain), (judged, ruled)):
                with bench.server(folder, **settings) as server:
                    bench.model.script(script)
                    server.turn()
                times.append(median(bench.model.record()["step_ms"]))
        against = f"auto mode, no rules: {number(median(plain))} ms"
        added = median(ruled) - median(plain)
        yield under(f"Added to a {name} step by 90 rules", added, 1, against=against)
