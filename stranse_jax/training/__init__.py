"""Constrained SGD. Start with `step.py`, which is the whole update, and `objective.py`, which is its loss."""
