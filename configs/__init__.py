"""Recipes. `default.py` has every setting, and each other file is its difference from that."""
