"""Growing a bank: the generator of prompts, the search for provoking cases, and refresh."""
