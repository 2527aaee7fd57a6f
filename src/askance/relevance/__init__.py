"""Does a question apply to a photo? The guard, the published classifiers and mining."""
