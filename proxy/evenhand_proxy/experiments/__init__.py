"""A/B tests on live traffic: the split, the recorded events, the probes and the report."""
