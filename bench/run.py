"""Runs the benchmarks in throwaway clusters, each beside its peers. docs/performance.md explains them."""

import argparse
import fnmatch
import os
import re
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

from bench import chart, programs, report, results
from bench.cases import CASES, SUITES, shapes
from bench.datasets import HERE, SIZES, Size
from bench.meter import Meter
from bench.results import Record, Records
from bench.server import Server
from bench.trials import Case, Run
from harness import ROOT, Installation
from harness.system import run


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"Suites: {', '.join(SUITES)}. Cases: {', '.join(CASES)}. Sizes: {', '.join(SIZES)}.",
    )
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="NAME[@SIZE]",
        help="a suite, a case or a pattern of cases (default: headline)",
    )
    add("--size", choices=SIZES, help="run them all at this size")
    add("--rounds", type=int, help="measure this often, in place of each case's own number")
    add("--cache", type=Path, help="keep the built data sets in this folder for later runs")
    add("--prepare", action="store_true", help="only fill the cache and fetch the peers")
    add(
        "--profile",
        action="store_true",
        help="write perf reports to build/bench/profiles, and record no results",
    )
    add(
        "--results",
        type=Path,
        default=ROOT / "build/bench/results.json",
        help="the file in which runs add up",
    )
    add(
        "--publish",
        action="store_true",
        help="run nothing: put the results into docs/performance.md and its chart",
    )
    arguments = parser.parse_args()
    if arguments.prepare and not arguments.cache:
        parser.error("--prepare needs --cache")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    try:
        arguments.selected = select(arguments.names or ["headline"], arguments.size)
    except ValueError as error:
        parser.error(str(error))
    return arguments


def select(names: list[str], forced_size: str | None) -> list[tuple[Case, Size]]:
    selected = []
    for entry in [entry for name in names for entry in SUITES.get(name, [name])]:
        pattern, _, size = entry.partition("@")
        matches = fnmatch.filter(CASES, pattern)
        if not matches:
            raise ValueError(f"no case matches {pattern}: --help lists them")
        if size and size not in SIZES:
            raise ValueError(f"{size} is not one of {', '.join(SIZES)}")
        selected += [(CASES[name], SIZES[forced_size or size or "full"]) for name in matches]
    return list(dict.fromkeys(selected))


def describe_machine(installation: Installation) -> str:
    processor = re.search(r"Model name:\s*(.*)", run(["lscpu"], env=os.environ | {"LC_ALL": "C"}))[1]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    server = run([installation.pg_config, "--version"]).strip()
    return f"{server} on {os.cpu_count()} cores ({processor}) with {memory:.0f} GiB of memory."


def measure(installation: Installation, arguments: argparse.Namespace) -> list[str]:
    """Returns the cases that broke. A missed target is a result, not a failure."""
    cache = (arguments.cache or installation.directory / "cache").resolve()
    profiles = ROOT / "build/bench/profiles" if arguments.profile else None
    machine = describe_machine(installation)
    print(machine)
    broken = []
    for place, (case, size) in enumerate(arguments.selected):
        name, start = f"{case.name}@{size.name}", time.monotonic()
        print(f"\n{name}", flush=True)
        server = Server(installation, cache, case.dataset(size))
        try:
            with server.reserved():
                if arguments.prepare:
                    server.restore()
                    continue
                found = list(case.measure(Run(server, size, Meter(name, profiles), arguments.rounds)))
        except Exception:
            traceback.print_exc()
            broken.append(name)
            continue
        finally:
            still_needed = [later.dataset(at) for later, at in arguments.selected[place + 1 :]]
            if not arguments.cache and server.dataset not in still_needed:
                shutil.rmtree(server.folder)
        record = Record(case.name, size.name, machine, found)
        print(f"{report.for_terminal(record)}\n{'':10}({time.monotonic() - start:.0f} s in all)", flush=True)
        if not arguments.profile:
            recorded = results.merge(arguments.results, {(case.name, size.name): record})
            if case.name.endswith("/dominant") and size.name == "tenfold":
                print(*map(report.for_terminal, shapes.growth(recorded).values()), sep="\n")
    return broken


def publish(new: Records) -> None:
    records = results.merge(
        HERE / "results.json", {key: record for key, record in new.items() if record.size != "tiny"}
    )
    records |= shapes.growth(records)
    names = [*CASES, "purge/lago", "erase/lago", "purge-growth", "erase-growth"]
    ordered = sorted(
        records.values(), key=lambda record: (names.index(record.case), SIZES[record.size].factor)
    )
    report.write_page(ROOT / "docs/performance.md", ordered)
    (ROOT / "docs/performance.svg").write_text(chart.draw(report.headline(ordered)))


def main() -> None:
    arguments = parse_arguments()
    if arguments.publish:
        return publish(results.read(arguments.results))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if arguments.prepare and any(case.name == "jobs" for case, _ in arguments.selected):
        programs.install_graphile()
    with Installation() as installation:
        if broken := measure(installation, arguments):
            sys.exit(f"These cases broke: {', '.join(broken)}")


if __name__ == "__main__":
    main()
