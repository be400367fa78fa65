"""Teaching a bank a team's own requests: reading them, replacing personal data, and making cases of them."""
