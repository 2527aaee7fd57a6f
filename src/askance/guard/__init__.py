"""Does a question apply to a photo? `Guard`, its stages, the budget and its sentences."""
