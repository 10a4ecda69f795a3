"""A training run: its folder, its checkpoints and the trainer."""
