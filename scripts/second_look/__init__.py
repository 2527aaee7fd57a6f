"""Fits the second look: the model that joins its evidence, and the budget's scale."""
