"""Cases, their versioned store, and the index that finds the nearest ones."""
