"""Timings, each beside its peer or floor from the same run. docs/benchmarks.md says how to run them."""
