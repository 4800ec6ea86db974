"""Speed comparisons with the best alternatives: see docs/benchmarks.md."""
