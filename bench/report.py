"""Results as text: for the terminal, and as the tables of docs/performance.md."""

import re
from collections.abc import Iterable
from pathlib import Path

from .results import Measurement, Record, Result

VARIANT_SIZES = {"tenth": "100,000 rows", "full": "1 million rows", "tenfold": "10 million rows"}


def number(value: float) -> str:
    """Three digits, or the whole part if that is longer."""
    return f"{value:,.0f}" if abs(value) >= 99.95 or value == int(value) else f"{value:#.3g}"


def with_unit(value: float, unit: str) -> str:
    return number(value) + ("" if unit[0] in "×%" else " ") + unit


def megabytes(count: int | None) -> str:
    return "" if count is None else f"{count / 1e6:,.{0 if count >= 1e7 else 1}f} MB"


def target(result: Result) -> str:
    sign = result.target.unit[0] if result.target.unit[0] in "×%" else f" {result.target.unit}"
    return f"{'≥' if result.target.at_least else '≤'} {result.target.bound:g}{sign}"


def cells(measurement: Measurement) -> list[str]:
    value = with_unit(measurement.value, measurement.unit)
    return [measurement.label, value, megabytes(measurement.wal_bytes), megabytes(measurement.memory_bytes)]


def for_terminal(record: Record) -> str:
    lines = []
    for result in record.results:
        figure = with_unit(result.figure, result.target.unit)
        lines.append(
            f"{'met' if result.met else 'MISSED':6}  {result.title}: {figure} (target {target(result)})"
        )
        for measurement in result.measurements:
            label, value, wal, memory = cells(measurement)
            line = f"{'':10}{label:28}{value:>14}" + (f"   WAL {wal:>8}   memory {memory:>7}" if wal else "")
            spread = f"   {number(min(measurement.samples))} to {number(max(measurement.samples))}"
            lines.append(line + (spread if len(measurement.samples) > 1 else ""))
        if result.note:
            lines.append(f"{'':10}{result.note}")
    return "\n".join(lines)


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def headline(records: list[Record]) -> list[Result]:
    return [
        result
        for record in records
        if "/" not in record.case and record.size == "full"
        for result in record.results
    ]


def targets_table(records: list[Record]) -> str:
    def row(result: Result) -> list[str]:
        title = result.title + (f" ({result.note})" if result.note else "")
        return [
            title,
            with_unit(result.figure, result.target.unit),
            target(result),
            "met" if result.met else "**missed**",
        ]

    return table(["Work", "Result", "Target", ""], map(row, headline(records)))


def measurements_table(records: list[Record]) -> str:
    rows = [
        ["" if place else result.title, *cells(measurement)]
        for result in headline(records)
        for place, measurement in enumerate(result.measurements)
    ]
    return table(["Work", "By", "Median", "WAL", "Memory"], rows)


def variants_table(records: list[Record], work: str) -> str:
    def row(record: Record) -> list[str]:
        result = record.results[0]
        ours, peer = map(cells, result.measurements)
        ratio = f"{number(result.figure)}×"
        pairs = [f"{mine.split()[0]} / {theirs}" for mine, theirs in zip(ours[1:], peer[1:], strict=True)]
        longest = [result.note.removeprefix("longest transaction ")] if work == "purge" else []
        return [
            result.title,
            VARIANT_SIZES[record.size],
            ratio if result.met else f"**{ratio}**",
            *pairs,
            *longest,
        ]

    header = ["Shape", "Size", "Speed-up", "Time", "WAL", "Memory"] + ["Longest transaction"] * (
        work == "purge"
    )
    chosen = [
        record for record in records if record.case.startswith(f"{work}/") and record.size in VARIANT_SIZES
    ]
    return table(header, map(row, chosen))


def write_page(page: Path, records: list[Record]) -> None:
    """Replaces what stands between <!-- name --> and <!-- end -->."""
    parts = {
        "machine": "\n".join(sorted({record.machine for record in records})),
        "targets": targets_table(records),
        "measurements": measurements_table(records),
        "purge variants": variants_table(records, "purge"),
        "erase variants": variants_table(records, "erase"),
    }
    marked = re.compile(r"<!-- (" + "|".join(parts) + r") -->.*?<!-- end -->", re.DOTALL)
    page.write_text(
        marked.sub(
            lambda found: f"<!-- {found[1]} -->\n\n{parts[found[1]]}\n\n<!-- end -->", page.read_text()
        )
    )
