"""Readers of the files that people have, and writers of tables and vectors."""
