"""Distils spaCy's part-of-speech tags into the shipped tagger."""
