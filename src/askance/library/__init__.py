"""Stored photo vectors and their neighbours."""
