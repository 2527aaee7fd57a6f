"""The audit, sheets, and the template of every page."""
