"""Search, the translator and the model folder."""
