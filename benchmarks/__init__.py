"""Speed comparisons. Each module is a script: see docs/results.md."""
