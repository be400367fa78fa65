"""Cases, their versioned store and index, and the guard that shows them to a model."""
