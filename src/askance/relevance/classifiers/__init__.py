"""The published relevance models and their baselines, one family to a file."""
