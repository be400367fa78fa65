"""Fault drills against real `evenhand serve` processes: python -m benchmarks.faults --help"""
