"""Benchmarks. Each job times CRT Lab and its peers in turn, in one run, and reports the ratio."""
