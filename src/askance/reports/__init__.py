"""Reproductions of the published tables, and audits."""
