"""Measures the real server beside its peers, and prints the figures as Markdown."""

import argparse
import os
import platform
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.benchmarks import latency, overhead, peers, scale
from tests.benchmarks.instant_model import InstantModel
from tests.benchmarks.processes import BenchmarkError, Server
from tests.benchmarks.report import Row, targets_table

MEASURES = {
    measure.__name__: measure
    for measure in (
        overhead.start,
        overhead.steps,
        overhead.long,
        latency.tokens,
        latency.cancel,
        latency.keystroke,
        scale.search,
        latency.actions,
        latency.reload,
        scale.storing,
        scale.listing,
        scale.output,
        overhead.rules,
    )
}


@dataclass
class Bench:
    model: InstantModel
    scratch: Path
    rounds: int
    tables: list[str] = field(default_factory=list)

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch)).resolve()

    def server(self, folder, home=None, **settings):
        return Server(self.model, folder, home or self.folder(), **settings)


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark",
        description=f"{__doc__} Exits with 1 if a target is missed.",
        epilog="rows:\n" + "\n".join(f"  {n:10} {m.__doc__}" for n, m in MEASURES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="all of them if none is named")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each agent takes (3)")
    parser.add_argument("--in-namespace", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if unknown := [name for name in given.rows if name not in MEASURES]:
        parser.error(f"there is no row {unknown[0]}. Choose from: {', '.join(MEASURES)}")
    if given.rounds < 1:
        parser.error("--rounds must be at least 1")
    if sys.platform != "linux":
        parser.error("it needs Linux, for /proc and network namespaces")
    return given


def main():
    given = parse_arguments()
    names = given.rows or list(MEASURES)
    if given.in_namespace:
        peers.raise_loopback()
    elif "steps" in names:
        peers.install()
        peers.go_offline(["--in-namespace", *sys.argv[1:]])
    load = os.getloadavg()[0]
    rows = []
    with InstantModel() as model, tempfile.TemporaryDirectory() as scratch:
        bench = Bench(model, Path(scratch), given.rounds)
        for name in names:
            began = time.monotonic()
            try:
                for row in MEASURES[name](bench):
                    rows.append(row)
            except BenchmarkError as error:
                print(f"{name}: {error}", file=sys.stderr)
                rows.append(Row(f"`{name}`", "did not run", "", "", met=False))
            print(f"{name}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    machine = (
        f"{platform.machine()}, {len(os.sched_getaffinity(0))} cores, load {load:.1f} at the "
        f"start, Python {platform.python_version()}. Medians, unless a row says otherwise."
    )
    print(targets_table(rows), *bench.tables, machine, sep="\n\n")
    return 0 if all(row.met for row in rows) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchmarkError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
