"""Measuring a running deployment. The benchmarks use the same load."""
