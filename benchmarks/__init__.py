"""Times askance beside the stock way of doing each job: `python -m benchmarks --data DIR [NAME...]`."""
