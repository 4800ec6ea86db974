"""Lines, words and subwords."""
