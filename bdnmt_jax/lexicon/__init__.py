"""Bilingual dictionaries: reading, fitting to a corpus, glossing and lookup tables."""
