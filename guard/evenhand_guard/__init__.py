"""The guard: it reads a request, consults the bank, and returns the body to send and a decision."""
