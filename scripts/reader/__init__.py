"""Trains the reader, which marks what a message assumes."""
