"""Recipes. Each is its difference from `default.py`, which leaves open all that it can."""
