"""Commands that measure speed, coverage and fit. Run them as `python -m benchmarks.NAME`."""
