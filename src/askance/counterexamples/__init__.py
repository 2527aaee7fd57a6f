"""Look-alike photos where the answer changes: scorers, explaining and mining."""
