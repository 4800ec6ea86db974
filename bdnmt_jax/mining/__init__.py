"""Finds the sentences of two corpora that translate each other."""
