"""What a question says, from its text alone."""
