"""`Library`: stored photo vectors, and the look-alike photos where an answer changes."""
