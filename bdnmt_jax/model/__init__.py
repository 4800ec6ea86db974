"""The Transformer, its precision and its placement on devices."""
