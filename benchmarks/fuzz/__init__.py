"""Fuzzing of Evenhand's own parsers: python -m benchmarks.fuzz --help"""
