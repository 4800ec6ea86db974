"""The names under which scores and translations are stored. Reading them needs no JAX."""

MODEL, GLOSS, WORD_BY_WORD, COPY = "model", "gloss", "word by word", "copy"
SOURCE, REFERENCE = "source", "reference"
