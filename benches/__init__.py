"""Benchmarks: ratios against a peer, in one run, on the same answers."""
