"""The benchmarks: see run.py, and docs/performance.md for the method."""
