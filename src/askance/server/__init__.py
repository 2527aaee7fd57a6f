"""The HTTP front: a guard for chat endpoints, an API and a page."""
