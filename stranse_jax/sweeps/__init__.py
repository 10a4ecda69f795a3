"""Trying many settings, and choosing among them on the validation triples."""
