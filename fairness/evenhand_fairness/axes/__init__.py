"""Axes: their data files, and the rules that read a text against them."""
