"""The offline half: targets, the audit, the generator and its training, curation and refresh."""
