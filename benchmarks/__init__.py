"""Benchmarks. `scripts/benchmark` runs them from an installed wheel."""
