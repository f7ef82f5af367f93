"""Throughput on up to 80 cores, modelled from traces of both kernels."""
