"""What both the benchmarks and the tests use."""
