"""Every case, and the suites that select among them."""

from . import erasures, guards, jobs, linting, objects, planning, purges, shapes

CASES = {
    case.name: case
    for family in (purges, erasures, guards, planning, linting, jobs, objects, shapes)
    for case in family.CASES
}

_SLOW = ["jobs-memory", "objects"]
_HEADLINE = [name for name in CASES if "/" not in name and name not in _SLOW]

# Each entry is a pattern of names, at a size.
SUITES = {
    "headline": [f"{name}@full" for name in _HEADLINE],
    "variants": ["*/*@tenth", "*/*@full"],
    "scale": ["*/dominant@full", "*/dominant@tenfold", *(f"{name}@full" for name in _SLOW)],
    "tenfold": ["*/*@tenfold"],
}
SUITES["all"] = [entry for suite in SUITES.values() for entry in suite]
