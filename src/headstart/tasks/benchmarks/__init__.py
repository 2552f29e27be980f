"""Published benchmarks of generalisation, downloaded on first use."""
