"""Scoring queries against all candidates, ranks, and metrics."""
