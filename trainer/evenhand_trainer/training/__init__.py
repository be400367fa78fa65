"""Finding provoking cases, curating them, and keeping a bank current."""
