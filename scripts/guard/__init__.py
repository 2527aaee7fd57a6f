"""Trains the guard's heads and the visual-or-not classifier."""
