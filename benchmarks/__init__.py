"""Long simulations and timings. docs/benchmarks.md has the commands and the current figures."""
