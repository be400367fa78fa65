"""The axes: their data files, and the words and numbers that they list."""
