"""The training loop, checkpoints and metrics that both lines of research share."""
