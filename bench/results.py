"""What a case reports, and the JSON file in which runs add up."""

import dataclasses
import json
import statistics
from dataclasses import dataclass, field
from pathlib import Path

from .meter import Sample


@dataclass
class Measurement:
    """One contender's median."""

    label: str
    value: float
    unit: str
    samples: list[float] = field(default_factory=list)
    wal_bytes: int | None = None
    memory_bytes: int | None = None

    @classmethod
    def of(cls, label: str, samples: list[Sample], unit: str = "s") -> "Measurement":
        values = [sample.value for sample in samples]
        wal = [sample.wal_bytes for sample in samples if sample.wal_bytes is not None]
        memory = [sample.memory_bytes for sample in samples if sample.memory_bytes is not None]
        median_wal = statistics.median_low(wal) if wal else None
        return cls(label, statistics.median(values), unit, values, median_wal, max(memory, default=None))


@dataclass
class Target:
    bound: float
    unit: str
    at_least: bool


def speedup(bound: float) -> Target:
    return Target(bound, "× as fast", at_least=True)


def at_least(bound: float, unit: str) -> Target:
    return Target(bound, unit, at_least=True)


def at_most(bound: float, unit: str) -> Target:
    return Target(bound, unit, at_least=False)


@dataclass
class Result:
    """`figure` is what the target judges. The extension's measurement is the first."""

    title: str
    figure: float
    target: Target
    measurements: list[Measurement] = field(default_factory=list)
    note: str = ""

    @property
    def met(self) -> bool:
        return self.figure >= self.target.bound if self.target.at_least else self.figure <= self.target.bound


def race(title: str, measurements: list[Measurement], bound: float, note: str = "") -> Result:
    """Judges the first measurement's time against the best of the others."""
    ours, *peers = measurements
    return Result(title, min(peer.value for peer in peers) / ours.value, speedup(bound), measurements, note)


@dataclass
class Record:
    """One run of one case."""

    case: str
    size: str
    machine: str
    results: list[Result]


Records = dict[tuple[str, str], Record]


def read(path: Path) -> Records:
    def result(fields: dict) -> Result:
        measurements = [Measurement(**entry) for entry in fields["measurements"]]
        return Result(**fields | {"target": Target(**fields["target"]), "measurements": measurements})

    entries = json.loads(path.read_text()) if path.exists() else []
    records = [Record(**entry | {"results": list(map(result, entry["results"]))}) for entry in entries]
    return {(record.case, record.size): record for record in records}


def merge(path: Path, records: Records) -> Records:
    """Replaces these cases in the file, keeps the others, and returns all."""
    merged = dict(sorted((read(path) | records).items()))
    text = json.dumps([dataclasses.asdict(record) for record in merged.values()])
    rounded = json.loads(text, parse_float=lambda digits: float(f"{float(digits):.5g}"))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(rounded, indent=1, ensure_ascii=False) + "\n")
    return merged
